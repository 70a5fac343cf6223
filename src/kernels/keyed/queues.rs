//! A queue for each key, in a ring buffer of its own, with an undo log.

use std::ops::Range;

use super::{Codec, Decoder, Encoder, MAX_CACHED_BYTES, ROWS_AHEAD, Shard, damaged, retain_at};
use crate::runtime::arch::prefetch;
use crate::spec::{MAX_ROWS, Result};

/// The slots of a new ring. Most keys of a large set have only a few rows.
const FIRST_SLOTS: usize = 4;
/// A ring is made smaller if its items fill less than one slot in so many.
const MAX_SLOTS_PER_ITEM: usize = 16;
/// What an allocator keeps beside a ring.
const ALLOCATION_BYTES: usize = 16;

/// An item's position counts all items that were ever pushed, and wraps. Its low bits are its slot.
#[derive(Clone)]
pub struct Queue<H, T> {
    /// What the queue's user keeps besides the items.
    pub head: H,
    /// The position of the oldest item.
    first: u32,
    len: u32,
    /// A power of two in number, or none.
    slots: Box<[T]>,
}

impl<H, T: Clone> Queue<H, T> {
    fn new(head: H) -> Self {
        Self { head, first: 0, len: 0, slots: Box::default() }
    }

    #[inline(always)]
    pub fn len(&self) -> u32 {
        self.len
    }

    #[inline(always)]
    fn slot(&self, index: u32) -> usize {
        self.first.wrapping_add(index) as usize & self.slots.len().wrapping_sub(1)
    }

    /// The item that has `index` older ones.
    #[inline(always)]
    pub fn get(&self, index: u32) -> &T {
        &self.slots[self.slot(index)]
    }

    /// Moves the items to a ring of so many slots.
    #[cold]
    #[inline(never)]
    fn resize(&mut self, slots: usize, filler: &T) {
        let mut resized = vec![filler.clone(); slots];
        for index in 0..self.len {
            resized[self.first.wrapping_add(index) as usize & (slots - 1)] =
                self.get(index).clone();
        }
        self.slots = resized.into();
    }
}

/// What one shard has changed since the last commit, oldest first.
#[derive(Clone)]
struct UndoLog<H, T> {
    heads: Vec<OldHead<H>>,
    items: Vec<OldItem<T>>,
    /// How many more items there are, which wraps if there are fewer.
    added: usize,
    /// The keys whose rings may have become too large.
    sparse: Vec<u32>,
}

#[derive(Clone)]
struct OldHead<H> {
    key: u32,
    first: u32,
    len: u32,
    head: H,
}

#[derive(Clone)]
struct OldItem<T> {
    key: u32,
    position: u32,
    item: T,
}

#[derive(Clone)]
pub struct Queues<H, T> {
    queues: Vec<Queue<H, T>>,
    blank: H,
    /// How many queues there were at the last commit. The others need no log.
    committed: usize,
    /// The items of all queues at the last commit.
    items: usize,
    logs: Vec<UndoLog<H, T>>,
}

/// The queues of one shard's keys.
pub struct QueuesShard<'a, H, T> {
    queues: &'a mut [Queue<H, T>],
    first_key: u32,
    committed: usize,
    is_cached: bool,
    log: &'a mut UndoLog<H, T>,
}

/// One queue, whose changes are logged.
pub struct QueueWriter<'a, H, T> {
    pub queue: &'a mut Queue<H, T>,
    key: u32,
    is_logged: bool,
    log: &'a mut UndoLog<H, T>,
}

impl<H: Clone, T: Clone> QueuesShard<'_, H, T> {
    /// The queue of `keys[row]`. It prefetches those of the next rows.
    #[inline(always)]
    pub fn open(&mut self, keys: &[u32], row: usize) -> QueueWriter<'_, H, T> {
        let place = |row: usize| keys.get(row).map_or(0, |key| (key - self.first_key) as usize);
        if !self.is_cached {
            prefetch(self.queues.as_ptr(), place(row + ROWS_AHEAD));
            let soon = &self.queues[place(row + ROWS_AHEAD / 2)];
            prefetch(soon.slots.as_ptr(), soon.slot(0));
            prefetch(soon.slots.as_ptr(), soon.slot(soon.len));
        }
        let key = keys[row];
        let queue = &mut self.queues[place(row)];
        let is_logged = (key as usize) < self.committed;
        if is_logged {
            let Queue { first, len, .. } = *queue;
            self.log.heads.push(OldHead { key, first, len, head: queue.head.clone() });
        }
        QueueWriter { queue, key, is_logged, log: self.log }
    }
}

