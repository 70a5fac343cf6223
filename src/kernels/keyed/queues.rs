//! A queue for each key, in a ring buffer of its own, with an undo log.

use std::ops::Range;

use super::{Codec, Decoder, Encoder, MAX_CACHED_BYTES, Shard, damaged, prefetch_whole, retain_at};
use crate::runtime::arch::prefetch;
use crate::spec::{MAX_ROWS, Result};

/// The slots of a new ring. Most keys of a large set have only a few rows.
const FIRST_SLOTS: usize = 4;
/// A ring is made smaller if its items fill less than one slot in so many.
const MAX_SLOTS_PER_ITEM: usize = 16;
/// What an allocator keeps beside a ring.
const ALLOCATION_BYTES: usize = 16;

/// A ring grows once less than one slot in so many is free, so that it seldom wraps within a batch.
const SLOTS_PER_FREE_SLOT: usize = 8;

/// An item's position counts all items that were ever pushed, and wraps. Its low bits are its slot.
#[derive(Clone)]
pub struct Queue<H, T> {
    /// What the queue's user keeps besides the items.
    pub head: H,
    /// The position of the oldest item.
    first: u32,
    len: u32,
    /// The positions of the committed items that a rollback would find in their slots. An item that
    /// is popped stays there, and is logged only when its slot is needed.
    unlogged: Range<u32>,
    /// A power of two in number, or none.
    slots: Box<[T]>,
}

impl<H, T: Clone> Queue<H, T> {
    fn new(head: H) -> Self {
        Self { head, first: 0, len: 0, unlogged: 0..0, slots: Box::default() }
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

    #[inline(always)]
    fn mark_committed(&mut self) {
        self.unlogged = self.first..self.first.wrapping_add(self.len);
    }

    /// Moves the items to a ring of so many slots.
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
    runs: Vec<OldItems>,
    /// Those of all runs.
    items: Vec<T>,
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

/// Consecutive items of one queue.
#[derive(Clone)]
struct OldItems {
    key: u32,
    position: u32,
    count: u32,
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
    /// Whether the heads of all its queues are in the log.
    has_all_heads: bool,
    log: &'a mut UndoLog<H, T>,
}

/// One queue, whose changes can be undone.
pub struct QueueWriter<'a, H, T> {
    pub queue: &'a mut Queue<H, T>,
    key: u32,
    log: &'a mut UndoLog<H, T>,
}

impl<H: Clone, T: Clone> QueuesShard<'_, H, T> {
    /// Readies the queues of some rows for [`Self::open`]. In a loop of their own, the cache misses of
    /// different rows overlap.
    pub fn prepare(&mut self, keys: &[u32]) {
        if self.is_cached && self.has_all_heads {
            return;
        }
        for &key in keys {
            prefetch_whole(self.queues, (key - self.first_key) as usize);
        }
        for &key in keys {
            if !self.has_all_heads {
                self.log_head(key);
            }
            let queue = &self.queues[(key - self.first_key) as usize];
            if !self.is_cached {
                prefetch(queue.slots.as_ptr(), queue.slot(1));
                prefetch(queue.slots.as_ptr(), queue.slot(queue.len));
            }
        }
    }

    /// A key may be logged more than once, and its first entry is the last to be undone.
    #[inline(always)]
    fn log_head(&mut self, key: u32) {
        if (key as usize) < self.committed {
            let queue = &self.queues[(key - self.first_key) as usize];
            let Queue { first, len, .. } = *queue;
            self.log.heads.push(OldHead { key, first, len, head: queue.head.clone() });
        }
    }

    #[inline(always)]
    pub fn open(&mut self, key: u32) -> QueueWriter<'_, H, T> {
        QueueWriter { queue: &mut self.queues[(key - self.first_key) as usize], key, log: self.log }
    }
}

impl<H, T: Clone> QueueWriter<'_, H, T> {
    #[inline(always)]
    pub fn push(&mut self, item: T) {
        let Queue { first, len, unlogged, slots, .. } = &*self.queue;
        let with_popped = first.wrapping_add(*len).wrapping_sub(unlogged.start);
        if *len as usize == slots.len() || with_popped as usize == slots.len() {
            make_room(self.queue, self.key, self.log, &item);
        }
        let queue = &mut *self.queue;
        queue.slots[queue.slot(queue.len)] = item;
        queue.len += 1;
    }

    /// Drops the oldest items, which must exist. It follows each push.
    #[inline(always)]
    pub fn pop(&mut self, count: u32) {
        let queue = &mut *self.queue;
        queue.first = queue.first.wrapping_add(count);
        queue.len -= count;
        if count != 1 {
            self.log.added = self.log.added.wrapping_add(1).wrapping_sub(count as usize);
            if count > 1 && MAX_SLOTS_PER_ITEM * (queue.len as usize + 1) <= queue.slots.len() {
                self.log.sparse.push(self.key);
            }
        }
    }

    /// Changes the items at these indices, from the latest to the oldest.
    #[inline(always)]
    pub fn change_backwards(&mut self, indices: Range<u32>, mut change: impl FnMut(&mut T)) {
        let queue = &mut *self.queue;
        self.log.add_items(queue, self.key, queue.first.wrapping_add(indices.end));
        indices.rev().for_each(|index| change(&mut queue.slots[queue.slot(index)]));
    }
}

