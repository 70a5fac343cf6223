//! The hash table for dictionary encoding: numbers distinct keys from 0, in order of first
//! appearance.

use std::hint::select_unpredictable;

use super::hash_key::{Key, KeyHasher};
use super::selection_mask::SelectionMask;
use crate::columns::bytes::equal;
use crate::runtime::arch::prefetch;
use crate::runtime::interrupt::checkpointed_chunks;
use crate::runtime::simd::vectorized;

#[derive(Clone, Copy, Default)]
struct Slot {
    word: u64,
    /// [`EMPTY`], a dictionary code tagged with [`IS_CODE`], or the offset of the key's record.
    content: u64,
}

const EMPTY: u64 = 0;
const IS_CODE: u64 = 1 << 63;
/// In place of the code of a key that the table lacks.
pub const ABSENT: u32 = u32::MAX;
/// A record is a key's code, its length and then its bytes, so one cache miss fetches all three.
const HEADER_BYTES: usize = size_of::<u32>() + size_of::<u64>();

impl Slot {
    /// Whether the slot matches the key in everything but its `bytes`, which aren't compared.
    #[inline(always)]
    fn may_hold(&self, key: Key) -> bool {
        (self.word == key.word)
            & (self.content != EMPTY)
            & ((self.content >= IS_CODE) == key.bytes.is_empty())
    }
}

/// The batch size for probing. A batch's cache misses overlap.
pub const KEYS_AT_ONCE: usize = SelectionMask::MAX_ITEMS;
/// A table of up to this many slots stays in cache, so it keeps a low load factor to shorten
/// probes.
const MAX_SPARSE_SLOTS: usize = 1 << 14;
/// How many slots, starting at a key's home slot, are probed without branching.
const NEAR_SLOTS: usize = 2;

/// A hash table from keys to dictionary codes, with linear probing. Unlike a general-purpose table,
/// it probes for a batch of keys at once, without branches. It copies each distinct key, so it can
/// outlive the input arrays.
pub struct Coder {
    hasher: KeyHasher,
    /// A power of two in number, plus one that stays empty so that reading `NEAR_SLOTS` slots from
    /// any home slot is in bounds.
    slots: Vec<Slot>,
    len: usize,
    /// How many quarters of a large table may be full.
    max_quarters: usize,
    /// The records of the keys that aren't inlined. Byte 0 is padding, so no offset equals
    /// [`EMPTY`].
    records: Vec<u8>,
}

#[derive(Clone, Copy)]
pub struct CoderMark {
    len: usize,
    records: usize,
}

impl Coder {
    pub fn new(hasher: KeyHasher) -> Self {
        let slots = vec![Slot::default(); 16 + 1];
        Self { hasher, slots, len: 0, max_quarters: 3, records: vec![0] }
    }

    /// Starts with a large, sparse table, which pays off if each key is looked up many times.
    pub fn for_many_rows(hasher: KeyHasher) -> Self {
        Self { slots: vec![Slot::default(); MAX_SPARSE_SLOTS + 1], ..Self::new(hasher) }
    }

    /// Grows sooner, so that far more of its keys lie near their home slots.
    #[cfg(feature = "expr")]
    pub fn half_full(hasher: KeyHasher) -> Self {
        Self { max_quarters: 2, ..Self::new(hasher) }
    }

    /// The most keys that it holds before it grows.
    #[inline(always)]
    fn room(&self) -> usize {
        let quarter = (self.last_slot() + 1) / 4;
        if self.is_in_cache() { quarter } else { quarter * self.max_quarters }
    }

    /// Removes all keys and keeps the allocations.
    pub fn clear(&mut self) {
        self.slots.fill(Slot::default());
        self.len = 0;
        self.records.truncate(1);
    }

    pub fn hasher(&self) -> &KeyHasher {
        &self.hasher
    }

    /// The number of distinct keys, which is the code that the next new one gets.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The word of each key, in no order.
    pub fn words(&self) -> impl Iterator<Item = u64> {
        self.slots.iter().filter(|slot| slot.content != EMPTY).map(|slot| slot.word)
    }

    #[inline(always)]
    fn last_slot(&self) -> usize {
        self.slots.len() - 2
    }

    /// The key's home slot, where its probe sequence starts.
    #[inline(always)]
    fn home(&self, word: u64) -> usize {
        self.hasher.hash(word) as usize & self.last_slot()
    }

