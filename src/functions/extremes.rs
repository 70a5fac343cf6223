//! min_by and max_by, and min and max of anything but numbers: a fold that finds a row.

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow_array::ArrayRef;

use super::folding::{Counting, Folding};
use super::{Evaluator, View};
use crate::columns::keys::Keys;
use crate::columns::stored::NO_ROW;
use crate::kernels::fold::{Fold, Folded};
use crate::spec::{Options, Result};

pub fn evaluator(wants_least: bool, options: &Options) -> Box<dyn Evaluator> {
    Box::new(Extreme { wants_least, folding: Folding::new(options) })
}

struct Extreme {
    wants_least: bool,
    folding: Folding<Candidate>,
}

#[derive(Clone, Copy)]
struct Candidate {
    /// The key's prefix, flipped if the least is wanted.
    prefix: i64,
    row: u32,
}

/// Keeps the row with the best key, and the earlier of two that tie.
#[derive(Clone, Copy)]
struct Best<'a> {
    keys: Keys<'a>,
    wants_least: bool,
}

impl Fold for Best<'_> {
    type Value = Candidate;
    type State = Candidate;

    #[inline(always)]
    fn blank(&self) -> Candidate {
        Candidate { prefix: i64::MIN, row: NO_ROW }
    }

    #[inline(always)]
    fn lift(&self, value: &Candidate) -> Candidate {
        *value
    }

    #[inline(always)]
    fn combine(&self, earlier: &Candidate, later: &Candidate) -> Candidate {
        let later_wins = if later.prefix == earlier.prefix {
            self.later_wins_tie(earlier.row, later.row)
        } else {
            later.prefix > earlier.prefix
        };
        select_unpredictable(later_wins, *later, *earlier)
    }
}

impl<'a> Best<'a> {
    fn new(view: View<'a>, wants_least: bool) -> Self {
        Self { keys: Keys::of(view.inputs.column(0)), wants_least }
    }

    fn later_wins_tie(&self, earlier: u32, later: u32) -> bool {
        if earlier == NO_ROW || later == NO_ROW {
            return earlier == NO_ROW;
        }
        let order = self.keys.break_tie(later as usize, earlier as usize);
        if self.wants_least { order.is_lt() } else { order.is_gt() }
    }

    fn loader(self, view: View<'a>) -> impl Fn(usize, &mut [Candidate]) + Sync {
        let flip = if self.wants_least { !0 } else { 0 };
        move |first, out| {
            for (slot, row) in out.iter_mut().zip(first..) {
                *slot = Candidate { prefix: self.keys.prefix(row) ^ flip, row: row as u32 };
            }
            view.inputs.mask.blank(first, out, self.blank());
        }
    }
}

impl Evaluator for Extreme {
    fn evaluate(&mut self, view: View, rows: Range<usize>) -> Result<ArrayRef> {
        let best = Best::new(view, self.wants_least);
        let column = Folded { fold: &best, load: &best.loader(view) };
        let answers = self.folding.answers(&column, view, rows, Counting::Never);
        answers.rows(|best| best.row).pick(view.inputs.column(1), None)
    }

    /// The winning row stands in for the history.
    fn retire(&mut self, view: View, history: Range<usize>) -> Vec<Range<usize>> {
        let best = Best::new(view, self.wants_least);
        let winner = self.folding.history(
            &Folded { fold: &best, load: &best.loader(view) },
            view,
            history.clone(),
        );
        self.folding.carry(None, view, history);
        winner
            .iter()
            .filter(|it| it.row != NO_ROW)
            .map(|it| it.row as usize..it.row as usize + 1)
            .collect()
    }

    fn bytes(&self) -> usize {
        self.folding.bytes()
    }
}
