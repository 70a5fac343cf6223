//! Folds frames whose bounds never move backward, dispatching to the chosen strategy.

use std::ops::Range;

use super::operation::{Fold, FoldInput};
use super::pivots::{
    Core, Cores, FrameGroup, Pivots, around_cores, with_many_pivots, with_moving_end,
};
use super::scan::{reduce, scan_forward};
use super::segment_tree::LazySegmentTree;
use super::shifts::{SparseTable, by_shifts, by_sparse_table};
use super::stripes::{in_stripes, stripe};
use crate::kernels::run::{Edge, OffsetSlice, Run};
use crate::kernels::strategy::{Chooser, ForwardShape, FrameShape, MAX_BLOCKS_LOADED, Strategy};
use crate::runtime::read_ahead;
use crate::runtime::schedule::scratch_slice;
use crate::runtime::simd::{inlined_only_if, vectorized};

/// With fewer frames for their values, reading only the rows of each frame is faster than loading all.
const MAX_BLOCK_ROWS_PER_FRAME: usize = 32;

/// One task's scratch. It takes O(rows) time, and memory for a few blocks, at any frame width.
pub struct ForwardFolder<'a, F: Fold> {
    tree: &'a LazySegmentTree<F::State>,
    chooser: &'a Chooser,
    block_rows: usize,
    values: [Vec<F::Value>; 2],
    states: [Vec<F::State>; 2],
    edges: [Vec<u32>; 2],
    sparse_table: SparseTable<F::State>,
    pivots: Pivots,
    /// The range and state of the last wide frame, so that a running aggregate can continue from
    /// it.
    last_frame: Option<(Range<usize>, F::State)>,
}

impl<'a, F: Fold> ForwardFolder<'a, F> {
    pub fn new(
        tree: &'a LazySegmentTree<F::State>,
        chooser: &'a Chooser,
        block_rows: usize,
    ) -> Self {
        Self {
            tree,
            chooser,
            block_rows,
            values: Default::default(),
            states: Default::default(),
            edges: Default::default(),
            sparse_table: SparseTable::default(),
            pivots: Pivots::default(),
            last_frame: None,
        }
    }

    pub fn fold(&mut self, column: &FoldInput<F>, mut run: Run, mut out: &mut [F::State]) {
        debug_assert!((1..run.len).all(|row| {
            run.start.at(row - 1) <= run.start.at(row) && run.end.at(row - 1) <= run.end.at(row)
        }));
        while !out.is_empty() {
            let part = next_part(run, self.block_rows);
            let shape = ForwardShape::new(part, F::PROPERTIES, self.block_rows);
            let done = match self.chooser.choose(&FrameShape::Forward(&shape)) {
                Strategy::WideCore => self.fold_wide(column, part, out),
                narrow => self.fold_narrow(column, narrow, &shape, part, &mut out[..part.len]),
            };
            run = run.without_first(done);
            out = &mut out[done..];
        }
    }

    /// Folds the leading frames that share a common range of rows (the core), whose total comes
    /// from the segment tree. Returns how many it folded.
    fn fold_wide(&mut self, column: &FoldInput<F>, run: Run, out: &mut [F::State]) -> usize {
        let fold = &column.fold;
        let FrameGroup { frames: run, span, core, .. } =
            FrameGroup::with_short_scans(run, MAX_BLOCKS_LOADED * self.block_rows);
        let count = run.len;
        let out = &mut out[..count];
        let [before, after] = &mut self.values;
        if const { F::IDEMPOTENT }
            && let Some(state) = self.tree.shared_total(column, &core, &span, before)
        {
            out.fill(state);
            return count;
        }
        let total = match self.last_frame.take() {
            Some((last, state)) if last.start == core.start && last.end <= core.end => {
                let more = self.tree.total(column, last.end..core.end, before);
                fold.settle(fold.combine(&state, &more))
            }
            _ => self.tree.total(column, core.clone(), before),
        };
        let before = column.values(span.start..core.start, before);
        let after = column.values(core.end..span.end, after);
        let cores = Cores::Shared(Core { before, total, after });
        around_cores(fold, run, cores, &mut self.states, out);
        self.last_frame = Some((core.start..span.end, out[count - 1].clone()));
        count
    }

