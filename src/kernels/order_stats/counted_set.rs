//! A set of ranks that counts its members below any rank, and finds its k-th member.

use std::hint::select_unpredictable;

use super::prefix_counts::PrefixCounts;

/// A bitset under a tree of its words' counts. Each operation is O(log ranks), to the base 16.
///
/// A [`RankSet`](super::rank_set::RankSet) is faster where one `k` is followed from row to row.
pub struct CountedSet {
    words: Vec<u64>,
    counts: PrefixCounts,
}

impl CountedSet {
    /// An empty set with room for the ranks below `ranks`.
    pub fn new(ranks: usize) -> Self {
        let words = ranks / 64 + 1;
        Self { words: vec![0; words], counts: PrefixCounts::new(words) }
    }

    /// Adds a rank that is not a member.
    #[inline(always)]
    pub fn insert(&mut self, rank: usize) {
        debug_assert_eq!(self.words[rank / 64] >> (rank % 64) & 1, 0);
        self.words[rank / 64] ^= 1 << (rank % 64);
        self.counts.add(rank / 64, 1);
    }

    /// Removes a member.
    #[inline(always)]
    pub fn remove(&mut self, rank: usize) {
        debug_assert_eq!(self.words[rank / 64] >> (rank % 64) & 1, 1);
        self.words[rank / 64] ^= 1 << (rank % 64);
        self.counts.add(rank / 64, -1);
    }

    /// The number of members below `rank`, which may be the number of ranks.
    #[inline(always)]
    pub fn count_below(&self, rank: usize) -> usize {
        let in_word = self.words[rank / 64] & !(u64::MAX << (rank % 64));
        self.counts.before(rank / 64) + in_word.count_ones() as usize
    }

    /// The member that has `k` smaller ones. There must be more than `k` members.
    #[inline(always)]
    pub fn nth(&self, k: usize) -> usize {
        let (index, mut k) = self.counts.find(k);
        let word = self.words[index];
        let mut bit = 0;
        for half in [32, 16, 8, 4, 2, 1] {
            let in_lower_half = (word >> bit & !(u64::MAX << half)).count_ones() as usize;
            let is_above = k >= in_lower_half;
            k -= select_unpredictable(is_above, in_lower_half, 0);
            bit += select_unpredictable(is_above, half, 0);
        }
        64 * index + bit
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn counts_and_members_match_a_sorted_list() {
        let mut rng = StdRng::seed_from_u64(21);
        // These sizes have from one to four levels of counts.
        for ranks in [1, 63, 64, 1023, 1024, 16_384, 300_000] {
            let mut set = CountedSet::new(ranks);
            let mut sorted = Vec::new();
            for _ in 0..1500 {
                let rank = rng.random_range(0..ranks);
                match sorted.binary_search(&rank) {
                    Ok(place) => set.remove(sorted.remove(place)),
                    Err(place) => {
                        sorted.insert(place, rank);
                        set.insert(rank);
                    }
                }
                for bound in [rng.random_range(0..ranks), ranks] {
                    assert_eq!(set.count_below(bound), sorted.partition_point(|&it| it < bound));
                }
                if !sorted.is_empty() {
                    let k = rng.random_range(0..sorted.len());
                    assert_eq!(set.nth(k), sorted[k]);
                }
            }
        }
    }
}
