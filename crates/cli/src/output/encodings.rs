//! The encodings that each format can store.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef};

use crate::format::Format;

/// The field to write in place of this one.
///
/// An Arrow IPC file has one dictionary a field, so dictionaries that may change from batch to
/// batch are decoded: merging them would take memory without bound, and could overflow their keys.
pub fn storable(field: Field, format: Format, has_fixed_dictionaries: bool) -> Field {
    let data_type = match (format, field.data_type()) {
        (Format::Arrow, data_type) if !has_fixed_dictionaries => without_dictionaries(data_type),
        (Format::Parquet, DataType::RunEndEncoded(_, values)) => values.data_type().clone(),
        _ => return field,
    };
    retyped(field, data_type)
}

fn without_dictionaries(data_type: &DataType) -> DataType {
    use DataType::*;
    let child = |field: &FieldRef| {
        Arc::new(retyped(field.as_ref().clone(), without_dictionaries(field.data_type())))
    };
    match data_type {
        Dictionary(_, values) => without_dictionaries(values),
        List(item) => List(child(item)),
        LargeList(item) => LargeList(child(item)),
        ListView(item) => ListView(child(item)),
        LargeListView(item) => LargeListView(child(item)),
        FixedSizeList(item, length) => FixedSizeList(child(item), *length),
        Map(entries, is_sorted) => Map(child(entries), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(child).collect()),
        other => other.clone(),
    }
}

fn retyped(field: Field, data_type: DataType) -> Field {
    // Runs keep their nulls in their values, so their own field may claim to have none.
    let hides_nulls = matches!(field.data_type(), DataType::RunEndEncoded(..));
    let is_nullable = field.is_nullable() || hides_nulls;
    field.with_data_type(data_type).with_nullable(is_nullable)
}
