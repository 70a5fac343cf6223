//! The operator for input whose partitions are interleaved, and each in order: a state for each key.

use arrow_array::{ArrayRef, RecordBatch};

use super::interface::{Metrics, Operator};
use super::queue::BatchQueue;
use crate::frames::BoundaryFinder;
use crate::live::Live;
use crate::memory::MemoryContext;
use crate::plan::{Level, Plan};
use crate::spec::{OrderKey, Result, WindowKeys};

pub struct Keyed {
    plan: Plan,
    /// That of the group that is open.
    live: Live,
    /// Present if the input is grouped.
    groups: Option<BoundaryFinder>,
    /// The first key that each group is sorted by.
    sorted_by: Option<OrderKey>,
    /// Its value in the last row, unless time has advanced to that.
    last_value: Option<ArrayRef>,
    finished: BatchQueue,
    memory: MemoryContext,
}

impl Keyed {
    /// `keys` make a group, and order its rows.
    pub fn new(level: &Level, keys: &WindowKeys, memory: &MemoryContext) -> Result<Self> {
        let plan = Plan::of_level(level);
        let groups = WindowKeys { partition: keys.partition.clone(), order: Vec::new() };
        Ok(Self {
            live: Live::new(&plan, true)?.with_memory(memory),
            plan,
            groups: (!keys.partition.is_empty()).then(|| BoundaryFinder::new(&groups, false)),
            sorted_by: keys.order.first().cloned(),
            last_value: None,
            finished: BatchQueue::new(memory),
            memory: memory.clone(),
        })
    }

    fn update(&mut self, batch: RecordBatch) -> Result<()> {
        let Some(last_row) = batch.num_rows().checked_sub(1) else { return Ok(()) };
        self.finished.push_back(self.live.update(&batch)?);
        let column = self.sorted_by.as_ref().and_then(|key| key.operand.index());
        self.last_value = column.map(|column| batch.column(column).slice(last_row, 1));
        Ok(())
    }

    /// Ends all partitions so far.
    fn end_groups(&mut self) -> Result<()> {
        self.finished.push_back(self.live.finish()?);
        self.live = Live::new(&self.plan, true)?.with_memory(&self.memory);
        self.last_value = None;
        Ok(())
    }
}

impl Operator for Keyed {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let rows = batch.num_rows();
        let mut done = 0;
        if let Some(finder) = &mut self.groups {
            let starts = finder.next(batch.columns(), rows, self.plan.options())?.partitions;
            let is_start = |&row: &usize| starts.get(row);
            // The groups that lie wholly within the batch have no key in common, and go in at once.
            for start in [(0..rows).find(is_start), (0..rows).rfind(is_start)].into_iter().flatten()
            {
                self.update(batch.slice(done, start - done))?;
                self.end_groups()?;
                done = start;
            }
        }
        self.update(batch.slice(done, rows - done))
    }

    fn finish(&mut self) -> Result<()> {
        self.end_groups()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        // That looks at every key, so batches that are pushed in a row share it.
        if let Some((key, value)) = self.sorted_by.as_ref().zip(self.last_value.take())
            && let Some(batch) = self.live.advance_along(key, &value)?
        {
            self.finished.push_back(batch);
        }
        Ok(self.finished.take(usize::MAX))
    }

    fn spill(&mut self) -> Result<()> {
        Ok(())
    }

    fn metrics(&self) -> Metrics {
        Metrics {
            retained_rows: self.live.waiting_rows(),
            retained_bytes: self.live.retained_bytes(),
            ..Metrics::default()
        }
    }
}
