//! A kernel's answers, produced a block at a time, and the arrays that they become.

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;

use crate::columns::number::with_number;
use crate::columns::output::{self, Writer};
use crate::columns::stored::{DEFAULT_ROW, NO_ROW, Stored};
use crate::kernels::pace::Pace;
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
            (self.produce)(rows, &mut |answers, counts| finish(answers, counts, writer))
        })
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
        if !values.holds_numbers() {
            let first = self.tasks.first().map_or(0, |task| task.start);
            let parts = self.into_parts(|rows, part: &mut Vec<u32>| {
                part.extend_from_slice(rows);
                Ok(())
            })?;
            return values.pick(&parts.concat(), default.map(|default| (default, first)));
        }
        output::build(self.pace, values.data_type(), &self.tasks, &|task, writer| {
            let mut first = task.start;
            (self.produce)(task, &mut |rows, _| {
                with_number!(values.data_type(), T => gather::<T>(values, default, first, rows, writer));
                gather_validity(values, default, first, rows, writer);
                first += rows.len();
                Ok(())
            })
        })
    }
}

fn gather<T: ArrowNativeType>(
    values: &Stored,
    default: Option<&Stored>,
    first: usize,
    rows: &[u32],
    writer: &mut Writer,
) {
    let values = values.typed::<T>();
    let Some(last) = values.len().checked_sub(1) else { return };
    let value = move |row: u32| &values[(row as usize).min(last)];
    match default.map(Stored::typed::<T>) {
        None => writer.values.extend(rows.iter().map(|&row| *value(row))),
        Some(defaults) => writer.values.extend(rows.iter().zip(first..).map(|(&row, own)| {
            *select_unpredictable(
                row == DEFAULT_ROW,
                &defaults[own.min(defaults.len() - 1)],
                value(row),
            )
        })),
    }
}

fn gather_validity(
    values: &Stored,
    default: Option<&Stored>,
    first: usize,
    rows: &[u32],
    writer: &mut Writer,
) {
    let validity = &mut writer.validity;
    match (values.valid.bitmap(), default) {
        (None, None) => vectorized!(validity.extend_where(rows, |&row| row < DEFAULT_ROW)),
        (None, Some(default)) if default.valid.bitmap().is_none() => {
            vectorized!(validity.extend_where(rows, |&row| row != NO_ROW));
        }
        (Some(valid), None) => {
            vectorized!(validity.extend_where(rows, |&row| valid.bits().get(row as usize)))
        }
        (_, Some(default)) => {
            for (&row, own) in rows.iter().zip(first..) {
                let is_valid = match row {
                    DEFAULT_ROW => default.valid.get(own.min(default.len() - 1)),
                    _ => values.valid.get(row as usize),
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
        vectorized!(validity.extend_where(counts, |&count| count != 0));
    }
}
