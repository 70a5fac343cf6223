//! The names and types of a result's columns, as a table.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{Field, Schema};
use windrow::sql::type_name;

use super::OutputColumn;
use crate::failure::Result;
use crate::parquet_types::{JSON, UUID};

pub fn describe(batches: &Schema, columns: &[OutputColumn]) -> Result<RecordBatch> {
    let names = StringArray::from_iter_values(columns.iter().map(|column| &column.name));
    let types = columns.iter().map(|column| name_of_type(batches.field(column.position)));
    let types = StringArray::from_iter_values(types);
    Ok(RecordBatch::try_from_iter([
        ("column", Arc::new(names) as ArrayRef),
        ("type", Arc::new(types)),
    ])?)
}

fn name_of_type(field: &Field) -> String {
    match field.extension_type_name() {
        Some(UUID) => "UUID".to_owned(),
        Some(JSON) => "JSON".to_owned(),
        _ => type_name(field.data_type()),
    }
}
