//! Brings arrays of any type and encoding into the few forms that kernels read.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, LargeBinaryArray, UInt8Array, make_array, new_null_array,
};
use arrow_buffer::{MutableBuffer, OffsetBuffer, ScalarBuffer};
use arrow_row::{RowConverter, SortField};
use arrow_schema::{DataType, SortOptions};

use super::bytes::is_bytes;
use super::fit::fit_bytes;
use super::footprint::own_bytes;
use super::interval::{as_lengths, with_lengths_in_fields};
use super::number::{Number, is_narrow, values_of};
use super::size::{Sizes, widest_row};
use super::take::take;
use crate::spec::{FloatOrder, IntervalOrder, Operand, Options, Result, Source};

/// Gives an operand's values, decoded and in the window's order.
pub type Read<'a> = dyn Fn(&Operand) -> Result<ArrayRef> + 'a;

/// An operand's values for `rows` rows of these columns, decoded.
pub fn read(operand: &Operand, columns: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
    match &operand.source {
        Source::Column { index, .. } => {
            decode(&columns[*index]).map_err(|error| operand.with_column(error))
        }
        Source::Literal(value) => repeat(value, rows),
    }
}

/// An estimate of an array's decoded size in bytes, which is never much too low.
pub fn decoded_bytes(array: &ArrayRef) -> usize {
    let mut sizes = Sizes::default();
    match array.data_type() {
        DataType::Dictionary(..) => {
            let values = array.as_any_dictionary().values();
            let keys = dictionary_keys(array).unwrap_or_else(|_| Vec::new().into());
            let rows = keys.iter().map(|&key| key as usize).filter(|&key| key < values.len());
            sizes.add(values, &|visit| rows.clone().for_each(|row| visit(row..row + 1)));
            sizes.written_bytes() + size_of::<u32>() * array.len()
        }
        DataType::RunEndEncoded(..) => {
            let values = make_array(array.to_data().child_data()[1].clone());
            let widest =
                widest_row(&values).unwrap_or_else(|| own_bytes(&values) / values.len().max(1));
            (widest + size_of::<u32>()).saturating_mul(array.len())
        }
        _ => own_bytes(array),
    }
}

/// A dictionary array's keys. The keys of null rows are arbitrary.
pub fn dictionary_keys(array: &ArrayRef) -> Result<ScalarBuffer<u32>> {
    let keys = array.as_any_dictionary().keys();
    let keys = match keys.data_type() {
        DataType::Int32 | DataType::UInt32 => values_of(keys),
        _ => values_of(&arrow_cast::cast(keys, &DataType::UInt32)?),
    };
    Ok(keys.into())
}

/// Broadcasts a literal to an array of `rows` rows.
pub fn repeat(literal: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    take(literal, vec![0; rows])
}

/// Expands a dictionary or run-end array into a plain array of its values.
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
            // Find each row's run. Run ends count from before the array was sliced.
            fit_bytes(size_of::<u32>() * data.len(), usize::MAX).or_refuse()?;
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

/// Converts Booleans and the null type to UInt8, and leaves any other array as it is.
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

/// Converts a decoded array to numbers of up to 128 bits or to byte strings, with the same order.
/// Types that are neither go through Arrow's row format.
pub fn as_comparable(array: ArrayRef, options: &Options) -> Result<ArrayRef> {
    let by_length = options.interval_order == IntervalOrder::Length;
    if by_length && let Some(lengths) = as_lengths(&array) {
        return Ok(lengths);
    }
    let array = as_numbers(array);
    let data_type = array.data_type();
    if is_narrow(data_type) || is_bytes(data_type) || matches!(data_type, DataType::Decimal128(..))
    {
        return Ok(array);
    }
    let inner =
        SortOptions { descending: false, nulls_first: options.null_order.nulls_first(false) };
    let converter = RowConverter::new(vec![SortField::new_with_options(data_type.clone(), inner)])?;
    let canonical = rewrite(&array, &|array| {
        Ok(match array.data_type() {
            DataType::Interval(_) if by_length => with_lengths_in_fields(array),
            _ if options.float_order == FloatOrder::Sql => with_equal_floats_merged(array),
            _ => None,
        })
    })?;
    let rows = converter.convert_columns(&[canonical.unwrap_or_else(|| array.clone())])?;
    let offsets = OffsetBuffer::from_lengths(rows.iter().map(|row| row.data().len()));
    let mut bytes = Vec::new();
    rows.iter().for_each(|row| bytes.extend_from_slice(row.data()));
    Ok(Arc::new(LargeBinaryArray::try_new(offsets, bytes.into(), array.logical_nulls())?))
}

