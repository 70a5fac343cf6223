//! Interval literals. Every spelling is rewritten as amounts with units, which Arrow reads.

use arrow_buffer::IntervalMonthDayNano;
use arrow_cast::parse::{IntervalUnit, parse_interval_month_day_nano};
use sqlparser::tokenizer::Token;

use super::error::Result;
use super::tokens::Tokens;

const CALENDAR_FIELDS: &[&str] = &["year", "month"];
const CLOCK_FIELDS: &[&str] = &["day", "hour", "minute", "second"];

/// The interval that comes next, if one does. Without an amount after it, `interval` is a column.
pub(super) fn parse(tokens: &mut Tokens) -> Result<Option<IntervalMonthDayNano>> {
    use Token::*;
    let start = tokens.span().start;
    let has_amount = match (tokens.peek(1), tokens.peek(2)) {
        (SingleQuotedString(_) | Number(..), _) | (Plus | Minus, SingleQuotedString(_)) => true,
        (Plus | Minus, Number(..)) => {
            tokens.word(3).is_some_and(|word| word.parse::<IntervalUnit>().is_ok())
        }
        _ => false,
    };
    if !(has_amount && tokens.eat("INTERVAL")) {
        return Ok(None);
    }
    let is_negated = matches!(tokens.peek(1), SingleQuotedString(_))
        && !tokens.eat_token(&Plus)
        && tokens.eat_token(&Minus);
    let value = spell_out(tokens)
        .and_then(|text| parse_interval_month_day_nano(&text).ok())
        .and_then(|value| if is_negated { value.checked_neg() } else { Some(value) });
    let cause = "this interval is malformed or too large; write it like INTERVAL '3' DAY, \
                 INTERVAL '1 day 2 hours' or INTERVAL '1 02:30' DAY TO MINUTE";
    value.map(Some).ok_or_else(|| tokens.error_from(start, cause))
}

/// Parses a string as if it followed `INTERVAL`.
pub(super) fn from_text(text: &str) -> Option<IntervalMonthDayNano> {
    parse_interval_month_day_nano(&free_text(text)?).ok()
}

/// Consumes the rest of an `INTERVAL` literal, and returns text such as `1 day 2 hour`.
fn spell_out(tokens: &mut Tokens) -> Option<String> {
    let mut parts = Vec::new();
    while let Some(amount) = tokens.string().or_else(|| tokens.signed_number()) {
        let amount = amount.trim();
        parts.push(match unit(tokens) {
            Some(first) if tokens.eat("TO") => fields(amount, &first, &unit(tokens)?)?,
            Some(unit) => {
                let number = amount.strip_prefix('+').unwrap_or(amount);
                is_amount(number.trim_start_matches('-')).then(|| format!("{number} {unit}"))?
            }
            None => free_text(amount)?,
        });
    }
    Some(parts.join(" "))
}

/// A unit's name. A precision after it, as in `SECOND(3)`, changes nothing.
fn unit(tokens: &mut Tokens) -> Option<String> {
    let name = tokens.word(0).filter(|word| word.parse::<IntervalUnit>().is_ok())?.to_lowercase();
    tokens.advance();
    if let (Token::LParen, Token::Number(..), Token::RParen) =
        (tokens.peek(0), tokens.peek(1), tokens.peek(2))
    {
        (0..3).for_each(|_| tokens.advance());
    }
    Some(name)
}

/// `'1-2' YEAR TO MONTH` or `'1 02:03' DAY TO MINUTE`. The sign covers every field.
fn fields(text: &str, first: &str, last: &str) -> Option<String> {
    let (all, separators): (_, &[char]) = match first {
        "year" => (CALENDAR_FIELDS, &['-']),
        _ => (CLOCK_FIELDS, &[' ', ':']),
    };
    let position = |name| all.iter().position(|&field| field == name);
    let units = all.get(position(first)?..=position(last)?)?;
    let sign = if text.starts_with('-') { "-" } else { "" };
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let amounts: Vec<&str> = unsigned.split(separators).collect();
    if amounts.len() != units.len() || !amounts.iter().all(|amount| is_amount(amount)) {
        return None;
    }
    let parts = amounts.iter().zip(units).map(|(amount, unit)| format!("{sign}{amount} {unit}"));
    Some(parts.collect::<Vec<_>>().join(" "))
}

/// `'1 day 2 hours'` or `'1 day 02:30'`. Engines disagree on an amount without a unit.
fn free_text(text: &str) -> Option<String> {
    let words = text.split_whitespace().map(|word| match word.matches(':').count() {
        0 => Some(word.to_owned()),
        1 => fields(word, "hour", "minute"),
        _ => fields(word, "hour", "second"),
    });
    let text = words.collect::<Option<Vec<_>>>()?.join(" ");
    text.ends_with(char::is_alphabetic).then_some(text)
}

fn is_amount(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
}
