//! A partial top-N: drops the rows that can't be among the first `n` of their partition.
//!
//! Ranks are right as long as every row that qualifies is left, whatever else is. So this operator may
//! release its candidates at any time, and needs no disk. It does so when the budget is full, and stops
//! pruning for good if it has dropped too few rows.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;

use super::interface::{Metrics, Operator};
use super::kept_rows::{Selected, kept_rows};
use super::queue::BatchQueue;
use crate::arrange::{Arranger, Candidates, Table, Wanted};
use crate::columns::batches::{batch_with, cut_by_size};
use crate::columns::compact::unpinned;
use crate::columns::footprint::own_bytes_of_all;
use crate::execute::{Delivery, evaluate_table, has_rank};
use crate::memory::{
    InputSize, MemoryContext, Reservation, SORT_BYTES_PER_ROW, Share, TableEstimate,
    block_scratch_bytes,
};
use crate::plan::{Level, Stages};
use crate::spec::catalog::{Family, Ranking};
use crate::spec::{MAX_ROWS, Result};

/// Rows are pruned once this many tasks of them have come, or this many bytes.
const TASKS_AT_ONCE: usize = 8;
const BYTES_AT_ONCE: usize = 64 << 20;
/// They must also be this many times the rows that were kept, which are pruned again with them.
const NEW_ROWS_PER_KEPT_ROW: usize = 7;
/// Pruning goes on if it has dropped at least one row in so many. Later rows meet fuller partitions.
const MAX_ROWS_PER_DROPPED_ROW: usize = 16;
/// The thresholds of the partitions, which are as many as the rows at worst.
const THRESHOLD_BYTES_PER_ROW: usize = 16;
/// One batch of up to so many blocks costs the operators after a partial top-N no more than pruning it.
const MAX_UNPRUNED_BLOCKS: usize = 8;

pub struct Pruner {
    /// It has one window, which is a rank.
    level: Level,
    n: usize,
    estimate: TableEstimate,
    /// What was pushed, but not yet taken in because released rows wait to be taken.
    pending: VecDeque<RecordBatch>,
    /// The candidates so far, and then the new rows, all in input order.
    held: BatchQueue,
    size: HeldSize,
    /// For pruning and ranking the held rows.
    reservation: Reservation,
    /// The most that the held rows and the work on them may take.
    max_bytes: usize,
    /// The same once rows have been released, and another operator needs memory for them.
    max_bytes_after_release: usize,
    released: BatchQueue,
    /// The rows that were taken in since the last release.
    seen_rows: usize,
    /// If present, it judges whether pruning pays once it has seen so many rows.
    trial_rows: Option<usize>,
    is_passing_through: bool,
    has_released: bool,
    is_end: bool,
}

#[derive(Clone, Default)]
struct HeldSize {
    all: InputSize,
    bytes: usize,
    /// The first rows and their bytes, which have been pruned before.
    kept_rows: usize,
    kept_bytes: usize,
}

impl Pruner {
    /// For an operator in the same stream, which ranks what this one releases.
    pub fn new(level: &Level, n: usize, memory: &MemoryContext) -> Self {
        Self {
            level: level.clone(),
            n,
            estimate: TableEstimate::new(&level.stages, &level.options),
            pending: VecDeque::new(),
            held: BatchQueue::new(memory),
            size: HeldSize::default(),
            reservation: memory.reservation(),
            max_bytes: usize::MAX,
            max_bytes_after_release: memory.share(Share::TopNCandidates),
            released: BatchQueue::new(memory),
            seen_rows: 0,
            trial_rows: None,
            is_passing_through: false,
            has_released: false,
            is_end: false,
        }
    }

    /// For an engine that ranks the rows elsewhere, and so gains nothing unless many are dropped.
    pub fn partial(level: &Level, n: usize, memory: &MemoryContext) -> Self {
        let trial_rows = Some(level.options.schedule().task_rows());
        Self { trial_rows, max_bytes_after_release: usize::MAX, ..Self::new(level, n, memory) }
    }

    pub fn has_released(&self) -> bool {
        self.has_released
    }

    /// The rows that qualify, with their ranks. It must have released none.
    pub fn take_ranked(&mut self) -> Result<Vec<RecordBatch>> {
        let has_new_rows = self.held.rows() > self.size.kept_rows;
        let candidates = has_new_rows.then(|| self.keep_candidates()).transpose()?;
        let ranked = self.ranked(candidates.as_ref())?;
        self.take_held();
        self.reservation.set_allocated(0);
        Ok(ranked)
    }

