//! Dates, times, durations and intervals, by way of nanoseconds in 128 bits, which hold them all.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, IntervalMonthDayNanoType};
use arrow_array::{Array, ArrayRef, Decimal128Array, IntervalMonthDayNanoArray};
use arrow_buffer::{BooleanBuffer, IntervalMonthDayNano, NullBuffer, i256};
use arrow_schema::DataType;

use super::exact::{Arithmetic, load, store};
use super::value::Outcome;
use crate::columns::interval::as_lengths;
use crate::frames::Calendar;
use crate::spec::{NANOS_PER_DAY, NANOS_PER_SECOND, Options, Result, Tick, zone_of};

pub fn to_nanos(array: &ArrayRef) -> ArrayRef {
    let nanos = Decimal128Array::new(nanos_of(array).into(), array.nulls().cloned());
    Arc::new(nanos.with_data_type(DataType::Decimal128(38, 0)))
}

fn nanos_of(array: &ArrayRef) -> Vec<i128> {
    if let Some(lengths) = as_lengths(array) {
        return lengths.as_primitive::<Decimal128Type>().values().to_vec();
    }
    let tick = Tick::of(array.data_type()).nanos;
    load(array).into_iter().map(|ticks| ticks.as_i128() * tick).collect()
}

pub fn from_nanos(array: &ArrayRef, to: &DataType) -> Result<Outcome> {
    store_nanos(array.as_primitive::<Decimal128Type>().values(), array.nulls().cloned(), to)
}

/// Rounds down to the type's unit. A time of day wraps at midnight.
fn store_nanos(nanos: &[i128], nulls: Option<NullBuffer>, to: &DataType) -> Result<Outcome> {
    let tick = Tick::of(to).nanos;
    let ticks = |&nanos: &i128| match to {
        DataType::Date64 => floor_quotient(nanos, NANOS_PER_DAY) * (NANOS_PER_DAY / tick),
        DataType::Time32(_) | DataType::Time64(_) => {
            floor_quotient(nanos.rem_euclid(NANOS_PER_DAY), tick)
        }
        _ => floor_quotient(nanos, tick),
    };
    if let DataType::Interval(_) = to {
        let intervals = nanos.iter().map(|&nanos| IntervalMonthDayNano::new(0, 0, nanos as i64));
        let misfits =
            BooleanBuffer::collect_bool(nanos.len(), |row| i64::try_from(nanos[row]).is_err());
        return Ok(Outcome::new(
            Arc::new(IntervalMonthDayNanoArray::new(intervals.collect(), nulls)),
            misfits,
        ));
    }
    store(&Vec::from_iter(nanos.iter().map(ticks).map(i256::from_i128)), nulls, to)
}

/// `tick` is at most a day.
fn floor_quotient(nanos: i128, tick: i128) -> i128 {
    // Dividing in 64 bits is several times as fast.
    match i64::try_from(nanos) {
        Ok(nanos) => nanos.div_euclid(tick as i64).into(),
        Err(_) => nanos.div_euclid(tick),
    }
}

pub fn convert(array: &ArrayRef, to: &DataType) -> Result<Outcome> {
    let is_zoned = |data_type: &DataType| matches!(data_type, DataType::Timestamp(_, Some(_)));
    let from = array.data_type();
    let mut nanos = nanos_of(array);
    if let Some(zone) = zone_of(from)?.filter(|_| !is_zoned(to)) {
        let calendar = Calendar::new(Some(zone));
        for instant in &mut nanos {
            *instant +=
                calendar.offset_at(floor_quotient(*instant, NANOS_PER_SECOND)) * NANOS_PER_SECOND;
        }
    }
    if let Some(zone) = zone_of(to)?.filter(|_| !is_zoned(from)) {
        let calendar = Calendar::new(Some(zone));
        for local in &mut nanos {
            *local -= calendar.offset_of_local(floor_quotient(*local, NANOS_PER_SECOND))
                * NANOS_PER_SECOND;
        }
    }
    store_nanos(&nanos, array.nulls().cloned(), to)
}

/// Moves dates or timestamps forward or back as a RANGE offset does. `to` has their zone.
pub fn add_interval(
    op: Arithmetic,
    instants: &ArrayRef,
    intervals: &ArrayRef,
    to: &DataType,
    options: &Options,
) -> Result<Outcome> {
    let zone = zone_of(to)?;
    let days_follow_zone = zone.is_some() && options.calendar_days;
    let calendar = Calendar::new(zone);
    let mut nanos = nanos_of(instants);
    for (instant, interval) in
        nanos.iter_mut().zip(intervals.as_primitive::<IntervalMonthDayNanoType>().values())
    {
        let [months, all_days, elapsed] = fields(*interval).map(|field| sign(op) * field);
        let whole_days = if options.hours_carry_to_days { elapsed / NANOS_PER_DAY } else { 0 };
        let days = if days_follow_zone { all_days + whole_days } else { 0 };
        let seconds =
            calendar.shift(floor_quotient(*instant, NANOS_PER_SECOND), months as i64, days as i64);
        *instant += seconds * NANOS_PER_SECOND + (all_days - days) * NANOS_PER_DAY + elapsed;
    }
    store_nanos(&nanos, NullBuffer::union(instants.nulls(), intervals.nulls()), to)
}

fn sign(op: Arithmetic) -> i128 {
    if op == Arithmetic::Subtract { -1 } else { 1 }
}

fn fields(interval: IntervalMonthDayNano) -> [i128; 3] {
    [interval.months.into(), interval.days.into(), interval.nanoseconds].map(i128::from)
}

/// `other` holds intervals to add or subtract, or else integers to multiply by.
pub fn interval_arithmetic(op: Arithmetic, intervals: &ArrayRef, other: &ArrayRef) -> Outcome {
    let values = intervals.as_primitive::<IntervalMonthDayNanoType>().values();
    let factors = (op == Arithmetic::Multiply).then(|| load(other));
    let exact = Vec::from_iter(values.iter().enumerate().map(|(row, &interval)| {
        if let Some(factors) = &factors {
            return fields(interval).map(|field| field * factors[row].as_i128());
        }
        let added = fields(other.as_primitive::<IntervalMonthDayNanoType>().value(row));
        [0, 1, 2].map(|field| fields(interval)[field] + sign(op) * added[field])
    }));
    let wrapped = |&[months, days, nanos]: &[i128; 3]| {
        IntervalMonthDayNano::new(months as i32, days as i32, nanos as i64)
    };
    let nulls = NullBuffer::union(intervals.nulls(), other.nulls());
    let results = IntervalMonthDayNanoArray::new(exact.iter().map(wrapped).collect(), nulls);
    let misfits =
        BooleanBuffer::collect_bool(exact.len(), |row| fields(results.value(row)) != exact[row]);
    Outcome::new(Arc::new(results), misfits)
}
