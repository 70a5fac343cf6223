//! Arithmetic and functions in Float64, by the rules of IEEE 754.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, Float64Array};

use super::exact::Arithmetic;
use super::value::{Value, zip_with};
use crate::columns::number::Number;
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

/// The sign and the payload of a NaN depend on the CPU, and on which operand the compiler puts first.
fn of_two(a: &Value, b: &Value, combine: impl Fn(f64, f64) -> f64) -> Result<ArrayRef> {
    Ok(Arc::new(zip_with::<Float64Type, Float64Type>(a, b, |x, y| combine(x, y).with_one_nan())?))
}

fn of_one(values: &Float64Array, function: impl Fn(f64) -> f64) -> Float64Array {
    values.unary(|x| function(x).with_one_nan())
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
            // The optimizer takes a test for NaN after a bare root for needless, and keeps the CPU's NaN.
            Self::Sqrt => {
                of_one(values, |x| if x >= 0.0 { x.abs().sqrt().copysign(x) } else { f64::NAN })
            }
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
