//! Gathers results that are input values: a kernel finds row numbers, and this fetches the values.

use std::hint::select_unpredictable;

use arrow_buffer::ArrowNativeType;

use super::kernel::Output;
use crate::columns::buffer::{ColumnBuffer, DEFAULT_ROW, NO_ROW};
use crate::columns::number::with_number;
use crate::columns::output::Writer;
use crate::columns::take::Room;
use crate::kernels::bitmap::Bitmap;
use crate::kernels::run::counts_up;
use crate::runtime::buffers::look_up;
use crate::runtime::read_ahead;
use crate::runtime::simd::vectorized;

/// The number of row numbers in one stack buffer.
const CHUNK_ROWS: usize = 1024;

/// Numbers are fetched block by block. Any other type is fetched at the end, in one call to Arrow.
#[derive(Clone, Copy)]
pub struct Picker<'a> {
    values: &'a ColumnBuffer,
    valid: Option<&'a Bitmap>,
    default: Option<&'a ColumnBuffer>,
}

impl<'a> Picker<'a> {
    pub fn new(values: &'a ColumnBuffer) -> Self {
        Self { values, valid: values.valid.bitmap(), default: None }
    }

    /// For a kernel that never picks a null.
    pub fn without_nulls(self) -> Self {
        Self { valid: None, ..self }
    }

    /// [`DEFAULT_ROW`] then selects the output row's own value of `default`.
    pub fn with_default(self, default: Option<&'a ColumnBuffer>) -> Self {
        Self { default, ..self }
    }

    pub fn output(self) -> Output<'a> {
        let data_type = self.values.data_type();
        if self.values.holds_numbers() {
            let width = data_type.primitive_width().unwrap_or(0);
            return Output::new(width, |written| written.into_array(data_type));
        }
        Output::varying(size_of::<u32>(), move |written| {
            let default = self.default.map(|default| (default, written.first_row));
            self.values.pick(written.values.typed_data(), default, Room::AtMost(written.max_bytes))
        })
    }

    /// Gathers the value at row number `row(answer)` for each answer. There must be no default.
    pub fn write_each<A>(self, answers: &[A], row: impl Fn(&A) -> u32, writer: &mut Writer) {
        debug_assert!(self.default.is_none());
        let mut rows = [0; CHUNK_ROWS];
        for answers in answers.chunks(CHUNK_ROWS) {
            rows.iter_mut().zip(answers).for_each(|(slot, answer)| *slot = row(answer));
            self.write(&rows[..answers.len()], 0, writer);
        }
    }

    /// Gathers the values at `rows`, as the results of the output rows from `first_asking` on.
    pub fn write(self, rows: &[u32], first_asking: usize, writer: &mut Writer) {
        if !self.values.holds_numbers() {
            return writer.values.copy(rows);
        }
        let has_markers = vectorized!(rows.iter().fold(0, |all, row| all | row)) >> 31 == 1;
        let default = self.default.filter(|_| has_markers);
        let data_type = self.values.data_type();
        if has_markers {
            let last = self.values.len().saturating_sub(1) as u32;
            let mut safe = [0; CHUNK_ROWS];
            for (rows, first) in rows.chunks(CHUNK_ROWS).zip((first_asking..).step_by(CHUNK_ROWS)) {
                let pairs = safe.iter_mut().zip(rows);
                vectorized!(pairs.for_each(|(safe, row)| *safe = last.min(*row)));
                let default = default.map(|default| (default, first));
                let safe = &safe[..rows.len()];
                with_number!(data_type, T => gather::<T>(self.values.typed(), default, rows, safe, writer));
            }
        } else {
            with_number!(data_type, T => gather::<T>(self.values.typed(), None, rows, rows, writer));
        }
        if has_markers || self.valid.is_some() {
            gather_validity(self.valid, default.map(|it| (it, first_asking)), rows, writer);
        } else {
            writer.validity.extend_with(true, rows.len());
        }
    }
}

/// `safe` is `rows` with each `NO_ROW` or `DEFAULT_ROW` clamped to a valid row number. `default` is
/// paired with the number of the first output row.
fn gather<T: ArrowNativeType>(
    values: &[T],
    default: Option<(&ColumnBuffer, usize)>,
    rows: &[u32],
    safe: &[u32],
    writer: &mut Writer,
) {
    if let (Some(&first), Some(&last)) = (safe.first(), safe.last()) {
        read_ahead::expect_after(values.get(first as usize..last as usize).unwrap_or_default());
    }
    match default.map(|(default, first)| (default.typed::<T>(), first)) {
        // A caller's empty ranges of an empty batch still have results, which are null.
        _ if values.is_empty() => writer.values.extend(rows.iter().map(|_| T::default())),
        None if vectorized!(counts_up(safe)) => {
            writer.values.copy(&values[safe[0] as usize..][..safe.len()])
        }
        None => vectorized!(writer.values.extend(look_up(values, 0, safe).copied())),
        Some((defaults, first)) => {
            let picks =
                look_up(values, 0, safe).zip(rows).enumerate().map(|(place, (value, &row))| {
                    *select_unpredictable(
                        row == DEFAULT_ROW,
                        &defaults[(first + place).min(defaults.len() - 1)],
                        value,
                    )
                });
            writer.values.extend(picks);
        }
    }
}

fn gather_validity(
    valid: Option<&Bitmap>,
    default: Option<(&ColumnBuffer, usize)>,
    rows: &[u32],
    writer: &mut Writer,
) {
    let validity = &mut writer.validity;
    match (valid, default) {
        (None, _) if default.is_none_or(|(default, _)| default.valid.bitmap().is_none()) => {
            let first_null = if default.is_some() { NO_ROW } else { DEFAULT_ROW };
            vectorized!(validity.extend_where(rows, |&row| row < first_null));
        }
        (Some(valid), None) => {
            vectorized!(validity.extend_where(rows, |&row| valid.bits().get(row as usize)))
        }
        _ => {
            for (place, &row) in rows.iter().enumerate() {
                let is_valid = match (row, default) {
                    (DEFAULT_ROW, Some((default, first))) => {
                        default.valid.get((first + place).min(default.len() - 1))
                    }
                    _ => valid.map_or(row < DEFAULT_ROW, |valid| valid.bits().get(row as usize)),
                };
                validity.push_word(is_valid.into(), 1);
            }
        }
    }
}
