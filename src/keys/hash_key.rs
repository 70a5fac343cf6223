//! A value of any type as a hash table key, and the hash function for it.

use std::hash::{BuildHasher, Hasher};

use foldhash::{fast, quality};

use crate::columns::bytes::short_word;
use crate::spec::Options;

/// A hash table key for a value of any type. Two keys are equal if both fields are.
///
/// Numbers and strings under 8 bytes are inlined in `word`. A longer value is in `bytes`, and
/// `word` is its hash, so unequal keys nearly always differ in `word` already.
#[derive(Clone, Copy, Default)]
pub struct Key<'a> {
    pub word: u64,
    pub bytes: &'a [u8],
}

impl Key<'_> {
    /// Can't equal a non-null key, whose `bytes` are either empty or at least 8 long.
    pub const NULL: Self = Self { word: 0, bytes: &[0] };

    #[inline(always)]
    pub fn number(word: u64) -> Self {
        Self { word, bytes: &[] }
    }
}

/// A hash function with a random seed, so that nobody can craft keys that collide.
#[derive(Clone)]
pub struct KeyHasher {
    for_bytes: fast::RandomState,
    /// Linear probing needs every bit well mixed.
    for_words: quality::RandomState,
    /// A mask for each hash. All ones, unless a test forces collisions.
    kept_bits: u64,
}

impl KeyHasher {
    pub fn new(options: &Options) -> Self {
        let kept_bits = if options.weak_hash { 0x0000_0100_0000_0003 } else { u64::MAX };
        Self { for_bytes: Default::default(), for_words: Default::default(), kept_bits }
    }

    #[inline(always)]
    pub fn hash(&self, word: u64) -> u64 {
        self.for_words.hash_one(word) & self.kept_bits
    }

    #[inline(always)]
    pub fn key_of_bytes<'a>(&self, bytes: &'a [u8]) -> Key<'a> {
        let len = bytes.len();
        if len >= 8 {
            let mut hasher = self.for_bytes.build_hasher();
            match (bytes.first_chunk(), bytes.last_chunk()) {
                // Keys of up to 64 bytes are hashed inline as 16-byte chunks, which may overlap.
                (Some(&first), Some(&last)) if len <= 32 => {
                    hasher.write_u128(u128::from_le_bytes(first));
                    hasher.write_u128(u128::from_le_bytes(last));
                    hasher.write_usize(len);
                }
                (Some(&first), Some(&last)) if len <= 64 => {
                    let inner = |at: usize| bytes[at..].first_chunk().copied().unwrap_or_default();
                    for chunk in [first, inner(16), inner(len - 32), last] {
                        hasher.write_u128(u128::from_le_bytes(chunk));
                    }
                    hasher.write_usize(len);
                }
                _ => hasher.write(bytes),
            }
            return Key { word: hasher.finish() & self.kept_bits, bytes };
        }
        // Overlapping reads cover each length without a loop. The length goes in the top byte.
        let content = match (bytes.first_chunk(), bytes.last_chunk()) {
            (Some(&first), Some(&last)) => {
                u64::from(u32::from_le_bytes(first))
                    | u64::from(u32::from_le_bytes(last)) << (8 * (len - 4))
            }
            _ if len == 0 => 0,
            _ => {
                u64::from(bytes[0])
                    | u64::from(bytes[len / 2]) << (8 * (len / 2))
                    | u64::from(bytes[len - 1]) << (8 * (len - 1))
            }
        };
        Key::number(short_word(content, len))
    }

    #[inline(always)]
    pub fn key_of_wide<'a>(&self, value: &'a i128) -> Key<'a> {
        match i64::try_from(*value) {
            Ok(narrow) => Key::number(narrow as u64),
            Err(_) => self.key_of_bytes(wide::bytemuck::bytes_of(value)),
        }
    }
}
