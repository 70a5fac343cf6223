//! Predicates, such as FILTER, that decide which rows a function takes in.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, make_array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;

use crate::columns::number::Number;
use crate::kernels::bitmap::bits::Bits;
use crate::spec::Result;

/// Returns a validity bitmap in which passing rows are valid, or `None` if all rows pass.
pub type Condition = fn(&ArrayRef) -> Option<NullBuffer>;

pub fn is_true(flags: &ArrayRef) -> Option<NullBuffer> {
    Some(match flags.as_boolean_opt().map(|flags| (flags.values(), flags.nulls())) {
        Some((values, Some(nulls))) => NullBuffer::new(values & nulls.inner()),
        Some((values, None)) => NullBuffer::new(values.clone()),
        None => NullBuffer::new_null(flags.len()),
    })
}

/// Neither null, NaN nor infinite.
pub fn is_finite(array: &ArrayRef) -> Option<NullBuffer> {
    NullBuffer::union(array.logical_nulls().as_ref(), floats_where(array, f64::is_finite).as_ref())
}

/// The array with null in place of each NaN, and of each float of a greater magnitude than this.
pub fn nan_as_null(array: ArrayRef, max_magnitude: f64) -> Result<ArrayRef> {
    let numbers = floats_where(&array, |value| value.abs() <= max_magnitude);
    let Some(numbers) = numbers else { return Ok(array) };
    let nulls = NullBuffer::union(array.nulls(), Some(&numbers));
    Ok(make_array(array.to_data().into_builder().nulls(nulls).build()?))
}

/// The floats that pass a test. `None` if all do, or if the values aren't floats.
fn floats_where(array: &ArrayRef, test: impl Fn(f64) -> bool) -> Option<NullBuffer> {
    fn passing<T: ArrowPrimitiveType<Native: Number>>(
        array: &ArrayRef,
        test: impl Fn(f64) -> bool,
    ) -> BooleanBuffer {
        let values = array.as_primitive::<T>().values();
        Bits::passing(values, |value| test(value.to_f64())).into()
    }
    let passing = match array.data_type() {
        DataType::Float16 => passing::<Float16Type>(array, test),
        DataType::Float32 => passing::<Float32Type>(array, test),
        DataType::Float64 => passing::<Float64Type>(array, test),
        _ => return None,
    };
    Some(NullBuffer::new(passing)).filter(|nulls| nulls.null_count() > 0)
}
