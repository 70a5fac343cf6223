//! Facts about Arrow's types.

use arrow_schema::DataType::{self, *};
use arrow_schema::TimeUnit;
use num_bigint::BigInt;
use num_rational::BigRational;

pub const NANOS_PER_DAY: i128 = 86_400_000_000_000;

/// A decimal's precision and scale.
pub fn digits(data_type: &DataType) -> Option<(u8, i8)> {
    match *data_type {
        Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) | Decimal256(p, s) => Some((p, s)),
        _ => None,
    }
}

pub fn power_of_ten(exponent: i32) -> BigRational {
    BigRational::from(BigInt::from(10)).pow(exponent)
}

/// The number that a stored 1 stands for: a hundredth in a decimal of scale 2.
pub fn unit(data_type: &DataType) -> BigRational {
    power_of_ten(digits(data_type).map_or(0, |(_, scale)| -i32::from(scale)))
}

/// The nanoseconds that a stored 1 stands for, in a date, time, timestamp or duration.
pub fn tick_nanos(data_type: &DataType) -> Option<i128> {
    match data_type {
        Date32 => Some(NANOS_PER_DAY),
        Date64 => Some(1_000_000),
        Time32(unit) | Time64(unit) | Timestamp(unit, _) | Duration(unit) => Some(match unit {
            TimeUnit::Second => 1_000_000_000,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        }),
        _ => None,
    }
}

pub fn has_calendar(data_type: &DataType) -> bool {
    matches!(data_type, Date32 | Date64 | Timestamp(..))
}

pub fn width(data_type: &DataType) -> usize {
    data_type.primitive_width().expect("a type of fixed width")
}

/// The least and greatest value of a type that is stored as one integer.
pub fn limits(data_type: &DataType) -> (BigInt, BigInt) {
    let half = BigInt::from(1) << (8 * width(data_type) - 1);
    match (data_type, digits(data_type), tick_nanos(data_type)) {
        (_, Some((precision, _)), _) => {
            let most: BigInt = BigInt::from(10).pow(precision.into()) - 1;
            (-&most, most)
        }
        (Time32(_) | Time64(_), _, Some(tick)) => (0.into(), (NANOS_PER_DAY / tick - 1).into()),
        _ if data_type.is_unsigned_integer() => (0.into(), half * 2 - 1),
        _ => (-&half, half - 1),
    }
}

/// The integer of this type whose bytes, lowest first, are these.
pub fn from_bytes(bytes: &[u8], data_type: &DataType) -> BigInt {
    if data_type.is_unsigned_integer() {
        BigInt::from_bytes_le(num_bigint::Sign::Plus, bytes)
    } else {
        BigInt::from_signed_bytes_le(bytes)
    }
}

/// The low `width` bytes of an integer in two's complement, lowest first.
pub fn low_bytes(value: &BigInt, width: usize) -> Vec<u8> {
    let mut bytes = value.to_signed_bytes_le();
    bytes.resize(width, if value.sign() == num_bigint::Sign::Minus { 0xff } else { 0 });
    bytes
}

/// The widths of the parts of an interval that has several.
pub fn interval_parts(data_type: &DataType) -> Option<&'static [usize]> {
    match data_type {
        Interval(arrow_schema::IntervalUnit::DayTime) => Some(&[4, 4]),
        Interval(arrow_schema::IntervalUnit::MonthDayNano) => Some(&[4, 4, 8]),
        _ => None,
    }
}

/// The nearest value of a float type.
pub fn round_float(value: f64, data_type: &DataType) -> f64 {
    match data_type {
        Float16 => half::f16::from_f64(value).into(),
        Float32 => (value as f32).into(),
        _ => value,
    }
}
