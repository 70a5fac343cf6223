//! Arithmetic on the stored integers of integers, decimals and times. Unlike Arrow's checked kernels,
//! which stop at the first overflow, these say which rows have one.

use std::cell::Cell;
use std::sync::Arc;

use arrow_array::types::{Decimal128Type, Decimal256Type, Int8Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, i256};
use arrow_schema::DataType;

use super::value::{Outcome, Value, zip_with};
use crate::columns::number::{Number, values_of, with_number};
use crate::columns::output::array_of;
use crate::spec::{Result, decimal_parts, largest_digits, scale_of};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// The three widths that arithmetic is done in.
trait Exact: ArrowNativeTypeOp {
    /// The wrapped result, and whether it overflowed. A zero divisor is under a null, and gives 0.
    fn apply(self, op: Arithmetic, other: Self) -> (Self, bool);
}

macro_rules! exact {
    ($($native:ty),+) => {$(
        impl Exact for $native {
            #[inline(always)]
            fn apply(self, op: Arithmetic, other: Self) -> (Self, bool) {
                match op {
                    Arithmetic::Add => (self.wrapping_add(other), self.checked_add(other).is_none()),
                    Arithmetic::Subtract => (self.wrapping_sub(other), self.checked_sub(other).is_none()),
                    Arithmetic::Multiply => (self.wrapping_mul(other), self.checked_mul(other).is_none()),
                    Arithmetic::Divide | Arithmetic::Remainder if other.is_zero() => (other, false),
                    Arithmetic::Divide => (self.wrapping_div(other), self.checked_div(other).is_none()),
                    Arithmetic::Remainder => (self.wrapping_rem(other), false),
                }
            }
        }
    )+};
}

exact!(i64, i128, i256);

pub fn arithmetic(op: Arithmetic, a: &Value, b: &Value, to: &DataType) -> Result<Outcome> {
    match to.primitive_width() {
        Some(8) => in_width::<Int64Type>(op, a, b, to),
        Some(16) => in_width::<Decimal128Type>(op, a, b, to),
        _ => in_width::<Decimal256Type>(op, a, b, to),
    }
}

fn in_width<T: ArrowPrimitiveType<Native: Exact>>(
    op: Arithmetic,
    a: &Value,
    b: &Value,
    to: &DataType,
) -> Result<Outcome> {
    let stored = |array: &ArrayRef| -> Result<ArrayRef> {
        Ok(Arc::new(PrimitiveArray::<T>::new(values_of(array).into(), array.nulls().cloned())))
    };
    let a = a.map(stored)?;
    let b = b.map(stored)?;
    let has_overflow = Cell::new(false);
    let apply = |x: T::Native, op, y| {
        let (result, overflows) = x.apply(op, y);
        has_overflow.set(has_overflow.get() | overflows);
        result
    };
    // Each arm is a loop without a branch on the operator.
    let results: PrimitiveArray<T> = match op {
        Arithmetic::Add => zip_with::<T, T>(&a, &b, |x, y| apply(x, Arithmetic::Add, y)),
        Arithmetic::Subtract => zip_with::<T, T>(&a, &b, |x, y| apply(x, Arithmetic::Subtract, y)),
        Arithmetic::Multiply | Arithmetic::Divide | Arithmetic::Remainder => {
            zip_with::<T, T>(&a, &b, |x, y| apply(x, op, y))
        }
    }?;
    let (_, values, nulls) = results.into_parts();
    let values = array_of(to, values.into_inner(), nulls)?;
    if !has_overflow.get() {
        return Ok(values.into());
    }
    let flags = zip_with::<T, Int8Type>(&a, &b, |x, y| x.apply(op, y).1.into())?;
    Ok(Outcome::new(values, BooleanBuffer::collect_bool(flags.len(), |row| flags.value(row) != 0)))
}

/// A null dividend gives null whatever the divisor is, so its row doesn't fail.
pub fn non_zero(divisors: &ArrayRef, dividends: &ArrayRef) -> Outcome {
    let values = values_of(divisors);
    let zeros = with_number!(divisors.data_type(), T => {
        let values = values.typed_data::<T>();
        BooleanBuffer::collect_bool(values.len(), |row| values[row].is_zero())
    });
    let zeros = dividends.nulls().iter().fold(zeros, |zeros, nulls| &zeros & nulls.inner());
    Outcome::new(divisors.clone(), zeros)
}

