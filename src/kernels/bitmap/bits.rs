//! A growable vector of bits, and ways to make bits from values.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, Buffer};
use wide::i8x16;

use crate::runtime::read_ahead::prefetch_after;
use crate::runtime::simd::vectorized;

/// Bits packed into 64-bit words, least significant first.
///
/// Invariant: there are `len / 64 + 1` words, and all bits from `len` on are zero. So position
/// `len` can be read like any other, and whole words can be counted without a mask.
#[derive(Clone, Debug)]
pub struct Bits {
    words: Vec<u64>,
    len: usize,
}

impl Default for Bits {
    fn default() -> Self {
        Self { words: vec![0], len: 0 }
    }
}

/// A word with the lowest `count` bits set, for a count up to 64.
#[inline(always)]
pub fn low_bits(count: usize) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

/// The base-2 logarithm, rounded down, of a number below 2^31. It is 0 for 0.
///
/// It reads the exponent of the number as an `f32`, because AVX2 can convert to floats but can't
/// count leading zeros.
#[inline(always)]
pub fn log2(number: u32) -> u32 {
    // With the second highest bit cleared, rounding can't reach the next power of two.
    (((number & !(number >> 1)) as i32 | 1) as f32).to_bits() / (1 << 23) - 127
}

/// Packs up to 64 flags into a word, with the first flag in the lowest bit.
///
/// The flags are written as bytes first, so that one instruction gathers 16 of them.
#[inline(always)]
pub fn pack(flags: impl Iterator<Item = bool>) -> u64 {
    let mut bytes = [[0_i8; 16]; 4];
    for (byte, flag) in bytes.as_flattened_mut().iter_mut().zip(flags) {
        *byte = -i8::from(flag);
    }
    let mut word = 0;
    for (quarter, bytes) in bytes.into_iter().enumerate() {
        word |= u64::from(i8x16::from_array(bytes).to_bitmask()) << (16 * quarter);
    }
    word
}

impl Bits {
    pub fn concat(parts: &[Self]) -> Self {
        let mut bits = Self::default();
        parts.iter().for_each(|part| bits.extend_from(part, 0..part.len()));
        bits
    }

