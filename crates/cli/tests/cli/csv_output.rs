//! CSV that windrow writes, and reads back.

use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, RecordBatch, StringArray, TimestampMicrosecondArray};

use crate::folder::Folder;

fn reads_back(columns: Vec<(&str, ArrayRef)>) {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let folder = Folder::new();
    folder.write_batches("in.arrow", std::slice::from_ref(&batch));
    for name in ["out.csv", "out.tsv"] {
        folder.query("SELECT * FROM 'in.arrow'", &["-o", name]).gives("");
        folder.query(&format!("SELECT * FROM '{name}'"), &["-o", "back.arrow"]).gives("");
        assert_eq!(folder.table("back.arrow").columns(), batch.columns(), "{}", folder.text(name));
    }
}

#[test]
fn text_and_nulls_read_back_row_for_row() {
    let awkward =
        [" a", "b\t", " ", "\"", "\\\"", "a;b", "x\n1,y", "x\r\n1\ty", "\n", "#", "é\u{a0}"];
    let values = || [None].into_iter().chain(awkward.map(Some)).chain([None, None]);
    let texts: ArrayRef = Arc::new(StringArray::from_iter(values()));
    let labels: ArrayRef = Arc::new(StringArray::from_iter(values().map(|it| it.and(Some("1st")))));
    reads_back(vec![("s", texts.clone())]);
    reads_back(vec![("label", labels), ("s", texts)]);
    reads_back(vec![("a;b", Arc::new(StringArray::from(vec!["c;d", "e;f"])))]);
}

#[test]
fn infinite_and_far_dates_are_written() {
    let days = Date32Array::from(vec![i32::MAX, -i32::MAX, 0, 200_000_000, -200_000_000]);
    let times = TimestampMicrosecondArray::from(vec![i64::MAX, -i64::MAX, 1, 1 << 60, -1 << 60]);
    reads_back(vec![("d", Arc::new(days)), ("t", Arc::new(times))]);

    let folder = Folder::with("in.csv", "d\n-infinity\n+1000000-02-29\n");
    let sql = "SELECT array_agg(d) OVER () AS days FROM 'in.csv' LIMIT 1";
    folder.query(sql, &[]).gives("days\n\"[-infinity, +1000000-02-29]\"\n");
}

#[test]
fn a_tsv_file_has_tabs_whatever_the_input_has() {
    let folder = Folder::with("in.csv", "a:b\n1:2\n");
    for (name, text) in [("out.tsv", "a\tb\n1\t2\n"), ("out.csv", "a:b\n1:2\n")] {
        folder.query("SELECT * FROM 'in.csv'", &["--delimiter", ":", "-o", name]).gives("");
        assert_eq!(folder.text(name), text);
    }
}
