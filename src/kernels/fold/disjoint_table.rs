//! A blocked disjoint sparse table, which folds any range of its rows in constant time.

use std::ops::Range;

use super::operation::{Fold, FoldInput};
use super::scan::{reduce, scan_backward, scan_forward};
use crate::kernels::bitmap::bits::{log2, pack};
use crate::runtime::buffers::look_up;
use crate::runtime::schedule::scratch_slice;
use crate::runtime::simd::vectorized;

const CHUNK: usize = 16;

/// A range is the suffix of one chunk, whole chunks, and the prefix of another.
///
/// Level k of the table cuts the chunks into groups of 2^(k+1), and holds for each chunk the fold
/// between it and its group's middle. The highest bit in which two chunk numbers differ names the
/// level whose middle lies between them. An invertible operation needs only one prefix scan.
pub struct DisjointSparseTable<F: Fold> {
    base: usize,
    values: Vec<F::Value>,
    /// From the start of a position's chunk (or of all rows, if invertible) up to the position.
    prefixes: Vec<F::State>,
    /// From a position to the end of its chunk.
    suffixes: Vec<F::State>,
    /// The levels, concatenated. An entry excludes its own chunk, which the two scans above cover.
    levels: Vec<F::State>,
    chunks: usize,
    entries: LevelEntries,
}

