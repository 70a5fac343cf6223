//! Changes the types inside a column, at any depth.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::IntervalMonthDayNanoType;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, StringArray, make_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, FieldRef, IntervalUnit, SchemaRef};

use crate::failure::{Failure, Result};
use crate::parquet_types::{INTERVAL_BYTES, read_intervals, store_intervals};

/// The field with each leaf replaced, in the order of Parquet's columns. A leaf is a field that is
/// no list, map or struct.
pub fn map_leaves(field: &Field, replace: &mut dyn FnMut(&Field) -> Field) -> Field {
    use DataType::*;
    let mut child = |child: &FieldRef| Arc::new(map_leaves(child, replace));
    let data_type = match field.data_type() {
        List(item) => List(child(item)),
        LargeList(item) => LargeList(child(item)),
        ListView(item) => ListView(child(item)),
        LargeListView(item) => LargeListView(child(item)),
        FixedSizeList(item, length) => FixedSizeList(child(item), *length),
        Map(entries, is_sorted) => Map(child(entries), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(child).collect()),
        _ => return replace(field),
    };
    field.clone().with_data_type(data_type)
}

pub fn leaves(field: &Field) -> Vec<Field> {
    let mut leaves = Vec::new();
    map_leaves(field, &mut |leaf| {
        leaves.push(leaf.clone());
        leaf.clone()
    });
    leaves
}

/// A dictionary with keys of at least 32 bits, which number the values of many narrow ones.
pub fn with_wide_keys(leaf: &Field) -> Field {
    match leaf.data_type() {
        DataType::Dictionary(keys, values) if keys.primitive_width() < Some(4) => {
            let wide = DataType::Dictionary(Box::new(DataType::Int32), values.clone());
            leaf.clone().with_data_type(wide)
        }
        _ => leaf.clone(),
    }
}

/// A batch of `rows` rows with these columns, in the types of a schema whose leaves were replaced.
pub fn convert_columns<'a>(
    columns: impl IntoIterator<Item = &'a ArrayRef>,
    rows: usize,
    schema: &SchemaRef,
) -> Result<RecordBatch> {
    let columns = columns.into_iter().zip(schema.fields()).map(|(column, field)| {
        convert(column, field.data_type()).map_err(|failure| failure.in_column(field.name()))
    });
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns.collect::<Result<_>>()?,
        &options,
    )?)
}

/// A value that doesn't fit its new type is an error.
fn convert(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    let children = match (array.data_type(), to) {
        (from, to) if from == to => return Ok(array.clone()),
        (FixedSizeBinary(INTERVAL_BYTES), Interval(IntervalUnit::MonthDayNano)) => {
            return Ok(Arc::new(read_intervals(array.as_fixed_size_binary())));
        }
        (Interval(IntervalUnit::MonthDayNano), FixedSizeBinary(INTERVAL_BYTES)) => {
            return Ok(Arc::new(store_intervals(
                array.as_primitive::<IntervalMonthDayNanoType>(),
            )?));
        }
        (FixedSizeBinary(16), Utf8) => {
            let uuids = array.as_fixed_size_binary().iter().map(|bytes| bytes.map(spell_uuid));
            return Ok(Arc::new(StringArray::from_iter(uuids)));
        }
        (Struct(_), Struct(fields)) => &fields[..],
        (List(_), List(item))
        | (LargeList(_), LargeList(item))
        | (ListView(_), ListView(item))
        | (LargeListView(_), LargeListView(item))
        | (FixedSizeList(..), FixedSizeList(item, _))
        | (Map(..), Map(item, _)) => std::slice::from_ref(item),
        _ => {
            let strictly = CastOptions { safe: false, ..CastOptions::default() };
            return cast_with_options(array, to, &strictly).map_err(Failure::from);
        }
    };
    let data = array.to_data();
    let children = data.child_data().iter().zip(children).map(|(child, field)| {
        Ok(convert(&make_array(child.clone()), field.data_type())?.to_data())
    });
    let children = children.collect::<Result<_>>()?;
    Ok(make_array(data.into_builder().data_type(to.clone()).child_data(children).build()?))
}

fn spell_uuid(bytes: &[u8]) -> String {
    let digits = format!("{:032x}", bytes.iter().fold(0, |all, &byte| all << 8 | u128::from(byte)));
    [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-")
}
