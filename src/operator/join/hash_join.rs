//! A window join of tables in any order. It holds both, or spills them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::RecordBatch;

use super::columns::JoinColumns;
use crate::columns::batches::Batches;
use crate::join::{JoinEstimate, KeyFilter, SpilledJoin, TableSize, evaluate_in_batches};
use crate::memory::{MemoryContext, Reservation, block_scratch_bytes};
use crate::operator::interface::{Metrics, Operator};
use crate::operator::queue::BatchQueue;
use crate::spec::Result;
use crate::spill::{SpillCounters, holding, zip};

pub struct HashJoin {
    columns: JoinColumns,
    estimate: JoinEstimate,
    /// It is read once the left table has ended.
    unread_right: Option<Batches>,
    left: HeldTable,
    right: HeldTable,
    /// Present once the right rows have outgrown the budget, if the left table's keys may thin them out.
    filter: Option<KeyFilter>,
    spilled: Option<SpilledJoin>,
    output: Option<Batches>,
    has_rows: bool,
    is_finished: bool,
    /// For the work on the rows that it holds.
    reservation: Reservation,
    counters: Arc<SpillCounters>,
}

struct HeldTable {
    batches: BatchQueue,
    size: TableSize,
}

impl HeldTable {
    fn new(memory: &MemoryContext) -> Self {
        Self { batches: BatchQueue::new(memory), size: TableSize::default() }
    }

    fn push(&mut self, batch: RecordBatch, size: TableSize) {
        self.batches.push_back(batch);
        self.size = self.size + size;
    }

    fn take_all(&mut self) -> Vec<RecordBatch> {
        self.size = TableSize::default();
        self.batches.take_all()
    }
}

impl HashJoin {
    pub fn new(columns: JoinColumns, right: Batches, memory: &MemoryContext) -> Self {
        Self {
            estimate: JoinEstimate::new(columns.join()),
            unread_right: Some(columns.with_ranks(right)),
            columns,
            left: HeldTable::new(memory),
            right: HeldTable::new(memory),
            filter: None,
            spilled: None,
            output: None,
            has_rows: false,
            is_finished: false,
            reservation: memory.reservation(),
            counters: Arc::default(),
        }
    }

    fn needed(&self) -> usize {
        let memory = self.reservation.memory();
        let join = self.columns.join();
        let rows = (self.left.size + self.right.size).rows;
        let has_varying_results =
            join.level.fields.iter().any(|it| it.data_type().primitive_width().is_none());
        let results = if has_varying_results { 2 * memory.result_batch_bytes() } else { 0 };
        let filter = self.filter.as_ref().map_or(0, KeyFilter::bytes);
        let besides = results + filter + block_scratch_bytes(rows, join.options());
        self.estimate.bytes(self.left.size, self.right.size).saturating_add(besides)
    }

    /// Whether there is room to join the rows that it holds.
    fn has_room(&mut self) -> Result<bool> {
        if !(self.left.size.is_addressable() && self.right.size.is_addressable()) {
            return Ok(!self.reservation.memory().can_spill());
        }
        let needed = self.needed();
        if self.reservation.try_resize(needed) {
            return Ok(true);
        }
        self.left.batches.unpin()?;
        self.right.batches.unpin()?;
        Ok(self.reservation.try_resize(needed))
    }

    fn push_right(&mut self, mut batch: RecordBatch) -> Result<()> {
        if let Some(spilled) = &mut self.spilled {
            return spilled.push_right(batch);
        }
        if let Some(filter) = &self.filter {
            batch = filter.apply(&batch)?;
        }
        let size = self.estimate.of_right(&batch)?;
        self.right.push(batch, size);
        if self.has_room()? || (self.start_filtering()? && self.has_room()?) {
            return Ok(());
        }
        self.spill()
    }

