//! What each row of a RANGE frame looks for.
//!
//! Keys are stored so that they ascend, also under DESC. Each row then has a target, and its
//! bound is the first key of its partition that isn't below the target. An end's target lies just
//! past the last key that the frame may hold.

use arrow_array::cast::AsArray;
use arrow_array::timezone::Tz;
use arrow_array::types::Decimal256Type;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::i256;
use arrow_schema::DataType;

use super::calendar::{Calendar, HOUR};
use crate::columns::decode::as_numbers;
use crate::columns::keys::as_ordinals;
use crate::columns::number::{Number, values_of, with_number};
use crate::columns::output::{self, array_of};
use crate::columns::stored::Stored;
use crate::kernels::memory::Sink;
use crate::spec::{
    Distance, Error, FloatOrder, Operand, Options, OrderKey, Result, Side, Steps, Tick,
};

const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// How a key type's values are spaced.
#[derive(Clone, Debug)]
pub struct Axis {
    tick: Tick,
    /// All ones under DESC.
    flip: i64,
    float_order: Option<FloatOrder>,
    /// Stored as i256, not as i64.
    pub is_wide: bool,
    has_months: bool,
    zone: Option<Tz>,
    days_follow_zone: bool,
}

/// How one bound finds its rows' targets.
#[derive(Debug)]
pub enum Targets {
    /// The key plus a constant.
    Shifted(i64),
    /// The key plus a constant in Float64, then a step further for an end.
    FloatShifted(f64),
    /// Worked out as rows arrive: i128 for i64 keys, else i256.
    Stored { offset: Option<Operand>, side: Side, targets: Box<Stored> },
}

