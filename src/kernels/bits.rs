//! A growable vector of bits, and ways to make bits from values.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, Buffer};
use wide::i8x16;

/// Bits in words, lowest first. Bits past the length are zero, and position `len` has a word.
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

/// The place of the highest bit of a number below 2^31, and 0 for 0. A float's exponent is a
/// logarithm that vector instructions can take.
#[inline(always)]
pub fn log2(number: u32) -> u32 {
    // With the second highest bit cleared, rounding can't reach the next power of two.
    (((number & !(number >> 1)) as i32 | 1) as f32).to_bits() / (1 << 23) - 127
}

/// One bit for each of up to 64 flags.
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

    /// False past the end.
    #[inline(always)]
    pub fn get(&self, position: usize) -> bool {
        self.words.get(position / 64).unwrap_or(&0) >> (position % 64) & 1 == 1
    }

    /// The 64 bits from `position` on.
    #[inline(always)]
    pub fn word_at(&self, position: usize) -> u64 {
        let word = |index: usize| self.words.get(index).copied().unwrap_or(0);
        word(position / 64) >> (position % 64)
            | word(position / 64 + 1) << 1 << (63 - position % 64)
    }

    /// Appends the lowest `count` bits of `word`.
    #[inline(always)]
    pub fn push_word(&mut self, word: u64, count: usize) {
        let used = self.len % 64;
        let word = word & low_bits(count);
        self.words[self.len / 64] |= word << used;
        self.len += count;
        if used + count >= 64 {
            self.words.push(word >> 1 >> (63 - used));
        }
    }

    /// Appends `count` bits, which `words` must hold.
    #[inline(always)]
    pub fn extend(&mut self, words: impl Iterator<Item = u64>, count: usize) {
        self.words.reserve(count / 64 + 1);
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
    }

    pub fn extend_with(&mut self, value: bool, count: usize) {
        self.extend(
            std::iter::repeat_n(if value { u64::MAX } else { 0 }, count.div_ceil(64)),
            count,
        );
    }

    pub fn extend_from(&mut self, other: &Self, range: Range<usize>) {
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
        if !rest.is_empty() {
            self.push_word(pack(rest.iter().map(&test)), rest.len());
        }
    }

    /// Appends, for each value but the first, whether the one before it and it pass `test`.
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

    pub fn set(&mut self, position: usize) {
        if position < self.len {
            self.words[position / 64] |= 1 << (position % 64);
        }
    }

    /// Sets the bits that are set in `other`, which is as long.
    pub fn union(&mut self, other: &Self) {
        self.words.iter_mut().zip(&other.words).for_each(|(word, other)| *word |= other);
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
