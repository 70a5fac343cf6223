//! count, which every other fold also needs: a difference of ranks in the mask.

use std::ops::Range;

use arrow_array::ArrayRef;

use super::{Evaluator, View};
use crate::columns::output;
use crate::frames::Block;
use crate::kernels::bitmap::Mask;
use crate::kernels::pace::room;
use crate::kernels::run::{Edge, Run};
use crate::kernels::simd::vectorized;
use crate::spec::Result;

#[derive(Clone, Copy, Default)]
pub struct Counter {
    /// The values of the first partition that were retired.
    pub carried: u64,
}

#[derive(Default)]
pub struct CountScratch {
    ranks: [Vec<u32>; 3],
    counts: Vec<u64>,
    by_row: Vec<u64>,
}

impl Counter {
    /// The values in each frame of a block.
    pub fn count<'a>(
        self,
        view: View,
        rows: &Range<usize>,
        block: &Block,
        scratch: &'a mut CountScratch,
    ) -> &'a [u64] {
        let counts = room(&mut scratch.counts, block.frame_count(), || 0);
        let mask = &view.inputs.mask;
        for piece in 0..block.piece_count() {
            block.for_each_run(piece, false, |places, run| {
                let (out, [starts, ends, table]) = (&mut counts[places], &mut scratch.ranks);
                // The two edges of narrow frames pass the same rows, and so share their ranks.
                if mask.bitmap().is_some()
                    && piece == 0
                    && (block.moves_forward || matches!(run.start, Edge::Moving(_)))
                    && !matches!(run.start, Edge::Fixed(_))
                    && !matches!(run.end, Edge::Fixed(_))
                    && let span = run.span()
                    && span.len() <= 2 * run.len
                {
                    mask.ranks(span.start..span.end + 1, table);
                    let ranks = (&table[..], span.start);
                    return vectorized!(run.join(ranks, ranks, out, |a, b| u64::from(b - a)));
                }
                let (starts, ends) = (
                    ranks(mask, run, run.start, starts, table),
                    ranks(mask, run, run.end, ends, table),
                );
                let kept = if piece == 0 { 0 } else { u64::MAX };
                vectorized!({
                    for (count, (start, end)) in out.iter_mut().zip(starts.iter().zip(ends)) {
                        *count = (*count & kept) + u64::from(end - start);
                    }
                });
            });
        }
        if self.carried > 0 {
            let continuing = block.frames_of_first(view.continuing(rows));
            counts[..continuing].iter_mut().for_each(|count| *count += self.carried);
        }
        block.spread(counts, &mut scratch.by_row)
    }
}

fn ranks<'a>(
    mask: &Mask,
    run: Run,
    edge: Edge<'a>,
    scratch: &'a mut Vec<u32>,
    table: &mut Vec<u32>,
) -> &'a [u32] {
    match (edge, mask.bitmap()) {
        (Edge::Listed(positions), None) => return positions,
        (Edge::Moving(first), Some(bitmap)) => bitmap.ranks(first..first + run.len, scratch),
        (Edge::Listed(positions), Some(_)) => {
            positions.clone_into(scratch);
            mask.rank_each(scratch, table);
        }
        _ => {
            let edge = if let Edge::Fixed(position) = edge {
                Edge::Fixed(mask.rank(position))
            } else {
                edge
            };
            let out = room(scratch, run.len, || 0);
            vectorized!(edge.list(out));
        }
    }
    &scratch[..run.len]
}

impl Evaluator for Counter {
    fn evaluate(&mut self, view: View, rows: Range<usize>) -> Result<ArrayRef> {
        let (pace, counter) = (view.pace(), *self);
        output::build(pace, &view.call.result_type, &pace.tasks(rows), &|task, writer| {
            let (mut block, mut scratch) = (Block::default(), CountScratch::default());
            for rows in pace.blocks(task) {
                view.frames.fill_runs(rows.clone(), &mut block);
                writer.values.copy(counter.count(view, &rows, &block, &mut scratch));
            }
            Ok(())
        })
    }

    fn retire(&mut self, view: View, history: Range<usize>) -> Vec<Range<usize>> {
        if view.frames.starts_unbounded() {
            let values = view.inputs.mask.rank(history.end) - view.inputs.mask.rank(history.start);
            self.carried = if history.start == 0 { self.carried } else { 0 } + values as u64;
        }
        Vec::new()
    }
}