impl Axis {
    pub fn new(key: &OrderKey, options: &Options) -> Result<Self> {
        let data_type = &key.operand.data_type;
        let zone = match data_type {
            DataType::Timestamp(_, Some(zone)) if !matches!(zone.as_ref(), "UTC" | "+00:00") => {
                Some(
                    zone.parse()
                        .map_err(|error| key.operand.blame(Error::from(error).before_data()))?,
                )
            }
            _ => None,
        };
        Ok(Self {
            tick: Tick::of(data_type),
            flip: if key.descending { !0 } else { 0 },
            float_order: data_type.is_floating().then_some(options.float_order),
            is_wide: matches!(data_type, DataType::Decimal128(19.., _) | DataType::Decimal256(..)),
            has_months: matches!(
                data_type,
                DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) | DataType::Null
            ),
            days_follow_zone: zone.is_some() && options.calendar_days,
            zone,
        })
    }

    /// A batch's keys, in the form that is stored.
    pub fn keys(&self, array: ArrayRef, options: &Options) -> Result<ArrayRef> {
        let mut array = as_numbers(array);
        if self.is_wide {
            let (flip, values) = (i256::from_i128(self.flip.into()), values_of(&array));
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

    pub fn needs_calendar(&self, distance: Distance) -> bool {
        matches!(distance, Distance::Interval { months, days, .. } if months != 0 || (days != 0 && self.days_follow_zone))
    }

    /// No offset stands for CURRENT ROW.
    pub fn targets(&self, offset: Option<&Operand>, side: Side, is_end: bool) -> Result<Targets> {
        let stored = || Targets::Stored { offset: offset.cloned(), side, targets: Box::default() };
        let distance = match offset.map(Operand::literal) {
            None => Distance::ZERO,
            Some(Some(literal)) => Distance::read(literal, 0)?,
            Some(None) => return Ok(stored()),
        };
        if self.float_order.is_some() {
            return Ok(Targets::FloatShifted(self.signed(distance.to_f64(), side)));
        }
        let shift = shift(distance.steps(self.tick), side, is_end)
            .to_i128()
            .and_then(|shift| i64::try_from(shift).ok());
        Ok(shift
            .filter(|_| !self.is_wide && !self.needs_calendar(distance))
            .map_or_else(stored, Targets::Shifted))
    }

    /// An amount with the sign that it has in the key's own values.
    fn signed<T: std::ops::Neg<Output = T>>(&self, amount: T, side: Side) -> T {
        if (side == Side::Preceding) == (self.flip == 0) { -amount } else { amount }
    }

    /// The least key at or past the float target. A NaN stays among its peers, and so does any key
    /// with an offset of 0.
    #[inline(always)]
    pub fn float_target(&self, key: i64, by: f64) -> i64 {
        let value = f64::from_ordinal(key ^ self.flip);
        let moved = if by.is_infinite() { by } else { value + by };
        let target = moved.key(self.float_order.unwrap_or(FloatOrder::Sql)) ^ self.flip;
        if value.is_nan() || by == 0.0 { key } else { target }
    }

    fn target(&self, key: i256, distance: Distance, (side, is_end): (Side, bool)) -> Result<i256> {
        if self.float_order.is_some() {
            let target = self.float_target(key.ordinal(), self.signed(distance.to_f64(), side));
            return Ok(i256::from_i128(i128::from(target) + i128::from(is_end)));
        }
        let (key, distance) = match distance {
            Distance::Interval { months: 1.., .. } if !self.has_months => {
                return Err(Error::invalid_data(
                    "an offset in months needs a key of dates or timestamps",
                ));
            }
            Distance::Interval { months, days, nanos } if self.needs_calendar(distance) => {
                let (moved, _) = self.calendar_move(key.ordinal(), (months, days), side, false);
                let days = if self.days_follow_zone { 0 } else { days };
                (i256::from_i128(moved), Distance::Interval { months: 0, days, nanos })
            }
            _ => (key, distance),
        };
        Ok(saturating_add(key, shift(distance.steps(self.tick), side, is_end)))
    }

    /// A stored key moved by the calendar and, if asked, how many keys from it on move as far.
    fn calendar_move(
        &self,
        key: i64,
        (months, days): (i32, i32),
        side: Side,
        with_reach: bool,
    ) -> (i128, i64) {
        let (calendar, value) = (Calendar::new(self.zone), key ^ self.flip);
        let (months, days) = (
            self.signed(months.into(), side),
            self.signed(if self.days_follow_zone { days.into() } else { 0 }, side),
        );
        let (ticks, reach) = match (NANOS_PER_SECOND / self.tick.nanos) as i64 {
            0 => (calendar.shift(i128::from(value) * 86_400, months, days) / 86_400, 1),
            per_second => {
                let second = i128::from(value.div_euclid(per_second));
                // Keys rise, so under DESC the hour that follows is the one before.
                let hour = if self.flip == 0 { second } else { second + 1 - i128::from(HOUR) };
                let is_even = with_reach && calendar.moves_an_hour_alike(hour, months, days);
                (
                    calendar.shift(second, months, days) * i128::from(per_second),
                    if is_even { (HOUR - 1) * per_second } else { 1 },
                )
            }
        };
        ((i128::from(value) + ticks) ^ i128::from(self.flip), reach)
    }

    /// The targets for a constant calendar offset. It asks the calendar once for an hour of keys.
    fn calendar_targets(
        &self,
        keys: &[i64],
        (months, days, nanos): (i32, i32, i128),
        (side, is_end): (Side, bool),
        out: &mut Sink,
    ) {
        let elapsed = Distance::Interval {
            months: 0,
            days: if self.days_follow_zone { 0 } else { days },
            nanos,
        };
        let elapsed = shift(elapsed.steps(self.tick), side, is_end).as_i128();
        let an_hour = (i128::from(HOUR) * NANOS_PER_SECOND / self.tick.nanos) as u64;
        let (mut known, mut by) = (0..0, 0);
        out.extend(keys.iter().enumerate().map(|(place, &key)| {
            if !known.contains(&key) {
                let is_dense =
                    keys.get(place + 4).is_some_and(|later| later.abs_diff(key) < an_hour);
                let (moved, reach) = self.calendar_move(key, (months, days), side, is_dense);
                (known, by) = (key..key.saturating_add(reach), moved - i128::from(key) + elapsed);
            }
            i128::from(key) + by
        }));
    }

    /// The targets of a batch's stored `keys`. `offsets` has one value, or one for each row.
    pub fn batch_targets(
        &self,
        keys: &ArrayRef,
        offsets: Option<&ArrayRef>,
        bound: (Side, bool),
        options: &Options,
    ) -> Result<ArrayRef> {
        let distance =
            |row| offsets.map_or(Ok(Distance::ZERO), |offsets| Distance::read(offsets, row));
        let constant =
            offsets.is_none_or(|offsets| offsets.len() == 1).then(|| distance(0)).transpose()?;
        let plain_shift = constant
            .filter(|&distance| self.float_order.is_none() && !self.needs_calendar(distance))
            .map(|distance| shift(distance.steps(self.tick), bound.0, bound.1));
        let values = values_of(keys);
        let wide = keys.as_primitive_opt::<Decimal256Type>();
        let data_type =
            if self.is_wide { DataType::Decimal256(76, 0) } else { DataType::Decimal128(38, 0) };
        let pace = options.pace();
        output::build(pace, &data_type, &pace.tasks(0..keys.len()), &|rows, writer| {
            if let (Some(Distance::Interval { months, days, nanos }), None, true) =
                (constant, plain_shift, self.has_months)
            {
                self.calendar_targets(
                    &values.typed_data()[rows],
                    (months, days, nanos),
                    bound,
                    writer.values,
                );
                return Ok(());
            }
            for row in rows {
                let key = wide.map_or_else(
                    || values.typed_data::<i64>()[row].to_i256(),
                    |keys| keys.value(row),
                );
                let target = match plain_shift {
                    Some(shift) => saturating_add(key, shift),
                    None => self.target(key, constant.map_or_else(|| distance(row), Ok)?, bound)?,
                };
                if self.is_wide {
                    writer.values.extend([target].into_iter());
                } else {
                    let beyond = if target.is_negative() { i128::MIN / 2 } else { i128::MAX / 2 };
                    writer.values.extend([target.to_i128().unwrap_or(beyond)].into_iter());
                }
            }
            Ok(())
        })
    }

    /// How far a calendar target can fall behind that of an earlier row: a clamped month end takes
    /// it back by less than a day, and so does each of the zone's changes that it meets.
    pub fn calendar_slack(&self) -> i128 {
        let days = if self.zone.is_some() { 3 } else { i128::from(self.has_months) };
        days * 86_400 * NANOS_PER_SECOND / self.tick.nanos
    }
}

/// What to add to a key for its target.
fn shift(steps: Steps, side: Side, is_end: bool) -> i256 {
    let rest = i256::from_i128(steps.has_remainder.into());
    match (side, is_end) {
        (Side::Preceding, false) => -steps.whole,
        (Side::Preceding, true) => i256::ONE - steps.whole - rest,
        (Side::Following, false) => steps.whole + rest,
        (Side::Following, true) => steps.whole + i256::ONE,
    }
}

pub fn saturating_add(key: i256, shift: i256) -> i256 {
    key.checked_add(shift).unwrap_or(if shift.is_negative() { i256::MIN } else { i256::MAX })
}
