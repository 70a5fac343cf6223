//! The native types behind Arrow's numbers, dates, times and decimals.

use arrow_array::Array;
use arrow_buffer::{ArrowNativeType, Buffer, i256};
use arrow_schema::DataType;

use crate::kernels::read_ahead;
use crate::kernels::simd::vectorized;
use crate::spec::{FloatOrder, decimal_parts};

/// Evaluates `$body` with `$T` as the native type of a data type that [`is_number`].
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
            D::UInt8 => using!(u8),
            D::UInt16 => using!(u16),
            D::UInt32 => using!(u32),
            D::UInt64 => using!(u64),
            D::Float16 => using!(half::f16),
            D::Float32 => using!(f32),
            D::Float64 => using!(f64),
            D::Decimal128(..) => using!(i128),
            D::Decimal256(..) => using!(arrow_buffer::i256),
            _ => using!(i64),
        }
    }};
}
pub(crate) use with_number;

pub fn is_number(data_type: &DataType) -> bool {
    data_type.is_primitive() && !matches!(data_type, DataType::Interval(_))
}

/// Whether its values have 64-bit ordinals.
pub fn is_narrow(data_type: &DataType) -> bool {
    is_number(data_type) && data_type.primitive_width() <= Some(8)
}

/// The bytes of an array of numbers.
pub fn values_of(array: &dyn Array) -> Buffer {
    let (data, width) = (array.to_data(), array.data_type().primitive_width().unwrap_or(0));
    data.buffers()[0].slice_with_length(data.offset() * width, data.len() * width)
}

pub trait Number: ArrowNativeType {
    const IS_FLOAT: bool = false;

    fn to_f64(self) -> f64;
    /// An integer's value. A float's has no use.
    fn to_i256(self) -> i256;
    /// The low bits, as an integer.
    fn from_i256(value: i256) -> Self;
    /// An i64 that orders as the value does in IEEE total order, for types up to 64 bits wide.
    fn ordinal(self) -> i64;
    fn from_ordinal(ordinal: i64) -> Self;
    /// The bits in the largest magnitude, leaving out NaN and infinity.
    fn magnitude_bits(values: impl Iterator<Item = Self>) -> u32;

    /// Makes all NaNs one, above infinity.
    #[inline(always)]
    fn with_one_nan(self) -> Self {
        self
    }

    /// Makes -0.0 into 0.0.
    #[inline(always)]
    fn with_one_zero(self) -> Self {
        self
    }

    /// An ordinal that is the same for values that are equal as keys.
    #[inline(always)]
    fn key(self, order: FloatOrder) -> i64 {
        match order {
            FloatOrder::Sql => self.with_one_zero().with_one_nan().ordinal(),
            FloatOrder::Total => self.ordinal(),
        }
    }
}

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
                // Only Float64's largest values can overflow a sum, so only they are told apart.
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
        crate::kernels::memory::cast(self.bytes)
    }

    /// Whether the values are their own key ordinals.
    pub fn are_ordinals(self) -> bool {
        self.data_type.primitive_width() == Some(8)
            && !matches!(self.data_type, DataType::UInt64 | DataType::Float64)
    }

    /// Writes the key ordinals of the rows from `first` on, with the bits of `flip` flipped.
    pub fn load_keys(self, first: usize, order: FloatOrder, flip: i64, out: &mut [i64]) {
        with_number!(self.data_type, T => {
            let pairs = out.iter_mut().zip(&self.typed::<T>()[first..]);
            vectorized!(pairs.for_each(|(slot, value)| *slot = value.key(order) ^ flip));
            read_ahead::expect_after(&self.typed::<T>()[first..][..out.len()]);
        });
    }

    /// Writes the values of the rows from `first` on, without a decimal's scale, and with NaN as
    /// infinity.
    pub fn load_floats(self, first: usize, out: &mut [f64]) {
        with_number!(self.data_type, T => {
            let pairs = out.iter_mut().zip(&self.typed::<T>()[first..]);
            vectorized!(pairs.for_each(|(slot, value)| *slot = Number::to_f64(*value).min(f64::INFINITY)));
        });
    }
}

/// What a decimal's digits are to be divided by, and 1 for any other type.
pub fn unit_of(data_type: &DataType) -> f64 {
    decimal_parts(data_type).and_then(|(_, scale)| format!("1e{scale}").parse().ok()).unwrap_or(1.0)
}
