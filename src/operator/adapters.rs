//! Operators that prepare the batches of another operator, and pass all of its rows on.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::interface::{Metrics, Operator};
use super::queue::BatchQueue;
use crate::keys::order_check::{CheckedStarts, OrderCheck};
use crate::keys::ranker::Ranker;
use crate::memory::{MemoryContext, Reservation, Share};
use crate::plan::{Level, Stages};
use crate::spec::{Error, ErrorKind, Result};

/// Checks each batch against the order that was promised.
pub struct CheckedOrder {
    inner: Box<dyn Operator>,
    checks: Vec<OrderCheck>,
    /// What each check may hold.
    max_bytes: usize,
    reservation: Reservation,
    level: Level,
}

impl CheckedOrder {
    pub fn new(
        inner: Box<dyn Operator>,
        checks: Vec<OrderCheck>,
        level: &Level,
        memory: &MemoryContext,
    ) -> Self {
        let max_bytes = Share::OrderCheck.of(memory.limit().unwrap_or(usize::MAX)) / checks.len();
        Self { inner, checks, max_bytes, reservation: memory.reservation(), level: level.clone() }
    }
}

impl Operator for CheckedOrder {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let mut starts = Vec::new();
        let mut bytes = 0;
        for check in &mut self.checks {
            // A promise of grouping is no one window's, but every refusal of memory names one.
            let named = |error: Error| match error.kind() {
                ErrorKind::Limit => self.level.stages.with_window_name(0, error),
                _ => error,
            };
            let found = check.push(&batch, self.max_bytes, &self.level.options).map_err(named)?;
            bytes += check.bytes();
            starts.push(CheckedStarts { keys: check.keys(), starts: found });
        }
        self.reservation.set_allocated(bytes);
        self.inner.push_checked(batch, &starts)
    }

    fn finish(&mut self) -> Result<()> {
        self.checks.clear();
        self.reservation.set_allocated(0);
        self.inner.finish()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.inner.next_batch()
    }

    fn spill(&mut self) -> Result<()> {
        self.inner.spill()
    }

    fn metrics(&self) -> Metrics {
        let own = Metrics { retained_bytes: self.reservation.bytes(), ..Metrics::default() };
        self.inner.metrics().plus(own)
    }
}

/// Adds the ranks of ordered categories on the way in, and takes them off on the way out.
pub struct CategoryRanks {
    inner: Box<dyn Operator>,
    ranker: Ranker,
    /// Absent if the batches that come out have no results.
    stages: Option<Arc<Stages>>,
    schema: SchemaRef,
}

impl CategoryRanks {
    pub fn new(inner: Box<dyn Operator>, level: &Level, has_results: bool) -> Result<Self> {
        Ok(Self {
            inner,
            ranker: Ranker::new(&level.ranked)?,
            stages: has_results.then(|| level.stages.clone()),
            schema: if has_results { level.output_schema() } else { level.input_schema().clone() },
        })
    }
}

impl Operator for CategoryRanks {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.inner.push(self.ranker.with_ranks(batch)?)
    }

    fn finish(&mut self) -> Result<()> {
        self.inner.finish()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.inner.next_batch()? else { return Ok(None) };
        let windows = self.stages.as_ref().map_or(&[][..], |stages| &stages.windows);
        self.ranker.without_ranks(batch, windows, &self.schema).map(Some)
    }

    fn spill(&mut self) -> Result<()> {
        self.inner.spill()
    }

    fn metrics(&self) -> Metrics {
        self.inner.metrics()
    }
}

/// Cuts the batches that come out to a number of rows.
pub struct MaxBatchRows {
    inner: Box<dyn Operator>,
    max_rows: usize,
    rest: BatchQueue,
}

impl MaxBatchRows {
    pub fn new(inner: Box<dyn Operator>, max_rows: usize, memory: &MemoryContext) -> Self {
        Self { inner, max_rows, rest: BatchQueue::new(memory) }
    }
}

impl Operator for MaxBatchRows {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.inner.push(batch)
    }

    fn finish(&mut self) -> Result<()> {
        self.inner.finish()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if self.rest.rows() == 0 {
            match self.inner.next_batch()? {
                Some(batch) if batch.num_rows() > self.max_rows => self.rest.push_back(batch),
                batch => return Ok(batch),
            }
        }
        Ok(self.rest.take(self.max_rows))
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