    /// Takes in pending rows until some are released.
    fn advance(&mut self) -> Result<()> {
        while self.released.rows() == 0 {
            match self.pending.pop_front() {
                Some(batch) if self.is_passing_through => self.released.push_back(batch),
                Some(batch) => self.take_in(batch)?,
                None if self.is_end && self.held.rows() > 0 => {
                    let max_rows = MAX_UNPRUNED_BLOCKS * self.level.options.block_rows;
                    if self.held.iter().len() > 1 || self.seen_rows > max_rows {
                        self.prune()?;
                    }
                    self.release();
                }
                None => break,
            }
        }
        Ok(())
    }

    fn take_in(&mut self, batch: RecordBatch) -> Result<()> {
        if !self.try_hold(&batch)? {
            return self.make_room(batch);
        }
        self.seen_rows += batch.num_rows();
        if self.trial_rows.take_if(|rows| self.seen_rows >= *rows).is_some() {
            self.prune()?;
            if !self.has_dropped_enough() {
                self.release();
            }
        }
        let new_rows = self.held.rows() - self.size.kept_rows;
        let is_enough = new_rows >= TASKS_AT_ONCE * self.level.options.schedule().task_rows()
            || self.size.bytes - self.size.kept_bytes >= BYTES_AT_ONCE;
        if is_enough && new_rows >= NEW_ROWS_PER_KEPT_ROW * self.size.kept_rows {
            self.prune()?;
        }
        Ok(())
    }

    fn try_hold(&mut self, batch: &RecordBatch) -> Result<bool> {
        let mut size = self.size.clone();
        self.estimate.add(&mut size.all, batch)?;
        size.bytes += own_bytes_of_all(batch.columns());
        let work = self.work_bytes(&size);
        self.held.push_back(batch.clone());
        let fits = size.all.rows <= MAX_ROWS
            && work.saturating_add(size.bytes) <= self.max_bytes
            && self.reservation.try_resize(work);
        if fits {
            self.size = size;
        } else {
            self.held.pop_back();
        }
        Ok(fits)
    }

    /// The ranks, the thresholds and a copy of the rows, if all of them are kept.
    fn work_bytes(&self, size: &HeldSize) -> usize {
        let rows = size.all.rows;
        let besides = THRESHOLD_BYTES_PER_ROW * rows
            + size.bytes
            + block_scratch_bytes(rows, &self.level.options);
        self.estimate.bytes(&size.all).saturating_add(besides)
    }

    /// Takes the cheapest step towards holding a batch that was refused.
    fn make_room(&mut self, batch: RecordBatch) -> Result<()> {
        let with_work = |columns: &[ArrayRef]| {
            own_bytes_of_all(columns)
                + SORT_BYTES_PER_ROW * columns.first().map_or(0, |it| it.len())
        };
        let slice_bytes = self.reservation.memory().share(Share::InputSlice);
        let slices = cut_by_size(batch.clone(), slice_bytes, &with_work);
        if slices.len() > 1 {
            slices.into_iter().rev().for_each(|(slice, _)| self.pending.push_front(slice));
            return Ok(());
        }
        self.held.unpin()?;
        let batch = unpinned(batch)?;
        if self.try_hold(&batch)? {
            self.seen_rows += batch.num_rows();
        } else if self.held.rows() == 0 {
            self.has_released = true;
            self.released.push_back(batch);
        } else {
            let rows = self.held.rows();
            self.prune()?;
            // Pruning again for the sake of a few more rows would take quadratic time.
            if self.held.rows() > rows / 2 {
                self.release();
            }
            self.pending.push_front(batch);
        }
        Ok(())
    }

    fn has_dropped_enough(&self) -> bool {
        (self.seen_rows - self.held.rows()) * MAX_ROWS_PER_DROPPED_ROW >= self.seen_rows
    }

    /// What its candidates take.
    pub fn held_bytes(&self) -> usize {
        self.size.bytes
    }

    pub fn release(&mut self) {
        self.is_passing_through = !self.has_dropped_enough();
        self.take_held().into_iter().for_each(|batch| self.released.push_back(batch));
        self.reservation.set_allocated(0);
        self.max_bytes = self.max_bytes_after_release;
        self.seen_rows = 0;
        self.has_released = true;
    }

    fn take_held(&mut self) -> Vec<RecordBatch> {
        self.size = HeldSize::default();
        self.held.take_all()
    }

