//! Arrow IPC, Parquet and CSV, in and out.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int32Type, Int64Type};
use arrow_array::{ArrayRef, DictionaryArray, Int64Array, RecordBatch, RunArray, StructArray};
use arrow_schema::DataType;

use crate::folder::Folder;

pub fn batch(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

#[test]
fn every_format_leads_to_every_other() {
    let folder = Folder::with("in.csv", "g,unused,t,x\nb,0,2,10\na,0,1,\nb,0,1,5\na,0,2,7\n");
    for from in ["csv", "arrow", "parquet"] {
        folder.query("SELECT * FROM 'in.csv'", &["-o", &format!("from.{from}")]).gives("");
        for to in ["to.tsv", "to.arrow", "to.parquet"] {
            let sql = format!(
                "SELECT sum(x) OVER (PARTITION BY g ORDER BY t) AS s, x AS y, g FROM 'from.{from}'"
            );
            folder.query(&sql, &["-o", to]).gives("");
            let read_back = folder.query(&format!("SELECT * FROM '{to}'"), &[]);
            read_back.gives("s,y,g\n15,10,b\n,,a\n5,5,b\n7,7,a\n");
        }
        let no_columns = format!("SELECT row_number() OVER () AS n FROM 'from.{from}'");
        folder.query(&no_columns, &[]).gives("n\n1\n2\n3\n4\n");
    }
}

#[test]
fn sorted_input_streams_across_batches() {
    let folder = Folder::new();
    let part = |values: &[i64]| batch(vec![("x", Arc::new(Int64Array::from(values.to_vec())))]);
    folder.write_batches("in.arrow", &[part(&[1, 2]), part(&[]), part(&[3]), part(&[4, 5])]);
    let sql = "SELECT lead(x) OVER w a, sum(x) OVER (w ROWS 2 PRECEDING) b FROM 'in.arrow' \
               WINDOW w AS (ORDER BY x)";
    for flags in [&[][..], &["--sorted"]] {
        folder.query(sql, flags).gives("a,b\n2,1\n3,3\n4,6\n5,9\n,12\n");
    }
}

#[test]
fn dictionaries_may_differ_between_batches() {
    // Together, the row groups have more values than the keys can number.
    let word = |row: usize| format!("{}-{}", row / 8192, row % 100);
    let groups = [0..8192, 8192..16384].map(|rows| {
        let words: Vec<String> = rows.map(word).collect();
        let plain: ArrayRef =
            Arc::new(DictionaryArray::<Int8Type>::from_iter(words.iter().map(String::as_str)));
        let nested = StructArray::try_from(vec![("inner", plain.clone())]).unwrap();
        batch(vec![("plain", plain), ("nested", Arc::new(nested))])
    });
    let folder = Folder::new();
    folder.write_batches("in.parquet", &groups);
    folder.query("SELECT * FROM 'in.parquet'", &["-o", "out.arrow"]).gives("");
    let table = folder.table("out.arrow");
    for column in [&table["plain"], table["nested"].as_struct().column(0)] {
        let words = column.as_string::<i32>().iter().flatten();
        assert!(words.eq((0..16384).map(word)));
    }
}

#[test]
fn encodings_pass_from_arrow_to_arrow() {
    let dictionary = DictionaryArray::<Int8Type>::from_iter(["b", "a", "b"]);
    let runs = RunArray::<Int32Type>::from_iter([Some("x"), Some("x"), None]);
    let whole = batch(vec![("d", Arc::new(dictionary)), ("r", Arc::new(runs))]);
    let folder = Folder::new();
    folder.write_batches("in.arrow", &[whole.slice(0, 1), whole.slice(1, 2)]);
    let sql = "SELECT *, lag(d) OVER () AS before FROM 'in.arrow'";
    for output in ["out.arrow", "out.parquet"] {
        folder.query(sql, &["-o", output]).gives("");
        let read_back = folder.query(&format!("SELECT * FROM '{output}'"), &[]);
        read_back.gives("d,r,before\nb,x,\na,x,b\nb,,a\n");
    }
    assert_eq!(folder.table("out.arrow").schema().fields()[..2], whole.schema().fields()[..]);
}

#[test]
fn no_rows_give_a_file_with_a_schema() {
    let folder = Folder::new();
    folder.write_batches("in.arrow", &[batch(vec![("x", Arc::new(Int64Array::new_null(0)))])]);
    for output in ["out.arrow", "out.parquet"] {
        folder.query("SELECT avg(x) OVER () AS mean FROM 'in.arrow'", &["-o", output]).gives("");
        let table = folder.table(output);
        assert_eq!((table.num_rows(), table["mean"].data_type()), (0, &DataType::Float64));
    }
}

#[test]
fn lists_are_written_to_every_format() {
    let folder = Folder::with("in.csv", "x\n1\n2\n");
    let sql = "SELECT array_agg(x) OVER (ORDER BY x) AS xs FROM 'in.csv'";
    folder.query(sql, &[]).gives("xs\n[1]\n\"[1, 2]\"\n");
    for output in ["out.arrow", "out.parquet"] {
        folder.query(sql, &["-o", output]).gives("");
        let last = folder.table(output)["xs"].as_list::<i32>().value(1);
        assert_eq!(last.as_primitive::<Int64Type>().values(), &[1, 2]);
    }
}
