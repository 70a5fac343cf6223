//! The Parquet schema for a result.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::ArrowSchemaConverter;
use parquet::schema::types::{Type, TypePtr};

use crate::failure::{Failure, Result};
use crate::parquet_types::{logical_type, relabel_leaves, with_interval_bytes};
use crate::retype::{leaves, map_leaves};

pub fn parquet_schema(schema: &Schema) -> Result<TypePtr> {
    let mut names = HashSet::new();
    if let Some(twice) = schema.fields().iter().find(|field| !names.insert(field.name())) {
        return Err(Failure::new(format!(
            "two columns are named `{}`, which Parquet's readers don't allow; rename one with AS, \
             or use * EXCLUDE (...) or * REPLACE (...)",
            twice.name()
        )));
    }
    let columns = schema
        .fields()
        .iter()
        .map(|field| parquet_type(field).map_err(|failure| failure.in_column(field.name())));
    let root =
        Type::group_type_builder("arrow_schema").with_fields(columns.collect::<Result<_>>()?);
    Ok(Arc::new(root.build()?))
}

fn parquet_type(field: &Field) -> Result<TypePtr> {
    let leaves = leaves(field);
    if leaves.iter().any(|leaf| matches!(leaf.data_type(), DataType::Union(..))) {
        return Err(Failure::new("Parquet can't store a union; write Arrow or CSV"));
    }
    let plain = ArrowSchemaConverter::new().convert(&Schema::new(vec![field.clone()]))?;
    let mut logical_types = leaves.iter().map(logical_type);
    let stored = relabel_leaves(&plain.root_schema().get_fields()[0], &mut |_| {
        logical_types.next().flatten().map(Some)
    })?;
    Ok(match (stored.as_ref(), logical_type(field)) {
        (Type::GroupType { basic_info, fields }, logical_type @ Some(_)) => {
            let group = Type::group_type_builder(basic_info.name())
                .with_repetition(basic_info.repetition())
                .with_id(basic_info.has_id().then(|| basic_info.id()))
                .with_fields(fields.clone());
            Arc::new(group.with_logical_type(logical_type).build()?)
        }
        _ => stored,
    })
}

/// The same schema, in types that Parquet's encoders take.
pub fn encodable(schema: &Schema) -> SchemaRef {
    let fields = schema.fields().iter().map(|field| map_leaves(field, &mut with_interval_bytes));
    Arc::new(Schema::new(Vec::from_iter(fields)))
}
