//! The native types behind Arrow's numbers, dates, times and decimals.

use arrow_array::{Array, downcast_primitive_array};
use arrow_buffer::{ArrowNativeType, Buffer, i256};
use arrow_schema::DataType;

use crate::runtime::read_ahead;
use crate::runtime::simd::vectorized;
use crate::spec::{FloatOrder, decimal_parts};

/// Evaluates `$body` with `$T` as the native type of a data type that [`is_number`].
///
/// Any other type is a bug in the caller. Booleans and the null type go through `as_numbers` first.
macro_rules! with_number {
    ($data_type:expr, $T:ident => $body:expr) => {{
        use arrow_schema::DataType as D;
        macro_rules! using {
            ($native:ty) => {{
                type $T = $native;
                $body
            }};
        }
        match $data_type {
            D::Int8 => using!(i8),
            D::Int16 => using!(i16),
            D::Int32 | D::Date32 | D::Time32(_) | D::Decimal32(..) => using!(i32),
            D::Int64
            | D::Date64
            | D::Time64(_)
            | D::Timestamp(..)
            | D::Duration(_)
            | D::Decimal64(..) => using!(i64),
            D::UInt8 => using!(u8),
            D::UInt16 => using!(u16),
            D::UInt32 => using!(u32),
            D::UInt64 => using!(u64),
            D::Float16 => using!(half::f16),
            D::Float32 => using!(f32),
            D::Float64 => using!(f64),
            D::Decimal128(..) => using!(i128),
            D::Decimal256(..) => using!(arrow_buffer::i256),
            other => unreachable!("{other} is not stored as numbers"),
        }
    }};
}
pub(crate) use with_number;

pub fn is_number(data_type: &DataType) -> bool {
    data_type.is_primitive() && !matches!(data_type, DataType::Interval(_))
}

/// Whether the type holds numbers of at most 64 bits, which have a [`Number::ordinal`].
pub fn is_narrow(data_type: &DataType) -> bool {
    is_number(data_type) && data_type.primitive_width() <= Some(8)
}

/// The bytes of an array of numbers.
pub fn values_of(array: &dyn Array) -> Buffer {
    downcast_primitive_array!(
        array => array.values().inner().clone(),
        _ => Buffer::default()
    )
}

/// A native number type, with conversions to the few types that kernels compute in.
pub trait Number: ArrowNativeType {
    const IS_FLOAT: bool = false;

    fn to_f64(self) -> f64;
    /// An integer's value. Floats give zero.
    fn to_i256(self) -> i256;
    /// Truncates to an integer type's width. Floats give zero.
    fn from_i256(value: i256) -> Self;
    /// An i64 that orders as the value does in IEEE total order, for types up to 64 bits wide.
    fn ordinal(self) -> i64;
    fn from_ordinal(ordinal: i64) -> Self;
    /// The number of bits in the largest magnitude, which tells whether a sum can overflow. For
    /// floats it is 0, unless a finite value reaches [`HUGE`].
    fn magnitude_bits(values: impl Iterator<Item = Self>) -> u32;

    /// Replaces any NaN by the one that sorts above infinity.
    #[inline(always)]
    fn with_one_nan(self) -> Self {
        self
    }

    /// Replaces -0.0 by 0.0.
    #[inline(always)]
    fn with_one_zero(self) -> Self {
        self
    }

    /// The normalized key: an ordinal that is equal for values that compare equal under `order`.
    #[inline(always)]
    fn key(self, order: FloatOrder) -> i64 {
        match order {
            FloatOrder::Sql => self.with_one_zero().with_one_nan().ordinal(),
            FloatOrder::Total => self.ordinal(),
        }
    }
}

