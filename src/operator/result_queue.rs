//! Holds a sorted stream's input rows until every window has a result for them.

use std::collections::VecDeque;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;

use super::queue::BatchQueue;
use crate::columns::batches::batch_with;
use crate::columns::compact::slice_of;
use crate::memory::{MemoryContext, TrackedArrays};
use crate::spec::Result;

/// The last rows of a batch are copied if they would keep this much alive for nothing.
const MIN_BYTES_FREED: usize = 1 << 20;
/// That must also be this many times their own size.
const MIN_PINNED_PER_BYTE: usize = 64;

pub struct ResultQueue {
    schema: SchemaRef,
    pub inputs: BatchQueue,
    /// For each window.
    results: Vec<WindowResults>,
    pub finished: BatchQueue,
    memory: MemoryContext,
}

#[derive(Default)]
struct WindowResults {
    arrays: VecDeque<(ArrayRef, TrackedArrays)>,
    /// The rows that were already taken from the first array.
    taken: usize,
}

impl WindowResults {
    fn available(&self) -> usize {
        self.arrays.front().map_or(0, |(array, _)| array.len() - self.taken)
    }

    fn take(&mut self, rows: usize) -> Result<ArrayRef> {
        let slice = slice_of(&self.arrays[0].0, self.taken, rows)?;
        self.taken += rows;
        if self.available() == 0 {
            self.arrays.pop_front();
            self.taken = 0;
        }
        Ok(slice)
    }
}

impl ResultQueue {
    pub fn new(schema: SchemaRef, windows: usize, memory: &MemoryContext) -> Self {
        Self {
            schema,
            inputs: BatchQueue::new(memory),
            results: (0..windows).map(|_| WindowResults::default()).collect(),
            finished: BatchQueue::new(memory),
            memory: memory.clone(),
        }
    }

    pub fn push_result(&mut self, window: usize, result: ArrayRef) {
        if !result.is_empty() {
            let tracked = self.memory.track(vec![result.clone()]);
            self.results[window].arrays.push_back((result, tracked));
        }
    }

    /// Joins rows to their results, as far as all have arrived.
    pub fn assemble(&mut self) -> Result<()> {
        while let rows @ 1.. = self
            .results
            .iter()
            .map(WindowResults::available)
            .fold(self.inputs.available(), usize::min)
        {
            let (_, mut columns, _) =
                self.inputs.take(rows).expect("they are available").into_parts();
            for results in &mut self.results {
                columns.push(results.take(rows)?);
            }
            self.finished.push_back(batch_with(&self.schema, columns, rows)?);
        }
        Ok(())
    }

    /// Copies the few rows that wait, if they are all that keeps a large buffer alive here.
    pub fn release_large_buffers(&mut self) -> Result<()> {
        if self.inputs.iter().len() == 1
            && self.memory.pinned_bytes()
                > MIN_BYTES_FREED + MIN_PINNED_PER_BYTE * self.inputs.own_bytes()
        {
            self.inputs.unpin()?;
        }
        Ok(())
    }

    /// Whether the waiting rows wait for this window.
    pub fn waits_for(&self, window: usize) -> bool {
        self.results[window].arrays.is_empty()
    }

    /// Forgets the results that wait, and gives the rows that they belong to.
    pub fn take_waiting(&mut self) -> Vec<RecordBatch> {
        self.results.fill_with(WindowResults::default);
        self.inputs.take_all()
    }
}
