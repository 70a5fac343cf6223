//! What Arrow and Parquet output keeps of the input.

use std::collections::HashMap;
use std::fs::{self, File};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int16Type};
use arrow_array::{
    Array, ArrayRef, DictionaryArray, Int16Array, Int64Array, RecordBatch, StringArray,
    StringViewArray, StructArray,
};
use arrow_cast::cast;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::file::properties::WriterProperties;

use crate::folder::Folder;
use crate::formats::batch;

#[test]
fn times_that_parquet_lacks_get_its_nearest_type() {
    use DataType::*;
    let seconds = Timestamp(TimeUnit::Second, Some("asia/TOKYO".into()));
    let zero = |data_type: &DataType| {
        let integer = if data_type.primitive_width() == Some(4) { Int32 } else { Int64 };
        let zero = cast(&Int64Array::from(vec![0]), &integer).unwrap().into_data();
        arrow_array::make_array(zero.into_builder().data_type(data_type.clone()).build().unwrap())
    };
    let folder = Folder::new();
    let columns =
        vec![("s", zero(&seconds)), ("t", zero(&Time32(TimeUnit::Second))), ("d", zero(&Date64))];
    folder.write_batches("in.arrow", &[batch(columns)]);
    let sql = "SELECT *, array_agg(t) OVER () AS l FROM 'in.arrow'";
    folder.query(sql, &["-o", "out.parquet"]).gives("");
    let file =
        ParquetRecordBatchReaderBuilder::try_new(File::open(folder.path("out.parquet")).unwrap())
            .unwrap();
    assert!(file.parquet_schema().columns().iter().all(|it| it.logical_type_ref().is_some()));
    folder
        .query("SELECT * FROM 'out.parquet'", &[])
        .gives("s,t,d,l\n1970-01-01T09:00:00+09:00,00:00:00,1970-01-01,[00:00:00]\n");
}

