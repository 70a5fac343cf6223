//! A set that finds its k-th smallest member, for keys that arrive over time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The side that an item is on. An entry on any other side is stale.
#[derive(Clone, Copy, PartialEq)]
enum HeapSide {
    Absent,
    Low,
    High,
}

/// A priority queue of the entries on one side of the split. Its top is the nearest to the split.
struct Heap<E> {
    heap: BinaryHeap<E>,
    /// A stack of the entries that moved over from the other side. Each was the new top when it
    /// came, so the stack is sorted. Most soon move back, and so never cost a heap operation.
    crossed: Vec<E>,
}

impl<E: Ord> Heap<E> {
    fn new() -> Self {
        Self { heap: BinaryHeap::new(), crossed: Vec::new() }
    }

    fn top(&self) -> Option<&E> {
        self.heap.peek().max(self.crossed.last())
    }

    fn pop(&mut self) -> Option<E> {
        if self.heap.peek() > self.crossed.last() { self.heap.pop() } else { self.crossed.pop() }
    }

    /// Adds an entry that has moved over from the other side.
    fn push_crossed(&mut self, entry: E) {
        debug_assert!(self.top().is_none_or(|top| *top <= entry));
        self.crossed.push(entry);
    }

    fn drop_stale_tops(&mut self, is_stale: impl Fn(&E) -> bool) {
        while self.top().is_some_and(&is_stale) {
            self.pop();
        }
    }

    fn bytes(&self) -> usize {
        size_of::<E>() * (self.heap.capacity() + self.crossed.capacity())
    }
}

/// The smallest members are in a max-heap and the others in a min-heap. A query moves members
/// across until the low side has `k + 1`, which puts the k-th smallest on its top.
///
/// Invariant: no member of the low side is greater than one of the high side. Entries are pairs of
/// key and item, so equal keys are ordered by item. Removal is lazy: the entry stays until it comes
/// to the top. Each change, and each step of `k`, is O(log entries), amortized.
pub struct TwoHeaps<K> {
    places: Vec<HeapSide>,
    low: Heap<(K, u32)>,
    high: Heap<Reverse<(K, u32)>>,
    /// The number of members on the low side, not counting stale entries.
    low_members: usize,
}

impl<K: Ord> Default for TwoHeaps<K> {
    fn default() -> Self {
        Self { places: Vec::new(), low: Heap::new(), high: Heap::new(), low_members: 0 }
    }
}

impl<K: Ord> TwoHeaps<K> {
    /// Adds an item that is not a member. An item that comes back must have the same key as before.
    pub fn insert(&mut self, item: usize, key: K) {
        if self.places.len() <= item {
            self.places.resize(item + 1, HeapSide::Absent);
        }
        debug_assert!(self.places[item] == HeapSide::Absent);
        let entry = (key, item as u32);
        self.drop_stale_tops();
        if self.low.top().is_some_and(|top| entry < *top) {
            self.place(item, HeapSide::Low);
            self.low.heap.push(entry);
        } else {
            self.place(item, HeapSide::High);
            self.high.heap.push(Reverse(entry));
        }
    }

    pub fn remove(&mut self, item: usize) {
        debug_assert!(self.places[item] != HeapSide::Absent);
        self.place(item, HeapSide::Absent);
    }

    /// The item that has `k` smaller members, and the next greater item if there is one.
    pub fn nth(&mut self, k: usize) -> (Option<usize>, Option<usize>) {
        if self.low.top().is_none() && self.high.top().is_some() && 16 * k >= self.high.heap.len() {
            self.split_high(k);
        }
        loop {
            self.drop_stale_tops();
            if self.low_members > k + 1
                && let Some(entry) = self.low.pop()
            {
                self.place(entry.1 as usize, HeapSide::High);
                self.high.push_crossed(Reverse(entry));
            } else if self.low_members <= k
                && let Some(Reverse(entry)) = self.high.pop()
            {
                self.place(entry.1 as usize, HeapSide::Low);
                self.low.push_crossed(entry);
            } else {
                let item = |entry: &(K, u32)| entry.1 as usize;
                return (self.low.top().map(item), self.high.top().map(|top| item(&top.0)));
            }
        }
    }

    /// Moves about `count` members to an empty low side with one O(n) selection. Otherwise a wide
    /// first frame would pop them one at a time.
    fn split_high(&mut self, count: usize) {
        debug_assert_eq!(self.low_members, 0);
        let mut entries = std::mem::take(&mut self.high.heap).into_vec();
        entries.append(&mut self.high.crossed);
        entries.retain(|entry| self.places[entry.0.1 as usize] == HeapSide::High);
        let stay = entries.len().saturating_sub(count);
        if stay < entries.len() {
            entries.select_nth_unstable(stay);
        }
        let smallest: Vec<_> = entries.drain(stay..).map(|entry| entry.0).collect();
        smallest.iter().for_each(|entry| self.place(entry.1 as usize, HeapSide::Low));
        self.low.heap = smallest.into();
        self.high.heap = entries.into();
    }

    fn place(&mut self, item: usize, place: HeapSide) {
        let before = std::mem::replace(&mut self.places[item], place);
        self.low_members += usize::from(place == HeapSide::Low);
        self.low_members -= usize::from(before == HeapSide::Low);
    }

    fn drop_stale_tops(&mut self) {
        self.low.drop_stale_tops(|top| self.places[top.1 as usize] != HeapSide::Low);
        self.high.drop_stale_tops(|top| self.places[top.0.1 as usize] != HeapSide::High);
    }

    pub fn bytes(&self) -> usize {
        self.places.capacity() + self.low.bytes() + self.high.bytes()
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn nth_matches_a_sorted_list() {
        let mut rng = StdRng::seed_from_u64(9);
        for case in 0..120 {
            let items = [1, 5, 40, 300][case % 4];
            let distinct = [1, 4, 1000][case % 3];
            let keys: Vec<u32> = (0..items).map(|_| rng.random_range(0..distinct)).collect();
            let mut heaps = TwoHeaps::default();
            let mut sorted = Vec::new();
            for round in 0..60 {
                // Bursts of changes build wide first frames, and bring removed items back.
                for _ in 0..if round % 20 == 0 { items } else { 2 } {
                    let item = rng.random_range(0..items);
                    match sorted.binary_search(&(keys[item], item)) {
                        Ok(place) => heaps.remove(sorted.remove(place).1),
                        Err(place) => {
                            sorted.insert(place, (keys[item], item));
                            heaps.insert(item, keys[item]);
                        }
                    }
                }
                if !sorted.is_empty() {
                    let k = rng.random_range(0..sorted.len()) / [1, 30][case / 12 % 2];
                    let item = |k: usize| sorted.get(k).map(|entry| entry.1);
                    assert_eq!(heaps.nth(k), (item(k), item(k + 1)));
                    assert!(heaps.bytes() >= sorted.len() * size_of::<(u32, u32)>());
                }
            }
        }
    }
}
