//! Float32 and Float64, with the tests of values that fused kernels need.

use std::ops::{Add, BitOr, Mul, Sub};

use arrow_schema::DataType;

use crate::columns::number::Number;

pub trait Float:
    Number + PartialOrd + From<u8> + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    /// A signed integer of the same width. A test gives a negative one for yes, so that the OR of
    /// many tests vectorizes, which that of booleans doesn't.
    type Bits: Copy + Default + PartialOrd + BitOr<Output = Self::Bits>;

    const DATA_TYPE: DataType;
    const NAN: Self;
    const INFINITY: Self;
    const NEG_INFINITY: Self;

    fn rounded(value: f64) -> Self;
    /// A limit on magnitudes in this type, which is finite if the given one is.
    fn limit(magnitude: f64) -> Self;
    fn abs(self) -> Self;
    fn bits(self) -> Self::Bits;
    fn with_bits(bits: Self::Bits) -> Self;
    /// Whether it is NaN, or has a greater magnitude than `limit`.
    fn exceeds(self, limit: Self) -> Self::Bits;
    fn is_negative_zero(self) -> Self::Bits;
}

macro_rules! floats {
    ($($native:ty: $bits:ty, $data_type:ident);*) => {$(
        impl Float for $native {
            type Bits = $bits;

            const DATA_TYPE: DataType = DataType::$data_type;
            const NAN: Self = <$native>::NAN;
            const INFINITY: Self = <$native>::INFINITY;
            const NEG_INFINITY: Self = <$native>::NEG_INFINITY;

            #[inline(always)]
            fn rounded(value: f64) -> Self {
                value as Self
            }

            fn limit(magnitude: f64) -> Self {
                let limit = magnitude as Self;
                if magnitude.is_finite() { limit.min(Self::MAX) } else { limit }
            }

            #[inline(always)]
            fn abs(self) -> Self {
                <$native>::abs(self)
            }

            #[inline(always)]
            fn bits(self) -> $bits {
                self.to_bits() as $bits
            }

            #[inline(always)]
            fn with_bits(bits: $bits) -> Self {
                Self::from_bits(bits as _)
            }

            #[inline(always)]
            fn exceeds(self, limit: Self) -> $bits {
                // Magnitudes order as their bits do, and a NaN's are above infinity's.
                limit.bits() - (self.bits() & <$bits>::MAX)
            }

            #[inline(always)]
            fn is_negative_zero(self) -> $bits {
                self.bits() & !self.bits().wrapping_sub(1)
            }
        }
    )*};
}
floats!(f32: i32, Float32; f64: i64, Float64);
