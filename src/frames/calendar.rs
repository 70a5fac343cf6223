//! Moves instants by months and days, in a time zone, with no limit on the year.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_array::timezone::Tz;
use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, Offset, TimeZone};

const DAY: i128 = 86_400;
pub const HOUR: i64 = 3_600;
pub const HALF_DAY: i64 = 12 * HOUR;
/// The half days of more than five years.
const CACHED_HALF_DAYS: usize = 4096;
/// The Gregorian calendar repeats every 400 years, which are this many months and days.
const CYCLE_MONTHS: i64 = 400 * 12;
const CYCLE_DAYS: i128 = 146_097;

/// Adds intervals as PostgreSQL does: first the months and then the days, each to the local time.
/// Instants are in seconds since 1970.
pub struct Calendar {
    zone: Option<Tz>,
}

/// One addition of months or of days to an instant.
#[derive(Default, PartialEq)]
struct CalendarStep {
    /// How far the instant moves.
    seconds: i128,
    /// The zone's offset from UTC before the move.
    offset: i128,
    /// The days that its months have.
    days_in_months: i128,
}

impl Calendar {
    pub fn new(zone: Option<Tz>) -> Self {
        Self { zone }
    }

    /// The number of seconds by which adding `months` and `days` moves an instant.
    pub fn shift(&self, instant: i128, months: i64, days: i64) -> i128 {
        self.steps(instant, months, days).iter().map(|step| step.seconds).sum()
    }

    /// Like `shift`, but also returns an instant up to which the shift stays the same: a later
    /// instant, or an earlier one if `is_backward`.
    ///
    /// As in [`Self::half_day_shift`], it is enough to compare both ends of the span. Nearly all
    /// changes are on the hour, so the hour's end is tried first.
    pub fn steady_shift(
        &self,
        instant: i128,
        months: i64,
        days: i64,
        is_backward: bool,
    ) -> (i128, i128) {
        let steps = self.steps(instant, months, days);
        let mut ends = [HOUR, HOUR / 4, HOUR / 60].map(i128::from).into_iter().map(|length| {
            let start = instant - instant.rem_euclid(length);
            if is_backward { start } else { start + length - 1 }
        });
        let end = ends.find(|&end| self.steps(end, months, days) == steps);
        (steps.iter().map(|step| step.seconds).sum(), end.unwrap_or(instant))
    }

    /// The shift of all instants in one of the half days since 1970, if they have one and the same.
    ///
    /// Neither a zone's offset nor the date changes twice within that time, so it is enough to
    /// compare both ends.
    fn half_day_shift(&self, half_day: i32, months: i64, days: i64) -> Option<i128> {
        let first = i128::from(half_day) * i128::from(HALF_DAY);
        let steps = self.steps(first, months, days);
        let is_steady = self.steps(first + i128::from(HALF_DAY) - 1, months, days) == steps;
        is_steady.then(|| steps.iter().map(|step| step.seconds).sum())
    }

    fn steps(&self, instant: i128, months: i64, days: i64) -> [CalendarStep; 2] {
        let by_months =
            if months == 0 { CalendarStep::default() } else { self.step(instant, months, 0) };
        let instant = instant + by_months.seconds;
        let by_days = if days == 0 { CalendarStep::default() } else { self.step(instant, 0, days) };
        [by_months, by_days]
    }

    fn step(&self, instant: i128, months: i64, days: i64) -> CalendarStep {
        let offset = self.offset_at(instant);
        let date = (instant + offset).div_euclid(DAY);
        let days_in_months = add_months(date, months) - date;
        let local = instant + offset + (days_in_months + i128::from(days)) * DAY;
        CalendarStep {
            seconds: local - self.offset_of_local(local) - instant,
            offset,
            days_in_months,
        }
    }

