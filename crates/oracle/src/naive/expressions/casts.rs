//! CAST. A value that the type can't hold is an error, whatever the options say of overflow.

use arrow_schema::DataType::{self, *};
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::FromPrimitive;
use windrow::{ErrorKind, Overflow};

use super::arithmetic::fit;
use super::{Scalar, times};
use crate::model::{Value, decimal_text, types};
use crate::naive::{Outcome, calendar, numbers};

/// Of the casts between text and other types, only those of integers, decimals and booleans are defined.
pub(super) fn cast(from: Scalar, to: &DataType) -> Outcome<Value> {
    match from.value {
        _ if from.value.is_null() || from.data_type == to => Ok(from.value.clone()),
        _ if from.data_type.is_temporal() => cast_time(from, to),
        Value::Bytes(text) if to.is_integer() => parse_integer(text, to),
        Value::Bytes(_) => Ok(from.value.clone()),
        Value::Bool(truth) if to.is_string() => Ok(Value::Bytes(truth.to_string().into())),
        Value::Bool(truth) => {
            cast(Scalar { value: &Value::int(u8::from(*truth)), data_type: &UInt8, ..from }, to)
        }
        _ if to.is_string() => {
            let scale = types::digits(from.data_type).map_or(0, |digits| digits.1);
            Ok(Value::Bytes(decimal_text(from.value, scale as usize).into()))
        }
        _ if *to == Boolean => Ok(Value::Bool(from.float() != 0.0)),
        _ if to.is_floating() => match types::round_float(from.float(), to) {
            narrow if narrow.is_infinite() && from.float().is_finite() => Err(ErrorKind::Overflow),
            narrow => Ok(Value::Float(narrow)),
        },
        Value::Float(float) if !float.is_finite() => Err(ErrorKind::Overflow),
        // As in PostgreSQL, a float's halves go to the even integer, and a decimal's away from zero.
        Value::Float(float) if to.is_integer() => {
            fit(BigInt::from_f64(float.round_ties_even()).expect("finite"), to, Overflow::Error)
        }
        Value::Float(float) if *float < 0.0 => rounded(-numbers::as_spelled(-float), to),
        Value::Float(float) => rounded(numbers::as_spelled(float.abs()), to),
        _ => rounded(from.exact(), to),
    }
}

fn rounded(number: BigRational, to: &DataType) -> Outcome<Value> {
    fit((number / types::unit(to)).round().to_integer(), to, Overflow::Error)
}

fn parse_integer(text: &[u8], to: &DataType) -> Outcome<Value> {
    let number = String::from_utf8_lossy(text).trim().parse::<i128>().ok();
    let fitted = number.and_then(|number| fit(number.into(), to, Overflow::Error).ok());
    fitted.ok_or(ErrorKind::InvalidData)
}

/// Where only one of the types has a zone, the local clock stays the same.
fn cast_time(from: Scalar, to: &DataType) -> Outcome<Value> {
    if let Interval(_) = to {
        return times::from_span(from.span(), Overflow::Error);
    }
    let nanos = match (times::zone(from.data_type), times::zone(to)) {
        (zone @ Some(_), None) => from.nanos() + calendar::utc_offset(from.nanos(), zone),
        (None, zone @ Some(_)) => calendar::from_local(from.nanos(), zone),
        (None, None) | (Some(_), Some(_)) => from.nanos(),
    };
    times::from_nanos(nanos, to, Overflow::Error)
}
