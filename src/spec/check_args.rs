//! Checks arguments against a function's parameters.

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_cast::{CastOptions, can_cast_types, cast, cast_with_options};
use arrow_schema::DataType;

use super::check_key::comparable;
use super::signature::Param;
use super::types::{common_number_type, is_linear, is_text};
use super::{
    Callee, Error, Fraction, Function, Operand, Options, Result, Source, list_items, type_name,
    with_canonical_zone,
};

pub(super) fn check_argument(
    function: Function,
    param: Param,
    arg: &Operand,
    options: &Options,
) -> Result<()> {
    use DataType::{Boolean, Date32, Duration, Interval};
    let given = &arg.data_type;
    let is_number = given.is_numeric();
    let takes = |fits: bool, what: &str| {
        arg.require(fits || given.is_null(), format_args!("{function} takes {what}"))
    };
    match param {
        // A default is checked later against the result type, which it may widen, and a gap against
        // the order key.
        Param::Any | Param::Default | Param::Gap => Ok(()),
        Param::Ordered | Param::Equatable => comparable(arg.clone()).map(drop),
        Param::Number => takes(is_number, "numbers"),
        Param::Magnitude => {
            takes(is_number || matches!(given, Duration(_)), "numbers or durations")
        }
        Param::Summable => takes(
            is_number || matches!(given, Duration(_) | Interval(_) | Boolean),
            "numbers, durations, intervals or booleans",
        ),
        Param::Linear => takes(is_linear(given), "numbers, dates, times or durations"),
        Param::Averageable => {
            takes(is_number || given.is_temporal(), "numbers, dates, times, durations or intervals")
        }
        Param::Text => takes(
            is_text(given)
                || (is_number && !given.is_floating())
                || matches!(given, Boolean | Date32),
            "text, integers, decimals, booleans or dates stored as days",
        ),
        Param::Separator => separator(arg).map(drop).ok_or_else(|| {
            let cause = format!("the separator of {function} must be a literal of text");
            arg.with_column(Error::invalid_window(cause))
        }),
        Param::Boolean => takes(*given == Boolean, "booleans"),
        Param::Integer => takes(given.is_integer(), "integers"),
        Param::Positive | Param::Offset => check_count(arg, function, options),
        Param::Fraction => fractions(function, arg).map(drop),
    }
}

/// The text of a literal that isn't null.
pub(super) fn separator(arg: &Operand) -> Option<&str> {
    let literal = arg.literal().filter(|literal| literal.is_valid(0))?;
    match literal.data_type() {
        DataType::Utf8 => Some(literal.as_string::<i32>().value(0)),
        DataType::LargeUtf8 => Some(literal.as_string::<i64>().value(0)),
        DataType::Utf8View => Some(literal.as_string_view().value(0)),
        _ => None,
    }
}

/// The quantile fractions in a literal, which is one number or a non-empty list of numbers.
pub(super) fn fractions(function: Function, q: &Operand) -> Result<Vec<Fraction>> {
    let items = q.literal().map(|literal| list_items(literal).unwrap_or_else(|| literal.clone()));
    let numbers = items.filter(|items| items.data_type().is_numeric() && !items.is_empty());
    let read = |numbers: ArrayRef| {
        (0..numbers.len()).map(|index| Fraction::read(&numbers.slice(index, 1))).collect()
    };
    numbers.and_then(read).ok_or_else(|| {
        let cause =
            format!("the fraction of {function} must be a literal from 0 to 1, or a list of them");
        q.with_column(Error::invalid_window(cause))
    })
}

/// Checks an argument that counts rows or buckets.
fn check_count(count: &Operand, function: Function, options: &Options) -> Result<()> {
    let fits = count.data_type.is_integer() || count.data_type.is_null();
    count.require(fits, format_args!("{function} counts with an integer"))?;
    let literal = count.literal().map(counts).transpose()?;
    if let Some(value) = literal.and_then(|literal| literal.iter().next().flatten()) {
        check_least_count(function, value, options).map_err(Error::before_data)?;
    }
    Ok(())
}

/// The `n` of `min(x, n)` or `max(x, n)`, which has passed [`check_argument`].
pub(super) fn list_length(callee: &Callee, n: &Operand) -> Result<usize> {
    let literal = n.literal().map(counts).transpose()?;
    let length = literal.and_then(|literal| literal.iter().next().flatten());
    length.map(|length| usize::try_from(length).unwrap_or(usize::MAX)).ok_or_else(|| {
        let cause = format!("the n of {callee} must be a literal that isn't null");
        n.with_column(Error::invalid_window(cause))
    })
}