// The bias is XORed into ordinals. Flipping the top bit makes a u64 order as an i64.
macro_rules! integers {
    ($($native:ty: $bias:expr),*) => {$(
        impl Number for $native {
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }

            #[inline(always)]
            fn to_i256(self) -> i256 {
                i256::from_i128(self as i128)
            }

            #[inline(always)]
            fn from_i256(value: i256) -> Self {
                value.as_i128() as Self
            }

            #[inline(always)]
            fn ordinal(self) -> i64 {
                self as i64 ^ $bias
            }

            #[inline(always)]
            fn from_ordinal(ordinal: i64) -> Self {
                (ordinal ^ $bias) as Self
            }

            #[inline(always)]
            #[allow(unused_comparisons)]
            fn magnitude_bits(values: impl Iterator<Item = Self>) -> u32 {
                let all = values.fold(0, |all, value| all | if value < 0 { !value } else { value });
                Self::BITS - Self::leading_zeros(all)
            }
        }
    )*};
}
integers!(i8: 0, i16: 0, i32: 0, i64: 0, i128: 0, u8: 0, u16: 0, u32: 0, u64: i64::MIN);

macro_rules! floats {
    ($($native:ty: $signed:ty),*) => {$(
        impl Number for $native {
            const IS_FLOAT: bool = true;

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn to_i256(self) -> i256 {
                i256::ZERO
            }

            #[inline(always)]
            fn from_i256(_: i256) -> Self {
                Self::default()
            }

            #[inline(always)]
            fn ordinal(self) -> i64 {
                // Negative floats order in reverse of their bits, so flip all but their sign.
                let bits = self.to_bits() as $signed;
                (if bits < 0 { bits ^ <$signed>::MAX } else { bits }).into()
            }

            #[inline(always)]
            fn from_ordinal(ordinal: i64) -> Self {
                let bits = ordinal as $signed;
                Self::from_bits((if bits < 0 { bits ^ <$signed>::MAX } else { bits }) as _)
            }

            #[inline(always)]
            fn magnitude_bits(values: impl Iterator<Item = Self>) -> u32 {
                // Only values near Float64's limit can overflow a sum, so smaller ones count as 0.
                let is_huge = |value: f64| (value.abs() >= HUGE) & (value.abs() < f64::INFINITY);
                let huge = values.fold(0, |any, value| any | u64::from(is_huge(value.to_f64())));
                if huge != 0 { f64::MAX_EXP as u32 } else { 0 }
            }

            #[inline(always)]
            fn with_one_nan(self) -> Self {
                if self.is_nan() { Self::NAN } else { self }
            }

            #[inline(always)]
            fn with_one_zero(self) -> Self {
                if self == Self::default() { Self::default() } else { self }
            }
        }
    )*};
}
floats!(half::f16: i16, f32: i32, f64: i64);

/// 2^950. No sum of smaller floats overflows.
pub const HUGE: f64 = f64::from_bits((1023 + 950) << 52);

impl Number for i256 {
    fn to_f64(self) -> f64 {
        let (low, high) = self.to_parts();
        self.to_i128().map_or(high as f64 * 2_f64.powi(128) + low as f64, |small| small as f64)
    }

    #[inline(always)]
    fn to_i256(self) -> i256 {
        self
    }

    #[inline(always)]
    fn from_i256(value: i256) -> Self {
        value
    }

    fn ordinal(self) -> i64 {
        self.as_i128() as i64
    }

    fn from_ordinal(ordinal: i64) -> Self {
        Self::from_i128(ordinal.into())
    }

    fn magnitude_bits(values: impl Iterator<Item = Self>) -> u32 {
        let magnitude =
            |value: Self| if value.is_negative() { value ^ Self::MINUS_ONE } else { value };
        256 - values.fold(Self::ZERO, |all, value| all | magnitude(value)).leading_zeros()
    }
}

/// Numbers of a type that is known only at run time.
#[derive(Clone, Copy)]
pub struct Numbers<'a> {
    pub data_type: &'a DataType,
    pub bytes: &'a [u8],
}

