//! A blocked disjoint sparse table, which folds any range of its rows in constant time.

use std::ops::Range;

use super::{Fold, Folded, reduce, scan_backward, scan_forward};
use crate::kernels::run::Run;
use crate::kernels::simd::vectorized;

const CHUNK: usize = 16;

/// A range is the suffix of one chunk, whole chunks, and the prefix of another.
///
/// Level k of the table cuts the chunks into groups of 2^(k+1), and holds for each chunk the fold
/// between it and its group's middle. The highest bit in which two chunk numbers differ names the
/// level whose middle lies between them. An invertible operation needs only one prefix scan.
pub struct RangeTable<F: Fold> {
    base: usize,
    values: Vec<F::Value>,
    /// From the start of a position's chunk (or of all rows, if invertible) up to the position.
    prefixes: Vec<F::State>,
    /// From a position to the end of its chunk.
    suffixes: Vec<F::State>,
    /// Level after level. An entry leaves out its own chunk, which the two scans above cover.
    levels: Vec<F::State>,
    chunks: usize,
}

impl<F: Fold> RangeTable<F> {
    /// O(rows + rows / 16 × log rows).
    pub fn new(column: &Folded<F>, rows: Range<usize>) -> Self {
        let (fold, base, mut values) = (column.fold, rows.start, Vec::new());
        column.values(rows, &mut values);
        let chunks = values.len() / CHUNK + 1;
        values.resize(chunks * CHUNK, fold.blank());
        let prefixes = vec![fold.identity(); values.len()];
        let mut table =
            Self { base, values, prefixes, suffixes: Vec::new(), levels: Vec::new(), chunks };
        let building = &mut table;
        vectorized!({
            if F::INVERTIBLE {
                scan_forward(fold, fold.identity(), &building.values, &mut building.prefixes[1..]);
            } else {
                building.scan_chunks(fold);
                building.stack_levels(fold);
            }
        });
        table
    }

    #[inline(always)]
    fn scan_chunks(&mut self, fold: &F) {
        self.suffixes = self.prefixes.clone();
        let scans = self
            .prefixes
            .as_chunks_mut::<CHUNK>()
            .0
            .iter_mut()
            .zip(self.suffixes.as_chunks_mut::<CHUNK>().0);
        for (values, (prefixes, suffixes)) in self.values.as_chunks::<CHUNK>().0.iter().zip(scans) {
            scan_forward(fold, fold.identity(), values, &mut prefixes[1..]);
            scan_backward(fold, fold.identity(), values, suffixes);
        }
    }

    #[inline(always)]
    fn stack_levels(&mut self, fold: &F) {
        let totals: Vec<_> = self.suffixes.iter().step_by(CHUNK).cloned().collect();
        let height = self.chunks.next_power_of_two().ilog2() as usize;
        self.levels = vec![fold.identity(); height * self.chunks];
        // Level 0 has nothing between a chunk and the middle.
        for (height, level) in self.levels.chunks_mut(self.chunks).enumerate().skip(1) {
            let halves = level.chunks_mut(1 << height).zip(totals.chunks(1 << height));
            for (half, (slots, totals)) in halves.enumerate() {
                let mut state = fold.identity();
                // Settled once a block of rows.
                let pieces = slots.chunks_mut(64).zip(totals.chunks(64));
                if half % 2 == 0 {
                    for (slots, totals) in pieces.rev() {
                        for (slot, total) in slots.iter_mut().zip(totals).rev() {
                            *slot = state.clone();
                            state = fold.combine(total, &state);
                        }
                        state = fold.settle(state);
                    }
                } else {
                    for (slots, totals) in pieces {
                        for (slot, total) in slots.iter_mut().zip(totals) {
                            *slot = state.clone();
                            state = fold.combine(&state, total);
                        }
                        state = fold.settle(state);
                    }
                }
            }
        }
    }

    pub fn fold(&self, fold: &F, starts: &[u32], ends: &[u32], out: &mut [F::State]) {
        vectorized!({
            if F::INVERTIBLE {
                let sums = (&self.prefixes[..], self.base);
                return Run::listed(starts, ends)
                    .join(sums, sums, out, |prefix, whole| fold.remove(prefix, whole));
            }
            for (slot, (&start, &end)) in out.iter_mut().zip(starts.iter().zip(ends)) {
                let (start, end) = (start as usize - self.base, end as usize - self.base);
                let (first, last) = (start / CHUNK, end / CHUNK);
                *slot = if first == last {
                    reduce(fold, &self.values[start..end])
                } else {
                    let level = (first ^ last).ilog2() as usize * self.chunks;
                    let left = fold.combine(&self.suffixes[start], &self.levels[level + first]);
                    let right = fold.combine(&self.levels[level + last], &self.prefixes[end]);
                    fold.combine(&left, &right)
                };
            }
        });
    }
}
