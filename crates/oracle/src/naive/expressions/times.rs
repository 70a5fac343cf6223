//! Arithmetic on dates, times, durations and intervals, in nanoseconds.

use arrow_array::timezone::Tz;
use arrow_schema::DataType::{self, *};
use arrow_schema::TimeUnit;
use num_rational::BigRational;
use num_traits::{FromPrimitive, ToPrimitive};
use windrow::{ErrorKind, Op, Options, Overflow};

use super::arithmetic::{by_zero, computed_float, fit};
use super::{Scalar, casts};
use crate::model::Value;
use crate::model::types::{self, NANOS_PER_DAY};
use crate::naive::Outcome;
use crate::naive::calendar::Span;
use crate::naive::offsets::{self, Offset};

impl Scalar<'_> {
    /// Since 1970 or since midnight, or else its length.
    pub(super) fn nanos(self) -> i128 {
        let nanos = match types::tick_nanos(self.data_type) {
            Some(tick) => self.value.as_int() * tick,
            None => self.value.length(),
        };
        nanos.to_i128().expect("128 bits hold every time")
    }

    /// A duration or an interval.
    pub(super) fn span(self) -> Span {
        let Some(Offset::Span(span)) = offsets::read(self.value, self.data_type) else {
            panic!("{} is no length of time", self.data_type)
        };
        span
    }

    /// Whether it is a date, a timestamp or a time of day.
    pub(super) fn is_point(self) -> bool {
        self.data_type.is_temporal() && !self.is_length()
    }

    fn is_length(self) -> bool {
        matches!(self.data_type, Duration(_) | Interval(_))
    }
}

pub(super) fn zone(data_type: &DataType) -> Option<Tz> {
    let Timestamp(_, Some(zone)) = data_type else { return None };
    Some(zone.parse().expect("a zone"))
}

/// The nanoseconds of two times, unless they are null. Beside a timestamp with a zone, a date or a
/// timestamp without one is first cast to that zone, which can fail.
pub(super) fn on_one_clock(a: Scalar, b: Scalar) -> Outcome<Option<[i128; 2]>> {
    let pair = nanos_beside(a, b)?.zip(nanos_beside(b, a)?);
    Ok(pair.map(<[i128; 2]>::from))
}

fn nanos_beside(own: Scalar, other: Scalar) -> Outcome<Option<i128>> {
    let data_type = &match (own.data_type, other.data_type) {
        (Date32, Timestamp(_, zone)) => Timestamp(TimeUnit::Second, zone.clone()),
        (Date64, Timestamp(_, zone)) => Timestamp(TimeUnit::Millisecond, zone.clone()),
        (Timestamp(unit, None), Timestamp(_, zone)) => Timestamp(*unit, zone.clone()),
        _ => own.data_type.clone(),
    };
    let value = &casts::cast(own, data_type)?;
    Ok((!value.is_null()).then(|| Scalar { value, data_type, ..own }.nanos()))
}

/// The duration from one date, timestamp or time of day to another. Either may be null.
pub(super) fn difference(a: Scalar, b: Scalar, to: &DataType, options: &Options) -> Outcome<Value> {
    let Some([end, start]) = on_one_clock(a, b)? else { return Ok(Value::Null) };
    from_nanos(end - start, to, options.integer_overflow)
}

