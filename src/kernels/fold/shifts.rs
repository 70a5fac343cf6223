//! Narrow frames, from whole vectors of values joined to shifted ones.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::Fold;
use crate::kernels::bits::log2;
use crate::kernels::pace::room;
use crate::kernels::run::Run;

pub const WIDEST_BY_SHIFTS: usize = 16;
/// Wider frames need more levels than two scans around a pivot cost.
pub const WIDEST_BY_SPARSE_TABLE: usize = 127;

/// Frames of any widths up to `widest`, each as two overlapping entries of one sparse-table level.
#[inline(always)]
pub fn by_sparse_table<F: Fold>(
    fold: &F,
    values: &[F::Value],
    (starts, ends): (&[u32], &[u32]),
    widest: u32,
    (table, places): (&mut Vec<F::State>, &mut [Vec<u32>; 2]),
    out: &mut [F::State],
) {
    // Entry 0 is for empty frames, and the levels follow.
    let (len, height) = (values.len(), widest.ilog2() as usize + 1);
    let table = room(table, 1 + height * len, || fold.identity());
    table[0] = fold.identity();
    table[1..].iter_mut().zip(values).for_each(|(slot, value)| *slot = fold.lift(value));
    for level in 1..height {
        let (below, above) = table[1 + (level - 1) * len..].split_at_mut(len);
        join_shifted(fold, below, 1 << (level - 1), &mut above[..len]);
    }
    let ([lefts, rights], base) =
        (places.each_mut().map(|places| room(places, out.len(), || 0)), starts[0]);
    for ((left, right), (&start, &end)) in
        lefts.iter_mut().zip(rights.iter_mut()).zip(starts.iter().zip(ends))
    {
        let level = log2(end - start);
        let (first, keep) = (1 + level * len as u32, u32::from(start != end).wrapping_neg());
        *left = (first + (start - base)) & keep;
        *right = (first + (end - base)).wrapping_sub(1_u32.wrapping_shl(level)) & keep;
    }
    Run::listed(lefts, rights).join(
        (table, 0),
        (table, 0),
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

/// The rows, relative to their own, that short frames reach, if those are few.
#[inline(always)]
pub fn narrow_reach(starts: &[u32], ends: &[u32]) -> Option<Range<i32>> {
    let from_own = |(row, edge): (usize, &u32)| (edge - starts[0]) as i32 - row as i32;
    let least = starts.iter().enumerate().map(from_own).fold(0, i32::min);
    let most = ends.iter().enumerate().map(from_own).fold(least, i32::max);
    (most - least <= WIDEST_BY_SHIFTS as i32).then_some(least..most)
}

/// Folds frames within a [`narrow_reach`], as those of a few rows are however partitions clip
/// them. Each vector pass adds the value at one distance to the frames that hold it.
#[inline(always)]
pub fn by_shifts<F: Fold>(
    fold: &F,
    values: &[F::Value],
    (starts, ends): (&[u32], &[u32]),
    reach: Range<i32>,
    out: &mut [F::State],
) {
    out.fill(fold.identity());
    for shift in reach {
        let (first_row, first_value) = ((-shift).max(0) as usize, shift.max(0) as usize);
        let (Some(values), Some(out)) = (values.get(first_value..), out.get_mut(first_row..))
        else {
            continue;
        };
        let len = values.len().min(out.len());
        let (values, out, first) =
            (&values[..len], &mut out[..len], starts[0] + first_value as u32);
        let (starts, ends) = (&starts[first_row..][..len], &ends[first_row..][..len]);
        for row in 0..len {
            let is_held = (starts[row] <= first + row as u32) & (first + (row as u32) < ends[row]);
            out[row] = fold.append(
                &out[row],
                &select_unpredictable(is_held, values[row].clone(), fold.blank()),
            );
        }
    }
}
