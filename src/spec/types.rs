//! Result types.

use std::sync::Arc;

use arrow_buffer::i256;
use arrow_schema::{DataType, Field, TimeUnit};

use super::{DecimalAvg, DecimalSum, Options};

/// The value type of a dictionary or run-end encoded array. Other types are unchanged.
pub(crate) fn decoded_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) => decoded_type(values),
        DataType::RunEndEncoded(_, values) => decoded_type(values.data_type()),
        plain => plain.clone(),
    }
}

/// A decimal type's precision and scale.
pub(crate) fn decimal_parts(data_type: &DataType) -> Option<(i32, i32)> {
    use DataType::*;
    match *data_type {
        Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) | Decimal256(p, s) => {
            Some((p.into(), s.into()))
        }
        _ => None,
    }
}

/// A decimal's scale, or else 0.
pub(crate) fn scale_of(data_type: &DataType) -> i32 {
    decimal_parts(data_type).map_or(0, |(_, scale)| scale)
}

/// The largest stored integer of a decimal with this precision.
pub(crate) fn largest_digits(precision: i32) -> i256 {
    i256::from_i128(10).wrapping_pow(precision as u32).wrapping_sub(i256::ONE)
}

fn max_digits(like: &DataType) -> i32 {
    if matches!(like, DataType::Decimal256(..)) { 76 } else { 38 }
}

/// A Decimal128, or a Decimal256 if `like` is one, with no more digits than it can hold.
fn decimal(like: &DataType, precision: i32, scale: i32) -> DataType {
    let most = max_digits(like);
    let precision = precision.clamp(1, most) as u8;
    let scale = scale.min(most) as i8;
    match like {
        DataType::Decimal256(..) => DataType::Decimal256(precision, scale),
        _ => DataType::Decimal128(precision, scale),
    }
}

pub(super) fn sum_type(input: &DataType, options: &Options) -> DataType {
    match (input, decimal_parts(input)) {
        (_, Some((precision, scale))) => match options.decimal_sum {
            DecimalSum::MaxPrecision => decimal(input, max_digits(input), scale),
            DecimalSum::TenMoreDigits => decimal(input, precision + 10, scale),
        },
        (DataType::Duration(_) | DataType::Interval(_), _) => input.clone(),
        (DataType::Float32, _) if options.float32_sum => DataType::Float32,
        _ if input.is_floating() => DataType::Float64,
        _ if input.is_unsigned_integer() && options.unsigned_sum => DataType::UInt64,
        _ => DataType::Int64,
    }
}

pub(super) fn avg_type(input: &DataType, options: &Options) -> DataType {
    match (input, decimal_parts(input)) {
        (_, Some((precision, scale))) => match options.decimal_avg {
            DecimalAvg::Float64 => DataType::Float64,
            DecimalAvg::SameType => input.clone(),
            DecimalAvg::FourMoreDigits => decimal(input, precision + 4, scale + 4),
            DecimalAvg::KeepWholeDigits => {
                let more = (max_digits(input) - precision).clamp(0, 4);
                decimal(input, precision + more, scale + more)
            }
        },
        (DataType::Float32, _) if options.float32_sum => DataType::Float32,
        _ => interpolated_type(input),
    }
}

/// The type of a value that lies between two of the input's.
pub(super) fn interpolated_type(input: &DataType) -> DataType {
    match input {
        DataType::Date32 | DataType::Date64 => DataType::Timestamp(TimeUnit::Microsecond, None),
        _ if input.is_temporal() => input.clone(),
        _ => DataType::Float64,
    }
}

/// The type of one value minus another.
pub(super) fn difference_type(input: &DataType) -> DataType {
    use DataType::*;
    match (input, decimal_parts(input)) {
        (_, Some((precision, scale))) => decimal(input, precision + 1, scale),
        (Date32, _) => Duration(TimeUnit::Second),
        (Date64, _) => Duration(TimeUnit::Millisecond),
        (Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit), _) => Duration(*unit),
        _ if input.is_floating() => Float64,
        _ => Int64,
    }
}

/// A map from values to their counts.
pub(super) fn histogram_type(input: DataType) -> DataType {
    let fields = vec![Field::new("key", input, false), Field::new("value", DataType::UInt64, true)];
    DataType::Map(Arc::new(Field::new_struct("entries", fields, false)), false)
}

pub(crate) fn is_text(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
}

/// Whether the type has a distance between any two values: numbers, and temporal types other than
/// intervals.
pub(super) fn is_linear(data_type: &DataType) -> bool {
    let is_interval = matches!(data_type, DataType::Interval(_));
    data_type.is_numeric() || (data_type.is_temporal() && !is_interval)
}

/// A type for the values of two numeric types: exact unless one of them is a float.
pub(crate) fn common_number_type(a: &DataType, b: &DataType) -> DataType {
    let digits = |data_type: &DataType| {
        let of_integer = match data_type.primitive_width() {
            Some(1) => 3,
            Some(2) => 5,
            Some(4) => 10,
            _ => 20,
        };
        decimal_parts(data_type).unwrap_or((of_integer, 0))
    };
    let fits_int64 =
        |data_type: &DataType| data_type.is_integer() && *data_type != DataType::UInt64;
    if a.is_floating() || b.is_floating() {
        DataType::Float64
    } else if fits_int64(a) && fits_int64(b) {
        DataType::Int64
    } else if a.is_unsigned_integer() && b.is_unsigned_integer() {
        DataType::UInt64
    } else {
        let (p, s) = digits(a);
        let (q, t) = digits(b);
        let scale = s.max(t);
        let precision = (p - s).max(q - t) + scale;
        let like = if precision > 38 { DataType::Decimal256(1, 0) } else { DataType::Int64 };
        decimal(&like, precision, scale)
    }
}
