//! Keeps a collection equal to a moving frame, by inserting and removing the difference.

use std::ops::Range;

use super::run::counts_up;

/// A collection of items, which are numbered in row order.
pub trait Bag {
    type Answer: Copy + Default;

    fn insert(&mut self, item: usize);
    fn remove(&mut self, item: usize);
    /// The result for the `count` items that it holds.
    fn answer(&mut self, count: usize) -> Self::Answer;

    /// Moves the `held` items on by one for each slot, and answers there.
    #[inline(always)]
    fn step_on(&mut self, held: Range<usize>, out: &mut [Self::Answer]) {
        step_by_step(self, held, out);
    }
}

#[inline(always)]
pub fn step_by_step<B: Bag + ?Sized>(bag: &mut B, held: Range<usize>, out: &mut [B::Answer]) {
    for (step, slot) in out.iter_mut().enumerate() {
        bag.remove(held.start + step);
        bag.insert(held.end + step);
        *slot = bag.answer(held.len());
    }
}

/// The starts and ends of one piece of many frames.
pub type Piece = (Vec<u32>, Vec<u32>);

/// The items that a bag holds: up to three ranges, as EXCLUDE leaves them.
#[derive(Default)]
pub struct Slider {
    held: [(usize, usize); 3],
}

impl Slider {
    /// Answers for each frame in turn, at a cost of the distance that their edges move.
    #[inline(always)]
    pub fn slide<B: Bag>(&mut self, bag: &mut B, pieces: &[Piece], out: &mut Vec<B::Answer>) {
        if let [(starts, ends)] = pieces {
            let (done, mut held) = (out.len(), self.held[0]);
            out.resize(done + starts.len(), B::Answer::default());
            if counts_up(starts) && counts_up(ends) && starts[0] < ends[0] {
                let (start, end, last) = (starts[0] as usize, ends[0] as usize, starts.len() - 1);
                self.move_to(bag, [(start, end)]);
                out[done] = bag.answer(end - start);
                bag.step_on(start..end, &mut out[done + 1..]);
                self.held[0] = (start + last, end + last);
                return;
            }
            for (slot, (&start, &end)) in out[done..].iter_mut().zip(starts.iter().zip(ends)) {
                let frame = (start as usize, end as usize);
                if frame == (held.0 + 1, held.1 + 1) && start < end {
                    bag.remove(held.0);
                    bag.insert(held.1);
                } else {
                    self.held[0] = held;
                    self.move_to(bag, [frame]);
                }
                (*slot, held) = (bag.answer(frame.1 - frame.0), frame);
            }
            self.held[0] = held;
        } else {
            for row in 0..pieces[0].0.len() {
                let frame = frame_of(pieces, row);
                self.move_to(bag, frame);
                out.push(bag.answer(size(&frame)));
            }
        }
    }

    #[inline(always)]
    fn move_to<B: Bag, const N: usize>(&mut self, bag: &mut B, frame: [(usize, usize); N]) {
        // All removals come first, since an item may pass from one piece to another.
        for (&(old_start, old_end), (start, end)) in self.held.iter().zip(frame) {
            for item in old_start..old_end.min(start) {
                bag.remove(item);
            }
            for item in old_start.max(end)..old_end {
                bag.remove(item);
            }
        }
        for (held, (start, end)) in self.held.iter_mut().zip(frame) {
            for item in start..end.min(held.0) {
                bag.insert(item);
            }
            for item in start.max(held.1)..end {
                bag.insert(item);
            }
            *held = (start, end);
        }
    }
}

/// Answers for frames in any order, by Mo's algorithm: it visits them in an order in which their
/// edges move O(√width) a frame. Excluded items are taken out and put back for each frame.
pub fn in_nearby_order<B: Bag>(bag: &mut B, pieces: &[Piece]) -> Vec<B::Answer> {
    let (starts, ends) = (&pieces[0].0, &pieces[pieces.len() - 1].1);
    let widest = starts.iter().zip(ends).map(|(start, end)| end - start).max().unwrap_or(0);
    let stripe = widest.isqrt().max(1);
    let mut order: Vec<usize> = (0..starts.len()).collect();
    order.sort_by_cached_key(|&row| {
        let stripe = starts[row] / stripe;
        (stripe, if stripe.is_multiple_of(2) { ends[row] } else { !ends[row] })
    });
    let (mut slider, mut answers) = (Slider::default(), vec![B::Answer::default(); order.len()]);
    for row in order {
        let frame = frame_of(pieces, row);
        let excluded = || frame[..pieces.len()].windows(2).flat_map(|pair| pair[0].1..pair[1].0);
        slider.move_to(bag, [(starts[row] as usize, ends[row] as usize)]);
        excluded().for_each(|item| bag.remove(item));
        answers[row] = bag.answer(size(&frame));
        excluded().for_each(|item| bag.insert(item));
    }
    answers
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