    pub fn filled(value: bool, len: usize) -> Self {
        let mut bits = Self::default();
        bits.extend_with(value, len);
        bits
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// The bit at `position`, or false past the end.
    #[inline(always)]
    pub fn get(&self, position: usize) -> bool {
        self.words.get(position / 64).unwrap_or(&0) >> (position % 64) & 1 == 1
    }

    /// The 64 bits that start at `position`, with zeros past the end.
    #[inline(always)]
    pub fn word_at(&self, position: usize) -> u64 {
        let word = |index: usize| self.words.get(index).copied().unwrap_or(0);
        // The second word is shifted in two steps, since one shift by 64 would overflow.
        word(position / 64) >> (position % 64)
            | word(position / 64 + 1) << 1 << (63 - position % 64)
    }

    /// Appends the lowest `count` bits of `word`.
    #[inline(always)]
    pub fn push_word(&mut self, word: u64, count: usize) {
        debug_assert!(count <= 64);
        let used = self.len % 64;
        let word = word & low_bits(count);
        self.words[self.len / 64] |= word << used;
        self.len += count;
        if used + count >= 64 {
            self.words.push(word >> 1 >> (63 - used));
        }
        debug_assert!(self.is_well_formed());
    }

    /// Appends the first `count` bits of `words`, which must have that many.
    #[inline(always)]
    pub fn extend(&mut self, words: impl Iterator<Item = u64>, count: usize) {
        self.reserve(count);
        let end = self.len + count;
        if self.len.is_multiple_of(64) {
            self.words.pop();
            self.words.extend(words.take(count.div_ceil(64)));
            self.words.resize(end / 64 + 1, 0);
            self.words[end / 64] &= low_bits(end % 64);
            self.len = end;
        } else {
            for word in words.take(count.div_ceil(64)) {
                self.push_word(word, (end - self.len).min(64));
            }
        }
        debug_assert!(self.len == end && self.is_well_formed());
    }

    fn is_well_formed(&self) -> bool {
        self.words.len() == self.len / 64 + 1 && self.words[self.len / 64] >> (self.len % 64) == 0
    }

    /// Makes room for so many more bits.
    pub fn reserve(&mut self, count: usize) {
        self.words.reserve(count / 64 + 1);
    }

    /// Appends `count` copies of `value`.
    pub fn extend_with(&mut self, value: bool, count: usize) {
        self.extend(
            std::iter::repeat_n(if value { u64::MAX } else { 0 }, count.div_ceil(64)),
            count,
        );
    }

    /// Appends the bits of `other` in `range`.
    pub fn extend_from(&mut self, other: &Self, range: Range<usize>) {
        if range.start.is_multiple_of(64) && self.len.is_multiple_of(64) {
            self.words.pop();
            self.words.extend_from_slice(&other.words[range.start / 64..=range.end / 64]);
            self.len += range.len();
            self.words[self.len / 64] &= low_bits(self.len % 64);
            return;
        }
        if range.start == 0 {
            return self.extend(other.words.iter().copied(), range.len());
        }
        self.extend(range.clone().step_by(64).map(|start| other.word_at(start)), range.len());
    }

    /// Appends whether each value passes `test`.
    #[inline(always)]
    pub fn extend_where<T>(&mut self, values: &[T], test: impl Fn(&T) -> bool) {
        let (whole, rest) = values.as_chunks::<64>();
        for chunk in whole {
            self.push_word(pack(chunk.iter().map(&test)), 64);
        }
        let mut last_word = 0;
        for value in rest.iter().rev() {
            last_word = last_word << 1 | u64::from(test(value));
        }
        self.push_word(last_word, rest.len());
    }

    /// Whether each value passes `test`.
    pub fn passing<T>(values: &[T], test: impl Fn(&T) -> bool) -> Self {
        vectorized!({
            let mut bits = Self::default();
            bits.extend_where(values, test);
            bits
        })
    }

    /// `test` of each value's predecessor and that value, for many values that aren't in cache.
    ///
    /// It reads two halves of them in turn, and prefetches both. Left to the CPU's own prefetcher,
    /// it takes more than twice as long.
    #[inline(always)]
    pub fn of_pairs<T>(before: &T, values: &[T], test: impl Fn(&T, &T) -> bool) -> Self {
        const STREAMS: usize = 2;
        let word =
            |before: &[T], values: &[T]| pack(before.iter().zip(values).map(|(a, b)| test(a, b)));
        let mut words = vec![0; values.len() / 64 + 1];
        let whole_words = values.len() / 64;
        let stream_words = whole_words.saturating_sub(1).div_ceil(STREAMS);
        for step in 1..=stream_words {
            for index in (0..STREAMS).map(|stream| stream * stream_words + step) {
                if let Some(chunk) = values.get(64 * index - 1..).and_then(<[T]>::first_chunk::<65>)
                {
                    prefetch_after(&chunk[1..]);
                    words[index] = word(&chunk[..64], &chunk[1..]);
                }
            }
        }
        if whole_words > 0 {
            words[whole_words] = word(&values[64 * whole_words - 1..], &values[64 * whole_words..]);
        }
        if let [first, later @ ..] = &values[..values.len().min(64)] {
            words[0] = word(values, later) << 1 | u64::from(test(before, first));
        }
        Self { words, len: values.len() }
    }

    /// Appends `test(values[i - 1], values[i])` for each `i` from 1 on.
    #[inline(always)]
    pub fn extend_pairs<T>(&mut self, values: &[T], test: impl Fn(&T, &T) -> bool) {
        let word = |values: &[T]| pack(values.iter().zip(&values[1..]).map(|(a, b)| test(a, b)));
        let mut rest = values;
        while let Some(chunk) = rest.first_chunk::<65>() {
            self.push_word(word(chunk), 64);
            rest = &rest[64..];
        }
        if rest.len() > 1 {
            self.push_word(word(rest), rest.len() - 1);
        }
    }

    /// The positions of the ones, in order.
    pub fn ones(&self) -> impl Iterator<Item = usize> {
        self.words.iter().enumerate().flat_map(|(index, &word)| {
            let words = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
            words
                .take_while(|&word| word != 0)
                .map(move |word| 64 * index + word.trailing_zeros() as usize)
        })
    }

    /// Sets the bit at `position`. Does nothing past the end.
    pub fn set(&mut self, position: usize) {
        if position < self.len {
            self.words[position / 64] |= 1 << (position % 64);
        }
    }

    /// Sets each bit that is set in `other`, which must have the same length.
    pub fn union(&mut self, other: &Self) {
        debug_assert_eq!(self.len, other.len);
        self.words.iter_mut().zip(&other.words).for_each(|(word, other)| *word |= other);
    }

    /// Clears each bit that is clear in `other`, which must have the same length.
    pub fn intersect(&mut self, other: &Self) {
        debug_assert_eq!(self.len, other.len);
        self.words.iter_mut().zip(&other.words).for_each(|(word, other)| *word &= other);
    }

    /// Clears the bits that are set in `other`, which is as long.
    pub fn without(mut self, other: &Self) -> Self {
        debug_assert_eq!(self.len, other.len);
        self.words.iter_mut().zip(&other.words).for_each(|(word, other)| *word &= !other);
        self
    }

    pub fn is_all_ones(&self) -> bool {
        let (whole, rest) = self.words.split_at(self.len / 64);
        whole.iter().all(|&word| word == u64::MAX)
            && rest.iter().all(|&word| word == low_bits(self.len % 64))
    }

    pub fn bytes(&self) -> usize {
        size_of::<u64>() * self.words.capacity()
    }
}

impl From<&BooleanBuffer> for Bits {
    fn from(buffer: &BooleanBuffer) -> Self {
        let mut bits = Self::default();
        bits.extend(buffer.bit_chunks().iter_padded(), buffer.len());
        bits
    }
}

impl From<Bits> for BooleanBuffer {
    fn from(mut bits: Bits) -> Self {
        bits.words.iter_mut().for_each(|word| *word = word.to_le());
        Self::new(Buffer::from_vec(bits.words), 0, bits.len)
    }
}

/// Inputs for the tests of everything that is built on bits.
#[cfg(test)]
pub mod samples {
    use rand::prelude::*;

