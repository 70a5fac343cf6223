//! Holds input rows until every window has a result for them.

use std::collections::VecDeque;

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;

use crate::columns::stored::bytes_of;
use crate::spec::Result;

/// Batches or arrays, with the rows that were already taken from the first, and their bytes.
struct Line<T> {
    items: VecDeque<(T, usize)>,
    taken: usize,
    bytes: usize,
}

trait Rows: Clone {
    fn rows(&self) -> usize;
    fn part(&self, first: usize, rows: usize) -> Self;
    fn bytes(&self) -> usize;
}

impl Rows for ArrayRef {
    fn rows(&self) -> usize {
        self.len()
    }

    fn part(&self, first: usize, rows: usize) -> Self {
        self.slice(first, rows)
    }

    fn bytes(&self) -> usize {
        bytes_of(self)
    }
}

impl Rows for RecordBatch {
    fn rows(&self) -> usize {
        self.num_rows()
    }

    fn part(&self, first: usize, rows: usize) -> Self {
        self.slice(first, rows)
    }

    fn bytes(&self) -> usize {
        self.columns().iter().map(Rows::bytes).sum()
    }
}

impl<T: Rows> Line<T> {
    fn new() -> Self {
        Self { items: VecDeque::new(), taken: 0, bytes: 0 }
    }

    fn push(&mut self, item: T) {
        if item.rows() > 0 {
            let bytes = item.bytes();
            self.bytes += bytes;
            self.items.push_back((item, bytes));
        }
    }

    /// The rows that are left of the first item.
    fn available(&self) -> usize {
        self.items.front().map_or(0, |(item, _)| item.rows() - self.taken)
    }

    /// Up to `most` rows of the first item, without a copy.
    fn take(&mut self, most: usize) -> Option<T> {
        let (rows, (item, bytes)) = (self.available().min(most), self.items.front()?);
        let part = if rows == item.rows() { item.clone() } else { item.part(self.taken, rows) };
        self.taken += rows;
        if self.taken == item.rows() {
            (self.taken, self.bytes) = (0, self.bytes - bytes);
            self.items.pop_front();
        }
        Some(part)
    }
}

pub struct Queue {
    pub schema: SchemaRef,
    inputs: Line<RecordBatch>,
    results: Vec<Line<ArrayRef>>,
    finished: Line<RecordBatch>,
}

impl Queue {
    pub fn new(schema: SchemaRef, windows: usize) -> Self {
        Self {
            schema,
            inputs: Line::new(),
            results: (0..windows).map(|_| Line::new()).collect(),
            finished: Line::new(),
        }
    }

    pub fn push_input(&mut self, batch: RecordBatch) {
        self.inputs.push(batch);
    }

    pub fn push_result(&mut self, window: usize, result: ArrayRef) {
        self.results[window].push(result);
    }

    /// Joins rows to their results, as far as all have arrived.
    pub fn assemble(&mut self) -> Result<()> {
        while let rows @ 1.. =
            self.results.iter().map(Line::available).fold(self.inputs.available(), usize::min)
        {
            let mut columns =
                self.inputs.take(rows).map(|batch| batch.into_parts().1).unwrap_or_default();
            columns.extend(self.results.iter_mut().filter_map(|line| line.take(rows)));
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            self.finished.push(RecordBatch::try_new_with_options(
                self.schema.clone(),
                columns,
                &options,
            )?);
        }
        Ok(())
    }

    pub fn has_finished(&self) -> bool {
        self.finished.available() > 0
    }

    pub fn take(&mut self, most: usize) -> Option<RecordBatch> {
        self.finished.take(most)
    }

    pub fn waiting_bytes(&self) -> usize {
        self.inputs.bytes + self.results.iter().map(|line| line.bytes).sum::<usize>()
    }

    pub fn finished_bytes(&self) -> usize {
        self.finished.bytes
    }

    /// Whether the waiting rows wait for this window.
    pub fn waits_for(&self, window: usize) -> bool {
        self.results[window].available() == 0
    }
}
