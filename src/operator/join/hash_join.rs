//! A window join of tables in any order. It holds both, or spills them.
//!
//! The work on rows takes several times their own size. Tables that fit only without it are joined a step
//! at a time if they turn out to be in time order, and are spilled otherwise.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::RecordBatch;

use super::columns::JoinColumns;
use super::merge_join::MergeJoin;
use crate::columns::batches::{self, Batches};
use crate::join::{
    JoinEstimate, KeyFilter, SpilledJoin, TableSize, evaluate_in_batches, is_in_time_order,
};
use crate::memory::{MemoryContext, Reservation, Share, block_scratch_bytes};
use crate::operator::interface::{Metrics, Operator};
use crate::operator::queue::BatchQueue;
use crate::spec::{ErrorKind, Result};
use crate::spill::{SpillCounters, holding, min_bytes_to_spill, zip};

/// A semi-join of the right rows as they come is worth its pass only if they are so many times the left ones.
const MIN_ROWS_PER_LEFT_ROW: usize = 8;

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
    /// Present while it joins the tables that it holds in time order.
    merge: Option<MergeJoin>,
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
    /// `right` has its ranks.
    pub fn new(columns: JoinColumns, right: Batches, memory: &MemoryContext) -> Self {
        Self {
            estimate: JoinEstimate::new(columns.join()),
            unread_right: Some(right),
            columns,
            left: HeldTable::new(memory),
            right: HeldTable::new(memory),
            filter: None,
            spilled: None,
            merge: None,
            output: None,
            has_rows: false,
            is_finished: false,
            reservation: memory.reservation(),
            counters: Arc::default(),
        }
    }

    /// For the work on all rows that it holds.
    fn needed(&self) -> usize {
        let memory = self.reservation.memory();
        let join = self.columns.join();
        let rows = (self.left.size + self.right.size).rows;
        let has_varying_results =
            join.level.fields.iter().any(|it| it.data_type().primitive_width().is_none());
        let results = if has_varying_results { 2 * memory.result_batch_bytes() } else { 0 };
        let besides = results + block_scratch_bytes(rows, join.options());
        self.estimate.bytes(self.left.size, self.right.size).saturating_add(besides)
    }

    /// Whether there is room for the rows that it holds, and for so many bytes besides.
    fn has_room(&mut self, bytes: usize) -> Result<bool> {
        if self.reservation.try_resize(bytes) {
            return Ok(true);
        }
        self.left.batches.unpin()?;
        self.right.batches.unpin()?;
        Ok(self.reservation.try_resize(bytes))
    }

    /// What must stay free while rows are held, so that they can still be joined or spilled.
    fn headroom(&self) -> usize {
        let filter = self.filter.as_ref().map_or(0, KeyFilter::bytes);
        self.needed().min(self.reservation.memory().share(Share::JoinStep)) + filter
    }

    fn can_join_at_once(&mut self) -> Result<bool> {
        let is_addressable = self.left.size.is_addressable() && self.right.size.is_addressable();
        // Without a way to spill, too many rows get the error for that limit.
        Ok((is_addressable || !self.reservation.memory().can_spill())
            && self.has_room(self.needed())?)
    }

    fn push_right(&mut self, mut batch: RecordBatch) -> Result<()> {
        if let Some(spilled) = &mut self.spilled {
            return spilled.push_right(batch);
        }
        if let Some(filter) = &self.filter {
            batch = filter.apply(&batch)?;
        }
        let size = match self.reservation.memory().budget() {
            Some(_) => self.estimate.of_right(&batch)?,
            None => TableSize::of_rows(batch.num_rows()),
        };
        self.right.push(batch, size);
        if !self.has_room(self.needed())? {
            self.start_filtering()?;
        }
        if self.has_room(self.headroom())? {
            return Ok(());
        }
        self.spill_held()
    }

    /// Drops the right rows whose key no left row has, from now on too.
    fn start_filtering(&mut self) -> Result<()> {
        let columns = self.columns.clone();
        let join = columns.join();
        let keys = &join.stages[0].keys.partition;
        let can_filter =
            !keys.is_empty() && join.stages.iter().all(|stage| stage.keys.partition == *keys);
        let has_few_left_rows = MIN_ROWS_PER_LEFT_ROW * self.left.size.rows <= self.right.size.rows;
        let bytes = self.headroom() + self.estimate.hash_table_bytes(self.left.size);
        if !(can_filter && has_few_left_rows && self.filter.is_none() && self.has_room(bytes)?) {
            return Ok(());
        }
        let filter = KeyFilter::new(&self.left_keys()?, keys, join.options())?;
        for batch in self.right.take_all() {
            let batch = filter.apply(&batch)?;
            let size = self.estimate.of_right(&batch)?;
            self.right.push(batch, size);
        }
        self.filter = Some(filter);
        Ok(())
    }

    fn left_keys(&self) -> Result<Vec<RecordBatch>> {
        self.left.batches.iter().map(|batch| self.columns.keys(batch)).collect()
    }

    fn spill_held(&mut self) -> Result<()> {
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

    /// Reads the right table, and chooses how to join.
    fn start(&mut self, mut right: Batches) -> Result<()> {
        right.try_for_each(|batch| self.push_right(batch?))?;
        drop(right);
        self.filter = None;
        if self.spilled.is_some() {
            return self.join_on_disk();
        }
        if self.can_join_at_once()? {
            return self.join_at_once();
        }
        let join = self.columns.join();
        if is_in_time_order(join, &self.left_keys()?)
            && is_in_time_order(join, self.right.batches.iter())
        {
            return self.join_in_steps();
        }
        self.join_on_disk()
    }

    fn join_on_disk(&mut self) -> Result<()> {
        if self.spilled.is_none() {
            self.spill_held()?;
        }
        self.output = self.spilled.take().map(SpilledJoin::finish).transpose()?;
        Ok(())
    }

    /// The right table stays, since frames may turn out to reach too many of its rows.
    fn join_in_steps(&mut self) -> Result<()> {
        self.reservation.set_allocated(0);
        let right = batches::from_vec(self.right.batches.to_vec());
        let mut merge = MergeJoin::new(self.columns.clone(), right, self.reservation.memory())?;
        self.left.batches.take_all().into_iter().try_for_each(|batch| merge.push(batch))?;
        merge.finish()?;
        self.merge = Some(merge);
        Ok(())
    }

    fn join_at_once(&mut self) -> Result<()> {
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
        self.output = Some(holding(zip(vec![Box::new(passed), results], max_bytes), reservation));
        Ok(())
    }
}