    /// The offset from UTC at an instant, in seconds.
    pub fn offset_at(&self, instant: i128) -> i128 {
        self.zone.map_or(0, |zone| {
            zone.offset_from_utc_datetime(&clock(instant)).fix().local_minus_utc().into()
        })
    }

    /// The offset from UTC at a local time. A time that occurs twice is read as the later one. A
    /// time that the clocks skip takes the offset from before the gap.
    pub fn offset_of_local(&self, local: i128) -> i128 {
        let Some(zone) = self.zone else { return 0 };
        match zone.offset_from_local_datetime(&clock(local)).latest() {
            Some(offset) => offset.fix().local_minus_utc().into(),
            None => self.offset_at(local - DAY),
        }
    }
}

/// A direct-mapped cache of one interval's shift for each half day, which all threads share. Each
/// partition goes through the same days again, and a look-up in a time zone costs as much as 50
/// rows.
#[derive(Debug, Default)]
pub struct ShiftCache(OnceLock<Box<[AtomicU64]>>);

impl ShiftCache {
    /// An entry has the half day in its upper half, and in its lower the seconds or one of these.
    const EMPTY: i32 = i32::MIN;
    const UNSTEADY: i32 = i32::MIN + 1;

    /// As [`Calendar::half_day_shift`], but also `None` for a shift of 68 years or more. All calls
    /// must be for the same calendar, months and days.
    #[inline(always)]
    pub fn get(&self, half_day: i32, calendar: &Calendar, months: i64, days: i64) -> Option<i32> {
        let entry_of = |seconds: i32| u64::from(half_day as u32) << 32 | u64::from(seconds as u32);
        let empty = || AtomicU64::new(entry_of(Self::EMPTY));
        let entries =
            self.0.get_or_init(|| std::iter::repeat_with(empty).take(CACHED_HALF_DAYS).collect());
        let slot = &entries[half_day as usize % CACHED_HALF_DAYS];
        let entry = slot.load(Relaxed);
        let mut seconds = entry as i32;
        if entry != entry_of(seconds) || seconds == Self::EMPTY {
            let shift = calendar.half_day_shift(half_day, months, days);
            let narrow = shift.and_then(|shift| i32::try_from(shift).ok());
            seconds = narrow.unwrap_or(Self::UNSTEADY).max(Self::UNSTEADY);
            slot.store(entry_of(seconds), Relaxed);
        }
        (seconds != Self::UNSTEADY).then_some(seconds)
    }
}

/// Converts to chrono's type, clamped to about 139,000 years from 1970 so that it fits. No zone
/// changes its offset that far out, so clamping doesn't change the offset.
fn clock(seconds: i128) -> NaiveDateTime {
    let seconds = seconds.clamp(-1 << 42, 1 << 42) as i64;
    DateTime::from_timestamp(seconds, 0).unwrap_or_default().naive_utc()
}

/// Adds months to a date in days since 1970. A day that the new month lacks becomes its last day.
///
/// Whole 400-year cycles are added separately, which keeps the rest within chrono's range of years.
fn add_months(date: i128, months: i64) -> i128 {
    if months == 0 {
        return date;
    }
    let from = NaiveDate::default() + chrono::Days::new(date.rem_euclid(CYCLE_DAYS) as u64);
    let to = from + Months::new(months.rem_euclid(CYCLE_MONTHS) as u32);
    date + i128::from(to.num_days_from_ce() - from.num_days_from_ce())
        + i128::from(months.div_euclid(CYCLE_MONTHS)) * CYCLE_DAYS
}

#[cfg(test)]
mod tests {
    use super::*;

    fn instant(text: &str) -> i128 {
        DateTime::parse_from_rfc3339(text).unwrap().timestamp().into()
    }

    fn new_york() -> Calendar {
        Calendar::new(Some("America/New_York".parse().unwrap()))
    }