    use super::Bits;

    /// Seeded flags, from none set to all set, with lengths on both sides of a word's edge.
    pub fn flags() -> Vec<Vec<bool>> {
        let mut rng = StdRng::seed_from_u64(1);
        let mut samples = Vec::new();
        for len in [0, 1, 7, 63, 64, 65, 128, 129, 200, 1000] {
            for density in [0.0, 0.005, 0.1, 0.5, 0.98, 1.0] {
                samples.push((0..len).map(|_| rng.random_bool(density)).collect());
            }
        }
        // Two distant clusters defeat a search that expects evenly spread ones.
        samples.push((0..1500).map(|row| !(150..1300).contains(&row)).collect());
        samples
    }

    /// Ranges within `0..len`: the whole, empty ones at both ends, and seeded ones.
    pub fn ranges(len: usize) -> Vec<std::ops::Range<usize>> {
        let mut rng = StdRng::seed_from_u64(2);
        let mut ranges = vec![0..len, 0..0, len..len, 0..len / 2, len.min(64)..len];
        for _ in 0..8 {
            let start = rng.random_range(0..=len);
            ranges.push(start..rng.random_range(start..=len));
        }
        ranges
    }

    pub fn to_bits(flags: &[bool]) -> Bits {
        let mut bits = Bits::default();
        flags.iter().for_each(|&flag| bits.push_word(flag.into(), 1));
        bits
    }

