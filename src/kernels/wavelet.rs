//! A wavelet matrix (Claude, Navarro and Ordóñez): the k-th smallest rank in any ranges.

use std::hint::select_unpredictable;

use super::bitmap::Bitmap;
use super::bits::Bits;
use super::simd::vectorized;

/// Each level holds one bit of every rank, highest first, and then moves the ranks with a zero
/// there ahead of the others. A range of one level is thus two ranges of the next.
pub struct Wavelet {
    /// Each level's bits, and the number of zeros among them.
    levels: Vec<(Bitmap, usize)>,
}

impl Wavelet {
    /// `ranks` are below their count. O(n log n).
    pub fn new(mut ranks: Vec<u32>) -> Self {
        vectorized!({
            let (mut levels, mut next) = (Vec::new(), ranks.clone());
            for bit in (0..ranks.len().next_power_of_two().ilog2()).rev() {
                let mut bits = Bits::default();
                bits.extend_where(&ranks, |rank| rank >> bit & 1 == 1);
                let bitmap = Bitmap::new(bits);
                let zeros = ranks.len() - bitmap.ones();
                let (mut zero_slot, mut one_slot) = (0, zeros);
                for &rank in &ranks {
                    let one = (rank >> bit & 1) as usize;
                    next[select_unpredictable(one == 1, one_slot, zero_slot)] = rank;
                    (zero_slot, one_slot) = (zero_slot + 1 - one, one_slot + one);
                }
                std::mem::swap(&mut ranks, &mut next);
                levels.push((bitmap, zeros));
            }
            Self { levels }
        })
    }

    /// The rank that has `k` smaller ones in the given ranges, which it overwrites. O(log n).
    #[inline(always)]
    pub fn nth(&self, ranges: &mut [(usize, usize)], mut k: usize) -> usize {
        let mut rank = 0;
        for (bitmap, zeros) in &self.levels {
            let zeros_before = |position: usize| position - bitmap.rank(position);
            let smaller: usize =
                ranges.iter().map(|&(start, end)| zeros_before(end) - zeros_before(start)).sum();
            let is_one = k >= smaller;
            let descend = |position| {
                select_unpredictable(is_one, zeros + bitmap.rank(position), zeros_before(position))
            };
            ranges
                .iter_mut()
                .for_each(|(start, end)| (*start, *end) = (descend(*start), descend(*end)));
            k -= select_unpredictable(is_one, smaller, 0);
            rank = 2 * rank + usize::from(is_one);
        }
        rank
    }
}
