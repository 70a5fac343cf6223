//! The type in which a key of the left table is compared with one of the right.

use arrow_array::ArrayRef;
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, IntervalUnit, TimeUnit};

use crate::spec::{Expr, common_number_type, is_text, type_name};

/// The types to read the left and the right key in, or else why they can't be compared.
pub fn compared_types(left: &DataType, right: &DataType) -> Result<[DataType; 2], &'static str> {
    use DataType::*;
    let is_binary = |data_type| matches!(data_type, &(Binary | LargeBinary | BinaryView));
    // Keys are hashed and compared by their bytes, however those are laid out.
    if left.equals_datatype(right)
        || (is_text(left) && is_text(right))
        || (is_binary(left) && is_binary(right))
    {
        return Ok([left.clone(), right.clone()]);
    }
    let common = match (left, right) {
        (Null, other) | (other, Null) => other.clone(),
        _ if left.is_numeric() && right.is_numeric() => common_number_type(left, right),
        // Bounds are measured from the left row, and so follow its calendar.
        (Timestamp(a, zone), Timestamp(b, other)) if zone.is_some() == other.is_some() => {
            Timestamp(*a.max(b), zone.clone())
        }
        (Timestamp(unit, None), Date32) | (Date32, Timestamp(unit, None)) => Timestamp(*unit, None),
        (Timestamp(unit, None), Date64) | (Date64, Timestamp(unit, None)) => {
            Timestamp(TimeUnit::Millisecond.max(*unit), None)
        }
        (Date32 | Date64, Date32 | Date64) => Date64,
        (Timestamp(..) | Date32 | Date64, Timestamp(..) | Date32 | Date64) => {
            return Err("only one of them has a time zone");
        }
        (Time32(a), Time32(b)) => Time32(*a.max(b)),
        (Time32(a) | Time64(a), Time32(b) | Time64(b)) => Time64(*a.max(b)),
        (Duration(a), Duration(b)) => Duration(*a.max(b)),
        (Interval(_), Interval(_)) => Interval(IntervalUnit::MonthDayNano),
        _ => return Err("no type holds the values of both"),
    };
    Ok([common.clone(), common])
}

/// A key in its compared type. A value that this would change is an error, since it could then match
/// a key that it doesn't equal.
pub fn cast_exactly(key: Expr, to: &DataType) -> Expr {
    let label = key.label();
    let wanted = to.clone();
    key.cast_with(to.clone(), move |values| convert_exactly(values, &wanted)).alias(label)
}

fn convert_exactly(values: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    let from = values.data_type();
    // Arrow gives null for a value that is out of range, and the way back then shows it.
    let leniently = CastOptions::default();
    let converted = match from {
        // Arrow multiplies dates by the ticks of a day without a check.
        DataType::Date32 | DataType::Date64 if matches!(to, DataType::Timestamp(..)) => {
            let millis = arrow_cast::cast(values, &DataType::Date64)?;
            let millis =
                arrow_cast::cast(&millis, &DataType::Timestamp(TimeUnit::Millisecond, None))?;
            return cast_with_options(&millis, to, &CastOptions { safe: false, ..leniently });
        }
        _ => cast_with_options(values, to, &leniently)?,
    };
    let is_always_exact =
        from.is_floating() || matches!(from, DataType::Null | DataType::Interval(_));
    if is_always_exact || *cast_with_options(&converted, from, &leniently)? == **values {
        return Ok(converted);
    }
    let cause =
        format!("a key has no exact value as {}, in which the tables are compared", type_name(to));
    Err(ArrowError::CastError(cause))
}