impl Operator for HashJoin {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.has_rows = true;
        let keys = self.columns.keys(&batch)?;
        if let Some(spilled) = &mut self.spilled {
            return spilled.push_left(self.columns.passed(&batch)?, keys);
        }
        let size = match self.reservation.memory().budget() {
            Some(_) => self.estimate.of_left(&keys),
            None => TableSize::of_rows(keys.num_rows()),
        };
        self.left.push(batch, size);
        if self.has_room(self.headroom())? { Ok(()) } else { self.spill_held() }
    }

    fn finish(&mut self) -> Result<()> {
        self.is_finished = true;
        Ok(())
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if self.is_finished
            && let Some(right) = self.unread_right.take().filter(|_| self.has_rows)
        {
            self.start(right)?;
        }
        if let Some(mut merge) = self.merge.take() {
            match merge.next_batch() {
                Err(error) if error.kind() == ErrorKind::Limit => {
                    self.left.batches = merge.into_left();
                    self.join_on_disk()?;
                }
                Ok(None) => {
                    self.left.take_all();
                    self.right.take_all();
                }
                outcome => {
                    self.merge = Some(merge);
                    return outcome;
                }
            }
        }
        let batch = self.output.as_mut().and_then(Iterator::next).transpose()?;
        self.output.take_if(|_| batch.is_none());
        batch.map(|batch| self.columns.decoded(batch)).transpose()
    }

    fn spill(&mut self) -> Result<()> {
        let has_begun = self.unread_right.is_none();
        if !has_begun
            && self.left.batches.own_bytes() >= min_bytes_to_spill(self.columns.join().options())
        {
            self.spill_held()?;
        }
        self.spilled.as_mut().map_or(Ok(()), SpilledJoin::release_memory)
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
