//! Text for the dates that Arrow can't print: the infinite ones, and those past the year 262,000.

use std::fmt::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, Int64Array};
use arrow_cast::display::{
    ArrayFormatter, ArrayFormatterFactory, DisplayIndex, FormatOptions, FormatResult,
};
use arrow_schema::{ArrowError, DataType, Field, TimeUnit};
use chrono::{DateTime, Datelike};

const DAY_SECONDS: i128 = 86_400;

/// The calendar repeats every 400 years.
const CYCLE_SECONDS: i128 = 146_097 * DAY_SECONDS;

/// chrono's dates reach a little further than this from 1970, each way.
const NEAR_SECONDS: u128 = 650 * CYCLE_SECONDS.unsigned_abs();

/// Options under which such dates are printed, also inside lists and structs.
pub fn format_options() -> FormatOptions<'static> {
    FormatOptions::new().with_formatter_factory(Some(&Factory))
}

pub fn formatter<'a>(
    array: &'a dyn Array,
    options: &FormatOptions<'a>,
) -> Result<ArrayFormatter<'a>, ArrowError> {
    let near = ArrayFormatter::try_new(array, options)?;
    let (tick_micros, infinity) = match array.data_type() {
        DataType::Date32 => (DAY_SECONDS * 1_000_000, i32::MAX.into()),
        DataType::Timestamp(TimeUnit::Second, _) => (1_000_000, i64::MAX),
        DataType::Timestamp(TimeUnit::Millisecond, _) | DataType::Date64 => (1000, i64::MAX),
        DataType::Timestamp(TimeUnit::Microsecond, _) => (1, i64::MAX),
        _ => return Ok(near),
    };
    let time = match array.data_type() {
        DataType::Date32 => "",
        DataType::Timestamp(_, Some(_)) => "T%H:%M:%S%.fZ",
        _ => "T%H:%M:%S%.f",
    };
    let ticks = arrow_cast::cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone();
    let dates = Dates { near, ticks, tick_micros, infinity, time };
    Ok(ArrayFormatter::new(Box::new(dates), options.safe()))
}

#[derive(Debug)]
struct Factory;

impl ArrayFormatterFactory for Factory {
    fn create_array_formatter<'a>(
        &self,
        array: &'a dyn Array,
        options: &FormatOptions<'a>,
        _: Option<&'a Field>,
    ) -> Result<Option<ArrayFormatter<'a>>, ArrowError> {
        formatter(array, options).map(Some)
    }
}

struct Dates<'a> {
    near: ArrayFormatter<'a>,
    ticks: Int64Array,
    tick_micros: i128,
    /// The type's greatest value, which DuckDB and PostgreSQL use for infinity.
    infinity: i64,
    /// The format of what follows the date.
    time: &'static str,
}

impl DisplayIndex for Dates<'_> {
    fn write(&self, row: usize, text: &mut dyn Write) -> FormatResult {
        let ticks = self.ticks.value(row);
        let micros = i128::from(ticks) * self.tick_micros;
        if self.ticks.is_null(row) || micros.unsigned_abs() < NEAR_SECONDS * 1_000_000 {
            return Ok(self.near.value(row).write(text)?);
        }
        if ticks.unsigned_abs() >= self.infinity.unsigned_abs() {
            return Ok(text.write_str(if ticks < 0 { "-infinity" } else { "infinity" })?);
        }
        let cycle = CYCLE_SECONDS * 1_000_000;
        let shifted = DateTime::from_timestamp_micros(micros.rem_euclid(cycle) as i64);
        let shifted = shifted.expect("the first cycle after 1970 is in range");
        let year = i128::from(shifted.year()) + 400 * micros.div_euclid(cycle);
        Ok(write!(text, "{year:+}{}{}", shifted.format("-%m-%d"), shifted.format(self.time))?)
    }
}
