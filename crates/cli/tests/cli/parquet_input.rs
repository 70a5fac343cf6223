//! Parquet as programs that aren't Arrow's write it.

use std::fs::File;
use std::sync::Arc;

use parquet::data_type::{
    ByteArray, ByteArrayType, DataType, FixedLenByteArrayType, Int32Type, Int96, Int96Type,
};
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::folder::Folder;

const COPY: &str = "SELECT * FROM 'in.parquet'";

/// A folder whose `in.parquet` has one column without nulls, in Parquet's own notation.
fn folder_with<T: DataType>(column: &str, values: &[T::T]) -> Folder {
    let folder = Folder::new();
    let schema = Arc::new(parse_message_type(&format!("message m {{ {column} }}")).unwrap());
    let properties = WriterProperties::builder().set_statistics_enabled(EnabledStatistics::None);
    let file = File::create(folder.path("in.parquet")).unwrap();
    let mut writer = SerializedFileWriter::new(file, schema, Arc::new(properties.build())).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(values, None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();
    folder
}

/// Asserts that the input's column, and its `max`, have the same type in Parquet output.
#[track_caller]
fn assert_keeps_its_type(folder: &Folder) {
    folder.query("SELECT v, max(v) OVER () FROM 'in.parquet'", &["-o", "out.parquet"]).gives("");
    let types = |name| {
        let file = File::open(folder.path(name)).unwrap();
        let metadata = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
        let columns = metadata.file_metadata().schema_descr().columns().iter();
        Vec::from_iter(columns.map(|it| (it.converted_type(), it.logical_type_ref().cloned())))
    };
    assert_eq!(types("out.parquet"), [types("in.parquet"), types("in.parquet")].concat());
}

#[test]
fn int96_keeps_far_years_and_nanoseconds() {
    let epoch = 2_440_588;
    let last_day = epoch + 2_932_896;
    let read = |values: [[u32; 3]; 2]| {
        let values = values.map(|words| Int96::from(words.to_vec()));
        folder_with::<Int96Type>("required int96 t;", &values).query(COPY, &[])
    };
    read([[1000, 0, epoch], [0, 0, last_day]])
        .gives("t\n1970-01-01T00:00:00.000001\n9999-12-31T00:00:00\n");
    read([[1, 0, epoch], [0, 0, epoch]])
        .gives("t\n1970-01-01T00:00:00.000000001\n1970-01-01T00:00:00\n");
    let last_nanosecond: u64 = 86_400_000_000_000 - 1;
    let open_end = [last_nanosecond as u32, (last_nanosecond >> 32) as u32, last_day];
    read([[0, 0, epoch], open_end]).gives("t\n1970-01-01T00:00:00\n9999-12-31T23:59:59.999999\n");
}

#[test]
fn int96_loses_nanoseconds_only_if_asked() {
    let values = [vec![1, 0, 2_440_588].into(), vec![0, 0, 5_373_484].into()];
    let folder = folder_with::<Int96Type>("required int96 t;", &values);
    folder.query(COPY, &[]).fails_with(&["column `t`", "--int96-microseconds"]);
    folder
        .query(COPY, &["--int96-microseconds"])
        .gives("t\n1970-01-01T00:00:00\n9999-12-31T00:00:00\n");
}

#[test]
fn int96_has_one_unit_in_all_files_of_a_glob() {
    let on_day = |day| folder_with::<Int96Type>("required int96 t;", &[vec![0, 0, day].into()]);
    let folder = on_day(2_440_588);
    folder.query(COPY, &["-o", "out.arrow"]).gives("");
    assert_eq!(folder.table("out.arrow")["t"].data_type().to_string(), "Timestamp(ns)");
    std::fs::copy(on_day(5_373_484).path("in.parquet"), folder.path("last.parquet")).unwrap();
    folder
        .query("SELECT * FROM '*.parquet'", &[])
        .gives("t\n1970-01-01T00:00:00\n9999-12-31T00:00:00\n");
}

#[test]
fn intervals_keep_their_months() {
    let stored = |fields: [u32; 3]| fields.map(u32::to_le_bytes).concat().into();
    let values = [[2, 0, 0], [0, 3, 0], [1, 1, 3_600_000]].map(stored);
    let column = "required fixed_len_byte_array(12) v (INTERVAL);";
    let folder = folder_with::<FixedLenByteArrayType>(column, &values);
    assert_keeps_its_type(&folder);
    for name in ["in.parquet", "out.parquet"] {
        let sql = format!("SELECT v, rank() OVER (ORDER BY v) AS r FROM '{name}'");
        folder.query(&sql, &[]).gives("v,r\n2 mons,3\n3 days,1\n1 mons 1 days 1 hours,2\n");
    }
    let too_fine = "SELECT lag(v, 1, INTERVAL 1 MICROSECOND) OVER () AS r FROM 'in.parquet'";
    folder.query(too_fine, &["-o", "out.parquet"]).fails_with(&["column `r`", "millisecond"]);
}

#[test]
fn logical_types_pass_through() {
    let uuid = Vec::from_iter(0..16).into();
    let folder = folder_with::<FixedLenByteArrayType>(
        "required fixed_len_byte_array(16) v (UUID);",
        &[uuid],
    );
    assert_keeps_its_type(&folder);
    folder.query(COPY, &[]).gives("v\n00010203-0405-0607-0809-0a0b0c0d0e0f\n");
    for (name, text) in [
        ("JSON", "12"),
        ("ENUM", "12"),
        ("BSON", "3132"),
        ("GEOMETRY", "3132"),
        ("GEOGRAPHY", "3132"),
    ] {
        let folder =
            folder_with::<ByteArrayType>(&format!("required binary v ({name});"), &["12".into()]);
        assert_keeps_its_type(&folder);
        folder.query(COPY, &[]).gives(&format!("v\n{text}\n"));
    }
}

#[test]
fn long_texts_of_a_small_dictionary_come_in_small_batches() {
    let texts = vec![ByteArray::from(vec![b'x'; 20_000]); 500];
    let folder = folder_with::<ByteArrayType>("required binary s (STRING);", &texts);
    let sql = "SELECT count(s) OVER (ROWS 1 PRECEDING) AS n FROM 'in.parquet'";
    let run = folder.query(sql, &["--sorted", "--memory-limit", "5MB"]);
    run.gives(&format!("n\n1\n{}", "2\n".repeat(499)));
}

#[test]
fn nesting_has_a_limit() {
    let read = |levels| {
        let column = format!(
            "{} required int32 x; {}",
            "required group s {".repeat(levels),
            "}".repeat(levels)
        );
        // The test's own writer recurses too.
        let write = move || folder_with::<Int32Type>(&column, &[7]);
        let writer = std::thread::Builder::new().stack_size(256 << 20).spawn(write).unwrap();
        let folder = writer.join().unwrap();
        folder.query("SELECT lag(s) OVER () AS r FROM 'in.parquet'", &["-o", "out.parquet"])
    };
    read(100).gives("");
    for levels in [101, 5000] {
        read(levels).fails_with(&["column `s`", "limit of 100"]);
    }
}
