//! The key value that each row of a RANGE frame searches for: its target.
//!
//! Keys are normalized to integers that ascend, also under DESC. A row's bound is then the first
//! row of its partition whose key isn't below the target. For `BETWEEN 2 PRECEDING AND 3 FOLLOWING`
//! and the key 10, the start's target is 8. The end's is 14, just past the last key in the frame.

use arrow_array::cast::AsArray;
use arrow_array::timezone::Tz;
use arrow_array::types::Decimal256Type;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::i256;
use arrow_schema::DataType;

use super::bound_kind::BoundKind;
use super::calendar::{Calendar, HALF_DAY, HOUR, ShiftCache};
use crate::columns::buffer::ColumnBuffer;
use crate::columns::decode::as_numbers;
use crate::columns::interval::as_lengths;
use crate::columns::number::{Number, values_of, with_number};
use crate::columns::output::{self, array_of};
use crate::keys::comparable::as_ordinals;
use crate::spec::{
    Distance, Error, FloatOrder, IntervalOrder, NANOS_PER_DAY, NANOS_PER_SECOND, Operand, Options,
    OrderKey, Result, Side, Tick, TickDistance, zone_of,
};

/// How to normalize the keys of one ORDER BY column, and how to add offsets to them.
#[derive(Clone, Debug)]
pub struct Axis {
    tick: Tick,
    /// XORed into each key. All ones under DESC, which reverses the order, and else zero.
    flip: i64,
    /// Present if the keys are floats.
    float_order: Option<FloatOrder>,
    /// Whether keys are stored as i256 rather than i64.
    pub is_wide: bool,
    /// Whether an offset may count months: true of dates and timestamps.
    has_months: bool,
    /// Whether the keys are intervals, which are stored as their lengths in nanoseconds.
    is_interval: bool,
    /// A timestamp's time zone, unless that is UTC.
    zone: Option<Tz>,
    /// Whether a day is a day of the local calendar rather than 24 hours.
    days_follow_zone: bool,
    /// Whether each full 24 hours of an offset are a day too.
    hours_carry_to_days: bool,
}

/// How one bound finds its rows' targets.
#[derive(Debug)]
pub enum Targets {
    /// The key plus a constant.
    Shifted(i64),
    /// The key plus a constant in Float64. An end bound then adds 1 to the normalized sum.
    FloatShifted(f64),
    /// The key moved by a constant that has months, or days in a time zone.
    Calendar(CalendarShift),
    /// Computed for each row as it arrives: as i128 for i64 keys, and else as i256.
    Stored { offset: Option<Operand>, side: Side, targets: Box<ColumnBuffer> },
}

/// A constant offset: a calendar `part`, and then an `elapsed` number of ticks.
#[derive(Debug)]
pub struct CalendarShift {
    part: CalendarPart,
    side: Side,
    elapsed: i128,
    cache: ShiftCache,
}

/// The part of an interval whose length depends on the date that it is added to.
#[derive(Clone, Copy, Debug)]
struct CalendarPart {
    months: i32,
    days: i64,
}