/// Refuses a function's `n` or offset if it is too small.
pub(crate) fn check_least_count(function: Function, least: i64, options: &Options) -> Result<()> {
    let params = function.signature().params;
    if params.contains(&Param::Offset) && least < 0 && !options.negative_offsets {
        let cause = format!("the offset of {function} must not be negative, but is {least}");
        return Err(Error::invalid_data(cause));
    }
    if params.contains(&Param::Positive) && least < 1 {
        let cause = format!("the n of {function} must be at least 1, but is {least}");
        return Err(Error::invalid_data(cause));
    }
    Ok(())
}

/// Casts integers to Int64, saturating. No count or offset behaves differently beyond that range.
pub(crate) fn counts(array: &ArrayRef) -> Result<Int64Array> {
    Ok(match array.as_primitive_opt::<UInt64Type>() {
        Some(unsigned) => unsigned.unary(|count| count.min(i64::MAX as u64) as i64),
        None => cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone(),
    })
}

/// Casts a default to the result's type, and refuses a value that doesn't fit it.
pub(crate) fn cast_strictly(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    if !matches!(to, DataType::Timestamp(_, Some(_))) {
        return Ok(cast_with_options(array, to, &options)?);
    }
    // Only the first cast reads the zone's name. The second just changes its spelling.
    Ok(cast(&cast_with_options(array, &with_canonical_zone(to), &options)?, to)?)
}

pub(super) fn check_arity(function: Function, given: usize) -> Result<()> {
    let signature = function.signature();
    let most = signature.params.len();
    let least = most - signature.optional;
    if (least..=most).contains(&given) {
        return Ok(());
    }
    let wanted = match (least, most) {
        (1, 1) => "1 argument".to_owned(),
        _ if least == most => format!("{most} arguments"),
        _ => format!("{least} to {most} arguments"),
    };
    Err(Error::invalid_window(format!("{function} takes {wanted}, not {given}")))
}

/// The type of `lag(value, _, default)`: the value's, unless the default would lose digits in it.
pub(super) fn unify_default(value: &DataType, default: &mut Operand) -> Result<DataType> {
    let given = default.data_type.clone();
    let survives = |literal: &ArrayRef| {
        let back = cast(literal, value).and_then(|there| cast(&there, &given));
        back.is_ok_and(|back| &back == literal || (value.is_floating() && back.null_count() == 0))
    };
    let result = if value.is_null() {
        given.clone()
    } else if given == *value || given.is_null() || default.literal().is_some_and(survives) {
        value.clone()
    } else if value.is_numeric() && given.is_numeric() {
        common_number_type(value, &given)
    } else {
        value.clone()
    };
    // A string literal may be cast to any type. Any other default must be of the result's kind:
    // numeric, temporal or text.
    let same_kind = given.is_numeric() == result.is_numeric()
        && given.is_temporal() == result.is_temporal()
        && is_text(&given) == is_text(&result);
    let converts = (same_kind || (is_text(&given) && default.literal().is_some()))
        && can_cast_types(&given, &result);
    let need = format!("the default must fit the value's type {}", type_name(value));
    default.require(given.is_null() || given == result || converts, need)?;
    if default.literal().is_some_and(|literal| is_finer_time(literal, &result)) {
        let cause = format!("the default has a finer time than Arrow's {value} holds");
        return Err(Error::invalid_window(cause));
    }
    if let Source::Literal(literal) = &mut default.source {
        *literal = match given {
            DataType::Null => arrow_array::new_null_array(&result, 1),
            _ => cast_strictly(literal, &result).map_err(Error::before_data)?,
        };
        default.data_type = result.clone();
    }
    Ok(result)
}

/// Whether casting a time to the unit of `to` would truncate it. Time zones are ignored.
fn is_finer_time(time: &ArrayRef, to: &DataType) -> bool {
    let without_zone = |data_type: &DataType| match data_type {
        DataType::Timestamp(unit, _) => DataType::Timestamp(*unit, None),
        other => other.clone(),
    };
    let from = without_zone(time.data_type());
    let to = without_zone(to);
    let is_cut = |time: ArrayRef| {
        let back = cast(&time, &to).and_then(|there| cast(&there, &from));
        back.is_ok_and(|back| back.null_count() == 0 && back != time)
    };
    from.is_temporal() && to.is_temporal() && cast(time, &from).is_ok_and(is_cut)
}

/// A column of defaults in the result's type.
pub(crate) fn convert_default(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Null => Ok(arrow_array::new_null_array(to, array.len())),
        given if given == to => Ok(array.clone()),
        _ => cast_strictly(array, to),
    }
}
