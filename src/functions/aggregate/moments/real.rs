//! The two arithmetics that moments are computed in.
//!
//! Float64 serves nearly all data. The wide arithmetic, `Scaled`, subtracts integers exactly before
//! it rounds them, and has an extended exponent range. Both round alike, so a frame that fits
//! Float64 gets bit-identical results from either, whatever the rest of its column holds.

use std::ops::{Add, Div, Mul, Sub};

use wide::bytemuck::Pod;

use super::scaled::{Scaled, power_of_two};
use crate::columns::number::Number;
use crate::kernels::fold::{Fold, OutOfLine};
use crate::kernels::keyed::Persist;

/// The bits of an integer that go into one limb. Two limbs' difference is exact.
pub const LIMB_BITS: i32 = 52;

/// A number as an exact sum of floats, least significant first. A float uses only the first limb.
pub type Limbs = [f64; 5];

/// Splits a value into limbs. NaN becomes infinity.
#[inline(always)]
pub fn limbs_of<N: Number>(value: N) -> Limbs {
    if N::IS_FLOAT {
        return Scaled::exact(value.to_f64().min(f64::INFINITY));
    }
    let value = value.to_i256();
    if let Some(small) = value.to_i128().and_then(|value| i64::try_from(value).ok()) {
        let low = small % (1 << LIMB_BITS);
        return [low as f64, (small - low) as f64, 0.0, 0.0, 0.0];
    }
    let sign = if value.is_negative() { -1.0 } else { 1.0 };
    let (mut low, high) = value.wrapping_abs().to_parts();
    let mut high = high as u128;
    std::array::from_fn(|limb| {
        let digits = low as u64 % (1 << LIMB_BITS);
        low = low >> LIMB_BITS | high << (128 - LIMB_BITS);
        high >>= LIMB_BITS;
        sign * digits as f64 * power_of_two(LIMB_BITS * limb as i32)
    })
}

/// The difference of all limbs but the lowest. From the top down, a partial sum is either exact
/// or so large that the rest can't cancel it.
#[inline(always)]
pub fn upper_difference(a: &Limbs, b: &Limbs) -> f64 {
    (a[4] - b[4]) + (a[3] - b[3]) + (a[2] - b[2]) + (a[1] - b[1])
}

pub trait Real:
    Copy
    + Persist
    + Send
    + Sync
    + From<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + 'static
{
    /// A column value, before any rounding.
    type Exact: Pod + Persist + Send + Sync;
    const IS_WIDE: bool;

    fn exact(value: f64) -> Self::Exact;
    /// The part of a value that is infinite or NaN if the whole is.
    fn low(value: &Self::Exact) -> f64;
    fn with_low(value: &Self::Exact, low: f64) -> Self::Exact;
    fn difference(a: &Self::Exact, b: &Self::Exact) -> Self;
    fn widen_exact(value: &Self::Exact) -> Limbs;

    fn widen(self) -> Scaled;
    fn to_f64(self) -> f64;
    /// A float with the same sign, which is zero, infinite or NaN if this is.
    fn sign(self) -> f64;
    fn sqrt(self) -> Self;
    /// Itself if `is_kept`, and otherwise 0.
    fn kept_if(self, is_kept: bool) -> Self;

    /// An operation in this arithmetic, in the form that is worth compiling: inlined or not.
    fn compiled<F: Fold>(fold: F) -> impl Fold<Value = F::Value, State = F::State>;

    #[inline(always)]
    fn rounded(value: &Self::Exact) -> Self {
        Self::difference(value, &Self::exact(0.0))
    }

    /// 0 if it is finite, and otherwise NaN.
    #[inline(always)]
    fn poison(self) -> Self {
        self * Self::from(0.0)
    }
}

impl Real for f64 {
    type Exact = f64;
    const IS_WIDE: bool = false;

    #[inline(always)]
    fn exact(value: f64) -> f64 {
        value
    }

    #[inline(always)]
    fn low(value: &f64) -> f64 {
        *value
    }

    #[inline(always)]
    fn with_low(_: &f64, low: f64) -> f64 {
        low
    }

    #[inline(always)]
    fn difference(a: &f64, b: &f64) -> f64 {
        a - b
    }

    fn widen_exact(value: &f64) -> Limbs {
        Scaled::exact(*value)
    }

    fn widen(self) -> Scaled {
        self.into()
    }

    #[inline(always)]
    fn to_f64(self) -> f64 {
        self
    }

    #[inline(always)]
    fn sign(self) -> f64 {
        self
    }

    #[inline(always)]
    fn sqrt(self) -> f64 {
        f64::sqrt(self)
    }

    /// Uses a bit mask to avoid a branch.
    #[inline(always)]
    fn kept_if(self, is_kept: bool) -> f64 {
        f64::from_bits(self.to_bits() & u64::from(is_kept).wrapping_neg())
    }

    #[inline(always)]
    fn compiled<F: Fold>(fold: F) -> impl Fold<Value = F::Value, State = F::State> {
        fold
    }
}

impl Real for Scaled {
    type Exact = Limbs;
    const IS_WIDE: bool = true;

    #[inline]
    fn exact(value: f64) -> Limbs {
        [value, 0.0, 0.0, 0.0, 0.0]
    }

    #[inline]
    fn low(value: &Limbs) -> f64 {
        value[0]
    }

    #[inline]
    fn with_low(value: &Limbs, low: f64) -> Limbs {
        let mut limbs = *value;
        limbs[0] = low;
        limbs
    }

    #[inline]
    fn difference(a: &Limbs, b: &Limbs) -> Self {
        let difference = upper_difference(a, b) + (a[0] - b[0]);
        // Only floats, which have one limb, can be further apart than the largest float.
        if difference.is_infinite() { Self::from(a[0]) - b[0].into() } else { difference.into() }
    }

    fn widen_exact(value: &Limbs) -> Limbs {
        *value
    }

    fn widen(self) -> Self {
        self
    }

    #[inline]
    fn to_f64(self) -> f64 {
        Scaled::to_f64(self)
    }

    #[inline]
    fn sign(self) -> f64 {
        self.mantissa()
    }

    #[inline]
    fn sqrt(self) -> Self {
        Scaled::sqrt(self)
    }

    #[inline]
    fn kept_if(self, is_kept: bool) -> Self {
        if is_kept { self } else { 0.0.into() }
    }

    fn compiled<F: Fold>(fold: F) -> impl Fold<Value = F::Value, State = F::State> {
        OutOfLine(fold)
    }
}

#[cfg(test)]
mod tests {
    use arrow_buffer::i256;

    use super::*;

    #[test]
    fn neighbors_differ_exactly_across_every_power_of_two() {
        for bit in 0..255 {
            for center in [i256::ONE << bit, i256::MINUS_ONE << bit] {
                let above = limbs_of(center + i256::from_i128(3));
                let below = limbs_of(center - i256::from_i128(4));
                assert_eq!(Scaled::difference(&above, &below).to_f64(), 7.0, "{center}");
                assert_eq!(Scaled::rounded(&limbs_of(center)).to_f64(), Number::to_f64(center));
            }
        }
        assert_eq!(Scaled::rounded(&limbs_of(i256::MIN)).to_f64(), -power_of_two(255));
    }
}
