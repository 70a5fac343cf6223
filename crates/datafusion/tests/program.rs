//! The program `windrow-sql`.

#[path = "../../../tests/support/code_blocks.rs"]
mod code_blocks;

use std::process::{Command, Output};

use tempfile::TempDir;

fn run(args: &[&str]) -> Output {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("sales.csv"), "shop,price,units\na,2,3\nb,5,1\nc,9,0\n")
        .unwrap();
    let mut program = Command::new(env!("CARGO_BIN_EXE_windrow-sql"));
    program.args(args).current_dir(folder.path()).output().unwrap()
}

fn printed(args: &[&str]) -> String {
    let output = run(args);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

const RANKED: &str = "SELECT upper(shop) AS shop, rank() OVER (ORDER BY price * units) AS place
    FROM 'sales.csv' WHERE units > 0 ORDER BY place";

#[test]
fn it_prints_each_format() {
    assert!(printed(&[RANKED]).contains("| B    | 1     |\n| A    | 2     |"));
    assert_eq!(printed(&["--format=csv", RANKED]), "shop,place\nB,1\nA,2\n");
    let json = "{\"shop\":\"B\",\"place\":1}\n{\"shop\":\"A\",\"place\":2}\n";
    assert_eq!(printed(&["--format=json", RANKED]), json);
}

#[test]
fn statements_share_a_session_in_which_windrow_is_on() {
    let explain = format!("EXPLAIN {RANKED}");
    assert!(printed(&[&explain]).contains("WindrowExec"));
    assert!(!printed(&["SET windrow.enabled = false", &explain]).contains("WindrowExec"));
    let script =
        format!("COPY ({RANKED}) TO 'out.parquet'; SELECT max(shop) AS last FROM 'out.parquet'");
    assert_eq!(printed(&["--format=csv", &script]), "count\n2\nlast\nB\n");
}

#[test]
fn an_error_names_its_cause() {
    let output = run(&["SELECT cost FROM 'sales.csv'"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cost"));
}

#[test]
fn commands_from_the_manual_run() {
    let folder = TempDir::new().unwrap();
    std::fs::create_dir(folder.path().join("examples")).unwrap();
    let sales = include_str!("../../../examples/sales.csv");
    std::fs::write(folder.path().join("examples/sales.csv"), sales).unwrap();

    let block = code_blocks::code_blocks(include_str!("../../../docs/datafusion.md"), "sh")[0];
    let after_install = block.split_once('\n').unwrap().1;
    let script = after_install.replace("windrow-sql", "\"$0\"");
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script, env!("CARGO_BIN_EXE_windrow-sql")]).current_dir(folder.path());
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(String::from_utf8_lossy(&output.stdout).contains("north"));
    assert!(folder.path().join("out.parquet").exists());
}
