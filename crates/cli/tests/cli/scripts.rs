//! Scripts, variables and the places of errors.

use crate::folder::Folder;

fn folder() -> Folder {
    Folder::with("in.csv", "a,b\n1,2\n")
}

#[test]
fn a_script_comes_from_a_flag_a_file_or_standard_input() {
    let script = "-- it's a script; of two\nSELECT a AS \"x;\" FROM 'in.csv';;\r\n\
                  SELECT /* ; ' */ lag(a, 1, 5) OVER () AS `y;`\nFROM 'in.csv' -- no semicolon";
    let folder = folder();
    folder.write("script.sql", format!("\u{feff}{script}"));
    let result = "x;\n1\ny;\n5\n";
    folder.query(script, &[]).gives(result);
    folder.run(&["-S", "-f", "script.sql"]).gives(result);
    folder.run_with_input(&["-S"], script).gives(result);
    folder.run_with_input(&[], "").gives("");
}

#[test]
fn a_script_stops_at_its_first_error() {
    let folder = folder();
    let script = "SELECT a FROM 'in.csv';\n\nSELECT b,\n\ta AS 窗, sum(c) OVER () FROM 'in.csv';";
    folder.write("s.sql", format!("{script}\nSELECT b FROM 'in.csv'"));
    let run = folder.run(&["-S", "-f", "s.sql"]);
    let message = "\
error: no column `c`; the input has: \"a\", \"b\"
  at line 4, column 14 of 's.sql'
     a AS 窗, sum(c) OVER () FROM 'in.csv'
                  ^
";
    assert_eq!(
        (run.status, run.stdout.as_str(), run.stderr.as_str()),
        (Some(1), "a\n1\n", message)
    );
    let missing = folder.run_with_input(&[], "\n-- note\nSELECT a FROM 'gone.csv'");
    missing.fails_with(&["can't read 'gone.csv'", "line 3 of standard input"]);
    folder.query("SELECT a FROM 'in.csv' /* open", &[]).fails_with(&["comment"]);
    folder.query("/* open; SELECT a FROM 'in.csv'", &[]).fails_with(&["comment"]);
}

#[test]
fn the_librarys_errors_point_at_their_call() {
    let run = folder().query("SELECT a, ntile(0) OVER () AS a, rank() OVER () FROM 'in.csv'", &[]);
    run.fails_with(&["window `a`", "at least 1", "column 11", &format!(" {}\n", "^".repeat(16))]);
}

#[test]
fn variables_are_filled_in_outside_comments() {
    let sql = "SELECT ${column} /* ${unset} */ AS \"$${column}\" FROM '${name}.csv'";
    let flags = ["-d", "column=a", "--define", "name=in", "--define", "column=b"];
    folder().query(sql, &flags).gives("$b\n2\n");
    folder().query(sql, &flags[..2]).fails_with(&["--define name=VALUE", " ^^^^^^^\n"]);
    folder().query("SELECT ${a FROM 'in.csv'", &[]).fails_with(&["no closing"]);
}

#[test]
fn source_runs_a_file_and_quit_ends_all() {
    let folder = folder();
    folder.write("one two.sql", "SELECT a FROM 'in.csv'");
    folder.write("last.sql", "SELECT b FROM 'in.csv'; QUIT\nnot SQL");
    let script = "source one two.sql -- first\nSOURCE 'one two.sql'; source last.sql\nnot SQL";
    folder.query(script, &[]).gives("a\n1\na\n1\nb\n2\n");
    folder.write("loop.sql", "\nsource loop.sql");
    folder.query("source loop.sql", &[]).fails_with(&["limit of 16", "line 2 of 'loop.sql'"]);
    folder.query("source gone.sql", &[]).fails_with(&["'gone.sql'"]);
}

#[test]
fn long_text_gets_a_short_refusal() {
    let folder = folder();
    folder.write("statement.sql", format!("SELECT {}", "(".repeat(2 << 20)));
    folder.write("script.sql", " ".repeat((16 << 20) + 1));
    for (script, limit) in [("statement.sql", "1048576"), ("script.sql", "16777216")] {
        let run = folder.run(&["-f", script]);
        run.fails_with(&[limit]);
        assert!(run.stderr.len() < 500, "{run:?}");
    }
}

#[test]
fn describe_gives_names_and_sql_types() {
    let folder = Folder::with("in.csv", "day,x,s\n2025-03-31,1.5,a\n");
    let script = "describe in.csv\nDESCRIBE SELECT s,\n rank() OVER () AS r FROM 'in.csv';";
    folder
        .query(script, &[])
        .gives("column,type\nday,DATE\nx,DOUBLE\ns,VARCHAR\ncolumn,type\ns,VARCHAR\nr,BIGINT\n");
    folder
        .query("describe SELECT y FROM 'in.csv'", &[])
        .fails_with(&["no column `y`", "column 17"]);
    folder.query("describe", &[]).fails_with(&["needs a file"]);
}

#[test]
fn a_value_stays_inside_its_quotes() {
    let folder = Folder::with("o'b.csv", "\"say \"\"x\"\"\"\n1\n");
    folder.write("o'b.sql", "SELECT \"${column}\" AS `${name}` FROM '${file}.csv'");
    let flags = ["-d", "file=o'b", "-d", "column=say \"x\"", "-d", "name=a`b"];
    folder.query("source '${file}.sql'", &flags).gives("a`b\n1\n");
    let escape = ["-d", "file=o'b.csv' LIMIT 0 --"];
    folder
        .query("SELECT * FROM '${file}'", &escape)
        .fails_with(&["can't read 'o'b.csv' LIMIT 0 --'"]);
}
