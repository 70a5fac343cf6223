//! Between floats and exact numbers.

use arrow_schema::DataType;
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::float::FloatCore;
use num_traits::{ToPrimitive, Zero};

use super::Expected;
use crate::model::{Value, types};

/// Finite numbers as whole multiples of one unit.
pub(super) fn exact(values: &[&Value], data_type: &DataType) -> (Vec<BigInt>, BigRational) {
    if !data_type.is_floating() {
        return (values.iter().map(|it| it.as_int().clone()).collect(), types::unit(data_type));
    }
    let parts: Vec<(i64, i32)> = floats(values).map(mantissa_and_exponent).collect();
    let least = parts.iter().filter(|part| part.0 != 0).map(|part| part.1).min().unwrap_or(0);
    let scaled = |&(mantissa, exponent): &(i64, i32)| match mantissa {
        0 => BigInt::zero(),
        _ => BigInt::from(mantissa) << (exponent - least),
    };
    (parts.iter().map(scaled).collect(), BigRational::from(BigInt::from(2)).pow(least))
}

fn mantissa_and_exponent(value: f64) -> (i64, i32) {
    let (mantissa, exponent, sign) = value.integer_decode();
    let zeros = mantissa.trailing_zeros() % 64;
    (i64::from(sign) * (mantissa >> zeros) as i64, i32::from(exponent) + zeros as i32)
}

fn floats(values: &[&Value]) -> impl Iterator<Item = f64> {
    values.iter().filter_map(|value| if let Value::Float(x) = value { Some(*x) } else { None })
}

/// The sum of the infinities and NaNs, if there are any.
pub(super) fn non_finite_sum(values: &[&Value]) -> Option<f64> {
    floats(values).filter(|x| !x.is_finite()).reduce(|a, b| a + b)
}

/// The number that a float's shortest decimal spelling means. A whole float of up to 38 digits
/// means itself: 2^62, not 4611686018427388000.
pub(super) fn as_spelled(value: f64) -> BigRational {
    let is_whole = value.fract() == 0.0 && value < 1e38;
    let text = if is_whole { format!("{value:.0}") } else { value.to_string() };
    let decimals = text.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    let digits: BigInt = text.replace('.', "").parse().expect("a finite float");
    types::power_of_ten(-(decimals as i32)) * digits
}

pub(super) fn nearest(number: &BigRational) -> f64 {
    number.to_f64().expect("a ratio is never NaN")
}

/// The float nearest to `digits` × `unit` / `divisor`, without the cost of reducing the fraction.
pub(super) fn quotient(digits: BigInt, unit: &BigRational, divisor: usize) -> f64 {
    nearest(&BigRational::new_raw(digits * unit.numer(), unit.denom() * divisor))
}

/// The float nearest to a quotient.
pub(super) fn over(numerator: BigInt, denominator: BigInt) -> f64 {
    nearest(&BigRational::new_raw(numerator, denominator))
}

pub(super) fn ratio(value: f64) -> BigRational {
    BigRational::from_float(value).expect("a finite float")
}

/// The float nearest to a product.
pub(super) fn times(value: f64, factors: &[&BigRational]) -> f64 {
    let (mut numerator, mut denominator) = ratio(value).into_raw();
    for factor in factors {
        numerator *= factor.numer();
        denominator *= factor.denom();
    }
    over(numerator, denominator)
}

/// From `low` to `high`, both times some factors that aren't negative.
pub(super) fn scaled(low: f64, high: f64, factors: &[&BigRational]) -> Expected {
    Expected::Between(times(low, factors), times(high, factors))
}

/// From the least of some floats to the greatest.
pub(super) fn spanning(ends: &[f64]) -> Expected {
    let ends = || ends.iter().copied();
    Expected::Between(ends().fold(f64::NAN, f64::min), ends().fold(f64::NAN, f64::max))
}

pub(super) fn epsilons(count: usize) -> BigRational {
    BigRational::new(count.into(), BigInt::from(1) << 52)
}

pub(super) fn within(value: &BigRational, error: &BigRational) -> Expected {
    between(nearest(&(value - error)), nearest(&(value + error)))
}

/// Subnormal results have fewer digits, so they may be off by a few of their steps too.
pub(super) fn between(low: f64, high: f64) -> Expected {
    let steps = f64::from_bits(2);
    Expected::Between(low - steps, high + steps)
}
