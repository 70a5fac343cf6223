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
use std::ops::Range;

use super::operation::Fold;
use super::scan::{reduce, scan_backward, scan_forward, scan_skips};
use crate::kernels::run::{Edge, OffsetSlice, Run};
use crate::runtime::buffers::look_up;
use crate::runtime::read_ahead;
use crate::runtime::schedule::scratch_slice;
use crate::runtime::simd::{inlined_only_if, vectorized};

/// The total of the rows that all frames of a group share, and the values on both sides of them.
pub struct Core<'a, V, S> {
    /// The values from the first start to the core.
    pub before: &'a [V],
    pub total: S,
    /// The values from the core to the last end.
    pub after: &'a [V],
}

/// Where the cores of a run's frames come from.
pub enum Cores<'a, V, S> {
    /// The values of the run's span. Each group of as many frames as share a core finds its own.
    Within(&'a [V]),
    /// One core that all frames hold.
    Shared(Core<'a, V, S>),
}

/// Splits the frames into groups that share a core, and folds each group.
pub fn around_cores<F: Fold>(
    fold: &F,
    mut run: Run,
    cores: Cores<F::Value, F::State>,
    scratch: &mut [Vec<F::State>; 2],
    mut out: &mut [F::State],
) {
    let base = run.start.at(0);
    vectorized!(only_if F::GAINS_FROM_AVX2 => while !out.is_empty() {
        let (group, core) = match &cores {
            Cores::Within(values) => {
                let group = FrameGroup::sharing_core(run, !F::VECTORIZES);
                let values = &values[group.span.start - base..group.span.end - base];
                let (values, after) = values.split_at(group.core.end - group.span.start);
                let (before, core) = values.split_at(group.core.start - group.span.start);
                run = group.later;
                (group.frames, Core { before, total: reduce(fold, core), after })
            }
            Cores::Shared(core) => (run, Core { total: core.total.clone(), ..*core }),
        };
        let now;
        (now, out) = out.split_at_mut(group.len);
        around_core(fold, group, core, scratch, now);
    })
}

/// The first frames of a run, which all hold the same core. Finding them is the same for every
/// operation, and so is compiled once.
pub struct FrameGroup<'a> {
    pub frames: Run<'a>,
    pub span: Range<usize>,
    pub core: Range<usize>,
    /// The rest of the run, which may have no frames.
    later: Run<'a>,
}

impl<'a> FrameGroup<'a> {
    /// As many frames as can be. With a margin the core has a few rows, so that [`Fold::near`] is
    /// likely to find a non-null one.
    #[inline(never)]
    fn sharing_core(run: Run<'a>, has_margin: bool) -> Self {
        let margin = if has_margin { run.width(0).div_ceil(8).min(4) } else { 0 };
        Self::first(run, run.start.rows_up_to(run.end.at(0) - margin, run.len))
    }

    /// As many frames as need no scan of more than `max_rows` on either side of the core.
    #[inline(never)]
    pub fn with_short_scans(run: Run<'a>, max_rows: usize) -> Self {
        let first_end = run.end.at(0);
        let count = run.start.rows_up_to(first_end.min(run.start.at(0) + max_rows), run.len);
        Self::first(run, run.end.rows_up_to(first_end + max_rows, count))
    }

    #[inline(always)]
    fn first(run: Run<'a>, count: usize) -> Self {
        let frames = run.slice(0..count);
        let core = frames.start.at(count - 1)..frames.end.at(0);
        Self { frames, span: frames.span(), core, later: run.slice(count..run.len) }
    }
}

/// Folds frames that all hold the same core.
#[inline(always)]
fn around_core<F: Fold>(
    fold: &F,
    run: Run,
    core: Core<F::Value, F::State>,
    scratch: &mut [Vec<F::State>; 2],
    out: &mut [F::State],
) {
    debug_assert_eq!(core.before.len(), run.start.at(run.len - 1) - run.start.at(0));
    debug_assert_eq!(core.after.len(), run.end.at(run.len - 1) - run.end.at(0));
    if const { !F::HAS_NEAR } {
        return join_scans(fold, run, core, scratch, out);
    }
    let total = core.total.clone();
    match fold.near(&total) {
        Some(cheaper) => join_scans(&cheaper, run, core, scratch, out),
        None => join_scans(fold, run, core, scratch, out),
    }
}

