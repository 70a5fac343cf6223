//! What one CSV value spells.

use std::borrow::Cow;

use arrow_array::types::{Date32Type, Float64Type, Int64Type, Time64NanosecondType};
use arrow_cast::parse::{Parser, string_to_datetime};
use arrow_schema::DECIMAL128_MAX_PRECISION;
use chrono::{FixedOffset, Utc};

/// Values of one family can share a column's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Boolean,
    Number,
    /// A date, or a timestamp without a zone.
    Local,
    /// A timestamp with a zone.
    Instant,
    Time,
    /// A number or a date in a spelling that isn't read, such as `1,5` or `31/01/2025`.
    Lookalike,
    /// What people and spreadsheets write for a missing value.
    Placeholder,
    Text,
}

/// Within a family, a column's type is the one that its greatest detail needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Int64, or a date.
    #[default]
    Whole,
    /// A longer integer, or microseconds.
    Long,
    /// A float, or nanoseconds.
    Fine,
}

const PLACEHOLDERS: &[&str] =
    &["na", "n/a", "n.a.", "null", "none", "nil", "\\n", "-", "--", "?", "."];

const CALENDAR_WORDS: &[&str] = &[
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

/// The short words in dates and times: `3rd of`, `9 PM`, `2025-W03`, `2025年3月`.
const CALENDAR_MARKS: &[&str] = &[
    "am", "pm", "t", "z", "utc", "gmt", "st", "nd", "rd", "th", "of", "at", "w", "q", "年", "月",
    "日",
];

pub fn classify(value: &str) -> (Family, Detail) {
    let plain = |family| (family, Detail::Whole);
    let is = |word: &&str| value.eq_ignore_ascii_case(word);
    let digits = value.strip_prefix(['-', '+']).unwrap_or(value);
    if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        match Int64Type::parse(value) {
            Some(_) => plain(Family::Number),
            None if digits.len() <= DECIMAL128_MAX_PRECISION.into() => {
                (Family::Number, Detail::Long)
            }
            None => plain(Family::Lookalike),
        }
    } else if Float64Type::parse(value).is_some() {
        (Family::Number, Detail::Fine)
    } else if let Some(class) = classify_temporal(value) {
        class
    } else if ["true", "false"].iter().any(is) {
        plain(Family::Boolean)
    } else if PLACEHOLDERS.iter().any(is) || is_spreadsheet_error(value) {
        plain(Family::Placeholder)
    } else if resembles_number_or_date(value) {
        plain(Family::Lookalike)
    } else {
        plain(Family::Text)
    }
}

fn classify_temporal(value: &str) -> Option<(Family, Detail)> {
    if !value.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    if value.as_bytes().get(4) != Some(&b'-') {
        return Time64NanosecondType::parse(value).map(|_| (Family::Time, Detail::Fine));
    }
    if value.len() <= "2025-03-31".len() {
        return Date32Type::parse(value).map(|_| (Family::Local, Detail::Whole));
    }
    let value = with_seconds(value);
    let instant = string_to_datetime(&Utc, &value).ok()?;
    // Only a value that names its zone is the same instant wherever it is read.
    let elsewhere = string_to_datetime(&FixedOffset::east_opt(3600)?, &value).ok()?;
    let family = if elsewhere == instant { Family::Instant } else { Family::Local };
    let is_micros = instant.timestamp_subsec_nanos().is_multiple_of(1000);
    Some((family, if is_micros { Detail::Long } else { Detail::Fine }))
}

/// Arrow reads no timestamp that ends with its minutes.
pub fn with_seconds(timestamp: &str) -> Cow<'_, str> {
    let ends_early = timestamp.len() == "2025-03-31 14:30".len() && timestamp.contains(':');
    if ends_early { format!("{timestamp}:00").into() } else { timestamp.into() }
}

/// Such as `#N/A`, `#DIV/0!` or `#NAME?`.
fn is_spreadsheet_error(value: &str) -> bool {
    value.starts_with('#') && (value.ends_with(['!', '?']) || value == "#N/A")
}

/// Digits among signs and the calendar's words, or with one short unit: `12 kg`, `USD 5`.
fn resembles_number_or_date(value: &str) -> bool {
    if !value.chars().any(char::is_numeric) {
        return false;
    }
    let is_calendar = |word: &str| {
        let word = word.to_lowercase();
        CALENDAR_MARKS.contains(&word.as_str())
            || (word.len() >= 3 && CALENDAR_WORDS.iter().any(|name| name.starts_with(&word)))
    };
    let words = value.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty());
    let mut others = words.filter(|word| !is_calendar(word));
    match (others.next(), others.next()) {
        // `T1` and `Q7` are labels.
        (None, _) => {
            !value.starts_with(char::is_alphabetic) || !value.chars().all(char::is_alphanumeric)
        }
        (Some(unit), None) if unit.chars().count() <= 4 => {
            let is_currency = unit.len() == 3 && unit.bytes().all(|byte| byte.is_ascii_uppercase());
            let leads = value.strip_prefix(unit).is_some_and(|rest| {
                rest.starts_with('$') || (is_currency && rest.starts_with(char::is_whitespace))
            });
            // A day and a year around a month in another language: `31 Mär 2025`.
            leads || !value.starts_with(char::is_alphabetic)
        }
        _ => false,
    }
}

/// Whether a number would lose something of its spelling that a code needs: `007`, `+4930123`.
pub fn is_code(number: &str) -> bool {
    matches!(number.as_bytes(), [b'0', b'0'..=b'9', ..] | [b'+', ..])
}

/// Whether a number's point could also be one between thousands, as in `1.250`.
pub fn point_may_group(number: &str) -> bool {
    let parts = number.trim_start_matches('-').split_once('.');
    parts.is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3
    })
}

pub fn is_total(label: &str) -> bool {
    let label = label.trim_end_matches(':');
    ["total", "totals", "grand total", "sum"].iter().any(|word| label.eq_ignore_ascii_case(word))
}
