//! Bits that know how many ones precede each word, for rank and select.

use std::ops::Range;

use wide::bytemuck::{Pod, cast_slice_mut, try_cast};

use super::bits::{Bits, low_bits};
use super::merge::gallop;
use super::run::count_up;
use super::simd::vectorized;

/// Marks rows: those that start a partition or a peer group, or those that aren't null.
#[derive(Clone, Debug)]
pub struct Bitmap {
    bits: Bits,
    /// For each word, the ones before it.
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

    fn count_new_words(&mut self) {
        let (words, ranks) = (self.bits.words(), &mut self.ranks);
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

    /// The bits of these ranges, one after another.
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

    pub fn ones(&self) -> usize {
        self.rank(self.len())
    }

    /// The ones before `position`, which is at most the length.
    #[inline(always)]
    pub fn rank(&self, position: usize) -> usize {
        let below = self.bits.words()[position / 64] & low_bits(position % 64);
        (self.ranks[position / 64] + below.count_ones()) as usize
    }

    /// The position of the one that has `rank` ones before it, or the length if there is none.
    pub fn select(&self, rank: usize) -> usize {
        if rank >= self.ones() {
            return self.len();
        }
        // Ones that are evenly spread are found at the first guess.
        let guess = (rank as u64 * self.ranks.len() as u64 / self.ones() as u64) as usize;
        let index = gallop(&self.ranks, guess, |&ones| ones as usize <= rank) - 1;
        let (mut word, mut skip) = (self.bits.words()[index], rank as u32 - self.ranks[index]);
        let mut position = index * 64;
        for half in [32, 16, 8, 4, 2, 1] {
            let below = (word & low_bits(half)).count_ones();
            if below <= skip {
                (word, skip, position) = (word >> half, skip - below, position + half);
            }
        }
        position
    }

    /// The last one at or before `position`, or 0 if there is none.
    #[inline(always)]
    pub fn last_one(&self, position: usize) -> usize {
        match self.bits.words()[position / 64] << (63 - position % 64) {
            0 => self.rank(position).checked_sub(1).map_or(0, |rank| self.select(rank)),
            word => position - word.leading_zeros() as usize,
        }
    }

    /// The first one at or after `position`, or the length if there is none.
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

/// For each four bits, each of them as a whole word.
static NIBBLE_MASKS: [[u64; 4]; 16] = {
    let (mut masks, mut cell) = ([[0; 4]; 16], 0);
    while cell < 64 {
        masks[cell / 4][cell % 4] = (((cell / 4) >> (cell % 4) & 1) as u64).wrapping_neg();
        cell += 1;
    }
    masks
};

/// The rows that count. While all do, it holds no bitmap and a row is its own rank.
#[derive(Clone, Debug, Default)]
pub struct Mask {
    bitmap: Option<Bitmap>,
    len: usize,
}

impl Mask {
    /// Appends `len` rows, of which all count unless `bits` says otherwise.
    pub fn append(&mut self, bits: Option<Bits>, len: usize) {
        let ones = |count| Bits::filled(true, count);
        match (&mut self.bitmap, bits) {
            (None, None) => {}
            (None, Some(bits)) if self.len == 0 => self.bitmap = Some(Bitmap::new(bits)),
            (None, Some(bits)) => self.bitmap.insert(Bitmap::new(ones(self.len))).append(&bits),
            (Some(bitmap), bits) => bitmap.append(&bits.unwrap_or_else(|| ones(len))),
        }
        self.len += len;
    }

    pub fn keep(&mut self, ranges: &[Range<usize>]) {
        self.len = ranges.iter().map(Range::len).sum();
        let kept = self.bitmap.take().map(|bitmap| Bitmap::new(bitmap.pick(ranges)));
        self.bitmap = kept.filter(|bitmap| bitmap.ones() < bitmap.len());
    }

    #[inline(always)]
    pub fn bitmap(&self) -> Option<&Bitmap> {
        self.bitmap.as_ref()
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> bool {
        self.bitmap().map_or(row < self.len, |bitmap| bitmap.bits().get(row))
    }

    #[inline(always)]
    pub fn rank(&self, row: usize) -> usize {
        self.bitmap().map_or(row, |bitmap| bitmap.rank(row))
    }

    pub fn select(&self, rank: usize) -> usize {
        self.bitmap().map_or(rank.min(self.len), |bitmap| bitmap.select(rank))
    }

    /// The rows that have these ranks.
    pub fn rows(&self, ranks: Range<usize>) -> Vec<u32> {
        let mut rows = Vec::new();
        match self.bitmap() {
            Some(bitmap) => bitmap.selects(ranks, &mut rows),
            None => count_up(ranks, &mut rows),
        }
        rows
    }

    /// The rank of each of `rows`.
    pub fn ranks(&self, rows: Range<usize>, out: &mut Vec<u32>) {
        match self.bitmap() {
            Some(bitmap) => bitmap.ranks(rows, out),
            None => count_up(rows, out),
        }
    }

    /// Replaces each rank by its row. The two largest numbers are markers, and stay.
    pub fn select_each(&self, ranks: &mut [u32], scratch: &mut Vec<u32>) {
        self.bitmap().inspect(|bitmap| bitmap.select_each(ranks, scratch));
    }

    /// Replaces each row by its rank.
    pub fn rank_each(&self, rows: &mut [u32], scratch: &mut Vec<u32>) {
        self.bitmap().inspect(|bitmap| bitmap.rank_each(rows, scratch));
    }

    /// Puts `blank` in place of the values of rows that don't count. `values` start at row `first`.
    #[inline(always)]
    pub fn blank<T: Copy>(&self, first: usize, values: &mut [T], blank: T) {
        let Some(bitmap) = self.bitmap() else { return };
        for (index, chunk) in values.chunks_mut(64).enumerate() {
            let mut nulls = !bitmap.bits().word_at(first + 64 * index) & low_bits(chunk.len());
            while nulls != 0 {
                chunk[nulls.trailing_zeros() as usize] = blank;
                nulls &= nulls - 1;
            }
        }
    }

    /// The same for plain numbers. Those of 8 bytes are masked, at one cost for any share of nulls.
    #[inline(always)]
    pub fn blank_numbers<T: Pod>(&self, first: usize, values: &mut [T], blank: T) {
        let (Some(bitmap), Ok(word)) = (self.bitmap(), try_cast::<T, u64>(blank)) else {
            return self.blank(first, values, blank);
        };
        let (whole, rest) = values.as_chunks_mut::<64>();
        for (index, chunk) in whole.iter_mut().enumerate() {
            let kept = bitmap.bits().word_at(first + 64 * index);
            if kept != u64::MAX {
                let fours = cast_slice_mut::<T, u64>(chunk).as_chunks_mut::<4>().0;
                for (nibble, four) in fours.iter_mut().enumerate() {
                    let masks = &NIBBLE_MASKS[(kept >> (4 * nibble) & 15) as usize];
                    *four = std::array::from_fn(|at| ((four[at] ^ word) & masks[at]) ^ word);
                }
            }
        }
        self.blank(first + 64 * whole.len(), rest, blank);
    }

    pub fn bytes(&self) -> usize {
        self.bitmap().map_or(0, Bitmap::bytes)
    }
}
