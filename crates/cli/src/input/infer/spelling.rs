//! What one value spells.

use arrow_array::types::{Float64Type, Int64Type, Time64NanosecondType};
use arrow_cast::parse::Parser;
use arrow_schema::DECIMAL128_MAX_PRECISION;

use super::dates::{self, DayOrder, Moment};
use super::{lookalikes, numbers};
use crate::flags::DecimalMark;
use crate::input::scan::OPEN_END_MICROS;

/// Values of one family can share a column's type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Boolean,
    Number,
    /// A date, or a timestamp without a zone.
    Local,
    /// The same, but starting with a day and a month in digits, in either order.
    Regional,
    /// A timestamp with a zone.
    Instant,
    Time,
    /// A number or a date in a spelling that isn't read, such as `$12` or `31/01/25`.
    Lookalike,
    /// What people and spreadsheets write for a missing value.
    Placeholder,
    #[default]
    Text,
}

impl Family {
    pub fn is_date(self) -> bool {
        matches!(self, Self::Local | Self::Regional | Self::Instant)
    }

    /// Whether text order would be the wrong one.
    pub fn is_quantity(self) -> bool {
        (Self::Number..=Self::Lookalike).contains(&self)
    }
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

#[derive(Clone, Copy, Default)]
pub struct Spelling {
    pub family: Family,
    /// Under each of two conventions, if it allows the value. For numbers those are a decimal point
    /// and a decimal comma, and for dates the day first and the month first.
    pub details: [Option<Detail>; 2],
    /// Whether the conventions make different values of it.
    pub is_ambiguous: bool,
    /// Whether it is a number that Arrow can't read as it stands.
    pub needs_rewriting: bool,
    /// Whether it is a number too large for a float, or a date too far for nanoseconds.
    pub is_out_of_range: bool,
    /// Whether it is the last instant of 9999, which databases write for a period without an end.
    pub is_open_end: bool,
}

impl Spelling {
    fn new(family: Family, detail: Detail) -> Self {
        Self { family, details: [Some(detail); 2], ..Self::default() }
    }

