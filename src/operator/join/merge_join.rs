//! A window join of two inputs in time order. It holds what later frames can reach, and never spills.

use arrow_array::RecordBatch;

use super::columns::JoinColumns;
use crate::columns::batches::{Batches, batch_of, split};
use crate::join::{StreamMemory, TimeOrderedJoin};
use crate::memory::{MemoryContext, Share};
use crate::operator::interface::{Metrics, Operator};
use crate::operator::queue::BatchQueue;
use crate::spec::Result;

pub struct MergeJoin {
    columns: JoinColumns,
    join: TimeOrderedJoin,
    /// The left rows that haven't come out.
    left: BatchQueue,
    /// Those of the first of them.
    results: Option<RecordBatch>,
    memory: MemoryContext,
}

impl MergeJoin {
    /// `right` has its ranks.
    pub fn new(columns: JoinColumns, right: Batches, memory: &MemoryContext) -> Result<Self> {
        let mut reservation = memory.reservation();
        let reserve = move |bytes| match reservation.try_resize(bytes) {
            true => Ok(()),
            false => Err(reservation
                .refusal(bytes, "narrow the frames, or promise no order, so that it can spill")),
        };
        let stream_memory = StreamMemory {
            step_bytes: memory.budget().map_or(usize::MAX, |_| memory.share(Share::JoinStep)),
            result_bytes: memory.result_batch_bytes(),
            reserve: Box::new(reserve),
        };
        let join = TimeOrderedJoin::new(columns.join(), right, stream_memory)?;
        Ok(Self {
            columns,
            join,
            left: BatchQueue::new(memory),
            results: None,
            memory: memory.clone(),
        })
    }

    /// The left rows that haven't come out.
    pub fn into_left(self) -> BatchQueue {
        self.left
    }
}

impl Operator for MergeJoin {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        self.left.push_back(batch);
        let max_pinned = self.memory.share(Share::StreamedWindows);
        if self.memory.budget().is_some() && self.memory.pinned_bytes() > max_pinned {
            self.left.unpin()?;
        }
        let batch = self.left.iter().next_back().expect("it was just pushed");
        self.join.push(self.columns.keys(batch)?)
    }

    fn finish(&mut self) -> Result<()> {
        self.join.finish();
        Ok(())
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let results =
            self.results.take().map_or_else(|| self.join.next_results(), |it| Ok(Some(it)));
        let Some(results) = results? else { return Ok(None) };
        let left = self.left.take(results.num_rows()).expect("each result has its row");
        let (results, rest) = split(results, left.num_rows());
        self.results = rest;
        let columns = [self.columns.passed(&left)?.columns(), results.columns()].concat();
        self.columns.decoded(batch_of(columns, left.num_rows())?).map(Some)
    }

    fn spill(&mut self) -> Result<()> {
        Ok(())
    }

    fn metrics(&self) -> Metrics {
        Metrics {
            retained_rows: self.left.rows() + self.join.retained_rows(),
            retained_bytes: self.join.retained_bytes(),
            ..Metrics::default()
        }
    }
}