    pub fn to_flags(bits: &Bits) -> Vec<bool> {
        (0..bits.len()).map(|position| bits.get(position)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::samples::{self, to_bits, to_flags};
    use super::*;

    #[test]
    fn log2_is_exact_around_each_power_of_two() {
        assert_eq!(log2(0), 0);
        for power in (1..31).map(|bit| 1_u32 << bit) {
            for number in [power - 1, power, power + 1, power + power / 2, power + (power - 1)] {
                assert_eq!(log2(number), number.ilog2(), "{number}");
            }
        }
    }

    #[test]
    fn word_at_reads_the_next_64_bits() {
        for flags in samples::flags() {
            let bits = to_bits(&flags);
            for position in (0..flags.len() + 130).step_by(3) {
                let next = flags.iter().skip(position).take(64);
                let expected: u64 = next.enumerate().map(|(bit, &it)| u64::from(it) << bit).sum();
                assert_eq!(bits.word_at(position), expected);
                assert_eq!(bits.get(position), flags.get(position) == Some(&true));
            }
        }
    }

    #[test]
    fn pairs_and_positions_match_flags() {
        for flags in samples::flags() {
            for len in [0, 1, 63, 64, 65, 128, 129, 192, 300, flags.len()] {
                let flags = &flags[..len.min(flags.len())];
                let sums = flags.iter().scan(0, |sum, &flag| {
                    *sum += u32::from(flag);
                    Some(*sum)
                });
                let bits = Bits::of_pairs(&0, &Vec::from_iter(sums), |before, this| before < this);
                assert!(bits.is_well_formed());
                assert_eq!(to_flags(&bits), flags);
                assert_eq!(bits.is_all_ones(), !flags.contains(&false));
                let ones = (0..flags.len() as u32).filter(|&at| flags[at as usize]);
                assert_eq!(bits.positions(), Vec::from_iter(ones));
            }
        }
    }

    #[test]
    fn appends_at_any_alignment() {
        for flags in samples::flags() {
            let source = to_bits(&flags);
            for lead in [0, 1, 63, 64] {
                for range in samples::ranges(flags.len()) {
                    let part = &flags[range.clone()];
                    let mut bits = Bits::filled(true, lead);
                    bits.extend_from(&source, range);
                    bits.extend_where(part, |flag| !flag);
                    bits.extend_pairs(part, |before, flag| before < flag);
                    bits.extend_with(false, lead);

                    let mut expected = vec![true; lead];
                    expected.extend(part);
                    expected.extend(part.iter().map(|flag| !flag));
                    expected.extend(part.windows(2).map(|pair| !pair[0] && pair[1]));
                    expected.extend(vec![false; lead]);
                    assert_eq!(to_flags(&bits), expected);
                }
            }
        }
    }

    #[test]
    fn sets_unites_and_concatenates() {
        for flags in samples::flags() {
            let mut bits = to_bits(&flags);
            let twice = Bits::concat(&[bits.clone(), bits.clone()]);
            assert_eq!(to_flags(&twice), flags.repeat(2));
            assert!(twice.bytes() >= twice.len() / 8);

            let mut thirds = Bits::filled(false, flags.len());
            (0..flags.len() + 9).step_by(3).for_each(|position| thirds.set(position));
            assert!(thirds.is_well_formed());
            bits.union(&thirds);
            let expected: Vec<_> = (0..flags.len()).map(|at| flags[at] || at % 3 == 0).collect();
            assert_eq!(to_flags(&bits), expected);
            assert!(bits.ones().eq((0..flags.len()).filter(|&at| expected[at])));
        }
    }

    #[test]
    fn converts_to_and_from_sliced_arrow_buffers() {
        for flags in samples::flags() {
            let buffer = BooleanBuffer::from(to_bits(&flags));
            for range in samples::ranges(flags.len()) {
                let bits = Bits::from(&buffer.slice(range.start, range.len()));
                assert_eq!(to_flags(&bits), flags[range]);
            }
        }
    }
}
