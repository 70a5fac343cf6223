//! Moves instants by months and days, in a time zone, with no limit on the year.

use arrow_array::timezone::Tz;
use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, Offset, TimeZone};

const DAY: i128 = 86_400;
pub const HOUR: i64 = 3_600;
/// The Gregorian calendar repeats after this many months and days.
const CYCLE: (i64, i128) = (400 * 12, 146_097);

/// Follows PostgreSQL: months first, then days, each by way of local time.
pub struct Calendar {
    zone: Option<Tz>,
}

impl Calendar {
    pub fn new(zone: Option<Tz>) -> Self {
        Self { zone }
    }

    /// The seconds that an instant moves. It is given in seconds since 1970.
    pub fn shift(&self, instant: i128, months: i64, days: i64) -> i128 {
        self.steps(instant, months, days).iter().map(|step| step.0).sum()
    }

    /// Whether all of the hour that starts at an instant moves as that does. No offset and no date
    /// changes twice in an hour, so its two ends tell.
    pub fn moves_an_hour_alike(&self, instant: i128, months: i64, days: i64) -> bool {
        self.steps(instant, months, days)
            == self.steps(instant + i128::from(HOUR) - 1, months, days)
    }

    fn steps(&self, instant: i128, months: i64, days: i64) -> [(i128, i128, i128); 2] {
        let first = if months == 0 { (0, 0, 0) } else { self.step(instant, months, 0) };
        [first, if days == 0 { (0, 0, 0) } else { self.step(instant + first.0, 0, days) }]
    }

    /// The seconds that the instant moves, and the offset and local date that this follows from.
    fn step(&self, instant: i128, months: i64, days: i64) -> (i128, i128, i128) {
        let offset = self.offset_at(instant);
        let date = (instant + offset).div_euclid(DAY);
        let local = instant + offset + (add_months(date, months) - date + i128::from(days)) * DAY;
        (local - self.offset_of_local(local) - instant, offset, date)
    }

    fn offset_at(&self, instant: i128) -> i128 {
        self.zone.map_or(0, |zone| {
            zone.offset_from_utc_datetime(&clock(instant)).fix().local_minus_utc().into()
        })
    }

    /// A repeated local time is its later instant. A skipped one takes the offset before the gap.
    fn offset_of_local(&self, local: i128) -> i128 {
        let Some(zone) = self.zone else { return 0 };
        match zone.offset_from_local_datetime(&clock(local)).latest() {
            Some(offset) => offset.fix().local_minus_utc().into(),
            None => self.offset_at(local - DAY),
        }
    }
}

/// No zone changes its offset anywhere near the years that this cuts off.
fn clock(seconds: i128) -> NaiveDateTime {
    let seconds = seconds.clamp(-1 << 42, 1 << 42) as i64;
    DateTime::from_timestamp(seconds, 0).unwrap_or_default().naive_utc()
}

/// Moves a date, in days since 1970, and clamps it to the end of its new month.
fn add_months(date: i128, months: i64) -> i128 {
    if months == 0 {
        return date;
    }
    let from = NaiveDate::default() + chrono::Days::new(date.rem_euclid(CYCLE.1) as u64);
    let to = from + Months::new(months.rem_euclid(CYCLE.0) as u32);
    date + i128::from(to.num_days_from_ce() - from.num_days_from_ce())
        + i128::from(months.div_euclid(CYCLE.0)) * CYCLE.1
}
