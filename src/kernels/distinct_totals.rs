//! DISTINCT aggregates over frames in any order, by an offline sweep at O(log items) per frame.

use super::point_tree::PointTree;
use super::sides::{Outline, Sides, for_each_gap, ranges};
use super::sort::radix::{self, Keyed};
use crate::runtime::interrupt::{checkpoint_at, checkpoint_at_query};
use crate::runtime::schedule::Schedule;

/// The value of `next` for the last occurrence of a value.
const NEVER: u32 = u32::MAX;

/// For each frame, the sum of `weight` over one item per distinct value. `codes` holds each item's
/// dictionary code. Nothing is subtracted, so values outside a frame can't affect its sum.
///
/// With the excluded rows called the gap, each distinct value falls under exactly one case:
///
/// ```text
///        start   gap     end
///          | . a . |     | . . . |      its first occurrence from the start on is in the frame
///          | . . . |  b  | . b . |      that one is in the gap, and a later one is in the frame
///          | . . . | (c) | . . . |      only the current row has it
/// ```
pub fn distinct_totals<T: Copy + Default>(
    codes: &[u32],
    frames: &[Sides],
    weight: impl Fn(usize) -> T,
    add: impl Fn(T, T) -> T + Copy,
    schedule: Schedule,
) -> Vec<T> {
    let mut tree = PointTree::default();
    tree.grow(codes.len(), add);
    let occurrences = Occurrences::new(codes, schedule);
    let totals = vec![T::default(); frames.len()];
    let mut sweep = Sweep { frames, occurrences, weight, add, tree, totals };
    // This leaves the tree empty, and the next step needs it so.
    sweep.add_hidden_by_gaps();
    sweep.add_first_occurrences(schedule);
    sweep.add_current_rows(codes);
    sweep.totals
}

/// Apart from the generic sweep, so that the sorts are compiled once.
fn sort_by_start(hidden: &mut [(u32, usize)], members: &mut [u32], frames: &[Sides]) {
    hidden.sort_unstable();
    members.sort_unstable_by_key(|&member| Outline::of(&frames[member as usize]).start);
}

/// Where each value occurs.
struct Occurrences {
    /// The items with their codes, sorted by both.
    by_code: Vec<Keyed>,
    /// For each item, the next that has its code.
    next: Vec<u32>,
    /// For each item, one past the previous item with the same code, or 0 if there is none.
    after_previous: Vec<u32>,
}

impl Occurrences {
    fn new(codes: &[u32], schedule: Schedule) -> Self {
        let keyed = |(&code, row): (&u32, u32)| Keyed { key: code.into(), row };
        let mut by_code: Vec<_> = codes.iter().zip(0..).map(keyed).collect();
        radix::sort(&mut by_code, &mut Vec::new(), schedule);
        let mut next = vec![NEVER; codes.len()];
        let mut after_previous = vec![0; codes.len()];
        for pair in by_code.windows(2).filter(|pair| pair[0].key == pair[1].key) {
            checkpoint_at(pair[0].row as usize);
            next[pair[0].row as usize] = pair[1].row;
            after_previous[pair[1].row as usize] = pair[0].row + 1;
        }
        Self { by_code, next, after_previous }
    }

    fn has(&self, code: u32, items: std::ops::Range<usize>) -> bool {
        let place = |item: usize| {
            self.by_code.partition_point(|it| (it.key, it.row as usize) < (code.into(), item))
        };
        !items.is_empty() && place(items.start) < place(items.end)
    }
}

struct Sweep<'a, T, W, A> {
    frames: &'a [Sides],
    occurrences: Occurrences,
    weight: W,
    add: A,
    /// A leaf for each item.
    tree: PointTree<T>,
    totals: Vec<T>,
}

