//! Folds short frames of a fixed number of rows as the rows arrive, with an undo log.
//!
//! It is the algorithm of van Herk, and of Gil and Werman. A key's rows are cut into laps as long as a
//! frame, so a frame is a suffix of the last lap and a prefix of this one. Both fit one ring:
//!
//! ```text
//!   e  f | cd  d        the frame c..f is cd + ef
//!   lap  | suffixes     ef is kept in the ring's head
//! ```
//!
//! All rings lie in one array, and start out full of identities. So a row takes half the work that it
//! does in a queue that can grow.

use std::ops::Range;

use super::{
    Codec, Counted, Decoder, Encoder, KeyedBlock, MAX_CACHED_BYTES, MAX_COPIED_STATES_PER_ROW,
    Shard, damaged, prefetch_whole, retain_at,
};
use crate::kernels::fold::Fold;
use crate::spec::Result;

/// Even a key of one row has a whole ring, so wider frames get a queue.
pub const MAX_RING_ROWS: u32 = 32;
/// An undo log of fewer rows keeps its memory.
const MIN_LOG_ROWS: usize = 1 << 13;

#[derive(Clone)]
struct Head<S> {
    /// The fold of this lap's rows.
    prefix: Counted<S>,
    /// Their number, which is the next row's slot.
    position: usize,
}

pub struct Rings<S> {
    width: usize,
    empty: Counted<S>,
    heads: Vec<Head<S>>,
    slots: Vec<Counted<S>>,
    /// How many keys there were at the last commit.
    committed: usize,
    logs: Vec<UndoLog<S>>,
    /// All committed heads and slots, where a copy of those is smaller than a log would be.
    snapshot: Option<Snapshot<S>>,
}

struct Snapshot<S> {
    heads: Vec<Head<S>>,
    slots: Vec<Counted<S>>,
}

/// What one shard has changed since the last commit, oldest first.
struct UndoLog<S> {
    rows: Vec<BeforeRow<S>>,
    /// The ring after each row that ended a lap, before it was turned into suffixes.
    laps: Vec<Counted<S>>,
}

struct BeforeRow<S> {
    key: u32,
    position: u32,
    prefix: Counted<S>,
    slot: Counted<S>,
}

/// The rings of one shard's keys.
pub struct RingsShard<'a, S> {
    width: usize,
    first_key: u32,
    heads: &'a mut [Head<S>],
    slots: &'a mut [Counted<S>],
    /// Absent if there is a snapshot.
    log: Option<&'a mut UndoLog<S>>,
}

impl<S: Clone> RingsShard<'_, S> {
    #[inline(never)]
    pub fn slide<F: Fold<State = S>>(&mut self, fold: &F, block: KeyedBlock<F>) {
        let KeyedBlock { keys, values, flags, states, counts } = block;
        self.prefetch(&keys[..values.len()]);
        let Self { width, first_key, .. } = *self;
        let heads = &mut *self.heads;
        let slots = &mut *self.slots;
        let mut log = self.log.as_deref_mut();
        let rows = values.iter().zip(flags).zip(keys);
        for (((value, &flag), &key), (state, count)) in rows.zip(states.iter_mut().zip(counts)) {
            let index = (key - first_key) as usize;
            let head = &mut heads[index];
            let ring = &mut slots[index * width..][..width];
            let position = head.position;
            let mut prefix = head.prefix.appended(fold, value, flag);
            let item = Counted { state: fold.lift(value), count: flag.into() };
            let slot = std::mem::replace(&mut ring[position], item);
            if let Some(log) = &mut log {
                let prefix = head.prefix.clone();
                log.rows.push(BeforeRow { key, position: position as u32, prefix, slot });
            }
            let mut next = position + 1;
            if next == width {
                end_lap(fold, ring, log.as_deref_mut());
                prefix = Counted::empty(fold);
                next = 0;
            }
            let total = ring[next].then(fold, &prefix);
            *state = total.state;
            *count = total.count;
            *head = Head { prefix, position: next };
        }
    }

    /// In loops of their own, the cache misses of different rows overlap.
    fn prefetch(&self, keys: &[u32]) {
        if size_of_val(self.slots) <= MAX_CACHED_BYTES {
            return;
        }
        let indices = keys.iter().map(|key| (key - self.first_key) as usize);
        indices.clone().for_each(|index| prefetch_whole(self.heads, index));
        for index in indices {
            let slot = index * self.width + self.heads[index].position;
            prefetch_whole(self.slots, slot);
            prefetch_whole(self.slots, slot + 1);
        }
    }
}