#[inline(always)]
fn join_scans<F: Fold>(
    fold: &F,
    run: Run,
    core: Core<F::Value, F::State>,
    scratch: &mut [Vec<F::State>; 2],
    out: &mut [F::State],
) {
    let Core { before, total: core, after } = core;
    let [suffixes, prefixes] = scratch;
    let first_start = run.start.at(0);
    let first_end = run.end.at(0);
    if before.is_empty() {
        // Running frames that end one row apart are the prefixes themselves.
        let is_in_place = matches!(run.end, Edge::Moving(_));
        let totals = if is_in_place {
            &mut *out
        } else {
            scratch_slice(prefixes, after.len() + 1, fold.identity())
        };
        totals[0] = core.clone();
        scan_forward(fold, core, after, &mut totals[1..]);
        if !is_in_place {
            run.end.look_up(&prefixes[..=after.len()], first_end, out);
        }
        return;
    }
    let prefixes = scratch_slice(prefixes, after.len() + 1, fold.identity());
    let suffixes = scratch_slice(suffixes, before.len() + 1, fold.identity());
    let skips = scan_skips::<F>(before.len());
    let mut prefix = if skips { core.clone() } else { fold.identity() };
    let mut suffix = core;
    suffixes[before.len()] = suffix.clone();
    prefixes[0] = prefix.clone();

    // Each scan is bound by the latency of its dependency chain, so two interleaved cost as one.
    let both = if skips { 0 } else { before.len().min(after.len()) };
    let alone = before.len() - both;
    let lefts = &before[alone..][..both];
    let suffix_slots = &mut suffixes[alone..][..both];
    let rights = &after[..both];
    let prefix_slots = &mut prefixes[1..][..both];
    inlined_only_if!(F::GAINS_FROM_AVX2 => read_ahead::fetch(both));
    for up in 0..both {
        let down = both - 1 - up;
        suffix = fold.prepend(&lefts[down], &suffix);
        prefix = fold.append(&prefix, &rights[up]);
        suffix_slots[down] = suffix.clone();
        prefix_slots[up] = prefix.clone();
    }
    scan_backward(fold, suffix, &before[..alone], &mut suffixes[..alone]);
    scan_forward(fold, prefix, &after[both..], &mut prefixes[both + 1..]);
    let suffixes = OffsetSlice::new(suffixes, first_start);
    let prefixes = OffsetSlice::new(prefixes, first_end);
    if const { F::GAINS_FROM_AVX2 } {
        run.join(
            suffixes,
            prefixes,
            out,
            #[inline(always)]
            |left, right| fold.combine(left, right),
        );
    } else {
        run.join_listed(suffixes, prefixes, out, |left, right| fold.combine(left, right));
    }
}

/// Folds frames that each end a row after the one before, from `first_end` on. `values` start with
/// the first frame.
///
/// The prefix stays in a register. When a frame starts past the pivot, its end becomes the next
/// pivot. That costs two branch mispredictions per frame width of rows.
#[inline(always)]
pub fn with_moving_end<F: Fold>(
    fold: &F,
    values: &[F::Value],
    starts: &[u32],
    first_end: usize,
    suffixes: &mut Vec<F::State>,
    out: &mut [F::State],
) {
    let base = starts[0] as usize;
    let mut row = 0;
    let suffixes = scratch_slice(suffixes, values.len() + 1, fold.identity());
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
    /// For each frame, its index into the suffix table and its index into the prefix table.
    places: [Vec<u32>; 2],
}

/// Where [`Pivots::place`] has put the pivots.
enum Placement {
    /// At the frames' starts, so that each frame is a prefix.
    AtStarts,
    Inside,
}