    /// Loads the values of all frames at once. Gives how many leading frames it has folded.
    fn fold_narrow(
        &mut self,
        column: &FoldInput<F>,
        strategy: Strategy,
        shape: &ForwardShape,
        run: Run,
        out: &mut [F::State],
    ) -> usize {
        let Self {
            values: [values, striped],
            states,
            edges: [starts, ends],
            sparse_table,
            pivots,
            ..
        } = self;
        let fold = &column.fold;
        let values = column.values(shape.span(), values);
        // The constant conditions keep an operation from compiling strategies that it can't run.
        match (strategy, run.start, run.end) {
            (Strategy::PrefixSums, ..) if const { F::INVERTIBLE } => {
                vectorized!(only_if F::GAINS_FROM_AVX2 => by_prefix_sums(fold, run, values, &mut states[0], out));
            }
            (Strategy::Adjacent, Edge::Listed(starts), Edge::Listed(ends)) => {
                vectorized!(only_if F::GAINS_FROM_AVX2 => one_by_one(fold, values, starts, ends, out));
            }
            (Strategy::Stripes, ..) if const { F::VECTORIZES } => {
                let rows = run.len - run.len % 4;
                let width = run.width(0);
                let striped = vectorized!(stripe(values, rows, width, striped));
                vectorized!(in_stripes(fold, striped, width, states, &mut out[..rows]));
                return rows;
            }
            (Strategy::MovingEnd, Edge::Listed(starts), Edge::Moving(end)) if const { F::VECTORIZES } =>
            {
                vectorized!(with_moving_end(fold, values, starts, end, &mut states[0], out));
            }
            (Strategy::Shifts, ..) if const { F::VECTORIZES } => {
                let starts = run.start.listed(run.len, starts);
                let ends = run.end.listed(run.len, ends);
                let reach = shape.reach();
                vectorized!(by_shifts(fold, values, starts, ends, reach, out));
            }
            (Strategy::SparseTable, ..) if const { F::VECTORIZES && F::IDEMPOTENT } => {
                let starts = run.start.listed(run.len, starts);
                let ends = run.end.listed(run.len, ends);
                let widest = shape.widest();
                vectorized!(by_sparse_table(fold, values, starts, ends, widest, sparse_table, out));
            }
            (Strategy::ManyPivots, ..) => with_many_pivots(fold, run, values, pivots, states, out),
            (Strategy::AroundCore, ..) => {
                around_cores(fold, run, Cores::Within(values), states, out)
            }
            (other, ..) => unreachable!("{other:?} was chosen, but can't run {run:?}"),
        }
        run.len
    }
}

/// The frames to choose a strategy for. Narrow frames with gaps between them, as those of a window join,
/// may span more values than stay in cache, and are then taken as many at a time as do.
#[inline(never)]
fn next_part(run: Run, block_rows: usize) -> Run {
    let first_start = run.start.at(0);
    let loaded = run.end.rows_up_to(first_start + MAX_BLOCKS_LOADED * block_rows, run.len);
    if loaded == run.len || loaded <= block_rows / MAX_BLOCK_ROWS_PER_FRAME {
        return run;
    }
    let around_core = run.start.rows_up_to(run.end.at(0), run.len);
    if loaded > around_core { run.slice(0..loaded) } else { run }
}

/// Each frame as the difference of two prefix sums. `values` are those of the run's span.
#[inline(always)]
fn by_prefix_sums<F: Fold>(
    fold: &F,
    run: Run,
    values: &[F::Value],
    scratch: &mut Vec<F::State>,
    out: &mut [F::State],
) {
    let base = run.start.at(0);
    let sums = scratch_slice(scratch, values.len() + 1, fold.identity());
    sums[0] = fold.identity();
    scan_forward(fold, fold.identity(), values, &mut sums[1..]);
    run.join(
        OffsetSlice::new(sums, base),
        OffsetSlice::new(sums, base),
        out,
        #[inline(always)]
        |prefix, whole| fold.remove(prefix, whole),
    );
}

/// Each frame on its own, for frames that share no row.
#[inline(always)]
fn one_by_one<F: Fold>(
    fold: &F,
    values: &[F::Value],
    starts: &[u32],
    ends: &[u32],
    out: &mut [F::State],
) {
    let base = starts[0];
    for frame in 0..out.len() {
        inlined_only_if!(F::GAINS_FROM_AVX2 => read_ahead::fetch(8));
        out[frame] =
            reduce(fold, &values[(starts[frame] - base) as usize..(ends[frame] - base) as usize]);
    }
}

#[cfg(test)]
mod tests {
    use super::super::naive::{ROWS, check_runs, column, for_each_fold, input};
    use super::*;

    fn check<F: Fold<Value = i64, State: PartialEq + std::fmt::Debug>>(fold: F) {
        let values = column(ROWS);
        let input = input(fold, &values);
        let forced = [None, Some(Strategy::WideCore), Some(Strategy::PrefixSums)];
        for (forced, block_rows) in forced.into_iter().zip([64, 16, 256]) {
            let chooser = Chooser::forcing(forced.map(Strategy::name));
            let mut tree = LazySegmentTree::new(block_rows);
            tree.grow(ROWS);
            let mut folder = ForwardFolder::new(&tree, &chooser, block_rows);
            check_runs(&input.fold, |run, _, out| {
                folder.fold(&input, run, out);
                true
            });
        }
    }

    #[test]
    fn the_chosen_strategies_match_a_plain_loop() {
        for_each_fold!(check);
    }
}
