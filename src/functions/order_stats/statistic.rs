//! Runs an order statistic as a holistic function, at O(log width) per rank or select query.

use std::ops::Range;

use super::call_order::CallOrder;
use super::sorted_frame::{
    ByComparison, ByRankSet, ByWavelet, RankedItems, SlidingFrame, SortedFrame,
};
use crate::columns::fit::Fit;
use crate::columns::output::Writer;
use crate::eval::{
    BlockState, EvalContext, GrowingState, Holistic, Kernel, Output, SlidingKernel, WriteItems,
};
use crate::kernels::order_stats::sorted_chunks::SortedChunks;
use crate::kernels::order_stats::wavelet::Wavelet;
use crate::kernels::slide::{Piece, Slider, SlidingState, frame_of, size};
use crate::runtime::arch::on_best_cpu;
use crate::runtime::interrupt::checkpoint_at_query;
use crate::runtime::simd::vectorized;
use crate::spec::Result;

/// A function of a frame's sorted rows. Each task has its own copy, which may keep hints.
pub trait OrderStatistic: Clone + Send + Sync + 'static {
    type Answer: Copy + Default;

    /// Whether it calls [`SortedFrame::count`].
    fn counts(&self) -> bool {
        false
    }

    /// Appends the answers for `row`, whose frame has `len` rows. Every row must append the same
    /// number of answers.
    fn answer(
        &mut self,
        context: EvalContext,
        frame: &impl SortedFrame,
        len: usize,
        row: usize,
        out: &mut Vec<Self::Answer>,
    );

    fn write(
        &self,
        context: EvalContext,
        rows: Range<usize>,
        answers: &[Self::Answer],
        writer: &mut Writer,
    ) -> Result<()>;

    /// As [`Holistic::in_lanes`].
    fn in_lanes<'a>(
        &'a self,
        _context: EvalContext<'a>,
        _order: &CallOrder,
    ) -> Option<WriteItems<'a>> {
        None
    }

    fn output<'a>(&self, context: EvalContext<'a>) -> Output<'a> {
        Output::values(context)
    }

    /// As [`Kernel::fit_rows`].
    fn fit_rows(&self, _rows: usize) -> Fit<()> {
        Fit::Fits(())
    }

    fn in_order(self, order: CallOrder) -> Box<dyn Kernel> {
        SlidingKernel::boxed(InOrder { statistic: self, order })
    }
}

#[derive(Clone)]
struct InOrder<S> {
    statistic: S,
    order: CallOrder,
}

impl<S: OrderStatistic> InOrder<S> {
    fn rank(
        &self,
        context: EvalContext,
        task: Range<usize>,
        items: Vec<u32>,
    ) -> (RankedItems, Vec<u32>) {
        let asking = if self.statistic.counts() { task } else { 0..0 };
        RankedItems::new(&self.order.read(context), items, asking)
    }
}

/// Adapts a statistic and its sorted frame to `SlidingState`, while one block is evaluated.
struct Asking<'a, S: OrderStatistic, F> {
    context: EvalContext<'a>,
    statistic: &'a mut S,
    frame: &'a mut F,
    row: usize,
    out: &'a mut Vec<S::Answer>,
}

impl<S: OrderStatistic, F: SlidingFrame> SlidingState for Asking<'_, S, F> {
    type Answer = ();

    #[inline(always)]
    fn insert(&mut self, item: usize) {
        self.frame.insert(item);
    }

    #[inline(always)]
    fn remove(&mut self, item: usize) {
        self.frame.remove(item);
    }

    /// Out of line, since a statistic's code is long, and a slider asks in several places.
    #[inline(never)]
    fn answer(&mut self, count: usize) {
        on_best_cpu(
            #[inline(always)]
            || self.statistic.answer(self.context, self.frame, count, self.row, self.out),
        );
        self.row += 1;
    }
}

struct Fixed<S> {
    statistic: S,
    frame: ByRankSet,
}

impl<S: OrderStatistic> BlockState<S::Answer> for Fixed<S> {
    #[inline(always)]
    fn answer_block(
        &mut self,
        context: EvalContext,
        first_row: usize,
        slider: &mut Slider,
        pieces: &[Piece],
        out: &mut Vec<S::Answer>,
    ) {
        let Self { statistic, frame } = self;
        let mut asking = Asking { context, statistic, frame, row: first_row, out };
        slider.slide(&mut asking, pieces, &mut Vec::new());
    }
}

struct Growing<S> {
    function: InOrder<S>,
    rows: Vec<u32>,
    sorted: SortedChunks,
}

impl<S: OrderStatistic> BlockState<S::Answer> for Growing<S> {
    fn answer_block(
        &mut self,
        context: EvalContext,
        first_row: usize,
        slider: &mut Slider,
        pieces: &[Piece],
        out: &mut Vec<S::Answer>,
    ) {
        let Self { function: InOrder { statistic, order }, rows, sorted } = self;
        let frame = &mut ByComparison { order: order.read(context), rows, sorted };
        let mut asking = Asking { context, statistic, frame, row: first_row, out };
        slider.slide(&mut asking, pieces, &mut Vec::new());
    }
}

impl<S: OrderStatistic> GrowingState for Growing<S> {
    fn admit(&mut self, _: EvalContext, rows: &[u32]) {
        self.rows.extend(rows);
    }

    fn bytes(&self) -> usize {
        4 * self.rows.capacity() + self.sorted.bytes()
    }
}

impl<S: OrderStatistic> Holistic for InOrder<S> {
    type Answer = S::Answer;
    type Fixed = Fixed<S>;
    type Growing = Growing<S>;

    fn fixed(&self, context: EvalContext, task: Range<usize>, rows: Vec<u32>) -> Fixed<S> {
        let (ranking, item_ranks) = self.rank(context, task, rows);
        Fixed { statistic: self.statistic.clone(), frame: ByRankSet::new(ranking, item_ranks) }
    }

    fn growing(&self) -> Growing<S> {
        Growing { function: self.clone(), rows: Vec::new(), sorted: SortedChunks::default() }
    }

    fn offline(
        &self,
        context: EvalContext,
        task: Range<usize>,
        rows: Vec<u32>,
        pieces: &[Piece],
    ) -> Vec<S::Answer> {
        let (ranking, item_ranks) = self.rank(context, task.clone(), rows);
        let ranking = &ranking;
        let wavelet = &Wavelet::new(item_ranks);
        let mut statistic = self.statistic.clone();
        let mut answers = Vec::with_capacity(task.len());
        vectorized!({
            for (place, row) in task.enumerate() {
                checkpoint_at_query(place);
                let piece_count = pieces.len();
                let frame =
                    ByWavelet { ranking, wavelet, pieces: frame_of(pieces, place), piece_count };
                statistic.answer(context, &frame, size(&frame.pieces), row, &mut answers);
            }
            answers
        })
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

    fn in_lanes<'a>(&'a self, context: EvalContext<'a>) -> Option<WriteItems<'a>> {
        self.statistic.in_lanes(context, &self.order)
    }

    fn output<'a>(&self, context: EvalContext<'a>) -> Output<'a> {
        self.statistic.output(context)
    }

    fn fit_rows(&self, rows: usize) -> Fit<()> {
        self.statistic.fit_rows(rows)
    }
}
