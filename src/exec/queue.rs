//! Holds input rows until every window has a result for them.

use std::collections::VecDeque;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;

use super::account::split;
use crate::columns::compact::{slice_of, unpinned};
use crate::columns::footprint::{Ledger, Role, own_bytes_of_all};
use crate::spec::Result;

/// The last rows of a batch are copied if they would keep this much alive for nothing.
const MIN_BYTES_FREED: usize = 1 << 20;

/// Batches in order, which a ledger counts while they are here.
pub struct RowQueue {
    batches: VecDeque<RecordBatch>,
    role: Role,
    rows: usize,
    /// How many of the first batches are known to pin nothing.
    unpinned: usize,
}

impl RowQueue {
    pub fn new(role: Role) -> Self {
        Self { batches: VecDeque::new(), role, rows: 0, unpinned: 0 }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn batches(&mut self) -> &[RecordBatch] {
        self.batches.make_contiguous()
    }

    pub fn push(&mut self, batch: RecordBatch, ledger: &mut Ledger) {
        if batch.num_rows() > 0 {
            ledger.add(batch.columns(), self.role);
            self.rows += batch.num_rows();
            self.batches.push_back(batch);
        }
    }

    /// The rows of the first batch.
    pub fn available(&self) -> usize {
        self.batches.front().map_or(0, RecordBatch::num_rows)
    }

    /// Up to `most` rows of the first batch, without a copy.
    pub fn take(&mut self, most: usize, ledger: &mut Ledger) -> Option<RecordBatch> {
        let batch = self.batches.pop_front()?;
        ledger.remove(batch.columns(), self.role);
        let (taken, rest) = split(batch, most);
        match rest {
            Some(rest) => {
                ledger.add(rest.columns(), self.role);
                self.batches.push_front(rest);
                self.unpinned = 0;
            }
            None => self.unpinned = self.unpinned.saturating_sub(1),
        }
        self.rows -= taken.num_rows();
        if self.batches.is_empty() {
            self.batches.shrink_to(256);
        }
        Some(taken)
    }

    /// Copies the batches that keep far more memory alive than their rows take.
    pub fn unpin(&mut self, ledger: &mut Ledger) -> Result<()> {
        for batch in self.batches.range_mut(self.unpinned..) {
            let copy = unpinned(batch.clone())?;
            ledger.remove(batch.columns(), self.role);
            ledger.add(copy.columns(), self.role);
            *batch = copy;
        }
        self.unpinned = self.batches.len();
        Ok(())
    }
}

pub struct Queue {
    schema: SchemaRef,
    pub inputs: RowQueue,
    /// For each window, its arrays and the rows that were already taken from the first.
    results: Vec<(VecDeque<ArrayRef>, usize)>,
    pub finished: RowQueue,
}

impl Queue {
    pub fn new(schema: SchemaRef, windows: usize) -> Self {
        let results = vec![(VecDeque::new(), 0); windows];
        Self {
            schema,
            inputs: RowQueue::new(Role::Waiting),
            results,
            finished: RowQueue::new(Role::Finished),
        }
    }

    pub fn push_result(&mut self, window: usize, result: ArrayRef, ledger: &mut Ledger) {
        if !result.is_empty() {
            ledger.add(std::slice::from_ref(&result), Role::Waiting);
            self.results[window].0.push_back(result);
        }
    }

    /// Joins rows to their results, as far as all have arrived.
    pub fn assemble(&mut self, ledger: &mut Ledger) -> Result<()> {
        let available = |(arrays, taken): &(VecDeque<ArrayRef>, usize)| {
            arrays.front().map_or(0, |array| array.len() - taken)
        };
        while let rows @ 1.. =
            self.results.iter().map(available).fold(self.inputs.available(), usize::min)
        {
            let mut columns = self
                .inputs
                .take(rows, ledger)
                .map(|batch| batch.into_parts().1)
                .unwrap_or_default();
            for (arrays, taken) in &mut self.results {
                columns.push(slice_of(&arrays[0], *taken, rows)?);
                *taken += rows;
                if *taken == arrays[0].len() {
                    ledger.remove(arrays.pop_front().as_slice(), Role::Waiting);
                    *taken = 0;
                }
            }
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            self.finished.push(
                RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?,
                ledger,
            );
        }
        Ok(())
    }

    /// Copies the few rows that wait, if they are all that keeps a large buffer alive here.
    pub fn release_large_buffers(&mut self, ledger: &mut Ledger) -> Result<()> {
        if let [only] = self.inputs.batches()
            && ledger.pinned() > MIN_BYTES_FREED + 64 * own_bytes_of_all(only.columns())
        {
            self.inputs.unpin(ledger)?;
        }
        Ok(())
    }

    /// Whether the waiting rows wait for this window.
    pub fn waits_for(&self, window: usize) -> bool {
        self.results[window].0.is_empty()
    }

    /// Forgets the results that wait, and gives the rows that they belong to.
    pub fn take_waiting(&mut self, ledger: &mut Ledger) -> Vec<RecordBatch> {
        for (arrays, taken) in &mut self.results {
            arrays.drain(..).for_each(|array| ledger.remove(&[array], Role::Waiting));
            *taken = 0;
        }
        std::iter::from_fn(|| self.inputs.take(usize::MAX, ledger)).collect()
    }
}
