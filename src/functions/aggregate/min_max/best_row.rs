//! min_by and max_by, and min and max of anything but numbers: a fold that finds a row.

use std::cmp::Ordering;
use std::hint::select_unpredictable;
use std::ops::Range;

use crate::columns::buffer::NO_ROW;
use crate::columns::output::Writer;
use crate::eval::{EvalContext, FoldAggregate, FoldKernel, Form, Inputs, Kernel, Output, Picker};
use crate::kernels::fold::Fold;
use crate::keys::comparable::ComparableColumn;
use crate::spec::catalog::Extreme;
use crate::spec::{CheckedCall, Operand, Options, Result};

/// Gives the first argument's value in the row where `key` is extreme.
pub fn kernel(
    extreme: Extreme,
    key: &Operand,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Box<dyn Kernel> {
    inputs.require(key, Form::Comparable);
    inputs.add(&call.args[0], Form::Values);
    let best = BestRow { wants_least: extreme == Extreme::Least, wants_latest: false };
    FoldKernel::retaining_rows(best, options)
}

/// Finds the row with the best key in the first input.
#[derive(Clone, Copy)]
pub(super) struct BestRow {
    pub wants_least: bool,
    /// Whether the last of tied rows wins, and not the first.
    pub wants_latest: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Candidate {
    /// The key's order-preserving 64-bit prefix, with its bits inverted for min.
    prefix: i64,
    pub row: u32,
}

impl Candidate {
    /// Its row, unless it has none.
    pub fn rows(&self) -> Vec<Range<usize>> {
        let row = self.row as usize;
        Vec::from_iter((self.row != NO_ROW).then(|| row..row + 1))
    }
}

/// Keeps the row with the best key.
#[derive(Clone, Copy)]
struct Best<'a> {
    keys: ComparableColumn<'a>,
    rule: BestRow,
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

impl Best<'_> {
    fn later_wins_tie(&self, earlier: u32, later: u32) -> bool {
        if earlier == NO_ROW || later == NO_ROW {
            return earlier == NO_ROW;
        }
        let order = self.keys.break_tie(later as usize, earlier as usize);
        match order {
            Ordering::Less => self.rule.wants_least,
            Ordering::Equal => self.rule.wants_latest,
            Ordering::Greater => !self.rule.wants_least,
        }
    }
}

impl FoldAggregate for BestRow {
    type Value = Candidate;
    type State = Candidate;

    fn fold(&self, context: EvalContext) -> impl Fold<Value = Candidate, State = Candidate> {
        Best { keys: ComparableColumn::of(context.inputs.column(0)), rule: *self }
    }

    fn load(&self, context: EvalContext, first: usize, out: &mut [Candidate]) {
        let keys = ComparableColumn::of(context.inputs.column(0));
        let flip = if self.wants_least { !0 } else { 0 };
        for (slot, row) in out.iter_mut().zip(first..) {
            *slot = Candidate { prefix: keys.prefix(row) ^ flip, row: row as u32 };
        }
        context.inputs.mask.blank(first, out, self.fold(context).blank());
    }

    fn write(
        &self,
        context: EvalContext,
        states: &[Candidate],
        _: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        Picker::new(context.inputs.column(1)).write_each(states, |best| best.row, writer);
        Ok(())
    }

    fn output<'a>(&self, context: EvalContext<'a>) -> Output<'a> {
        Picker::new(context.inputs.column(1)).output()
    }

    fn retain_rows(
        &mut self,
        _: EvalContext,
        _: Range<usize>,
        best: Option<&Candidate>,
    ) -> Option<Vec<Range<usize>>> {
        best.map(Candidate::rows)
    }
}
