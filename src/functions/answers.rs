//! A kernel's answers, produced a block at a time, and the arrays that they become.

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;

use crate::columns::number::with_number;
use crate::columns::output::{self, Writer};
use crate::columns::stored::{DEFAULT_ROW, NO_ROW, Stored};
use crate::kernels::bitmap::Bitmap;
use crate::kernels::memory::look_up;
use crate::kernels::pace::{Pace, room};
use crate::kernels::read_ahead;
use crate::kernels::run::counts_up;
use crate::kernels::simd::vectorized;
use crate::spec::Result;

/// Takes one block's answers and, if they were counted, how many values are behind each.
pub type Emit<'a, A> = dyn FnMut(&[A], Option<&[u64]>) -> Result<()> + 'a;
type Produce<'a, A> = dyn Fn(Range<usize>, &mut Emit<A>) -> Result<()> + Sync + 'a;
type Finish<'a, A> = dyn Fn(&[A], Option<&[u64]>, &mut Writer) -> Result<()> + Sync + 'a;

/// Nothing is computed until a consumer runs the tasks, so answers never leave the cache.
pub struct Answers<'a, A> {
    pace: Pace,
    tasks: Vec<Range<usize>>,
    produce: Box<Produce<'a, A>>,
}

impl<'a, A: 'a> Answers<'a, A> {
    pub fn new(
        pace: Pace,
        tasks: Vec<Range<usize>>,
        produce: impl Fn(Range<usize>, &mut Emit<A>) -> Result<()> + Sync + 'a,
    ) -> Self {
        Self { pace, tasks, produce: Box::new(produce) }
    }

    pub fn into_numbers(self, data_type: &DataType, finish: &Finish<A>) -> Result<ArrayRef> {
        output::build(self.pace, data_type, &self.tasks, &|rows, writer| {
            self.write(rows, finish, writer)
        })
    }

    pub fn tasks(&self) -> &[Range<usize>] {
        &self.tasks
    }

    /// Writes the results of some rows of a task.
    pub fn write(&self, rows: Range<usize>, finish: &Finish<A>, writer: &mut Writer) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        (self.produce)(rows, &mut |answers, counts| finish(answers, counts, writer))
    }

    /// For each task, what `collect` made of its blocks.
    pub fn into_parts<P: Default + Send>(
        self,
        collect: impl Fn(&[A], &mut P) -> Result<()> + Sync,
    ) -> Result<Vec<P>> {
        let parts = self.pace.map(self.tasks, |rows| {
            let mut part = P::default();
            (self.produce)(rows, &mut |answers, _| collect(answers, &mut part)).map(|()| part)
        });
        parts.into_iter().collect()
    }

    /// The row numbers in the answers.
    pub fn rows(self, row: impl Fn(&A) -> u32 + Sync + 'a) -> Answers<'a, u32> {
        Answers::new(self.pace, self.tasks, move |task, emit| {
            let mut rows = Vec::new();
            (self.produce)(task, &mut |answers, _| {
                rows.clear();
                rows.extend(answers.iter().map(&row));
                emit(&rows, None)
            })
        })
    }
}

impl Answers<'_, u32> {
    /// The values in the answered rows. [`DEFAULT_ROW`] picks the asking row's default.
    pub fn pick(self, values: &Stored, default: Option<&Stored>) -> Result<ArrayRef> {
        self.pick_among(values, values.valid.bitmap(), default)
    }

    /// The values in the answered rows, which are known not to be null.
    pub fn pick_valid(self, values: &Stored) -> Result<ArrayRef> {
        self.pick_among(values, None, None)
    }

    fn pick_among(
        self,
        values: &Stored,
        valid: Option<&Bitmap>,
        default: Option<&Stored>,
    ) -> Result<ArrayRef> {
        if !values.holds_numbers() {
            let first = self.tasks.first().map_or(0, |task| task.start);
            let parts = self.into_parts(|rows, part: &mut Vec<u32>| {
                part.extend_from_slice(rows);
                Ok(())
            })?;
            return values.pick(&parts.concat(), default.map(|default| (default, first)));
        }
        output::build(self.pace, values.data_type(), &self.tasks, &|task, writer| {
            let (mut first, mut scratch) = (task.start, Vec::new());
            (self.produce)(task, &mut |rows, _| {
                let defaults = default.map(|default| (default, first));
                let has_markers = vectorized!(rows.iter().fold(0, |all, row| all | row)) >> 31 == 1;
                let safe = if has_markers {
                    let last = values.len().saturating_sub(1) as u32;
                    let pairs = room(&mut scratch, rows.len(), || 0).iter_mut().zip(rows);
                    vectorized!(pairs.for_each(|(safe, row)| *safe = last.min(*row)));
                    &scratch[..rows.len()]
                } else {
                    rows
                };
                let defaults = defaults.filter(|_| has_markers);
                with_number!(values.data_type(), T => gather::<T>(values.typed(), defaults, rows, safe, writer));
                if has_markers || valid.is_some() {
                    gather_validity(valid, defaults, rows, writer);
                } else {
                    writer.validity.extend_with(true, rows.len());
                }
                first += rows.len();
                Ok(())
            })
        })
    }
}

/// `safe` is `rows` with some real row in place of each marker. A default comes with the first of
/// the asking rows.
fn gather<T: ArrowNativeType>(
    values: &[T],
    default: Option<(&Stored, usize)>,
    rows: &[u32],
    safe: &[u32],
    writer: &mut Writer,
) {
    if let (Some(&first), Some(&last)) = (safe.first(), safe.last()) {
        read_ahead::expect_after(values.get(first as usize..last as usize).unwrap_or_default());
    }
    match default.map(|(default, first)| (default.typed::<T>(), first)) {
        _ if values.is_empty() => {}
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
    default: Option<(&Stored, usize)>,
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

/// Makes null the results of frames without values.
pub fn null_where_empty(counts: Option<&[u64]>, writer: &mut Writer) {
    if let Some(counts) = counts {
        let validity = &mut writer.validity;
        // Only a count of 0 borrows from the top bit.
        vectorized!(match counts.iter().fold(0, |any, count| any | count.wrapping_sub(1)) >> 63 {
            0 => validity.extend_with(true, counts.len()),
            _ => validity.extend_where(counts, |&count| count != 0),
        });
    }
}
