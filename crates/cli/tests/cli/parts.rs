//! Which files of a folder or a glob are read, and what their folders' keys and their columns become.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_cast::cast;
use arrow_schema::DataType::{self, *};

use crate::folder::{Folder, Run};
use crate::formats::batch;
use crate::sources::{gzip, saved_as};

const ONE: &str = "v\n1\n";

fn copy(folder: &Folder, source: &str) -> Run {
    folder.query(&format!("SELECT * FROM '{source}'"), &[])
}

fn column(value: &str, data_type: &DataType) -> ArrayRef {
    cast(&StringArray::from(vec![value]), data_type).unwrap()
}

fn put(folder: &Folder, name: &str, rows: RecordBatch) {
    folder.write(name, "");
    folder.write_batches(name, &[rows]);
}

#[test]
fn two_stars_match_the_top_folder_too() {
    let folder = Folder::with("d/a.csv", ONE);
    folder.write("d/sub/b.csv", "v\n2\n");
    for source in ["d/**", "d/**/", "d/**/*", "d/**/*.csv", "**"] {
        copy(&folder, source).gives("v\n1\n2\n");
    }
}

#[cfg(unix)]
#[test]
fn a_link_to_a_part_does_not_double_its_rows() {
    let folder = Folder::with("t/day=1/a.csv", ONE);
    std::os::unix::fs::symlink("day=1", folder.path("t/current")).unwrap();
    for source in ["t", "t/*/*.csv"] {
        copy(&folder, source).gives("v,day\n1,1\n");
    }
}

#[test]
fn backups_and_unfinished_files_are_skipped() {
    let bytes = saved_as("parquet", ONE);
    for (name, ending) in [("a.parquet", ".bak"), ("a.parquet", "~"), ("000000_0", "._COPYING_")] {
        let folder = Folder::with(&format!("t/{name}"), &bytes);
        folder.write(&format!("t/{name}{ending}"), &bytes);
        copy(&folder, "t").warns(ONE, &format!("{ending}' is skipped"));
        copy(&folder, &format!("t/*{ending}")).gives(ONE);
    }
}

#[test]
fn a_file_that_may_be_a_part_or_a_copy_is_refused() {
    let parquet = saved_as("parquet", ONE);
    for (name, content, other, other_content) in [
        ("a.csv", ONE.as_bytes(), "b.txt", ONE.as_bytes()),
        ("a.csv", ONE.as_bytes(), "a.csv.1", ONE.as_bytes()),
        ("a.csv", ONE.as_bytes(), "a.csv.gz", &gzip(ONE.as_bytes())),
        ("a.parquet", &parquet, "a.arrow", &saved_as("arrow", ONE)),
        ("a.parquet", &parquet, "b.parquet.2025-01-01", &parquet),
        ("part", &parquet, "part.before", &parquet),
    ] {
        let folder = Folder::with(&format!("t/{name}"), content);
        folder.write(&format!("t/{other}"), other_content);
        copy(&folder, "t").fails_with(&[other, "a part of the table or a copy"]);
    }
    let folder = Folder::with("t/part.1", &parquet);
    folder.write("t/part.2", &parquet);
    folder.write("t/notes.txt", "Two parts.\n");
    copy(&folder, "t").warns("v\n1\n1\n", "notes.txt' is skipped");
}

