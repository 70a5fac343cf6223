//! The last rows of a sorted stream, as far back as some windows need them.

use std::ops::Range;

use arrow_array::ArrayRef;

use crate::columns::fit::Fit;
use crate::eval::{self, Evaluation};
use crate::frames::{Boundaries, FrameResolver, Frames};
use crate::functions;
use crate::spec::catalog::Family;
use crate::spec::{CheckedBound, CheckedWindow, Operand, Options, Result};

/// Its windows have the same keys and frame, and share each block's frames.
pub struct WindowBuffer {
    /// The windows' positions in the plan.
    pub windows: Vec<usize>,
    pub boundaries: Boundaries,
    pub resolver: FrameResolver,
    pub calls: Vec<Evaluation>,
    /// The held rows that have their results.
    done: usize,
    /// The held rows whose results are final.
    ready: usize,
    /// How many rows' results are likely to fit in one piece.
    rows_at_once: usize,
    /// The leading rows that were retained from evicted history, such as the best row so far.
    retained: usize,
}

/// Whether a window may share a buffer. One that reaches back without a bound may keep rows of its
/// own choice in place of the evicted ones, which another would take for real. So may a
/// time-weighted average, which needs the last value before its frame.
fn can_share(window: &CheckedWindow) -> bool {
    window.call.uses_frame()
        && window.frame.start != CheckedBound::Unbounded
        && window.call.family() != Some(Family::TimeWeightedAvg)
}

/// Groups windows that have the same keys and frame into those that can share a buffer.
pub fn buffer_groups(all: &[CheckedWindow], windows: &[usize]) -> Vec<Vec<usize>> {
    let (sharing, alone): (Vec<_>, Vec<_>) = windows.iter().partition(|&&it| can_share(&all[it]));
    let groups = alone.into_iter().map(|window| vec![window]).chain([sharing]);
    groups.filter(|group| !group.is_empty()).collect()
}

impl WindowBuffer {
    pub fn new(all: &[CheckedWindow], windows: Vec<usize>, options: &Options) -> Result<Self> {
        let calls = windows.iter().map(|&index| functions::for_window(&all[index], options));
        let calls = calls.collect::<Result<_>>()?;
        let resolver = FrameResolver::new(&all[windows[0]].frame, options)?;
        Ok(Self { windows, ..Self::of_calls(calls, resolver, 0, 0) })
    }

    /// One whose first rows to be appended are done already, and begin with some that were retained.
    pub fn of_calls(
        calls: Vec<Evaluation>,
        resolver: FrameResolver,
        done: usize,
        retained: usize,
    ) -> Self {
        Self {
            windows: Vec::new(),
            boundaries: Boundaries::default(),
            resolver,
            calls,
            done,
            ready: done,
            rows_at_once: usize::MAX,
            retained,
        }
    }

    /// Takes the rows before `end` as final, for a caller that knows more than the rows tell.
    pub fn set_ready(&mut self, end: usize) {
        self.ready = end;
    }

    /// Finds the rows whose results no later row can change, which at the input's end are all.
    pub fn find_ready(&mut self, is_end: bool) {
        let len = self.boundaries.len();
        if is_end || len == 0 {
            self.ready = len;
            return;
        }
        let open = self.boundaries.partitions.last_one(len - 1).max(self.done);
        let framed = self.resolver.open_frames(&self.boundaries, None).first_incomplete(open..len);
        let frames = Frames::new(&self.boundaries, &self.resolver);
        self.ready =
            self.calls.iter().fold(framed, |end, call| call.first_incomplete(frames, open..end));
    }

    /// Whether the first row without a result starts a partition, or there is no row yet.
    pub fn next_starts_partition(&self) -> bool {
        self.boundaries.len() == 0 || self.boundaries.partitions.bits().get(self.done)
    }

    /// Whether rows are ready, but have no results yet.
    pub fn has_backlog(&self) -> bool {
        self.done < self.ready
    }

    /// The rows of the last partition that it holds without results.
    pub fn waiting_rows(&self) -> usize {
        self.boundaries.len() - self.done
    }

    /// Each window's results for the next rows that are ready: as many as fit `max_bytes`, or one.
    pub fn evaluate(&mut self, max_bytes: usize) -> Vec<Result<ArrayRef>> {
        let frames = Frames::new(&self.boundaries, &self.resolver);
        loop {
            let rows = self.done..self.ready.min(self.done.saturating_add(self.rows_at_once));
            let room = if rows.len() > 1 { max_bytes } else { usize::MAX };
            let results = eval::evaluate(&mut self.calls, frames, rows.clone(), room);
            let excess = results.iter().find_map(|result| match result {
                Ok(Fit::TooLarge(excess)) => Some(excess),
                Ok(Fit::Fits(_)) | Err(_) => None,
            });
            if let Some(excess) = excess.filter(|_| rows.len() > 1) {
                self.rows_at_once = excess.rows_that_fit(rows.len());
                continue;
            }
            self.done = rows.end;
            // Later rows may be smaller.
            self.rows_at_once = self.rows_at_once.saturating_add(self.rows_at_once.div_ceil(8));
            return results.into_iter().map(|result| result?.or_refuse()).collect();
        }
    }

    /// Takes all rows of the last partition but one as done, without results, and gives how many.
    /// For windows that give each row of a partition the same result.
    pub fn skip_open_partition(&mut self) -> usize {
        let skipped = self.waiting_rows().saturating_sub(1);
        self.done += skipped;
        self.ready = self.done;
        skipped
    }

    /// Drops the rows that nothing can reach, once they are as many as those that must stay.
    /// Between two such moves, row numbers and all that kernels built on them stay valid, and so
    /// copying and rebuilding cost O(1) a row at any frame width.
    ///
    /// Returns the rows that are left if it has dropped any, and the last range of those is all
    /// that weren't retained.
    pub fn evict(&mut self) -> Result<Option<Vec<Range<usize>>>> {
        debug_assert!(!self.has_backlog());
        let len = self.boundaries.len();
        let frames = Frames::new(&self.boundaries, &self.resolver);
        let next = self.done.min(len - 1);
        let partition_start = self.boundaries.partitions.last_one(next);
        let by_frames = self.resolver.open_frames(&self.boundaries, None).first_needed(next);
        let by_calls = self.calls.iter().map(|call| call.first_needed(frames, next));
        let needed = by_calls.fold(by_frames, usize::min);
        let cut = needed.clamp(partition_start, next);
        let retained = if partition_start == 0 { self.retained } else { 0 };
        if cut < 2 * retained + (len - cut) {
            self.calls.iter_mut().for_each(Evaluation::own_rows);
            return Ok(None);
        }
        let mut kept = Vec::new();
        for call in &mut self.calls {
            let own = call.evict(frames, partition_start..cut)?;
            debug_assert!(kept.is_empty() || kept == own, "calls that share rows keep the same");
            kept = own;
        }
        self.resolver.keep(&kept)?;
        self.boundaries.keep(&kept);
        self.retained = self.boundaries.len() - (len - cut);
        self.done = self.done - cut + self.retained;
        self.ready = self.done;
        Ok(Some(kept))
    }

    /// The bytes that it holds for one of its calls. The first has those that all share. Rows
    /// without results aren't counted in the columns that `is_held_elsewhere`.
    pub fn bytes_of_call(
        &self,
        call: usize,
        is_held_elsewhere: &dyn Fn(&Operand) -> bool,
    ) -> usize {
        let shared = if call == 0 { self.boundaries.bytes() + self.resolver.bytes() } else { 0 };
        shared + self.calls[call].bytes(self.done, is_held_elsewhere)
    }
}
