//! Order statistics of narrow frames, from a sorted copy of each frame that is kept without a
//! branch.
//!
//! A step takes one value out of a sorted list and puts one in, in one pass over the list. That
//! costs the frame's width, but four lists lie side by side in the lanes of a vector, each for a
//! quarter of the frames, and nothing is mispredicted. A list is padded with the greatest value,
//! which also stands for "none" in a step:
//!
//! ```text
//! list          2 4 7 9 ∞
//! without 4     2 7 9 ∞        each value from 4 on gives way to the next
//! with 8        2 7 8 9 ∞      each value above 8 moves up
//! ```

use std::array::from_fn;
use std::hint::select_unpredictable;
use std::ops::Range;

use crate::kernels::fold::Four;
use crate::kernels::slide::Piece;
use crate::runtime::schedule::chunk_ranges;
use crate::runtime::simd::vectorized;

const NONE: i64 = i64::MAX;

#[derive(Clone, Copy)]
struct LaneStep {
    leaving: Four<i64>,
    entering: Four<i64>,
    /// After the step, each lane's values at this rank and the next answer its frame in `frames`.
    ranks: Four<u32>,
    frames: Four<u32>,
}

/// Scratch that lasts from block to block.
#[derive(Default)]
pub struct SortedLanes {
    steps: Vec<LaneStep>,
    lists: Vec<Four<i64>>,
    answers: Vec<[i64; 2]>,
}

impl SortedLanes {
    /// For each frame, the value that has `rank_in(count)` smaller ones, and the next greater
    /// value. The rank must be below the frame's count, or 0. A value past the frame's count is
    /// arbitrary.
    pub fn select(
        &mut self,
        values: &[i64],
        frames: &Piece,
        mut rank_in: impl FnMut(usize) -> usize,
    ) -> &[[i64; 2]] {
        let (starts, ends) = frames;
        let count = starts.len();
        self.steps.clear();
        for (lane, quarter) in chunk_ranges(0..count, count.div_ceil(4).max(1)).enumerate() {
            self.plan_lane(lane, quarter, values, frames, &mut rank_in);
        }
        let widths = starts.iter().zip(ends).map(|(start, end)| end - start);
        let widest = vectorized!(widths.max()).unwrap_or(0) as usize;
        self.lists.clear();
        self.lists.resize(widest.max(1) + 1, [NONE; 4]);
        // An extra, dummy answer takes the output of steps that complete no frame.
        self.answers.resize(count + 1, [0; 2]);
        let steps = &self.steps[..];
        let lists = &mut self.lists[..];
        let answers = &mut self.answers[..];
        vectorized!(for step in steps {
            replace(lists, step.leaving, step.entering);
            for lane in 0..4 {
                let rank = step.ranks[lane] as usize;
                answers[step.frames[lane] as usize] = [lists[rank][lane], lists[rank + 1][lane]];
            }
        });
        &self.answers[..count]
    }

    /// Plans the removals and insertions that move one lane through its quarter of the frames.
    fn plan_lane(
        &mut self,
        lane: usize,
        quarter: Range<usize>,
        values: &[i64],
        frames: &Piece,
        rank_in: &mut impl FnMut(usize) -> usize,
    ) {
        let (starts, ends) = frames;
        let idle = LaneStep {
            leaving: [NONE; 4],
            entering: [NONE; 4],
            ranks: [0; 4],
            frames: [starts.len() as u32; 4],
        };
        let value = |item: Option<usize>| item.map_or(NONE, |item| values[item]);
        let mut held = 0..0;
        let mut next_step = 0;
        for index in quarter {
            let frame = starts[index] as usize..ends[index] as usize;
            let goes_on = (held.start..=held.end).contains(&frame.start) && held.end <= frame.end;
            let mut leaving = if goes_on { held.start..frame.start } else { held.clone() };
            let mut entering = if goes_on { held.end..frame.end } else { frame.clone() };
            loop {
                if next_step == self.steps.len() {
                    self.steps.push(idle);
                }
                let step = &mut self.steps[next_step];
                next_step += 1;
                step.leaving[lane] = value(leaving.next());
                step.entering[lane] = value(entering.next());
                if leaving.is_empty() && entering.is_empty() {
                    step.ranks[lane] = rank_in(frame.len()) as u32;
                    step.frames[lane] = index as u32;
                    break;
                }
            }
            held = frame;
        }
    }
}

/// Removes one value from each lane's list and inserts another. Each list must contain its
/// `leaving` value, and its last element stays padding.
#[inline(always)]
fn replace(lists: &mut [Four<i64>], leaving: Four<i64>, entering: Four<i64>) {
    let mut here = lists[0];
    // The value to write at this position, if `entering` belongs at or before it.
    let mut displaced = entering;
    for place in 1..lists.len() {
        let next = lists[place];
        let kept: Four<i64> =
            from_fn(|at| select_unpredictable(here[at] < leaving[at], here[at], next[at]));
        let moves_up: Four<bool> = from_fn(|at| kept[at] > entering[at]);
        lists[place - 1] =
            from_fn(|at| select_unpredictable(moves_up[at], displaced[at], kept[at]));
        displaced = from_fn(|at| select_unpredictable(moves_up[at], kept[at], entering[at]));
        here = next;
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn selection_matches_a_sort_of_each_frame() {
        let mut rng = StdRng::seed_from_u64(1);
        let mut lanes = SortedLanes::default();
        for count in (0..300).map(|round| round % 50) {
            let choices = [i64::MIN, i64::MAX, 0, 1, 2, rng.random(), rng.random()];
            let values = Vec::from_iter((0..200).map(|_| *choices.choose(&mut rng).unwrap()));
            let mut frames = Piece::default();
            let mut start = 0_u32;
            for _ in 0..count {
                // Most frames move on a little, and some jump either way.
                let near = (start + rng.random_range(0..3)).min(180);
                start = if rng.random_ratio(1, 8) { rng.random_range(0..180) } else { near };
                frames.0.push(start);
                frames.1.push(start + rng.random_range(0..12));
            }
            let answers = lanes.select(&values, &frames, |count| count / 3);
            assert_eq!(answers.len(), count);
            for ((&start, &end), answer) in frames.0.iter().zip(&frames.1).zip(answers) {
                let mut sorted = values[start as usize..end as usize].to_vec();
                sorted.sort_unstable();
                let wanted = &sorted[sorted.len() / 3..];
                assert!(wanted.iter().zip(answer).all(|(wanted, got)| wanted == got));
            }
        }
    }
}
