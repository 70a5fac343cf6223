//! Linear interpolation and extrapolation from two points, for floats and for exact integers.

use std::cmp::Ordering;

use arrow_buffer::i256;

use crate::columns::number::Number;

/// A key's relative position between two anchor keys: 0 at the first, and 1 at the second.
#[derive(Clone, Copy)]
pub enum Position {
    /// `part / whole`, where `whole` is positive.
    Exact {
        part: i256,
        whole: i256,
    },
    Float(f64),
}

impl Position {
    /// The position of `key`, for integer or decimal keys. It is 0 if the anchor keys are equal.
    pub fn exact(first: i256, second: i256, key: i256) -> Self {
        let part = key.wrapping_sub(first);
        let whole = second.wrapping_sub(first);
        match whole.cmp(&i256::ZERO) {
            Ordering::Less => {
                Self::Exact { part: part.wrapping_neg(), whole: whole.wrapping_neg() }
            }
            Ordering::Equal => Self::Float(0.0),
            Ordering::Greater => Self::Exact { part, whole },
        }
    }

    /// The position of `key`, for finite float keys. It is 0 if the anchor keys are equal.
    pub fn float(first: f64, second: f64, key: f64) -> Self {
        if first == second {
            return Self::Float(0.0);
        }
        let overflows = (key - first).is_infinite() || (second - first).is_infinite();
        let scale = if overflows { 0.5 } else { 1.0 };
        Self::Float((key * scale - first * scale) / (second * scale - first * scale))
    }

    fn to_f64(self) -> f64 {
        match self {
            Self::Exact { part, whole } => Number::to_f64(part) / Number::to_f64(whole),
            Self::Float(position) => position,
        }
    }

    fn is_between(self) -> bool {
        match self {
            Self::Exact { part, whole } => (i256::ZERO..=whole).contains(&part),
            Self::Float(position) => (0.0..=1.0).contains(&position),
        }
    }

    /// Interpolates or extrapolates from two finite floats. The result is infinite on overflow.
    pub fn of_floats(self, first: f64, second: f64) -> f64 {
        if first == second {
            return first;
        }
        let position = self.to_f64();
        let mut value = first + (second - first) * position;
        if !value.is_finite() {
            value = 2.0 * (first / 2.0 + (second / 2.0 - first / 2.0) * position);
        }
        if self.is_between() { value.clamp(first.min(second), first.max(second)) } else { value }
    }

    /// Interpolates or extrapolates from two integers. Returns `None` if that overflows 256 bits.
    ///
    /// Rounds as DuckDB does: toward zero when interpolating, and to the nearest when
    /// extrapolating, where a tie goes to the result at an even distance from the lower value.
    pub fn of_integers(self, first: i256, second: i256) -> Option<i256> {
        let (step, rest) = self.times(second.checked_sub(first)?)?;
        let floor = first.checked_add(step)?;
        let rounds_up = match rest {
            Rest::Nothing => false,
            _ if self.is_between() => floor.is_negative(),
            Rest::UnderHalf => false,
            Rest::Half => floor.wrapping_sub(first.min(second)) & i256::ONE == i256::ONE,
            Rest::OverHalf => true,
        };
        let value = floor.checked_add(i256::from_i128(rounds_up.into()))?;
        // A product in floats may be a little too large.
        Some(if self.is_between() {
            value.clamp(first.min(second), first.max(second))
        } else {
            value
        })
    }

    /// The floor of this position times `rise`, and the fraction left over. Falls back to Float64
    /// if the position is a float or the exact product overflows.
    fn times(self, rise: i256) -> Option<(i256, Rest)> {
        if let Self::Exact { part, whole } = self
            && let Some(product) = rise.checked_mul(part)
        {
            let (quotient, rest) = floor_div(product, whole);
            return Some((quotient, Rest::new(rest == i256::ZERO, rest.cmp(&(whole - rest)))));
        }
        let product = if rise == i256::ZERO { 0.0 } else { Number::to_f64(rise) * self.to_f64() };
        let floor = product.floor();
        let rest = Rest::new(product == floor, (product - floor).total_cmp(&0.5));
        Some((i256::from_f64(floor).filter(|_| floor.abs() < 2_f64.powi(255))?, rest))
    }
}

/// The fraction that rounding down has left over.
#[derive(Clone, Copy)]
enum Rest {
    Nothing,
    UnderHalf,
    Half,
    OverHalf,
}

impl Rest {
    fn new(is_zero: bool, to_half: Ordering) -> Self {
        match to_half {
            _ if is_zero => Self::Nothing,
            Ordering::Less => Self::UnderHalf,
            Ordering::Equal => Self::Half,
            Ordering::Greater => Self::OverHalf,
        }
    }
}

/// The quotient, rounded down, and the remainder. The divisor is positive.
fn floor_div(dividend: i256, divisor: i256) -> (i256, i256) {
    if let (Some(dividend), Some(divisor)) = (dividend.to_i128(), divisor.to_i128()) {
        let quotient = dividend.div_euclid(divisor);
        let rest = dividend.wrapping_sub(quotient.wrapping_mul(divisor));
        return (i256::from_i128(quotient), i256::from_i128(rest));
    }
    let rest = dividend % divisor;
    if rest.is_negative() {
        (dividend / divisor - i256::ONE, rest + divisor)
    } else {
        (dividend / divisor, rest)
    }
}