#[test]
fn metadata_stays_as_far_as_it_holds() {
    let spark = "org.apache.spark.sql.parquet.row.metadata";
    let geo = r#"{"columns": {"a": {}, "b": {}}, "primary_column": "a"}"#;
    let pandas = r#"{"columns": [{"field_name": "b"}]}"#;
    let entries = [("note", "kept"), (spark, "a, b"), ("geo", geo), ("pandas", pandas)];
    let metadata = HashMap::from(entries.map(|(key, value)| (key.to_owned(), value.to_owned())));
    let one: ArrayRef = Arc::new(Int64Array::from(vec![1]));
    let plain = batch(vec![("a", one.clone()), ("b", one)]);
    let schema = Arc::new(plain.schema().as_ref().clone().with_metadata(metadata));
    let folder = Folder::new();
    folder.write_batches("in.arrow", &[plain.with_schema(schema).unwrap()]);
    let only_a = r#"{"columns":{"a":{}},"primary_column":"a"}"#;
    for (items, expected) in [
        ("*", [Some("a, b"), Some(geo), Some(pandas)]),
        ("*, sum(b) OVER ()", [None, Some(geo), Some(pandas)]),
        ("* REPLACE (avg(b) OVER () AS b)", [None, Some(only_a), Some(r#"{"columns":[]}"#)]),
        ("* EXCLUDE (b)", [None, Some(only_a), Some(pandas)]),
        ("b", [None, None, Some(pandas)]),
    ] {
        folder.query(&format!("SELECT {items} FROM 'in.arrow'"), &["-o", "out.parquet"]).gives("");
        folder.query("SELECT * FROM 'out.parquet'", &["-o", "out.arrow"]).gives("");
        let schema = folder.table("out.arrow").schema();
        let value = |key| schema.metadata().get(key).map(String::as_str);
        assert_eq!(
            (value("note"), [spark, "geo", "pandas"].map(value)),
            (Some("kept"), expected),
            "{items}"
        );
    }
}

#[test]
fn the_text_of_views_is_written_once() {
    let texts = (0..4000).map(|row| format!("a text that is not stored in line: {row:05}"));
    let views: ArrayRef = Arc::new(StringViewArray::from_iter_values(texts));
    let item = Arc::new(Field::new_list_field(DataType::Utf8View, true));
    let one_each = cast(&views, &DataType::List(item)).unwrap();
    let whole = batch(vec![("s", views), ("l", one_each)]);
    let folder = Folder::new();
    folder.write_batches("in.parquet", std::slice::from_ref(&whole));
    folder
        .query("SELECT * FROM 'in.parquet'", &["-o", "out.arrow", "--memory-limit", "1MB"])
        .gives("");
    assert_eq!(folder.table("out.arrow").columns(), whole.columns());
    let bytes = fs::metadata(folder.path("out.arrow")).unwrap().len();
    assert!(bytes < 4000 * 2 * 70, "{bytes}");
}

fn ordered(categories: &[String], keys: &Int16Array) -> RecordBatch {
    let values = Arc::new(StringArray::from(categories.to_vec()));
    let column = DictionaryArray::<Int16Type>::new(keys.clone(), values);
    let field = Field::new("size", column.data_type().clone(), true).with_dict_is_ordered(true);
    RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![Arc::new(column)]).unwrap()
}

#[test]
fn ordered_categories_keep_their_order() {
    for (count, rows) in [(3, 5), (300, 40_001)] {
        let categories = Vec::from_iter((0..count).rev().map(|number| number.to_string()));
        let keys = (0..rows).map(|row| (row % 4 != 1).then_some(((row * 7 + 2) % count) as i16));
        let input = ordered(&categories, &keys.collect());
        let folder = Folder::new();
        folder.write_batches("in.arrow", std::slice::from_ref(&input));
        folder.query("SELECT * FROM 'in.arrow'", &["-o", "in.parquet"]).gives("");
        let sql = "SELECT *, count(*) OVER (PARTITION BY size) FROM 'in.parquet'";
        folder.query(sql, &["-o", "out.parquet"]).gives("");
        let file = File::open(folder.path("out.parquet")).unwrap();
        let output =
            ParquetRecordBatchReader::try_new(file, rows).unwrap().next().unwrap().unwrap();
        let [before, after] = [&input, &output].map(|it| it["size"].as_dictionary::<Int16Type>());
        assert_eq!((after.keys(), after.values()), (before.keys(), before.values()));
        assert_eq!(output.schema().field(0).dict_is_ordered(), Some(true));
    }
}

#[test]
fn qualify_keeps_the_categories_of_all_row_groups() {
    let categories = ["small", "medium", "large"].map(String::from);
    let folder = Folder::new();
    let group = ordered(&categories, &Int16Array::from(vec![0, 1, 2]));
    folder.write_batches("in.parquet", &[group.clone(), group]);
    let sql = "SELECT * FROM 'in.parquet' QUALIFY row_number() OVER () = 1";
    folder.query(sql, &["-o", "out.parquet"]).gives("");
    let output = folder.table("out.parquet");
    let kept = output["size"].as_any_dictionary().values().as_string::<i32>();
    assert_eq!(kept, &StringArray::from(categories.to_vec()));
}

#[test]
fn a_value_that_cannot_be_printed_names_its_column() {
    let times = arrow_array::TimestampSecondArray::from(vec![0]).with_timezone("Mars/Base");
    let folder = Folder::new();
    folder.write_batches("in.arrow", &[batch(vec![("t", Arc::new(times))])]);
    folder.query("SELECT * FROM 'in.arrow'", &[]).fails_with(&["column `t`", "Mars/Base"]);
}

#[test]
fn windows_order_categories_in_their_own_order() {
    let sizes = |categories: &[&str], keys: Vec<i16>| {
        [ordered(&Vec::from_iter(categories.iter().map(|&it| it.to_owned())), &keys.into())]
    };
    let folder = Folder::new();
    let greatest =
        |source| folder.query(&format!("SELECT max(size) OVER () AS m FROM '{source}'"), &[]);
    folder.write("t/_SUCCESS", "");
    folder.write_batches("t/a.arrow", &sizes(&["small", "large"], vec![1, 0]));
    folder.query("SELECT * FROM 't/a.arrow'", &["-o", "t/b.parquet"]).gives("");
    greatest("t/a.arrow").gives("m\nlarge\nlarge\n");
    greatest("t/b.parquet").gives("m\nlarge\nlarge\n");
    greatest("t").gives("m\nlarge\nlarge\nlarge\nlarge\n");
    folder.write_batches("t/c.arrow", &sizes(&["large", "small"], vec![0]));
    greatest("t").fails_with(&["column `size`", "ordered categories differ"]);
    let plain = batch(vec![("size", Arc::new(StringArray::from(vec!["small"])))]);
    folder.write_batches("t/c.arrow", &[plain]);
    greatest("t").fails_with(&["c.arrow", "plain values here, and ordered categories"]);
}

#[test]
fn categories_whose_order_parquet_has_lost_are_not_ordered_as_they_appear() {
    let folder = Folder::new();
    let greatest = || folder.query("SELECT max(size) OVER () AS m FROM 'in.parquet' LIMIT 1", &[]);
    let numbers = Arc::new(Int64Array::from(vec![1, 2]));
    let numbers = DictionaryArray::<Int16Type>::new(vec![1, 0].into(), numbers);
    let field = Field::new("size", numbers.data_type().clone(), true).with_dict_is_ordered(true);
    let rows = RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![Arc::new(numbers)]);
    folder.write_batches("in.parquet", &[rows.unwrap()]);
    greatest().gives("m\n2\n");

    let rows = ordered(&["small", "large"].map(String::from), &vec![1, 0].into());
    let file = File::create(folder.path("in.parquet")).unwrap();
    let no_dictionary = WriterProperties::builder().set_dictionary_enabled(false).build();
    let mut writer = ArrowWriter::try_new(file, rows.schema(), Some(no_dictionary)).unwrap();
    writer.write(&rows).unwrap();
    writer.close().unwrap();
    greatest().fails_with(&["column `size`", "their order is lost"]);
}

#[test]
fn narrow_dictionaries_are_read_from_many_batches() {
    let part = |prefix: usize| {
        let words = Vec::from_iter((0..100).map(|row| format!("{prefix}-{row}")));
        let words: ArrayRef =
            Arc::new(DictionaryArray::<Int8Type>::from_iter(words.iter().map(String::as_str)));
        let nested = StructArray::try_from(vec![("d", words.clone())]).unwrap();
        batch(vec![("d", words), ("s", Arc::new(nested))])
    };
    let folder = Folder::new();
    folder.write_batches("groups.parquet", &[part(2), part(1), part(0)]);
    folder.write_batches("file.arrow", &[part(0), part(0), part(0)]);
    let file = File::create(folder.path("stream.arrow")).unwrap();
    let mut stream = StreamWriter::try_new(file, part(0).schema_ref()).unwrap();
    [2, 1, 0].iter().for_each(|&prefix| stream.write(&part(prefix)).unwrap());
    stream.finish().unwrap();
    for name in ["groups.parquet", "stream.arrow", "file.arrow"] {
        for output in ["out.parquet", "out.arrow"] {
            let sql = format!("SELECT *, lead(s, 299) OVER () AS last FROM '{name}'");
            folder.query(&sql, &["--sorted", "-o", output]).gives("");
            let read_back = folder.query(&format!("SELECT last FROM '{output}' LIMIT 1"), &[]);
            read_back.gives("last\n{d: 0-99}\n");
        }
    }
    assert_eq!(folder.table("out.arrow").schema().fields()[..2], part(0).schema().fields()[..]);
}

#[test]
fn parquet_has_no_two_columns_of_one_name() {
    let folder = Folder::with("in.csv", "t,v\n1,5\n2,\n");
    let filled = "last_value(v) IGNORE NULLS OVER (ORDER BY t) AS v";
    let write = |items: String| {
        folder.query(&format!("SELECT {items} FROM 'in.csv'"), &["-o", "out.parquet"])
    };
    write(format!("*, {filled}")).fails_with(&["`v`", "REPLACE"]);
    assert_eq!(folder.names(), ["in.csv"]);
    write(format!("* REPLACE ({filled})")).gives("");
    folder.query("SELECT * FROM 'out.parquet'", &[]).gives("t,v\n1,5\n2,5\n");
}
