//! A wavelet matrix (Claude, Navarro and Ordóñez): the k-th smallest rank in any ranges.

use std::hint::select_unpredictable;
use std::ops::Range;

use crate::kernels::bitmap::Bitmap;
use crate::kernels::bitmap::bits::Bits;
use crate::runtime::interrupt::checkpointed_chunks;
use crate::runtime::simd::vectorized;

/// Each level stores one bit of every rank, highest first. It then stably moves the ranks with a
/// zero in that bit ahead of the others, to give the next level's order. So a range of one level
/// maps to two ranges of the next: one among the zeros, and one among the ones.
///
/// ```text
/// level 0   ranks 2 0 3 1   bits 1 0 1 0   2 zeros
/// level 1   ranks 0 1 2 3   bits 0 1 0 1   2 zeros
/// ```
///
/// To find the second smallest (k = 1) in 0..3: level 0 has one zero there, so the answer's high
/// bit is 1, and it is the smallest of the ones, at 2..4 in level 1. That range has a zero, so the
/// low bit is 0, and the answer is 2.
pub struct Wavelet {
    levels: Vec<Level>,
}

struct Level {
    bitmap: Bitmap,
    /// The number of zeros in the bitmap, which is where its ones start in the next level.
    zeros: usize,
}

impl Wavelet {
    /// O(n log r) for ranks below r.
    pub fn new(mut ranks: Vec<u32>) -> Self {
        vectorized!({
            let mut levels = Vec::new();
            let mut next = ranks.clone();
            for bit in
                (0..u32::BITS - ranks.iter().fold(0, |all, rank| all | rank).leading_zeros()).rev()
            {
                let mut bits = Bits::default();
                bits.extend_where(&ranks, |rank| rank >> bit & 1 == 1);
                let bitmap = Bitmap::new(bits);
                let zeros = ranks.len() - bitmap.ones();
                let mut zero_slot = 0;
                let mut one_slot = zeros;
                for chunk in checkpointed_chunks(&ranks) {
                    for &rank in chunk {
                        let one = (rank >> bit & 1) as usize;
                        next[select_unpredictable(one == 1, one_slot, zero_slot)] = rank;
                        zero_slot += 1 - one;
                        one_slot += one;
                    }
                }
                debug_assert!(zero_slot == zeros && one_slot == ranks.len());
                std::mem::swap(&mut ranks, &mut next);
                levels.push(Level { bitmap, zeros });
            }
            Self { levels }
        })
    }

    /// The rank that has `k` smaller ones in some half-open `ranges` of positions, which must hold
    /// more than `k`. It overwrites the ranges. O(log n) for each range.
    #[inline(always)]
    pub fn nth(&self, ranges: &mut [(usize, usize)], mut k: usize) -> usize {
        debug_assert!(k < ranges.iter().map(|(start, end)| end - start).sum());
        let mut rank = 0;
        for Level { bitmap, zeros } in &self.levels {
            let zeros_before = |position: usize| position - bitmap.rank(position);
            let smaller: usize =
                ranges.iter().map(|&(start, end)| zeros_before(end) - zeros_before(start)).sum();
            let is_one = k >= smaller;
            let descend = |position| {
                select_unpredictable(is_one, zeros + bitmap.rank(position), zeros_before(position))
            };
            for (start, end) in ranges.iter_mut() {
                *start = descend(*start);
                *end = descend(*end);
            }
            k -= select_unpredictable(is_one, smaller, 0);
            rank = 2 * rank + usize::from(is_one);
        }
        rank
    }

    /// How many ranks at these positions are below `bound`. O(log n).
    #[inline(always)]
    pub fn count_below(&self, positions: Range<usize>, bound: usize) -> usize {
        if positions.is_empty() || bound >> self.levels.len() != 0 {
            return positions.len();
        }
        let Range { mut start, mut end } = positions;
        let mut count = 0;
        for (Level { bitmap, zeros }, bit) in self.levels.iter().zip((0..self.levels.len()).rev()) {
            let is_one = bound >> bit & 1 == 1;
            let ones_to_start = bitmap.rank(start);
            let ones_to_end = bitmap.rank(end);
            count += select_unpredictable(is_one, end - start - (ones_to_end - ones_to_start), 0);
            start = select_unpredictable(is_one, zeros + ones_to_start, start - ones_to_start);
            end = select_unpredictable(is_one, zeros + ones_to_end, end - ones_to_end);
        }
        count
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn nth_and_counts_match_sorting_the_ranges() {
        let mut rng = StdRng::seed_from_u64(10);
        for len in [1, 2, 3, 4, 5, 63, 64, 65, 300] {
            let mut ranks: Vec<u32> = (0..len as u32).collect();
            ranks.shuffle(&mut rng);
            let wavelet = Wavelet::new(ranks.clone());
            for case in 0..30 {
                let mut edges: Vec<_> =
                    (0..2 * (1 + case % 3)).map(|_| rng.random_range(0..=len)).collect();
                edges.sort();
                let ranges: Vec<_> = edges.chunks(2).map(|pair| (pair[0], pair[1])).collect();
                let mut sorted: Vec<_> =
                    ranges.iter().flat_map(|&(start, end)| &ranks[start..end]).collect();
                sorted.sort();
                for (k, &rank) in sorted.into_iter().enumerate() {
                    assert_eq!(wavelet.nth(&mut ranges.clone(), k), rank as usize);
                    let count =
                        |&(start, end): &_| wavelet.count_below(start..end, rank as usize + 1);
                    assert_eq!(ranges.iter().map(count).sum::<usize>(), k + 1);
                }
            }
        }
    }
}
