//! mode.

use arrow_array::ArrayRef;

use super::answers::Answers;
use super::holistic::{Holistic, OpenBag, Sliding};
use super::{Evaluator, View};
use crate::columns::keys::{Coder, Keys, OwnedKey};
use crate::columns::stored::NO_ROW;
use crate::kernels::point_tree::PointTree;
use crate::kernels::slide::{Bag, Piece, in_nearby_order};
use crate::spec::Result;

pub fn evaluator() -> Box<dyn Evaluator> {
    Sliding::boxed(Mode)
}

struct Mode;

/// A count and the code that has it.
type Tally = (u32, u32);

/// A count for each distinct value, and a tournament among them. A change is O(log values).
#[derive(Default)]
struct Tournament {
    coder: Coder,
    keys: Vec<OwnedKey>,
    counts: Vec<u32>,
    winners: PointTree<Tally>,
}

#[inline(always)]
fn winner(keys: &[OwnedKey], a: Tally, b: Tally) -> Tally {
    let b_wins =
        if a.0 == b.0 { a.0 > 0 && keys[b.1 as usize] < keys[a.1 as usize] } else { b.0 > a.0 };
    if b_wins { b } else { a }
}

impl Tournament {
    fn change(&mut self, item: usize, by: i32) {
        let code = self.coder.codes[item];
        let count = &mut self.counts[code as usize];
        *count = count.wrapping_add_signed(by);
        self.winners.set(code as usize, (*count, code), |a, b| winner(&self.keys, a, b));
    }
}

impl Bag for Tournament {
    type Answer = u32;

    fn insert(&mut self, item: usize) {
        self.change(item, 1);
    }

    fn remove(&mut self, item: usize) {
        self.change(item, -1);
    }

    fn answer(&mut self, count: usize) -> u32 {
        if count == 0 { NO_ROW } else { self.coder.examples[self.winners.root().1 as usize] }
    }
}

impl OpenBag for Tournament {
    fn admit(&mut self, view: View, rows: &[u32]) {
        let keys = Keys::of(view.inputs.column(0));
        self.coder.extend(keys, rows);
        self.keys.extend(
            self.coder.examples[self.counts.len()..].iter().map(|&row| keys.owned(row as usize)),
        );
        self.counts.resize(self.keys.len(), 0);
        self.winners.grow(self.keys.len(), |a, b| winner(&self.keys, a, b));
    }

    fn bytes(&self) -> usize {
        self.coder.bytes()
            + self.winners.bytes()
            + size_of::<(OwnedKey, u32)>() * self.keys.capacity()
    }
}

impl Holistic for Mode {
    type Answer = u32;
    type Closed = Tournament;
    type Open = Tournament;

    fn closed(&self, view: View, rows: Vec<u32>) -> Tournament {
        self.open().admitting(view, &rows)
    }

    fn open(&self) -> Tournament {
        Tournament::default()
    }

    fn scattered(&self, view: View, rows: Vec<u32>, pieces: &[Piece]) -> Vec<u32> {
        in_nearby_order(&mut self.closed(view, rows), pieces)
    }

    fn finish(&self, view: View, answers: Answers<u32>) -> Result<ArrayRef> {
        answers.pick(view.inputs.column(1), None)
    }
}
