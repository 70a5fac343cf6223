//! Arithmetic and functions in Float64, by the rules of IEEE 754.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BooleanArray, Float64Array};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;
use arrow_select::nullif::nullif;

use super::exact::Arithmetic;
use super::value::{Value, zip_with};
use crate::spec::Result;

pub fn arithmetic(op: Arithmetic, a: &Value, b: &Value) -> Result<ArrayRef> {
    match op {
        Arithmetic::Add => of_two(a, b, |x, y| x + y),
        Arithmetic::Subtract => of_two(a, b, |x, y| x - y),
        Arithmetic::Multiply => of_two(a, b, |x, y| x * y),
        Arithmetic::Divide => of_two(a, b, |x, y| x / y),
        Arithmetic::Remainder => of_two(a, b, |x, y| x % y),
    }
}

pub fn power(base: &Value, exponent: &Value) -> Result<ArrayRef> {
    // A square is the usual power, and a product is exact where the general method is slow.
    of_two(base, exponent, |x, y| if y == 2.0 { x * x } else { libm::pow(x, y) })
}

fn of_two(a: &Value, b: &Value, combine: impl Fn(f64, f64) -> f64) -> Result<ArrayRef> {
    Ok(Arc::new(zip_with::<Float64Type, Float64Type>(a, b, |x, y| with_one_nan(combine(x, y)))?))
}

fn of_one(values: &Float64Array, function: impl Fn(f64) -> f64) -> Float64Array {
    values.unary(|x| with_one_nan(function(x)))
}

/// The sign and the payload of a NaN depend on the CPU, and on which operand the compiler puts first.
#[inline(always)]
fn with_one_nan(result: f64) -> f64 {
    if result.is_nan() { f64::NAN } else { result }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum FloatFunction {
    Negate,
    Abs,
    Sign,
    Ln,
    Exp,
    Sqrt,
    /// To so many decimals, with halves away from zero.
    Round(i32),
    /// To a whole number, with halves to the even one.
    RoundToEven,
}

impl FloatFunction {
    /// The system's `ln`, `exp` and `pow` pick their code by the CPU, so their last bit varies with it.
    pub fn apply(self, array: &ArrayRef) -> ArrayRef {
        let values = array.as_primitive::<Float64Type>();
        let results = match self {
            Self::Negate => of_one(values, |x| -x),
            Self::Abs => of_one(values, f64::abs),
            Self::Sign => of_one(values, |x| if x == 0.0 { 0.0 } else { x.signum() }),
            Self::Ln => of_one(values, libm::log),
            Self::Exp => of_one(values, libm::exp),
            Self::Sqrt => of_one(values, f64::sqrt),
            Self::RoundToEven => of_one(values, f64::round_ties_even),
            Self::Round(decimals) => {
                let factor = libm::pow(10.0, f64::from(decimals).abs());
                of_one(values, |x| round(x, factor, decimals < 0))
            }
        };
        Arc::new(results)
    }
}

/// Rounds to a multiple of `factor` if `is_coarse`, and otherwise of its inverse.
fn round(x: f64, factor: f64, is_coarse: bool) -> f64 {
    /// From here on, floats are whole numbers.
    const WHOLE: f64 = (1_u64 << 52) as f64;
    let scaled = if is_coarse { x / factor } else { x * factor };
    if scaled.is_nan() || scaled.abs() >= WHOLE {
        return x;
    }
    match scaled.round() {
        // The factor may be infinite.
        zero @ 0.0 => zero,
        steps if is_coarse => steps * factor,
        steps => steps / factor,
    }
}

pub fn nan_to_null(array: &ArrayRef) -> Result<ArrayRef> {
    fn nans<T: ArrowPrimitiveType>(
        array: &ArrayRef,
        is_nan: impl Fn(T::Native) -> bool,
    ) -> Option<BooleanBuffer> {
        let values = array.as_primitive::<T>().values();
        // Most blocks have none, and this test for that is vectorized.
        let has_nan = values.iter().fold(false, |any, &x| any | is_nan(x));
        has_nan.then(|| BooleanBuffer::collect_bool(values.len(), |row| is_nan(values[row])))
    }
    let nans = match array.data_type() {
        DataType::Float16 => nans::<Float16Type>(array, half::f16::is_nan),
        DataType::Float32 => nans::<Float32Type>(array, f32::is_nan),
        _ => nans::<Float64Type>(array, f64::is_nan),
    };
    match nans {
        Some(nans) => Ok(nullif(array, &BooleanArray::new(nans, None))?),
        None => Ok(array.clone()),
    }
}
