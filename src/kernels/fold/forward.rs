//! Picks the algorithm for frames whose ends never move back.

use std::ops::Range;

use super::lanes::Lanes;
use super::pivots::{FEWEST_AROUND_CORE, Pivots, with_many_pivots};
use super::{Fold, Folded, Summaries, reduce, scan_forward};
use crate::kernels::pace::room;
use crate::kernels::read_ahead;
use crate::kernels::run::{Edge, Run};
use crate::kernels::simd::vectorized;

/// One task's scratch. It takes O(rows) time, and memory for a few blocks, at any frame width.
pub struct ForwardFolder<'a, F: Fold> {
    column: &'a Folded<'a, F>,
    summaries: &'a Summaries<F::State>,
    /// The most values that are loaded at once.
    capacity: usize,
    values: [Vec<F::Value>; 2],
    states: [Vec<F::State>; 2],
    pivots: Pivots,
    lanes: Lanes<F::Value>,
    /// The last frame of the last wide run, which a running frame's next run extends.
    last_frame: Option<(Range<usize>, F::State)>,
}

impl<'a, F: Fold> ForwardFolder<'a, F> {
    pub fn new(
        column: &'a Folded<'a, F>,
        summaries: &'a Summaries<F::State>,
        block: usize,
    ) -> Self {
        Self {
            column,
            summaries,
            capacity: 3 * block,
            values: Default::default(),
            states: Default::default(),
            pivots: Pivots::default(),
            lanes: Lanes::new(),
            last_frame: None,
        }
    }

    pub fn fold(&mut self, mut run: Run, mut out: &mut [F::State]) {
        loop {
            let only_end_moves = run.start.at(0) == run.start.at(run.len - 1);
            if !only_end_moves && run.span().len() <= self.capacity {
                return self.fold_narrow(run, out);
            }
            let count = self.sharing_a_core(run);
            let (now, later) = out.split_at_mut(count);
            self.fold_wide(run.slice(0..count), now);
            if later.is_empty() {
                return;
            }
            (run, out) = (run.slice(count..run.len), later);
        }
    }

    /// How many leading frames hold a common core, without scans longer than the capacity.
    #[inline(always)]
    fn sharing_a_core(&self, run: Run) -> usize {
        let (start, end) = (run.start.at(0), run.end.at(0));
        let count = run.start.rows_up_to(end.min(start + self.capacity), run.len);
        run.end.rows_up_to(end + self.capacity, count)
    }

    fn fold_wide(&mut self, run: Run, out: &mut [F::State]) {
        let (column, span) = (self.column, run.span());
        let core = run.start.at(run.len - 1)..run.end.at(0);
        if F::IDEMPOTENT
            && let Some(state) =
                self.summaries.shared_total(column, &core, &span, &mut self.values[0])
        {
            return out.fill(state);
        }
        let total = match self.last_frame.take() {
            Some((last, state)) if last.start == core.start && last.end <= core.end => {
                let more = self.summaries.total(column, last.end..core.end, &mut self.values[0]);
                column.fold.settle(column.fold.combine(&state, &more))
            }
            _ => self.summaries.total(column, core.clone(), &mut self.values[0]),
        };
        let [before, after] = &mut self.values;
        let before = column.values(span.start..core.start, before);
        let after = column.values(core.end..span.end, after);
        let (states, slots) = (&mut self.states, &mut *out);
        vectorized!(column.fold.around_core(run, (before, total, after), states, slots));
        self.last_frame = Some((core.start..span.end, out[run.len - 1].clone()));
    }

    fn fold_narrow(&mut self, mut run: Run, mut out: &mut [F::State]) {
        let (fold, base) = (self.column.fold, run.start.at(0));
        let values = self.column.values(run.span(), &mut self.values[0]);
        let (states, pivots) = (&mut self.states, &mut self.pivots);
        if const { F::INVERTIBLE } {
            return vectorized!({
                let sums = room(&mut states[0], values.len() + 1, || fold.identity());
                sums[0] = fold.identity();
                scan_forward(fold, fold.identity(), values, &mut sums[1..]);
                run.join(
                    (sums, base),
                    (sums, base),
                    out,
                    #[inline(always)]
                    |prefix, whole| fold.remove(prefix, whole),
                );
            });
        }
        if let (Edge::Listed(starts), Edge::Listed(ends)) = (run.start, run.end)
            && starts[1..] == ends[..run.len - 1]
        {
            // Frames that lie end to end have nothing to share.
            let frames = starts.iter().zip(ends);
            return vectorized!(for (slot, (&start, &end)) in out.iter_mut().zip(frames) {
                read_ahead::fetch(8);
                *slot = reduce(fold, &values[start as usize - base..end as usize - base]);
            });
        }
        if const { F::VECTORIZES } {
            let done = self.lanes.fold(fold, run, values, states, out);
            if done == run.len {
                return;
            }
            (run, out) = (run.slice(done..run.len), &mut out[done..]);
        }
        vectorized!({
            let values = |rows: Range<usize>| &values[rows.start - base..rows.end - base];
            let mut short_in_a_row = 0;
            while !out.is_empty() {
                // The core gets a few rows, so that `Fold::around_core` finds one that counts.
                let margin = if F::VECTORIZES {
                    0
                } else {
                    (run.end.at(0) - run.start.at(0)).div_ceil(8).min(4)
                };
                let count = run.start.rows_up_to(run.end.at(0) - margin, run.len);
                // A partition's end cuts one group short; only several show that frames are short.
                short_in_a_row = if count < FEWEST_AROUND_CORE { short_in_a_row + 1 } else { 0 };
                if short_in_a_row > 2 {
                    return with_many_pivots(fold, run, values(run.span()), pivots, states, out);
                }
                let (group, (now, later)) = (run.slice(0..count), out.split_at_mut(count));
                let (span, core) = (group.span(), group.start.at(count - 1)..group.end.at(0));
                let total = reduce(fold, values(core.clone()));
                let parts = (values(span.start..core.start), total, values(core.end..span.end));
                fold.around_core(group, parts, states, now);
                (run, out) = (run.slice(count..run.len), later);
            }
        });
    }
}
