//! Brings arrays of any type and encoding into the few forms that kernels read.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{ArrowDictionaryKeyType, Float16Type, Float32Type, Float64Type};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, DictionaryArray, LargeBinaryArray, UInt8Array,
    downcast_dictionary_array, make_array, new_null_array,
};
use arrow_buffer::OffsetBuffer;
use arrow_row::{RowConverter, SortField};
use arrow_schema::{DataType, SortOptions};

use super::bytes::is_bytes;
use super::number::{Number, is_narrow};
use super::take::take;
use crate::spec::{FloatOrder, Operand, Options, Result, Source};

/// Gives an operand's values, decoded and in the window's order.
pub type Read<'a> = dyn Fn(&Operand) -> Result<ArrayRef> + 'a;

/// An operand's values for `rows` rows of these columns, decoded.
pub fn read(operand: &Operand, columns: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
    match &operand.source {
        Source::Column { index, .. } => {
            decode(&columns[*index]).map_err(|error| operand.blame(error))
        }
        Source::Literal(value) => take(value, vec![0; rows]),
    }
}

/// The values that a dictionary or run-end array stands for.
pub fn decode(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let keys = arrow_cast::cast(dictionary.keys(), &DataType::UInt32)?;
            super::take::take_nullable(&decode(dictionary.values())?, keys.as_primitive())
        }
        DataType::RunEndEncoded(..) => {
            let data = array.to_data();
            let [run_ends, values] =
                [0, 1].map(|child| make_array(data.child_data()[child].clone()));
            let run_ends = arrow_cast::cast(&run_ends, &DataType::Int64)?;
            let run_ends = run_ends.as_primitive::<arrow_array::types::Int64Type>().values();
            let mut runs = Vec::with_capacity(data.len());
            let mut run = run_ends.partition_point(|&end| end as usize <= data.offset());
            while runs.len() < data.len() {
                runs.resize(data.len().min(run_ends[run] as usize - data.offset()), run as u32);
                run += 1;
            }
            decode(&take(&values, runs)?)
        }
        nested if nested.is_nested() => {
            Ok(rewrite(array, &without_stray_keys)?.unwrap_or_else(|| array.clone()))
        }
        _ => Ok(array.clone()),
    }
}

/// Booleans and the null type as UInt8, and any other array as it is.
pub fn as_numbers(array: ArrayRef) -> ArrayRef {
    match array.data_type() {
        DataType::Null => new_null_array(&DataType::UInt8, array.len()),
        DataType::Boolean => {
            let values = array.as_boolean().values().iter().map(u8::from).collect();
            Arc::new(UInt8Array::new(values, array.nulls().cloned()))
        }
        _ => array,
    }
}

/// An array that orders as a decoded one does: numbers of up to 128 bits, or byte strings.
pub fn as_comparable(array: ArrayRef, options: &Options) -> Result<ArrayRef> {
    let array = as_numbers(array);
    let data_type = array.data_type();
    if is_narrow(data_type) || is_bytes(data_type) || matches!(data_type, DataType::Decimal128(..))
    {
        return Ok(array);
    }
    let inner =
        SortOptions { descending: false, nulls_first: options.null_order.nulls_first(false) };
    let converter = RowConverter::new(vec![SortField::new_with_options(data_type.clone(), inner)])?;
    let canonical = match options.float_order {
        FloatOrder::Sql => rewrite(&array, &|array| Ok(with_equal_floats_merged(array)))?,
        FloatOrder::Total => None,
    };
    let rows = converter.convert_columns(&[canonical.unwrap_or_else(|| array.clone())])?;
    let offsets = OffsetBuffer::from_lengths(rows.iter().map(|row| row.data().len()));
    let mut bytes = Vec::new();
    rows.iter().for_each(|row| bytes.extend_from_slice(row.data()));
    Ok(Arc::new(LargeBinaryArray::try_new(offsets, bytes.into(), array.logical_nulls())?))
}

/// An array of floats with one zero and one NaN.
fn with_equal_floats_merged(array: &ArrayRef) -> Option<ArrayRef> {
    fn merged<T: ArrowPrimitiveType<Native: Number>>(array: &ArrayRef) -> Option<ArrayRef> {
        Some(Arc::new(
            array.as_primitive::<T>().unary::<_, T>(|value| value.with_one_zero().with_one_nan()),
        ))
    }
    match array.data_type() {
        DataType::Float16 => merged::<Float16Type>(array),
        DataType::Float32 => merged::<Float32Type>(array),
        DataType::Float64 => merged::<Float64Type>(array),
        _ => None,
    }
}

/// A dictionary with 0 under its null keys. When Arrow joins nested dictionaries it adds to every
/// key, and a large one under a null would overflow.
fn without_stray_keys(array: &ArrayRef) -> Result<Option<ArrayRef>> {
    fn zeroed<K: ArrowDictionaryKeyType>(array: &DictionaryArray<K>) -> Result<ArrayRef> {
        let keys = array.keys().unary_opt(Some);
        Ok(Arc::new(DictionaryArray::<K>::try_new(keys, array.values().clone())?))
    }
    let array = array.as_ref();
    downcast_dictionary_array!(
        array => {
            if array.null_count() == 0 {
                return Ok(None);
            }
            zeroed(array).map(Some)
        }
        _ => Ok(None)
    )
}

/// The array with `replace` applied at every depth, or nothing if that replaced nothing.
fn rewrite(
    array: &ArrayRef,
    replace: &dyn Fn(&ArrayRef) -> Result<Option<ArrayRef>>,
) -> Result<Option<ArrayRef>> {
    let data = array.to_data();
    let (mut children, mut changed) = (data.child_data().to_vec(), false);
    for child in &mut children {
        if let Some(rewritten) = rewrite(&make_array(child.clone()), replace)? {
            (*child, changed) = (rewritten.to_data(), true);
        }
    }
    if !changed {
        return replace(array);
    }
    let rebuilt = make_array(data.into_builder().child_data(children).build()?);
    Ok(Some(replace(&rebuilt)?.unwrap_or(rebuilt)))
}
