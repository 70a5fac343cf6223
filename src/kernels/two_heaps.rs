//! A set that finds its k-th smallest member, for keys that arrive over time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Absent,
    Low,
    High,
}

/// The smallest members are in a max-heap and the others in a min-heap. A removed member's entry
/// stays until it comes to the top. Each change is O(log members), amortized.
pub struct TwoHeaps<K> {
    places: Vec<Place>,
    low: BinaryHeap<(K, u32)>,
    high: BinaryHeap<Reverse<(K, u32)>>,
    low_members: usize,
}

impl<K: Ord> Default for TwoHeaps<K> {
    fn default() -> Self {
        Self { places: Vec::new(), low: BinaryHeap::new(), high: BinaryHeap::new(), low_members: 0 }
    }
}

impl<K: Ord> TwoHeaps<K> {
    pub fn insert(&mut self, item: usize, key: K) {
        if self.places.len() <= item {
            self.places.resize(item + 1, Place::Absent);
        }
        let entry = (key, item as u32);
        self.drop_stale_tops();
        if self.low.peek().is_some_and(|top| entry < *top) {
            self.push_low(entry);
        } else {
            self.push_high(entry);
        }
    }

    pub fn remove(&mut self, item: usize) {
        let place = std::mem::replace(&mut self.places[item], Place::Absent);
        self.low_members -= usize::from(place == Place::Low);
    }

    /// The member that has `k` smaller ones, and the next if there is one.
    pub fn nth(&mut self, k: usize) -> (Option<usize>, Option<usize>) {
        loop {
            self.drop_stale_tops();
            if self.low_members > k + 1
                && let Some(entry) = self.low.pop()
            {
                self.low_members -= 1;
                self.push_high(entry);
            } else if self.low_members <= k
                && let Some(Reverse(entry)) = self.high.pop()
            {
                self.push_low(entry);
            } else {
                let item = |entry: &(K, u32)| entry.1 as usize;
                return (self.low.peek().map(item), self.high.peek().map(|top| item(&top.0)));
            }
        }
    }

    fn push_low(&mut self, entry: (K, u32)) {
        self.places[entry.1 as usize] = Place::Low;
        self.low_members += 1;
        self.low.push(entry);
    }

    fn push_high(&mut self, entry: (K, u32)) {
        self.places[entry.1 as usize] = Place::High;
        self.high.push(Reverse(entry));
    }

    fn drop_stale_tops(&mut self) {
        while self.low.peek().is_some_and(|top| self.places[top.1 as usize] != Place::Low) {
            self.low.pop();
        }
        while self.high.peek().is_some_and(|top| self.places[top.0.1 as usize] != Place::High) {
            self.high.pop();
        }
    }

    pub fn bytes(&self) -> usize {
        self.places.capacity()
            + size_of::<(K, u32)>() * (self.low.capacity() + self.high.capacity())
    }
}