/// No operand is null.
pub(super) fn apply(
    op: Op,
    operands: &[Scalar],
    to: &DataType,
    options: &Options,
) -> Outcome<Value> {
    let a = operands[0];
    let b = operands[operands.len() - 1];
    let overflow = options.integer_overflow;
    let sign = if op == Op::Subtract { -1 } else { 1 };
    match op {
        Op::Negate => multiply(a, -1, to, overflow),
        Op::Abs => multiply(a, if a.nanos() < 0 { -1 } else { 1 }, to, overflow),
        Op::Sign => Ok(Value::int(a.nanos().signum())),
        Op::Add if b.is_point() => apply(op, &[b, a], to, options),
        Op::Multiply if b.is_length() => apply(op, &[b, a], to, options),
        Op::Add | Op::Subtract if b.data_type.is_integer() => {
            from_nanos(a.nanos() + sign * integer(b) * NANOS_PER_DAY, to, overflow)
        }
        Op::Add | Op::Subtract if types::has_calendar(a.data_type) => {
            let is_interval = matches!(b.data_type, Interval(_));
            let carries = options.hours_carry_to_days && is_interval;
            let span = if carries { b.span().carried() } else { b.span() };
            let moved = span.apply(sign, a.nanos(), zone(to), options.calendar_days);
            from_nanos(moved, to, overflow)
        }
        Op::Add | Op::Subtract if matches!(to, Interval(_)) => {
            let x = a.span();
            let y = b.span();
            let months = x.months + sign * y.months;
            let days = x.days + sign * y.days;
            from_span(Span { months, days, nanos: x.nanos + sign * y.nanos }, overflow)
        }
        Op::Add | Op::Subtract => from_nanos(a.nanos() + sign * b.nanos(), to, overflow),
        Op::Multiply if b.data_type.is_integer() => multiply(a, integer(b), to, overflow),
        Op::Divide if b.is_length() => Ok(computed_float(a.nanos() as f64 / b.nanos() as f64)),
        Op::Divide if b.data_type.is_integer() && integer(b) == 0 => by_zero(overflow),
        Op::Divide if b.data_type.is_integer() => {
            let divisor = integer(b) * types::tick_nanos(to).expect("a duration");
            let ticks = BigRational::new(a.nanos().into(), divisor.into()).round().to_integer();
            fit(ticks, to, if overflow == Overflow::Wrap { Overflow::Null } else { overflow })
        }
        Op::Multiply | Op::Divide => {
            let ticks = a.nanos() as f64 / types::tick_nanos(to).expect("a duration") as f64;
            let scaled = if op == Op::Divide { ticks / b.float() } else { ticks * b.float() };
            // A float has no low bits to wrap to.
            match i64::from_f64(scaled.round()) {
                Some(ticks) => Ok(Value::int(ticks)),
                None if scaled.is_nan() && options.computed_nan_as_null => Ok(Value::Null),
                None if overflow == Overflow::Error => Err(ErrorKind::Overflow),
                None => Ok(Value::Null),
            }
        }
        Op::Remainder if b.nanos() == 0 => by_zero(overflow),
        Op::Remainder => from_nanos(a.nanos() % b.nanos(), to, overflow),
        other => panic!("{other} has no definition for times"),
    }
}

fn integer(number: Scalar) -> i128 {
    number.value.as_int().to_i128().expect("at most 64 bits")
}

fn multiply(length: Scalar, factor: i128, to: &DataType, overflow: Overflow) -> Outcome<Value> {
    if let Duration(_) = length.data_type {
        assert_eq!(to, length.data_type, "the type of a multiple");
        return fit(length.value.as_int() * factor, to, overflow);
    }
    let Span { months, days, nanos } = length.span();
    from_span(
        Span { months: months * factor, days: days * factor, nanos: nanos * factor },
        overflow,
    )
}

/// Rounds down to the type's unit, or for a date to a day. A time of day wraps at midnight.
pub(super) fn from_nanos(nanos: i128, to: &DataType, overflow: Overflow) -> Outcome<Value> {
    let nanos = match to {
        Date32 | Date64 => nanos - nanos.rem_euclid(NANOS_PER_DAY),
        Time32(_) | Time64(_) => nanos.rem_euclid(NANOS_PER_DAY),
        _ => nanos,
    };
    fit(nanos.div_euclid(types::tick_nanos(to).expect("a type of ticks")).into(), to, overflow)
}

/// An interval of months, days and nanoseconds, each of which overflows on its own.
pub(super) fn from_span(span: Span, overflow: Overflow) -> Outcome<Value> {
    let fields = vec![
        fit(span.months.into(), &Int32, overflow)?,
        fit(span.days.into(), &Int32, overflow)?,
        fit(span.nanos.into(), &Int64, overflow)?,
    ];
    Ok(if fields.iter().any(Value::is_null) { Value::Null } else { Value::Interval(fields) })
}
