//! A float with an extended exponent range, which in practice can't overflow or underflow.

use std::ops::{Add, Div, Mul, Sub};

use crate::kernels::keyed::{Decoder, Encoder, Persist, damaged};
use crate::kernels::logarithm::{exp2_minus_one, log2_parts};
use crate::spec::Result;

/// 2 to the power of `exponent`, which is from -1022 to 1023.
pub const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

const STEP: f64 = power_of_two(256);
const STEP_DOWN: f64 = power_of_two(-256);

/// `mantissa` × 2^(256 × `steps`).
///
/// Scaling by a power of two is exact, so each operation rounds just as Float64's would if that
/// could neither overflow nor underflow. Steps are so large that they rarely change.
#[derive(Clone, Copy, Debug)]
pub struct Scaled {
    /// Zero, not finite, or with a magnitude from 2^-256 to 2^256.
    mantissa: f64,
    steps: i64,
}

impl Persist for Scaled {
    fn save(&self, out: &mut Encoder) {
        out.put(&self.mantissa);
        out.put(&self.steps);
    }

    /// A product gains at most five steps a row, so no stream comes near the limit.
    fn load(input: &mut Decoder) -> Result<Self> {
        let mantissa = input.get()?;
        let steps: i64 = input.get()?;
        if steps.unsigned_abs() >= 1 << 48 {
            return Err(damaged("an exponent is too large"));
        }
        Ok(Self { mantissa, steps })
    }
}

impl Scaled {
    #[inline]
    fn new(mantissa: f64, steps: i64) -> Self {
        let number = Self { mantissa, steps };
        match mantissa.abs() {
            STEP_DOWN..=STEP => number,
            0.0 => Self { mantissa, steps: 0 },
            _ => number.normalized(),
        }
    }

    #[inline(never)]
    fn normalized(mut self) -> Self {
        if !self.mantissa.is_finite() {
            return Self { steps: 0, ..self };
        }
        while self.mantissa.abs() > STEP {
            self = Self { mantissa: self.mantissa * STEP_DOWN, steps: self.steps + 1 };
        }
        while self.mantissa.abs() < STEP_DOWN {
            self = Self { mantissa: self.mantissa * STEP, steps: self.steps - 1 };
        }
        self
    }

    /// It has the number's sign, and is zero, infinite or NaN if the number is.
    #[inline]
    pub fn mantissa(self) -> f64 {
        self.mantissa
    }

    /// The nearest Float64.
    #[inline]
    pub fn to_f64(self) -> f64 {
        if self.steps == 0 { self.mantissa } else { self.unscaled() }
    }

    #[inline(never)]
    fn unscaled(self) -> f64 {
        // Six steps take any mantissa out of Float64's range.
        let step = if self.steps > 0 { STEP } else { STEP_DOWN };
        (0..self.steps.unsigned_abs().min(6)).fold(self.mantissa, |value, _| value * step)
    }

    #[inline]
    pub fn sqrt(self) -> Self {
        let mantissa = if self.steps % 2 == 0 { self.mantissa } else { self.mantissa * STEP };
        Self::new(mantissa.sqrt(), self.steps.div_euclid(2))
    }

    /// The root of this degree, as Float64. The number must not be negative.
    pub fn root(self, degree: u64) -> f64 {
        if degree <= 1 || self.mantissa == 0.0 || !self.mantissa.is_finite() {
            return self.to_f64();
        }
        // The logarithm's whole part is divided as an integer, so that its size costs no precision.
        let (whole, rest) = log2_parts(self.mantissa);
        let whole = whole + 256 * self.steps;
        let degree = degree as i64;
        let exponent = (2 * whole + degree).div_euclid(2 * degree);
        let fraction = ((whole - exponent * degree) as f64 + rest) / degree as f64;
        let carry = fraction.round_ties_even();
        let exponent = exponent + carry as i64;
        let mantissa = 1.0 + exp2_minus_one(fraction - carry);
        Self::new(mantissa * power_of_two((exponent % 256) as i32), exponent / 256).to_f64()
    }

    #[inline(never)]
    fn add_unaligned(self, other: Self) -> Self {
        let (high, low) = if self.steps > other.steps { (self, other) } else { (other, self) };
        if high.mantissa == 0.0 {
            return low;
        }
        let aligned = Self { steps: low.steps - high.steps, ..low }.to_f64();
        Self::new(high.mantissa + aligned, high.steps)
    }
}

impl From<f64> for Scaled {
    #[inline]
    fn from(value: f64) -> Self {
        Self::new(value, 0)
    }
}

impl Add for Scaled {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        if self.steps == other.steps {
            Self::new(self.mantissa + other.mantissa, self.steps)
        } else {
            self.add_unaligned(other)
        }
    }
}

impl Sub for Scaled {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.add(Self { mantissa: -other.mantissa, ..other })
    }
}

impl Mul for Scaled {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        Self::new(self.mantissa * other.mantissa, self.steps + other.steps)
    }
}

impl Div for Scaled {
    type Output = Self;

    #[inline]
    fn div(self, other: Self) -> Self {
        Self::new(self.mantissa / other.mantissa, self.steps - other.steps)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLES: [f64; 14] = [
        0.0,
        -0.0,
        1.0,
        -0.1,
        3e77,
        -1.2e77,
        7e-78,
        3e180,
        -1e-200,
        f64::MAX,
        f64::MIN_POSITIVE,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NAN,
    ];

    #[test]
    fn each_operation_rounds_as_float64_does() {
        let check = |got: Scaled, wanted: f64| {
            let got = got.to_f64();
            let is_same = got.to_bits() == wanted.to_bits() || (got.is_nan() && wanted.is_nan());
            assert!(is_same || wanted.is_subnormal(), "{got:e} is not {wanted:e}");
        };
        for a in SAMPLES {
            check(Scaled::from(a).sqrt(), a.sqrt());
            for b in SAMPLES {
                let [x, y] = [a, b].map(Scaled::from);
                check(x + y, a + b);
                check(x - y, a - b);
                check(x * y, a * b);
                check(x / y, a / b);
            }
        }
    }

    #[test]
    fn numbers_come_back_from_beyond_the_range_of_float64() {
        for value in [3e180, 3e-180, f64::MAX, 5e-324] {
            let number = Scaled::from(value);
            let square = number * number;
            assert_eq!(square.sqrt().to_f64(), value);
            assert_eq!(((square + square - square) / number).to_f64(), value);
        }
    }
}
