//! Streams sorted input, in steps that fit the budget.

use arrow_array::RecordBatch;

use super::account::Account;
use super::grouped;
use super::plan::Plan;
use super::queue::Queue;
use super::sorted::Sorted;
use super::window_buffer::WindowBuffer;
use crate::functions::NeedsPartitionSize;
use crate::spec::{CheckedBound, CheckedWindow, Error, Operand, Result};

/// Rows are evaluated once this many wait, even if nobody has asked for them.
const MAX_PENDING_ROWS: usize = 1 << 20;

pub struct SortedStream {
    /// Absent once every row has its results.
    sorted: Option<Sorted>,
    pub queue: Queue,
    is_end: bool,
    has_varying_results: bool,
}

/// How far a stream got.
pub enum Progress {
    /// As far as it should for now.
    Done,
    /// Its next step needs so many more bytes than it holds, which it can't have.
    Needs(usize),
}

impl SortedStream {
    pub fn new(plan: &Plan) -> Result<Self> {
        Ok(Self {
            sorted: Some(Sorted::new(&plan.windows, &plan.options)?),
            queue: Queue::new(plan.ranked_output_schema(), plan.windows.len()),
            is_end: false,
            has_varying_results: plan
                .fields()
                .iter()
                .any(|field| !field.data_type().is_primitive()),
        })
    }

    /// Says whether the rows can wait to be evaluated.
    pub fn push(&mut self, batch: RecordBatch, plan: &Plan, account: &mut Account) -> bool {
        let Some(sorted) = &mut self.sorted else { return true };
        sorted.push(batch.clone());
        self.queue.inputs.push(batch, &mut account.ledger);
        sorted.pending_rows < MAX_PENDING_ROWS
            && self.reserve_for(usize::MAX, plan, account).is_ok()
    }

    pub fn end(&mut self) {
        self.is_end = true;
    }

    /// Reserves for a step over so many pending rows, or gives the bytes that it lacks.
    fn reserve_for(&self, rows: usize, plan: &Plan, account: &mut Account) -> Result<(), usize> {
        let Some(sorted) = self.sorted.as_ref().filter(|_| account.budget.is_some()) else {
            return Ok(());
        };
        let rows = rows.min(sorted.pending_rows);
        let pieces = if self.has_varying_results { 2 * account.piece_bytes() } else { 0 };
        let more =
            self.bytes(plan) + sorted.work_bytes(rows) + account.scratch_bytes(rows) + pieces;
        if account.reserve(more) { Ok(()) } else { Err(more) }
    }

    /// Evaluates the rows that are ready. If their results must come in pieces, it stops once there
    /// are finished rows to take.
    pub fn catch_up(&mut self, plan: &Plan, account: &mut Account) -> Result<Progress> {
        let mut is_first_step = true;
        while let Some(sorted) = &self.sorted {
            let is_idle = !sorted.has_backlog() && sorted.pending_rows == 0;
            if (is_idle && !self.is_end) || (!is_first_step && self.queue.finished.rows() > 0) {
                break;
            }
            is_first_step = false;
            let mut rows = if sorted.has_backlog() { 0 } else { sorted.pending_rows };
            while let Err(more) = self.reserve_for(rows, plan, account) {
                if rows <= plan.options.block_rows {
                    // Finished rows make room once they are taken.
                    let can_wait =
                        self.queue.finished.rows() > 0 && account.reserve(self.bytes(plan));
                    return Ok(if can_wait { Progress::Done } else { Progress::Needs(more) });
                }
                rows /= 2;
            }
            self.step(rows, plan, account)?;
        }
        self.queue.release_large_buffers(&mut account.ledger)?;
        let held = if account.budget.is_some() { self.bytes(plan) } else { 0 };
        Ok(if account.reserve(held) { Progress::Done } else { Progress::Needs(held) })
    }

