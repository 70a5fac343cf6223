//! Folders, globs, compressed files and standard input.

use std::fs;
use std::io::Write;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, Int64Array, RecordBatch, StringArray};

use crate::folder::{Folder, Run};

const ROWS: &str = "i,v\n1,10\n2,20\n";
const TOTALS: &str = "i,v,s\n1,10,30\n2,20,30\n";

fn totals_of(source: &str) -> String {
    format!("SELECT *, sum(v) OVER () AS s FROM '{source}'")
}

fn totals(folder: &Folder, source: &str) -> Run {
    folder.query(&totals_of(source), &[])
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The bytes of these rows in the format of an extension.
pub fn saved_as(extension: &str, rows: &str) -> Vec<u8> {
    let folder = Folder::with("in.csv", rows);
    let name = format!("out.{extension}");
    folder.query("SELECT * FROM 'in.csv'", &["-o", &name]).gives("");
    fs::read(folder.path(&name)).unwrap()
}

#[test]
fn a_folder_is_its_parts_in_order() {
    for extension in ["csv", "parquet", "arrow"] {
        let folder = Folder::with("t/_SUCCESS", "");
        folder.write("t/.part.2.crc", "x");
        folder.write(&format!("t/_temporary/part.1.{extension}"), "x");
        folder.write(&format!("t/part.2.{extension}"), saved_as(extension, "i,v\n1,10\n"));
        folder.write(&format!("t/part.10.{extension}"), saved_as(extension, "v,i\n20,2\n"));
        for source in ["t", "t/", "./t/*", "t/part.*", &format!("**/*.{extension}")] {
            totals(&folder, source).gives(TOTALS);
        }
        folder.write("t/README", "Two rows.\n");
        totals(&folder, "t").warns(TOTALS, "README' is skipped");
    }
}

#[test]
fn folders_give_their_keys_as_columns() {
    for extension in ["csv", "parquet"] {
        let folder = Folder::new();
        for (keys, rows) in [
            ("month=10/city=New%20York", "v\n1\n2\n"),
            ("month=9/city=__HIVE_DEFAULT_PARTITION__", "v\n4\n"),
        ] {
            folder.write(&format!("t/{keys}/0.{extension}"), saved_as(extension, rows));
        }
        for source in ["t", "t/*/*/*"] {
            let sql = format!("SELECT *, sum(v) OVER (ORDER BY month) AS s FROM '{source}'");
            folder
                .query(&sql, &[])
                .gives("v,month,city,s\n4,9,,4\n1,10,New York,7\n2,10,New York,7\n");
        }
        folder.query("SELECT month FROM 't'", &["-o", "out.arrow"]).gives("");
        assert_eq!(&*folder.table("out.arrow")["month"], &Int64Array::from(vec![9, 10, 10]));
        folder.write(&format!("t/0.{extension}"), saved_as(extension, "v\n8\n"));
        totals(&folder, "t").fails_with(&["its folders have the keys"]);
    }
}

#[test]
fn types_come_from_all_parts() {
    let folder = Folder::with("t/a.csv", "v\n1\n");
    folder.write("t/b.csv", "");
    folder.write("t/c.csv.gz", gzip(b"v\n0.5\n"));
    totals(&folder, "t").gives("v,s\n1,1.5\n0.5,1.5\n");
    folder.write("t/d.csv", "v\n2\nNA\n");
    totals(&folder, "t").fails_with(&["d.csv", "line 3", "--null"]);

    let write = |name, values: ArrayRef| {
        folder.write_batches(name, &[RecordBatch::try_from_iter([("v", values)]).unwrap()]);
    };
    write("a.parquet", Arc::new(Int32Array::from(vec![1])));
    write("b.parquet", Arc::new(Int64Array::from(vec![Some(1 << 32), None])));
    let sql = "SELECT sum(v) OVER () AS s FROM '*.parquet' LIMIT 1";
    folder.query(sql, &[]).gives("s\n4294967297\n");
    write("c.parquet", Arc::new(StringArray::from(vec!["x"])));
    folder.query(sql, &[]).fails_with(&["c.parquet", "the column `v`"]);
}

#[test]
fn parts_that_are_no_one_table_are_refused() {
    for (name, content, cause) in [
        ("t/b.csv", b"i,w\n1,2\n".to_vec(), "lacks the column `v`"),
        ("t/b.csv", b"i,v,w\n1,2,3\n".to_vec(), "has a column `w`"),
        ("t/b.parquet", saved_as("parquet", ROWS), "can't be mixed"),
        ("t/b.parquet", Vec::new(), "b.parquet"),
        ("t/_delta_log/0.json", Vec::new(), "Delta Lake"),
    ] {
        let folder = Folder::with("t/a.csv", ROWS);
        folder.write(name, content);
        totals(&folder, "t").fails_with(&[cause]);
    }
    totals(&Folder::new(), "*.csv").fails_with(&["'*.csv'", "matches no"]);
    totals(&Folder::with("a[1].csv", ROWS), "a[1].csv").gives(TOTALS);
}

#[test]
fn compressed_files_give_every_row_or_an_error() {
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(ROWS.as_bytes()).unwrap();
    for (name, bytes) in [
        ("in.csv.gz", [gzip(b"i,v\n1,10\n"), gzip(b"2,20\n")].concat()),
        ("in.TSV.GZ", gzip(ROWS.replace(',', "\t").as_bytes())),
        ("in.parquet.gz", gzip(&saved_as("parquet", ROWS))),
        ("in.csv.zst", zstd::encode_all(ROWS.as_bytes(), 1).unwrap()),
        ("in.csv.bz2", bzip2.finish().unwrap()),
        ("in.csv.xz", include_bytes!("rows.csv.xz").to_vec()),
    ] {
        totals(&Folder::with(name, &bytes), name).gives(TOTALS);
        totals(&Folder::with(name, &bytes[..bytes.len() - 3]), name).fails_with(&[name]);
    }
}

#[test]
fn standard_input_may_have_any_format() {
    let folder = Folder::new();
    let twice = format!("{};{}", totals_of("-"), totals_of("/dev/stdin"));
    for extension in ["csv", "tsv", "parquet", "arrow"] {
        let bytes = saved_as(extension, ROWS);
        for bytes in [gzip(&bytes), bytes] {
            folder.run_with_input(&["-S", "-e", &twice], bytes).gives(&TOTALS.repeat(2));
        }
    }
    folder.run_with_input(&[], totals_of("-")).fails_with(&["holds the statements", "-e"]);
}
