//! Folds narrow frames with SIMD passes that combine the values with shifted copies of them.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::operation::Fold;
use crate::kernels::bitmap::bits::log2;
use crate::kernels::run::{OffsetSlice, Run};
use crate::runtime::schedule::scratch_slice;

/// Scratch for [`by_sparse_table`].
pub struct SparseTable<S> {
    table: Vec<S>,
    /// Each frame's two indices into `table`.
    places: [Vec<u32>; 2],
}

impl<S> Default for SparseTable<S> {
    fn default() -> Self {
        Self { table: Vec::new(), places: Default::default() }
    }
}

/// Frames of any widths up to `widest`, each as two overlapping entries of one sparse-table level.
#[inline(always)]
pub fn by_sparse_table<F: Fold>(
    fold: &F,
    values: &[F::Value],
    starts: &[u32],
    ends: &[u32],
    widest: usize,
    scratch: &mut SparseTable<F::State>,
    out: &mut [F::State],
) {
    let SparseTable { table, places } = scratch;
    debug_assert!(F::IDEMPOTENT && widest > 0);
    // Entry 0 is for empty frames, and the levels follow.
    let len = values.len();
    let height = widest.ilog2() as usize + 1;
    let table = scratch_slice(table, 1 + height * len, fold.identity());
    table[0] = fold.identity();
    table[1..].iter_mut().zip(values).for_each(|(slot, value)| *slot = fold.lift(value));
    for level in 1..height {
        let (below, above) = table[1 + (level - 1) * len..].split_at_mut(len);
        join_shifted(fold, below, 1 << (level - 1), &mut above[..len]);
    }
    let [lefts, rights] = places.each_mut().map(|places| scratch_slice(places, out.len(), 0));
    let base = starts[0];
    for ((left, right), (&start, &end)) in
        lefts.iter_mut().zip(rights.iter_mut()).zip(starts.iter().zip(ends))
    {
        let level = log2(end - start);
        let first = 1 + level * len as u32;
        let keep = u32::from(start != end).wrapping_neg();
        *left = (first + (start - base)) & keep;
        *right = (first + (end - base)).wrapping_sub(1_u32.wrapping_shl(level)) & keep;
    }
    Run::listed(lefts, rights).join(
        OffsetSlice::new(table, 0),
        OffsetSlice::new(table, 0),
        out,
        #[inline(always)]
        |left, right| fold.combine(left, right),
    );
}

#[inline(always)]
fn join_shifted<F: Fold>(fold: &F, level: &[F::State], shift: usize, out: &mut [F::State]) {
    for (slot, (left, right)) in out.iter_mut().zip(level.iter().zip(&level[shift..])) {
        *slot = fold.combine(left, right);
    }
}

/// Folds frames with a narrow [`Run::reach`], such as ROWS frames of a few rows, even where
/// partitions clip them. Each SIMD pass adds the value at one offset to the frames that contain it.
#[inline(always)]
pub fn by_shifts<F: Fold>(
    fold: &F,
    values: &[F::Value],
    starts: &[u32],
    ends: &[u32],
    reach: Range<i64>,
    out: &mut [F::State],
) {
    debug_assert_eq!(reach, Run::listed(starts, ends).reach());
    out.fill(fold.identity());
    for shift in reach {
        let first_row = (-shift).max(0) as usize;
        let first_value = shift.max(0) as usize;
        let (Some(values), Some(out)) = (values.get(first_value..), out.get_mut(first_row..))
        else {
            continue;
        };
        let len = values.len().min(out.len());
        let values = &values[..len];
        let out = &mut out[..len];
        let first = starts[0] + first_value as u32;
        let starts = &starts[first_row..][..len];
        let ends = &ends[first_row..][..len];
        for row in 0..len {
            let is_held = (starts[row] <= first + row as u32) & (first + (row as u32) < ends[row]);
            out[row] = fold.append(
                &out[row],
                &select_unpredictable(is_held, values[row].clone(), fold.blank()),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::naive::{check_runs, for_each_fold};
    use super::*;

    fn check<F: Fold<Value = i64, State: PartialEq + std::fmt::Debug>>(fold: F) {
        let mut edges: [Vec<u32>; 2] = Default::default();
        check_runs(&fold, |run, values, out| {
            let [starts, ends] = &mut edges;
            let starts = run.start.listed(run.len, starts);
            let ends = run.end.listed(run.len, ends);
            by_shifts(&fold, &values[run.span()], starts, ends, run.reach(), out);
            true
        });
        if F::IDEMPOTENT {
            check_runs(&fold, |run, values, out| {
                let [starts, ends] = &mut edges;
                let starts = run.start.listed(run.len, starts);
                let ends = run.end.listed(run.len, ends);
                let widest = run.widest().max(1);

                by_sparse_table(
                    &fold,
                    &values[run.span()],
                    starts,
                    ends,
                    widest,
                    &mut SparseTable::default(),
                    out,
                );
                true
            });
        }
    }

    #[test]
    fn shifted_vectors_match_a_plain_loop() {
        for_each_fold!(check);
    }
}