    #[test]
    fn add_months_matches_chrono_in_any_cycle() {
        let epoch = NaiveDate::default();
        for day in -400..800 {
            let date = epoch + chrono::TimeDelta::days(day);
            for months in [0, 1, 13, 4801] {
                let later = (date + Months::new(months) - epoch).num_days();
                let earlier = (date - Months::new(months) - epoch).num_days();
                for far in [0, CYCLE_DAYS << 40, -CYCLE_DAYS << 40] {
                    let from = far + i128::from(day);
                    assert_eq!(add_months(from, months.into()), far + i128::from(later));
                    assert_eq!(add_months(from, -i64::from(months)), far + i128::from(earlier));
                }
            }
        }
    }

    #[test]
    fn keeps_the_local_time_across_changes_of_offset() {
        for (from, months, days, to) in [
            ("2024-03-09T12:00:00-05:00", 0, 1, "2024-03-10T12:00:00-04:00"),
            ("2024-03-09T02:30:00-05:00", 0, 1, "2024-03-10T03:30:00-04:00"),
            ("2024-11-02T01:30:00-04:00", 0, 1, "2024-11-03T01:30:00-05:00"),
            ("2024-03-31T23:00:00-04:00", -1, -1, "2024-02-28T23:00:00-05:00"),
            ("2024-02-09T12:00:00-05:00", 1, 1, "2024-03-10T12:00:00-04:00"),
        ] {
            let shift = new_york().shift(instant(from), months, days);
            assert_eq!(instant(from) + shift, instant(to), "{from}");
        }
    }

    #[test]
    fn a_cached_shift_holds_for_its_whole_half_day() {
        let apia = Calendar::new(Some("Pacific/Apia".parse().unwrap()));
        for (calendar, first, months, days) in [
            (new_york(), "2024-01-20T00:00:00Z", 0, -7),
            (new_york(), "2024-01-20T00:00:00Z", 1, 1),
            (new_york(), "1883-11-01T00:00:00Z", -1, 0),
            (apia, "2011-12-01T00:00:00Z", 0, 1),
        ] {
            let cache = ShiftCache::default();
            let first = (instant(first) / i128::from(HALF_DAY)) as i32;
            // The later half days take the entries of the earlier ones, and then give them back.
            let starts = [first, first + CACHED_HALF_DAYS as i32, first];
            let mut steady = 0;
            for half_day in starts.into_iter().flat_map(|start| start..start + 120) {
                let Some(seconds) = cache.get(half_day, &calendar, months, days) else { continue };
                steady += 1;
                for second in (0..HALF_DAY).step_by(900).chain([HALF_DAY - 1]) {
                    let instant = i64::from(half_day) * HALF_DAY + second;
                    assert_eq!(calendar.shift(instant.into(), months, days), seconds.into());
                }
            }
            assert!((320..360).contains(&steady), "{steady}");
        }
    }

    #[test]
    fn a_steady_shift_holds_for_each_minute_up_to_its_end() {
        let kathmandu = Calendar::new(Some("Asia/Kathmandu".parse().unwrap()));
        for (calendar, first, months, days) in [
            (new_york(), "2024-03-09T00:00:00Z", 0, 1),
            (new_york(), "2024-01-29T00:00:00Z", 1, 0),
            (new_york(), "1883-11-17T00:00:00Z", 0, 1),
            (kathmandu, "2024-01-29T00:00:00Z", 1, 0),
        ] {
            let mut seconds = 0;
            for start in (0..150).map(|step| instant(first) + 1201 * step) {
                for is_backward in [false, true] {
                    let (shift, end) = calendar.steady_shift(start, months, days, is_backward);
                    assert!(if is_backward { end <= start } else { end >= start });
                    for instant in (start.min(end)..start.max(end)).step_by(60).chain([start, end])
                    {
                        assert_eq!(calendar.shift(instant, months, days), shift);
                    }
                    seconds += start.abs_diff(end);
                }
            }
            assert!(seconds > 150 * 3000, "{first}");
        }
    }
}