impl Pivots {
    /// Marks the pivots among the rows of the run's span, and finds each frame's entries in the two
    /// scans. It knows nothing of the operation, so it is compiled once.
    fn place(&mut self, run: Run) -> Placement {
        let base = run.start.at(0) as u32;
        let len = run.span().len();
        let is_pivot = scratch_slice(&mut self.is_pivot, len + 1, false);
        let [starts, ends] = &mut self.places;
        let starts = scratch_slice(starts, run.len, 0);
        let ends = scratch_slice(ends, run.len, 0);
        vectorized!({
            is_pivot.fill(false);
            run.start.list(starts);
            run.end.list(ends);

            // If no frame starts inside another, as with running sums, the starts can be the pivots.
            let neighbors = starts.iter().zip(&starts[1..]).zip(ends.iter());
            let overlaps = neighbors.fold(0, |any, ((start, next), end)| {
                any | u32::from((next != start) & (next < end))
            });
            if overlaps == 0 {
                starts.iter().for_each(|&start| is_pivot[(start - base) as usize] = true);
                for (&start, end) in starts.iter().zip(ends) {
                    *end = if *end == start { 0 } else { *end - base };
                }
                return Placement::AtStarts;
            }

            let mut pivot = ends[0] - base;
            for (start_slot, end_slot) in starts.iter_mut().zip(ends) {
                let start = *start_slot - base;
                let end = *end_slot - base;
                pivot = select_unpredictable(start > pivot, end, pivot);
                is_pivot[pivot as usize] = true;
                *start_slot = select_unpredictable(start == pivot, len as u32, start);
                *end_slot = select_unpredictable(end == pivot, 0, end);
            }
            Placement::Inside
        })
    }
}

/// Folds short frames, which need a new pivot every few rows, without a branch for any of them.
/// `values` are those of the run's span.
///
/// Both scans restart at each pivot, by reading a table entry that holds the identity. A frame that
/// starts or ends on its pivot reads that entry too.
pub fn with_many_pivots<F: Fold>(
    fold: &F,
    run: Run,
    values: &[F::Value],
    pivots: &mut Pivots,
    scratch: &mut [Vec<F::State>; 2],
    out: &mut [F::State],
) {
    debug_assert_eq!(values.len(), run.span().len());
    let placement = pivots.place(run);
    let Pivots { is_pivot, places: [starts, ends] } = &*pivots;
    let [suffixes, prefixes] = scratch;
    vectorized!(only_if F::GAINS_FROM_AVX2 => {
        let len = values.len();
        let is_pivot = &is_pivot[..=len];
        let prefixes = scratch_slice(prefixes, len + 1, fold.identity());
        prefixes[0] = fold.identity();
        if let Placement::AtStarts = placement {
            for up in 0..len {
                let earlier = select_unpredictable(is_pivot[up], 0, up);
                prefixes[up + 1] = fold.append(&prefixes[earlier], &values[up]);
            }
            return Edge::Listed(&ends[..run.len]).look_up(prefixes, 0, out);
        }
        let suffixes = scratch_slice(suffixes, len + 1, fold.identity());
        suffixes[len] = fold.identity();
        for up in 0..len {
            let down = len - 1 - up;
            let earlier = select_unpredictable(is_pivot[up], 0, up);
            let later = select_unpredictable(is_pivot[down + 1], len, down + 1);
            prefixes[up + 1] = fold.append(&prefixes[earlier], &values[up]);
            suffixes[down] = fold.prepend(&values[down], &suffixes[later]);
        }
        let lefts = look_up(suffixes, 0, &starts[..run.len]);
        let rights = look_up(prefixes, 0, &ends[..run.len]);
        for (slot, (left, right)) in out.iter_mut().zip(lefts.zip(rights)) {
            *slot = fold.combine(left, right);
        }
    })
}

#[cfg(test)]
mod tests {
    use super::super::naive::{check_runs, for_each_fold};
    use super::*;

    fn check<F: Fold<Value = i64, State: PartialEq + std::fmt::Debug>>(fold: F) {
        check_runs(&fold, |run, values, out| {
            around_cores(
                &fold,
                run,
                Cores::Within(&values[run.span()]),
                &mut Default::default(),
                out,
            );
            true
        });
        let mut pivots = Pivots::default();
        let mut scratch = Default::default();
        check_runs(&fold, |run, values, out| {
            with_many_pivots(&fold, run, &values[run.span()], &mut pivots, &mut scratch, out);
            true
        });
        check_runs(&fold, |run, values, out| {
            let (Edge::Listed(starts), Edge::Moving(end)) = (run.start, run.end) else {
                return false;
            };
            with_moving_end(&fold, &values[run.span()], starts, end, &mut Vec::new(), out);
            true
        });
    }

    #[test]
    fn each_way_to_place_pivots_matches_a_plain_loop() {
        for_each_fold!(check);
    }
}
