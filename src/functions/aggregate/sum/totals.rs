//! Accumulator types for sums, from the fastest to those that can't overflow.

use std::marker::PhantomData;

use arrow_buffer::i256;

use crate::columns::number::{HUGE, Number, Numbers, with_number};
use crate::kernels::bitmap::Mask;
use crate::kernels::fold::Fold;
use crate::kernels::keyed::{Persist, persist_fields};
use crate::runtime::simd::vectorized;

pub trait Total: Copy + Default + Persist + Send + Sync + 'static {
    /// The accumulator to switch to when this one could overflow.
    type Wider: Total;
    /// It holds any sum whose magnitude has fewer bits than this.
    const BITS: u32;
    const IS_FLOAT: bool = false;

    fn of<N: Number>(value: N) -> Self;
    fn widen(self) -> Self::Wider;
    fn add(self, other: Self) -> Self;
    /// The total divided by `divisor`.
    fn over(self, divisor: f64) -> f64;

    /// Addition as a monoid, in the form that is worth compiling: inlined or not.
    #[inline(always)]
    fn addition() -> impl Fold<Value = Self, State = Self> {
        Add::<Self>::default()
    }

    /// Integers only.
    fn subtract(self, _other: Self) -> Self {
        self
    }

    /// The low 256 bits, and whether the total fits in them. Integers only.
    fn exact(self) -> (i256, bool) {
        (i256::ZERO, false)
    }

    /// Zeroes the values of null and filtered rows. `values` starts at row `first`.
    #[inline(always)]
    fn blank(mask: &Mask, first: usize, values: &mut [Self]) {
        mask.blank(first, values, Self::default());
    }

    /// The totals as an `i64` slice without a copy, if `Self` is `i64`.
    fn as_i64s(_totals: &[Self]) -> Option<&[i64]> {
        None
    }

    /// The quotient, rounded down, and the remainder. Integers only.
    fn floor_div(self, _count: u64) -> (i256, u64) {
        (i256::ZERO, 0)
    }

    /// Loads the values from row `first` on, and returns the bit length of the largest magnitude.
    fn load_values(numbers: Numbers, first: usize, out: &mut [Self]) -> u32 {
        with_number!(numbers.data_type, T => {
            if const { <T as Number>::IS_FLOAT != Self::IS_FLOAT } {
                0
            } else {
                let values = &numbers.typed::<T>()[first..first + out.len()];
                vectorized!(only_if size_of::<Self>() == 8 => {
                    T::magnitude_bits(out.iter_mut().zip(values).map(|(slot, &value)| {
                        *slot = Self::of(value);
                        value
                    }))
                })
            }
        })
    }
}

#[derive(Default)]
pub struct Add<T>(PhantomData<T>);

impl<T: Total> Fold for Add<T> {
    type Value = T;
    type State = T;
    const VECTORIZES: bool = size_of::<T>() == 8;
    const INVERTIBLE: bool = !T::IS_FLOAT;

    #[inline(always)]
    fn blank(&self) -> T {
        T::default()
    }

    #[inline(always)]
    fn lift(&self, value: &T) -> T {
        *value
    }

    #[inline(always)]
    fn combine(&self, earlier: &T, later: &T) -> T {
        earlier.add(*later)
    }

    #[inline(always)]
    fn remove(&self, prefix: &T, whole: &T) -> T {
        whole.subtract(*prefix)
    }
}

