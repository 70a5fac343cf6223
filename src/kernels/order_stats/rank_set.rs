//! A set of ranks that finds its k-th member by stepping from the last one found.

use std::hint::select_unpredictable;

/// A bitset with a cursor on the last member found. A sliding quantile moves by about one member
/// from row to row, so stepping from the cursor is nearly always O(1).
///
/// Levels of summary words above the bitset make a step across a gap O(log gap).
pub struct RankSet {
    members: Vec<u64>,
    /// Invariant: bit `i` of a level is set if word `i` of the level below is not zero.
    summaries: Vec<Vec<u64>>,
    /// Where the last search ended. That rank may have been removed since.
    cursor: usize,
    /// Invariant: the number of members below `cursor`.
    below_cursor: usize,
}

impl RankSet {
    /// An empty set with room for the ranks below `ranks`.
    pub fn new(ranks: usize) -> Self {
        let members = vec![0; ranks / 64 + 1];
        let sizes = std::iter::successors(Some(members.len()), |&words| {
            (words > 1).then_some(words / 64 + 1)
        });
        let summaries = sizes.skip(1).map(|words| vec![0; words]).collect();
        Self { members, summaries, cursor: 0, below_cursor: 0 }
    }

    /// Adds a rank that is not a member.
    #[inline(always)]
    pub fn insert(&mut self, rank: usize) {
        debug_assert!(!self.contains(rank));
        self.below_cursor += usize::from(rank < self.cursor);
        self.toggle(rank);
    }

    /// Removes a member.
    #[inline(always)]
    pub fn remove(&mut self, rank: usize) {
        debug_assert!(self.contains(rank));
        self.below_cursor -= usize::from(rank < self.cursor);
        self.toggle(rank);
    }

    fn contains(&self, rank: usize) -> bool {
        self.members[rank / 64] >> (rank % 64) & 1 == 1
    }

    /// Flips a rank's bit, and the summary bit of each word that becomes or stops being empty.
    #[inline(always)]
    fn toggle(&mut self, rank: usize) {
        let flips_emptiness = |words: &mut [u64], bit: usize| {
            words[bit / 64] ^= 1 << (bit % 64);
            words[bit / 64] & !(1 << (bit % 64)) == 0
        };
        if flips_emptiness(&mut self.members, rank) {
            let mut bit = rank / 64;
            for level in &mut self.summaries {
                if !flips_emptiness(level, bit) {
                    break;
                }
                bit /= 64;
            }
        }
    }

    /// The member that has `k` smaller ones. There must be more than `k` members.
    #[inline(always)]
    pub fn nth(&mut self, k: usize) -> usize {
        // Fast path: the answer is the member before the cursor, or the first or second from the
        // cursor on. It computes all three and selects one, since the direction is unpredictable.
        let word = self.cursor / 64;
        let bit = self.cursor % 64;
        if let Some(&[before, this, after]) = self.members.get(word.wrapping_sub(1)..word + 2) {
            // The 64 bits from the cursor on, the 64 before it, and `above` without its first one.
            let above = this >> bit | after << 1 << (63 - bit);
            let below = before >> bit | this << 1 << (63 - bit);
            let second = above & above.wrapping_sub(1);
            let step = k.wrapping_sub(self.below_cursor) as isize;
            if (second != 0) & (below != 0) & (step.unsigned_abs() <= 1) {
                let up = self.cursor
                    + select_unpredictable(step == 0, above, second).trailing_zeros() as usize;
                self.cursor = select_unpredictable(
                    step < 0,
                    self.cursor - 1 - below.leading_zeros() as usize,
                    up,
                );
                self.below_cursor = k;
                debug_assert!(self.contains(self.cursor));
                return self.cursor;
            }
        }
        while self.below_cursor > k {
            self.cursor = self.nearest::<false>(self.cursor - 1);
            self.below_cursor -= 1;
        }
        self.cursor = self.nearest::<true>(self.cursor);
        while self.below_cursor < k {
            self.cursor = self.nearest::<true>(self.cursor + 1);
            self.below_cursor += 1;
        }
        debug_assert!(self.contains(self.cursor));
        self.cursor
    }

    /// The nearest member at or above `rank` if `UP`, and else at or below it. There must be one.
    #[inline(always)]
    pub fn nearest<const UP: bool>(&self, rank: usize) -> usize {
        nearest_in_word::<UP>(&self.members, rank).unwrap_or_else(|| self.across_gap::<UP>(0, rank))
    }

    /// The nearest set bit of a level, where level 0 is the members. If `bit`'s own word has none,
    /// the level above names the nearest word that does.
    #[inline(never)]
    fn across_gap<const UP: bool>(&self, level: usize, bit: usize) -> usize {
        let words = if level == 0 { &self.members } else { &self.summaries[level - 1] };
        nearest_in_word::<UP>(words, bit).unwrap_or_else(|| {
            let word =
                self.across_gap::<UP>(level + 1, if UP { bit / 64 + 1 } else { bit / 64 - 1 });
            64 * word + if UP { words[word].trailing_zeros() } else { words[word].ilog2() } as usize
        })
    }
}

/// The nearest set bit in the direction `UP`, looking only in the word that holds `bit`.
#[inline(always)]
fn nearest_in_word<const UP: bool>(words: &[u64], bit: usize) -> Option<usize> {
    let word = words[bit / 64];
    if UP {
        let above = word >> (bit % 64);
        (above != 0).then(|| bit + above.trailing_zeros() as usize)
    } else {
        let below = word << (63 - bit % 64);
        (below != 0).then(|| bit - below.leading_zeros() as usize)
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn nth_matches_a_sorted_list() {
        let mut rng = StdRng::seed_from_u64(8);
        // These sizes have from none to three levels of summaries.
        for ranks in [1, 63, 64, 300, 4095, 4096, 300_000] {
            for max_members in [3, 200] {
                let mut set = RankSet::new(ranks);
                let mut sorted = Vec::new();
                let mut k: usize = 0;
                for _ in 0..2000 {
                    let rank = rng.random_range(0..ranks);
                    if let Err(place) = sorted.binary_search(&rank) {
                        sorted.insert(place, rank);
                        set.insert(rank);
                    }
                    if sorted.len() > max_members {
                        set.remove(sorted.remove(rng.random_range(0..sorted.len())));
                    }
                    k = if rng.random_bool(0.9) {
                        (k + rng.random_range(0..5)).saturating_sub(2).min(sorted.len() - 1)
                    } else {
                        rng.random_range(0..sorted.len())
                    };
                    assert_eq!(set.nth(k), sorted[k]);
                    if let Some(&next) = sorted.get(k + 1) {
                        assert_eq!(set.nearest::<true>(sorted[k] + 1), next);
                        assert_eq!(set.nearest::<false>(next - 1), sorted[k]);
                    }
                }
            }
        }
    }
}
