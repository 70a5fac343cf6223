//! Materializes result columns a range of rows at a time, so that long texts and lists stay within
//! a size.

use std::collections::VecDeque;
use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatch};

use super::batches::batch_of;
use super::fit::{Fit, fits, with_context};
use super::source::ResultColumn;
use crate::runtime::schedule::{Schedule, chunk_ranges};
use crate::spec::{Error, Result};

/// Adds the names of the result column at this index to an error.
pub type NameColumn = Box<dyn Fn(usize, Error) -> Error + Send + Sync>;

/// Gives one batch for each range of rows, or several if one would be too large.
pub struct ResultBatches {
    columns: Vec<ResultColumn>,
    name_column: NameColumn,
    ranges: VecDeque<Range<usize>>,
    ready: VecDeque<RecordBatch>,
    /// The size limit for one column of one batch.
    max_bytes: usize,
    ranges_at_once: usize,
    schedule: Schedule,
}

impl ResultBatches {
    /// The batches that it holds at once take about `max_bytes`, unless they are single rows.
    pub fn new(
        columns: Vec<ResultColumn>,
        ranges: Vec<Range<usize>>,
        max_bytes: usize,
        schedule: Schedule,
    ) -> Self {
        let copied = columns.iter().filter(|it| matches!(it, ResultColumn::Indirect(_))).count();
        let threads = schedule.threads(ranges.last().map_or(0, |rows| rows.end));
        let ranges_at_once = if copied > 0 && threads > 1 { 2 * threads } else { 1 };
        Self {
            columns,
            name_column: Box::new(|_, error| error),
            ranges: ranges.into_iter().filter(|rows| !rows.is_empty()).collect(),
            ready: VecDeque::new(),
            max_bytes: max_bytes / ranges_at_once / copied.max(1),
            ranges_at_once,
            schedule,
        }
    }

    pub fn with_column_names(self, name_column: NameColumn) -> Self {
        Self { name_column, ..self }
    }

    /// The arrays that it keeps alive.
    pub fn arrays(&self) -> Vec<ArrayRef> {
        self.columns.iter().flat_map(ResultColumn::arrays).collect()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.ready.is_empty() && !self.ranges.is_empty() {
            let count = self.ranges_at_once.min(self.ranges.len());
            let ranges: Vec<_> = self.ranges.iter().take(count).cloned().collect();
            for attempt in self.schedule.map(ranges, |rows| self.materialize(rows)) {
                let rows = self.ranges.pop_front().expect("each attempt has its range");
                match attempt? {
                    Fit::Fits(batch) => self.ready.push_back(batch),
                    Fit::TooLarge(excess) if rows.len() == 1 => return Err(excess.refusal),
                    Fit::TooLarge(excess) => {
                        let size = excess.rows_that_fit(rows.len());
                        let shorter: Vec<_> = chunk_ranges(rows, size).collect();
                        shorter.into_iter().rev().for_each(|rows| self.ranges.push_front(rows));
                        break;
                    }
                }
            }
        }
        Ok(self.ready.pop_front())
    }

    fn materialize(&self, rows: Range<usize>) -> Result<Fit<RecordBatch>> {
        let max_bytes = if rows.len() == 1 { usize::MAX } else { self.max_bytes };
        let mut arrays = Vec::new();
        for (position, column) in self.columns.iter().enumerate() {
            let array = column.rows(rows.clone(), max_bytes);
            arrays.push(fits!(with_context(array, |error| (self.name_column)(position, error))?));
        }
        batch_of(arrays, rows.len()).map(Fit::Fits)
    }
}

impl Iterator for ResultBatches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}
