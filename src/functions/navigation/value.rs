//! first_value, last_value and nth_value.

use std::ops::Range;

use crate::columns::buffer::NO_ROW;
use crate::eval::{EvalContext, FillBlock, Inputs, IntegerArg, Kernel, Output, Picker};
use crate::frames::{Block, Motion, RankScratch};
use crate::kernels::bitmap::{Bitmap, Mask};
use crate::kernels::run::Edge;
use crate::kernels::slide::Piece;
use crate::kernels::sort::merge::first_where;
use crate::runtime::schedule::scratch_slice;
use crate::runtime::simd::vectorized;
use crate::spec::catalog::Direction;
use crate::spec::{CheckedCall, Function, Result};

pub fn kernel(
    direction: Direction,
    function: Function,
    call: &CheckedCall,
    inputs: &mut Inputs,
) -> Result<Box<dyn Kernel>> {
    inputs.add_values(&call.args[0], &call.result_type, call.ignore_nulls);
    let n = call
        .args
        .get(1)
        .map_or(Ok(IntegerArg::Constant(Some(1))), |n| inputs.add_counts(n, function))?;
    Ok(Box::new(Nth { n, from_last: call.from_last || direction == Direction::Backward }))
}

#[derive(Clone, Copy)]
struct Nth {
    n: IntegerArg,
    from_last: bool,
}

/// The rows with these ranks in `mask`, with consecutive rows merged into ranges.
pub fn rows_with_ranks(mask: &Mask, ranks: Range<usize>) -> Vec<Range<usize>> {
    let rows = mask.rows(ranks);
    rows.chunk_by(|a, b| a + 1 == *b)
        .map(|run| run[0] as usize..run[0] as usize + run.len())
        .collect()
}

impl Nth {
    /// The bitmap of non-null, unfiltered rows, if the call is a forward fill: it wants the last
    /// such row of a frame without EXCLUDE.
    fn fills_forward(self, context: EvalContext<'_>) -> Option<&Bitmap> {
        let wants_last = self.from_last && matches!(self.n, IntegerArg::Constant(Some(1)));
        context.inputs.mask.bitmap().filter(|_| wants_last && !context.frames.excludes())
    }

    /// Finds the rank of each frame's nth value. `remaining` starts as n, and ends as scratch.
    fn find(self, pieces: &[Piece], remaining: &mut [u32], found: &mut [u32]) {
        found.fill(NO_ROW);
        let count = pieces.len();
        for piece in (0..count).map(|piece| if self.from_last { count - 1 - piece } else { piece })
        {
            let (starts, ends) = &pieces[piece];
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

/// Whether the frame end advances by one row at a time within each run, as [`fill_forward`] needs.
fn ends_in_turn(block: &Block) -> bool {
    let mut all_do = true;
    block.for_each_run(0, false, &mut |_, run| {
        let is_alone = run.len == 1 && matches!(run.end, Edge::Fixed(_));
        all_do &= run.end.at(0) > 0 && (matches!(run.end, Edge::Moving(_)) || is_alone);
    });
    all_do
}

/// Finds each frame's last row that is set in `valid`, without rank and select. Calls `emit` once
/// for each run of frames.
fn fill_forward(
    valid: &Bitmap,
    block: &Block,
    found: &mut Vec<u32>,
    scratch: &mut Vec<u32>,
    mut emit: impl FnMut(&[u32]),
) {
    block.for_each_run(0, false, &mut |_, run| {
        valid.segment_starts(run.end.at(0) - 1..run.end.at(run.len - 1), found);
        // The search returns row 0 if no earlier bit is set, so reject row 0 unless it is valid.
        let least = u32::from(!valid.bits().get(0));
        let pairs = found.iter_mut().zip(run.start.listed(run.len, scratch));
        vectorized!(pairs.for_each(|(row, &start)| {
            // For a row before the frame the difference is negative, and the shift gives NO_ROW.
            *row |= (row.wrapping_sub(start.max(least)) as i32 >> 31) as u32
        }));
        emit(found);
    });
}

fn picker(context: EvalContext<'_>) -> Picker<'_> {
    let picker = Picker::new(context.inputs.column(0));
    if context.call.ignore_nulls { picker.without_nulls() } else { picker }
}

impl Kernel for Nth {
    fn start_task<'a>(&'a self, context: EvalContext<'a>, _: Range<usize>) -> FillBlock<'a> {
        let mask = &context.inputs.mask;
        let picker = picker(context);
        // A null n becomes 0, which matches no row because n counts from 1.
        let n_of = move |row| {
            context.inputs.counts(self.n)(row).map_or(0, |n| n.min(u32::MAX.into()) as u32)
        };
        let mut ranks = RankScratch::default();
        let mut remaining = Vec::new();
        let mut found = Vec::new();
        let mut scratch = Vec::new();
        Box::new(move |block, writer| {
            let rows = block.rows();
            if let Some(valid) = self.fills_forward(context)
                && ends_in_turn(block.compact())
            {
                let emit = |found: &[u32]| picker.write(found, rows.start, writer);
                fill_forward(valid, block.compact(), &mut found, &mut scratch, emit);
                return Ok(());
            }
            let remaining = scratch_slice(&mut remaining, rows.len(), 0);
            let found = scratch_slice(&mut found, rows.len(), 0);
            match self.n {
                IntegerArg::Constant(_) => remaining.fill(n_of(rows.start)),
                IntegerArg::Column(_) => {
                    remaining.iter_mut().zip(rows.clone()).for_each(|(n, row)| *n = n_of(row))
                }
            }
            self.find(block.ranked(mask, &mut ranks), remaining, found);
            mask.select_each(found, &mut scratch);
            picker.write(found, rows.start, writer);
            Ok(())
        })
    }

    fn output<'a>(&self, context: EvalContext<'a>) -> Output<'a> {
        picker(context).output()
    }

    /// A frame's nth value is known once the frame has n, wherever it may end.
    fn first_undecided(&self, context: EvalContext, rows: Range<usize>) -> usize {
        let frames = context.frames;
        let is_plain = !self.from_last && !frames.excludes() && frames.motion == Motion::Forward;
        let (IntegerArg::Constant(Some(n)), true) = (self.n, is_plain) else { return rows.start };
        let needed = (n as usize).max(context.call.min_count);
        let mask = &context.inputs.mask;
        first_where(rows, |row| {
            let frame = frames.span(row..row + 1);
            mask.rank(frame.end) - mask.rank(frame.start) < needed
        })
    }

    fn first_needed(&self, context: EvalContext, row: usize) -> usize {
        if let IntegerArg::Column(_) = self.n { context.whole_history(row) } else { row }
    }

    /// If frames start at UNBOUNDED PRECEDING, retains the first or last n values of the evicted
    /// rows. Later frames can't select any other.
    fn evict(&mut self, context: EvalContext, history: Range<usize>) -> Vec<Range<usize>> {
        let (IntegerArg::Constant(Some(n)), true) = (self.n, context.frames.starts_unbounded())
        else {
            return Vec::new();
        };
        let mask = &context.inputs.mask;
        let first = mask.rank(history.start);
        let end = mask.rank(history.end);
        let kept = n.min((end - first) as i64) as usize;
        rows_with_ranks(mask, if self.from_last { end - kept..end } else { first..first + kept })
    }
}
