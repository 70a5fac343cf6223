//! Sums, remainders and comparisons of decimals that no type can hold at one scale, such as
//! DECIMAL(76, 0) and DECIMAL(9, 2). Only a result that doesn't fit is an overflow.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer, i256};
use arrow_schema::DataType;

use super::exact::{Arithmetic, Shift, load, store};
use super::value::Outcome;
use crate::spec::{Result, scale_of};

/// What takes each operand to the larger of their scales. One of the two does nothing.
fn shifts(a: &ArrayRef, b: &ArrayRef) -> [Shift; 2] {
    let scales = [a, b].map(|array| scale_of(array.data_type()));
    scales.map(|scale| Shift::by(scales[0].max(scales[1]) - scale))
}

/// -1, 0 or 1, as `a` is less than `b`, equal to it or greater.
pub fn order(a: &ArrayRef, b: &ArrayRef) -> ArrayRef {
    let [left, right] = shifts(a, b);
    let pairs = load(a).into_iter().zip(load(b));
    let signs = pairs.map(|(x, y)| left.saturating(x).cmp(&right.saturating(y)) as i64);
    Arc::new(Int64Array::new(signs.collect(), NullBuffer::union(a.nulls(), b.nulls())))
}

/// A sum, a difference or a remainder. `to` has the larger of the two scales.
pub fn arithmetic(op: Arithmetic, a: &ArrayRef, b: &ArrayRef, to: &DataType) -> Result<Outcome> {
    let [left, right] = shifts(a, b);
    let each = load(a).into_iter().zip(load(b)).map(|(x, y)| {
        if op == Arithmetic::Remainder {
            return (remainder(x, left, right.saturating(y)), false);
        }
        let (x, x_overflows) = left.overflowing(x);
        let (y, y_overflows) = right.overflowing(y);
        let y = if op == Arithmetic::Subtract { y.wrapping_neg() } else { y };
        // 256 bits hold over five times the largest decimal, so the other operand can't undo an overflow.
        (x.wrapping_add(y), x_overflows || y_overflows || x.checked_add(y).is_none())
    });
    let (digits, overflows): (Vec<i256>, Vec<bool>) = each.unzip();
    let stored = store(&digits, NullBuffer::union(a.nulls(), b.nulls()), to)?;
    Ok(stored.with_more_misfits(BooleanBuffer::from(overflows)))
}

/// The remainder of the shifted dividend. A zero divisor is under a null, and gives 0.
fn remainder(dividend: i256, shift: Shift, divisor: i256) -> i256 {
    if divisor == i256::ZERO {
        return divisor;
    }
    if let (shifted, false) = shift.overflowing(dividend) {
        return shifted.wrapping_rem(divisor);
    }
    // Ten times a remainder may not fit in 256 bits, but five times does.
    let factors = (0..shift.digits()).flat_map(|_| [5, 2].map(i256::from_i128));
    factors.fold(dividend.wrapping_rem(divisor), |rest, factor| {
        rest.wrapping_mul(factor).wrapping_rem(divisor)
    })
}
