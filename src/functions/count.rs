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
        let counts = room(&mut scratch.counts, rows.len(), || 0);
        for piece in 0..block.piece_count() {
            block.for_each_run(piece, false, |places, run| {
                let (out, [starts, ends, table]) = (&mut counts[places], &mut scratch.ranks);
                let (starts, ends) = (
                    ranks(&view.inputs.mask, run, run.start, starts, table),
                    ranks(&view.inputs.mask, run, run.end, ends, table),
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
            counts[..view.continuing(rows)].iter_mut().for_each(|count| *count += self.carried);
        }
        counts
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
                writer
                    .values
                    .extend(counter.count(view, &rows, &block, &mut scratch).iter().copied());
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