    /// Holds these candidates in place of all rows so far.
    fn keep(&mut self, candidates: Vec<RecordBatch>) -> Result<()> {
        self.take_held();
        for batch in candidates {
            self.estimate.add(&mut self.size.all, &batch)?;
            self.size.bytes += own_bytes_of_all(batch.columns());
            self.held.push_back(batch);
        }
        self.size.kept_rows = self.size.all.rows;
        self.size.kept_bytes = self.size.bytes;
        Ok(())
    }

    fn prune(&mut self) -> Result<()> {
        if self.held.rows() == self.size.kept_rows {
            return Ok(());
        }
        let candidates = self.keep_candidates()?;
        // Thresholds can't tell rows apart that tie in their first word, so many may be left.
        if self.held.rows() / 2 > self.n.saturating_mul(candidates.full_partitions) {
            let columns = Vec::from_iter(0..self.level.width());
            let ranked = self.ranked(Some(&candidates))?;
            self.keep(
                ranked.iter().map(|batch| batch.project(&columns)).collect::<Result<_, _>>()?,
            )?;
        }
        Ok(())
    }

    /// Drops the rows that their partition's threshold turns away.
    fn keep_candidates(&mut self) -> Result<Candidates> {
        let window = &self.level.stages.windows[0];
        let is_dense = window.call.family() == Some(Family::Ranking(Ranking::DenseRank));
        let wanted = Wanted { n: self.n, is_dense, pruned_rows: self.size.kept_rows };
        let find = || {
            let mut table = Table::new(&self.held.to_vec(), self.level.width())?;
            let arranger = Arranger::new(&mut table, &window.keys.partition, &self.level.options)?;
            arranger.top_candidates(&mut table, &window.keys.order, wanted)
        };
        let candidates = find().map_err(|error| error.in_window(&window.name))?;
        let mut end = 0;
        let select = |batch: &RecordBatch| {
            let is_kept = candidates.rows.slice(end, batch.num_rows());
            end += batch.num_rows();
            Selected { batch: batch.clone(), is_kept }
        };
        let kept = self.copy(self.held.iter().map(select).collect(), &self.level.schema)?;
        self.keep(kept)?;
        Ok(candidates)
    }

    /// Those of the held rows whose rank is at most `n`, with that rank. If they have just been found
    /// as `candidates`, their keys aren't hashed again.
    fn ranked(&self, candidates: Option<&Candidates>) -> Result<Vec<RecordBatch>> {
        let mut table = Table::new(&self.held.to_vec(), self.level.width())?;
        let mut window = self.level.stages.windows[0].clone();
        if let Some(candidates) = candidates {
            window.keys.partition = vec![table.add(Arc::new(candidates.partitions()), "")];
        }
        let stages = Stages::new(vec![window]);
        let results = evaluate_table(&stages, &mut table, Delivery::Whole, &self.level.options)?
            .or_refuse()?;
        let schema = self.level.ranked_output_schema();
        let mut selected = Vec::new();
        for (batch, rows) in self.held.iter().zip(table.batch_ranges()) {
            let ranks = results[0].column.rows(rows, usize::MAX)?.or_refuse()?;
            let is_kept = has_rank(&ranks, &(1..=self.n as u64))?;
            let batch =
                batch_with(&schema, [batch.columns(), &[ranks]].concat(), batch.num_rows())?;
            selected.push(Selected { batch, is_kept });
        }
        self.copy(selected, &schema)
    }

    fn copy(&self, selected: Vec<Selected>, schema: &SchemaRef) -> Result<Vec<RecordBatch>> {
        let max_bytes = self.reservation.memory().result_batch_bytes().min(BYTES_AT_ONCE);
        kept_rows(selected, schema, max_bytes, self.level.options.schedule())
    }
}

impl Operator for Pruner {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if self.n > 0 {
            self.pending.push_back(batch);
        }
        self.advance()
    }

    fn finish(&mut self) -> Result<()> {
        self.is_end = true;
        self.advance()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.advance()?;
        Ok(self.released.take(usize::MAX))
    }

    fn spill(&mut self) -> Result<()> {
        // It has no files, but most of the rows that it holds are often past their partition's threshold.
        self.prune()?;
        let needed = if self.held.rows() == 0 { 0 } else { self.work_bytes(&self.size) };
        self.reservation.set_allocated(needed.min(self.reservation.bytes()));
        Ok(())
    }

    fn metrics(&self) -> Metrics {
        Metrics { retained_rows: self.held.rows(), ..Metrics::default() }
    }
}