impl<F: Fold> DisjointSparseTable<F> {
    /// O(rows + rows / 16 × log rows).
    pub fn new(column: &FoldInput<F>, rows: Range<usize>) -> Self {
        let fold = &column.fold;
        let base = rows.start;
        let mut values = Vec::new();
        column.values(rows, &mut values);
        let chunks = values.len() / CHUNK + 1;
        scratch_slice(&mut values, chunks * CHUNK, fold.blank());
        let prefixes = identities(fold, values.len());
        let mut table = Self {
            base,
            values,
            prefixes,
            suffixes: Vec::new(),
            levels: Vec::new(),
            chunks,
            entries: LevelEntries::default(),
        };
        let building = &mut table;
        vectorized!(only_if F::GAINS_FROM_AVX2 => {
            if const { F::INVERTIBLE } {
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
        self.suffixes = identities(fold, self.values.len());
        for chunk in 0..self.chunks {
            let values = &self.values[CHUNK * chunk..][..CHUNK];
            let prefixes = &mut self.prefixes[CHUNK * chunk..][..CHUNK];
            let suffixes = &mut self.suffixes[CHUNK * chunk..][..CHUNK];
            scan_forward(fold, fold.identity(), &values[..CHUNK - 1], &mut prefixes[1..]);
            scan_backward(fold, fold.identity(), values, suffixes);
        }
    }

    #[inline(always)]
    fn stack_levels(&mut self, fold: &F) {
        // A chunk's first suffix is its total.
        let mut totals = identities(fold, self.chunks);
        for (chunk, total) in totals.iter_mut().enumerate() {
            *total = self.suffixes[CHUNK * chunk].clone();
        }
        let height = log2(self.chunks as u32 - 1) as usize + 1;
        self.levels = identities(fold, height * self.chunks);
        // Level 0 has nothing between a chunk and the middle.
        for height in 1..height {
            let level = &mut self.levels[height * self.chunks..][..self.chunks];
            let half = 1 << height;
            let mut middle = half;
            while middle < self.chunks {
                // Right of a middle the scan goes forward, and left of it backward.
                let mut state = fold.identity();
                for edge in middle + 1..self.chunks.min(middle + half) {
                    state = join_at(fold, edge, &state, &totals[edge - 1]);
                    level[edge] = state.clone();
                }
                state = fold.identity();
                for edge in (middle - half + 1..middle).rev() {
                    state = join_at(fold, edge, &totals[edge], &state);
                    level[edge - 1] = state.clone();
                }
                middle += 2 * half;
            }
        }
    }

    pub fn fold(&mut self, fold: &F, starts: &[u32], ends: &[u32], out: &mut [F::State]) {
        if const { F::INVERTIBLE } {
            return vectorized!(only_if F::GAINS_FROM_AVX2 => {
                let prefixes = look_up(&self.prefixes, self.base, starts);
                let wholes = look_up(&self.prefixes, self.base, ends);
                for (slot, (prefix, whole)) in out.iter_mut().zip(prefixes.zip(wholes)) {
                    *slot = fold.remove(prefix, whole);
                }
            });
        }
        let base = self.base as u32;
        self.entries.find(starts, ends, base, self.chunks as u32);
        let LevelEntries { lefts, rights, within_one_chunk } = &self.entries;
        let table = &*self;
        vectorized!(only_if F::GAINS_FROM_AVX2 => {
            let fronts = look_up(&table.suffixes, table.base, starts)
                .zip(look_up(&table.levels, 0, &lefts[..out.len()]));
            let backs = look_up(&table.levels, 0, &rights[..out.len()])
                .zip(look_up(&table.prefixes, table.base, ends));
            for (slot, ((a, b), (c, d))) in out.iter_mut().zip(fronts.zip(backs)) {
                *slot = fold.combine(&fold.combine(a, b), &fold.combine(c, d));
            }
            // A frame within one chunk has no suffix and prefix to join, so it is folded directly.
            for &frame in within_one_chunk {
                let rows = (starts[frame] - base) as usize..(ends[frame] - base) as usize;
                out[frame] = reduce(fold, &table.values[rows]);
            }
        });
    }
}

/// Scratch: each frame's two positions in the table's levels.
#[derive(Default)]
struct LevelEntries {
    lefts: Vec<u32>,
    rights: Vec<u32>,
    /// The frames that start and end in the same chunk.
    within_one_chunk: Vec<usize>,
}

impl LevelEntries {
    fn find(&mut self, starts: &[u32], ends: &[u32], base: u32, chunks: u32) {
        let chunk_of = move |position: u32| (position - base) / CHUNK as u32;
        let lefts = scratch_slice(&mut self.lefts, starts.len(), 0);
        let rights = scratch_slice(&mut self.rights, starts.len(), 0);
        let within_one_chunk = &mut self.within_one_chunk;
        within_one_chunk.clear();
        vectorized!({
            let frames = starts.iter().zip(ends);
            for ((left, right), (&start, &end)) in
                lefts.iter_mut().zip(rights.iter_mut()).zip(frames)
            {
                let first = chunk_of(start);
                let last = chunk_of(end);
                let level = log2(first ^ last) * chunks;
                *left = level + first;
                *right = level + last;
            }
            for (group, (lefts, rights)) in lefts.chunks(64).zip(rights.chunks(64)).enumerate() {
                let mut within = pack(lefts.iter().zip(rights).map(|(left, right)| left == right));
                while within != 0 {
                    within_one_chunk.push(64 * group + within.trailing_zeros() as usize);
                    within &= within - 1;
                }
            }
        });
    }
}

/// Combines two states, and renormalizes at every 64th edge of a chunk, which is about once a block.
#[inline(always)]
fn join_at<F: Fold>(fold: &F, edge: usize, earlier: &F::State, later: &F::State) -> F::State {
    let state = fold.combine(earlier, later);
    if edge.is_multiple_of(64) { fold.settle(state) } else { state }
}

#[inline(never)]
fn identities<F: Fold>(fold: &F, len: usize) -> Vec<F::State> {
    let mut states = Vec::new();
    scratch_slice(&mut states, len, fold.identity());
    states
}

#[cfg(test)]
mod tests {
    use super::super::naive::{column, for_each_fold, input, total};
    use super::*;

    fn check<F: Fold<Value = i64, State: PartialEq + std::fmt::Debug>>(fold: F) {
        use rand::{Rng, SeedableRng};
        let mut rng = rand::rngs::StdRng::seed_from_u64(1);
        let values = column(2500);
        let input = input(fold, &values);
        for span in [3..3, 0..15, 5..21, 7..40, 100..2500] {
            let frame = |_| {
                let start = rng.random_range(span.start..=span.end);
                let width = rng.random_range(0..=span.end - start) >> rng.random_range(0..7);
                (start as u32, (start + width) as u32)
            };
            let (starts, ends): (Vec<u32>, Vec<u32>) = (0..150).map(frame).unzip();
            let mut out = vec![input.fold.identity(); starts.len()];
            DisjointSparseTable::new(&input, span).fold(&input.fold, &starts, &ends, &mut out);
            for (state, (&start, &end)) in out.iter().zip(starts.iter().zip(&ends)) {
                assert_eq!(*state, total(&input.fold, &values[start as usize..end as usize]));
            }
        }
    }

    #[test]
    fn any_range_matches_a_plain_loop() {
        for_each_fold!(check);
    }
}
