//! Calendar arithmetic without limits. Instants are nanoseconds since 1970.

use arrow_array::timezone::Tz;
use chrono::{DateTime, Offset, TimeZone};

use crate::model::types::NANOS_PER_DAY;

const NANOS_PER_SECOND: i128 = 1_000_000_000;
/// The Gregorian calendar repeats after 400 years, which have this many days.
const DAYS_PER_CYCLE: i128 = 146_097;

#[derive(Clone, Copy, PartialEq, Default)]
pub(super) struct Span {
    pub months: i128,
    pub days: i128,
    pub nanos: i128,
}

impl Span {
    /// The same span, with a day for each full 24 hours.
    pub fn carried(self) -> Self {
        let days = self.days + self.nanos / NANOS_PER_DAY;
        Self { days, nanos: self.nanos % NANOS_PER_DAY, ..self }
    }

    /// Adds the span to an instant, or subtracts it if `sign` is -1.
    pub fn apply(self, sign: i128, mut instant: i128, zone: Option<Tz>, local_days: bool) -> i128 {
        let to_local = |instant| instant + utc_offset(instant, zone);
        if self.months != 0 {
            instant = from_local(add_months(to_local(instant), sign * self.months), zone);
        }
        let days = sign * self.days * NANOS_PER_DAY;
        if days != 0 && local_days {
            instant = from_local(to_local(instant) + days, zone);
        } else {
            instant += days;
        }
        instant + sign * self.nanos
    }
}

pub(super) fn utc_offset(instant: i128, zone: Option<Tz>) -> i128 {
    // No zone's rules change further away than this.
    let seconds = instant.div_euclid(NANOS_PER_SECOND).clamp(-1 << 40, 1 << 40) as i64;
    let utc = DateTime::from_timestamp(seconds, 0).expect("within range").naive_utc();
    let offset = zone.map_or(0, |zone| zone.offset_from_utc_datetime(&utc).fix().local_minus_utc());
    i128::from(offset) * NANOS_PER_SECOND
}

/// A repeated local time is the later instant. A skipped one takes the offset before the change.
pub(super) fn from_local(local: i128, zone: Option<Tz>) -> i128 {
    let [before, after] =
        [-2, 2].map(|days| local - utc_offset(local + days * NANOS_PER_DAY, zone));
    let shows_it = |instant: &i128| instant + utc_offset(*instant, zone) == local;
    [before, after].into_iter().filter(shows_it).max().unwrap_or(before)
}

fn add_months(local: i128, months: i128) -> i128 {
    let days = local.div_euclid(NANOS_PER_DAY);
    let time = local.rem_euclid(NANOS_PER_DAY);
    let mut month = (days * 4800).div_euclid(DAYS_PER_CYCLE) + 2;
    while first_day(month) > days {
        month -= 1;
    }
    let day_of_month = days - first_day(month);
    let month = month + months;
    (first_day(month) + day_of_month).min(first_day(month + 1) - 1) * NANOS_PER_DAY + time
}

/// The day on which a month starts. Both count from January 1970.
fn first_day(month: i128) -> i128 {
    let year = 1970 + month.div_euclid(12);
    let month = month.rem_euclid(12) as usize;
    let leap_years_to =
        |year: i128| year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    let february = 28 + leap_years_to(year) - leap_years_to(year - 1);
    let lengths = [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let leap_days = leap_years_to(year - 1) - leap_years_to(1969);
    (year - 1970) * 365 + leap_days + lengths[..month].iter().sum::<i128>()
}
