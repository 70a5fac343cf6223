//! rows_since_max and rows_since_min: how many of a frame's rows follow its extreme.
//!
//! Null rows are counted. Rows that FILTER or EXCLUDE leave out are not.

use std::ops::Range;

use super::best_row::{BestRow, Candidate};
use crate::columns::buffer::NO_ROW;
use crate::columns::output::Writer;
use crate::eval::{EvalContext, FoldAggregate, FoldKernel, Form, Inputs, Kernel};
use crate::frames::{BlockFrames, RankScratch};
use crate::kernels::fold::Fold;
use crate::kernels::keyed::{KeyStates, KeyedColumn};
use crate::spec::catalog::Extreme;
use crate::spec::{CheckedCall, Options, Result};

pub fn kernel(
    extreme: Extreme,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Box<dyn Kernel> {
    inputs.require(&call.args[0], Form::Comparable);
    let best = BestRow { wants_least: extreme == Extreme::Least, wants_latest: true };
    let filter = inputs.add_filter_subset(call);
    FoldKernel::retaining_rows(RowsSince { best, filter, evicted: KeyedColumn::new(0) }, options)
}

struct RowsSince {
    best: BestRow,
    /// The subset of rows that pass FILTER.
    filter: Option<usize>,
    /// For each key whose best row so far is retained as its first: the evicted rows that followed it.
    evicted: KeyedColumn<u64>,
}

impl RowsSince {
    /// The number of buffered rows before `row` that pass FILTER.
    #[inline(always)]
    fn rank(&self, context: EvalContext, row: usize) -> usize {
        self.filter.map_or(row, |filter| context.inputs.subset(filter).rank(row))
    }

    #[inline(always)]
    fn evicted_after(&self, context: EvalContext, best: &Candidate) -> u64 {
        let row = best.row as usize;
        if self.evicted.is_blank() || context.partition_start(row) != row {
            return 0;
        }
        context.key_at(row).map_or(0, |key| *self.evicted.get(key))
    }
}

impl FoldAggregate for RowsSince {
    type Value = Candidate;
    type State = Candidate;

    const CAN_REDUCE: bool = false;

    fn fold(&self, context: EvalContext) -> impl Fold<Value = Candidate, State = Candidate> {
        self.best.fold(context)
    }

    fn load(&self, context: EvalContext, first: usize, out: &mut [Candidate]) {
        self.best.load(context, first, out);
    }

    fn write(
        &self,
        _: EvalContext,
        _: &[Candidate],
        _: Option<&[u64]>,
        _: &mut Writer,
    ) -> Result<()> {
        unreachable!("its results are written with their frames")
    }

    fn write_block(
        &self,
        context: EvalContext,
        frames: &mut BlockFrames,
        states: &[Candidate],
        _: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        let mut scratch = RankScratch::default();
        let pieces = match self.filter {
            Some(filter) => frames.ranked(context.inputs.subset(filter), &mut scratch),
            None => frames.listed(),
        };
        writer.values.extend(states.iter().enumerate().map(|(place, best)| {
            if best.row == NO_ROW {
                return 0;
            }
            let next = self.rank(context, best.row as usize) as u32 + 1;
            let mut rows = self.evicted_after(context, best);
            for (starts, ends) in pieces {
                rows += u64::from(ends[place].saturating_sub(starts[place].max(next)));
            }
            rows
        }));
        writer.validity.extend_where(states, |best| best.row != NO_ROW);
        Ok(())
    }

    fn retain_rows(
        &mut self,
        context: EvalContext,
        history: Range<usize>,
        best: Option<&Candidate>,
    ) -> Option<Vec<Range<usize>>> {
        let best = best?;
        let evicted = match best.row {
            NO_ROW => 0,
            row => {
                let later = self.rank(context, history.end) - self.rank(context, row as usize + 1);
                self.evicted_after(context, best) + later as u64
            }
        };
        self.evicted.set(context.key_for(&history), evicted);
        Some(best.rows())
    }

    fn key_states(&mut self) -> Option<&mut dyn KeyStates> {
        Some(&mut self.evicted)
    }
}
