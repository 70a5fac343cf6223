//! Dates and timestamps, in the spellings that are read.

use arrow_array::timezone::Tz;
use arrow_array::types::Date32Type;
use arrow_cast::parse::{Parser, string_to_datetime};
use chrono::format::{Parsed, StrftimeItems, parse_and_remainder};
use chrono::{Datelike, FixedOffset, NaiveDateTime, NaiveTime, TimeZone, Utc};

pub const DAY_SECONDS: i64 = 86_400;

const YEAR_FIRST: &[&str] = &["%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%Y-%B-%d", "%Y年%m月%d日"];
const DAY_THEN_NAME: &[&str] = &["%d %B %Y", "%d-%B-%Y", "%d/%B/%Y", "%d. %B %Y", "%d %B, %Y"];
const NAME_FIRST: &[&str] = &["%B %d, %Y", "%B %d %Y", "%A, %d %B %Y", "%A, %B %d, %Y"];
const MONTHS: &[&str] = &["%Y-%m", "%Y/%m", "%B %Y", "%B-%Y", "%Y-%B", "%m/%Y"];
const TIMES: &[&str] = &["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];

/// How to read a date such as `01/02/2025`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DayOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// Since 1970, and in UTC if it has a zone.
    pub seconds: i64,
    pub nanoseconds: u32,
    pub has_time: bool,
    pub has_zone: bool,
}

impl Moment {
    fn at(time: NaiveDateTime, has_zone: bool) -> Self {
        let time = time.and_utc();
        let nanoseconds = time.timestamp_subsec_nanos();
        Self { seconds: time.timestamp(), nanoseconds, has_time: true, has_zone }
    }

    /// In units of which a second has `per_second`, if 64 bits hold it.
    pub fn ticks(self, per_second: i64) -> Option<i64> {
        let fraction = i64::from(self.nanoseconds) / (1_000_000_000 / per_second);
        (i128::from(self.seconds) * i128::from(per_second) + i128::from(fraction)).try_into().ok()
    }
}

/// Reads a value that starts with its year, or that names its month.
pub fn unambiguous(value: &str) -> Option<Moment> {
    let unsigned = value.strip_prefix(['+', '-']).unwrap_or(value);
    let digits = unsigned.bytes().take_while(u8::is_ascii_digit).count();
    match (value.as_bytes().first()?, digits) {
        // With fewer digits, a plus starts a telephone number.
        (b'+', 5..) | (b'-', 4..) | (b'0'..=b'9', 4) => {
            iso(value).or_else(|| with_formats(value, YEAR_FIRST))
        }
        (b'0'..=b'9', 1..=2) if value.contains(char::is_alphabetic) => {
            with_formats(value, DAY_THEN_NAME)
        }
        (_, 0) if value.len() >= "May 1 2025".len() && value.contains(' ') => {
            with_formats(value, NAME_FIRST)
        }
        _ => None,
    }
}

/// Reads a value that starts with a day and a month in digits.
pub fn in_order(value: &str, order: DayOrder) -> Option<Moment> {
    let formats = match order {
        DayOrder::DayFirst => ["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y"],
        DayOrder::MonthFirst => ["%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y"],
    };
    let separator = value.chars().find(|letter| !letter.is_ascii_digit())?;
    let format = formats["/.-".find(separator)?];
    with_format(value, format).filter(|moment| !moment.has_zone)
}

/// Reads a year and a month as that month's first day.
pub fn month(value: &str) -> Option<Moment> {
    with_formats(value, MONTHS).filter(|moment| !moment.has_time)
}

/// Reads a value with the first of chrono's formats that fits. A time may follow a date.
pub fn with_formats(value: &str, formats: &[impl AsRef<str>]) -> Option<Moment> {
    formats.iter().find_map(|format| with_format(value, format.as_ref()))
}

/// Arrow's parser is much the quicker, for the spelling that most files have.
fn iso(value: &str) -> Option<Moment> {
    if !value.get(4..)?.contains('-') {
        return None;
    }
    let is_date = value.len() <= "2025-03-31".len() || value.starts_with(['+', '-']);
    if is_date {
        let seconds = i64::from(Date32Type::parse(value)?) * DAY_SECONDS;
        return Some(Moment { seconds, nanoseconds: 0, has_time: false, has_zone: false });
    }
    let instant = string_to_datetime(&Utc, value).ok()?;
    // Only a value that names its zone is the same instant wherever it is read.
    let may_have_zone = value
        .bytes()
        .skip("2025-03-31 14:30".len())
        .any(|byte| !matches!(byte, b'0'..=b'9' | b':' | b'.'));
    let has_zone =
        may_have_zone && string_to_datetime(&FixedOffset::east_opt(3600)?, value).ok()? == instant;
    Some(Moment::at(instant.naive_utc(), has_zone))
}

fn with_format(value: &str, format: &str) -> Option<Moment> {
    let mut parsed = Parsed::new();
    let rest = parse_and_remainder(&mut parsed, value, StrftimeItems::new(format)).ok()?;
    // A month stands for its first day.
    if parsed.day().is_none() && parsed.month().is_some() {
        parsed.set_day(1).ok()?;
    }
    let date = parsed.to_naive_date().ok()?;
    // chrono would take the 25 of `31/03/25` for the year 25.
    if (0..1000).contains(&date.year()) && !value.contains(&format!("{:04}", date.year())) {
        return None;
    }
    let (time, zone) = if parsed.hour_mod_12().is_some() {
        if parsed.minute().is_none() {
            parsed.set_minute(0).ok()?;
        }
        (parsed.to_naive_time().ok()?, rest)
    } else if rest.is_empty() {
        return Some(Moment { has_time: false, ..Moment::at(date.into(), false) });
    } else {
        let rest = rest.strip_prefix([' ', ',', 'T', ':'])?.trim_start();
        TIMES.iter().find_map(|format| NaiveTime::parse_and_remainder(rest, format).ok())?
    };
    let local = date.and_time(time);
    let instant = match (parsed.offset(), zone.trim_start()) {
        (None, "") => return Some(Moment::at(local, false)),
        (None, "Z") => local,
        (None, zone) => zone.parse::<Tz>().ok()?.from_local_datetime(&local).single()?.naive_utc(),
        (Some(offset), "") => local.checked_sub_offset(FixedOffset::east_opt(offset)?)?,
        (Some(_), _) => return None,
    };
    Some(Moment::at(instant, true))
}
