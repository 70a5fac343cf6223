//! The operator for input that is grouped, or in any order: holds one group, and arranges and evaluates
//! it when it ends. A group that outgrows the budget is spilled.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::{ArrayRef, NullArray, RecordBatch, UInt32Array};
use arrow_schema::{DataType, SchemaRef};

use super::interface::{Metrics, Operator};
use super::queue::BatchQueue;
use crate::arrange::{ArrangementCache, Table};
use crate::columns::batches::{Batches, batch_with};
use crate::columns::fit::Fit;
use crate::columns::footprint::own_bytes_of_all;
use crate::columns::result_batches::ResultBatches;
use crate::execute::evaluate_in_batches;
use crate::frames::{Boundaries, BoundaryFinder};
use crate::keys::order_check::CheckedStarts;
use crate::memory::{
    InputSize, MemoryContext, Reservation, Share, TableEstimate, block_scratch_bytes,
};
use crate::plan::{Level, Stages};
use crate::spec::{
    CheckedWindow, Error, MAX_ROWS, Operand, OrderKey, Result, Source, WindowKeys, check_row_limit,
};
use crate::spill::{GroupRole, SpillCounters, SpilledGroup, by_way_of_disk, min_bytes_to_spill};

/// Work that is this many times the size of its input is refused, rather than spilled for hours.
const MAX_GROWTH: usize = 1000;
/// Up to this much is spilled however small its input is.
const ALWAYS_SPILLED_BYTES: usize = 1 << 30;

pub struct Grouped {
    level: Level,
    /// The level's stages. In place of the keys that the input is already arranged by, they have two
    /// more columns: the number of each row's group, and of its run of equal sorted keys.
    stages: Arc<Stages>,
    schema: SchemaRef,
    finder: BoundaryFinder,
    role: GroupRole,
    estimate: TableEstimate,
    /// The windows whose results have no fixed width.
    varying_results: usize,
    /// The rows of the last group and, while a batch is pushed, of the groups that it ends.
    held: HeldRows,
    /// The last group, in place of the held rows, if it has outgrown the budget.
    spilled: Option<SpilledGroup>,
    /// For evaluating the held rows, and for making the batches of their results.
    reservation: Reservation,
    /// The finished groups. Each frees its memory and its files when it is dropped.
    outputs: VecDeque<Batches>,
    /// How many of the first of those are only read back from a file.
    outputs_on_disk: usize,
    /// Whether the last is evaluated as its rows are taken, and so may yet ask the budget for more.
    evaluates_lazily: bool,
    counters: Arc<SpillCounters>,
    /// Present if other levels of the plan hold the same rows.
    cache: Option<ArrangementCache>,
}

struct HeldRows {
    batches: BatchQueue,
    starts: Boundaries,
    size: InputSize,
}

impl HeldRows {
    fn new(memory: &MemoryContext) -> Self {
        Self {
            batches: BatchQueue::new(memory),
            starts: Boundaries::default(),
            size: InputSize::default(),
        }
    }
}

impl Grouped {
    /// The partition keys of `arranged` must be among those of every window. `upstream` is as in
    /// [`GroupRole`].
    pub fn new(
        level: &Level,
        arranged: &WindowKeys,
        upstream: Option<Share>,
        memory: &MemoryContext,
    ) -> Self {
        let windows = &level.stages.windows;
        let renumbered = |window: &CheckedWindow| CheckedWindow {
            keys: remaining_keys(&window.keys, arranged, level.width()),
            ..window.clone()
        };
        let stages = if arranged.partition.is_empty() && arranged.order.is_empty() {
            level.stages.clone()
        } else {
            Arc::new(Stages::new(windows.iter().map(renumbered).collect()))
        };
        Self {
            level: level.clone(),
            stages,
            schema: level.ranked_output_schema(),
            finder: BoundaryFinder::new(arranged, !arranged.order.is_empty()),
            role: GroupRole { is_whole_input: arranged.partition.is_empty(), upstream },
            estimate: TableEstimate::new(&level.stages, &level.options),
            varying_results: windows
                .iter()
                .filter(|it| !it.call.result_type.is_primitive())
                .count(),
            held: HeldRows::new(memory),
            spilled: None,
            reservation: memory.reservation(),
            outputs: VecDeque::new(),
            outputs_on_disk: 0,
            evaluates_lazily: false,
            counters: Arc::default(),
            cache: None,
        }
    }

