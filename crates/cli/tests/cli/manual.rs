//! The manual's commands and statements run as they are written.

use std::path::Path;

use crate::code_blocks::code_blocks;
use crate::folder::{BINARY, Folder, Run, SALES};

const README: &str = include_str!("../../../../README.md");
const CRATE_README: &str = include_str!("../../README.md");
const CLI: &str = include_str!("../../../../docs/cli.md");
const EXPRESSIONS: &str = include_str!("../../../../docs/expressions.md");
const FILES: &str = include_str!("../../../../docs/files.md");
const JOINS: &str = include_str!("../../../../docs/joins.md");
const REFERENCE: &str = include_str!("../../../../docs/reference.md");
const SQL: &str = include_str!("../../../../docs/sql.md");
const SHOPS: &str = include_str!("../../../../examples/shops.csv");

fn checkout() -> Folder {
    let folder = Folder::with("examples/sales.csv", SALES);
    folder.write("examples/visits.csv", include_str!("../../../../examples/visits.csv"));
    folder.write("examples/shops.csv", SHOPS);
    folder
}

/// Whether it reads like `6 rows in 0.002 s`.
fn is_closing_line(line: &str) -> bool {
    let words = Vec::from_iter(line.split(' '));
    matches!(words[..], [rows, "row" | "rows", "in", seconds, "s"]
        if rows.parse::<u64>().is_ok() && seconds.parse::<f64>().is_ok())
}

#[track_caller]
fn assert_prints(run: &Run, part: &str) {
    assert_eq!(run.status, Some(0), "{run:?}");
    assert!(run.stderr.lines().all(is_closing_line), "{run:?}");
    assert!(run.stdout.contains(part), "{run:?}");
}

#[test]
fn shell_commands_run() {
    let binaries = Path::new(BINARY).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let pages = [README, CRATE_README, CLI, FILES, JOINS];
    for block in pages.iter().flat_map(|page| code_blocks(page, "sh")) {
        // The program is built already.
        let block = block.replace("cargo run --release -p windrow-cli --", "windrow");
        let lines: Vec<_> = block.lines().filter(|line| !line.starts_with("cargo ")).collect();
        let folder = checkout();
        let mut shell = folder.command("sh");
        shell.env("PATH", &path).args(["-ec", &lines.join("\n")]);
        assert_prints(&shell.output().unwrap().into(), "north");
    }
}

#[test]
fn the_readme_shows_its_input_and_output() {
    let shown = code_blocks(README, "text")[0];
    let mut input = String::new();
    let mut output = String::new();
    for line in shown.lines().skip(1) {
        let (before, after) = line.split_once('|').unwrap();
        input += &format!("{}\n", before.trim());
        output += &format!("{}\n", Vec::from_iter(after.split_whitespace()).join(","));
    }
    assert_eq!(input, SHOPS);
    let sql = code_blocks(README, "sh")[0].split('"').nth(1).unwrap();
    checkout().query(sql, &[]).gives(&output);
}

#[test]
fn statements_run() {
    for statement in [SQL, EXPRESSIONS].iter().flat_map(|page| code_blocks(page, "sql")) {
        assert_prints(&checkout().query(statement, &[]), "north");
    }
}

#[test]
fn the_spellings_of_pandas_windows_run() {
    let folder = Folder::with("series.csv", "t,x\n2025-03-01 09:00:00,1\n2025-03-01 09:01:00,2\n");
    for block in code_blocks(REFERENCE, "sql") {
        for commented in block.split("-- ").skip(1) {
            let window = commented.split_once('\n').unwrap().1;
            let statement = format!("SELECT {window} AS result FROM 'series.csv'");
            assert_prints(&folder.query(&statement, &[]), "result");
        }
    }
}

#[test]
fn an_error_reads_as_shown() {
    let folder = checkout();
    folder.write("report.sql", "-- Totals\nSELECT sum(sale) OVER () FROM 'examples/sales.csv'");
    folder.run(&["-f", "report.sql"]).fails_with(&[code_blocks(CLI, "text")[0]]);
}

#[test]
fn the_best_day_has_sales() {
    let (_, example) = CLI.split_once("each shop's best day").unwrap();
    let sql = example.split('"').nth(1).unwrap();
    let best = "shop,day,sales,code\nsouth,2025-03-02,1410.25,012\nnorth,2025-03-13,1020,031\n";
    checkout().query(sql, &[]).gives(best);
}
