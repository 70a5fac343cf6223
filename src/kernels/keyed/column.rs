//! A state of one size for each key, with an undo log.

use std::ops::Range;

use super::{
    Codec, Decoder, Encoder, FieldCodec, KeyStates, MAX_CACHED_BYTES, MAX_COPIED_STATES_PER_ROW,
    Persist, ROWS_AHEAD, prefetch_whole, retain_at,
};
use crate::spec::Result;

/// A key that was never written has the blank state, and takes no memory until a later key is.
#[derive(Clone, Default)]
pub struct KeyedColumn<T> {
    states: Vec<T>,
    blank: T,
    /// How many states there were at the last commit. A rollback drops the others.
    committed: usize,
    /// Keys with the states that they had, oldest first.
    undo_log: Vec<(u32, T)>,
    /// All committed states, where a copy of those is smaller than their log would be.
    snapshot: Vec<T>,
}

impl<T: Clone> KeyedColumn<T> {
    pub fn new(blank: T) -> Self {
        Self { states: Vec::new(), blank, committed: 0, undo_log: Vec::new(), snapshot: Vec::new() }
    }

    #[inline(always)]
    pub fn get(&self, key: u32) -> &T {
        self.states.get(key as usize).unwrap_or(&self.blank)
    }

    /// Whether every key has the blank state.
    pub fn is_blank(&self) -> bool {
        self.states.is_empty()
    }

    pub fn set(&mut self, key: u32, state: T) {
        self.for_writing(&[key], key as usize + 1)[key as usize] = state;
    }

    /// The states of at least `key_count` keys. Only those of `keys` may be changed.
    #[inline(never)]
    pub fn for_writing(&mut self, keys: &[u32], key_count: usize) -> &mut [T] {
        if self.states.len() < key_count {
            self.states.resize(key_count, self.blank.clone());
        }
        let committed = &self.states[..self.committed];
        if !self.snapshot.is_empty() {
            return &mut self.states;
        }
        if committed.len() <= MAX_COPIED_STATES_PER_ROW * keys.len() {
            self.snapshot.extend_from_slice(committed);
        } else {
            let states = &self.states[..];
            let is_cached = size_of_val(states) <= MAX_CACHED_BYTES;
            self.undo_log.extend(keys.iter().enumerate().map(|(row, &key)| {
                if !is_cached && let Some(&later) = keys.get(row + ROWS_AHEAD) {
                    prefetch_whole(states, later as usize);
                }
                (key, states[key as usize].clone())
            }));
        }
        &mut self.states
    }

    /// The same states and the same log, in another type.
    pub fn map<U>(&self, convert: &dyn Fn(&T) -> U) -> KeyedColumn<U> {
        KeyedColumn {
            states: self.states.iter().map(convert).collect(),
            blank: convert(&self.blank),
            committed: self.committed,
            undo_log: self.undo_log.iter().map(|(key, old)| (*key, convert(old))).collect(),
            snapshot: self.snapshot.iter().map(convert).collect(),
        }
    }

    pub fn commit(&mut self) {
        self.committed = self.states.len();
        self.undo_log.clear();
        self.snapshot.clear();
    }

    pub fn roll_back(&mut self) {
        // The snapshot was taken after all that is in the log.
        self.states.iter_mut().zip(self.snapshot.drain(..)).for_each(|(state, old)| *state = old);
        for (key, old) in self.undo_log.drain(..).rev() {
            self.states[key as usize] = old;
        }
        self.states.truncate(self.committed);
    }

    pub fn retain(&mut self, keys: &[u32]) {
        retain_at(&mut self.states, keys);
        *self = Self { states: std::mem::take(&mut self.states), ..Self::new(self.blank.clone()) };
        self.commit();
    }

    /// All states, for a change that is never undone. Nothing may be uncommitted.
    pub fn committed_mut(&mut self) -> &mut [T] {
        &mut self.states
    }

    pub fn save_with(&self, codec: &dyn Codec<T>, keys: &[u32], out: &mut Encoder) -> Result<()> {
        keys.iter().try_for_each(|&key| codec.save(self.get(key), out))
    }

    pub fn load_with(
        &mut self,
        codec: &dyn Codec<T>,
        keys: Range<usize>,
        input: &mut Decoder,
    ) -> Result<()> {
        self.states.resize(keys.start, self.blank.clone());
        for _ in keys {
            self.states.push(codec.load(input)?);
        }
        Ok(())
    }

    /// Twice its states, since a vector grows by doubling.
    pub fn bytes(&self) -> usize {
        2 * size_of_val(&self.states[..])
    }
}

impl<T: Clone + Persist> KeyStates for KeyedColumn<T> {
    fn commit(&mut self) {
        self.commit();
    }

    fn roll_back(&mut self) {
        self.roll_back();
    }

    fn retain(&mut self, keys: &[u32]) {
        self.retain(keys);
    }

    fn save(&self, keys: &[u32], out: &mut Encoder) -> Result<()> {
        self.save_with(&FieldCodec, keys, out)
    }

    fn load(&mut self, keys: Range<usize>, input: &mut Decoder) -> Result<()> {
        self.load_with(&FieldCodec, keys, input)
    }

    fn bytes(&self) -> usize {
        self.bytes()
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn a_rollback_gives_the_states_of_the_last_commit() {
        let mut rng = StdRng::seed_from_u64(1);
        let mut column = KeyedColumn::new(0);
        let mut committed = [0; 40];
        for round in 0..300 {
            let mut expected = committed;
            for _ in 0..rng.random_range(0..4) {
                let key_count = (round / 4 + 1).min(40);
                let rows = rng.random_range(0..30);
                let keys = Vec::from_iter((0..rows).map(|_| rng.random_range(0..key_count)));
                let states = column.for_writing(&keys, key_count as usize);
                for key in keys {
                    expected[key as usize] = rng.random::<u8>();
                    states[key as usize] = expected[key as usize];
                }
            }
            if rng.random_bool(0.5) {
                column.commit();
                committed = expected;
            } else {
                column.roll_back();
            }
            assert!((0..40).all(|key| *column.get(key) == committed[key as usize]));
        }
    }
}