    /// Shares arrangements with other levels. All input must be one group.
    pub fn with_cache(self, cache: Option<ArrangementCache>) -> Self {
        Self { cache, ..self }
    }

    fn memory(&self) -> &MemoryContext {
        self.reservation.memory()
    }

    fn push_groups(&mut self, batch: &RecordBatch, checked: &[CheckedStarts]) -> Result<()> {
        let rows = batch.num_rows();
        self.refuse_excessive_growth(batch)?;
        let starts = Boundaries::from(match self.finder.among(checked) {
            Some(starts) => starts,
            None => self.finder.next(batch.columns(), rows, &self.level.options)?,
        });
        let mut first = 0;
        if self.spilled.is_some() {
            first = starts.partitions.next_one(0);
            self.hold(batch, &starts, 0..first)?;
            if first < rows {
                self.end_group()?;
            }
        }
        let last_group = starts.partitions.last_one(rows - 1).max(first);
        if starts.partitions.bits().get(last_group) {
            self.hold(batch, &starts, first..last_group)?;
            self.end_group()?;
        }
        self.hold(batch, &starts, last_group..rows)
    }

    /// A run-end encoded batch of a few bytes can stand for billions of rows.
    fn refuse_excessive_growth(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.memory().budget().is_none() {
            return Ok(());
        }
        let needed = self.estimate.bytes(&InputSize::default().subset(batch.num_rows(), 1, 0));
        if is_worth_spilling(needed, || own_bytes_of_all(batch.columns()))
            || self.reservation.try_resize(needed)
        {
            return Ok(());
        }
        let advice = format!(
            "that is over {MAX_GROWTH} times the size of the input, which is too much to spill"
        );
        Err(self.reservation.refusal(needed, &advice))
    }

