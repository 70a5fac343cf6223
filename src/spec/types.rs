//! Result types.

use arrow_schema::DataType;

use super::{DecimalAvg, DecimalSum, Options};

/// The type of the values that a dictionary or run-end array stands for.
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

fn most_digits(like: &DataType) -> i32 {
    if matches!(like, DataType::Decimal256(..)) { 76 } else { 38 }
}

/// A Decimal128, or a Decimal256 if `like` is one, with no more digits than it can hold.
fn decimal(like: &DataType, precision: i32, scale: i32) -> DataType {
    let most = most_digits(like);
    let (precision, scale) = (precision.clamp(1, most) as u8, scale.min(most) as i8);
    match like {
        DataType::Decimal256(..) => DataType::Decimal256(precision, scale),
        _ => DataType::Decimal128(precision, scale),
    }
}

pub(super) fn sum_type(input: &DataType, options: &Options) -> DataType {
    match (input, decimal_parts(input)) {
        (_, Some((precision, scale))) => match options.decimal_sum {
            DecimalSum::MaxPrecision => decimal(input, most_digits(input), scale),
            DecimalSum::TenMoreDigits => decimal(input, precision + 10, scale),
        },
        (DataType::Duration(_), _) => input.clone(),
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
                let more = (most_digits(input) - precision).clamp(0, 4);
                decimal(input, precision + more, scale + more)
            }
        },
        (DataType::Duration(_), _) => input.clone(),
        _ => DataType::Float64,
    }
}

/// A type for the values of two numeric types: exact unless one of them is a float.
pub(super) fn common_number_type(a: &DataType, b: &DataType) -> DataType {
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
        let ((p, s), (q, t)) = (digits(a), digits(b));
        let scale = s.max(t);
        let precision = (p - s).max(q - t) + scale;
        let like = if precision > 38 { DataType::Decimal256(1, 0) } else { DataType::Int64 };
        decimal(&like, precision, scale)
    }
}