    #[inline(always)]
    pub fn code(&mut self, key: Key) -> u32 {
        self.find(key).unwrap_or_else(|empty| self.insert(empty, key))
    }

    /// The key's code, or else the empty slot where it belongs.
    #[inline(always)]
    fn find(&self, key: Key) -> Result<u32, usize> {
        let mut at = self.home(key.word);
        loop {
            let slot = self.slots[at];
            if slot.may_hold(key)
                && let Some(code) = self.code_if_equal(slot.content, key)
            {
                return Ok(code);
            }
            if slot.content == EMPTY {
                return Err(at);
            }
            at = (at + 1) & self.last_slot();
        }
    }

    /// Equivalent to calling [`Self::code`] on each key in order.
    pub fn code_each(&mut self, keys: &[Key], codes: &mut [u32]) {
        for (keys, codes) in keys.chunks(KEYS_AT_ONCE).zip(codes.chunks_mut(KEYS_AT_ONCE)) {
            let missing = self.code_keys_near(keys, codes);
            missing.for_each(|index| codes[index] = self.code(keys[index]));
        }
    }

    /// Gives each key its code, or else [`ABSENT`], and says whether all have one.
    pub fn find_keys(&self, keys: &[Key], codes: &mut [u32]) -> bool {
        let mut has_all = true;
        for (keys, codes) in keys.chunks(KEYS_AT_ONCE).zip(codes.chunks_mut(KEYS_AT_ONCE)) {
            let missing = self.code_keys_near(keys, codes);
            has_all &= self.find_missing(missing, |index| keys[index], codes);
        }
        has_all
    }

    /// The same for inlined keys.
    pub fn find_words(&self, words: &[u64], codes: &mut [u32]) -> bool {
        let mut has_all = true;
        for (words, codes) in words.chunks(KEYS_AT_ONCE).zip(codes.chunks_mut(KEYS_AT_ONCE)) {
            let missing = self.code_words_near(words, codes);
            has_all &= self.find_missing(missing, |index| Key::number(words[index]), codes);
        }
        has_all
    }

