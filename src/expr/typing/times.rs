//! Arithmetic on dates, times, durations and intervals.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, IntervalMonthDayNanoType};
use arrow_schema::{DataType, IntervalUnit, TimeUnit};

use super::numbers::{decimal, without_wrapping};
use crate::expr::graph::{Graph, NodeId};
use crate::expr::kernels::{Arithmetic, FloatFunction, Kernel};
use crate::spec::{Error, NANOS_PER_DAY, Result, Tick, zone_of};

pub(super) const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);
const NANOS: DataType = DataType::Decimal128(38, 0);

/// Types of one kind compare with one another.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TimeKind {
    /// A date or a timestamp.
    Instant,
    TimeOfDay,
    /// A duration or an interval.
    Length,
}

impl TimeKind {
    pub fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        match data_type {
            Date32 | Date64 | Timestamp(..) => Some(Self::Instant),
            Time32(_) | Time64(_) => Some(Self::TimeOfDay),
            Duration(_) | Interval(_) => Some(Self::Length),
            _ => None,
        }
    }
}

impl Graph {
    /// `None` if the operator doesn't take these types.
    pub(super) fn time_arithmetic(
        &mut self,
        op: Arithmetic,
        a: NodeId,
        b: NodeId,
    ) -> Result<Option<NodeId>> {
        use Arithmetic::*;
        use TimeKind::*;
        let [left, right] = [a, b].map(|id| self.type_of(id));
        if left.is_null() || right.is_null() {
            let other = if left.is_null() { &right } else { &left };
            let null = self.null(match op {
                Add => &DataType::Duration(TimeUnit::Second),
                Subtract | Remainder => other,
                Divide if left.is_null() => other,
                Multiply | Divide => &DataType::Int64,
            })?;
            return if left.is_null() {
                self.time_arithmetic(op, null, b)
            } else {
                self.time_arithmetic(op, a, null)
            };
        }
        let is_date =
            |data_type: &DataType| matches!(data_type, DataType::Date32 | DataType::Date64);
        let node = match (TimeKind::of(&left), op, TimeKind::of(&right)) {
            (Some(Length), Add, Some(Instant | TimeOfDay)) | (None, Add | Multiply, Some(_)) => {
                return self.time_arithmetic(op, b, a);
            }
            (Some(Instant), Subtract, Some(Instant))
            | (Some(TimeOfDay), Subtract, Some(TimeOfDay)) => {
                let [a, b] = self.with_like_zones(a, b)?;
                let to = DataType::Duration(self.finer_unit(a, b)?);
                self.add_ticks(op, a, b, to)
            }
            (Some(Instant), Add | Subtract, Some(Length)) => self.move_instant(op, a, b),
            (Some(Instant), Add | Subtract, None) if is_date(&left) && right.is_integer() => {
                self.move_date(op, a, b)
            }
            (Some(TimeOfDay), Add | Subtract, Some(Length)) => {
                let to = match self.finer_unit(a, b)? {
                    unit @ (TimeUnit::Second | TimeUnit::Millisecond) => DataType::Time32(unit),
                    unit @ (TimeUnit::Microsecond | TimeUnit::Nanosecond) => DataType::Time64(unit),
                };
                self.add_nanos(op, a, b, to)
            }
            (Some(Length), Add | Subtract, Some(Length)) => self.add_lengths(op, a, b),
            (Some(Length), Multiply | Divide, None) if right.is_numeric() => {
                self.scale_length(op, a, b)
            }
            (Some(Length), Divide, Some(Length)) => {
                let nanos = [self.nanos(a)?, self.nanos(b)?];
                let floats = [
                    self.cast(nanos[0], &DataType::Float64)?,
                    self.cast(nanos[1], &DataType::Float64)?,
                ];
                self.apply(Kernel::Float(Divide), &floats, DataType::Float64)
            }
            (Some(Length), Remainder, Some(Length)) => {
                let to = DataType::Duration(self.finer_unit(a, b)?);
                self.add_nanos(op, a, b, to)
            }
            _ => return Ok(None),
        };
        node.map(Some)
    }

    pub(super) fn nanos(&mut self, id: NodeId) -> Result<NodeId> {
        self.apply(Kernel::ToNanos, &[id], NANOS)
    }

