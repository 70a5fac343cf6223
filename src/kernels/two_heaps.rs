//! A set that finds its k-th smallest member, for keys that arrive over time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Absent,
    Low,
    High,
}

/// One side of the k-th member, with its nearest entry on top.
struct Side<E> {
    heap: BinaryHeap<E>,
    /// Entries that came over from the other side. Each was nearer than all here, so they are in
    /// order, and most go back without ever being sifted.
    crossed: Vec<E>,
}

impl<E: Ord> Side<E> {
    fn new() -> Self {
        Self { heap: BinaryHeap::new(), crossed: Vec::new() }
    }

    fn top(&self) -> Option<&E> {
        self.heap.peek().max(self.crossed.last())
    }

    fn pop(&mut self) -> Option<E> {
        if self.heap.peek() > self.crossed.last() { self.heap.pop() } else { self.crossed.pop() }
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

/// The smallest members are in a max-heap and the others in a min-heap. A removed member's entry
/// stays until it comes to the top. Each change is O(log members), amortized.
pub struct TwoHeaps<K> {
    places: Vec<Place>,
    low: Side<(K, u32)>,
    high: Side<Reverse<(K, u32)>>,
    low_members: usize,
}

impl<K: Ord> Default for TwoHeaps<K> {
    fn default() -> Self {
        Self { places: Vec::new(), low: Side::new(), high: Side::new(), low_members: 0 }
    }
}

impl<K: Ord> TwoHeaps<K> {
    pub fn insert(&mut self, item: usize, key: K) {
        if self.places.len() <= item {
            self.places.resize(item + 1, Place::Absent);
        }
        let entry = (key, item as u32);
        self.drop_stale_tops();
        if self.low.top().is_some_and(|top| entry < *top) {
            self.place(item, Place::Low);
            self.low.heap.push(entry);
        } else {
            self.place(item, Place::High);
            self.high.heap.push(Reverse(entry));
        }
    }

    pub fn remove(&mut self, item: usize) {
        self.place(item, Place::Absent);
    }

    /// The member that has `k` smaller ones, and the next if there is one.
    pub fn nth(&mut self, k: usize) -> (Option<usize>, Option<usize>) {
        if self.low.top().is_none() && self.high.top().is_some() && 16 * k >= self.high.heap.len() {
            self.split_high(k);
        }
        loop {
            self.drop_stale_tops();
            if self.low_members > k + 1
                && let Some(entry) = self.low.pop()
            {
                self.place(entry.1 as usize, Place::High);
                self.high.crossed.push(Reverse(entry));
            } else if self.low_members <= k
                && let Some(Reverse(entry)) = self.high.pop()
            {
                self.place(entry.1 as usize, Place::Low);
                self.low.crossed.push(entry);
            } else {
                let item = |entry: &(K, u32)| entry.1 as usize;
                return (self.low.top().map(item), self.high.top().map(|top| item(&top.0)));
            }
        }
    }

    /// Moves about `count` members to an empty low side at once, as a first wide frame needs.
    fn split_high(&mut self, count: usize) {
        let mut entries = std::mem::take(&mut self.high.heap).into_vec();
        entries.append(&mut self.high.crossed);
        entries.retain(|entry| self.places[entry.0.1 as usize] == Place::High);
        let stay = entries.len().saturating_sub(count);
        if stay < entries.len() {
            entries.select_nth_unstable(stay);
        }
        let smallest: Vec<_> = entries.drain(stay..).map(|entry| entry.0).collect();
        smallest.iter().for_each(|entry| self.place(entry.1 as usize, Place::Low));
        (self.low.heap, self.high.heap) = (smallest.into(), entries.into());
    }

    fn place(&mut self, item: usize, place: Place) {
        let before = std::mem::replace(&mut self.places[item], place);
        self.low_members += usize::from(place == Place::Low);
        self.low_members -= usize::from(before == Place::Low);
    }

    fn drop_stale_tops(&mut self) {
        self.low.drop_stale_tops(|top| self.places[top.1 as usize] != Place::Low);
        self.high.drop_stale_tops(|top| self.places[top.0.1 as usize] != Place::High);
    }

    pub fn bytes(&self) -> usize {
        self.places.capacity() + self.low.bytes() + self.high.bytes()
    }
}
