//! The input's metadata that still holds for the result.

use std::collections::HashMap;

use arrow_schema::Schema;
use serde_json::Value;

use super::OutputColumn;

/// Each lists all of a file's columns, and a reader that finds it sees no others.
const WHOLE_SCHEMAS: [&str; 5] = [
    "org.apache.spark.sql.parquet.row.metadata",
    "parquet.avro.schema",
    "avro.schema",
    "iceberg.schema",
    "parquet.proto.descriptor",
];

/// All of it, but for descriptions of columns that the result has changed or lacks.
pub fn carried_over(
    input: &Schema,
    result: &Schema,
    columns: &[OutputColumn],
) -> HashMap<String, String> {
    let types: HashMap<_, _> =
        result.fields().iter().map(|it| (it.name().as_str(), it.data_type())).collect();
    let is_copy = |(column, position): (&OutputColumn, usize)| {
        column.origin == Some(position) && column.name == *input.field(position).name()
    };
    let is_unchanged =
        columns.len() == input.fields().len() && columns.iter().zip(0..).all(is_copy);
    let is_missing = |name: &str| input.index_of(name).is_ok() && !types.contains_key(name);
    let has_new_type = |name: &str| {
        let is_new = columns.iter().any(|column| column.name == name && column.origin.is_none());
        is_new
            && input
                .field_with_name(name)
                .is_ok_and(|field| Some(&field.data_type()) != types.get(name))
    };
    let entries = input.metadata().iter().filter_map(|(key, text)| {
        let text = match key.as_str() {
            _ if is_unchanged => text.clone(),
            key if WHOLE_SCHEMAS.contains(&key) => return None,
            "pandas" => edited(text, |pandas| {
                let columns = pandas.get_mut("columns")?.as_array_mut()?;
                columns.retain(|column| !column["field_name"].as_str().is_some_and(has_new_type));
                Some(())
            }),
            "geo" => {
                let geo: Value = serde_json::from_str(text).unwrap_or_default();
                if geo["primary_column"].as_str().is_some_and(is_missing) {
                    return None;
                }
                edited(text, |geo| {
                    geo.get_mut("columns")?.as_object_mut()?.retain(|name, _| !is_missing(name));
                    Some(())
                })
            }
            _ => text.clone(),
        };
        Some((key.clone(), text))
    });
    entries.collect()
}

/// The text stays as it is unless it is JSON that `edit` changes.
fn edited(text: &str, edit: impl FnOnce(&mut Value) -> Option<()>) -> String {
    let before: Value = serde_json::from_str(text).unwrap_or_default();
    let mut after = before.clone();
    edit(&mut after);
    if after == before { text.to_owned() } else { after.to_string() }
}
