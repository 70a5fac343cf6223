//! QUALIFY and LIMIT.

use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, DictionaryArray, Int64Array, RecordBatch};

use crate::folder::Folder;

const SCORES: &str = "id,g,x\n1,b,5\n2,a,7\n3,b,9\n4,a,7\n5,a,3\n6,b,1\n7,a,2\n";
const BEST_FIRST: &str = "OVER (PARTITION BY g ORDER BY x DESC)";

/// CSV of one column, `id`.
fn ids(ids: &[u32]) -> String {
    ids.iter().fold("id\n".to_owned(), |text, id| format!("{text}{id}\n"))
}

#[test]
fn each_rank_and_comparison_keeps_its_rows_in_input_order() {
    let folder = Folder::with("in.csv", SCORES);
    for (rank, condition, kept) in [
        ("row_number", "= 1", &[2, 3][..]),
        ("row_number", "= 2", &[1, 4]),
        ("row_number", "<= 2 LIMIT 3", &[1, 2, 3]),
        ("rank", "< 2", &[2, 3, 4]),
        ("rank", "= 2", &[1]),
        ("dense_rank", "= 2", &[1, 5]),
        ("dense_rank", "<= 2", &[1, 2, 3, 4, 5]),
        ("rank", "<= 99999999999999999999", &[1, 2, 3, 4, 5, 6, 7]),
        ("rank", "= 0", &[]),
        ("rank", "< 1", &[]),
        ("rank", "= 1 LIMIT 0", &[]),
    ] {
        let sql = format!("SELECT id FROM 'in.csv' QUALIFY {rank}() {BEST_FIRST} {condition}");
        folder.query(&sql, &[]).gives(&ids(kept));
        // With a second window, the rank is evaluated for every row.
        let beside_another = sql.replacen("id", "min(id) OVER (PARTITION BY id) AS id", 1);
        folder.query(&beside_another, &[]).gives(&ids(kept));
    }
}

#[test]
fn a_result_is_tested_by_its_name_or_its_call() {
    let folder = Folder::with("in.csv", SCORES);
    let call = format!("rank() {BEST_FIRST}");
    for rank in ["place", &call] {
        let sql = format!("SELECT {call} AS place, id FROM 'in.csv' QUALIFY {rank} <= 2");
        for dialect in ["standard", "spark"] {
            folder.query(&sql, &["--dialect", dialect]).gives("place,id\n2,1\n1,2\n1,3\n1,4\n");
        }
    }
    let sql = format!("SELECT * FROM 'in.csv' QUALIFY {call} = 2");
    folder.query(&sql, &[]).gives("id,g,x\n1,b,5\n");
}

#[test]
fn other_windows_see_every_row() {
    let folder = Folder::with("in.csv", SCORES);
    let start = "SELECT id, sum(x) OVER (PARTITION BY g) s, lead(x) OVER () n FROM 'in.csv'";
    let sql = format!("{start} QUALIFY row_number() {BEST_FIRST} = 1");
    folder.query(&sql, &[]).gives("id,s,n\n2,19,9\n3,15,7\n");
    folder.query(&format!("{start} LIMIT 1"), &[]).gives("id,s,n\n1,15,7\n");
}

/// Batches of two rows, in the order of `g` and `id`, that share a dictionary.
fn sorted_batches() -> Vec<RecordBatch> {
    let keys = DictionaryArray::<Int8Type>::from_iter(["a", "a", "a", "b", "c", "c"]);
    let columns: [(_, ArrayRef); 2] =
        [("g", Arc::new(keys)), ("id", Arc::new(Int64Array::from_iter_values(1..=6)))];
    let whole = RecordBatch::try_from_iter(columns).unwrap();
    [0, 2, 4].map(|first| whole.slice(first, 2)).into()
}

#[test]
fn both_clauses_span_batches_whether_sorted_or_not() {
    let folder = Folder::new();
    folder.write_batches("in.arrow", &sorted_batches());
    let second = "QUALIFY row_number() OVER (PARTITION BY g ORDER BY id) = 2";
    for flags in [&[][..], &["--sorted"]] {
        let run =
            |clauses: &str| folder.query(&format!("SELECT id FROM 'in.arrow' {clauses}"), flags);
        run(second).gives(&ids(&[2, 6]));
        run(&format!("{second} LIMIT 1")).gives(&ids(&[2]));
        run("LIMIT 3").gives(&ids(&[1, 2, 3]));
        run("LIMIT 0").gives(&ids(&[]));
        run("LIMIT 7").gives(&ids(&[1, 2, 3, 4, 5, 6]));
        let sql = "SELECT lead(id, 3) OVER (ORDER BY id) AS id FROM 'in.arrow' LIMIT 2";
        folder.query(sql, flags).gives(&ids(&[4, 5]));
    }
}

#[test]
fn kept_rows_and_their_dictionaries_go_to_every_format() {
    let folder = Folder::new();
    let batches = sorted_batches();
    for input in ["in.arrow", "in.parquet"] {
        folder.write_batches(input, &batches);
        for output in ["out.csv", "out.tsv", "out.parquet", "out.arrow"] {
            for (n, wanted) in [(0, "g,id\n"), (1, "g,id\na,3\nb,4\nc,6\n")] {
                let last = "row_number() OVER (PARTITION BY g ORDER BY id DESC)";
                let sql = format!("SELECT * FROM '{input}' QUALIFY {last} = {n}");
                folder.query(&sql, &["-o", output]).gives("");
                folder.query(&format!("SELECT * FROM '{output}'"), &[]).gives(wanted);
            }
        }
        let is_encoded = folder.table("out.arrow")["g"].data_type() == batches[0]["g"].data_type();
        assert_eq!(is_encoded, input == "in.arrow");
    }
}

#[test]
fn the_closing_line_counts_the_rows_that_are_kept() {
    let folder = Folder::with("in.csv", SCORES);
    let sql = format!("SELECT id FROM 'in.csv' QUALIFY rank() {BEST_FIRST} = 1 LIMIT 2");
    for flags in [&[][..], &["--bench", "2"]] {
        let run = folder.run(&[&["-e", &sql], flags].concat());
        assert_eq!(run.stdout, ids(&[2, 3]));
        assert!(run.stderr.contains("2 rows in "), "{run:?}");
    }
}

#[test]
fn a_condition_may_test_any_window() {
    let folder = Folder::with("in.csv", SCORES);
    let sql = "SELECT id FROM 'in.csv' QUALIFY x > avg(x) OVER (PARTITION BY g)";
    folder.query(sql, &[]).gives(&ids(&[2, 3, 4]));
}
