//! A sorted list with access by position, for members that can't be ranked beforehand.

use super::prefix_counts::PrefixCounts;

/// No chunk is split before it has this many members.
const SHORTEST_SPLIT: usize = 256;

/// The members in order, cut into chunks of about √n. An operation makes O(log n) comparisons, and
/// a change also shifts part of one chunk.
///
/// The list doesn't compare members itself. The caller identifies a position by the predicate
/// `is_before`, which must hold for exactly the members before that position.
pub struct SortedChunks {
    /// Invariant: none is empty.
    chunks: Vec<Vec<u32>>,
    lengths: PrefixCounts,
    len: usize,
}

impl Default for SortedChunks {
    fn default() -> Self {
        Self { chunks: Vec::new(), lengths: PrefixCounts::new(0), len: 0 }
    }
}

impl SortedChunks {
    /// A position's chunk, and its offset in that chunk. There must be a chunk.
    fn locate(&self, is_before: impl Fn(u32) -> bool) -> (usize, usize) {
        let all_but_last = &self.chunks[..self.chunks.len() - 1];
        let chunk = all_but_last.partition_point(|chunk| is_before(chunk[chunk.len() - 1]));
        (chunk, self.chunks[chunk].partition_point(|&member| is_before(member)))
    }

    pub fn insert(&mut self, member: u32, is_before: impl Fn(u32) -> bool) {
        self.len += 1;
        if self.chunks.is_empty() {
            self.chunks.push(vec![member]);
            return self.recount();
        }
        let (index, place) = self.locate(is_before);
        let chunk = &mut self.chunks[index];
        chunk.insert(place, member);
        if chunk.len() < SHORTEST_SPLIT || chunk.len().saturating_pow(2) < self.len {
            return self.lengths.add(index, 1);
        }
        let upper_half = chunk.split_off(chunk.len() / 2);
        self.chunks.insert(index + 1, upper_half);
        self.recount();
    }

    /// Removes the member at a position.
    pub fn remove(&mut self, is_before: impl Fn(u32) -> bool) {
        self.len -= 1;
        let (index, place) = self.locate(is_before);
        self.chunks[index].remove(place);
        self.lengths.add(index, -1);
        if self.chunks[index].is_empty() {
            self.chunks.remove(index);
            self.recount();
        }
    }

    fn recount(&mut self) {
        self.lengths = PrefixCounts::new(self.chunks.len());
        for (index, chunk) in self.chunks.iter().enumerate() {
            self.lengths.add(index, chunk.len() as i32);
        }
    }

    /// The number of members before a position.
    pub fn count(&self, is_before: impl Fn(u32) -> bool) -> usize {
        if self.chunks.is_empty() {
            return 0;
        }
        let (index, place) = self.locate(is_before);
        self.lengths.before(index) + place
    }

    /// The member that has `k` before it. There must be more than `k` members.
    pub fn nth(&self, k: usize) -> u32 {
        let (index, place) = self.lengths.find(k);
        self.chunks[index][place]
    }

    pub fn bytes(&self) -> usize {
        self.lengths.bytes() + self.chunks.iter().map(|chunk| 4 * chunk.capacity()).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn matches_a_sorted_list_as_it_grows_and_empties() {
        let mut rng = StdRng::seed_from_u64(22);
        let mut chunks = SortedChunks::default();
        let mut sorted = Vec::new();
        for share_of_inserts in [0.9, 0.05, 0.7] {
            for _ in 0..6000 {
                let member = rng.random_range(0..100_000);
                let place = sorted.partition_point(|&it| it < member);
                assert_eq!(chunks.count(|it| it < member), place);
                if sorted.is_empty() || rng.random_bool(share_of_inserts) {
                    sorted.insert(place, member);
                    chunks.insert(member, |it| it < member);
                } else {
                    let k = rng.random_range(0..sorted.len());
                    let member = sorted.remove(k);
                    assert_eq!(chunks.nth(k), member);
                    chunks.remove(|it| it < member);
                }
            }
            assert!((0..sorted.len()).map(|k| chunks.nth(k)).eq(sorted.iter().copied()));
            assert!(chunks.bytes() >= size_of_val(&sorted[..]));
        }
    }
}
