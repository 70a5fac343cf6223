//! The frames of one block of rows.

use std::ops::Range;

use super::joined_bounds::JoinScratch;
use super::rule::FrameScratch;
use crate::kernels::run::{Edge, Run, forward_prefix, rising_prefix};
use crate::kernels::slide::Piece;
use crate::runtime::schedule::scratch_slice;
use crate::runtime::simd::vectorized;

/// Scratch that a task reuses from block to block.
#[derive(Default)]
pub struct Block {
    /// The frames as vectors of start and end row numbers. There is one piece, or the two or three
    /// that remain of each frame after EXCLUDE.
    pub pieces: Vec<Piece>,
    /// If not empty, replaces `pieces`: runs of rows whose bounds are fixed or advance by one.
    pub(super) runs: Vec<Run<'static>>,
    /// If set, replaces the single piece's ends, which are consecutive and begin at this value.
    pub(super) first_end: Option<usize>,
    /// If not empty, the single piece has one frame per peer group or partition instead of one per
    /// row. Holds the first row of each such group, then the end of the last.
    pub(super) groups: Vec<u32>,
    rows: Range<usize>,
    /// The last partition for which runs were built. Cached, since the next block probably starts
    /// in it.
    pub(super) partition: Range<usize>,
    /// Whether both frame bounds are guaranteed to be non-decreasing.
    pub moves_forward: bool,
    pub(super) scratch: FrameScratch,
    pub(super) join_scratch: JoinScratch,
}

impl Block {
    pub(super) fn start_over(&mut self, rows: Range<usize>) {
        self.pieces.resize_with(self.pieces.len().max(1), Default::default);
        self.runs.clear();
        self.groups.clear();
        self.first_end = None;
        self.rows = rows;
    }

    pub fn runs(&self) -> &[Run<'static>] {
        &self.runs
    }

    pub fn piece_count(&self) -> usize {
        if self.runs.is_empty() { self.pieces.len() } else { 1 }
    }

    pub fn frame_count(&self) -> usize {
        self.groups.len().checked_sub(1).unwrap_or(self.rows.len())
    }

    /// The frames that these of the block's rows use. Their ends must be those of partitions.
    #[inline(never)]
    pub fn frames_of(&self, places: Range<usize>) -> Range<usize> {
        let frames_before = |place: usize| match &self.groups[..] {
            [starts @ .., _] if place > 0 => {
                starts.partition_point(|&start| (start as usize) < self.rows.start + place)
            }
            _ => place,
        };
        frames_before(places.start)..frames_before(places.end)
    }

    /// Expands one result per frame to one result per row, where groups of rows share a frame.
    pub fn spread<'a, T: Clone>(&self, answers: &'a [T], scratch: &'a mut Vec<T>) -> &'a [T] {
        let Some(ends) = self.groups.get(1..) else { return answers };
        let rows = &self.rows;
        let out = scratch_slice(scratch, self.rows.len() + 16, answers[0].clone());
        vectorized!(only_if size_of::<T>() <= 32 => {
            match rows.len() / answers.len() {
                _ if const { size_of::<T>() > 8 } => repeat::<T, 1>(answers, ends, rows, out),
                ..5 => repeat::<T, 8>(answers, ends, rows, out),
                _ => repeat::<T, 16>(answers, ends, rows, out),
            }
            &out[..rows.len()]
        })
    }

    /// Visits one piece as runs, each with the positions of its frames in the block. With
    /// `forward_only`, index vectors are split wherever a bound decreases.
    pub fn for_each_run(
        &self,
        piece: usize,
        forward_only: bool,
        visit: &mut dyn FnMut(Range<usize>, Run),
    ) {
        let mut done = 0;
        for &run in &self.runs {
            visit(done..done + run.len, run);
            done += run.len;
        }
        while done < self.frame_count() {
            let starts = &self.pieces[piece].0[done..];
            let ends = &self.pieces[piece].1;
            let len = match self.first_end {
                _ if !forward_only => starts.len(),
                Some(_) => rising_prefix(starts),
                None => forward_prefix(starts, &ends[done..]),
            };
            let end = match self.first_end {
                Some(first) => Edge::Moving(first + done),
                None => Edge::Listed(&ends[done..done + len]),
            };
            visit(done..done + len, Run { len, start: Edge::Listed(&starts[..len]), end });
            done += len;
        }
    }

    /// Appends the runs for `rows`, which must lie in `self.partition`. Their frame bounds are at
    /// the constant row offsets `start_count` and `end_count`.
    pub(super) fn push_runs(&mut self, rows: Range<usize>, start_count: i64, end_count: i64) {
        let partition = self.partition.clone();
        // An edge, and the row at which it starts or stops being clipped.
        let edge = |row: usize, count: i64| match row as i64 + count {
            at if at < partition.start as i64 => {
                (Edge::Fixed(partition.start), partition.start as i64 - count)
            }
            at if at < partition.end as i64 => {
                (Edge::Moving(at as usize), partition.end as i64 + 1 - count)
            }
            _ => (Edge::Fixed(partition.end), i64::MAX),
        };
        let mut row = rows.start;
        while row < rows.end {
            let (start, start_until) = edge(row, start_count);
            let (end, end_until) = edge(row, end_count);
            let until = start_until.min(end_until).min(rows.end as i64) as usize;
            self.runs.push(Run { len: until - row, start, end });
            row = until;
        }
    }
}

/// Run-end decodes `values` into `out`. A run of up to `SHORT` rows always writes `SHORT` copies,
/// so that short runs all take the same branch; the next run overwrites the excess.
#[inline(always)]
fn repeat<T: Clone, const SHORT: usize>(
    values: &[T],
    ends: &[u32],
    rows: &Range<usize>,
    out: &mut [T],
) {
    let mut start = 0;
    let first = rows.start;
    let len = rows.len();
    for (value, &end) in values.iter().zip(ends) {
        let end = len.min(end as usize - first);
        if end - start <= SHORT {
            out[start..][..SHORT].fill(value.clone());
        } else {
            out[start..end].fill(value.clone());
        }
        start = end;
    }
}