impl<'a> Numbers<'a> {
    /// `T` must be the data type's native type.
    #[inline(always)]
    pub fn typed<T: ArrowNativeType>(self) -> &'a [T] {
        crate::runtime::buffers::cast(self.bytes)
    }

    /// Whether the values are stored as i64, so that each is its own [`Number::key`].
    pub fn are_ordinals(self) -> bool {
        self.data_type.primitive_width() == Some(8)
            && !matches!(self.data_type, DataType::UInt64 | DataType::Float64)
    }

    /// Writes the [`Number::key`] of each row from `first` on, XORed with `flip`.
    pub fn load_keys(self, first: usize, order: FloatOrder, flip: i64, out: &mut [i64]) {
        with_number!(self.data_type, T => {
            let pairs = out.iter_mut().zip(&self.typed::<T>()[first..]);
            vectorized!(pairs.for_each(|(slot, value)| *slot = value.key(order) ^ flip));
            read_ahead::expect_after(&self.typed::<T>()[first..][..out.len()]);
        });
    }

    /// Writes the values of the rows from `first` on, without a decimal's scale.
    pub fn load_floats(self, first: usize, out: &mut [f64]) {
        with_number!(self.data_type, T => {
            let pairs = out.iter_mut().zip(&self.typed::<T>()[first..]);
            vectorized!(pairs.for_each(|(slot, value)| *slot = Number::to_f64(*value)));
        });
    }
}

/// 10^scale for a decimal, which divides its stored integer to give its value. 1 for other types.
pub fn unit_of(data_type: &DataType) -> f64 {
    decimal_parts(data_type).and_then(|(_, scale)| format!("1e{scale}").parse().ok()).unwrap_or(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_ordinals<T: Number>(ascending: &[T]) {
        assert!(ascending.is_sorted_by(|a, b| a.ordinal() < b.ordinal()));
        for &value in ascending {
            assert_eq!(T::from_ordinal(value.ordinal()).ordinal(), value.ordinal());
        }
    }

    #[test]
    fn ordinals_keep_the_order_and_convert_back() {
        check_ordinals(&[i8::MIN, -1, 0, i8::MAX]);
        check_ordinals(&[i64::MIN, -1, 0, i64::MAX]);
        check_ordinals(&[0, 1 << 31, u32::MAX]);
        check_ordinals(&[0, (1 << 63) - 1, 1 << 63, u64::MAX]);
        let floats =
            [-f32::NAN, f32::NEG_INFINITY, -2.0, -1.0, -0.0, 0.0, 1.0, f32::INFINITY, f32::NAN];
        check_ordinals(&floats);
        check_ordinals(&floats.map(half::f16::from_f32));
        check_ordinals(&[-f64::NAN, f64::MIN, -1.0, -0.0, 0.0, 5e-324, f64::INFINITY, f64::NAN]);
    }

    #[test]
    fn sql_keys_merge_zeros_and_nans() {
        for value in [0.0, f64::NAN] {
            assert_eq!((-value).key(FloatOrder::Sql), value.ordinal());
            assert!((-value).key(FloatOrder::Total) < value.key(FloatOrder::Total));
        }
    }

    #[test]
    fn magnitude_bits_are_exact_at_each_power_of_two() {
        for bits in 1..63 {
            let limit = 1_i64 << bits;
            for (value, expected) in
                [(limit - 1, bits), (-limit, bits), (limit, bits + 1), (-limit - 1, bits + 1)]
            {
                assert_eq!(i64::magnitude_bits([1, value, 1].into_iter()), expected);
                assert_eq!(
                    i256::magnitude_bits([i256::ONE, value.to_i256()].into_iter()),
                    expected
                );
            }
        }
        assert_eq!(f64::magnitude_bits([HUGE / 2.0, f64::INFINITY, f64::NAN].into_iter()), 0);
        assert_eq!(f64::magnitude_bits([1.0, -HUGE].into_iter()), 1024);
    }
}
