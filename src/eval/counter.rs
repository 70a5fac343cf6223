//! Counts each frame's non-null, unfiltered rows as a difference of two prefix counts of the mask.

use std::ops::Range;

use super::context::EvalContext;
use crate::frames::Block;
use crate::kernels::bitmap::Mask;
use crate::kernels::keyed::KeyedColumn;
use crate::kernels::run::{Edge, OffsetSlice, Run};
use crate::runtime::schedule::scratch_slice;
use crate::runtime::simd::vectorized;

#[derive(Clone, Default)]
pub struct FrameCounter {
    /// For each key, the number of its evicted rows that were neither null nor filtered.
    pub carried: KeyedColumn<u64>,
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
        &self,
        context: EvalContext,
        rows: &Range<usize>,
        block: &Block,
        scratch: &'a mut CountScratch,
    ) -> &'a [u64] {
        let carried = |key| *self.carried.get(key);
        count_values(context, rows, block, (!self.carried.is_blank()).then_some(&carried), scratch)
    }

    /// Carries the count of evicted rows forward, if frames start at UNBOUNDED PRECEDING. The rows that
    /// are retained are still counted through the mask.
    pub fn evict(
        &mut self,
        context: EvalContext,
        history: Range<usize>,
        retained: &[Range<usize>],
    ) {
        if context.frames.starts_unbounded() {
            let earlier = context.key_at(history.start).map_or(0, |key| *self.carried.get(key));
            let staying: u64 = retained.iter().map(|rows| values_in(context, rows)).sum();
            let count = earlier + values_in(context, &history) - staying;
            self.carried.set(context.key_for(&history), count);
        }
    }
}

/// The number of `rows` that are neither null nor filtered.
pub fn values_in(context: EvalContext, rows: &Range<usize>) -> u64 {
    let mask = &context.inputs.mask;
    (mask.rank(rows.end) - mask.rank(rows.start)) as u64
}

/// As [`FrameCounter::count`]. `carried` gives a key's count of evicted rows.
pub fn count_values<'a>(
    context: EvalContext,
    rows: &Range<usize>,
    block: &Block,
    carried: Option<&dyn Fn(u32) -> u64>,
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
    if let Some(carried) = carried {
        for (places, key) in context.carried_parts(rows.clone()) {
            let Some(earlier) = key.map(carried) else { continue };
            counts[block.frames_of(places)].iter_mut().for_each(|count| *count += earlier);
        }
    }
    block.spread(counts, &mut scratch.by_row)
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
