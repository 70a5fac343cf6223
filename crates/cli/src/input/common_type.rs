//! The one type of a column that has different ones in several files.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Field};

use crate::failure::{Failure, Result};

/// A type that holds the values of both. Only 64-bit integers may not fit, and [`widen`] checks those.
pub fn common_type(left: &DataType, right: &DataType) -> Option<DataType> {
    use DataType::*;
    match (left, right) {
        _ if left == right => Some(left.clone()),
        (Null, other) | (other, Null) => Some(other.clone()),
        (Dictionary(_, values), other) | (other, Dictionary(_, values)) => {
            common_type(values, other)
        }
        (Utf8 | LargeUtf8 | Utf8View, Utf8 | LargeUtf8 | Utf8View) => Some(LargeUtf8),
        (Binary | LargeBinary | BinaryView, Binary | LargeBinary | BinaryView) => Some(LargeBinary),
        (Timestamp(one, zone), Timestamp(other, same)) if zone.is_some() == same.is_some() => {
            Some(Timestamp(*one.max(other), zone.clone()))
        }
        (List(one), List(other)) => {
            let item = common_type(one.data_type(), other.data_type())?;
            Some(List(Arc::new(Field::clone(one).with_data_type(item).with_nullable(true))))
        }
        _ if left.is_numeric() && right.is_numeric() => common_number_type(left, right),
        _ => None,
    }
}

fn common_number_type(left: &DataType, right: &DataType) -> Option<DataType> {
    use DataType::*;
    let both = |is_kind: fn(&DataType) -> bool| is_kind(left) && is_kind(right);
    let has_float = left.is_floating() || right.is_floating();
    let has_decimal = left.is_decimal() || right.is_decimal();
    if both(DataType::is_signed_integer)
        || both(DataType::is_unsigned_integer)
        || both(DataType::is_floating)
    {
        return [left, right].into_iter().max_by_key(|it| it.primitive_width()).cloned();
    }
    if has_decimal {
        return common_decimal(left, right);
    }
    // Beside a float or a signed integer, the other type needs twice its own bytes.
    let leads: fn(&DataType) -> bool =
        if has_float { DataType::is_floating } else { DataType::is_signed_integer };
    let bytes = |it: &DataType| Some(it.primitive_width()? * if leads(it) { 1 } else { 2 });
    match (has_float, bytes(left)?.max(bytes(right)?)) {
        (true, ..=4) => Some(Float32),
        (true, _) => Some(Float64),
        (false, 2) => Some(Int16),
        (false, 4) => Some(Int32),
        (false, 8) => Some(Int64),
        (false, _) => common_decimal(left, right),
    }
}

fn common_decimal(left: &DataType, right: &DataType) -> Option<DataType> {
    let (left_whole, left_scale) = digits(left)?;
    let (right_whole, right_scale) = digits(right)?;
    let scale = left_scale.max(right_scale);
    let precision = u8::try_from(left_whole.max(right_whole) + i16::from(scale)).ok()?;
    match precision {
        ..=DECIMAL128_MAX_PRECISION => Some(DataType::Decimal128(precision, scale)),
        _ => (precision <= DECIMAL256_MAX_PRECISION)
            .then_some(DataType::Decimal256(precision, scale)),
    }
}

/// The digits before the point and after it, of an integer or a decimal type.
fn digits(data_type: &DataType) -> Option<(i16, i8)> {
    use DataType::*;
    match *data_type {
        Int8 | UInt8 => Some((3, 0)),
        Int16 | UInt16 => Some((5, 0)),
        Int32 | UInt32 => Some((10, 0)),
        Int64 => Some((19, 0)),
        UInt64 => Some((20, 0)),
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => Some((i16::from(precision) - i16::from(scale), scale)),
        _ => None,
    }
}

/// Casts a column to its common type. A value that would change is an error.
pub fn widen(column: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    let widened = cast_with_options(column, to, &strictly)?;
    if let Some(exact_type) = with_integers(column.data_type(), to) {
        // Back in 64 bits, a rounded greatest integer might pass for itself.
        let exact = |array| cast_with_options(array, &exact_type, &strictly);
        if exact(&widened)? != exact(column)? {
            return Err(Failure::new(
                "another file has floats there, and a float can't hold one of these integers",
            ));
        }
    }
    Ok(widened)
}

/// If a cast makes floats of exact numbers: the result's type with wide integers in their place.
fn with_integers(from: &DataType, to: &DataType) -> Option<DataType> {
    use DataType::*;
    match (from, to) {
        (Dictionary(_, values), _) => with_integers(values, to),
        (Int64 | UInt64, Float64) => Some(Decimal128(DECIMAL128_MAX_PRECISION, 0)),
        (List(one), List(other)) => {
            Some(DataType::new_list(with_integers(one.data_type(), other.data_type())?, true))
        }
        _ => None,
    }
}
