//! Arithmetic on dates, times, durations and intervals that aren't null, in nanoseconds.

use arrow_array::timezone::Tz;
use arrow_schema::DataType::{self, *};
use num_bigint::BigInt;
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

    fn is_length(self) -> bool {
        matches!(self.data_type, Duration(_) | Interval(_))
    }
}

pub(super) fn zone(data_type: &DataType) -> Option<Tz> {
    let Timestamp(_, Some(zone)) = data_type else { return None };
    Some(zone.parse().expect("a zone"))
}

/// Beside a timestamp with a zone, a date or a timestamp without one is cast to that zone.
pub(super) fn nanos_beside(own: Scalar, other: Scalar) -> Outcome<i128> {
    let unit = match own.data_type {
        Date32 => arrow_schema::TimeUnit::Second,
        Date64 => arrow_schema::TimeUnit::Millisecond,
        Timestamp(unit, None) => *unit,
        _ => return Ok(own.nanos()),
    };
    let Timestamp(_, zone) = other.data_type else { return Ok(own.nanos()) };
    let data_type = &Timestamp(unit, zone.clone());
    Ok(Scalar { value: &casts::cast(own, data_type)?, data_type, ..own }.nanos())
}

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
    let is_point = |it: Scalar| it.data_type.is_temporal() && !it.is_length();
    match op {
        Op::Negate => multiply(a, -1, to, overflow),
        Op::Abs => multiply(a, if a.nanos() < 0 { -1 } else { 1 }, to, overflow),
        Op::Sign => Ok(Value::int(a.nanos().signum())),
        Op::Add if is_point(b) => apply(op, &[b, a], to, options),
        Op::Multiply if b.is_length() => apply(op, &[b, a], to, options),
        Op::Subtract if is_point(b) => {
            from_nanos(nanos_beside(a, b)? - nanos_beside(b, a)?, to, overflow)
        }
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
        Op::Multiply | Op::Divide => {
            let ticks = a.nanos() as f64 / types::tick_nanos(to).expect("a duration") as f64;
            let scaled = if op == Op::Divide { ticks / b.float() } else { ticks * b.float() };
            // A float past 38 digits has no low bits worth keeping.
            match BigInt::from_f64(scaled.round()).filter(|_| scaled.abs() <= 1e38) {
                Some(ticks) => fit(ticks, to, overflow),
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
    from_span(Span { months: months * factor, days: days * factor, nanos: nanos * factor }, overflow)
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
