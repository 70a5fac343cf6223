//! The hash table keys of a block of rows. Numbers and short text are one word each, which takes half
//! the time to load and to look up.

use super::bloom_filter::BloomFilter;
use super::coder::Coder;
use super::hash_key::Key;
use crate::runtime::schedule::scratch_slice;

/// Two ways to fill a slice with the keys of consecutive rows, from a given row on.
#[derive(Clone, Copy)]
pub struct KeyLoader<'a, 'k> {
    /// It says whether all the keys were inlined.
    pub words: &'a (dyn Fn(usize, &mut [u64]) -> bool + Sync),
    pub keys: &'a (dyn Fn(usize, &mut [Key<'k>]) + Sync),
}

impl<'a> KeyLoader<'a, 'static> {
    /// For keys that are always inlined.
    pub fn of_words(words: &'a (dyn Fn(usize, &mut [u64]) -> bool + Sync)) -> Self {
        Self { words, keys: &|_, _| unreachable!("all its keys are words") }
    }
}

#[derive(Default)]
pub struct KeyBlock<'k> {
    words: Vec<u64>,
    keys: Vec<Key<'k>>,
    len: usize,
    is_inlined: bool,
}

impl<'k> KeyBlock<'k> {
    pub fn load(&mut self, loader: KeyLoader<'_, 'k>, rows: std::ops::Range<usize>) {
        self.len = rows.len();
        self.is_inlined = (loader.words)(rows.start, scratch_slice(&mut self.words, self.len, 0));
        if !self.is_inlined {
            (loader.keys)(rows.start, scratch_slice(&mut self.keys, self.len, Key::default()));
        }
    }

    pub fn code(&self, coder: &mut Coder, codes: &mut [u32]) {
        if !self.is_inlined {
            coder.code_each(&self.keys[..self.len], codes);
        } else if !self.find(coder, codes) {
            self.add(coder, codes);
        }
    }

    /// The part of [`Self::code`] that only reads the table. It says whether that was all.
    pub fn find(&self, coder: &Coder, codes: &mut [u32]) -> bool {
        match self.is_inlined {
            true => coder.find_words(&self.words[..self.len], codes),
            false => coder.find_keys(&self.keys[..self.len], codes),
        }
    }

    /// The same codes as [`Self::find`], sooner if most keys are absent.
    pub fn find_filtered(&self, coder: &Coder, filter: &BloomFilter, codes: &mut [u32]) {
        match self.is_inlined {
            true => {
                filter.find(coder, &self.words[..self.len], codes, |word| word, Coder::find_words)
            }
            false => {
                filter.find(coder, &self.keys[..self.len], codes, |key| key.word, Coder::find_keys)
            }
        }
    }

    /// The rest, after [`Self::find`].
    pub fn add(&self, coder: &mut Coder, codes: &mut [u32]) {
        match self.is_inlined {
            true => coder.add_absent(|row| Key::number(self.words[row]), codes),
            false => coder.add_absent(|row| self.keys[row], codes),
        }
    }

    pub fn keys(&mut self) -> &mut [Key<'k>] {
        let keys = scratch_slice(&mut self.keys, self.len, Key::default());
        if self.is_inlined {
            keys.iter_mut().zip(&self.words).for_each(|(key, &word)| *key = Key::number(word));
        }
        keys
    }
}
