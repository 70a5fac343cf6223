//! The operator for a rank of which only the first `n` are wanted, on input in any order.

use arrow_array::RecordBatch;

use super::grouped::Grouped;
use super::interface::{Metrics, Operator};
use super::pruner::Pruner;
use super::queue::BatchQueue;
use crate::memory::{MemoryContext, Share};
use crate::plan::Level;
use crate::spec::{Result, WindowKeys};
use crate::spill::min_bytes_to_spill;

/// Gives, in input order, at least the rows whose rank is at most `n`. Only those ranks are sure to be
/// right, and any other row's is above `n`.
pub struct TopNRanks {
    pruner: Pruner,
    /// Ranks the candidates if they don't all fit in the pruner, and spills them.
    overflow: Grouped,
    finished: BatchQueue,
    min_bytes_to_spill: usize,
}

impl TopNRanks {
    pub fn new(level: &Level, n: usize, memory: &MemoryContext) -> Self {
        let no_keys = WindowKeys { partition: Vec::new(), order: Vec::new() };
        Self {
            pruner: Pruner::new(level, n, memory),
            overflow: Grouped::new(level, &no_keys, Some(Share::TopNCandidates), memory),
            finished: BatchQueue::new(memory),
            min_bytes_to_spill: min_bytes_to_spill(&level.options),
        }
    }

    fn forward_released(&mut self) -> Result<()> {
        while let Some(batch) = self.pruner.next_batch()? {
            self.overflow.push(batch)?;
        }
        Ok(())
    }
}

impl Operator for TopNRanks {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.pruner.push(batch)?;
        self.forward_released()
    }

    fn finish(&mut self) -> Result<()> {
        if !self.pruner.has_released() {
            self.pruner.take_ranked()?.into_iter().for_each(|batch| self.finished.push_back(batch));
            return Ok(());
        }
        self.pruner.finish()?;
        self.forward_released()?;
        self.overflow.finish()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        match self.finished.take(usize::MAX) {
            Some(batch) => Ok(Some(batch)),
            None => self.overflow.next_batch(),
        }
    }

    fn spill(&mut self) -> Result<()> {
        self.pruner.spill()?;
        if self.pruner.held_bytes() >= self.min_bytes_to_spill {
            self.pruner.release();
            self.forward_released()?;
        }
        self.overflow.spill()
    }

    fn metrics(&self) -> Metrics {
        self.pruner.metrics().plus(self.overflow.metrics())
    }
}
