//! first_value, last_value and nth_value.

use std::ops::Range;

use arrow_array::ArrayRef;

use super::answers::{Answers, Emit};
use super::inputs::{Counts, Inputs};
use super::{Evaluator, View};
use crate::columns::stored::NO_ROW;
use crate::frames::Block;
use crate::kernels::bitmap::{Bitmap, Mask};
use crate::kernels::pace::room;
use crate::kernels::run::Edge;
use crate::kernels::simd::vectorized;
use crate::spec::{CheckedCall, Function, Result};

pub fn evaluator(
    function: Function,
    call: &CheckedCall,
    inputs: &mut Inputs,
) -> Result<Box<dyn Evaluator>> {
    inputs.add_values(&call.args[0], &call.result_type, call.ignore_nulls);
    let n = call
        .args
        .get(1)
        .map_or(Ok(Counts::Constant(Some(1))), |n| inputs.add_counts(n, function))?;
    Ok(Box::new(Nth { n, from_last: call.from_last || function == Function::LastValue }))
}

#[derive(Clone, Copy)]
struct Nth {
    n: Counts,
    from_last: bool,
}

/// Replaces the rows in a block's index vectors by their ranks among the rows that count.
pub fn rank_pieces(mask: &Mask, block: &mut Block) {
    let mut scratch = Vec::new();
    for (starts, ends) in &mut block.pieces {
        mask.rank_each(starts, &mut scratch);
        mask.rank_each(ends, &mut scratch);
    }
}

/// The rows that have these ranks, with neighbors joined.
pub fn rows_with_ranks(mask: &Mask, ranks: Range<usize>) -> Vec<Range<usize>> {
    let rows = mask.rows(ranks);
    rows.chunk_by(|a, b| a + 1 == *b)
        .map(|run| run[0] as usize..run[0] as usize + run.len())
        .collect()
}

impl Nth {
    /// The rows that count, if the last of them is wanted.
    fn fills_forward(self, view: View<'_>) -> Option<&Bitmap> {
        let wants_last = self.from_last && matches!(self.n, Counts::Constant(Some(1)));
        view.inputs.mask.bitmap().filter(|_| wants_last && !view.frames.excludes())
    }

    /// Finds the rank of each frame's nth value. `remaining` starts as n, and ends as scratch.
    fn find(self, block: &Block, remaining: &mut [u32], found: &mut [u32]) {
        found.fill(NO_ROW);
        let count = block.pieces.len();
        for piece in (0..count).map(|piece| if self.from_last { count - 1 - piece } else { piece })
        {
            let (starts, ends) = &block.pieces[piece];
            let rows = found.iter_mut().zip(remaining.iter_mut()).zip(starts.iter().zip(ends));
            vectorized!(rows.for_each(|((found, n), (&start, &end))| {
                let rank = if self.from_last {
                    end.wrapping_sub(*n)
                } else {
                    start.wrapping_add(*n).wrapping_sub(1)
                };
                *found = (*found).min(if n.wrapping_sub(1) < end - start { rank } else { NO_ROW });
                *n = n.saturating_sub(end - start);
            }));
        }
    }
}

/// Finds the last rows that count without rank and select, if frames end one after another.
fn fill_forward(
    valid: &Bitmap,
    block: &Block,
    [found, scratch]: [&mut Vec<u32>; 2],
    emit: &mut Emit<u32>,
) -> Option<Result<()>> {
    let mut can = true;
    block.for_each_run(0, false, |_, run| {
        can &= run.end.at(0) > 0
            && (matches!(run.end, Edge::Moving(_))
                || (run.len == 1 && matches!(run.end, Edge::Fixed(_))))
    });
    let mut outcome = can.then_some(Ok(()))?;
    block.for_each_run(0, false, |_, run| {
        valid.segment_starts(run.end.at(0) - 1..run.end.at(run.len - 1), found);
        // Before the first row that counts, row 0 is found, which then doesn't count.
        let least = u32::from(!valid.bits().get(0));
        let pairs = found.iter_mut().zip(run.start.listed(run.len, scratch));
        vectorized!(pairs.for_each(|(row, &start)| {
            // The difference is negative, and so all ones, for a row before the frame.
            *row |= (row.wrapping_sub(start.max(least)) as i32 >> 31) as u32
        }));
        if outcome.is_ok() {
            outcome = emit(found, None);
        }
    });
    Some(outcome)
}

impl Evaluator for Nth {
    fn evaluate(&mut self, view: View, rows: Range<usize>) -> Result<ArrayRef> {
        let (pace, nth, mask) = (view.pace(), *self, &view.inputs.mask);
        // A null n becomes 0, which no value has.
        let n_of =
            move |row| view.inputs.counts(nth.n)(row).map_or(0, |n| n.min(u32::MAX.into()) as u32);
        let answers = Answers::new(pace, pace.tasks(rows), move |task, emit| {
            let (mut block, [mut remaining, mut found, mut scratch]) =
                (Block::default(), Default::default());
            pace.blocks(task).try_for_each(|rows| {
                if let Some(valid) = nth.fills_forward(view) {
                    view.frames.fill_runs(rows.clone(), &mut block);
                    if let Some(done) =
                        fill_forward(valid, &block, [&mut found, &mut scratch], emit)
                    {
                        return done;
                    }
                }
                view.frames.fill(rows.clone(), &mut block);
                rank_pieces(mask, &mut block);
                let (remaining, found) =
                    (room(&mut remaining, rows.len(), || 0), room(&mut found, rows.len(), || 0));
                match nth.n {
                    Counts::Constant(_) => remaining.fill(n_of(rows.start)),
                    Counts::Column(_) => {
                        remaining.iter_mut().zip(rows).for_each(|(n, row)| *n = n_of(row))
                    }
                }
                nth.find(&block, remaining, found);
                mask.select_each(found, &mut scratch);
                emit(found, None)
            })
        });
        let values = view.inputs.column(0);
        if view.call.ignore_nulls { answers.pick_valid(values) } else { answers.pick(values, None) }
    }

    fn first_needed(&self, view: View, row: usize) -> usize {
        if let Counts::Column(_) = self.n { view.whole_history(row) } else { row }
    }

    /// The history's first or last n values stand in for it.
    fn retire(&mut self, view: View, history: Range<usize>) -> Vec<Range<usize>> {
        let (Counts::Constant(Some(n)), true) = (self.n, view.frames.starts_unbounded()) else {
            return Vec::new();
        };
        let mask = &view.inputs.mask;
        let (first, end) = (mask.rank(history.start), mask.rank(history.end));
        let kept = n.min((end - first) as i64) as usize;
        rows_with_ranks(mask, if self.from_last { end - kept..end } else { first..first + kept })
    }
}