/// Turns a full lap into suffixes.
#[inline(never)]
fn end_lap<F: Fold>(fold: &F, ring: &mut [Counted<F::State>], log: Option<&mut UndoLog<F::State>>) {
    if let Some(log) = log {
        log.laps.extend_from_slice(ring);
    }
    let mut suffix = Counted::empty(fold);
    for item in ring.iter_mut().rev() {
        suffix = item.then(fold, &suffix);
        item.clone_from(&suffix);
    }
}

impl<S: Clone> Rings<S> {
    /// For frames of `width` rows, which is at least 1.
    pub fn new(width: usize, empty: Counted<S>) -> Self {
        let heads = Vec::new();
        let slots = Vec::new();
        Self { width, empty, heads, slots, committed: 0, logs: Vec::new(), snapshot: None }
    }

    fn resize(&mut self, key_count: usize) {
        self.heads.resize(key_count, Head { prefix: self.empty.clone(), position: 0 });
        self.slots.resize(key_count * self.width, self.empty.clone());
    }

    /// The rings of each shard. The shards' keys must follow one another, from 0. A transaction has one
    /// such call.
    #[inline(never)]
    pub fn for_writing(&mut self, shards: &[Shard]) -> Vec<RingsShard<'_, S>> {
        let Some(last) = shards.last() else { return Vec::new() };
        let is_logged = self.slots.len() > MAX_COPIED_STATES_PER_ROW * last.rows.end;
        if !is_logged {
            self.snapshot = Some(Snapshot { heads: self.heads.clone(), slots: self.slots.clone() });
        }
        self.resize(last.keys.end.max(self.heads.len()));
        self.logs.resize_with(shards.len(), || UndoLog { rows: Vec::new(), laps: Vec::new() });
        let width = self.width;
        let mut heads = &mut self.heads[..];
        let mut slots = &mut self.slots[..];
        let parts = shards.iter().zip(&mut self.logs).filter_map(|(shard, log)| {
            Some(RingsShard {
                width,
                first_key: shard.keys.start as u32,
                heads: heads.split_off_mut(..shard.keys.len())?,
                slots: slots.split_off_mut(..shard.keys.len() * width)?,
                log: is_logged.then_some(log),
            })
        });
        parts.collect()
    }

    /// The committed rings in another type.
    pub fn map<T>(&self, convert: &dyn Fn(&Counted<S>) -> Counted<T>) -> Rings<T> {
        debug_assert!(self.snapshot.is_none() && self.logs.iter().all(|log| log.rows.is_empty()));
        let head = |head: &Head<S>| Head { prefix: convert(&head.prefix), position: head.position };
        Rings {
            width: self.width,
            empty: convert(&self.empty),
            heads: self.heads.iter().map(head).collect(),
            slots: self.slots.iter().map(convert).collect(),
            committed: self.committed,
            logs: Vec::new(),
            snapshot: None,
        }
    }

    pub fn commit(&mut self) {
        self.committed = self.heads.len();
        self.snapshot = None;
        for log in &mut self.logs {
            // The log of one large batch isn't kept for all the small ones that may follow.
            let kept = 2 * log.rows.len().max(MIN_LOG_ROWS);
            log.rows.clear();
            log.rows.shrink_to(kept);
            log.laps.clear();
            log.laps.shrink_to(kept * self.width);
        }
    }

    pub fn roll_back(&mut self) {
        if let Some(Snapshot { heads, slots }) = self.snapshot.take() {
            self.heads = heads;
            self.slots = slots;
        }
        for UndoLog { rows, laps } in &mut self.logs {
            for BeforeRow { key, position, prefix, slot } in rows.drain(..).rev() {
                let position = position as usize;
                let ring = &mut self.slots[key as usize * self.width..][..self.width];
                if position + 1 == self.width {
                    let lap = laps.drain(laps.len() - self.width..);
                    ring.iter_mut().zip(lap).for_each(|(slot, old)| *slot = old);
                }
                ring[position] = slot;
                self.heads[key as usize] = Head { prefix, position };
            }
        }
        self.resize(self.committed);
    }

    pub fn retain(&mut self, keys: &[u32]) {
        retain_at(&mut self.heads, keys);
        self.committed = self.heads.len();
        let ring = |&key: &u32| &self.slots[key as usize * self.width..][..self.width];
        self.slots = keys[..self.committed].iter().flat_map(ring).cloned().collect();
    }

    pub fn save_with(
        &self,
        codec: &dyn Codec<Counted<S>>,
        keys: &[u32],
        out: &mut Encoder,
    ) -> Result<()> {
        for key in keys.iter().map(|&key| key as usize) {
            let head = self.heads.get(key);
            out.put(&head.map_or(0, |head| head.position));
            codec.save(head.map_or(&self.empty, |head| &head.prefix), out)?;
            for slot in key * self.width..(key + 1) * self.width {
                codec.save(self.slots.get(slot).unwrap_or(&self.empty), out)?;
            }
        }
        Ok(())
    }

    pub fn load_with(
        &mut self,
        codec: &dyn Codec<Counted<S>>,
        keys: Range<usize>,
        input: &mut Decoder,
    ) -> Result<()> {
        self.resize(keys.start);
        for _ in keys {
            let position = input.get()?;
            if position >= self.width {
                return Err(damaged("a position lies outside its ring"));
            }
            self.heads.push(Head { prefix: codec.load(input)?, position });
            for _ in 0..self.width {
                self.slots.push(codec.load(input)?);
            }
        }
        Ok(())
    }

    /// Twice its rings, since a vector grows by doubling.
    pub fn bytes(&self) -> usize {
        2 * (size_of_val(&self.heads[..]) + size_of_val(&self.slots[..]))
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    /// No two frames have the same fold, so a row that is missing or out of place shows.
    struct Concat;

    impl Fold for Concat {
        type Value = Vec<u32>;
        type State = Vec<u32>;

        fn blank(&self) -> Vec<u32> {
            Vec::new()
        }

        fn lift(&self, value: &Vec<u32>) -> Vec<u32> {
            value.clone()
        }

        fn combine(&self, earlier: &Vec<u32>, later: &Vec<u32>) -> Vec<u32> {
            [&earlier[..], later].concat()
        }
    }

    #[test]
    fn frames_hold_the_latest_committed_rows_after_any_rollbacks() {
        let mut rng = StdRng::seed_from_u64(4);
        for width in [1, 2, 5, 13] {
            let mut rings = Rings::new(width, Counted::empty(&Concat));
            let mut committed = vec![Vec::<u32>::new(); 6];
            for round in 0..300 {
                let key_count = (round / 20 + 1).min(committed.len());
                let rows = rng.random_range(0..60) >> rng.random_range(0..3);
                let keys = Vec::from_iter((0..rows).map(|_| rng.random_range(0..key_count as u32)));
                let values = Vec::from_iter((0..rows).map(|_| vec![rng.random::<u32>()]));
                let mut states = vec![Vec::new(); rows];
                let mut counts = vec![0; rows];
                let block = KeyedBlock {
                    keys: &keys,
                    values: &values,
                    flags: &vec![1; rows],
                    states: &mut states,
                    counts: &mut counts,
                };
                let shard = Shard { keys: 0..key_count, rows: 0..rows };
                rings.for_writing(&[shard])[0].slide(&Concat, block);
                let mut expected = committed.clone();
                for row in 0..rows {
                    let history = &mut expected[keys[row] as usize];
                    history.extend(&values[row]);
                    assert_eq!(states[row], history[history.len().saturating_sub(width)..]);
                    assert_eq!(counts[row], states[row].len() as u64);
                }
                if rng.random_bool(0.5) {
                    rings.commit();
                    committed = expected;
                } else {
                    rings.roll_back();
                }
            }
        }
    }
}