pub fn rescale(array: &ArrayRef, to: &DataType) -> Result<Outcome> {
    let shift = Shift::by(scale_of(to) - scale_of(array.data_type()));
    let mut digits = load(array);
    if shift.digits == 0 {
        return store(&digits, array.nulls().cloned(), to);
    }
    let overflows = BooleanBuffer::collect_bool(digits.len(), |row| {
        let (shifted, overflows) = shift.overflowing(digits[row]);
        digits[row] = shifted;
        overflows
    });
    Ok(store(&digits, array.nulls().cloned(), to)?.with_more_misfits(overflows))
}

/// Multiplies by a power of ten. A negative power rounds halves away from zero.
#[derive(Clone, Copy)]
pub struct Shift {
    digits: i32,
    /// The low bits of ten to the power of so many digits, without their sign.
    factor: i256,
    factor_fits: bool,
}

impl Shift {
    pub fn by(digits: i32) -> Self {
        let ten = i256::from_i128(10);
        let power = digits.unsigned_abs();
        Self {
            digits,
            factor: ten.wrapping_pow(power),
            factor_fits: ten.checked_pow(power).is_some(),
        }
    }

    pub fn digits(self) -> i32 {
        self.digits
    }

    /// The result's low 256 bits, and whether it has more.
    pub fn overflowing(self, value: i256) -> (i256, bool) {
        let narrow = |number: i256| i64::try_from(number.to_i128()?).ok().map(i128::from);
        match (self.digits < 0, self.factor_fits) {
            (true, true) => (rounded_quotient(value, self.factor), false),
            (true, false) => (i256::ZERO, false),
            (false, true) => match (narrow(value), narrow(self.factor)) {
                (Some(value), Some(factor)) => (i256::from_i128(value * factor), false),
                _ => (value.wrapping_mul(self.factor), value.checked_mul(self.factor).is_none()),
            },
            (false, false) => (value.wrapping_mul(self.factor), value != i256::ZERO),
        }
    }

    pub fn saturating(self, value: i256) -> i256 {
        match self.overflowing(value) {
            (shifted, false) => shifted,
            (_, true) if value.is_negative() => i256::MIN,
            (_, true) => i256::MAX,
        }
    }
}

/// `divisor` is a power of ten, and above 1.
fn rounded_quotient(value: i256, divisor: i256) -> i256 {
    let quotient = value.wrapping_div(divisor);
    let rest = value.wrapping_sub(quotient.wrapping_mul(divisor));
    if rest.wrapping_abs() >= divisor >> 1_u8 {
        quotient.wrapping_add(value.signum())
    } else {
        quotient
    }
}

/// The stored integers.
pub fn load(array: &ArrayRef) -> Vec<i256> {
    let values = values_of(array);
    with_number!(array.data_type(), T => values.typed_data::<T>().iter().map(|value| value.to_i256()).collect())
}

/// An array with the low bits of these integers, of which those past its type's range are misfits.
pub fn store(values: &[i256], nulls: Option<NullBuffer>, to: &DataType) -> Result<Outcome> {
    let bits = 8 * to.primitive_width().unwrap_or(1) as u32;
    let (least, most) = match decimal_parts(to) {
        Some((precision, _)) => {
            (largest_digits(precision).wrapping_neg(), largest_digits(precision))
        }
        None if to.is_unsigned_integer() => (i256::ZERO, i256::from_i128((1 << bits) - 1)),
        None => (i256::from_i128(-1 << (bits - 1)), i256::from_i128((1 << (bits - 1)) - 1)),
    };
    let buffer = with_number!(to, T => Buffer::from_vec(Vec::from_iter(values.iter().map(|&value| T::from_i256(value)))));
    let misfits =
        BooleanBuffer::collect_bool(values.len(), |row| !(least..=most).contains(&values[row]));
    Ok(Outcome::new(array_of(to, buffer, nulls)?, misfits))
}