    /// Codes the keys that were left [`ABSENT`].
    #[inline(always)]
    pub fn add_absent<'k>(&mut self, key: impl Fn(usize) -> Key<'k>, codes: &mut [u32]) {
        for (first, codes) in (0..).step_by(KEYS_AT_ONCE).zip(codes.chunks_mut(KEYS_AT_ONCE)) {
            let absent = SelectionMask::of(codes, |&code| code == ABSENT);
            if !self.is_in_cache() {
                absent.for_each(|index| {
                    prefetch(self.slots.as_ptr(), self.home(key(first + index).word))
                });
            }
            absent.for_each(|index| codes[index] = self.code(key(first + index)));
        }
    }

    #[inline(always)]
    fn find_missing<'k>(
        &self,
        missing: SelectionMask,
        key: impl Fn(usize) -> Key<'k>,
        codes: &mut [u32],
    ) -> bool {
        let mut has_all = true;
        missing.for_each(|index| {
            codes[index] = self.find(key(index)).unwrap_or(ABSENT);
            has_all &= codes[index] != ABSENT;
        });
        has_all
    }

    fn is_in_cache(&self) -> bool {
        self.last_slot() < MAX_SPARSE_SLOTS
    }

    /// Codes the inlined keys that lie at or near their home slots, and selects the others.
    fn code_words_near(&self, words: &[u64], codes: &mut [u32]) -> SelectionMask {
        vectorized!({
            let contents = self.contents_near::<1>(words.iter().copied());
            codes.iter_mut().zip(&contents).for_each(|(code, &content)| *code = content as u32);
            SelectionMask::of(&contents[..words.len()], |&content| content < IS_CODE)
        })
    }

    /// The same for any keys. Only those whose hash is found have their bytes compared.
    fn code_keys_near(&self, keys: &[Key], codes: &mut [u32]) -> SelectionMask {
        vectorized!({
            let contents = self.contents_near::<NEAR_SLOTS>(keys.iter().map(|key| key.word));
            let contents = &contents[..keys.len()];
            for ((code, &content), key) in codes.iter_mut().zip(contents).zip(keys) {
                let is_found = (content >= IS_CODE) & key.bytes.is_empty();
                *code = select_unpredictable(is_found, content as u32, ABSENT);
            }
            let with_records =
                SelectionMask::of(contents, |content| (1..IS_CODE).contains(content));
            if !self.is_in_cache() {
                with_records.for_each(|index| {
                    let start = contents[index] as usize;
                    prefetch(self.records.as_ptr(), start);
                    prefetch(self.records.as_ptr(), start + HEADER_BYTES + keys[index].bytes.len());
                });
            }
            with_records.for_each(
                #[inline(always)]
                |index| {
                    let code = self.code_in_record(contents[index], keys[index].bytes);
                    codes[index] = code.unwrap_or(ABSENT);
                },
            );
            SelectionMask::of(codes, |&code| code == ABSENT)
        })
    }

    /// For each word, the content of the first slot near its home that has it, or else [`EMPTY`].
    #[inline(always)]
    fn contents_near<const SLOTS_IN_CACHE: usize>(
        &self,
        words: impl Iterator<Item = u64> + Clone,
    ) -> [u64; KEYS_AT_ONCE] {
        let slots = &self.slots[..];
        let content_of = |word: u64, near: &[Slot]| {
            let pick = |found, it: &Slot| select_unpredictable(it.word == word, it.content, found);
            near.iter().rfold(EMPTY, pick)
        };
        let mut contents = [EMPTY; KEYS_AT_ONCE];
        if self.is_in_cache() {
            for (content, word) in contents.iter_mut().zip(words) {
                let home = self.home(word);
                *content = content_of(word, &slots[home..home + SLOTS_IN_CACHE]);
            }
            return contents;
        }
        let mut homes = [0; KEYS_AT_ONCE];
        for (home, word) in homes.iter_mut().zip(words.clone()) {
            *home = self.home(word);
            prefetch(slots.as_ptr(), *home);
            prefetch(slots.as_ptr(), *home + NEAR_SLOTS - 1);
        }
        for ((content, word), &home) in contents.iter_mut().zip(words).zip(&homes) {
            *content = content_of(word, &slots[home..home + NEAR_SLOTS]);
        }
        contents
    }

    /// Finishes the comparison for a slot that passed `may_hold`, and returns its code on a match.
    #[inline(always)]
    fn code_if_equal(&self, content: u64, key: Key) -> Option<u32> {
        if key.bytes.is_empty() {
            return Some(content as u32);
        }
        self.code_in_record(content, key.bytes)
    }

    #[inline(always)]
    fn code_in_record(&self, offset: u64, wanted: &[u8]) -> Option<u32> {
        let (code, rest) = self.records[offset as usize..].split_first_chunk()?;
        let (len, rest) = rest.split_first_chunk()?;
        let bytes = &rest[..u64::from_ne_bytes(*len) as usize];
        equal(bytes, wanted).then_some(u32::from_ne_bytes(*code))
    }

    #[inline(always)]
    fn insert(&mut self, at: usize, key: Key) -> u32 {
        let code = self.len as u32;
        let mut content = IS_CODE | u64::from(code);
        if !key.bytes.is_empty() {
            content = self.records.len() as u64;
            self.records.extend_from_slice(&code.to_ne_bytes());
            self.records.extend_from_slice(&(key.bytes.len() as u64).to_ne_bytes());
            self.records.extend_from_slice(key.bytes);
        }
        self.slots[at] = Slot { word: key.word, content };
        self.len += 1;
        if self.len > self.room() {
            self.grow();
        }
        code
    }

    #[cold]
    fn grow(&mut self) {
        let slots = 2 * (self.last_slot() + 1);
        let old = std::mem::replace(&mut self.slots, vec![Slot::default(); slots + 1]);
        for slots in checkpointed_chunks(&old).flat_map(|slots| slots.chunks(KEYS_AT_ONCE)) {
            SelectionMask::of(slots, |slot| slot.content != EMPTY).for_each(|index| {
                let mut at = self.home(slots[index].word);
                while self.slots[at].content != EMPTY {
                    at = (at + 1) & self.last_slot();
                }
                self.slots[at] = slots[index];
            });
        }
    }

    /// Where the table stands, for [`Self::rewind`].
    pub fn mark(&self) -> CoderMark {
        CoderMark { len: self.len, records: self.records.len() }
    }

    /// Removes the keys that were added since a mark. `words` must have the word of each.
    pub fn rewind(&mut self, mark: CoderMark, words: &[u64]) {
        let is_new = |slot: Slot| match slot.content {
            content if content >= IS_CODE => content as u32 as usize >= mark.len,
            offset => offset as usize >= mark.records,
        };
        for &word in words {
            let mut at = self.home(word);
            while !(self.slots[at].word == word && is_new(self.slots[at])) {
                at = (at + 1) & self.last_slot();
            }
            self.remove(at);
        }
        self.len = mark.len;
        self.records.truncate(mark.records);
    }

    /// Backward shift deletion: moves later keys of the same cluster up, so that no probe ends early.
    fn remove(&mut self, mut gap: usize) {
        let mask = self.last_slot();
        let mut at = (gap + 1) & mask;
        while self.slots[at].content != EMPTY {
            let from_home = at.wrapping_sub(self.home(self.slots[at].word)) & mask;
            if from_home >= at.wrapping_sub(gap) & mask {
                self.slots[gap] = self.slots[at];
                gap = at;
            }
            at = (at + 1) & mask;
        }
        self.slots[gap] = Slot::default();
    }

    /// An estimate of its memory that follows from its keys alone.
    pub fn bytes_of_keys(&self) -> usize {
        let slots_after_doubling = usize::div_ceil(2 * 4, self.max_quarters);
        slots_after_doubling * size_of::<Slot>() * self.len + 2 * self.records.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..]) + self.records.capacity()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::spec::Options;

    #[test]
    fn codes_follow_first_appearance_even_if_hashes_collide() {
        let mut rng = StdRng::seed_from_u64(1);
        // Strings of every length that differ in one byte, or only in their length.
        let string = |_| {
            let mut bytes = vec![0; rng.random_range(0..70)];
            if let Some(byte) = bytes.get_mut(rng.random_range(0..70) >> rng.random_range(0..5)) {
                *byte = 1;
            }
            rng.random_ratio(49, 50).then_some(bytes)
        };
        let strings: Vec<_> = (0..1500).map(string).collect();
        for weak_hash in [false, true] {
            let hasher = KeyHasher::new(&Options { weak_hash, ..Options::default() });
            let mut coder = Coder::new(hasher.clone());
            let keys = strings
                .iter()
                .map(|string| string.as_ref().map_or(Key::NULL, |it| hasher.key_of_bytes(it)));
            let keys = Vec::from_iter(keys);
            let mut codes = Vec::from_iter(keys[..300].iter().map(|&key| coder.code(key)));
            codes.resize(keys.len(), 0);
            coder.code_each(&keys[300..], &mut codes[300..]);
            let mut seen = Vec::new();
            for (string, code) in strings.iter().zip(codes) {
                if !seen.contains(&string) {
                    seen.push(string);
                }
                assert_eq!(seen[code as usize], string);
            }
            assert_eq!(coder.len(), seen.len());
        }
    }

    #[test]
    fn a_batch_finds_the_known_keys_in_a_table_of_any_size() {
        let mut rng = StdRng::seed_from_u64(2);
        let hasher = KeyHasher::new(&Options::default());
        let mut coder = Coder::new(hasher.clone());
        let mut known = HashMap::new();
        while coder.len() < MAX_SPARSE_SLOTS {
            // The empty string has the word of a null key, and of an empty slot.
            let string = |_| match rng.random_range(0..2 * MAX_SPARSE_SLOTS) {
                0..100 => None,
                100..200 => Some(String::new()),
                key => Some(format!("{key:0>0$}", [5, 8, 36][key % 3])),
            };
            let strings = Vec::from_iter((0..700).map(string));
            let keys = strings.iter().map(|string| {
                string.as_ref().map_or(Key::NULL, |it| hasher.key_of_bytes(it.as_bytes()))
            });
            let keys = Vec::from_iter(keys);
            let mut codes = vec![0; keys.len()];
            let has_all = coder.find_keys(&keys, &mut codes);
            let found = strings.iter().map(|string| *known.get(string).unwrap_or(&ABSENT));
            assert_eq!(codes, Vec::from_iter(found));
            assert_eq!(has_all, !codes.contains(&ABSENT));
            coder.add_absent(|index| keys[index], &mut codes);
            for (string, &code) in strings.iter().zip(&codes) {
                let next = known.len() as u32;
                assert_eq!(code, *known.entry(string.clone()).or_insert(next));
            }
            assert!(coder.find_keys(&keys, &mut codes));
        }
    }
}
