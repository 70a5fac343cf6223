//! Keeps a collection equal to a moving frame, by inserting and removing the difference.

use std::hint::black_box;
use std::ops::Range;

use super::run::counts_up;
use crate::runtime::interrupt::checkpoint_at;

/// What a function keeps of the items in the current frame. Items are numbered in row order.
pub trait SlidingState {
    type Answer: Copy + Default;

    fn insert(&mut self, item: usize);
    fn remove(&mut self, item: usize);
    /// The result for the `count` items that it holds.
    fn answer(&mut self, count: usize) -> Self::Answer;

    /// Slides the frame `held` forward by one item for each element of `out`, and writes each
    /// answer.
    #[inline(always)]
    fn step_on(&mut self, held: Range<usize>, out: &mut [Self::Answer]) {
        step_by_step(self, held, out);
    }
}

#[inline(always)]
pub fn step_by_step<B: SlidingState + ?Sized>(
    state: &mut B,
    held: Range<usize>,
    out: &mut [B::Answer],
) {
    for (step, slot) in out.iter_mut().enumerate() {
        state.remove(held.start + step);
        state.insert(held.end + step);
        *slot = state.answer(held.len());
    }
}

/// The start and end bounds of one contiguous piece of each frame. EXCLUDE splits a frame into up
/// to three pieces.
pub type Piece = (Vec<u32>, Vec<u32>);

/// The items that a [`SlidingState`] holds: up to three ranges, as EXCLUDE leaves them.
#[derive(Default)]
pub struct Slider {
    held: [(usize, usize); 3],
}

impl Slider {
    /// Appends each frame's answer. The cost is the total distance that the frame bounds move.
    #[inline(always)]
    pub fn slide<B: SlidingState>(
        &mut self,
        state: &mut B,
        pieces: &[Piece],
        out: &mut Vec<B::Answer>,
    ) {
        let (starts, ends) = &pieces[0];
        let done = out.len();
        out.resize(done + starts.len(), B::Answer::default());
        let out = &mut out[done..];
        if pieces.len() > 1 {
            for (row, slot) in out.iter_mut().enumerate() {
                let frame = frame_of(pieces, row);
                self.move_to(state, frame);
                *slot = state.answer(size(&frame));
            }
            return;
        }
        let moves_by_one = counts_up(starts) && counts_up(ends) && starts[0] < ends[0];
        let looped = if moves_by_one { 1 } else { out.len() };
        let mut held = self.held[0];
        for (slot, (&start, &end)) in out[..looped].iter_mut().zip(starts.iter().zip(ends)) {
            let frame = (start as usize, end as usize);
            if frame == (held.0 + 1, held.1 + 1) && start < end {
                state.remove(held.0);
                state.insert(held.1);
            } else {
                self.held[0] = held;
                self.move_to(state, [frame]);
            }
            *slot = state.answer(frame.1 - frame.0);
            held = frame;
        }
        if moves_by_one {
            let steps = out.len() - 1;
            state.step_on(held.0..held.1, &mut out[1..]);
            held = (held.0 + steps, held.1 + steps);
        }
        self.held[0] = held;
    }

    /// Updates `state` to hold `frame`, at one operation per item in the symmetric difference with
    /// the previous frame. A frame's ranges must be in order.
    #[inline(always)]
    pub fn move_to<B: SlidingState, const N: usize>(
        &mut self,
        state: &mut B,
        whole_frame: [(usize, usize); N],
    ) {
        let is_used = |piece: usize| self.held[piece] != (0, 0) || whole_frame[piece] != (0, 0);
        // Unrolled loops would have a copy of the state's code for each pair of pieces.
        let pieces = if N == 1 { 1 } else { black_box(N - usize::from(!is_used(N - 1))) };
        let held = &self.held[..pieces];
        let frame = &whole_frame[..pieces];
        for_each_missing(
            held,
            frame,
            #[inline(always)]
            |item| state.remove(item),
        );
        for_each_missing(
            frame,
            held,
            #[inline(always)]
            |item| state.insert(item),
        );
        self.held[..N].copy_from_slice(&whole_frame);
    }
}

/// Visits the items of some ranges that are in none of the `others`.
#[inline(always)]
fn for_each_missing(
    ranges: &[(usize, usize)],
    others: &[(usize, usize)],
    mut visit: impl FnMut(usize),
) {
    for &(mut start, end) in ranges {
        for &(other_start, other_end) in others {
            for item in start..end.min(other_start) {
                checkpoint_at(item);
                visit(item);
            }
            start = start.max(other_end);
        }
        for item in start..end {
            checkpoint_at(item);
            visit(item);
        }
    }
}

/// A row's pieces, padded with empty ones.
#[inline(always)]
pub fn frame_of(pieces: &[Piece], row: usize) -> [(usize, usize); 3] {
    let range = |(starts, ends): &Piece| (starts[row] as usize, ends[row] as usize);
    std::array::from_fn(|piece| pieces.get(piece).map_or((0, 0), range))
}

#[inline(always)]
pub fn size(frame: &[(usize, usize)]) -> usize {
    frame.iter().map(|(start, end)| end - start).sum()
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// A set of up to 128 items, which refuses to hold one twice.
    struct Set(u128);

    impl SlidingState for Set {
        type Answer = u128;

        fn insert(&mut self, item: usize) {
            assert_eq!(self.0 >> item & 1, 0);
            self.0 |= 1 << item;
        }

        fn remove(&mut self, item: usize) {
            assert_eq!(self.0 >> item & 1, 1);
            self.0 ^= 1 << item;
        }

        fn answer(&mut self, count: usize) -> u128 {
            assert_eq!(count, self.0.count_ones() as usize);
            self.0
        }
    }

    #[test]
    fn the_state_holds_each_frame_in_turn() {
        let mut rng = StdRng::seed_from_u64(1);
        for case in 0..60 {
            let mut pieces = vec![Piece::default(); 1 + case % 3];
            for row in 0..40 {
                let mut edges = Vec::from_iter((0..2 * pieces.len() as u32).map(|edge| {
                    if case % 2 == 0 || row > case as u32 {
                        rng.random_range(0..128)
                    } else {
                        row + 9 * edge
                    }
                }));
                edges.sort_unstable();
                for ((starts, ends), edges) in pieces.iter_mut().zip(edges.chunks(2)) {
                    starts.push(edges[0]);
                    ends.push(edges[1]);
                }
            }
            let items =
                |row| frame_of(&pieces, row).into_iter().flat_map(|(start, end)| start..end);
            let wanted =
                Vec::from_iter((0..40).map(|row| items(row).map(|item| 1 << item).sum::<u128>()));
            let mut answers = Vec::new();
            Slider::default().slide(&mut Set(0), &pieces, &mut answers);
            assert_eq!(answers, wanted);
        }
    }
}