/// Prefix sums may wrap: their difference is still the frame's sum, if that fits.
macro_rules! wrapping_totals {
    ($($native:ty => $wider:ty),*) => {$(
        impl Total for $native {
            type Wider = $wider;
            const BITS: u32 = <$native>::BITS;

            #[inline(always)]
            fn of<N: Number>(value: N) -> Self {
                Self::from_i256(value.to_i256())
            }

            fn widen(self) -> $wider {
                Total::of(self)
            }

            #[inline(always)]
            fn add(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn over(self, divisor: f64) -> f64 {
                self as f64 / divisor
            }

            #[inline(always)]
            fn subtract(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            #[inline(always)]
            fn exact(self) -> (i256, bool) {
                (self.to_i256(), true)
            }

            #[inline(always)]
            fn blank(mask: &Mask, first: usize, values: &mut [Self]) {
                mask.blank_numbers(first, values, Self::default());
            }

            fn as_i64s(totals: &[Self]) -> Option<&[i64]> {
                wide::bytemuck::try_cast_slice(totals).ok().filter(|_| Self::BITS == 64)
            }

            #[inline(always)]
            fn floor_div(self, count: u64) -> (i256, u64) {
                (self.div_euclid(count as Self).to_i256(), self.rem_euclid(count as Self) as u64)
            }
        }
    )*};
}
wrapping_totals!(i64 => i128, i128 => Halves);

/// `high` × 2^128 + `low`. Each half is summed on its own, with room to spare, so none carries.
#[derive(Clone, Copy, Default)]
pub struct Halves {
    high: i256,
    low: i256,
}

persist_fields!([] Halves { high, low });

impl Halves {
    fn carried(self) -> (i256, u128) {
        let (low, carry) = self.low.to_parts();
        (self.high.wrapping_add(i256::from_i128(carry)), low)
    }
}

impl Total for Halves {
    type Wider = Self;
    const BITS: u32 = 384;

    #[inline(always)]
    fn of<N: Number>(value: N) -> Self {
        let (low, high) = value.to_i256().to_parts();
        Self { high: i256::from_i128(high), low: i256::from_parts(low, 0) }
    }

    fn widen(self) -> Self {
        self
    }

    fn add(self, other: Self) -> Self {
        Self { high: self.high.wrapping_add(other.high), low: self.low.wrapping_add(other.low) }
    }

    fn over(self, divisor: f64) -> f64 {
        match self.exact() {
            (value, true) => Number::to_f64(value) / divisor,
            _ => Number::to_f64(self.carried().0) * 2_f64.powi(128) / divisor,
        }
    }

    fn subtract(self, other: Self) -> Self {
        Self { high: self.high.wrapping_sub(other.high), low: self.low.wrapping_sub(other.low) }
    }

    fn exact(self) -> (i256, bool) {
        let (high, low) = self.carried();
        (i256::from_parts(low, high.as_i128()), high.to_i128().is_some())
    }

    fn floor_div(self, count: u64) -> (i256, u64) {
        let (high, low) = self.carried();
        let count = count.to_i256();
        let mut upper = high / count;
        let mut rest = high % count;
        if rest.is_negative() {
            upper -= i256::ONE;
            rest += count;
        }
        let rest = i256::from_parts(low, rest.as_i128());
        (
            i256::from_parts(0, upper.as_i128()).wrapping_add(rest / count),
            (rest % count).as_i128() as u64,
        )
    }
}

impl Total for f64 {
    type Wider = TwoScales;
    const BITS: u32 = f64::MAX_EXP as u32;
    const IS_FLOAT: bool = true;

    #[inline(always)]
    fn of<N: Number>(value: N) -> Self {
        Number::to_f64(value)
    }

    #[inline(always)]
    fn blank(mask: &Mask, first: usize, values: &mut [Self]) {
        mask.blank_numbers(first, values, Self::default());
    }

    fn widen(self) -> TwoScales {
        TwoScales { small: self, huge: 0.0 }
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self + other
    }

    #[inline(always)]
    fn over(self, divisor: f64) -> f64 {
        self / divisor
    }
}

/// Floats near the top of their range are summed apart and scaled down, so that no partial sum
/// overflows unless the whole does.
#[derive(Clone, Copy, Default)]
pub struct TwoScales {
    pub(super) small: f64,
    pub(super) huge: f64,
}

persist_fields!([] TwoScales { small, huge });

/// 2^128.
pub(super) const SCALE: f64 = f64::from_bits((1023 + 128) << 52);

impl TwoScales {
    #[inline(always)]
    pub fn times(self, factor: f64) -> Self {
        Self { small: self.small * factor, huge: self.huge * factor }
    }
}

impl Total for TwoScales {
    type Wider = Self;
    const BITS: u32 = f64::MAX_EXP as u32 + 128;
    const IS_FLOAT: bool = true;

    #[inline(always)]
    fn of<N: Number>(value: N) -> Self {
        let value = Number::to_f64(value);
        if value.abs() >= HUGE { Self { small: 0.0, huge: value / SCALE } } else { value.widen() }
    }

    fn widen(self) -> Self {
        self
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { small: self.small + other.small, huge: self.huge + other.huge }
    }

    #[inline(always)]
    fn over(self, divisor: f64) -> f64 {
        if self.huge == 0.0 {
            self.small / divisor
        } else {
            (self.huge + self.small / SCALE) / divisor * SCALE
        }
    }
}