impl Axis {
    pub fn new(key: &OrderKey, options: &Options) -> Result<Self> {
        let data_type = &key.operand.data_type;
        let zone =
            zone_of(data_type).map_err(|error| key.operand.with_column(error.before_data()))?;
        let is_interval = matches!(data_type, DataType::Interval(_));
        if is_interval && options.interval_order != IntervalOrder::Length {
            let cause = "an offset on an interval key needs intervals that order by their length";
            return Err(key.operand.with_column(Error::invalid_window(cause)));
        }
        Ok(Self {
            is_interval,
            tick: Tick::of(data_type),
            flip: if key.descending { !0 } else { 0 },
            float_order: data_type.is_floating().then_some(options.float_order),
            is_wide: is_interval
                || matches!(data_type, DataType::Decimal128(19.., _) | DataType::Decimal256(..)),
            has_months: matches!(
                data_type,
                DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) | DataType::Null
            ),
            days_follow_zone: zone.is_some() && options.calendar_days,
            hours_carry_to_days: options.hours_carry_to_days,
            zone,
        })
    }

    /// Normalizes a batch's keys to ascending integers, the form in which they are stored.
    pub fn keys(&self, array: ArrayRef, options: &Options) -> Result<ArrayRef> {
        let mut array = as_lengths(&array).unwrap_or_else(|| as_numbers(array));
        if self.is_wide {
            let flip = i256::from_i128(self.flip.into());
            let values = values_of(&array);
            let keys: Vec<i256> = with_number!(array.data_type(), T => {
                values.typed_data::<T>().iter().map(|key| key.to_i256() ^ flip).collect()
            });
            return array_of(&DataType::Decimal256(76, 0), keys.into(), array.nulls().cloned());
        }
        if array.data_type().is_floating() {
            array = arrow_cast::cast(&array, &DataType::Float64)?;
        }
        as_ordinals(&array, self.flip, options)
    }

    /// Whether the length of an offset depends on the key that it is added to.
    pub fn needs_calendar(&self, distance: Distance) -> bool {
        self.split(distance).0.is_some()
    }

    /// The ticks by which an offset's calendar part moves a date or timestamp, and the remainder of
    /// the offset, which has a fixed length. Ticks are positive toward later rows.
    pub fn calendar_ticks(&self, value: i64, distance: Distance, side: Side) -> (i128, Distance) {
        let (part, elapsed) = self.split(distance);
        let key = value ^ self.flip;
        let ticks = |part| self.calendar_move(key, part, side, false).0 - i128::from(key);
        (part.filter(|_| self.has_months).map_or(0, ticks), elapsed)
    }

    /// Splits an offset into the part that needs a calendar, if any, and a fixed-length remainder.
    fn split(&self, distance: Distance) -> (Option<CalendarPart>, Distance) {
        let Distance::Interval { months, days, nanos } = distance else { return (None, distance) };
        if self.is_interval {
            return (None, distance);
        }
        let (part, elapsed) = if self.days_follow_zone {
            let carried = if self.hours_carry_to_days { nanos / NANOS_PER_DAY } else { 0 };
            let part = CalendarPart { months, days: i64::from(days) + carried as i64 };
            (
                part,
                Distance::Interval { months: 0, days: 0, nanos: nanos - carried * NANOS_PER_DAY },
            )
        } else {
            (CalendarPart { months, days: 0 }, Distance::Interval { months: 0, days, nanos })
        };
        ((months != 0 || part.days != 0).then_some(part), elapsed)
    }

    /// Chooses how a bound finds its targets. An `offset` of `None` means CURRENT ROW.
    pub fn targets(
        &self,
        offset: Option<&Operand>,
        side: Side,
        kind: BoundKind,
    ) -> Result<Targets> {
        let stored = || Targets::Stored { offset: offset.cloned(), side, targets: Box::default() };
        let distance = match offset.map(Operand::literal) {
            None => Distance::ZERO,
            Some(Some(literal)) => Distance::read(literal, 0)?,
            Some(None) => return Ok(stored()),
        };
        if self.float_order.is_some() {
            return Ok(Targets::FloatShifted(self.signed(distance.to_f64(), side)));
        }
        if let (Some(part), elapsed) = self.split(distance)
            && self.has_months
        {
            let elapsed = shift(elapsed.steps(self.tick), side, kind).as_i128();
            return Ok(Targets::Calendar(CalendarShift {
                part,
                side,
                elapsed,
                cache: ShiftCache::default(),
            }));
        }
        let shift = shift(distance.steps(self.tick), side, kind)
            .to_i128()
            .and_then(|shift| i64::try_from(shift).ok());
        Ok(shift
            .filter(|_| !self.is_wide && !self.needs_calendar(distance))
            .map_or_else(stored, Targets::Shifted))
    }

    /// Negates an amount if `side` lies toward smaller values: PRECEDING, or FOLLOWING under DESC.
    fn signed<T: std::ops::Neg<Output = T>>(&self, amount: T, side: Side) -> T {
        if (side == Side::Preceding) == (self.flip == 0) { -amount } else { amount }
    }

    /// Adds `by` to a stored float key, and gives the sum as a stored key. A NaN key is its own
    /// target, so that its frame is its peers, and so is any key if `by` is 0.
    ///
    /// Infinity minus infinity admits every key: it gives the infinity that sorts first for a
    /// frame's start, and the one that sorts last for its end. `role` says which of the two the
    /// bound is, even if EXCLUSIVE makes it resolve as the other.
    #[inline(always)]
    pub fn float_target(&self, key: i64, by: f64, role: BoundKind) -> i64 {
        let value = f64::from_ordinal(key ^ self.flip);
        let moved = if by.is_infinite() { by } else { value + by };
        let target = moved.key(self.float_order.unwrap_or(FloatOrder::Sql)) ^ self.flip;
        match role {
            _ if value.is_nan() || by == 0.0 => key,
            BoundKind::Start if value.is_infinite() => target.min(key),
            BoundKind::End if value.is_infinite() => target.max(key),
            BoundKind::Start | BoundKind::End => target,
        }
    }

    /// The target of one stored key, for any kind of key and offset.
    fn target(
        &self,
        key: i256,
        distance: Distance,
        side: Side,
        kind: BoundKind,
        role: BoundKind,
    ) -> Result<i256> {
        if self.float_order.is_some() {
            let by = self.signed(distance.to_f64(), side);
            let target = self.float_target(key.ordinal(), by, role);
            return Ok(i256::from_i128(i128::from(target) + i128::from(kind.past())));
        }
        if distance.months() > 0 && !self.has_months && !self.is_interval {
            return Err(Error::invalid_data(
                "an offset in months needs a key of dates or timestamps",
            ));
        }
        let (calendar_part, elapsed) = self.split(distance);
        let key = match calendar_part {
            Some(part) => i256::from_i128(self.calendar_move(key.ordinal(), part, side, false).0),
            None => key,
        };
        Ok(saturating_add(key, shift(elapsed.steps(self.tick), side, kind)))
    }

    /// A lower limit on the keys in a frame that starts `distance` before this key or a later one.
    pub fn earliest_start(&self, key: i256, distance: Distance) -> Result<i256> {
        let start = BoundKind::Start;
        let target = self.target(key, distance, Side::Preceding, start, start)?;
        let slack = if self.needs_calendar(distance) { self.calendar_slack() } else { 0 };
        Ok(saturating_add(target, i256::from_i128(-slack)))
    }

    /// Adds a calendar offset to a stored key. Also returns a `reach` such that all keys in
    /// `key..key + reach` move by the same amount. It is 1 unless `with_reach`, which costs extra
    /// time zone look-ups.
    fn calendar_move(
        &self,
        key: i64,
        part: CalendarPart,
        side: Side,
        with_reach: bool,
    ) -> (i128, i64) {
        let calendar = Calendar::new(self.zone);
        let value = key ^ self.flip;
        let months = self.signed(part.months.into(), side);
        let days = self.signed(part.days, side);
        let (ticks, reach) = match (NANOS_PER_SECOND / self.tick.nanos) as i64 {
            // A tick longer than a second is the day of a Date32.
            0 => (calendar.shift(i128::from(value) * 86_400, months, days) / 86_400, 1),
            per_second => {
                let second = i128::from(value.div_euclid(per_second));
                let per_second = i128::from(per_second);
                if with_reach {
                    // Under DESC the next keys are earlier instants.
                    let is_backward = self.flip != 0;
                    let (seconds, end) = calendar.steady_shift(second, months, days, is_backward);
                    let last_tick = end * per_second + if is_backward { 0 } else { per_second - 1 };
                    (seconds * per_second, last_tick.abs_diff(value.into()) as i64 + 1)
                } else {
                    (calendar.shift(second, months, days) * per_second, 1)
                }
            }
        };
        ((i128::from(value) + ticks) ^ i128::from(self.flip), reach)
    }

    /// The distance from `keys[0]` to its target, and the number of leading keys that share that
    /// distance. With dense keys, one calendar computation serves up to an hour of them.
    pub fn calendar_step(&self, keys: &[i64], shift: &CalendarShift) -> (i128, usize) {
        let an_hour = (i128::from(HOUR) * NANOS_PER_SECOND / self.tick.nanos) as u64;
        let first = keys[0];
        let is_dense = keys.get(4).is_some_and(|later| later.abs_diff(first) < an_hour);
        let (moved, reach) = self.calendar_move(first, shift.part, shift.side, is_dense);
        let alike = first..first.saturating_add(reach);
        let count = 1 + keys[1..].iter().take_while(|key| alike.contains(key)).count();
        (moved - i128::from(first) + shift.elapsed, count)
    }

    /// Replaces the contents of `out` with the targets of some stored keys.
    pub fn calendar_targets(&self, keys: &[i64], shift: &CalendarShift, out: &mut Vec<i128>) {
        let calendar = Calendar::new(self.zone);
        let months = self.signed(shift.part.months.into(), shift.side);
        let days = self.signed(shift.part.days, shift.side);
        // The tick of a Date32 is longer than a second, and has no half days.
        let per_second = (NANOS_PER_SECOND / self.tick.nanos) as i64;
        let per_half_day = HALF_DAY * per_second;
        // The distance to a key's target, and how many keys from it on share that.
        let cached_step = |keys: &[i64]| {
            let value = keys[0] ^ self.flip;
            let half_day = value.checked_div_euclid(per_half_day)?;
            let seconds = shift.cache.get(half_day.try_into().ok()?, &calendar, months, days)?;
            let ticks = i128::from(i64::from(seconds) * per_second);
            let first = half_day.checked_mul(per_half_day)?;
            let is_alike =
                |&&key: &&i64| (0..per_half_day).contains(&(key ^ self.flip).saturating_sub(first));
            let by = if self.flip == 0 { ticks } else { -ticks };
            Some((by + shift.elapsed, keys.iter().take_while(is_alike).count()))
        };
        out.clear();
        let mut rest = keys;
        while !rest.is_empty() {
            let (by, count) = cached_step(rest).unwrap_or_else(|| self.calendar_step(rest, shift));
            out.extend(rest[..count].iter().map(|&key| i128::from(key) + by));
            rest = &rest[count..];
        }
    }

    /// The targets of a batch's stored `keys`. `offsets` has one value, or one for each row.
    pub fn batch_targets(
        &self,
        keys: &ArrayRef,
        offsets: Option<&ArrayRef>,
        side: Side,
        kind: BoundKind,
        role: BoundKind,
        options: &Options,
    ) -> Result<ArrayRef> {
        let distance =
            |row| offsets.map_or(Ok(Distance::ZERO), |offsets| Distance::read(offsets, row));
        let constant =
            offsets.is_none_or(|offsets| offsets.len() == 1).then(|| distance(0)).transpose()?;
        let plain_shift = constant
            .filter(|&distance| self.float_order.is_none() && !self.needs_calendar(distance))
            .map(|distance| shift(distance.steps(self.tick), side, kind));
        let values = values_of(keys);
        let wide = keys.as_primitive_opt::<Decimal256Type>();
        let data_type =
            if self.is_wide { DataType::Decimal256(76, 0) } else { DataType::Decimal128(38, 0) };
        let schedule = options.schedule();
        output::build(schedule, &data_type, &schedule.tasks(0..keys.len()), &|rows, writer| {
            for row in rows {
                let key = wide.map_or_else(
                    || values.typed_data::<i64>()[row].to_i256(),
                    |keys| keys.value(row),
                );
                let target = match plain_shift {
                    Some(shift) => saturating_add(key, shift),
                    None => self.target(
                        key,
                        constant.map_or_else(|| distance(row), Ok)?,
                        side,
                        kind,
                        role,
                    )?,
                };
                if self.is_wide {
                    writer.values.extend([target].into_iter());
                } else {
                    // Any value outside the i64 range will do. Halving leaves room to subtract
                    // `calendar_slack`.
                    let beyond = if target.is_negative() { i128::MIN / 2 } else { i128::MAX / 2 };
                    writer.values.extend([target.to_i128().unwrap_or(beyond)].into_iter());
                }
            }
            Ok(())
        })
    }

    /// The most ticks by which a calendar target can be below that of an earlier row.
    ///
    /// One month after 30 January 23:00 is 28 February 23:00, but one month after 31 January 01:00
    /// is 28 February 01:00. Such a month end moves a target back by less than a day, and so does
    /// each time zone transition that the addition meets.
    pub fn calendar_slack(&self) -> i128 {
        let days = if self.zone.is_some() { 3 } else { i128::from(self.has_months) };
        days * 86_400 * NANOS_PER_SECOND / self.tick.nanos
    }
}

