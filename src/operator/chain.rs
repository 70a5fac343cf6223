//! Feeds one operator with the rows that another has finished, as each level of nested windows is fed.

use arrow_array::RecordBatch;

use super::interface::{Metrics, Operator};
use crate::columns::footprint::own_bytes_of_all;
use crate::memory::{MemoryContext, Share};
use crate::spec::Result;

/// Finished rows are passed on until they come to this many, so that small batches share the threads.
const ROWS_AT_ONCE: usize = 1 << 20;

pub struct Chain {
    /// It is dropped after its last row, which frees its memory and its files.
    upstream: Option<Box<dyn Operator>>,
    /// What it had reported by then.
    last_metrics: Metrics,
    downstream: Box<dyn Operator>,
    is_end: bool,
    /// Under a budget, no more is passed on before results are asked for.
    max_bytes_at_once: usize,
    /// Whether it passes rows on as they are pushed, so that they wait where they can spill.
    is_eager: bool,
}

impl Chain {
    /// `memory` is that of `downstream`.
    pub fn new(
        upstream: Box<dyn Operator>,
        downstream: Box<dyn Operator>,
        memory: &MemoryContext,
    ) -> Self {
        Self {
            upstream: Some(upstream),
            last_metrics: Metrics::default(),
            downstream,
            is_end: false,
            max_bytes_at_once: memory
                .budget()
                .map_or(usize::MAX, |_| memory.share(Share::InputSlice)),
            is_eager: false,
        }
    }

    pub fn eager(self) -> Self {
        Self { is_eager: true, ..self }
    }

    /// Passes on some rows or the end of the input, and says whether there was either.
    fn forward(&mut self) -> Result<bool> {
        let Some(upstream) = &mut self.upstream else { return Ok(false) };
        let mut rows = 0;
        let mut bytes = 0;
        while let Some(batch) = upstream.next_batch()? {
            rows += batch.num_rows();
            bytes += own_bytes_of_all(batch.columns());
            self.downstream.push(batch)?;
            if rows >= ROWS_AT_ONCE || bytes >= self.max_bytes_at_once {
                return Ok(true);
            }
        }
        if self.is_end {
            self.last_metrics = upstream.metrics().without_retained();
            self.upstream = None;
            self.downstream.finish()?;
        }
        Ok(self.is_end || rows > 0)
    }
}

impl Operator for Chain {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.upstream.as_mut().expect("the input hasn't ended").push(batch)?;
        while self.is_eager && self.forward()? {}
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.is_end = true;
        self.upstream.as_mut().map_or(Ok(()), |upstream| upstream.finish())
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.downstream.next_batch()? {
                return Ok(Some(batch));
            }
            if self.downstream.is_done() || !self.forward()? {
                return Ok(None);
            }
        }
    }

    fn spill(&mut self) -> Result<()> {
        self.upstream.as_mut().map_or(Ok(()), |upstream| upstream.spill())?;
        self.downstream.spill()
    }

    fn metrics(&self) -> Metrics {
        let upstream = self.upstream.as_ref().map_or(self.last_metrics, |it| it.metrics());
        let downstream = self.downstream.metrics();
        // The same rows go through both.
        Metrics {
            spilled_rows: upstream.spilled_rows.max(downstream.spilled_rows),
            ..upstream.plus(downstream)
        }
    }

    fn is_done(&self) -> bool {
        self.downstream.is_done()
    }
}