/// Frees the slot after a queue's last item.
#[cold]
#[inline(never)]
fn make_room<H, T: Clone>(queue: &mut Queue<H, T>, key: u32, log: &mut UndoLog<H, T>, filler: &T) {
    log.add_items(queue, key, queue.first);
    let slots = queue.slots.len();
    if queue.len as usize + slots / SLOTS_PER_FREE_SLOT >= slots {
        queue.resize((2 * slots).max(FIRST_SLOTS), filler);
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
        self.logs.resize_with(shards.len(), UndoLog::new);
        let is_cached = self.bytes() <= MAX_CACHED_BYTES * shards.len();
        let mut rest = &mut self.queues[..];
        let committed = self.committed;
        let mut parts = Vec::new();
        for (shard, log) in shards.iter().zip(&mut self.logs) {
            let queues;
            (queues, rest) = rest.split_at_mut(shard.keys.len());
            let first_key = shard.keys.start as u32;
            let old_keys = first_key..shard.keys.end.min(committed) as u32;
            let has_all_heads = 2 * old_keys.len() <= shard.rows.len();
            let mut part =
                QueuesShard { queues, first_key, committed, is_cached, has_all_heads, log };
            if has_all_heads {
                old_keys.for_each(|key| part.log_head(key));
            }
            parts.push(part);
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
            unlogged: queue.unlogged.clone(),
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
        self.items = self.item_count();
        for log in &mut self.logs {
            for key in log.sparse.drain(..) {
                let queue = &mut self.queues[key as usize];
                let slots = (2 * queue.len as usize).next_power_of_two().max(FIRST_SLOTS);
                if slots < queue.slots.len() / 2 {
                    queue.resize(slots, &queue.slots[0].clone());
                }
            }
            log.heads.iter().for_each(|old| self.queues[old.key as usize].mark_committed());
            log.clear();
        }
        self.queues[self.committed..].iter_mut().for_each(Queue::mark_committed);
        self.committed = self.queues.len();
    }

    /// No ring has shrunk since the commit, so each old item has a slot of its own.
    pub fn roll_back(&mut self) {
        self.queues.truncate(self.committed);
        for log in &mut self.logs {
            let mut items = log.items.drain(..);
            for &OldItems { key, position, count } in &log.runs {
                let slots = &mut self.queues[key as usize].slots;
                for (index, item) in (0..count).zip(&mut items) {
                    slots[position.wrapping_add(index) as usize & (slots.len() - 1)] = item;
                }
            }
            drop(items);
            for OldHead { key, first, len, head } in log.heads.drain(..).rev() {
                let queue = &mut self.queues[key as usize];
                queue.head = head;
                queue.first = first;
                queue.len = len;
                queue.mark_committed();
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
            let queue = Queue { len: len as u32, slots: slots.into(), ..Queue::new(head) };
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

impl<H, T: Clone> UndoLog<H, T> {
    fn new() -> Self {
        Self {
            heads: Vec::new(),
            runs: Vec::new(),
            items: Vec::new(),
            added: 0,
            sparse: Vec::new(),
        }
    }

    /// Logs a queue's committed items before the position `end`, unless they have been.
    #[inline(always)]
    fn add_items(&mut self, queue: &mut Queue<H, T>, key: u32, end: u32) {
        let position = queue.unlogged.start;
        // Positions wrap, and no two of one queue are half their range apart.
        let before_end = (end.wrapping_sub(position) as i32).max(0) as u32;
        let count = before_end.min(queue.unlogged.end.wrapping_sub(position));
        if count == 0 {
            return;
        }
        let start = position as usize & (queue.slots.len() - 1);
        let (wrapped, from_start) = queue.slots.split_at(start);
        let from_start = &from_start[..from_start.len().min(count as usize)];
        self.items.extend_from_slice(from_start);
        self.items.extend_from_slice(&wrapped[..count as usize - from_start.len()]);
        self.runs.push(OldItems { key, position, count });
        queue.unlogged.start = position.wrapping_add(count);
    }

    /// The log of one large batch isn't kept for all the small ones that may follow.
    fn clear(&mut self) {
        let most = MAX_SLOTS_PER_ITEM * self.heads.len().max(1 << 10);
        if self.heads.capacity().max(self.items.capacity() / MAX_SLOTS_PER_ITEM) > most {
            *self = Self::new();
        }
        self.heads.clear();
        self.runs.clear();
        self.items.clear();
        self.sparse.clear();
        self.added = 0;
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
            let most_popped = if round % 200 < 100 { 2 } else { 4 };
            let keys = Vec::from_iter((0..rng.random_range(0..40)).map(|_| rng.random_range(0..3)));
            let mut shards = queues.for_writing(&[Shard { keys: 0..3, rows: 0..keys.len() }]);
            for key in keys {
                let model = &mut expected[key as usize];
                shards[0].prepare(&[key]);
                let mut queue = shards[0].open(key);
                let item = rng.random();
                model.push_back(item);
                queue.push(item);
                if rng.random_bool(0.1) {
                    let end = rng.random_range(0..=model.len());
                    let start = rng.random_range(0..=end);
                    model.range_mut(start..end).for_each(|old| *old ^= item);
                    queue.change_backwards(start as u32..end as u32, |old| *old ^= item);
                }
                let count = rng.random_range(0..most_popped).min(model.len());
                model.drain(..count);
                queue.pop(count as u32);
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