/// The ticks to add to a key to get its target.
///
/// An offset between two ticks is rounded so that the frame holds just the keys within it. On
/// integers, a start at `1.5 PRECEDING` adds -1. An end there adds -1 too: its last key is at -2.
fn shift(steps: TickDistance, side: Side, kind: BoundKind) -> i256 {
    let rest = i256::from_i128(steps.has_remainder.into());
    match (side, kind) {
        (Side::Preceding, BoundKind::Start) => -steps.whole,
        (Side::Preceding, BoundKind::End) => i256::ONE - steps.whole - rest,
        (Side::Following, BoundKind::Start) => steps.whole + rest,
        (Side::Following, BoundKind::End) => steps.whole + i256::ONE,
    }
}

pub fn saturating_add(key: i256, shift: i256) -> i256 {
    key.checked_add(shift).unwrap_or(if shift.is_negative() { i256::MIN } else { i256::MAX })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::IntervalMonthDayNanoArray;
    use arrow_buffer::IntervalMonthDayNano;
    use arrow_schema::TimeUnit;

    use super::*;
    use crate::spec::Source;

    /// Covers both ways to split an interval and both sort directions. The keys cross a month end
    /// and a daylight saving transition, and are dense enough that one look-up serves many.
    #[test]
    fn hourly_look_ups_match_a_look_up_for_each_key() {
        let data_type = DataType::Timestamp(TimeUnit::Millisecond, Some("Europe/Paris".into()));
        let source = Source::Column { index: 0, name: "t".into() };
        let operand = Operand { source, data_type };
        let interval = IntervalMonthDayNano::new(1, 1, 1_500_000);
        let offset: ArrayRef = Arc::new(IntervalMonthDayNanoArray::from(vec![interval]));
        let distance = Distance::read(&offset, 0).unwrap();
        let data_type = offset.data_type().clone();
        let offset = Operand { source: Source::Literal(offset), data_type };
        let march_29_2024 = 1_711_670_400_000;
        for (descending, calendar_days) in [(false, false), (false, true), (true, true)] {
            let options = Options { calendar_days, ..Options::default() };
            let key = OrderKey { operand: operand.clone(), descending, nulls_first: false };
            let axis = Axis::new(&key, &options).unwrap();
            let mut keys: Vec<i64> =
                (0..800).map(|step| (march_29_2024 + step * 420_007) ^ axis.flip).collect();
            keys.sort();
            for (side, kind) in [Side::Preceding, Side::Following].into_iter().zip(BoundKind::BOTH)
            {
                let Ok(Targets::Calendar(shift)) = axis.targets(Some(&offset), side, kind) else {
                    panic!("a month needs the calendar");
                };
                let mut found = Vec::new();
                axis.calendar_targets(&keys, &shift, &mut found);
                assert_eq!(found.len(), keys.len());
                let mut highest = i128::MIN;
                for (key, found) in keys.iter().zip(found) {
                    let expected = axis.target(key.to_i256(), distance, side, kind, kind).unwrap();
                    assert_eq!(found, expected.as_i128());
                    highest = highest.max(found);
                    assert!(highest - found <= axis.calendar_slack());
                }
            }
        }
    }
}
