//! A bitmap with a count of the ones before each word, for rank and select.

use std::ops::Range;

use super::bits::{Bits, low_bits};
use crate::kernels::sort::merge::gallop;
use crate::runtime::simd::vectorized;

/// Marks rows: those that start a partition or a peer group, or those that aren't null.
///
/// The rank of a position is the number of ones before it, and select is the inverse. Where the
/// ones mark starts, a segment is the rows from one of them up to the next.
///
/// ```text
/// position   0 1 2 3 4 5 6
/// bit        1 0 0 1 1 0        select(1) = 3, select(3) = 6 (the length)
/// rank       0 1 1 1 2 3 3      segment(1) = 0..3, segment(5) = 4..6
/// ```
///
/// Rank is O(1). Select is O(log n), and O(1) if the ones are evenly spread.
#[derive(Clone, Debug)]
pub struct Bitmap {
    bits: Bits,
    /// Invariant: `ranks[i]` is the number of ones in the words before word `i`, for every word.
    ranks: Vec<u32>,
}

impl Default for Bitmap {
    fn default() -> Self {
        Self::new(Bits::default())
    }
}

impl Bitmap {
    pub fn new(bits: Bits) -> Self {
        let mut bitmap = Self { bits, ranks: vec![0] };
        bitmap.count_new_words();
        bitmap
    }

    pub fn append(&mut self, more: &Bits) {
        self.bits.extend_from(more, 0..more.len());
        self.count_new_words();
    }

    /// Extends `ranks` over appended words. Earlier entries stay valid, so appending is O(new
    /// bits).
    fn count_new_words(&mut self) {
        debug_assert!(u32::try_from(self.len()).is_ok());
        let words = self.bits.words();
        let ranks = &mut self.ranks;
        let counted = ranks.len() - 1;
        ranks.resize(words.len(), 0);
        vectorized!({
            let mut ones = ranks[counted];
            for (rank, word) in ranks[counted + 1..].iter_mut().zip(&words[counted..]) {
                ones += word.count_ones();
                *rank = ones;
            }
        });
    }

    /// The bits in `ranges`, concatenated.
    pub fn pick(&self, ranges: &[Range<usize>]) -> Bits {
        let mut bits = Bits::default();
        ranges.iter().for_each(|range| bits.extend_from(&self.bits, range.clone()));
        bits
    }

    #[inline(always)]
    pub fn bits(&self) -> &Bits {
        &self.bits
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.bits.len()
    }

    /// The number of ones.
    pub fn ones(&self) -> usize {
        self.rank(self.len())
    }

    /// The number of ones before `position`, which is at most the length.
    #[inline(always)]
    pub fn rank(&self, position: usize) -> usize {
        debug_assert!(position <= self.len());
        let below = self.bits.words()[position / 64] & low_bits(position % 64);
        (self.ranks[position / 64] + below.count_ones()) as usize
    }

    /// The position of the one that has `rank` ones before it, or the length if there is none.
    pub fn select(&self, rank: usize) -> usize {
        if rank >= self.ones() {
            return self.len();
        }
        // Search for the word, starting from where it would be if the ones were evenly spread.
        let guess = (rank as u64 * self.ranks.len() as u64 / self.ones() as u64) as usize;
        let index = gallop(&self.ranks, guess, |&ones| ones as usize <= rank) - 1;
        let mut word = self.bits.words()[index];
        let mut skip = rank as u32 - self.ranks[index];
        let mut position = index * 64;
        // Binary search within the word: skip the lower half if it has too few ones.
        for half in [32, 16, 8, 4, 2, 1] {
            let below = (word & low_bits(half)).count_ones();
            if below <= skip {
                word >>= half;
                skip -= below;
                position += half;
            }
        }
        debug_assert!(self.bits.get(position) && self.rank(position) == rank);
        position
    }

    /// The position of the last one at or before `position`, or 0 if there is none.
    #[inline(always)]
    pub fn last_one(&self, position: usize) -> usize {
        match self.bits.words()[position / 64] << (63 - position % 64) {
            0 => self.rank(position).checked_sub(1).map_or(0, |rank| self.select(rank)),
            word => position - word.leading_zeros() as usize,
        }
    }

    /// The position of the first one at or after `position`, or the length if there is none.
    #[inline(always)]
    pub fn next_one(&self, position: usize) -> usize {
        match self.bits.word_at(position) {
            0 => self.select(self.rank(position.min(self.len()))),
            word => position + word.trailing_zeros() as usize,
        }
    }

    /// The partition or peer group that holds `row`, if the ones mark their starts.
    #[inline(always)]
    pub fn segment(&self, row: usize) -> Range<usize> {
        self.last_one(row)..self.next_one(row + 1)
    }

    pub fn bytes(&self) -> usize {
        self.bits.bytes() + size_of::<u32>() * self.ranks.capacity()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::bitmap::bits::samples::{self, to_bits, to_flags};

    #[test]
    fn queries_match_a_scan_after_appends() {
        for flags in samples::flags() {
            let len = flags.len();
            let mut bitmap = Bitmap::default();
            flags.chunks(150).for_each(|chunk| bitmap.append(&to_bits(chunk)));
            let ones: Vec<_> = (0..len).filter(|&position| flags[position]).collect();
            assert_eq!(bitmap.ones(), ones.len());
            assert!(bitmap.bytes() >= len / 8 + len / 16);
            for position in 0..=len {
                let rank = ones.partition_point(|&one| one < position);
                let last = ones.iter().rfind(|&&one| one <= position).map_or(0, |&one| one);
                let next = |from| ones.iter().find(|&&one| one >= from).map_or(len, |&one| one);
                assert_eq!(bitmap.rank(position), rank);
                assert_eq!(bitmap.select(position), ones.get(position).map_or(len, |&one| one));
                assert_eq!(bitmap.next_one(position), next(position));
                assert_eq!(bitmap.segment(position), last..next(position + 1));
            }
        }
    }

    #[test]
    fn pick_concatenates_ranges() {
        for flags in samples::flags() {
            let ranges = samples::ranges(flags.len());
            let expected: Vec<_> =
                ranges.iter().flat_map(|it| flags[it.clone()].to_vec()).collect();
            assert_eq!(to_flags(&Bitmap::new(to_bits(&flags)).pick(&ranges)), expected);
        }
    }
}