    pub fn of_moment(moment: Moment) -> Self {
        let detail = match (moment.has_time, moment.nanoseconds.is_multiple_of(1000)) {
            (false, _) => Detail::Whole,
            (true, true) => Detail::Long,
            (true, false) => Detail::Fine,
        };
        let family = if moment.has_zone { Family::Instant } else { Family::Local };
        Self {
            is_out_of_range: moment.ticks(1_000_000_000).is_none(),
            is_open_end: moment.ticks(1_000_000) == Some(OPEN_END_MICROS),
            ..Self::new(family, detail)
        }
    }
}

const PLACEHOLDERS: &[&str] =
    &["na", "n/a", "n.a.", "<na>", "nat", "null", "none", "nil", "\\n", "-", "--", "?", "."];

pub fn family_of(value: &str) -> Family {
    classify(value, &[]).family
}

/// `date_formats` are the user's. With them, no day and month are read in any other order.
pub fn classify(value: &str, date_formats: &[String]) -> Spelling {
    let is = |word: &&str| value.eq_ignore_ascii_case(word);
    let plain = |family| Spelling::new(family, Detail::Whole);
    if let Some(spelling) = plain_number(value) {
        return spelling;
    }
    if value.bytes().any(|byte| byte.is_ascii_digit()) {
        let moment = dates::with_formats(value, date_formats).or_else(|| dates::unambiguous(value));
        let spelling = moment
            .map(Spelling::of_moment)
            .or_else(|| time(value))
            .or_else(|| lookalikes::is_address(value).then(|| plain(Family::Text)))
            .or_else(|| rewritten_number(value))
            .or_else(|| date_formats.is_empty().then(|| regional_date(value)).flatten());
        if let Some(spelling) = spelling {
            let is_time = spelling.family.is_date() || spelling.family == Family::Time;
            let is_cut = is_time && is_finer_than_nanoseconds(value);
            return if is_cut { plain(Family::Lookalike) } else { spelling };
        }
    }
    plain(if ["true", "false"].iter().any(is) {
        Family::Boolean
    } else if PLACEHOLDERS.iter().any(is) || is_spreadsheet_error(value) {
        Family::Placeholder
    } else if lookalikes::resembles_number_or_date(value) {
        Family::Lookalike
    } else {
        Family::Text
    })
}

/// The sign of `infinity` or `-inf`, which is a date as well as a number.
pub fn infinite_sign(value: &str) -> Option<i8> {
    let word = value.strip_prefix(['-', '+']).unwrap_or(value);
    let is_infinite = ["inf", "infinity"].iter().any(|name| word.eq_ignore_ascii_case(name));
    is_infinite.then(|| if value.starts_with('-') { -1 } else { 1 })
}

/// A number that Arrow reads.
fn plain_number(value: &str) -> Option<Spelling> {
    let digits = value.strip_prefix(['-', '+']).unwrap_or(value);
    if numbers::is_digits(digits) {
        return Some(match Int64Type::parse(value) {
            Some(_) => Spelling::new(Family::Number, Detail::Whole),
            None if digits.len() <= DECIMAL128_MAX_PRECISION.into() => {
                Spelling::new(Family::Number, Detail::Long)
            }
            None => Spelling::new(Family::Lookalike, Detail::Whole),
        });
    }
    let float = Float64Type::parse(value)?;
    let mut spelling = Spelling::new(Family::Number, Detail::Fine);
    spelling.is_out_of_range = float.is_infinite() && infinite_sign(value).is_none();
    if let Some((_, fraction)) = value.split_once('.') {
        // Beside decimal commas, `1.250` is a whole number.
        spelling.is_ambiguous =
            fraction.len() == 3 && numbers::plain(value, DecimalMark::Comma).is_some();
        spelling.details[1] = spelling.is_ambiguous.then_some(Detail::Whole);
    }
    Some(spelling)
}

fn rewritten_number(value: &str) -> Option<Spelling> {
    let texts = [DecimalMark::Point, DecimalMark::Comma].map(|mark| numbers::plain(value, mark));
    let readings = texts.each_ref().map(|text| plain_number(text.as_deref()?));
    let spelling = either(readings, texts[0] != texts[1])?;
    Some(Spelling { needs_rewriting: true, ..spelling })
}

fn regional_date(value: &str) -> Option<Spelling> {
    let moments = [DayOrder::DayFirst, DayOrder::MonthFirst].map(|it| dates::in_order(value, it));
    let readings = moments.map(|moment| moment.map(Spelling::of_moment));
    Some(Spelling { family: Family::Regional, ..either(readings, moments[0] != moments[1])? })
}

/// Joins what the two conventions make of a value.
fn either(readings: [Option<Spelling>; 2], differ: bool) -> Option<Spelling> {
    Some(Spelling {
        details: readings.map(|reading| reading?.details[0]),
        is_ambiguous: differ && readings.iter().all(Option::is_some),
        ..readings[0].or(readings[1])?
    })
}

fn time(value: &str) -> Option<Spelling> {
    let is_time = value.starts_with(|first: char| first.is_ascii_digit())
        && Time64NanosecondType::parse(value).is_some();
    is_time.then(|| Spelling::new(Family::Time, Detail::Fine))
}

/// Whether a time has digits that its parsers would drop.
fn is_finer_than_nanoseconds(value: &str) -> bool {
    let Some((_, fraction)) = value.rsplit_once('.') else { return false };
    fraction.bytes().take_while(u8::is_ascii_digit).skip(9).any(|digit| digit != b'0')
}

/// Such as `#N/A`, `#DIV/0!` or `#NAME?`.
fn is_spreadsheet_error(value: &str) -> bool {
    value.starts_with('#') && (value.ends_with(['!', '?']) || value == "#N/A")
}