    fn step(&mut self, rows: usize, plan: &Plan, account: &mut Account) -> Result<()> {
        let Some(sorted) = &mut self.sorted else { return Ok(()) };
        let max_bytes = account.piece_bytes() / plan.windows.len().max(1);
        let had_backlog = sorted.has_backlog();
        if !had_backlog {
            sorted.advance(rows, account.piece_bytes(), self.is_end)?;
        }
        // A window that is ahead of the others would only pile up results.
        let holds_up = |sorted: &Sorted, buffer: usize| {
            sorted.buffers[buffer].has_backlog()
                && self.queue.waits_for(sorted.buffers[buffer].windows[0])
        };
        let any_holds_up =
            had_backlog && (0..sorted.buffers.len()).any(|buffer| holds_up(sorted, buffer));
        let is_due = |&buffer: &usize| {
            if any_holds_up {
                holds_up(sorted, buffer)
            } else {
                sorted.buffers[buffer].has_backlog()
            }
        };
        for buffer in Vec::from_iter((0..sorted.buffers.len()).filter(is_due)) {
            for (window, result) in sorted.evaluate(buffer, max_bytes)? {
                self.queue.push_result(window, result, &mut account.ledger);
            }
        }
        let is_last = self.is_end && sorted.pending_rows == 0;
        if !is_last {
            sorted.evict()?;
        } else if sorted.buffers.iter().all(|buffer| buffer.waiting_rows() == 0) {
            self.sorted = None;
        }
        self.queue.assemble(&mut account.ledger)
    }

    /// Each window's position, with what it keeps besides the rows that wait.
    fn bytes_by_window(&self, plan: &Plan) -> Vec<(usize, usize)> {
        let is_plain = |operand: &Operand| {
            operand
                .index()
                .is_some_and(|index| *plan.schema.field(index).data_type() == operand.data_type)
        };
        self.sorted.iter().flat_map(|sorted| sorted.bytes_by_window(&is_plain)).collect()
    }

    pub fn bytes(&self, plan: &Plan) -> usize {
        self.bytes_by_window(plan).into_iter().map(|(_, bytes)| bytes).sum()
    }

    /// Names the window that holds the most, with the rows that wait for it. After the last row none
    /// holds anything, so it names the first.
    pub fn blame(&self, error: Error, plan: &Plan, account: &Account) -> Error {
        let share = |&(window, bytes): &(usize, usize)| {
            (
                bytes + usize::from(self.queue.waits_for(window)) * account.ledger.waiting(),
                std::cmp::Reverse(window),
            )
        };
        match self.bytes_by_window(plan).into_iter().max_by_key(share) {
            Some((window, _)) => error.in_window(&plan.windows[window].name),
            None => grouped::blame(error, plan),
        }
    }

    /// If the rows that wait begin with a whole partition: keys by which all windows are grouped,
    /// so that those rows can start over as a group that spills.
    pub fn restart_keys(&self, plan: &Plan) -> Option<Vec<Operand>> {
        let sorted = self.sorted.as_ref()?;
        let waits_for_end = |window: &CheckedWindow| {
            NeedsPartitionSize::of(&window.call).is_some()
                || (window.call.uses_frame() && window.frame.end == CheckedBound::Unbounded)
        };
        let can_restart = |buffer: &&WindowBuffer| {
            let window = &plan.windows[buffer.windows[0]];
            let keys = &window.keys.partition;
            waits_for_end(window)
                && buffer.next_starts_partition()
                && buffer.waiting_rows() + sorted.pending_rows == self.queue.inputs.rows()
                && plan
                    .windows
                    .iter()
                    .all(|other| keys.iter().all(|key| other.keys.partition.contains(key)))
        };
        sorted
            .buffers
            .iter()
            .find(can_restart)
            .map(|buffer| plan.windows[buffer.windows[0]].keys.partition.clone())
    }

    /// Copies the waiting rows that keep far more memory alive than they take.
    pub fn unpin(&mut self, account: &mut Account) -> Result<()> {
        self.queue.inputs.unpin(&mut account.ledger)?;
        if let Some(sorted) = &mut self.sorted {
            sorted.replace_pending(self.queue.inputs.batches());
        }
        Ok(())
    }
}
