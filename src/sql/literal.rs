//! Literals.

use std::sync::Arc;

use arrow_array::types::{Date32Type, Time64NanosecondType};
use arrow_array::{
    Array, ArrayRef, BooleanArray, Date32Array, Decimal128Array, Decimal256Array, Float64Array,
    Int64Array, IntervalMonthDayNanoArray, ListArray, NullArray, StringArray,
    Time64NanosecondArray, TimestampMicrosecondArray, TimestampNanosecondArray,
};
use arrow_buffer::{OffsetBuffer, i256};
use arrow_cast::parse::{Parser, string_to_datetime};
use arrow_schema::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, Field};
use chrono::{FixedOffset, Utc};
use sqlparser::tokenizer::Token;

use super::error::{Result, excerpt};
use super::interval;
use super::tokens::{MAX_ITEMS, Tokens};
use crate::spec::{cast_strictly, common_number_type};

/// A string where a distance is wanted, as the number or the interval that it spells.
pub(super) fn distance(text: &str) -> Option<ArrayRef> {
    let text = text.trim();
    match text.parse::<f64>() {
        Ok(float) if float.is_finite() => number(text.trim_start_matches('+')),
        Ok(float) => Some(Arc::new(Float64Array::from(vec![float]))),
        Err(_) => Some(Arc::new(IntervalMonthDayNanoArray::from(vec![interval::from_text(text)?]))),
    }
}

/// A list of numbers, if one comes next: `[1, 2]`, `ARRAY[1, 2]` or `array(1, 2)`.
pub(super) fn list(tokens: &mut Tokens) -> Result<Option<ArrayRef>> {
    let start = tokens.span().start;
    let has_word = matches!(tokens.peek(1), Token::LBracket | Token::LParen) && tokens.eat("ARRAY");
    let closing = if tokens.eat_token(&Token::LBracket) {
        Token::RBracket
    } else if has_word && tokens.eat_token(&Token::LParen) {
        Token::RParen
    } else {
        return Ok(None);
    };
    let items = tokens.list(MAX_ITEMS, |tokens| {
        let start = tokens.span().start;
        let item = literal(tokens)?.filter(|item| item.data_type().is_numeric());
        item.ok_or_else(|| tokens.error_from(start, "a list holds only numbers"))
    })?;
    tokens.expect_token(&closing)?;
    let cause = "no type holds all the numbers of this list";
    list_of(&items).map(Some).ok_or_else(|| tokens.error_from(start, cause))
}

/// One list of these numbers, in a type that holds them all.
fn list_of(items: &[ArrayRef]) -> Option<ArrayRef> {
    let types = items.iter().map(|item| item.data_type().clone());
    let common = types.reduce(|a, b| common_number_type(&a, &b))?;
    let items: Vec<_> =
        items.iter().map(|item| cast_strictly(item, &common).ok()).collect::<Option<_>>()?;
    let values =
        arrow_select::concat::concat(&items.iter().map(AsRef::as_ref).collect::<Vec<_>>()).ok()?;
    let field = Arc::new(Field::new_list_field(common, true));
    Some(Arc::new(ListArray::new(field, OffsetBuffer::from_lengths([values.len()]), values, None)))
}

/// The literal that comes next, if one does.
pub(super) fn literal(tokens: &mut Tokens) -> Result<Option<ArrayRef>> {
    let start = tokens.span().start;
    if let Some(text) = tokens.string() {
        return Ok(Some(Arc::new(StringArray::from(vec![text]))));
    }
    if let Some(truth) = tokens.choose(&[("TRUE", true), ("FALSE", false)]) {
        return Ok(Some(Arc::new(BooleanArray::from(vec![truth]))));
    }
    if tokens.eat("NULL") {
        return Ok(Some(Arc::new(NullArray::new(1))));
    }
    if let Some(value) = interval::parse(tokens)? {
        return Ok(Some(Arc::new(IntervalMonthDayNanoArray::from(vec![value]))));
    }
    if let Some(digits) = tokens.signed_number() {
        let cause = "this number is out of range: the limit is 76 digits, or the range of DOUBLE";
        return number(&digits).map(Some).ok_or_else(|| tokens.error_from(start, cause));
    }
    temporal(tokens)
}

fn number(text: &str) -> Option<ArrayRef> {
    if let Ok(whole) = text.parse::<i64>() {
        return Some(Arc::new(Int64Array::from(vec![whole])));
    }
    if text.contains(['e', 'E']) {
        let value = text.parse::<f64>().ok().filter(|value| value.is_finite())?;
        return Some(Arc::new(Float64Array::from(vec![value])));
    }
    let unsigned = text.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let whole = whole.trim_start_matches('0');
    let precision = u8::try_from((whole.len() + fraction.len()).max(1)).ok()?;
    if precision > DECIMAL256_MAX_PRECISION {
        return None;
    }
    let magnitude = i256::from_string(&format!("0{whole}{fraction}"))?;
    let digits = if text.starts_with('-') { magnitude.wrapping_neg() } else { magnitude };
    let scale = fraction.len() as i8;
    Some(if precision <= DECIMAL128_MAX_PRECISION {
        let value = Decimal128Array::from(vec![digits.as_i128()]);
        Arc::new(value.with_precision_and_scale(precision, scale).ok()?)
    } else {
        let value = Decimal256Array::from(vec![digits]);
        Arc::new(value.with_precision_and_scale(precision, scale).ok()?)
    })
}

/// A `DATE`, `TIME` or `TIMESTAMP` literal. Without a string after it, the word is a column name.
fn temporal(tokens: &mut Tokens) -> Result<Option<ArrayRef>> {
    type Reader = fn(&str) -> Option<ArrayRef>;
    let kinds: [(&str, (Reader, &str)); 3] = [
        ("DATE", (date, "2025-03-31")),
        ("TIME", (time, "14:30:00")),
        ("TIMESTAMP", (timestamp, "2025-03-31 14:30:00")),
    ];
    let start = tokens.span().start;
    if !matches!(tokens.peek(1), Token::SingleQuotedString(_)) {
        return Ok(None);
    }
    let Some((read, example)) = tokens.choose(&kinds) else { return Ok(None) };
    let text = tokens.string().unwrap_or_default();
    let cause = || format!("'{}' is not a valid value like '{example}'", excerpt(&text));
    read(&text).map(Some).ok_or_else(|| tokens.error_from(start, cause()))
}

fn date(text: &str) -> Option<ArrayRef> {
    Some(Arc::new(Date32Array::from(vec![Date32Type::parse(text)?])))
}

fn time(text: &str) -> Option<ArrayRef> {
    // Arrow would take a bare number as nanoseconds.
    let nanos = Time64NanosecondType::parse(text).filter(|_| text.contains(':'))?;
    Some(Arc::new(Time64NanosecondArray::from(vec![nanos])))
}

/// Uses microseconds, whose range covers every year, unless the text has nanosecond digits.
fn timestamp(text: &str) -> Option<ArrayRef> {
    let instant = string_to_datetime(&Utc, text).ok()?;
    let names_its_zone = string_to_datetime(&FixedOffset::east_opt(3600)?, text).ok()? == instant;
    let zone = names_its_zone.then_some("+00:00");
    Some(if instant.timestamp_subsec_nanos().is_multiple_of(1000) {
        let micros = instant.timestamp_micros();
        Arc::new(TimestampMicrosecondArray::from(vec![micros]).with_timezone_opt(zone))
    } else {
        let nanos = instant.timestamp_nanos_opt()?;
        Arc::new(TimestampNanosecondArray::from(vec![nanos]).with_timezone_opt(zone))
    })
}