impl<T: Copy + Default, W: Fn(usize) -> T, A: Fn(T, T) -> T + Copy> Sweep<'_, T, W, A> {
    /// Sweeps the frames by descending start. The tree holds each value only at its first
    /// occurrence at or after the current start.
    fn add_first_occurrences(&mut self, schedule: Schedule) {
        let Self { frames, occurrences, weight, add, tree, totals } = self;
        let keyed = |(frame, row)| Keyed { key: Outline::of(frame).start.into(), row };
        let mut by_start: Vec<_> = frames.iter().zip(0..).map(keyed).collect();
        radix::sort(&mut by_start, &mut Vec::new(), schedule);
        let mut swept = occurrences.next.len();
        for (step, &Keyed { row, .. }) in by_start.iter().rev().enumerate() {
            checkpoint_at_query(step);
            let frame = Outline::of(&frames[row as usize]);
            for item in (frame.start as usize..swept).rev() {
                checkpoint_at_query(item);
                if occurrences.next[item] != NEVER {
                    tree.set(occurrences.next[item] as usize, T::default(), *add);
                }
                tree.set(item, weight(item), *add);
            }
            swept = frame.start as usize;
            let found =
                add(tree.total(frame.before_gap(), *add), tree.total(frame.after_gap(), *add));
            totals[row as usize] = add(totals[row as usize], found);
        }
    }

    /// Adds the values whose first occurrence is excluded. Sweeps each gap's frames by ascending
    /// start: a value in the gap enters the tree, at its first occurrence after the gap, once the
    /// start has passed its last occurrence before the gap.
    fn add_hidden_by_gaps(&mut self) {
        let Self { frames, occurrences, weight, add, tree, totals } = self;
        let outline = |frame: u32| Outline::of(&frames[frame as usize]);
        // For each value in the gap: the smallest frame start for which its first occurrence is in
        // the gap, and its first item after the gap.
        let mut hidden: Vec<(u32, usize)> = Vec::new();
        for_each_gap(frames, |members| {
            let gap = outline(members[0]).gap();
            hidden.clear();
            for first in gap.clone() {
                checkpoint_at_query(first);
                let least_start = occurrences.after_previous[first];
                if least_start as usize <= gap.start {
                    let mut item = first;
                    while item < gap.end {
                        item = occurrences.next[item] as usize;
                    }
                    hidden.extend((item != NEVER as usize).then_some((least_start, item)));
                }
            }
            sort_by_start(&mut hidden, members, frames);
            let mut entered = 0;
            for &mut member in members {
                checkpoint_at_query(member as usize);
                let frame = outline(member);
                for &(_, item) in hidden[entered..].iter().take_while(|it| it.0 <= frame.start) {
                    tree.set(item, weight(item), *add);
                    entered += 1;
                }
                totals[member as usize] = tree.total(frame.after_gap(), *add);
            }
            hidden[..entered].iter().for_each(|&(_, item)| tree.set(item, T::default(), *add));
        });
    }

    fn add_current_rows(&mut self, codes: &[u32]) {
        for (frame, total) in self.frames.iter().zip(&mut self.totals) {
            let [before, own, after] = ranges(frame);
            for item in own {
                checkpoint_at_query(item);
                let has_it =
                    |side: &std::ops::Range<usize>| self.occurrences.has(codes[item], side.clone());
                if !has_it(&before) && !has_it(&after) {
                    *total = (self.add)(*total, (self.weight)(item));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use rand::prelude::*;

    use super::*;
    use crate::kernels::sides::samples;

    fn random_codes(items: u32, distinct: u32) -> Vec<u32> {
        let mut rng = StdRng::seed_from_u64(25);
        (0..items).map(|_| rng.random_range(0..distinct)).collect()
    }

    #[test]
    fn each_distinct_value_of_a_frame_is_added_once() {
        for distinct in [1, 5, 40] {
            let codes = random_codes(90, distinct);
            // Each code has three bits of its own, so a second addition would show.
            let weight = |item: usize| 1_u128 << (3 * codes[item]);
            for (peers, keeps_own) in [(0, false), (1, false), (7, false), (7, true), (90, true)] {
                for reach in [[3, 3], [60, 0], [0, 60], [40, 40]] {
                    let frames = samples::scattered(90, reach, peers, keeps_own);
                    let items = |frame| ranges(frame).into_iter().flatten();
                    let wanted =
                        frames.iter().map(|it| items(it).fold(0, |all, it| all | weight(it)));
                    let schedule = Schedule::with_block(64);
                    let totals = distinct_totals(&codes, &frames, weight, |a, b| a + b, schedule);
                    assert_eq!(totals, Vec::from_iter(wanted));
                }
            }
        }
    }

    #[test]
    fn a_frame_costs_a_logarithm_whatever_is_excluded() {
        for rows in [256, 4096] {
            let codes = random_codes(rows, rows / 4);
            for peers in [0, 1, 16, rows / 4, rows] {
                let frames = samples::scattered(rows, [rows; 2], peers, peers > 1);
                let additions = Cell::new(0);
                let add = |a: u32, b: u32| {
                    additions.set(additions.get() + 1);
                    a + b
                };
                distinct_totals(&codes, &frames, |_| 1, add, Schedule::with_block(64));
                assert!(additions.get() < 10 * rows * rows.ilog2(), "{additions:?} for {rows}");
            }
        }
    }
}
