//! Exact interpolation between two timestamps, dates, times, durations or intervals.

use arrow_array::cast::AsArray;
use arrow_array::types::{IntervalDayTimeType, IntervalMonthDayNanoType, IntervalYearMonthType};
use arrow_buffer::{IntervalDayTime, IntervalMonthDayNano, i256};
use arrow_schema::{DataType, IntervalUnit};

use crate::columns::buffer::ColumnBuffer;
use crate::columns::output::Writer;
use crate::spec::{CheckedCall, Error, Result, Tick};

const DAYS_PER_MONTH: i128 = 30;

/// Collects a block's results. Each is rounded to the nearest tick of its type, and ties up.
pub struct TimeLine<'a> {
    values: &'a ColumnBuffer,
    result_type: &'a DataType,
    /// Result ticks per input tick. For intervals, ticks per day.
    scale: i128,
    points: Vec<TimePoint>,
}

/// A time in the result's ticks. Only intervals have months and days.
#[derive(Clone, Copy, Default)]
struct TimePoint {
    months: i32,
    days: i32,
    ticks: i128,
}

impl<'a> TimeLine<'a> {
    pub fn new(values: &'a ColumnBuffer, result_type: &'a DataType) -> Self {
        let day = Tick::of(&DataType::Date32).nanos;
        let scale = match result_type {
            DataType::Interval(IntervalUnit::DayTime) => day / 1_000_000,
            DataType::Interval(_) => day,
            _ => Tick::of(values.data_type()).nanos / Tick::of(result_type).nanos,
        };
        Self { values, result_type, scale, points: Vec::new() }
    }

    fn point(&self, row: usize) -> TimePoint {
        let ticks = |ticks: i128| TimePoint { ticks, ..TimePoint::default() };
        let DataType::Interval(unit) = self.result_type else {
            return ticks(
                self.scale
                    * match self.values.data_type().primitive_width() {
                        Some(4) => i128::from(self.values.typed::<i32>()[row]),
                        _ => i128::from(self.values.typed::<i64>()[row]),
                    },
            );
        };
        let (chunk, row) = self.values.locate(row);
        let array = &self.values.chunks()[chunk].1;
        match unit {
            IntervalUnit::YearMonth => {
                ticks(array.as_primitive::<IntervalYearMonthType>().value(row).into())
            }
            IntervalUnit::DayTime => {
                let value = array.as_primitive::<IntervalDayTimeType>().value(row);
                TimePoint { months: 0, days: value.days, ticks: value.milliseconds.into() }
            }
            IntervalUnit::MonthDayNano => {
                let value = array.as_primitive::<IntervalMonthDayNanoType>().value(row);
                TimePoint {
                    months: value.months,
                    days: value.days,
                    ticks: value.nanoseconds.into(),
                }
            }
        }
    }

    fn length(&self, point: TimePoint) -> i128 {
        (DAYS_PER_MONTH * i128::from(point.months) + i128::from(point.days)) * self.scale
            + point.ticks
    }

    /// Converts a length in ticks to a point. An interval gets whole days, and months only if the
    /// days overflow `i32`.
    fn with_length(&self, length: i128) -> TimePoint {
        let clamped = |count: i128| count.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
        let has_months = match self.result_type {
            DataType::Interval(IntervalUnit::MonthDayNano) => true,
            DataType::Interval(IntervalUnit::DayTime) => false,
            _ => return TimePoint { ticks: length, ..TimePoint::default() },
        };
        let all_days = length / self.scale;
        let needs_months = has_months && i32::try_from(all_days).is_err();
        let months = if needs_months { clamped(all_days / DAYS_PER_MONTH) } else { 0 };
        let days = clamped(all_days - DAYS_PER_MONTH * i128::from(months));
        TimePoint {
            months,
            days,
            ticks: length - self.length(TimePoint { months, days, ticks: 0 }),
        }
    }

    pub fn push_null(&mut self) {
        self.points.push(TimePoint::default());
    }

    /// Appends the point that lies `share` of the way from one row's value to the other's. `share`
    /// is a numerator and a denominator.
    pub fn push(&mut self, rows: [u32; 2], share: [i128; 2]) {
        let [low, high] = rows.map(|row| self.point(row as usize));
        self.points.push(match self.length(high) - self.length(low) {
            0 => low,
            gap => self.with_length(self.length(low) + rounded_share(gap, share)),
        });
    }

    pub fn write(self, call: &CheckedCall, writer: &mut Writer) -> Result<()> {
        let points = self.points.iter();
        match self.result_type {
            DataType::Interval(IntervalUnit::DayTime) => writer
                .values
                .extend(points.map(|it| IntervalDayTime::new(it.days, it.ticks as i32))),
            DataType::Interval(IntervalUnit::MonthDayNano) => writer.values.extend(
                points.map(|it| IntervalMonthDayNano::new(it.months, it.days, it.ticks as i64)),
            ),
            narrow if narrow.primitive_width() == Some(4) => {
                writer.values.extend(points.map(|it| it.ticks as i32))
            }
            // Only a date can lie beyond the range of its result's type.
            wide if points.clone().any(|it| i64::try_from(it.ticks).is_err()) => {
                return Err(Error::overflow(&call.callee, wide));
            }
            _ => writer.values.extend(points.map(|it| it.ticks as i64)),
        }
        Ok(())
    }
}

fn rounded_share(gap: i128, share: [i128; 2]) -> i128 {
    let [numerator, denominator] = share;
    let doubled = gap.checked_mul(2 * numerator).and_then(|it| it.checked_add(denominator));
    if let Some(doubled) = doubled {
        return doubled.div_euclid(2 * denominator);
    }
    let wide = i256::from_i128;
    let doubled = wide(gap) * wide(2 * numerator) + wide(denominator);
    let divisor = wide(2 * denominator);
    (doubled / divisor).as_i128() - i128::from((doubled % divisor).is_negative())
}
