//! Runs an order statistic over a frame's distinct values, such as `median(DISTINCT x)`.
//!
//! Values are dictionary encoded and counted. The sorted frame holds one row for each code whose
//! count isn't 0.

use std::ops::Range;

use super::call_order::CallOrder;
use super::sorted_frame::{ByComparison, ByRankSet, SlidingFrame};
use super::statistic::OrderStatistic;
use crate::columns::fit::Fit;
use crate::columns::output::Writer;
use crate::eval::{BlockState, EvalContext, GrowingState, Holistic, Kernel, Output, SlidingKernel};
use crate::kernels::mo::in_mo_order;
use crate::kernels::order_stats::sorted_chunks::SortedChunks;
use crate::kernels::sides::all_sides;
use crate::kernels::slide::{Piece, Slider, SlidingState};
use crate::keys::comparable::{ComparableColumn, RowCodes};
use crate::spec::Result;

/// The statistic of the distinct values of an input, in ascending order. It must not depend on the
/// current row.
pub fn kernel<S: OrderStatistic>(statistic: S, input: usize) -> Box<dyn Kernel> {
    SlidingKernel::boxed(OfDistinct { statistic, input })
}

#[derive(Clone)]
struct OfDistinct<S> {
    statistic: S,
    input: usize,
}

/// The frame's count of each value, and the sorted frame `F`, whose items are dictionary codes.
struct State<S, F> {
    function: OfDistinct<S>,
    coder: RowCodes,
    counts: Vec<u32>,
    distinct: usize,
    sorted: F,
}

impl<S, F> State<S, F> {
    fn new(function: OfDistinct<S>, coder: RowCodes, sorted: F) -> Self {
        Self { function, counts: vec![0; coder.examples.len()], coder, distinct: 0, sorted }
    }
}

/// Adapts a state to `SlidingState`. It appends a frame's answers to `out`, and answers with the
/// position of the first.
struct Asking<'a, S: OrderStatistic, F> {
    context: EvalContext<'a>,
    statistic: &'a mut S,
    codes: &'a [u32],
    counts: &'a mut [u32],
    distinct: &'a mut usize,
    frame: &'a mut F,
    out: &'a mut Vec<S::Answer>,
}

impl<S: OrderStatistic, F: SlidingFrame> SlidingState for Asking<'_, S, F> {
    type Answer = usize;

    #[inline(never)]
    fn insert(&mut self, item: usize) {
        let code = self.codes[item] as usize;
        self.counts[code] += 1;
        if self.counts[code] == 1 {
            *self.distinct += 1;
            self.frame.insert(code);
        }
    }

    #[inline(never)]
    fn remove(&mut self, item: usize) {
        let code = self.codes[item] as usize;
        self.counts[code] -= 1;
        if self.counts[code] == 0 {
            *self.distinct -= 1;
            self.frame.remove(code);
        }
    }

    #[inline(never)]
    fn answer(&mut self, _: usize) -> usize {
        let first = self.out.len();
        self.statistic.answer(self.context, self.frame, *self.distinct, 0, self.out);
        first
    }
}

impl<S: OrderStatistic> State<S, ByRankSet> {
    fn asking<'a>(
        &'a mut self,
        context: EvalContext<'a>,
        out: &'a mut Vec<S::Answer>,
    ) -> Asking<'a, S, ByRankSet> {
        let Self { function, coder, counts, distinct, sorted: frame } = self;
        let statistic = &mut function.statistic;
        Asking { context, statistic, codes: &coder.codes, counts, distinct, frame, out }
    }
}

impl<S: OrderStatistic> BlockState<S::Answer> for State<S, ByRankSet> {
    fn answer_block(
        &mut self,
        context: EvalContext,
        _: usize,
        slider: &mut Slider,
        pieces: &[Piece],
        out: &mut Vec<S::Answer>,
    ) {
        slider.slide(&mut self.asking(context, out), pieces, &mut Vec::new());
    }
}

impl<S: OrderStatistic> BlockState<S::Answer> for State<S, SortedChunks> {
    fn answer_block(
        &mut self,
        context: EvalContext,
        _: usize,
        slider: &mut Slider,
        pieces: &[Piece],
        out: &mut Vec<S::Answer>,
    ) {
        let Self { function: OfDistinct { statistic, input }, coder, counts, distinct, sorted } =
            self;
        let order = CallOrder::ascending(*input).read(context);
        let frame = &mut ByComparison { order, rows: &coder.examples, sorted };
        let codes = &coder.codes;
        let mut asking = Asking { context, statistic, codes, counts, distinct, frame, out };
        slider.slide(&mut asking, pieces, &mut Vec::new());
    }
}

impl<S: OrderStatistic> GrowingState for State<S, SortedChunks> {
    fn admit(&mut self, context: EvalContext, rows: &[u32]) {
        let values = ComparableColumn::of(context.inputs.column(self.function.input));
        self.coder.extend(values, rows, context.options);
        self.counts.resize(self.coder.examples.len(), 0);
    }

    fn bytes(&self) -> usize {
        self.coder.bytes() + 4 * self.counts.capacity() + self.sorted.bytes()
    }
}

impl<S: OrderStatistic> Holistic for OfDistinct<S> {
    type Answer = S::Answer;
    type Fixed = State<S, ByRankSet>;
    type Growing = State<S, SortedChunks>;

    fn fixed(&self, context: EvalContext, _: Range<usize>, rows: Vec<u32>) -> Self::Fixed {
        let coder = self.growing().admitting(context, &rows).coder;
        let order = CallOrder::ascending(self.input).read(context);
        let sorted = ByRankSet::of_items(&order, coder.examples.clone());
        State::new(self.clone(), coder, sorted)
    }

    fn growing(&self) -> Self::Growing {
        State::new(self.clone(), RowCodes::default(), SortedChunks::default())
    }

    fn offline(
        &self,
        context: EvalContext,
        task: Range<usize>,
        rows: Vec<u32>,
        pieces: &[Piece],
    ) -> Vec<S::Answer> {
        let mut state = self.fixed(context, task, rows);
        let mut answers = Vec::new();
        let mut asking = state.asking(context, &mut answers);
        let firsts = in_mo_order(&mut asking, &all_sides(pieces), context.schedule());
        let each = answers.len() / firsts.len();
        let mut in_order = Vec::with_capacity(answers.len());
        firsts.iter().for_each(|&first| in_order.extend(&answers[first..first + each]));
        in_order
    }

    fn write(
        &self,
        context: EvalContext,
        rows: Range<usize>,
        answers: &[S::Answer],
        writer: &mut Writer,
    ) -> Result<()> {
        self.statistic.write(context, rows, answers, writer)
    }

    fn output<'a>(&self, context: EvalContext<'a>) -> Output<'a> {
        self.statistic.output(context)
    }

    fn fit_rows(&self, rows: usize) -> Fit<()> {
        self.statistic.fit_rows(rows)
    }
}
