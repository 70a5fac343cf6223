//! A set of ranks that finds its k-th member by stepping from the last one found.

use std::hint::select_unpredictable;

/// A bitset with a tree of summary words above it, so that a step across a gap is O(log gap).
pub struct RankSet {
    members: Vec<u64>,
    /// Bit i of a level says whether word i of the level below has any member.
    summaries: Vec<Vec<u64>>,
    cursor: usize,
    below_cursor: usize,
}

impl RankSet {
    pub fn new(ranks: usize) -> Self {
        let members = vec![0; ranks / 64 + 1];
        let sizes = std::iter::successors(Some(members.len()), |&words| {
            (words > 1).then_some(words / 64 + 1)
        });
        let summaries = sizes.skip(1).map(|words| vec![0; words]).collect();
        Self { members, summaries, cursor: 0, below_cursor: 0 }
    }

    #[inline(always)]
    pub fn insert(&mut self, rank: usize) {
        self.below_cursor += usize::from(rank < self.cursor);
        self.toggle(rank);
    }

    #[inline(always)]
    pub fn remove(&mut self, rank: usize) {
        self.below_cursor -= usize::from(rank < self.cursor);
        self.toggle(rank);
    }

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

    /// The member that has `k` smaller ones. There must be more than `k`.
    #[inline(always)]
    pub fn nth(&mut self, k: usize) -> usize {
        // Nearly always it is the last one found or its neighbor, which takes no branch to tell.
        let (word, bit) = (self.cursor / 64, self.cursor % 64);
        if let Some(&[before, this, after]) = self.members.get(word.wrapping_sub(1)..word + 2) {
            let (above, below) =
                (this >> bit | after << 1 << (63 - bit), before >> bit | this << 1 << (63 - bit));
            let (second, step) =
                (above & above.wrapping_sub(1), k.wrapping_sub(self.below_cursor) as isize);
            if (second != 0) & (below != 0) & (step.unsigned_abs() <= 1) {
                let up = self.cursor
                    + select_unpredictable(step == 0, above, second).trailing_zeros() as usize;
                self.cursor = select_unpredictable(
                    step < 0,
                    self.cursor - 1 - below.leading_zeros() as usize,
                    up,
                );
                self.below_cursor = k;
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
        self.cursor
    }

    /// The nearest member at `rank` or above it, or else below it. There must be one.
    #[inline(always)]
    pub fn nearest<const UP: bool>(&self, rank: usize) -> usize {
        nearest_in_word::<UP>(&self.members, rank).unwrap_or_else(|| self.across_gap::<UP>(0, rank))
    }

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
