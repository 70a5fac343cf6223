//! `--memory-limit` and `--spill-dir`.

use std::fs::{self, File};
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, DictionaryArray, Int64Array, RecordBatch};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::folder::Folder;

const ROWS: i64 = 30_000;
const SMALL: [&str; 6] = ["--memory-limit", "2MB", "--threads", "1", "--spill-dir", "spill"];

fn folder() -> Folder {
    let rows = (0..ROWS).map(|row| format!("{row},shop {},{}\n", row % 91, row * 7919 % 10_007));
    let folder = Folder::with("in.csv", format!("n,shop,v\n{}", rows.collect::<String>()));
    fs::create_dir(folder.path("spill")).unwrap();
    folder
}

#[test]
fn a_small_limit_changes_no_result_and_leaves_no_file() {
    let folder = folder();
    for (calls, flags) in [
        ("lag(v) OVER (PARTITION BY shop ORDER BY v), ntile(7) OVER (ORDER BY v)", &[][..]),
        ("sum(v) OVER (), cume_dist() OVER (ORDER BY n)", &["--sorted"]),
    ] {
        let sql = format!("SELECT *, {calls} FROM 'in.csv'");
        let unlimited = folder.query(&sql, flags);
        assert_eq!(unlimited.stdout.lines().count() as i64, ROWS + 1);
        let limited = folder.query(&sql, &[&SMALL, flags].concat());
        assert_eq!((limited.status, limited.stderr.as_str()), (Some(0), ""));
        assert!(limited.stdout == unlimited.stdout, "{sql}");
        assert_eq!(fs::read_dir(folder.path("spill")).unwrap().count(), 0);
    }
}

#[test]
fn a_partition_that_must_fit_and_does_not_is_an_error_that_names_a_limit() {
    let folder = folder();
    let sql = "SELECT median(v) OVER () AS middle FROM 'in.csv'";
    let refused = folder.query(sql, &SMALL);
    refused.fails_with(&["`middle`", "must fit in memory", "--memory-limit "]);
    let (_, advice) = refused.stderr.rsplit_once("--memory-limit ").unwrap();
    let limit = advice.split(|it: char| !it.is_alphanumeric()).next().unwrap();
    folder.query(sql, &["--memory-limit", limit]).gives(&folder.query(sql, &[]).stdout);
}

#[test]
fn a_top_n_spills_and_many_threads_are_not_refused() {
    let folder = folder();
    let sql = "SELECT * FROM 'in.csv' QUALIFY row_number() OVER (PARTITION BY n ORDER BY v) = 1";
    let flags = ["--memory-limit", "2MB", "--threads", "64", "--spill-dir", "spill"];
    folder.query(sql, &flags).gives(&folder.text("in.csv"));
}

/// The pages of all columns are more than the limit lets the reader hold.
#[test]
fn a_wide_parquet_file_is_read_in_groups_of_columns() {
    let row_group = |first: i64| {
        let rows = first..first + 3000;
        let numbers = |index: i64| -> (String, ArrayRef) {
            (
                format!("c{index}"),
                Arc::new(Int64Array::from_iter_values(rows.clone().map(|row| row * index))),
            )
        };
        let labels = Vec::from_iter(rows.clone().map(|row| format!("label {}", row / 7)));
        let labels = DictionaryArray::<Int32Type>::from_iter(labels.iter().map(String::as_str));
        let labels: (String, ArrayRef) = ("label".to_owned(), Arc::new(labels));
        RecordBatch::try_from_iter((1..40).map(numbers).chain([labels])).unwrap()
    };
    let folder = Folder::new();
    fs::create_dir(folder.path("spill")).unwrap();
    folder.write_batches("in.parquet", &[row_group(0), row_group(3000)]);
    let sql = "SELECT *, rank() OVER (PARTITION BY label ORDER BY c1 DESC) FROM 'in.parquet'";
    let unlimited = folder.query(sql, &[]);
    assert_eq!(unlimited.stdout.lines().count(), 6001);
    folder.query(sql, &SMALL).gives(&unlimited.stdout);
}

#[test]
fn bad_limits_and_folders_are_bad_flags() {
    let folder = Folder::new();
    for [flag, value] in
        [["--memory-limit", "lots"], ["--memory-limit", "200"], ["--spill-dir", "absent"]]
    {
        let run = folder.query("SELECT * FROM 'in.csv'", &[flag, value]);
        assert!(run.status == Some(2) && run.stderr.contains(flag), "{run:?}");
    }
}

#[test]
fn the_limit_caps_parquet_row_groups() {
    let folder = folder();
    let row_groups = |flags: &[&str]| {
        folder.query("SELECT * FROM 'in.csv'", &[flags, &["-o", "out.parquet"]].concat()).gives("");
        assert_eq!(folder.table("out.parquet").num_rows() as i64, ROWS);
        let file = File::open(folder.path("out.parquet")).unwrap();
        ParquetRecordBatchReaderBuilder::try_new(file).unwrap().metadata().num_row_groups()
    };
    assert_eq!(row_groups(&[]), 1);
    assert!(row_groups(&["--memory-limit", "1MB"]) > 1);
}

/// An empty dictionary encoder for each of these columns would take over 300 MB.
#[test]
fn a_very_wide_parquet_file_is_written_without_dictionaries() {
    let column = |index: i64| -> (String, ArrayRef) {
        (format!("c{index}"), Arc::new(Int64Array::from(vec![index, -index])))
    };
    let wide = RecordBatch::try_from_iter((0..4000).map(column)).unwrap();
    let folder = Folder::new();
    folder.write_batches("in.arrow", std::slice::from_ref(&wide));
    folder.query("SELECT * FROM 'in.arrow'", &["-o", "out.parquet"]).gives("");
    assert_eq!(folder.table("out.parquet").columns(), wide.columns());
    let file = File::open(folder.path("out.parquet")).unwrap();
    let reader = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
    let chunks = reader.metadata().row_group(0).columns();
    assert!(chunks.iter().all(|chunk| chunk.dictionary_page_offset().is_none()));
}