impl<H, T: Clone> QueueWriter<'_, H, T> {
    #[inline(always)]
    pub fn push(&mut self, item: T) {
        let queue = &mut *self.queue;
        if queue.len as usize == queue.slots.len() {
            queue.resize((2 * queue.slots.len()).max(FIRST_SLOTS), &item);
        }
        queue.slots[queue.slot(queue.len)] = item;
        queue.len += 1;
        self.log.added = self.log.added.wrapping_add(1);
    }

    /// Drops the oldest item, which must exist.
    #[inline(always)]
    pub fn pop(&mut self) {
        self.log_item(0);
        let queue = &mut *self.queue;
        queue.first = queue.first.wrapping_add(1);
        queue.len -= 1;
        self.log.added = self.log.added.wrapping_sub(1);
        if queue.len as usize == queue.slots.len() / MAX_SLOTS_PER_ITEM && queue.len > 2 {
            self.log.sparse.push(self.key);
        }
    }

    #[inline(always)]
    pub fn replace(&mut self, index: u32, item: T) {
        self.log_item(index);
        self.queue.slots[self.queue.slot(index)] = item;
    }

    #[inline(always)]
    fn log_item(&mut self, index: u32) {
        if self.is_logged {
            let position = self.queue.first.wrapping_add(index);
            let item = self.queue.get(index).clone();
            self.log.items.push(OldItem { key: self.key, position, item });
        }
    }
}

impl<H: Clone, T: Clone> Queues<H, T> {
    pub fn new(blank: H) -> Self {
        Self { queues: Vec::new(), blank, committed: 0, items: 0, logs: Vec::new() }
    }

    /// The queues of each shard. The shards' keys must follow one another, from 0. A transaction has
    /// one such call.
    #[inline(never)]
    pub fn for_writing(&mut self, shards: &[Shard]) -> Vec<QueuesShard<'_, H, T>> {
        let key_count = shards.last().map_or(0, |shard| shard.keys.end);
        self.queues.resize(key_count.max(self.queues.len()), Queue::new(self.blank.clone()));
        let empty = UndoLog { heads: Vec::new(), items: Vec::new(), added: 0, sparse: Vec::new() };
        self.logs.resize(shards.len(), empty);
        let is_cached = self.bytes() <= MAX_CACHED_BYTES * shards.len();
        let mut rest = &mut self.queues[..];
        let committed = self.committed;
        let mut parts = Vec::new();
        for (shard, log) in shards.iter().zip(&mut self.logs) {
            let queues;
            (queues, rest) = rest.split_at_mut(shard.keys.len());
            let first_key = shard.keys.start as u32;
            parts.push(QueuesShard { queues, first_key, committed, is_cached, log });
        }
        parts
    }

    /// The committed queues in other types.
    pub fn map<G, U>(&self, head: &dyn Fn(&H) -> G, item: &dyn Fn(&T) -> U) -> Queues<G, U> {
        debug_assert!(self.logs.iter().all(|log| log.heads.is_empty()));
        let convert = |queue: &Queue<H, T>| Queue {
            head: head(&queue.head),
            first: queue.first,
            len: queue.len,
            slots: queue.slots.iter().map(item).collect(),
        };
        Queues {
            queues: self.queues[..self.committed].iter().map(convert).collect(),
            blank: head(&self.blank),
            committed: self.committed,
            items: self.items,
            logs: Vec::new(),
        }
    }

    pub fn commit(&mut self) {
        self.committed = self.queues.len();
        self.items = self.item_count();
        for log in &mut self.logs {
            for key in log.sparse.drain(..) {
                let queue = &mut self.queues[key as usize];
                let slots = (2 * queue.len as usize).next_power_of_two().max(FIRST_SLOTS);
                if slots < queue.slots.len() / 2 {
                    queue.resize(slots, &queue.slots[0].clone());
                }
            }
            log.clear();
        }
    }

    /// No ring has shrunk since the commit, so each old item has its slot. An item that took that slot
    /// did so after the old one was logged, and is undone before it.
    pub fn roll_back(&mut self) {
        self.queues.truncate(self.committed);
        for log in &mut self.logs {
            for OldItem { key, position, item } in log.items.drain(..).rev() {
                let slots = &mut self.queues[key as usize].slots;
                slots[position as usize & (slots.len() - 1)] = item;
            }
            for OldHead { key, first, len, head } in log.heads.drain(..).rev() {
                let queue = &mut self.queues[key as usize];
                *queue = Queue { head, first, len, slots: std::mem::take(&mut queue.slots) };
            }
            log.clear();
        }
    }

    pub fn retain(&mut self, keys: &[u32]) {
        retain_at(&mut self.queues, keys);
        self.committed = self.queues.len();
        self.items = self.queues.iter().map(|queue| queue.len as usize).sum();
    }

    pub fn save_with(
        &self,
        heads: &dyn Codec<H>,
        items: &dyn Codec<T>,
        keys: &[u32],
        out: &mut Encoder,
    ) -> Result<()> {
        let blank = Queue::new(self.blank.clone());
        for &key in keys {
            let queue = self.queues.get(key as usize).unwrap_or(&blank);
            heads.save(&queue.head, out)?;
            out.put(&(queue.len as usize));
            (0..queue.len).try_for_each(|index| items.save(queue.get(index), out))?;
        }
        Ok(())
    }

    /// `is_sound` tells whether a queue's head fits its items.
    pub fn load_with(
        &mut self,
        heads: &dyn Codec<H>,
        items: &dyn Codec<T>,
        is_sound: fn(&Queue<H, T>) -> bool,
        keys: Range<usize>,
        input: &mut Decoder,
    ) -> Result<()> {
        self.queues.resize(keys.start, Queue::new(self.blank.clone()));
        for _ in keys {
            let head = heads.load(input)?;
            let len = input.get_len()?.min(MAX_ROWS);
            let mut slots = (0..len).map(|_| items.load(input)).collect::<Result<Vec<_>>>()?;
            if let Some(filler) = slots.first().cloned() {
                slots.resize(len.next_power_of_two(), filler);
            }
            let queue = Queue { head, first: 0, len: len as u32, slots: slots.into() };
            if !is_sound(&queue) {
                return Err(damaged("a queue lacks some of its items"));
            }
            self.queues.push(queue);
            self.items += len;
        }
        Ok(())
    }

    fn item_count(&self) -> usize {
        self.logs.iter().fold(self.items, |items, log| items.wrapping_add(log.added))
    }

    /// A ring has up to twice the slots that it needs, and so has the list of queues.
    pub fn bytes(&self) -> usize {
        let least = 2 * size_of::<Queue<H, T>>() + FIRST_SLOTS * size_of::<T>() + ALLOCATION_BYTES;
        self.queues.len() * least + 2 * size_of::<T>() * self.item_count()
    }
}

