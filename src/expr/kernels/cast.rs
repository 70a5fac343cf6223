//! The casts that Arrow or the caller does.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, LargeStringArray, new_null_array};
use arrow_buffer::i256;
use arrow_cast::display::{DurationFormat, FormatOptions};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;
use arrow_select::nullif::nullif;

use super::exact::load;
use super::value::Outcome;
use crate::columns::number::values_of;
use crate::columns::output::array_of;
use crate::columns::take::concat;
use crate::spec::{Converter, Error, Result, Tick, is_text, with_canonical_zone};

pub fn cast(array: &ArrayRef, to: &DataType) -> Result<Outcome> {
    let input = match array.data_type() {
        text if is_text(text) && !is_text(to) => trimmed(array)?,
        zoned @ DataType::Timestamp(_, Some(_)) => relabeled(array, &with_canonical_zone(zoned))?,
        DataType::Duration(_) => writable_durations(array)?,
        _ => array.clone(),
    };
    let format_options = FormatOptions::new()
        .with_display_error(false)
        // Unlike ISO 8601, this form can be cast back.
        .with_duration_format(DurationFormat::Pretty)
        .with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"))
        .with_timestamp_tz_format(Some("%Y-%m-%d %H:%M:%S%.f%:z"))
        .with_datetime_format(Some("%Y-%m-%d"));
    let options = CastOptions { safe: true, format_options };
    let convert = |values: &ArrayRef| cast_with_options(values, &with_canonical_zone(to), &options);
    let values = match convert(&input) {
        Ok(values) => values,
        // Arrow gives up on the whole array at a time that it can't write, but only that row fails.
        Err(_) => {
            let row = |row| {
                convert(&input.slice(row, 1))
                    .unwrap_or_else(|_| new_null_array(&with_canonical_zone(to), 1))
            };
            concat(&Vec::from_iter((0..input.len()).map(row)))?
        }
    };
    let values = if values.data_type() == to { values } else { relabeled(&values, to)? };
    Ok(Outcome::null_where_unfit(array, values))
}

/// Null for those past the range of milliseconds, which Arrow would write as `<invalid>`.
fn writable_durations(durations: &ArrayRef) -> Result<ArrayRef> {
    let tick = Tick::of(durations.data_type()).nanos;
    let max_nanos = i128::from(i64::MAX) * 1_000_000;
    let is_too_long = |ticks: i256| ticks.as_i128().abs() * tick > max_nanos;
    let too_long = load(durations).into_iter().map(is_too_long).collect();
    Ok(nullif(durations, &BooleanArray::new(too_long, None))?)
}

fn trimmed(texts: &ArrayRef) -> Result<ArrayRef> {
    let texts = arrow_cast::cast(texts, &DataType::LargeUtf8)?;
    Ok(Arc::new(LargeStringArray::from_iter(
        texts.as_string::<i64>().iter().map(|text| text.map(str::trim)),
    )))
}

fn relabeled(timestamps: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    array_of(to, values_of(timestamps), timestamps.nulls().cloned())
}

pub fn by_user(array: &ArrayRef, to: &DataType, convert: &Converter) -> Result<ArrayRef> {
    let values = convert(array)?;
    if values.len() != array.len() || values.data_type() != to {
        return Err(Error::invalid_data(format!(
            "the cast gave {} values of {}, not {} of {to}",
            values.len(),
            values.data_type(),
            array.len()
        )));
    }
    Ok(values)
}
