//! Compares intervals by length, taking a month as 30 days and a day as 24 hours.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal128Type, IntervalDayTimeType, IntervalMonthDayNanoType, IntervalYearMonthType,
};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{IntervalDayTime, IntervalMonthDayNano};
use arrow_schema::{DataType, IntervalUnit};

use crate::spec::interval_length;

const NANOS_PER_MILLI: i128 = 1_000_000;

fn length_of_day_time(value: IntervalDayTime) -> i128 {
    interval_length(0, value.days, i128::from(value.milliseconds) * NANOS_PER_MILLI)
}

fn length_of(value: IntervalMonthDayNano) -> i128 {
    interval_length(value.months, value.days, value.nanoseconds.into())
}

/// Each interval's nanoseconds, as the digits of a Decimal128. `None` unless they are intervals.
pub fn as_lengths(array: &ArrayRef) -> Option<ArrayRef> {
    let DataType::Interval(unit) = array.data_type() else { return None };
    Some(Arc::new(match unit {
        IntervalUnit::YearMonth => array
            .as_primitive::<IntervalYearMonthType>()
            .unary::<_, Decimal128Type>(|months| interval_length(months, 0, 0)),
        IntervalUnit::DayTime => {
            array.as_primitive::<IntervalDayTimeType>().unary(length_of_day_time)
        }
        IntervalUnit::MonthDayNano => {
            array.as_primitive::<IntervalMonthDayNanoType>().unary(length_of)
        }
    }))
}

/// Re-encodes intervals in the same type so that comparing them field by field orders them by
/// length. Used inside nested values. `None` if no change is needed.
///
/// The fields hold the length's bits, highest first. All fields are signed, so the top bit of each
/// but the first is flipped.
pub fn with_lengths_in_fields(array: &ArrayRef) -> Option<ArrayRef> {
    let DataType::Interval(unit) = array.data_type() else { return None };
    match unit {
        IntervalUnit::YearMonth => None,
        IntervalUnit::DayTime => {
            let packed = |value| {
                let millis = length_of_day_time(value) / NANOS_PER_MILLI;
                IntervalDayTime::new((millis >> 32) as i32, millis as i32 ^ i32::MIN)
            };
            let values = array.as_primitive::<IntervalDayTimeType>();
            Some(Arc::new(values.unary::<_, IntervalDayTimeType>(packed)))
        }
        IntervalUnit::MonthDayNano => {
            let packed = |value| {
                let nanos = length_of(value);
                let middle = (nanos >> 64) as i32 ^ i32::MIN;
                IntervalMonthDayNano::new((nanos >> 96) as i32, middle, nanos as i64 ^ i64::MIN)
            };
            let values = array.as_primitive::<IntervalMonthDayNanoType>();
            Some(Arc::new(values.unary::<_, IntervalMonthDayNanoType>(packed)))
        }
    }
}
