//! The operator for sorted input: evaluates rows as they come, in steps that fit the budget.

use std::cmp::Reverse;

use arrow_array::RecordBatch;

use super::grouped::Grouped;
use super::interface::{Metrics, Operator};
use super::result_queue::ResultQueue;
use crate::execute::{IncrementalEvaluator, WindowBuffer};
use crate::functions::waits_for_partition_end;
use crate::keys::order_check::CheckedStarts;
use crate::memory::{MemoryContext, Reservation, Share, block_scratch_bytes};
use crate::plan::Level;
use crate::spec::{Error, Operand, Result, WindowKeys};
use crate::spill::min_bytes_to_spill;

/// Rows are evaluated once this many wait, even if nobody has asked for them.
const MAX_PENDING_ROWS: usize = 1 << 20;

pub struct Sorted {
    level: Level,
    /// Absent once every row has its results, or the fallback has taken over.
    evaluator: Option<IncrementalEvaluator>,
    queue: ResultQueue,
    /// For what the windows keep, and for their next step.
    reservation: Reservation,
    is_end: bool,
    has_varying_results: bool,
    /// Takes a partition that outgrows the budget, and all later ones, as groups that can spill.
    fallback: Option<Grouped>,
    /// For the fallback's [`GroupRole`](crate::spill::GroupRole).
    upstream: Option<Share>,
}

/// How far the evaluation got.
enum Progress {
    /// As far as it should for now.
    Done,
    /// Its next step needs a reservation of so many bytes, which it can't have.
    Needs(usize),
}

impl Sorted {
    pub fn new(level: &Level, upstream: Option<Share>, memory: &MemoryContext) -> Result<Self> {
        let windows = &level.stages.windows;
        Ok(Self {
            level: level.clone(),
            evaluator: Some(IncrementalEvaluator::new(&level.stages, &level.options)?),
            queue: ResultQueue::new(level.ranked_output_schema(), windows.len(), memory),
            reservation: memory.reservation(),
            is_end: false,
            has_varying_results: windows.iter().any(|it| !it.call.result_type.is_primitive()),
            fallback: None,
            upstream,
        })
    }

    fn memory(&self) -> &MemoryContext {
        self.reservation.memory()
    }

    /// The reservation for a step over so many pending rows. Without a budget none is needed.
    fn step_bytes(&self, rows: usize) -> usize {
        let Some(evaluator) = self.evaluator.as_ref().filter(|_| self.memory().budget().is_some())
        else {
            return 0;
        };
        let results =
            if self.has_varying_results { 2 * self.memory().result_batch_bytes() } else { 0 };
        self.state_bytes()
            + evaluator.work_bytes(rows, &|_| usize::MAX)
            + block_scratch_bytes(rows, &self.level.options)
            + results
    }

    /// Evaluates the rows that are ready, and falls back on grouping if they don't fit.
    fn catch_up(&mut self) -> Result<()> {
        if let Progress::Done = self.evaluate_ready()? {
            return Ok(());
        }
        self.queue.inputs.unpin()?;
        if let Some(evaluator) = &mut self.evaluator {
            evaluator.replace_pending(&self.queue.inputs.to_vec());
        }
        let Progress::Needs(bytes) = self.evaluate_ready()? else { return Ok(()) };
        let Some(partition) = self.restart_keys().filter(|_| self.memory().can_spill()) else {
            return Err(self.refusal(bytes));
        };
        self.fall_back(partition)
    }

    /// Hands the rows that wait, and all later ones, to an operator for groups with these keys.
    fn fall_back(&mut self, partition: Vec<Operand>) -> Result<()> {
        self.evaluator = None;
        self.reservation.set_allocated(0);
        let keys = WindowKeys { partition, order: Vec::new() };
        let mut grouped = Grouped::new(&self.level, &keys, self.upstream, self.memory());
        self.queue.take_waiting().into_iter().try_for_each(|batch| grouped.push(batch))?;
        if self.is_end {
            grouped.finish()?;
        }
        self.fallback = Some(grouped);
        Ok(())
    }

    /// If results must come in several batches, it stops once there are finished rows to take.
    fn evaluate_ready(&mut self) -> Result<Progress> {
        let mut is_first_step = true;
        while let Some(evaluator) = &self.evaluator {
            let is_idle = !evaluator.has_backlog() && evaluator.pending_rows() == 0;
            if (is_idle && !self.is_end) || (!is_first_step && self.queue.finished.rows() > 0) {
                break;
            }
            is_first_step = false;
            let mut rows = if evaluator.has_backlog() { 0 } else { evaluator.pending_rows() };
            while !self.reservation.try_resize(self.step_bytes(rows)) {
                if rows <= self.level.options.block_rows {
                    // Finished rows make room once they are taken.
                    let can_wait = self.queue.finished.rows() > 0
                        && self.reservation.try_resize(self.state_bytes());
                    return Ok(if can_wait {
                        Progress::Done
                    } else {
                        Progress::Needs(self.step_bytes(rows))
                    });
                }
                rows /= 2;
            }
            self.step(rows)?;
        }
        self.queue.release_large_buffers()?;
        let held = if self.memory().budget().is_some() { self.state_bytes() } else { 0 };
        Ok(if self.reservation.try_resize(held) { Progress::Done } else { Progress::Needs(held) })
    }

