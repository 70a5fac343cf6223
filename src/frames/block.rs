//! The frames of one block of rows.

use std::ops::Range;

use super::rule::Scratch;
use crate::kernels::run::{Edge, Run, forward_prefix};
use crate::kernels::slide::Piece;

/// Scratch that a task reuses from block to block.
#[derive(Default)]
pub struct Block {
    /// As index vectors: the frames, or the two or three pieces that EXCLUDE leaves of them.
    pub pieces: Vec<Piece>,
    /// In their place, if not empty: the frames as stretches that need only arithmetic.
    pub(super) runs: Vec<Run<'static>>,
    /// Whether it is sure that no edge moves back.
    pub moves_forward: bool,
    pub(super) scratch: Scratch,
}

impl Block {
    pub fn piece_count(&self) -> usize {
        if self.runs.is_empty() { self.pieces.len() } else { 1 }
    }

    /// Visits one piece as runs, each with its rows' places in the block. If asked, index vectors
    /// are cut wherever an edge moves back.
    #[inline(always)]
    pub fn for_each_run(
        &self,
        piece: usize,
        forward_only: bool,
        mut visit: impl FnMut(Range<usize>, Run),
    ) {
        let mut done = 0;
        for &run in &self.runs {
            visit(done..done + run.len, run);
            done += run.len;
        }
        if let Some((starts, ends)) = self.pieces.get(piece).filter(|_| self.runs.is_empty()) {
            while done < starts.len() {
                let (starts, ends) = (&starts[done..], &ends[done..]);
                let len = if forward_only { forward_prefix(starts, ends) } else { starts.len() };
                visit(done..done + len, Run::listed(&starts[..len], &ends[..len]));
                done += len;
            }
        }
    }

    /// Adds the runs of some rows of a partition, whose bounds are `counts` of rows away.
    pub(super) fn push_runs(
        &mut self,
        rows: Range<usize>,
        partition: &Range<usize>,
        counts: (i64, i64),
    ) {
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
            let ((start, start_until), (end, end_until)) =
                (edge(row, counts.0), edge(row, counts.1));
            let until = start_until.min(end_until).min(rows.end as i64) as usize;
            self.runs.push(Run { len: until - row, start, end });
            row = until;
        }
    }
}
