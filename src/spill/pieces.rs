//! Sequences of batches, cut to a size and joined side by side.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, Schema};

use crate::columns::source::ResultColumn;
use crate::runtime::schedule::{Schedule, chunk_ranges};
use crate::spec::{Error, Result};

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Some rows, and each column's values in them.
type Piece = (Range<usize>, Vec<ArrayRef>);

/// A batch whose fields have no names, as spill files hold them.
pub fn batch_of(columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let fields: Vec<_> =
        columns.iter().map(|column| Field::new("", column.data_type().clone(), true)).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)?)
}

/// Slices of a batch that each have one row or take at most `max_bytes`, with their sizes. A slice
/// that cutting doesn't shrink, as that of a large dictionary, stays whole.
pub fn cut_by_size(
    batch: RecordBatch,
    max_bytes: usize,
    size: &dyn Fn(&[ArrayRef]) -> usize,
) -> Vec<(RecordBatch, usize)> {
    let mut pieces = Vec::new();
    let mut pending = vec![batch];
    while let Some(batch) = pending.pop() {
        let rows = batch.num_rows();
        let bytes = size(batch.columns());
        let fixed =
            if bytes > max_bytes && rows > 1 { size(batch.slice(0, 0).columns()) } else { bytes };
        if bytes - fixed.min(bytes) <= max_bytes.max(fixed) {
            pieces.extend((rows > 0).then_some((batch, bytes)));
            continue;
        }
        let parts = (bytes - fixed).div_ceil(max_bytes.max(fixed).max(1)) + 1;
        let ranges: Vec<_> = chunk_ranges(0..rows, rows.div_ceil(parts)).collect();
        pending.extend(ranges.into_iter().rev().map(|rows| batch.slice(rows.start, rows.len())));
    }
    pieces
}

/// The columns of several sequences of the same rows, side by side.
pub fn zip(sources: Vec<Batches>) -> Batches {
    let mut sources: Vec<(Batches, Option<RecordBatch>)> =
        sources.into_iter().map(|source| (source, None)).collect();
    let mut next = move || -> Result<Option<RecordBatch>> {
        for (source, current) in &mut sources {
            if current.is_none() {
                *current = source.next().transpose()?;
            }
        }
        let lens =
            sources.iter().map(|(_, current)| current.as_ref().map_or(0, RecordBatch::num_rows));
        let rows = lens.clone().min().unwrap_or(0);
        if rows == 0 {
            assert_eq!(lens.max().unwrap_or(0), 0, "sequences of the same rows end together");
            return Ok(None);
        }
        let mut columns = Vec::new();
        for (_, current) in &mut sources {
            if let Some(batch) = current.take() {
                columns.extend(batch.columns().iter().map(|column| column.slice(0, rows)));
                *current =
                    (batch.num_rows() > rows).then(|| batch.slice(rows, batch.num_rows() - rows));
            }
        }
        batch_of(columns, rows).map(Some)
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

/// Makes the arrays of some ranges of rows, and cuts a range where they would be too large.
pub struct Pieces {
    columns: Vec<ResultColumn>,
    ranges: VecDeque<Range<usize>>,
    ready: VecDeque<(Range<usize>, Vec<ArrayRef>)>,
    max_bytes: usize,
    at_once: usize,
    schedule: Schedule,
}

impl Pieces {
    /// The pieces that it holds at once take about `max_bytes`, unless they are single rows.
    pub fn new(
        columns: Vec<ResultColumn>,
        ranges: Vec<Range<usize>>,
        max_bytes: usize,
        schedule: Schedule,
    ) -> Self {
        let copied =
            columns.iter().filter(|column| matches!(column, ResultColumn::Indirect(_))).count();
        let rows = ranges.last().map_or(0, |rows| rows.end);
        let at_once =
            if copied > 0 && schedule.threads(rows) > 1 { 2 * schedule.threads(rows) } else { 1 };
        let max_bytes = max_bytes / at_once / copied.max(1);
        let ranges = ranges.into_iter().filter(|rows| !rows.is_empty()).collect();
        Self { columns, ranges, ready: VecDeque::new(), max_bytes, at_once, schedule }
    }

    pub fn columns(&self) -> &[ResultColumn] {
        &self.columns
    }

    /// The next rows and their arrays. An error comes with the position of its column.
    pub fn next_piece(&mut self) -> Result<Option<Piece>, (usize, Error)> {
        while self.ready.is_empty() && !self.ranges.is_empty() {
            let ranges: Vec<_> = self.ranges.drain(..self.at_once.min(self.ranges.len())).collect();
            let attempts = self.schedule.map(ranges.clone(), |rows| {
                let max_bytes = if rows.len() == 1 { usize::MAX } else { self.max_bytes };
                let array = |(position, column): (usize, &ResultColumn)| {
                    column.rows(rows.clone(), max_bytes).map_err(|error| (position, error))
                };
                self.columns.iter().enumerate().map(array).collect::<Result<Vec<_>, _>>()
            });
            for (index, attempt) in attempts.into_iter().enumerate() {
                let rows = ranges[index].clone();
                let (position, error) = match attempt {
                    Ok(arrays) => {
                        self.ready.push_back((rows, arrays));
                        continue;
                    }
                    Err(failure) => failure,
                };
                let Some(excess) = error.excess().filter(|_| rows.len() > 1) else {
                    return Err((position, error));
                };
                let smaller = chunk_ranges(rows.clone(), excess.rows_that_fit(rows.len()));
                let again: Vec<_> = smaller.chain(ranges[index + 1..].iter().cloned()).collect();
                again.into_iter().rev().for_each(|rows| self.ranges.push_front(rows));
                break;
            }
        }
        Ok(self.ready.pop_front())
    }

    pub fn into_batches(mut self) -> Batches {
        let next = move || match self.next_piece() {
            Ok(piece) => piece.map(|(rows, arrays)| batch_of(arrays, rows.len())),
            Err((_, error)) => Some(Err(error)),
        };
        Box::new(std::iter::from_fn(next))
    }
}
