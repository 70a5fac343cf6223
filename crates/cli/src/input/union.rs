//! Joins the scans of several files, whose columns match by name.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use windrow::sql::type_name;

use super::scan::Scan;
use crate::failure::{Failure, Result};

/// For each of the first file's columns, its position in another file.
pub fn places(first: &Schema, other: &Schema) -> Result<Vec<usize>> {
    let names =
        |schema: &Schema| Vec::from_iter(schema.fields().iter().map(|it| it.name().clone()));
    let wanted = names(first);
    let found = names(other);
    if wanted == found {
        return Ok((0..wanted.len()).collect());
    }
    let mut unmatched = Vec::from_iter(found.iter().map(Some));
    let mut places = Vec::new();
    for name in &wanted {
        let place = unmatched.iter().position(|&other| other == Some(name));
        let place = place.ok_or_else(|| {
            Failure::new(format!("it lacks the column `{name}`, which the first file has"))
        })?;
        unmatched[place] = None;
        places.push(place);
    }
    match unmatched.into_iter().flatten().next() {
        Some(name) => {
            Err(Failure::new(format!("it has a column `{name}`, which the first file lacks")))
        }
        None => Ok(places),
    }
}

/// `open` scans the file with a number. One file is open at a time.
pub fn concatenate(
    contexts: &[String],
    open: impl Fn(usize) -> Result<Scan> + 'static,
) -> Result<Scan> {
    let first = open(0)?;
    if contexts.len() == 1 {
        return Ok(first);
    }
    let mut schema = first.schema.clone();
    for (part, context) in contexts.iter().enumerate().skip(1) {
        schema = widen(&schema, &open(part)?.schema).map_err(|failure| failure.context(context))?;
    }
    let common = schema.clone();
    let conformed = move |part| -> Result<Box<dyn Iterator<Item = Result<RecordBatch>>>> {
        let scan = open(part)?;
        let places = places(&common, &scan.schema)?;
        let common = common.clone();
        Ok(Box::new(scan.batches.map(move |batch| conform(&batch?, &places, &common))))
    };
    let batches = (0..contexts.len()).flat_map(move |part| {
        conformed(part).unwrap_or_else(|failure| Box::new(std::iter::once(Err(failure))))
    });
    Ok(Scan { schema, batches: Box::new(batches), has_fixed_dictionaries: false, ..first })
}

fn widen(schema: &Schema, other: &Schema) -> Result<SchemaRef> {
    let fields = schema.fields().iter().zip(places(schema, other)?).map(|(field, place)| {
        let other = other.field(place);
        let data_type = common_type(field.data_type(), other.data_type()).ok_or_else(|| {
            let types = [other.data_type(), field.data_type()];
            let [here, before] = match types.map(type_name) {
                // Only Arrow's names tell these two apart.
                [here, before] if here == before => types.map(DataType::to_string),
                names => names,
            };
            Failure::new(format!(
                "the column `{}` is {here} here, and {before} in the files before it",
                field.name()
            ))
        })?;
        let is_nullable = field.is_nullable() || other.is_nullable();
        Ok(Field::clone(field).with_data_type(data_type).with_nullable(is_nullable))
    });
    let fields = fields.collect::<Result<Vec<_>>>()?;
    Ok(Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone())))
}

/// A type that holds the values of both without loss.
fn common_type(left: &DataType, right: &DataType) -> Option<DataType> {
    use DataType::*;
    let both = |is_kind: fn(&DataType) -> bool| is_kind(left) && is_kind(right);
    let wider = || if left.primitive_width() < right.primitive_width() { right } else { left };
    match (left, right) {
        _ if left == right => Some(left.clone()),
        (Null, other) | (other, Null) => Some(other.clone()),
        (Dictionary(_, values), other) | (other, Dictionary(_, values)) => {
            common_type(values, other)
        }
        (Utf8 | LargeUtf8 | Utf8View, Utf8 | LargeUtf8 | Utf8View) => Some(LargeUtf8),
        (Binary | LargeBinary | BinaryView, Binary | LargeBinary | BinaryView) => Some(LargeBinary),
        (Timestamp(one, zone), Timestamp(other, same)) if zone.is_some() == same.is_some() => {
            Some(Timestamp(*one.max(other), zone.clone()))
        }
        (Decimal128(one, scale), Decimal128(other, same)) if scale == same => {
            Some(Decimal128(*one.max(other), *scale))
        }
        (List(one), List(other)) => {
            let item = common_type(one.data_type(), other.data_type())?;
            Some(List(Arc::new(Field::clone(one).with_data_type(item).with_nullable(true))))
        }
        _ if both(DataType::is_signed_integer)
            || both(DataType::is_unsigned_integer)
            || both(DataType::is_floating) =>
        {
            Some(wider().clone())
        }
        _ => None,
    }
}

fn conform(batch: &RecordBatch, places: &[usize], schema: &SchemaRef) -> Result<RecordBatch> {
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    let columns = places.iter().zip(schema.fields()).map(|(&place, field)| {
        cast_with_options(batch.column(place), field.data_type(), &strictly).map_err(|error| {
            Failure::from(error).context(format_args!("column `{}`", field.name()))
        })
    });
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns.collect::<Result<_>>()?,
        &options,
    )?)
}