/// Replaces -0.0 by 0.0 and all NaNs by one, since SQL takes them as equal. `None` unless floats.
pub fn with_equal_floats_merged(array: &ArrayRef) -> Option<ArrayRef> {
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

/// Sets a dictionary's keys to 0 in its null slots. When Arrow concatenates nested dictionaries it
/// adds an offset to every key, and a large key in a null slot would overflow.
fn without_stray_keys(array: &ArrayRef) -> Result<Option<ArrayRef>> {
    let DataType::Dictionary(key_type, _) = array.data_type() else { return Ok(None) };
    let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else { return Ok(None) };
    let data = array.to_data();
    let width = key_type.primitive_width().unwrap_or(1);
    let mut keys = MutableBuffer::new(width * data.len());
    keys.extend_from_slice(&data.buffers()[0][width * data.offset()..][..width * data.len()]);
    for row in (!nulls.inner()).set_indices() {
        keys[width * row..][..width].fill(0);
    }
    Ok(Some(make_array(data.into_builder().offset(0).buffers(vec![keys.into()]).build()?)))
}

/// Applies `replace` to an array and to its children at every depth. `None` if nothing was
/// replaced.
pub fn rewrite(
    array: &ArrayRef,
    replace: &dyn Fn(&ArrayRef) -> Result<Option<ArrayRef>>,
) -> Result<Option<ArrayRef>> {
    // `to_data` copies a list of buffers, and a short slice of views has the whole array's.
    if matches!(array.data_type(), DataType::Utf8View | DataType::BinaryView) {
        return replace(array);
    }
    let data = array.to_data();
    let mut children = data.child_data().to_vec();
    let mut changed = false;
    for child in &mut children {
        if let Some(rewritten) = rewrite(&make_array(child.clone()), replace)? {
            *child = rewritten.to_data();
            changed = true;
        }
    }
    if !changed {
        return replace(array);
    }
    let rebuilt = make_array(data.into_builder().child_data(children).build()?);
    Ok(Some(replace(&rebuilt)?.unwrap_or(rebuilt)))
}

#[cfg(test)]
mod tests {
    use arrow_array::types::Int16Type;
    use arrow_array::{DictionaryArray, RunArray, StringArray, StringViewArray};

    use super::*;

    #[test]
    fn rewriting_views_does_not_copy_their_list_of_buffers() {
        let views: ArrayRef = Arc::new(StringViewArray::from(vec!["longer than a view itself"]));
        let holders = |array: &ArrayRef| array.as_string_view().data_buffers()[0].strong_count();
        let before = holders(&views);
        let replace = |array: &ArrayRef| {
            assert_eq!(holders(array), before);
            Ok(Some(array.clone()))
        };
        assert!(rewrite(&views, &replace).unwrap().is_some());
    }

    #[test]
    fn every_slice_decodes_to_its_plain_values() {
        let values = [Some("a"), Some("a"), None, None, None, Some("b"), Some("a"), Some("a")];
        let plain: ArrayRef = Arc::new(StringArray::from(values.to_vec()));
        let runs: ArrayRef = Arc::new(RunArray::<Int16Type>::from_iter(values));
        let dictionary: ArrayRef = Arc::new(DictionaryArray::<Int16Type>::from_iter(values));
        for encoded in [runs, dictionary] {
            for start in 0..=values.len() {
                for len in 0..=values.len() - start {
                    let decoded = decode(&encoded.slice(start, len)).unwrap();
                    assert_eq!(&decoded, &plain.slice(start, len));
                }
            }
        }
    }
}
