//! A buffer of the keys that were hash partitioned to one shard, packed contiguously.

use super::coder::{Coder, KEYS_AT_ONCE};
use super::hash_key::Key;
use crate::runtime::arch::prefetch;
use crate::runtime::interrupt::checkpoint;

/// A header is the key's `word` and a length byte. The key's bytes follow it.
const HEADER_BYTES: usize = size_of::<u64>() + 1;
/// The length byte of a key at least this long. Such a key is borrowed, since a cache miss costs
/// less than copying it.
const LONG: u8 = 128;
/// The prefetch distance: two cache lines. The hardware prefetcher can't track a stream per shard.
const BYTES_AHEAD: usize = 128;

#[derive(Clone, Default)]
pub struct Entries<'k> {
    /// A copy of the keys, so that they are read sequentially. In the input they are scattered.
    packed: Vec<u8>,
    long: Vec<&'k [u8]>,
    len: usize,
}

impl<'k> Entries<'k> {
    #[inline(always)]
    pub fn push(&mut self, key: Key<'k>) {
        prefetch(self.packed.as_ptr(), self.packed.len() + BYTES_AHEAD);
        let len = key.bytes.len().min(LONG.into()) as u8;
        let mut header = [len; HEADER_BYTES];
        header[..size_of::<u64>()].copy_from_slice(&key.word.to_ne_bytes());
        self.packed.extend_from_slice(&header);
        match len {
            0 => {}
            LONG => self.long.push(key.bytes),
            _ => self.packed.extend_from_slice(key.bytes),
        }
        self.len += 1;
    }

    pub fn bytes(&self) -> usize {
        self.packed.len()
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.packed.reserve_exact(bytes);
    }

    /// The code of each key, in the order in which they were pushed.
    pub fn code(&self, coder: &mut Coder) -> Vec<u32> {
        let mut codes = vec![0; self.len];
        let mut keys = [Key::default(); KEYS_AT_ONCE];
        let mut rest = &self.packed[..];
        let mut long = self.long.iter();
        for codes in codes.chunks_mut(KEYS_AT_ONCE) {
            checkpoint();
            let keys = &mut keys[..codes.len()];
            for key in &mut *keys {
                prefetch(rest.as_ptr(), 8 * BYTES_AHEAD);
                let (&[word @ .., len], body) =
                    rest.split_first_chunk::<HEADER_BYTES>().expect("each key has a header");
                key.word = u64::from_ne_bytes(word);
                (key.bytes, rest) = match len {
                    LONG => (*long.next().expect("each long key was listed"), body),
                    _ => body.split_at(len.into()),
                };
            }
            coder.code_each(keys, codes);
        }
        codes
    }
}
