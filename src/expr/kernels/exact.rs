//! Arithmetic on the stored integers of integers, decimals and times. Unlike Arrow's checked kernels,
//! which stop at the first overflow, these say which rows have one.

use std::cell::Cell;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Decimal256Type, Int8Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, i256};
use arrow_schema::DataType;

use super::value::{Outcome, Value, zip_with};
use crate::columns::number::{Number, values_of, with_number};
use crate::columns::output::array_of;
use crate::spec::{Result, decimal_parts, largest_digits};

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

pub fn non_zero(divisors: &ArrayRef) -> Outcome {
    fn zeros<T: ArrowPrimitiveType>(array: &ArrayRef) -> BooleanBuffer {
        let values = array.as_primitive::<T>().values();
        BooleanBuffer::collect_bool(values.len(), |row| values[row].is_zero())
    }
    let zeros = match divisors.data_type() {
        DataType::Decimal128(..) => zeros::<Decimal128Type>(divisors),
        DataType::Decimal256(..) => zeros::<Decimal256Type>(divisors),
        _ => zeros::<Int64Type>(divisors),
    };
    Outcome::new(divisors.clone(), zeros)
}

pub fn rescale(array: &ArrayRef, to: &DataType) -> Result<Outcome> {
    let scale_of = |data_type| decimal_parts(data_type).map_or(0, |(_, scale)| scale);
    let shift = scale_of(to) - scale_of(array.data_type());
    let factor = i256::from_i128(10).checked_pow(shift.unsigned_abs());
    let mut digits = load(array);
    for value in &mut digits {
        *value = match (shift.signum(), factor) {
            (0, _) => break,
            (1, Some(factor)) => saturating_product(*value, factor),
            (1, None) => saturating_product(*value, i256::MAX),
            (_, Some(factor)) => rounded_quotient(*value, factor),
            (_, None) => i256::ZERO,
        };
    }
    store(&digits, array.nulls().cloned(), to)
}

fn saturating_product(value: i256, factor: i256) -> i256 {
    let narrow = |number: i256| i64::try_from(number.to_i128()?).ok().map(i128::from);
    match (narrow(value), narrow(factor)) {
        (Some(value), Some(factor)) => i256::from_i128(value * factor),
        _ => value.checked_mul(factor).unwrap_or(i256::MAX),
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
