//! The first few items of a range in some order, without a look at the others.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::ops::Range;

/// A tournament tree that grows as items arrive.
///
/// Invariant: `levels[k][i]` is the winner of the items `i << k..(i + 1) << k`. A query keeps a
/// heap of subtrees that cover what is left of its ranges. Taking a winner out leaves the subtrees
/// that it beat on its way up, so `n` items cost O(n log w) steps in a range of `w`.
///
/// ```text
/// level 2          1
/// level 1      3       1        taking the 1 leaves the subtrees [5 3] and [4]
/// level 0    5   3   1   4
/// ```
#[derive(Default)]
pub struct TopItems {
    levels: Vec<Vec<Entrant>>,
}

/// An item, with the prefix of its sort key.
#[derive(Clone, Copy)]
struct Entrant {
    prefix: i64,
    item: u32,
}

/// Orders two items whose prefixes are equal.
pub type BreakTie<'a> = &'a dyn Fn(u32, u32) -> Ordering;

impl Entrant {
    /// Of items that tie, the earlier wins.
    #[inline(always)]
    fn compare(self, other: Self, break_tie: BreakTie) -> Ordering {
        let in_full = || break_tie(self.item, other.item).then(self.item.cmp(&other.item));
        self.prefix.cmp(&other.prefix).then_with(in_full)
    }
}

/// A subtree in the heap, whose top is the best winner.
struct Subtree<'a> {
    winner: Entrant,
    level: usize,
    break_tie: BreakTie<'a>,
}

impl Ord for Subtree<'_> {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        other.winner.compare(self.winner, self.break_tie)
    }
}

impl PartialOrd for Subtree<'_> {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Subtree<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Subtree<'_> {}

impl TopItems {
    /// Appends the next item, in amortized O(1). The lesser `prefix` of a sort key wins.
    pub fn push(&mut self, prefix: i64, break_tie: BreakTie) {
        let item = self.levels.first().map_or(0, Vec::len) as u32;
        let mut winner = Entrant { prefix, item };
        for level in 0.. {
            if level == self.levels.len() {
                self.levels.push(Vec::new());
            }
            let entrants = &mut self.levels[level];
            entrants.push(winner);
            if entrants.len() % 2 == 1 {
                return;
            }
            let sibling = entrants[entrants.len() - 2];
            if sibling.compare(winner, break_tie).is_lt() {
                winner = sibling;
            }
        }
    }

    /// Returns a query that appends the best `count` items of some disjoint ranges, the best first.
    pub fn finder<'a>(
        &'a self,
        count: usize,
        break_tie: BreakTie<'a>,
    ) -> impl FnMut(&[Range<usize>], &mut Vec<u32>) + 'a {
        let mut heap = BinaryHeap::new();
        let subtree = move |level: usize, index: usize| Subtree {
            winner: self.levels[level][index],
            level,
            break_tie,
        };
        move |ranges, out| {
            heap.clear();
            for &Range { mut start, end } in ranges {
                while start < end {
                    let level = start.trailing_zeros().min((end - start).ilog2()) as usize;
                    heap.push(subtree(level, start >> level));
                    start += 1 << level;
                }
            }
            for still_wanted in (0..count).rev() {
                let Some(best) = heap.pop() else { return };
                out.push(best.winner.item);
                if still_wanted > 0 {
                    let item = best.winner.item as usize;
                    heap.extend((0..best.level).map(|level| subtree(level, (item >> level) ^ 1)));
                }
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.levels.iter().map(|level| size_of::<Entrant>() * level.capacity()).sum()
    }
}