    /// Drops the right rows whose key no left row has, from now on too. It says whether that is new.
    fn start_filtering(&mut self) -> Result<bool> {
        let join = self.columns.join();
        let keys = &join.stages[0].keys.partition;
        let can_filter =
            !keys.is_empty() && join.stages.iter().all(|stage| stage.keys.partition == *keys);
        // Room for a hash table of the smaller table's keys was reserved.
        if !can_filter || self.filter.is_some() || self.left.size.rows > self.right.size.rows {
            return Ok(false);
        }
        let filter = KeyFilter::new(&self.left_keys()?, keys, join.options())?;
        for batch in self.right.take_all() {
            let batch = filter.apply(&batch)?;
            let size = self.estimate.of_right(&batch)?;
            self.right.push(batch, size);
        }
        self.filter = Some(filter);
        Ok(true)
    }

    fn left_keys(&self) -> Result<Vec<RecordBatch>> {
        self.left.batches.iter().map(|batch| self.columns.keys(batch)).collect()
    }

    fn spill(&mut self) -> Result<()> {
        let memory = self.reservation.memory().clone();
        let join = self.columns.join();
        let needed = self.needed();
        if !memory.can_spill() {
            let error =
                self.reservation.refusal(needed, "let it spill, or promise inputs in time order");
            return Err(join.with_window_name(&join.stages[0], error));
        }
        let refused = self.reservation.total_with(needed);
        let left = self.left.take_all();
        let right = self.right.take_all();
        self.filter = None;
        self.reservation.set_allocated(0);
        let spilled =
            self.spilled.insert(SpilledJoin::new(join, refused, &memory, &self.counters)?);
        for batch in left {
            spilled.push_left(self.columns.passed(&batch)?, self.columns.keys(&batch)?)?;
        }
        right.into_iter().try_for_each(|batch| spilled.push_right(batch))
    }

    fn joined(&mut self, mut right: Batches) -> Result<Batches> {
        right.try_for_each(|batch| self.push_right(batch?))?;
        drop(right);
        self.filter = None;
        if let Some(spilled) = self.spilled.take() {
            return spilled.finish();
        }
        let memory = self.reservation.memory().clone();
        let max_bytes = memory.result_batch_bytes();
        let right = std::mem::replace(&mut self.right, HeldTable::new(&memory)).batches;
        let results =
            evaluate_in_batches(self.columns.join(), self.left_keys()?, right.to_vec(), max_bytes);
        let mut left = std::mem::replace(&mut self.left, HeldTable::new(&memory)).batches;
        let columns = self.columns.clone();
        let passed = std::iter::from_fn(move || {
            let _counted = &right;
            left.take(usize::MAX).map(|batch| columns.passed(&batch))
        });
        let reservation = std::mem::replace(&mut self.reservation, memory.reservation());
        Ok(holding(zip(vec![Box::new(passed), results], max_bytes), reservation))
    }
}

impl Operator for HashJoin {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.has_rows = true;
        let keys = self.columns.keys(&batch)?;
        if let Some(spilled) = &mut self.spilled {
            return spilled.push_left(self.columns.passed(&batch)?, keys);
        }
        self.left.push(batch, self.estimate.of_left(&keys));
        if self.has_room()? { Ok(()) } else { self.spill() }
    }

    fn finish(&mut self) -> Result<()> {
        self.is_finished = true;
        Ok(())
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if self.is_finished
            && let Some(right) = self.unread_right.take().filter(|_| self.has_rows)
        {
            self.output = Some(self.joined(right)?);
        }
        let batch = self.output.as_mut().and_then(Iterator::next).transpose()?;
        self.output.take_if(|_| batch.is_none());
        batch.map(|batch| self.columns.decoded(batch)).transpose()
    }

    fn metrics(&self) -> Metrics {
        Metrics {
            retained_rows: (self.left.size + self.right.size).rows,
            spill_files: self.counters.files.load(Relaxed),
            spilled_rows: self.counters.rows.load(Relaxed),
            spilled_bytes: self.counters.bytes.load(Relaxed),
            ..Metrics::default()
        }
    }
}
