//! Frames as a suffix joined to a prefix at a pivot inside them.
//!
//! This is van Herk's, and Gil and Werman's, sliding maximum, and the two-stacks queue, in batch:
//!
//! ```text
//!            starts            core            ends
//!        |<- suffixes --|================|-- prefixes ->|
//! frame       [-----------------------------------)
//! ```

use std::hint::select_unpredictable;

use super::{Fold, scan_backward, scan_forward, scan_skips};
use crate::kernels::pace::room;
use crate::kernels::read_ahead;
use crate::kernels::run::{Edge, Run};

/// Fewer rows than this around one pivot don't repay a mispredicted branch.
pub const FEWEST_AROUND_CORE: usize = 24;

/// The values from the first start to a core, the core's fold, and the values from there to the
/// last end.
pub type Parts<'a, F> = (&'a [<F as Fold>::Value], <F as Fold>::State, &'a [<F as Fold>::Value]);

/// Folds frames that all hold the same core.
#[inline(always)]
pub fn around_core<F: Fold>(
    fold: &F,
    run: Run,
    (before, core, after): Parts<F>,
    [suffixes, prefixes]: &mut [Vec<F::State>; 2],
    out: &mut [F::State],
) {
    let (first_start, first_end) = (run.start.at(0), run.end.at(0));
    if let (Edge::Fixed(_), Edge::Moving(_)) = (run.start, run.end) {
        out[0] = core.clone();
        return scan_forward(fold, core, after, &mut out[1..]);
    }
    let prefixes = room(prefixes, after.len() + 1, || fold.identity());
    if before.is_empty() {
        prefixes[0] = core.clone();
        scan_forward(fold, core, after, &mut prefixes[1..]);
        return run.end.look_up(prefixes, first_end, out);
    }
    let suffixes = room(suffixes, before.len() + 1, || fold.identity());
    let skips = scan_skips::<F>(before.len());
    let mut prefix = if skips { core.clone() } else { fold.identity() };
    let mut suffix = core;
    (suffixes[before.len()], prefixes[0]) = (suffix.clone(), prefix.clone());

    // Each scan waits on its own last result, so two in one loop take the time of one.
    let both = if skips { 0 } else { before.len().min(after.len()) };
    let alone = before.len() - both;
    let (lefts, suffix_slots) = (&before[alone..][..both], &mut suffixes[alone..][..both]);
    let (rights, prefix_slots) = (&after[..both], &mut prefixes[1..][..both]);
    read_ahead::fetch(both);
    for up in 0..both {
        let down = both - 1 - up;
        suffix = fold.prepend(&lefts[down], &suffix);
        prefix = fold.append(&prefix, &rights[up]);
        (suffix_slots[down], prefix_slots[up]) = (suffix.clone(), prefix.clone());
    }
    scan_backward(fold, suffix, &before[..alone], &mut suffixes[..alone]);
    scan_forward(fold, prefix, &after[both..], &mut prefixes[both + 1..]);
    run.join(
        (suffixes, first_start),
        (prefixes, first_end),
        out,
        #[inline(always)]
        |left, right| fold.combine(left, right),
    );
}

/// Folds frames that each end a row after the one before, from `first_end` on. `values` start with
/// the first frame.
///
/// The prefix stays in a register, and the end of the frame that outruns the suffixes is the next
/// pivot. That is two mispredicted branches for each frame's width of rows.
#[inline(always)]
pub fn with_moving_end<F: Fold>(
    fold: &F,
    values: &[F::Value],
    (starts, first_end): (&[u32], usize),
    suffixes: &mut Vec<F::State>,
    out: &mut [F::State],
) {
    let (base, mut row) = (starts[0] as usize, 0);
    let suffixes = room(suffixes, values.len() + 1, || fold.identity());
    while row < out.len() {
        let first = starts[row] as usize;
        let (before, after) = values[first - base..].split_at(first_end + row - first);
        let suffixes = &mut suffixes[..=before.len()];
        suffixes[before.len()] = fold.identity();
        scan_backward(fold, fold.identity(), before, &mut suffixes[..before.len()]);
        read_ahead::fetch(before.len());
        out[row] = suffixes[0].clone();
        row += 1;
        let mut prefix = fold.identity();
        for ((slot, &start), value) in out[row..].iter_mut().zip(&starts[row..]).zip(after) {
            let Some(suffix) = suffixes.get(start as usize - first) else { break };
            prefix = fold.append(&prefix, value);
            *slot = fold.combine(suffix, &prefix);
            row += 1;
        }
    }
}

/// Scratch for [`with_many_pivots`].
#[derive(Default)]
pub struct Pivots {
    is_pivot: Vec<bool>,
    /// For each frame, the places of its two parts in their tables.
    places: [Vec<u32>; 2],
}

/// Folds short frames, which need a new pivot every few rows, without a branch for any of them.
/// `values` are those of the run's span.
///
/// Both scans restart at each pivot. They do so by reading from a slot that holds the identity,
/// as does a frame that starts or ends on its pivot.
#[inline(always)]
pub fn with_many_pivots<F: Fold>(
    fold: &F,
    run: Run,
    values: &[F::Value],
    pivots: &mut Pivots,
    [suffixes, prefixes]: &mut [Vec<F::State>; 2],
    out: &mut [F::State],
) {
    let (base, len) = (run.start.at(0) as u32, values.len());
    let is_pivot = room(&mut pivots.is_pivot, len + 1, || false);
    let [starts, ends] = pivots.places.each_mut().map(|places| room(places, run.len, || 0));
    is_pivot.fill(false);
    run.start.list(starts);
    run.end.list(ends);
    let prefixes = room(prefixes, len + 1, || fold.identity());
    prefixes[0] = fold.identity();

    // If no frame starts inside another, as with running sums, the starts can be the pivots.
    let neighbors = starts.iter().zip(&starts[1..]).zip(ends.iter());
    if neighbors
        .fold(0, |any, ((start, next), end)| any | u32::from((next != start) & (next < end)))
        == 0
    {
        starts.iter().for_each(|&start| is_pivot[(start - base) as usize] = true);
        for up in 0..len {
            prefixes[up + 1] =
                fold.append(&prefixes[select_unpredictable(is_pivot[up], 0, up)], &values[up]);
        }
        starts
            .iter_mut()
            .zip(ends.iter())
            .for_each(|(slot, &end)| *slot = if end == *slot { base } else { end });
        return Edge::Listed(starts).look_up(prefixes, base as usize, out);
    }

    let mut pivot = ends[0] - base;
    for (start_slot, end_slot) in starts.iter_mut().zip(ends.iter_mut()) {
        let (start, end) = (*start_slot - base, *end_slot - base);
        pivot = select_unpredictable(start > pivot, end, pivot);
        is_pivot[pivot as usize] = true;
        *start_slot = select_unpredictable(start == pivot, len as u32, start);
        *end_slot = select_unpredictable(end == pivot, 0, end);
    }

    let suffixes = room(suffixes, len + 1, || fold.identity());
    suffixes[len] = fold.identity();
    for up in 0..len {
        let down = len - 1 - up;
        let earlier = select_unpredictable(is_pivot[up], 0, up);
        let later = select_unpredictable(is_pivot[down + 1], len, down + 1);
        prefixes[up + 1] = fold.append(&prefixes[earlier], &values[up]);
        suffixes[down] = fold.prepend(&values[down], &suffixes[later]);
    }
    Run::listed(starts, ends).join(
        (suffixes, 0),
        (prefixes, 0),
        out,
        #[inline(always)]
        |left, right| fold.combine(left, right),
    );
}
