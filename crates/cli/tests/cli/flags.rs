//! Flags that change a result or what is said about it.

use crate::folder::Folder;

const FILE: &str = "g,x\na,2\na,\na,1\n";
const RANKS: &str = "SELECT rank() OVER (ORDER BY x) AS r FROM 'in.csv'";

#[test]
fn dialects_place_nulls() {
    let folder = Folder::with("in.csv", FILE);
    let sql = "SELECT rank() OVER (ORDER BY x) a, rank() OVER (ORDER BY x DESC) d FROM 'in.csv'";
    folder.query(sql, &[]).gives("a,d\n2,2\n3,1\n1,3\n");
    folder.query(sql, &["--dialect", "presto"]).gives("a,d\n2,1\n3,3\n1,2\n");
    folder.query(sql, &["--dialect", "spark"]).gives("a,d\n3,1\n1,3\n2,2\n");
    let variance = "SELECT variance(x) OVER () AS v FROM 'in.csv'";
    folder.query(variance, &["--dialect", "hive"]).gives("v\n0.25\n0.25\n0.25\n");
}

#[test]
fn any_thread_count_gives_the_same_rows() {
    let rows = 0..100_000_u64;
    let file: String = rows.clone().map(|x| format!("{x}\n")).collect();
    let sums: String = rows.map(|x| format!("{}\n", x * (x + 1) / 2)).collect();
    let folder = Folder::with("in.csv", format!("x\n{file}"));
    for threads in ["1", "3"] {
        let sql = "SELECT sum(x) OVER (ORDER BY x) FROM 'in.csv'";
        folder.query(sql, &["--threads", threads, "--no-header"]).gives(&sums);
    }
}

#[test]
fn bench_prints_one_time_and_one_result() {
    let run = Folder::with("in.csv", FILE).query(RANKS, &["--bench", "4"]);
    assert_eq!(run.stdout, "r\n2\n3\n1\n");
    let seconds = run.stderr.strip_prefix("window: ").and_then(|rest| rest.strip_suffix(" s\n"));
    assert!(seconds.is_some_and(|seconds| seconds.parse::<f64>().is_ok()), "{run:?}");
}

#[test]
fn the_closing_line_counts_rows() {
    let run = Folder::with("in.csv", FILE).run(&["-e", RANKS]);
    assert!(run.stderr.starts_with("3 rows in ") && run.stderr.ends_with(" s\n"), "{run:?}");
}

#[test]
fn bad_flags_exit_with_2() {
    let folder = Folder::with("in.csv", FILE);
    for flags in [
        ["--dialect", "cobol"],
        ["--threads", "0"],
        ["--bench", "0"],
        ["--delimiter", "ab"],
        ["--define", "name"],
        ["-o", "out.xlsx"],
        ["-f", "script.sql"],
    ] {
        let run = folder.query(RANKS, &flags);
        assert_eq!((run.status, run.stdout.as_str()), (Some(2), ""), "{run:?}");
    }
}

#[test]
fn the_promise_of_sorted_is_checked() {
    let folder = Folder::with("in.csv", "g,t\nb,1\na,3\na,2\nb,4\n");
    let count = |over: &str, flags: &[&str]| {
        folder.query(&format!("SELECT row_number() OVER ({over}) AS n FROM 'in.csv'"), flags)
    };
    count("PARTITION BY g", &["--sorted"]).fails_with(&["row 4 ", "`g`", "--sorted"]);
    count("PARTITION BY g ORDER BY t", &["--sorted"]).fails_with(&["row 3 ", "`t`", "--sorted"]);
    count("ORDER BY t", &["--sorted", "--unchecked"]).gives("n\n1\n2\n3\n4\n");
    assert_eq!(count("ORDER BY t", &["--unchecked"]).status, Some(2));
}
