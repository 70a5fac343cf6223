//! Counts each frame's non-null, unfiltered rows as a difference of two prefix counts of the mask.

use std::ops::Range;

use super::context::EvalContext;
use crate::frames::Block;
use crate::kernels::bitmap::Mask;
use crate::kernels::run::{Edge, OffsetSlice, Run};
use crate::runtime::schedule::scratch_slice;
use crate::runtime::simd::vectorized;

#[derive(Clone, Copy, Default)]
pub struct FrameCounter {
    /// The number of non-null, unfiltered rows evicted from the first buffered partition.
    pub carried: u64,
}

#[derive(Default)]
pub struct CountScratch {
    ranks: [Vec<u32>; 3],
    counts: Vec<u64>,
    by_row: Vec<u64>,
}

impl FrameCounter {
    /// For each row of a block, the number of non-null, unfiltered rows in its frame.
    pub fn count<'a>(
        self,
        context: EvalContext,
        rows: &Range<usize>,
        block: &Block,
        scratch: &'a mut CountScratch,
    ) -> &'a [u64] {
        let counts = scratch_slice(&mut scratch.counts, block.frame_count(), 0);
        let mask = &context.inputs.mask;
        for piece in 0..block.piece_count() {
            block.for_each_run(piece, false, &mut |places, run| {
                let out = &mut counts[places];
                let [starts, ends, table] = &mut scratch.ranks;
                // The starts and ends of narrow frames cover nearly the same rows, so one table of
                // prefix counts serves both.
                if mask.bitmap().is_some()
                    && piece == 0
                    && (block.moves_forward || matches!(run.start, Edge::Moving(_)))
                    && !matches!(run.start, Edge::Fixed(_))
                    && !matches!(run.end, Edge::Fixed(_))
                    && let span = run.span()
                    && span.len() <= 2 * run.len
                {
                    mask.ranks(span.start..span.end + 1, table);
                    let ranks = || OffsetSlice::new(table, span.start);
                    return vectorized!(run.join(ranks(), ranks(), out, |a, b| u64::from(b - a)));
                }
                let starts = ranks(mask, run, run.start, starts, table);
                let ends = ranks(mask, run, run.end, ends, table);
                let kept = if piece == 0 { 0 } else { u64::MAX };
                vectorized!({
                    for (count, (start, end)) in out.iter_mut().zip(starts.iter().zip(ends)) {
                        *count = (*count & kept) + u64::from(end - start);
                    }
                });
            });
        }
        if self.carried > 0 {
            let continuing = block.frames_of_first(context.continuing(rows));
            counts[..continuing].iter_mut().for_each(|count| *count += self.carried);
        }
        block.spread(counts, &mut scratch.by_row)
    }

    /// Carries the count of evicted rows forward, if frames start at UNBOUNDED PRECEDING.
    pub fn evict(&mut self, context: EvalContext, history: Range<usize>) {
        if context.frames.starts_unbounded() {
            let mask = &context.inputs.mask;
            let earlier = if history.start == 0 { self.carried } else { 0 };
            self.carried = earlier + (mask.rank(history.end) - mask.rank(history.start)) as u64;
        }
    }
}

/// For one bound of each frame, the number of non-null, unfiltered rows before it.
fn ranks<'a>(
    mask: &Mask,
    run: Run,
    edge: Edge<'a>,
    scratch: &'a mut Vec<u32>,
    table: &mut Vec<u32>,
) -> &'a [u32] {
    match (edge, mask.bitmap()) {
        (_, None) => return edge.listed(run.len, scratch),
        (Edge::Fixed(position), Some(bitmap)) => {
            return Edge::Fixed(bitmap.rank(position)).listed(run.len, scratch);
        }
        (Edge::Moving(first), Some(bitmap)) => bitmap.ranks(first..first + run.len, scratch),
        (Edge::Listed(positions), Some(bitmap)) => {
            positions.clone_into(scratch);
            bitmap.rank_each(scratch, table);
        }
    }
    scratch
}
