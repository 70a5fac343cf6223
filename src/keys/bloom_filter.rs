//! Rules out most keys that a hash table lacks, without a branch or a probe sequence for each.

use std::sync::OnceLock;

use super::coder::{ABSENT, Coder, KEYS_AT_ONCE};
use super::selection_mask::SelectionMask;
use crate::runtime::simd::vectorized;

/// With so many, about one absent key in 60 passes.
const BITS_PER_KEY: usize = 16;
/// The hash needs no seed, since keys that collide here are still looked up.
const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;

/// A blocked Bloom filter: both bits of a key are in one word. It is built from its table when it is first used, and that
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
            select(bits, keys, &word_of).for_each(|place| {
                places[count] = place;
                passed[count] = keys[place];
                count += 1;
            });
            find(coder, &passed[..count], &mut found[..count]);
            places.iter().zip(&found[..count]).for_each(|(&place, &code)| codes[place] = code);
        }
    }
}

/// The keys that pass. Listing them in the same loop takes three times as long.
fn select<K: Copy>(bits: &[u64], keys: &[K], word_of: impl Fn(K) -> u64) -> SelectionMask {
    vectorized!({
        let last = bits.len().checked_sub(1).expect("a filter has a word");
        SelectionMask::of(
            keys,
            #[inline(always)]
            |&key| {
                let (index, mask) = bits_for(word_of(key));
                bits[index & last] & mask == mask
            },
        )
    })
}

fn bits_of(coder: &Coder) -> Vec<u64> {
    let mut bits = vec![0; (BITS_PER_KEY * coder.len()).div_ceil(64).next_power_of_two()];
    let last = bits.len() - 1;
    for (index, mask) in coder.words().map(bits_for) {
        bits[index & last] |= mask;
    }
    bits
}

/// A key's word of the filter, before that is wrapped to its size, and its two bits there.
#[inline(always)]
fn bits_for(word: u64) -> (usize, u64) {
    let product = u128::from(word) * u128::from(MULTIPLIER);
    let hash = (product >> 64) as u64 ^ product as u64;
    ((hash >> 12) as usize, 1 << (hash % 64) | 1 << ((hash >> 6) % 64))
}
