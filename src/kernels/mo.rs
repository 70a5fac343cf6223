//! Mo's algorithm: visits frames in an order in which each differs little from the last.

use super::sides::{Outline, Sides, for_each_gap};
use super::slide::{Slider, SlidingState, size};
use super::sort::radix::{self, Keyed};
use crate::runtime::interrupt::{checkpoint_at, checkpoint_at_query};
use crate::runtime::schedule::Schedule;

/// The answers for frames in any order.
///
/// With about a frame for each item, and frames of up to `w` items, a frame costs O(√w) insertions
/// and removals. If frames have items on both sides of an excluded group of `g` peers, and both of
/// their bounds scatter, it costs O(√w + min(g, w / √g)), which is at most O(w^⅔). These are the
/// bounds of Mo's algorithm in two and three dimensions. For the mode of a range, no algorithm is
/// known to beat √w without fast matrix multiplication (Chan, Durocher, Larsen, Morrison and
/// Wilkinson).
#[inline(always)]
pub fn in_mo_order<S: SlidingState>(
    state: &mut S,
    frames: &[Sides],
    schedule: Schedule,
) -> Vec<S::Answer> {
    let mut slider = Slider::default();
    let mut answers = vec![S::Answer::default(); frames.len()];
    for (step, Keyed { row, .. }) in tour(frames, schedule).into_iter().enumerate() {
        checkpoint_at_query(step);
        let frame = frames[row as usize].map(|[start, end]| (start as usize, end as usize));
        slider.move_to(state, frame);
        answers[row as usize] = state.answer(size(&frame));
    }
    answers
}

/// Orders the frames along a Hilbert curve through (start, end), which needs no tuning to their
/// widths. Frames that exclude the same large peer group are visited together, as a separate trip,
/// so that the group isn't removed and reinserted for each.
fn tour(frames: &[Sides], schedule: Schedule) -> Vec<Keyed> {
    let outlines = frames.iter().map(Outline::of);
    let bits = u32::BITS - outlines.clone().fold(0, |all, it| all | it.end).leading_zeros();
    let keyed = |(it, row): (Outline, u32)| {
        checkpoint_at(row as usize);
        Keyed { key: hilbert(it.start, it.end, bits), row }
    };
    let mut tour: Vec<_> = outlines.zip(0..).map(keyed).collect();
    let mut scratch = Vec::new();
    radix::sort(&mut tour, &mut scratch, schedule);

    let mut trips = vec![0; frames.len()];
    for_each_gap(frames, |members| {
        if repays_a_trip(frames, members) {
            members.iter().for_each(|&member| trips[member as usize] = members[0] + 1);
        }
    });
    tour.iter_mut().for_each(|stop| stop.key = trips[stop.row as usize].into());
    radix::sort(&mut tour, &mut scratch, schedule);
    tour
}

/// Whether a separate trip through these frames, which share a gap, costs less than removing and
/// reinserting the gap for each.
fn repays_a_trip(frames: &[Sides], members: &[u32]) -> bool {
    let outlines = members.iter().map(|&member| Outline::of(&frames[member as usize]));
    let spread = |edge: fn(Outline) -> u32| {
        let least = outlines.clone().map(edge).fold(u32::MAX, u32::min);
        f64::from(outlines.clone().map(edge).fold(0, u32::max) - least)
    };
    let starts = spread(|it| it.start);
    let ends = spread(|it| it.end);
    let first = Outline::of(&frames[members[0] as usize]);
    let count = members.len() as f64;
    let arrival = f64::from(first.end - first.start);
    arrival + starts + ends + (starts * ends * count).sqrt()
        < 2.0 * first.gap().len() as f64 * count
}

/// How far a point is along the Hilbert curve that fills the square of side 2^`bits`.
fn hilbert(mut x: u32, mut y: u32, bits: u32) -> u64 {
    let mut distance = 0;
    for bit in (0..bits).rev() {
        let right = x >> bit & 1;
        let up = y >> bit & 1;
        distance = distance << 2 | u64::from((3 * right) ^ up);
        // The curve in a lower quadrant is the whole one, mirrored in one of the diagonals.
        let is_lower = up.wrapping_sub(1);
        let change = (x ^ y ^ right.wrapping_neg()) & is_lower;
        x ^= change;
        y ^= change;
    }
    distance
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::sides::{ranges, samples};

    /// Counts its changes, and answers with the sum of the squares of its items.
    #[derive(Default)]
    struct Counting {
        changes: usize,
        squares: usize,
    }

    impl SlidingState for Counting {
        type Answer = usize;

        fn insert(&mut self, item: usize) {
            self.changes += 1;
            self.squares += item * item;
        }

        fn remove(&mut self, item: usize) {
            self.changes += 1;
            self.squares -= item * item;
        }

        fn answer(&mut self, _: usize) -> usize {
            self.squares
        }
    }

    /// Also checks the answers.
    fn changes_per_frame(frames: &[Sides]) -> f64 {
        let mut state = Counting::default();
        let answers = in_mo_order(&mut state, frames, Schedule::with_block(64));
        let squares_below =
            |end: usize| end * end.saturating_sub(1) * (2 * end).saturating_sub(1) / 6;
        for (frame, answer) in frames.iter().zip(answers) {
            let parts = ranges(frame).map(|it| squares_below(it.end) - squares_below(it.start));
            assert_eq!(answer, parts.iter().sum::<usize>());
        }
        state.changes as f64 / frames.len() as f64
    }

    #[test]
    fn the_curve_takes_steps_of_one() {
        let mut points = Vec::from_iter((0..256_u32).map(|cell| (cell / 16, cell % 16)));
        points.sort_by_key(|&(x, y)| hilbert(x, y, 4));
        for pair in points.windows(2) {
            assert_eq!(pair[0].0.abs_diff(pair[1].0) + pair[0].1.abs_diff(pair[1].1), 1);
        }
    }

    #[test]
    fn scattered_frames_cost_the_root_of_their_width() {
        for width in [64, 512, 4096] {
            let root = f64::from(width).sqrt();
            // No exclusion, the current row's, and that of a whole partition's peers.
            for (peers, keeps_own) in [(0, false), (1, false), (2 * width, true)] {
                for reach in [[width, 0], [width / 2, width / 2]] {
                    let frames = samples::scattered(2 * width, reach, peers, keeps_own);
                    let changes = changes_per_frame(&frames);
                    assert!(changes < 2.0 * root, "{changes} at {reach:?} with {peers} peers");
                }
            }
        }
    }

    #[test]
    fn no_size_of_peer_groups_costs_more_than_the_width_to_two_thirds() {
        for width in [64, 512, 4096] {
            let root = f64::from(width).sqrt();
            for peers in [4, 16, 64, 256, 1024] {
                let keeps_own = peers % 3 == 1;
                let behind = samples::scattered(2 * width, [width, 0], peers, keeps_own);
                let changes = changes_per_frame(&behind);
                assert!(changes < 2.0 * root, "{changes} at {width} with {peers} peers");

                let around = samples::scattered(2 * width, [width / 2; 2], peers, !keeps_own);
                let changes = changes_per_frame(&around);
                let bound = 1.5 * f64::from(width).powf(2.0 / 3.0);
                assert!(changes < bound, "{changes} at {width} with {peers} peers");
            }
        }
    }
}
