//! Operators that compute expressions, or keep the rows in which one is true.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::interface::{Metrics, Operator};
use super::queue::BatchQueue;
use crate::columns::footprint::own_bytes_of_all;
use crate::expr::{CategoryOrders, Program};
use crate::memory::{MemoryContext, Share, max_threads};
use crate::runtime::schedule::chunk_ranges;
use crate::spec::{Options, Result};

/// Makes the row steps of one stream.
pub struct RowSteps {
    options: Options,
    categories: CategoryOrders,
}

/// A projection or a filter: a step that needs no other row.
pub struct RowStep {
    program: Arc<Program>,
    /// Whether the program gives a condition, and not the batch that comes out.
    is_filter: bool,
    categories: CategoryOrders,
    options: Options,
    memory: MemoryContext,
}

impl RowSteps {
    pub fn new(options: &Options) -> Self {
        Self { options: options.clone(), categories: CategoryOrders::default() }
    }

    pub fn project(&self, program: &Arc<Program>, memory: &MemoryContext) -> RowStep {
        let mut options = self.options.clone();
        if let Some(limit) = memory.limit() {
            options.max_threads = max_threads(limit, &options);
        }
        let categories = self.categories.clone();
        RowStep {
            program: program.clone(),
            is_filter: false,
            categories,
            options,
            memory: memory.clone(),
        }
    }

    pub fn filter(&self, condition: &Arc<Program>, memory: &MemoryContext) -> RowStep {
        RowStep { is_filter: true, ..self.project(condition, memory) }
    }
}

impl RowStep {
    /// Works on the batches that go into an operator.
    pub fn before(self, inner: Box<dyn Operator>) -> Box<dyn Operator> {
        Box::new(StepOnInput { step: self, inner })
    }

    /// Works on the batches that come out of an operator.
    pub fn after(self, inner: Box<dyn Operator>) -> Box<dyn Operator> {
        Box::new(StepOnOutput { rest: BatchQueue::new(&self.memory), step: self, inner })
    }

    /// Under a budget, cuts a batch so that what is made of each slice is as small as a slice of input.
    /// Like that, it is counted only once an operator holds it.
    fn slices(&self, batch: RecordBatch) -> Vec<RecordBatch> {
        if self.memory.budget().is_none() {
            return vec![batch];
        }
        let copied = if self.is_filter { own_bytes_of_all(batch.columns()) } else { 0 };
        let bytes = self.program.result_bytes(&batch).saturating_add(copied);
        let count = bytes.div_ceil(self.memory.share(Share::InputSlice).max(1));
        if count <= 1 {
            return vec![batch];
        }
        let ranges = chunk_ranges(0..batch.num_rows(), batch.num_rows().div_ceil(count));
        ranges.map(|rows| batch.slice(rows.start, rows.len())).collect()
    }

    /// Nothing, if no row is left.
    fn apply(&self, batch: RecordBatch) -> Result<Option<RecordBatch>> {
        let Self { program, categories, options, .. } = self;
        if !self.is_filter {
            return Ok(program.evaluate(&[batch], categories, options)?.pop());
        }
        let kept = program.filter(&batch, categories, options)?;
        Ok((kept.num_rows() > 0).then_some(kept))
    }
}

struct StepOnInput {
    step: RowStep,
    inner: Box<dyn Operator>,
}

impl Operator for StepOnInput {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        for slice in self.step.slices(batch) {
            self.step.apply(slice)?.into_iter().try_for_each(|output| self.inner.push(output))?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.inner.finish()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.inner.next_batch()
    }

    fn spill(&mut self) -> Result<()> {
        self.inner.spill()
    }

    fn metrics(&self) -> Metrics {
        self.inner.metrics()
    }
}

struct StepOnOutput {
    step: RowStep,
    inner: Box<dyn Operator>,
    /// The slices of the last batch that are yet to be worked on.
    rest: BatchQueue,
}

impl Operator for StepOnOutput {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.inner.push(batch)
    }

    fn finish(&mut self) -> Result<()> {
        self.inner.finish()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            while let Some(slice) = self.rest.take(usize::MAX) {
                if let Some(output) = self.step.apply(slice)? {
                    return Ok(Some(output));
                }
            }
            let Some(batch) = self.inner.next_batch()? else { return Ok(None) };
            self.step.slices(batch).into_iter().for_each(|slice| self.rest.push_back(slice));
        }
    }

    fn spill(&mut self) -> Result<()> {
        self.inner.spill()
    }

    fn metrics(&self) -> Metrics {
        self.inner.metrics()
    }

    fn is_done(&self) -> bool {
        self.inner.is_done() && self.rest.rows() == 0
    }
}
