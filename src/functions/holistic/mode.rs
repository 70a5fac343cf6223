//! mode.

use std::ops::Range;

use crate::columns::buffer::NO_ROW;
use crate::columns::output::Writer;
use crate::eval::{
    EvalContext, Form, GrowingState, Holistic, Inputs, Kernel, Output, Picker, SlidingKernel,
};
use crate::functions::order_stats::call_order::CallOrder;
use crate::kernels::mo::in_mo_order;
use crate::kernels::point_tree::PointTree;
use crate::kernels::sides::all_sides;
use crate::kernels::slide::{Piece, SlidingState};
use crate::kernels::tallies::Tallies;
use crate::keys::comparable::{ComparableColumn, OwnedKey, RowCodes};
use crate::runtime::simd::vectorized;
use crate::spec::{CheckedCall, Result};

pub fn kernel(call: &CheckedCall, inputs: &mut Inputs) -> Box<dyn Kernel> {
    inputs.require(&call.args[0], Form::Comparable);
    inputs.add(&call.args[0], Form::Values);
    SlidingKernel::boxed(Mode)
}

struct Mode;

/// An occurrence count, and the dictionary code of the value that it counts.
type Tally = (u32, u32);

/// A count for each distinct value, under a tournament tree. An update is O(log distinct values).
#[derive(Default)]
struct Tournament {
    coder: RowCodes,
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

impl SlidingState for Tournament {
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

impl GrowingState for Tournament {
    fn admit(&mut self, context: EvalContext, rows: &[u32]) {
        let keys = ComparableColumn::of(context.inputs.column(0));
        self.coder.extend(keys, rows, context.options);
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

/// For non-monotonic frames, which take hundreds of updates for each result. An update is O(1),
/// apart from the stale upper bounds that [`Tallies`] repairs at the next query.
struct ByTallies {
    /// Each item's dictionary code. Codes are in value order, so the smallest value wins a tie.
    codes: Vec<u32>,
    /// For each dictionary code, a row that has its value.
    examples: Vec<u32>,
    tallies: Tallies,
}

impl ByTallies {
    fn new(context: EvalContext, rows: &[u32]) -> Self {
        let mut codes = vec![0; rows.len()];
        let mut examples = Vec::new();
        let sorted = CallOrder::ascending(0).read(context).sort(rows);
        for tied in sorted.chunk_by(|a, b| a.key == b.key) {
            tied.iter().for_each(|item| codes[item.row as usize] = examples.len() as u32);
            examples.push(rows[tied[0].row as usize]);
        }
        Self { codes, tallies: Tallies::new(examples.len()), examples }
    }
}

impl SlidingState for ByTallies {
    type Answer = u32;

    #[inline(always)]
    fn insert(&mut self, item: usize) {
        self.tallies.increment(self.codes[item] as usize);
    }

    #[inline(always)]
    fn remove(&mut self, item: usize) {
        self.tallies.decrement(self.codes[item] as usize);
    }

    #[inline(always)]
    fn answer(&mut self, count: usize) -> u32 {
        if count == 0 { NO_ROW } else { self.examples[self.tallies.first_greatest()] }
    }
}

impl Holistic for Mode {
    type Answer = u32;
    type Fixed = Tournament;
    type Growing = Tournament;

    fn fixed(&self, context: EvalContext, _: Range<usize>, rows: Vec<u32>) -> Tournament {
        self.growing().admitting(context, &rows)
    }

    fn growing(&self) -> Tournament {
        Tournament::default()
    }

    fn offline(
        &self,
        context: EvalContext,
        _: Range<usize>,
        rows: Vec<u32>,
        pieces: &[Piece],
    ) -> Vec<u32> {
        let mut state = ByTallies::new(context, &rows);
        vectorized!(in_mo_order(&mut state, &all_sides(pieces), context.schedule()))
    }

    fn write(
        &self,
        context: EvalContext,
        _: Range<usize>,
        rows: &[u32],
        writer: &mut Writer,
    ) -> Result<()> {
        Picker::new(context.inputs.column(1)).write_each(rows, |&row| row, writer);
        Ok(())
    }

    fn output<'a>(&self, context: EvalContext<'a>) -> Output<'a> {
        Picker::new(context.inputs.column(1)).output()
    }
}
