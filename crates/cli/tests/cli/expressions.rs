//! Computed items, WHERE and QUALIFY, in every format.

use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, DictionaryArray, Int64Array};

use crate::folder::Folder;
use crate::formats::batch;

const INPUTS: [&str; 3] = ["in.csv", "in.arrow", "in.parquet"];

/// The same rows in each format. Arrow and Parquet have two batches, and a dictionary.
fn inputs() -> Folder {
    let folder = Folder::with("in.csv", "id,g,x\n1,a,10\n2,a,40\n3,b,\n4,c,5\n");
    let columns: Vec<(&str, ArrayRef)> = vec![
        ("id", Arc::new(Int64Array::from_iter_values(1..=4))),
        ("g", Arc::new(DictionaryArray::<Int8Type>::from_iter(["a", "a", "b", "c"]))),
        ("x", Arc::new(Int64Array::from(vec![Some(10), Some(40), None, Some(5)]))),
    ];
    let rows = batch(columns);
    for name in &INPUTS[1..] {
        folder.write_batches(name, &[rows.slice(0, 2), rows.slice(2, 2)]);
    }
    folder
}

#[test]
fn results_go_from_every_format_to_every_format() {
    let folder = inputs();
    for (items, clauses, wanted) in [
        ("g, x - lag(x) OVER (ORDER BY id) AS d", "WHERE x > 0", "g,d\na,\na,30\nc,-35\n"),
        ("g, id", "QUALIFY x < avg(x) OVER (ORDER BY id)", "g,id\nc,4\n"),
        ("CASE WHEN x > 5 THEN g END AS h, g", "WHERE id <> 2", "h,g\na,a\n,b\n,c\n"),
        ("lag(g) OVER (ORDER BY id) AS h", "WHERE g <> 'a' QUALIFY h = 'b'", "h\nb\n"),
        ("* REPLACE (x * 2 AS x)", "WHERE g = 'c'", "id,g,x\n4,c,10\n"),
        ("g, x + 1 AS y", "WHERE false", "g,y\n"),
    ] {
        for input in INPUTS {
            let sql = format!("SELECT {items} FROM '{input}' {clauses}");
            folder.query(&sql, &["--sorted"]).gives(wanted);
            for output in ["out.tsv", "out.arrow", "out.parquet"] {
                folder.query(&sql, &["-o", output]).gives("");
                folder.query(&format!("SELECT * FROM '{output}'"), &[]).gives(wanted);
            }
        }
    }
}

#[test]
fn a_statement_may_read_no_column() {
    let folder = inputs();
    for source in INPUTS.into_iter().chain(["*.parquet"]) {
        let run = |clauses| folder.query(&format!("SELECT 1 + 1 FROM '{source}' {clauses}"), &[]);
        run("").gives("1 + 1\n2\n2\n2\n2\n");
        run("WHERE 1 < 2 LIMIT 1").gives("1 + 1\n2\n");
        run("WHERE NULL").gives("1 + 1\n");
        run("QUALIFY row_number() OVER () % 2 = 0").gives("1 + 1\n2\n2\n");
    }
}

#[test]
fn the_closing_line_counts_what_where_keeps() {
    let folder = inputs();
    for input in INPUTS {
        for flags in [&[][..], &["--bench", "2"]] {
            let sql = format!("SELECT id FROM '{input}' WHERE x > 5");
            let run = folder.run(&[&["-e", &sql], flags].concat());
            assert_eq!(run.stdout, "id\n1\n2\n");
            assert!(run.stderr.contains("2 rows in "), "{run:?}");
        }
    }
}

#[test]
fn an_error_underlines_its_expression() {
    let folder = inputs();
    for (statement, culprit) in [
        ("SELECT id, 1 + abs(g) AS y FROM 'FILE'", "abs(g)"),
        ("SELECT id FROM 'FILE' WHERE x > 0 AND g > 1", "g > 1"),
        ("SELECT x FROM 'FILE' WHERE x", "x"),
        ("SELECT id FROM 'FILE' QUALIFY sum(g) OVER () > 1", "sum(g) OVER ()"),
        ("SELECT x, 1 + x % (id - 2) FROM 'FILE'", "x % (id - 2)"),
    ] {
        for input in INPUTS {
            let sql = statement.replace("FILE", input);
            let indent = " ".repeat(sql.rfind(culprit).unwrap());
            let underlined = format!("    {sql}\n    {indent}{}\n", "^".repeat(culprit.len()));
            folder.query(&sql, &[]).fails_with(&[&underlined]);
        }
    }
}