impl<H, T> UndoLog<H, T> {
    /// The log of one large batch isn't kept for all the small ones that may follow.
    fn clear(&mut self) {
        let rows = self.heads.len();
        self.heads.clear();
        self.items.clear();
        self.sparse.clear();
        self.added = 0;
        if self.heads.capacity() > MAX_SLOTS_PER_ITEM * rows.max(1 << 10) {
            self.heads = Vec::new();
            self.items = Vec::new();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use rand::prelude::*;

    use super::*;

    #[test]
    fn a_rollback_undoes_pushes_pops_and_growth() {
        let mut rng = StdRng::seed_from_u64(2);
        let mut queues = Queues::<u8, u32>::new(0);
        let mut committed = vec![VecDeque::new(); 3];
        for round in 0..2000 {
            let mut expected = committed.clone();
            let push_chance = if round % 200 < 100 { 0.7 } else { 0.3 };
            let mut shards = queues.for_writing(&[Shard { keys: 0..3, rows: 0..0 }]);
            for _ in 0..rng.random_range(0..40) {
                let key = rng.random_range(0..3);
                let model = &mut expected[key as usize];
                let mut queue = shards[0].open(&[key], 0);
                let item = rng.random();
                if model.is_empty() || rng.random_bool(push_chance) {
                    model.push_back(item);
                    queue.push(item);
                } else if rng.random_bool(0.8) {
                    model.pop_front();
                    queue.pop();
                } else {
                    let index = rng.random_range(0..model.len());
                    model[index] = item;
                    queue.replace(index as u32, item);
                }
            }
            if round == 0 || rng.random_bool(0.5) {
                queues.commit();
                committed = expected;
            } else {
                queues.roll_back();
            }
            for (queue, model) in queues.queues.iter().zip(&committed) {
                assert!((0..queue.len()).map(|index| queue.get(index)).eq(model));
            }
            assert_eq!(queues.item_count(), committed.iter().map(VecDeque::len).sum::<usize>());
        }
    }
}
