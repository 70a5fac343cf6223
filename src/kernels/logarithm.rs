//! The base 2 logarithm and its inverse, with the same bits on every machine.
//!
//! The last bit of the system's versions depends on the CPU.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// The Taylor coefficients of 2^x - 1, starting with the linear term. Thirteen reach Float64
/// precision for |x| <= 0.5.
const SERIES: [f64; 13] = {
    let mut coefficients = [0.0; 13];
    let mut coefficient = 1.0;
    let mut power = 1;
    while power <= coefficients.len() {
        coefficient *= LN_2 / power as f64;
        coefficients[power - 1] = coefficient;
        power += 1;
    }
    coefficients
};

/// 2^x - 1 for |x| <= 0.5, by Estrin's scheme, whose chains of operations are a third as long as
/// Horner's.
#[inline(always)]
pub fn exp2_minus_one(x: f64) -> f64 {
    let square = x * x;
    let fourth = square * square;
    let two_terms = |at: usize| SERIES[at] + SERIES[at + 1] * x;
    let four_terms = |at: usize| two_terms(at) + two_terms(at + 2) * square;
    let rest = four_terms(1) + (four_terms(5) + four_terms(9) * fourth) * fourth;
    (SERIES[0] + rest * x) * x
}

/// The logarithm of a positive normal number, as the nearest integer and the rest.
pub fn log2_parts(value: f64) -> (i64, f64) {
    const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    /// With a mantissa from √½ to √2, so many terms reach Float64 precision.
    const TERMS: u32 = 11;
    let bits = value.to_bits() as i64;
    let exponent = (bits - FRAC_1_SQRT_2.to_bits() as i64) >> MANTISSA_BITS;
    let mantissa = f64::from_bits((bits - (exponent << MANTISSA_BITS)) as u64);
    // ln(m) = 2 (s + s³/3 + s⁵/5 + ...), where s = (m - 1) / (m + 1).
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let series =
        (0..TERMS).rev().fold(0.0, |sum, term| sum * square + 1.0 / f64::from(2 * term + 1));
    (exponent, 2.0 * LOG2_E * ratio * series)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logarithms_agree_with_the_standard_library() {
        for value in (1..20_000).map(|step| f64::from(step) * 0.013).chain([1e-300, 1e300]) {
            let (whole, rest) = log2_parts(value);
            let wanted = (value / 2_f64.powi(whole as i32)).log2();
            assert!(rest.abs() < 0.501 && (rest - wanted).abs() <= f64::EPSILON, "{value}");
        }
        assert_eq!(log2_parts(8.0), (3, 0.0));
    }
}
