//! Rules out most keys that a hash table lacks, without a branch or a probe sequence for each.

use std::sync::OnceLock;

use super::coder::{ABSENT, Coder, KEYS_AT_ONCE};

/// With one bit set for each key, at most one absent key in so many passes.
const BITS_PER_KEY: usize = 16;
/// Fibonacci hashing. It needs no seed, since keys that collide here are still looked up.
const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;

/// A Bloom filter with one hash function. It is built from its table when it is first used, and that
/// table must get no keys afterwards.
#[derive(Default)]
pub struct BloomFilter(OnceLock<Vec<u64>>);

impl BloomFilter {
    /// Gives each key its code, or else [`ABSENT`]. `find` does that for the keys that may be in the table.
    pub fn find<K: Copy + Default>(
        &self,
        coder: &Coder,
        keys: &[K],
        codes: &mut [u32],
        word_of: impl Fn(K) -> u64,
        find: impl Fn(&Coder, &[K], &mut [u32]) -> bool,
    ) {
        let bits = self.0.get_or_init(|| bits_of(coder));
        let mut passed = [K::default(); KEYS_AT_ONCE];
        let mut places = [0; KEYS_AT_ONCE];
        let mut found = [0; KEYS_AT_ONCE];
        codes.fill(ABSENT);
        for (keys, codes) in keys.chunks(KEYS_AT_ONCE).zip(codes.chunks_mut(KEYS_AT_ONCE)) {
            let mut count = 0;
            for (place, &key) in keys.iter().enumerate() {
                let bit = bit_of(word_of(key), bits);
                places[count % KEYS_AT_ONCE] = place;
                count += (bits[bit / 64] >> (bit % 64)) as usize & 1;
            }
            let places = &places[..count];
            passed.iter_mut().zip(places).for_each(|(key, &place)| *key = keys[place]);
            find(coder, &passed[..count], &mut found[..count]);
            places.iter().zip(&found).for_each(|(&place, &code)| codes[place] = code);
        }
    }
}

fn bits_of(coder: &Coder) -> Vec<u64> {
    let mut bits = vec![0; (BITS_PER_KEY * coder.len()).div_ceil(64).next_power_of_two()];
    for word in coder.words() {
        let bit = bit_of(word, &bits);
        bits[bit / 64] |= 1 << (bit % 64);
    }
    bits
}

#[inline(always)]
fn bit_of(word: u64, bits: &[u64]) -> usize {
    (word.wrapping_mul(MULTIPLIER) >> (u64::BITS - (64 * bits.len()).trailing_zeros())) as usize
}