    /// Gives a date or a literal the zone of the other operand, in which it is a local time.
    pub(super) fn with_like_zones(&mut self, a: NodeId, b: NodeId) -> Result<[NodeId; 2]> {
        let zone =
            |id| if let DataType::Timestamp(_, zone) = self.type_of(id) { zone } else { None };
        let (local, zone) = match (zone(a), zone(b)) {
            (Some(_), Some(_)) | (None, None) => return Ok([a, b]),
            (None, Some(zone)) => (a, zone),
            (Some(zone), None) => (b, zone),
        };
        if matches!(self.type_of(local), DataType::Timestamp(..)) && self.constant(local).is_none()
        {
            return Err(Error::invalid_window(
                "a timestamp with a time zone and one without don't mix; cast one of them",
            ));
        }
        let unit = self.unit(local)?;
        let zoned = self.cast(local, &DataType::Timestamp(unit, Some(zone)))?;
        Ok([a, b].map(|id| if id == local { zoned } else { id }))
    }

    /// The unit of a node's values. An interval counts in microseconds, unless it is a literal.
    fn unit(&mut self, id: NodeId) -> Result<TimeUnit> {
        use DataType::*;
        Ok(match self.type_of(id) {
            Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit) => unit,
            Date64 => TimeUnit::Millisecond,
            Interval(_) => match self.constant_nanos(id)? {
                Some(nanos) if nanos % 1_000_000_000 == 0 => TimeUnit::Second,
                Some(nanos) if nanos % 1_000_000 == 0 => TimeUnit::Millisecond,
                Some(nanos) if nanos % 1_000 != 0 => TimeUnit::Nanosecond,
                Some(_) | None => TimeUnit::Microsecond,
            },
            _ => TimeUnit::Second,
        })
    }

    pub(super) fn finer_unit(&mut self, a: NodeId, b: NodeId) -> Result<TimeUnit> {
        Ok(self.unit(a)?.max(self.unit(b)?))
    }

    pub(super) fn constant_nanos(&mut self, id: NodeId) -> Result<Option<i128>> {
        if self.constant(id).is_none() {
            return Ok(None);
        }
        let nanos = self.nanos(id)?;
        Ok(self
            .constant(nanos)
            .and_then(|nanos| nanos.as_primitive::<Decimal128Type>().iter().next()?))
    }

    /// A sum or a difference of elapsed time. If both count in the result's unit, that takes 64 bits.
    fn add_ticks(&mut self, op: Arithmetic, a: NodeId, b: NodeId, to: DataType) -> Result<NodeId> {
        let tick = Tick::of(&to).nanos;
        let mut operands = [a, b];
        for operand in &mut operands {
            if let (
                DataType::Duration(unit) | DataType::Timestamp(unit, _),
                Some(TimeKind::Length),
            ) = (&to, TimeKind::of(&self.type_of(*operand)))
            {
                *operand = self.adapted(*operand, &DataType::Duration(*unit))?.unwrap_or(*operand);
            }
        }
        let counts_alike = |&id: &NodeId| match self.type_of(id) {
            DataType::Interval(_) => false,
            data_type => {
                data_type.primitive_width() == Some(8) && Tick::of(&data_type).nanos == tick
            }
        };
        if operands.iter().all(counts_alike) {
            return self.exact(op, operands, to, self.options.integer_overflow);
        }
        self.add_nanos(op, a, b, to)
    }

    fn add_nanos(&mut self, op: Arithmetic, a: NodeId, b: NodeId, to: DataType) -> Result<NodeId> {
        let overflow = self.options.integer_overflow;
        let operands = [self.nanos(a)?, self.nanos(b)?];
        let nanos = self.exact(op, operands, NANOS, overflow)?;
        self.apply(Kernel::FromNanos(overflow), &[nanos], to)
    }

    fn move_date(&mut self, op: Arithmetic, date: NodeId, days: NodeId) -> Result<NodeId> {
        let overflow = self.options.integer_overflow;
        let day = self.whole_number(NANOS_PER_DAY as i64)?;
        let factors = [self.cast(days, &NANOS)?, self.cast(day, &NANOS)?];
        let operands =
            [self.nanos(date)?, self.exact(Arithmetic::Multiply, factors, NANOS, overflow)?];
        let nanos = self.exact(op, operands, NANOS, overflow)?;
        self.apply(Kernel::FromNanos(overflow), &[nanos], self.type_of(date))
    }

    /// A date becomes a timestamp.
    fn move_instant(&mut self, op: Arithmetic, instant: NodeId, length: NodeId) -> Result<NodeId> {
        let unit = self.finer_unit(instant, length)?;
        let to = match self.type_of(instant) {
            DataType::Timestamp(_, zone) => DataType::Timestamp(unit, zone),
            _ => DataType::Timestamp(unit.max(TimeUnit::Microsecond), None),
        };
        if let DataType::Duration(_) = self.type_of(length) {
            return self.add_ticks(op, instant, length, to);
        }
        let interval = self.cast(length, &INTERVAL)?;
        let days_follow_zone =
            self.options.calendar_days && zone_of(&to).map_err(Error::before_data)?.is_some();
        let is_elapsed = self.constant(interval).is_some_and(|literal| {
            let value = literal.as_primitive::<IntervalMonthDayNanoType>().value(0);
            let has_days = value.days != 0 || i128::from(value.nanoseconds).abs() >= NANOS_PER_DAY;
            value.months == 0 && !(has_days && days_follow_zone)
        });
        if is_elapsed {
            return self.add_ticks(op, instant, interval, to);
        }
        self.apply(Kernel::AddInterval(op, self.options.integer_overflow), &[instant, interval], to)
    }

    /// Two intervals keep their fields. With a duration, an interval counts by its length.
    fn add_lengths(&mut self, op: Arithmetic, a: NodeId, b: NodeId) -> Result<NodeId> {
        if [a, b].iter().any(|&id| matches!(self.type_of(id), DataType::Duration(_))) {
            let to = DataType::Duration(self.finer_unit(a, b)?);
            return self.add_ticks(op, a, b, to);
        }
        let operands = [self.cast(a, &INTERVAL)?, self.cast(b, &INTERVAL)?];
        self.apply(Kernel::Interval(op, self.options.integer_overflow), &operands, INTERVAL)
    }

    /// A product with an integer keeps its type. Any other result is a duration, rounded to its unit.
    fn scale_length(&mut self, op: Arithmetic, length: NodeId, number: NodeId) -> Result<NodeId> {
        let overflow = self.options.integer_overflow;
        let data_type = self.type_of(length);
        let is_interval = matches!(data_type, DataType::Interval(_));
        if op == Arithmetic::Multiply && self.type_of(number).is_integer() {
            return self.multiply_length(length, number);
        }
        let to = if is_interval {
            DataType::Duration(self.unit(length)?.max(TimeUnit::Microsecond))
        } else {
            data_type
        };
        let nanos = self.nanos(length)?;
        if self.type_of(number).is_integer() {
            return self.divide_nanos(nanos, number, to);
        }
        let tick = self.whole_number(Tick::of(&to).nanos as i64)?;
        let [nanos, tick, number] =
            [nanos, tick, number].map(|id| self.cast(id, &DataType::Float64));
        let tick = tick?;
        let ticks =
            self.apply(Kernel::Float(Arithmetic::Divide), &[nanos?, tick], DataType::Float64)?;
        let scaled = self.apply(Kernel::Float(op), &[ticks, number?], DataType::Float64)?;
        let scaled = self.without_nan(scaled)?;
        let rounded = self.apply(
            Kernel::FloatFunction(FloatFunction::Round(0)),
            &[scaled],
            DataType::Float64,
        )?;
        self.apply(Kernel::FloatToDecimal(without_wrapping(overflow)), &[rounded], to)
    }

    /// A float would lose the nanoseconds of a length past 104 days.
    fn divide_nanos(&mut self, nanos: NodeId, integer: NodeId, to: DataType) -> Result<NodeId> {
        let overflow = without_wrapping(self.options.integer_overflow);
        let tick = self.whole_number(Tick::of(&to).nanos as i64)?;
        let factors = [self.cast(integer, &NANOS)?, self.cast(tick, &NANOS)?];
        let divisor = self.exact(Arithmetic::Multiply, factors, NANOS, overflow)?;
        // One more digit than the result has is enough to round it.
        let tenths = decimal(38, 1);
        let dividend = self.apply(Kernel::Rescale(overflow), &[nanos], tenths.clone())?;
        let quotient = self.exact(Arithmetic::Divide, [dividend, divisor], tenths, overflow)?;
        self.apply(Kernel::Rescale(overflow), &[quotient], to)
    }

    fn multiply_length(&mut self, length: NodeId, integer: NodeId) -> Result<NodeId> {
        let op = Arithmetic::Multiply;
        let overflow = self.options.integer_overflow;
        let data_type = self.type_of(length);
        if let DataType::Interval(_) = data_type {
            let interval = self.cast(length, &INTERVAL)?;
            return self.apply(Kernel::Interval(op, overflow), &[interval, integer], INTERVAL);
        }
        if self.type_of(integer) != DataType::UInt64 {
            let factor = self.cast(integer, &DataType::Int64)?;
            return self.exact(op, [length, factor], data_type, overflow);
        }
        // Int64 can't hold the factor, but 128 bits hold the product.
        let wide = decimal(38, 0);
        let ticks = self.apply(Kernel::Rescale(overflow), &[length], wide.clone())?;
        let factor = self.cast(integer, &wide)?;
        let product = self.exact(op, [ticks, factor], wide, overflow)?;
        self.apply(Kernel::Rescale(overflow), &[product], data_type)
    }
}
