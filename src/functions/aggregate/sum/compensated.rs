//! The accumulator of fsum and favg: a float sum that keeps its rounding errors.
//!
//! Each addition's error is found exactly, by Knuth's TwoSum, and the errors are added apart. The
//! result is as accurate as a sum in twice the precision that is then rounded.

use super::totals::{Add, SCALE, Total, TwoScales};
use crate::columns::number::Number;
use crate::kernels::fold::{Fold, OutOfLine};
use crate::kernels::keyed::persist_fields;

#[derive(Clone, Copy, Default)]
pub struct Compensated {
    sum: TwoScales,
    error: TwoScales,
}

persist_fields!([] Compensated { sum, error });

/// What `sum`, the rounded sum of `a` and `b`, lacks of the true one.
#[inline(always)]
fn rounding_error(a: f64, b: f64, sum: f64) -> f64 {
    let from_b = sum - a;
    (a - (sum - from_b)) + (b - from_b)
}

impl Total for Compensated {
    type Wider = Self;
    const BITS: u32 = TwoScales::BITS;
    const IS_FLOAT: bool = true;

    #[inline(always)]
    fn of<N: Number>(value: N) -> Self {
        Self { sum: TwoScales::of(value), error: TwoScales::default() }
    }

    fn widen(self) -> Self {
        self
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let sum = self.sum.add(other.sum);
        let lost = TwoScales {
            small: rounding_error(self.sum.small, other.sum.small, sum.small),
            huge: rounding_error(self.sum.huge, other.sum.huge, sum.huge),
        };
        Self { sum, error: self.error.add(other.error).add(lost) }
    }

    #[inline(always)]
    fn over(self, divisor: f64) -> f64 {
        let Self { sum, error } = self;
        // The error of an infinite sum is NaN.
        if !(sum.small + sum.huge).is_finite() {
            return sum.small + sum.huge;
        }
        if sum.huge + error.huge == 0.0 {
            return (sum.small + error.small) / divisor;
        }
        let small = sum.small / SCALE;
        let both = sum.huge + small;
        let errors = error.huge + error.small / SCALE + rounding_error(sum.huge, small, both);
        (both + errors) / divisor * SCALE
    }

    fn addition() -> impl Fold<Value = Self, State = Self> {
        OutOfLine(Add::<Self>::default())
    }
}
