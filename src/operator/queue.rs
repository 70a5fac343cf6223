//! Batches that wait in order, and count against the budget meanwhile.

use std::collections::VecDeque;

use arrow_array::RecordBatch;

use super::interface::{Metrics, Operator};
use crate::columns::batches::split;
use crate::columns::compact::unpinned;
use crate::columns::footprint::own_bytes_of_all;
use crate::memory::{MemoryContext, TrackedArrays};
use crate::spec::Result;

/// An empty queue keeps room for so many batches.
const IDLE_CAPACITY: usize = 256;

struct TrackedBatch {
    batch: RecordBatch,
    _tracked: TrackedArrays,
}

pub struct BatchQueue {
    batches: VecDeque<TrackedBatch>,
    rows: usize,
    /// How many of the first batches are known to pin no large buffer.
    unpinned: usize,
    memory: MemoryContext,
}

impl BatchQueue {
    pub fn new(memory: &MemoryContext) -> Self {
        Self { batches: VecDeque::new(), rows: 0, unpinned: 0, memory: memory.clone() }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &RecordBatch> + ExactSizeIterator {
        self.batches.iter().map(|tracked| &tracked.batch)
    }

    pub fn to_vec(&self) -> Vec<RecordBatch> {
        self.iter().cloned().collect()
    }

    /// What a copy of its rows would take. It looks at each batch.
    pub fn own_bytes(&self) -> usize {
        self.iter().map(|batch| own_bytes_of_all(batch.columns())).sum()
    }

    /// The rows of the first batch.
    pub fn available(&self) -> usize {
        self.iter().next().map_or(0, RecordBatch::num_rows)
    }

    pub fn push_back(&mut self, batch: RecordBatch) {
        if batch.num_rows() > 0 {
            self.rows += batch.num_rows();
            self.batches.push_back(track(&self.memory, batch));
        }
    }

    /// Takes back the batch that was pushed last.
    pub fn pop_back(&mut self) -> Option<RecordBatch> {
        let batch = self.batches.pop_back()?.batch;
        self.rows -= batch.num_rows();
        self.unpinned = self.unpinned.min(self.batches.len());
        Some(batch)
    }

    /// Up to `max_rows` of the first batch, without a copy.
    pub fn take(&mut self, max_rows: usize) -> Option<RecordBatch> {
        let (taken, rest) = split(self.batches.pop_front()?.batch, max_rows);
        match rest {
            Some(rest) => {
                self.batches.push_front(track(&self.memory, rest));
                self.unpinned = 0;
            }
            None => self.unpinned = self.unpinned.saturating_sub(1),
        }
        self.rows -= taken.num_rows();
        if self.batches.is_empty() {
            self.batches.shrink_to(IDLE_CAPACITY);
        }
        Some(taken)
    }

    /// Empties the queue. The batches are no longer counted.
    pub fn take_all(&mut self) -> Vec<RecordBatch> {
        std::iter::from_fn(|| self.take(usize::MAX)).collect()
    }

    /// Copies the batches that keep far more memory alive than their rows take.
    pub fn unpin(&mut self) -> Result<()> {
        for tracked in self.batches.range_mut(self.unpinned..) {
            *tracked = track(&self.memory, unpinned(tracked.batch.clone())?);
        }
        self.unpinned = self.batches.len();
        Ok(())
    }
}

fn track(memory: &MemoryContext, batch: RecordBatch) -> TrackedBatch {
    TrackedBatch { _tracked: memory.track(batch.columns().to_vec()), batch }
}

/// A queue is all that a plan without windows needs.
impl Operator for BatchQueue {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.push_back(batch);
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        Ok(self.take(usize::MAX))
    }

    fn spill(&mut self) -> Result<()> {
        Ok(())
    }

    fn metrics(&self) -> Metrics {
        Metrics::default()
    }
}
