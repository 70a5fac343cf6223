//! mode with an ORDER BY of its own: of the most frequent values, the one that comes first in it.
//!
//! A tournament ranks the values by their counts, and then by their first rows in that order. The
//! frame is also kept sorted by value and then by that order, so when a value's first row leaves,
//! its successor there takes over. An update is O(log width).

use std::ops::Range;

use super::call_order::{CallOrder, RowComparator};
use super::sorted_frame::{ByComparison, ByRankSet, SlidingFrame};
use crate::columns::buffer::NO_ROW;
use crate::columns::output::Writer;
use crate::eval::{
    BlockState, EvalContext, Form, GrowingState, Holistic, Inputs, Kernel, Output, Picker,
    SlidingKernel,
};
use crate::kernels::mo::in_mo_order;
use crate::kernels::order_stats::sorted_chunks::SortedChunks;
use crate::kernels::point_tree::PointTree;
use crate::kernels::sides::all_sides;
use crate::kernels::slide::{Piece, Slider, SlidingState};
use crate::keys::comparable::{ComparableColumn, RowCodes};
use crate::spec::{CheckedCall, Result};

const KEYS: usize = 0;
const VALUES: usize = 1;

pub fn kernel(call: &CheckedCall, inputs: &mut Inputs) -> Box<dyn Kernel> {
    inputs.require(&call.args[0], Form::Comparable);
    inputs.add(&call.args[0], Form::Values);
    let order = CallOrder::declare(&call.order_by, inputs);
    SlidingKernel::boxed(OrderedMode { by_value: order.within(CallOrder::ascending(KEYS)), order })
}

#[derive(Clone)]
struct OrderedMode {
    order: CallOrder,
    by_value: CallOrder,
}

/// A value's count in the frame and, unless that is 0, its first row in the call's order.
#[derive(Clone, Copy, Default)]
struct Standing {
    count: u32,
    first_row: u32,
}

/// Rows that tie in the call's order keep the window's.
#[inline(always)]
fn is_before(order: &RowComparator, a: u32, b: u32) -> bool {
    order.compare(a, b).then(a.cmp(&b)).is_lt()
}

fn winner(order: &RowComparator, a: Standing, b: Standing) -> Standing {
    let wins_tie = || b.count > 0 && is_before(order, b.first_row, a.first_row);
    if b.count > a.count || (b.count == a.count && wins_tie()) { b } else { a }
}

/// Each value's standing by dictionary code, under a tournament tree.
#[derive(Default)]
struct Standings {
    coder: RowCodes,
    by_code: Vec<Standing>,
    winners: PointTree<Standing>,
}

struct State<F> {
    mode: OrderedMode,
    /// The row of each item.
    rows: Vec<u32>,
    standings: Standings,
    sorted: F,
}

/// Adapts a state to `SlidingState`.
struct Counting<'a> {
    order: RowComparator<'a>,
    rows: &'a [u32],
    standings: &'a mut Standings,
    frame: &'a mut dyn SlidingFrame,
}

impl Counting<'_> {
    fn update(&mut self, code: usize, standing: Standing) {
        self.standings.by_code[code] = standing;
        self.standings.winners.set(code, standing, |a, b| winner(&self.order, a, b));
    }
}

impl SlidingState for Counting<'_> {
    type Answer = u32;

    #[inline(never)]
    fn insert(&mut self, item: usize) {
        self.frame.insert(item);
        let row = self.rows[item];
        let code = self.standings.coder.codes[item] as usize;
        let Standing { count, mut first_row } = self.standings.by_code[code];
        if count == 0 || is_before(&self.order, row, first_row) {
            first_row = row;
        }
        self.update(code, Standing { count: count + 1, first_row });
    }

    #[inline(never)]
    fn remove(&mut self, item: usize) {
        self.frame.remove(item);
        let code = self.standings.coder.codes[item] as usize;
        let Standing { count, mut first_row } = self.standings.by_code[code];
        if count > 1 && first_row == self.rows[item] {
            first_row = self.frame.successor(item);
        }
        self.update(code, Standing { count: count - 1, first_row });
    }

    fn answer(&mut self, count: usize) -> u32 {
        if count == 0 { NO_ROW } else { self.standings.winners.root().first_row }
    }
}

impl State<ByRankSet> {
    fn counting<'a>(&'a mut self, context: EvalContext<'a>) -> Counting<'a> {
        let Self { mode, rows, standings, sorted: frame } = self;
        Counting { order: mode.order.read(context), rows, standings, frame }
    }
}

impl BlockState<u32> for State<ByRankSet> {
    fn answer_block(
        &mut self,
        context: EvalContext,
        _: usize,
        slider: &mut Slider,
        pieces: &[Piece],
        out: &mut Vec<u32>,
    ) {
        slider.slide(&mut self.counting(context), pieces, out);
    }
}

impl BlockState<u32> for State<SortedChunks> {
    fn answer_block(
        &mut self,
        context: EvalContext,
        _: usize,
        slider: &mut Slider,
        pieces: &[Piece],
        out: &mut Vec<u32>,
    ) {
        let Self { mode, rows, standings, sorted } = self;
        let frame = &mut ByComparison { order: mode.by_value.read(context), rows, sorted };
        let mut counting = Counting { order: mode.order.read(context), rows, standings, frame };
        slider.slide(&mut counting, pieces, out);
    }
}

impl GrowingState for State<SortedChunks> {
    fn admit(&mut self, context: EvalContext, rows: &[u32]) {
        self.rows.extend(rows);
        let Standings { coder, by_code, winners } = &mut self.standings;
        coder.extend(ComparableColumn::of(context.inputs.column(KEYS)), rows, context.options);
        by_code.resize(coder.examples.len(), Standing::default());
        let order = self.mode.order.read(context);
        winners.grow(by_code.len(), |a, b| winner(&order, a, b));
    }

    fn bytes(&self) -> usize {
        let Standings { coder, by_code, winners } = &self.standings;
        4 * self.rows.capacity()
            + self.sorted.bytes()
            + coder.bytes()
            + size_of::<Standing>() * by_code.capacity()
            + winners.bytes()
    }
}

impl Holistic for OrderedMode {
    type Answer = u32;
    type Fixed = State<ByRankSet>;
    type Growing = State<SortedChunks>;

    fn fixed(&self, context: EvalContext, _: Range<usize>, rows: Vec<u32>) -> Self::Fixed {
        let State { mode, rows: items, standings, .. } = self.growing().admitting(context, &rows);
        let sorted = ByRankSet::of_items(&self.by_value.read(context), items);
        State { mode, rows, standings, sorted }
    }

    fn growing(&self) -> Self::Growing {
        let standings = Standings::default();
        State { mode: self.clone(), rows: Vec::new(), standings, sorted: SortedChunks::default() }
    }

    fn offline(
        &self,
        context: EvalContext,
        task: Range<usize>,
        rows: Vec<u32>,
        pieces: &[Piece],
    ) -> Vec<u32> {
        let mut state = self.fixed(context, task, rows);
        in_mo_order(&mut state.counting(context), &all_sides(pieces), context.schedule())
    }

    fn write(
        &self,
        context: EvalContext,
        _: Range<usize>,
        rows: &[u32],
        writer: &mut Writer,
    ) -> Result<()> {
        Picker::new(context.inputs.column(VALUES)).write_each(rows, |&row| row, writer);
        Ok(())
    }

    fn output<'a>(&self, context: EvalContext<'a>) -> Output<'a> {
        Picker::new(context.inputs.column(VALUES)).output()
    }
}