#[test]
fn a_table_with_a_log_is_refused_at_any_depth() {
    for (log, table) in [
        ("_delta_log/0.json", "Delta Lake"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ] {
        let folder = Folder::with("t/data/k=1/a.csv", ONE);
        folder.write(&format!("t/{log}"), "{}");
        for source in [".", "t", "t/data", "t/data/k=1", "t/*/*/*.csv", "**/*.csv"] {
            copy(&folder, source).fails_with(&[table]);
        }
        copy(&folder, "t/data/k=1/a.csv").gives(ONE);
    }
}

/// A folder `t` with one row for each of these spellings of the key `k`.
fn with_keys(keys: &[&str]) -> Folder {
    let folder = Folder::new();
    keys.iter().for_each(|key| folder.write(&format!("t/k={key}/0.csv"), ONE));
    folder
}

#[test]
fn keys_that_differ_stay_apart() {
    const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
    for keys in [
        &["", NULL][..],
        &["", NULL, "1"],
        &["NULL", NULL],
        &["1.1", "1.10"],
        &["1", "1.0"],
        &["1", "%201"],
        &["true", "True"],
        &["2025-01-01", "2025-1-1"],
        &["%FE", "%FF"],
    ] {
        let sql = "SELECT count(*) OVER (PARTITION BY k) FROM 't'";
        let run = with_keys(keys).query(sql, &["--no-header"]);
        assert_eq!(run.stdout, "1\n".repeat(keys.len()), "{keys:?}: {run:?}");
    }
    let rank = "SELECT rank() OVER (ORDER BY k) AS r FROM 't'";
    with_keys(&["1", "1.0"]).query(rank, &[]).fails_with(&["'1.0'", "--text 'k'"]);
    with_keys(&["10", "9", "NULL"]).query(rank, &[]).gives("r\n1\n2\n3\n");
    let folder = with_keys(&["3.9", "3.10"]);
    folder.query("SELECT k FROM 't'", &["-o", "out.arrow"]).gives("");
    assert_eq!(&*folder.table("out.arrow")["k"], &StringArray::from(vec!["3.9", "3.10"]));
}

#[test]
fn keys_of_one_shape_order_as_text() {
    let rank = |keys: &[&str]| {
        with_keys(keys).query("SELECT rank() OVER (ORDER BY k DESC) r FROM 't'", &[])
    };
    for separator in ["T", "-", "_", "%20"] {
        let keys = ["2024-12-31?23", "2025-01-01?09"].map(|key| key.replace('?', separator));
        rank(&[&keys[0], &keys[1]]).gives("r\n2\n1\n");
    }
    rank(&["2025-01-01T09+02", "2025-01-01T10+05"]).fails_with(&["--text 'k'"]);
    rank(&["2025-30-01T09", "2025-13-02T09"]).fails_with(&["--text 'k'"]);
}

#[test]
fn keys_have_the_type_that_pandas_recorded() {
    for (pandas_type, numpy_type, key, data_type) in [
        ("unicode", "object", "10", Utf8),
        ("object", "str", "2025-01-01", Utf8),
        ("unicode", "object", "NULL", Utf8),
        ("float64", "float64", "1", Float64),
        ("int8", "Int8", "7", Int8),
        ("int8", "Int8", "300", Int64),
    ] {
        let entry = format!(r#""pandas_type": "{pandas_type}", "numpy_type": "{numpy_type}""#);
        let pandas = format!(r#"{{"columns": [{{"field_name": "k", {entry}}}]}}"#);
        let rows = batch(vec![("v", column("1", &Int64))]);
        let metadata = HashMap::from([("pandas".to_owned(), pandas)]);
        let schema = Arc::new(rows.schema().as_ref().clone().with_metadata(metadata));
        let folder = Folder::new();
        put(&folder, &format!("t/k={key}/0.parquet"), rows.with_schema(schema).unwrap());
        folder.query("SELECT k, max(k) OVER () AS m FROM 't'", &["-o", "out.arrow"]).gives("");
        assert_eq!(folder.table("out.arrow").columns(), [(); 2].map(|()| column(key, &data_type)));
    }
}

#[test]
fn files_may_differ_in_columns_that_the_statement_does_not_name() {
    for extension in ["csv", "parquet", "arrow"] {
        let folder = Folder::new();
        for (month, rows) in [(1, "old,v\na,1\n"), (2, "v\n2\n"), (3, "v,new\n4,b\n")] {
            folder.write(&format!("t/month={month}/0.{extension}"), saved_as(extension, rows));
        }
        for items in ["v, month", "* EXCLUDE (old, new)"] {
            let sql = format!("SELECT {items}, sum(v) OVER (ORDER BY month) AS s FROM 't'");
            folder.query(&sql, &[]).gives("v,month,s\n1,1,1\n2,2,3\n4,3,7\n");
        }
        folder.query("SELECT old FROM 't'", &[]).fails_with(&["month=2", "lacks the column `old`"]);
        let sql = "SELECT count(new) OVER () FROM 't'";
        folder.query(sql, &[]).fails_with(&["month=3", "has a column `new`"]);
    }
    let headless = Folder::with("t/a.csv", "x,1\ny,2\n");
    headless.write("t/b.csv", "z,3\n");
    headless.query("SELECT count(*) OVER () FROM 't'", &[]).fails_with(&["--no-input-header"]);
}

#[test]
fn numbers_take_a_type_that_holds_those_of_all_files() {
    let join = |first: ArrayRef, second: ArrayRef| {
        let folder = Folder::new();
        put(&folder, "t/a.arrow", batch(vec![("v", first)]));
        put(&folder, "t/b.arrow", batch(vec![("v", second)]));
        let run = folder.query("SELECT * FROM 't'", &["-o", "out.arrow"]);
        (folder, run)
    };
    for (one, other, common) in [
        (Int32, Float64, Float64),
        (Int32, Float32, Float64),
        (UInt16, Float32, Float32),
        (Int64, Float64, Float64),
        (UInt8, Int16, Int16),
        (UInt32, Int8, Int64),
        (UInt64, Int64, Decimal128(20, 0)),
        (Int32, Decimal128(5, 2), Decimal128(12, 2)),
        (Decimal128(38, 0), Decimal128(5, 2), Decimal256(40, 2)),
    ] {
        for [one, other] in [[&one, &other], [&other, &one]] {
            let (folder, run) = join(column("1", one), column("2", other));
            run.gives("");
            let both = cast(&StringArray::from(vec!["1", "2"]), &common).unwrap();
            assert_eq!(&folder.table("out.arrow")["v"], &both);
        }
    }
    for long in ["9007199254740993", "9223372036854775807"] {
        join(column(long, &Int64), column("0.5", &Float64))
            .1
            .fails_with(&["a.arrow", "can't hold"]);
    }
    join(column("0.1", &Decimal128(5, 2)), column("0.5", &Float64)).1.fails_with(&["column `v`"]);
}