    /// Adds some rows of a batch to the held or the spilled ones.
    fn hold(&mut self, batch: &RecordBatch, starts: &Boundaries, rows: Range<usize>) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let batch = if rows.len() == batch.num_rows() {
            batch.clone()
        } else {
            batch.slice(rows.start, rows.len())
        };
        let total_rows = self.held.batches.rows() + rows.len();
        if self.spilled.is_none() && total_rows > MAX_ROWS && self.memory().can_spill() {
            self.spill_held()?;
        }
        if let Some(spilled) = &mut self.spilled {
            return spilled.push(batch);
        }
        check_row_limit(total_rows)?;
        self.held.starts.append(&starts.of_rows(rows));
        if self.memory().budget().is_none() {
            self.held.batches.push_back(batch);
            return Ok(());
        }
        self.estimate.add(&mut self.held.size, &batch)?;
        self.held.batches.push_back(batch);
        if self.reserve_for_held()? {
            return Ok(());
        }
        if !self.memory().can_spill() {
            let advice = match self.outputs.is_empty() {
                true => "allow it more, or let it spill",
                false => {
                    "take the finished batches before pushing more, allow it more, or let it spill"
                }
            };
            return Err(self.reservation.refusal(self.needed(), advice));
        }
        self.spill_held()
    }

    /// If the budget refuses, this makes the rows smaller and the estimate tighter, and asks again.
    fn reserve_for_held(&mut self) -> Result<bool> {
        if self.reservation.try_resize(self.needed()) {
            return Ok(true);
        }
        self.held.batches.unpin()?;
        self.estimate.collect_statistics(&mut self.held.size, self.held.batches.iter())?;
        Ok(self.reservation.try_resize(self.needed()))
    }

    /// What the held rows need besides themselves, from now until their results are taken.
    fn needed(&self) -> usize {
        let rows = self.held.size.rows;
        if rows == 0 {
            return if self.outputs.is_empty() { 0 } else { self.result_bytes() };
        }
        // Group and run numbers take the place of keys that the estimate has counted.
        let besides = self.held.starts.bytes()
            + block_scratch_bytes(rows, &self.level.options)
            + self.cache.as_ref().map_or(0, |cache| rows * self.stages.cached_bytes_per_row(cache))
            + self.result_bytes();
        self.estimate.bytes(&self.held.size).saturating_add(besides)
    }

    /// Results of a varying size are made whole or a batch at a time, and each way has its share.
    fn result_bytes(&self) -> usize {
        if self.varying_results > 0 { 2 * self.memory().result_batch_bytes() } else { 0 }
    }

    fn take_held(&mut self) -> HeldRows {
        let empty = HeldRows::new(self.memory());
        std::mem::replace(&mut self.held, empty)
    }

    fn spill_held(&mut self) -> Result<()> {
        let HeldRows { mut batches, size, .. } = self.take_held();
        self.cache.take().iter().for_each(ArrangementCache::clear);
        self.reservation.set_allocated(0);
        let held = batches.take_all();
        let spilled =
            SpilledGroup::new(&self.level, held, size, self.role, self.memory(), &self.counters);
        self.spilled = Some(spilled?);
        Ok(())
    }

    /// Writes the finished groups that haven't been taken to a file.
    fn spill_outputs(&mut self) -> Result<()> {
        if self.outputs.len() == self.outputs_on_disk
            || self.evaluates_lazily
            || self.memory().reserved_bytes() < min_bytes_to_spill(&self.level.options)
        {
            return Ok(());
        }
        let finished = self.outputs.split_off(self.outputs_on_disk).into_iter().flatten();
        let options = &self.level.options;
        let replayed = by_way_of_disk(Box::new(finished), self.memory(), &self.counters, options)?;
        self.outputs.push_back(replayed);
        self.outputs_on_disk += 1;
        if self.held.batches.rows() == 0 {
            self.reservation.set_allocated(0);
        }
        Ok(())
    }

    /// Evaluates the rows so far, which are whole groups.
    fn end_group(&mut self) -> Result<()> {
        if self.held.batches.rows() > 0 {
            match self.evaluate_held()? {
                Some(results) => {
                    let rows = self.take_held().batches;
                    let output = beside_their_rows(results, rows, &self.schema, self.memory());
                    self.outputs.push_back(output);
                    self.reservation.resize_up_to(self.needed());
                }
                None => self.spill_held()?,
            }
        }
        if let Some(spilled) = self.spilled.take() {
            self.evaluates_lazily = spilled.evaluates_lazily();
            let schema = self.schema.clone();
            let named = move |batch: Result<RecordBatch>| {
                let (_, columns, rows) = batch?.into_parts();
                batch_with(&schema, columns, rows)
            };
            self.outputs.push_back(Box::new(spilled.finish()?.map(named)));
        }
        Ok(())
    }

    /// Nothing, if results of a varying size don't fit the budget and the rows must spill.
    fn evaluate_held(&mut self) -> Result<Option<ResultBatches>> {
        let has_budget = self.memory().budget().is_some();
        let batch_bytes = self.memory().result_batch_bytes();
        let columns = self.varying_results.max(1);
        let mut column_bytes = if has_budget { batch_bytes / columns } else { usize::MAX };
        loop {
            let mut table = self.table()?;
            let options = &self.level.options;
            let excess = match evaluate_in_batches(
                &self.stages,
                &mut table,
                column_bytes,
                batch_bytes,
                options,
            )? {
                Fit::Fits(results) => return Ok(Some(results)),
                Fit::TooLarge(excess) => excess,
            };
            // Each column may be there twice, as the argument and as the result.
            let needed = self.needed().saturating_add(excess.needed.saturating_mul(2 * columns));
            if excess.is_past_allowance && self.reservation.try_resize(needed) {
                column_bytes = excess.needed;
            } else if self.memory().can_spill()
                && is_worth_spilling(excess.needed, || self.held.batches.own_bytes())
            {
                return Ok(None);
            } else if excess.is_past_allowance {
                return Err(excess.refusal.needing_budget(self.reservation.total_with(needed)));
            } else {
                return Err(excess.refusal);
            }
        }
    }

    /// The held rows, with the numbers of their groups and runs.
    fn table(&self) -> Result<Table> {
        let width = self.level.width();
        let mut table = Table::new(&self.held.batches.to_vec(), width)?;
        table.cache = self.cache.clone();
        let rows = table.rows();
        let Boundaries { partitions, peers } = &self.held.starts;
        for (index, starts) in (width..).zip([partitions, peers]) {
            let mut operands = self.stages.windows.iter().flat_map(CheckedWindow::operands);
            let column: ArrayRef = if operands.any(|it| it.index() == Some(index)) {
                let mut numbers = Vec::new();
                starts.ranks(1..rows + 1, &mut numbers);
                Arc::new(UInt32Array::from(numbers))
            } else {
                Arc::new(NullArray::new(rows))
            };
            table.add(column, "");
        }
        Ok(table)
    }

    /// All windows hold the same rows, so an error that names none of them names the first.
    fn with_window_name(&self, error: Error) -> Error {
        self.stages.with_window_name(0, error)
    }
}