    fn step(&mut self, rows: usize) -> Result<()> {
        let batch_bytes = self.memory().result_batch_bytes();
        let Some(evaluator) = &mut self.evaluator else { return Ok(()) };
        let had_backlog = evaluator.has_backlog();
        if !had_backlog {
            evaluator.advance(rows, batch_bytes, self.is_end)?;
        }
        // A window that is ahead of the others would only pile up results.
        let holds_up =
            |buffer: &WindowBuffer| buffer.has_backlog() && self.queue.waits_for(buffer.windows[0]);
        let any_holds_up = had_backlog && evaluator.buffers().iter().any(holds_up);
        let is_due = |buffer: &WindowBuffer| {
            if any_holds_up { holds_up(buffer) } else { buffer.has_backlog() }
        };
        let due = evaluator.buffers().iter().enumerate().filter(|(_, buffer)| is_due(buffer));
        let column_bytes = batch_bytes / self.level.stages.windows.len();
        for buffer in Vec::from_iter(due.map(|(position, _)| position)) {
            for (window, result) in evaluator.evaluate(buffer, column_bytes)? {
                self.queue.push_result(window, result);
            }
        }
        let is_last = self.is_end && evaluator.pending_rows() == 0;
        if !is_last {
            evaluator.evict()?;
        } else if evaluator.buffers().iter().all(|buffer| buffer.waiting_rows() == 0) {
            self.evaluator = None;
        }
        self.queue.assemble()
    }

    /// Each window's position, with what it keeps besides the rows that wait.
    fn bytes_by_window(&self) -> Vec<(usize, usize)> {
        let is_plain = |operand: &Operand| {
            operand.index().is_some_and(|index| {
                *self.level.schema.field(index).data_type() == operand.data_type
            })
        };
        self.evaluator.iter().flat_map(|evaluator| evaluator.bytes_by_window(&is_plain)).collect()
    }

    fn state_bytes(&self) -> usize {
        self.bytes_by_window().into_iter().map(|(_, bytes)| bytes).sum()
    }

    /// Names the window that holds the most, with the rows that wait for it. After the last row none
    /// holds anything, so it names the first.
    fn refusal(&self, bytes: usize) -> Error {
        let advice = if 2 * self.queue.finished.own_bytes() > self.reservation.total_with(bytes) {
            "take the finished batches before pushing more"
        } else {
            "a batch, and the rows of one frame or one peer group, must fit in memory"
        };
        let waiting = self.queue.inputs.own_bytes();
        let holds = |&(window, bytes): &(usize, usize)| {
            (bytes + if self.queue.waits_for(window) { waiting } else { 0 }, Reverse(window))
        };
        let (window, _) = self.bytes_by_window().into_iter().max_by_key(holds).unwrap_or_default();
        self.level.stages.with_window_name(window, self.reservation.refusal(bytes, advice))
    }

    /// If the rows that wait begin with a whole partition: keys by which all windows are grouped,
    /// so that those rows can start over as a group that spills.
    fn restart_keys(&self) -> Option<Vec<Operand>> {
        let evaluator = self.evaluator.as_ref()?;
        let windows = &self.level.stages.windows;
        let can_restart = |buffer: &&WindowBuffer| {
            let window = &windows[buffer.windows[0]];
            let is_shared =
                |key| self.level.stages.partitions.iter().all(|stage| stage.keys.contains(key));
            waits_for_partition_end(window)
                && buffer.next_starts_partition()
                && buffer.waiting_rows() + evaluator.pending_rows() == self.queue.inputs.rows()
                && window.keys.partition.iter().all(is_shared)
        };
        let buffer = evaluator.buffers().iter().find(can_restart)?;
        Some(windows[buffer.windows[0]].keys.partition.clone())
    }
}

impl Operator for Sorted {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.push_checked(batch, &[])
    }

    fn push_checked(&mut self, batch: RecordBatch, starts: &[CheckedStarts]) -> Result<()> {
        if let Some(grouped) = &mut self.fallback {
            return grouped.push(batch);
        }
        let evaluator = self.evaluator.as_mut().expect("the input hasn't ended");
        evaluator.push(batch.clone());
        evaluator.add_starts(starts);
        let pending_rows = evaluator.pending_rows();
        self.queue.inputs.push_back(batch);
        // Rows that wait share the threads with those that are pushed after them.
        let can_wait = pending_rows < MAX_PENDING_ROWS
            && self.reservation.try_resize(self.step_bytes(pending_rows));
        if can_wait { Ok(()) } else { self.catch_up() }
    }

    fn finish(&mut self) -> Result<()> {
        self.is_end = true;
        match &mut self.fallback {
            Some(grouped) => grouped.finish(),
            None => self.catch_up(),
        }
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if self.queue.finished.rows() == 0 && self.evaluator.is_some() {
            self.catch_up()?;
        }
        match (self.queue.finished.take(usize::MAX), &mut self.fallback) {
            (None, Some(grouped)) => grouped.next_batch(),
            (batch, _) => Ok(batch),
        }
    }

    fn spill(&mut self) -> Result<()> {
        // A partition that has ended would be evaluated at once, which may take more than the stream has.
        let is_idle =
            self.evaluator.as_ref().is_some_and(|it| it.pending_rows() == 0 && !it.has_backlog());
        let is_open = |keys: &Vec<Operand>| !self.is_end && (is_idle || keys.is_empty());
        if self.queue.inputs.own_bytes() >= min_bytes_to_spill(&self.level.options)
            && let Some(partition) = self.restart_keys().filter(is_open)
        {
            self.fall_back(partition)?;
        }
        self.fallback.as_mut().map_or(Ok(()), Grouped::spill)
    }

    fn metrics(&self) -> Metrics {
        let own = Metrics {
            retained_rows: self.queue.inputs.rows(),
            retained_bytes: self.state_bytes(),
            ..Metrics::default()
        };
        own.plus(self.fallback.as_ref().map(Grouped::metrics).unwrap_or_default())
    }
}