impl Operator for Grouped {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.push_checked(batch, &[])
    }

    fn push_checked(&mut self, batch: RecordBatch, starts: &[CheckedStarts]) -> Result<()> {
        self.push_groups(&batch, starts).map_err(|error| self.with_window_name(error))
    }

    fn finish(&mut self) -> Result<()> {
        self.end_group().map_err(|error| self.with_window_name(error))
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while let Some(output) = self.outputs.front_mut() {
            if let Some(batch) = output.next() {
                return batch.map(Some).map_err(|error| self.with_window_name(error));
            }
            self.outputs.pop_front();
            self.outputs_on_disk = self.outputs_on_disk.saturating_sub(1);
            self.reservation.set_allocated(self.needed().min(self.reservation.bytes()));
        }
        Ok(None)
    }

    fn spill(&mut self) -> Result<()> {
        if self.held.batches.own_bytes() + self.reservation.bytes()
            >= min_bytes_to_spill(&self.level.options)
            && self.held.batches.rows() > 0
        {
            self.spill_held()?;
        }
        self.spilled.as_mut().map_or(Ok(()), SpilledGroup::release_memory)?;
        self.spill_outputs()
    }

    fn metrics(&self) -> Metrics {
        Metrics {
            retained_rows: self.held.batches.rows(),
            retained_bytes: self.held.starts.bytes()
                + self.spilled.as_ref().map_or(0, SpilledGroup::bytes),
            spill_files: self.counters.files.load(Relaxed),
            spilled_rows: self.counters.rows.load(Relaxed),
            spilled_bytes: self.counters.bytes.load(Relaxed),
            ..Metrics::default()
        }
    }
}

fn is_worth_spilling(bytes: usize, input_bytes: impl FnOnce() -> usize) -> bool {
    bytes <= ALWAYS_SPILLED_BYTES || bytes <= input_bytes().saturating_mul(MAX_GROWTH)
}

/// The finished batches of rows that were evaluated in memory.
fn beside_their_rows(
    results: ResultBatches,
    mut rows: BatchQueue,
    schema: &SchemaRef,
    memory: &MemoryContext,
) -> Batches {
    let tracked = memory.track(results.arrays());
    let schema = schema.clone();
    Box::new(results.map(move |results| {
        let _held = &tracked;
        let (_, results, count) = results?.into_parts();
        let (_, mut columns, _) = rows.take(count).expect("each result has its rows").into_parts();
        columns.extend(results);
        batch_with(&schema, columns, count)
    }))
}

/// A window's keys, with a column of numbers in place of those that the input is arranged by.
fn remaining_keys(keys: &WindowKeys, arranged: &WindowKeys, width: usize) -> WindowKeys {
    let numbers = |index| Operand {
        source: Source::Column { index, name: String::new() },
        data_type: DataType::UInt32,
    };
    let group = (!arranged.partition.is_empty()).then(|| numbers(width));
    let others = keys.partition.iter().filter(|key| !arranged.partition.contains(key));
    let order = match keys.order.strip_prefix(&arranged.order[..]) {
        Some(rest) if !arranged.order.is_empty() => {
            let run =
                OrderKey { operand: numbers(width + 1), descending: false, nulls_first: false };
            [&[run], rest].concat()
        }
        Some(_) | None => keys.order.clone(),
    };
    WindowKeys { partition: group.into_iter().chain(others.cloned()).collect(), order }
}
