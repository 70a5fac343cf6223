//! Evaluates holistic functions, which need all of a frame's values: order statistics, mode and
//! DISTINCT.
//!
//! They work on items: the non-null, unfiltered rows, numbered from 0 within the range of rows that
//! a task's frames cover (its span).

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::context::EvalContext;
use super::kernel::{FillBlock, Kernel, Layout, Output};
use crate::columns::fit::Fit;
use crate::columns::output::Writer;
use crate::frames::{BlockFrames, Motion, RankScratch};
use crate::kernels::slide::{Piece, Slider, SlidingState};
use crate::kernels::strategy::{FrameShape, Strategy};
use crate::keys::comparable::{ComparableColumn, RowCodes};
use crate::runtime::simd::vectorized;
use crate::spec::Result;

/// State that slides along a task's frames from block to block, and produces answers of type `A`.
pub trait BlockState<A> {
    /// Appends the answers of the rows from `first_row` on, whose frames are `pieces`.
    fn answer_block(
        &mut self,
        context: EvalContext,
        first_row: usize,
        slider: &mut Slider,
        pieces: &[Piece],
        out: &mut Vec<A>,
    );
}

impl<S: SlidingState> BlockState<S::Answer> for S {
    #[inline(always)]
    fn answer_block(
        &mut self,
        _: EvalContext,
        _: usize,
        slider: &mut Slider,
        pieces: &[Piece],
        out: &mut Vec<S::Answer>,
    ) {
        slider.slide(self, pieces, out);
    }
}

/// A state that accepts new items as a stream's batches arrive.
pub trait GrowingState: Send + Sized {
    /// Appends these rows as the next items.
    fn admit(&mut self, context: EvalContext, rows: &[u32]);
    fn bytes(&self) -> usize;

    fn admitting(mut self, context: EvalContext, rows: &[u32]) -> Self {
        self.admit(context, rows);
        self
    }
}

/// A function that no state of a fixed size can summarize. A row may have several answers, if every
/// row has equally many.
pub trait Holistic: Send + Sync + 'static {
    type Answer: Copy + Default;
    /// For items that are all known beforehand.
    type Fixed: BlockState<Self::Answer>;
    type Growing: BlockState<Self::Answer> + GrowingState;

    /// Whether a repeat of an earlier value of its first input changes no answer.
    const IGNORES_REPEATS: bool = false;

    /// An empty state for the frames of a task, whose items are `rows`.
    fn fixed(&self, context: EvalContext, task: Range<usize>, rows: Vec<u32>) -> Self::Fixed;
    fn growing(&self) -> Self::Growing;
    /// The answers for a task's frames in any order, all at once.
    fn offline(
        &self,
        context: EvalContext,
        task: Range<usize>,
        rows: Vec<u32>,
        pieces: &[Piece],
    ) -> Vec<Self::Answer>;
    fn write(
        &self,
        context: EvalContext,
        rows: Range<usize>,
        answers: &[Self::Answer],
        writer: &mut Writer,
    ) -> Result<()>;

    /// An optional per-task writer for narrow frames without EXCLUDE, which takes one SIMD pass
    /// over each frame.
    fn in_lanes<'a>(&'a self, _context: EvalContext<'a>) -> Option<WriteItems<'a>> {
        None
    }

    /// As [`Kernel::fit_rows`].
    fn fit_rows(&self, _rows: usize) -> Fit<()> {
        Fit::Fits(())
    }

    fn output<'a>(&self, context: EvalContext<'a>) -> Output<'a> {
        Output::values(context)
    }
}

pub struct BlockItems<'a> {
    pub rows: Range<usize>,
    /// The rows that the block's frames cover.
    pub span: Range<usize>,
    /// Their bounds, which index the non-null, unfiltered rows of the span.
    pub frames: &'a Piece,
}

/// Writes the results of a block.
pub type WriteItems<'a> = Box<dyn FnMut(BlockItems, &mut Writer) -> Result<()> + 'a>;

pub struct SlidingKernel<H: Holistic> {
    function: H,
    /// State kept across batches, for a stream whose frames are much wider than its batches. Only
    /// one task takes the lock.
    lasting: Mutex<Option<Lasting<H::Growing>>>,
    /// The rows that are being evaluated.
    rows: Range<usize>,
    is_later_batch: bool,
}

struct Lasting<S> {
    state: S,
    slider: Slider,
    /// The rows added to `state`, as a range of indices among the non-null, unfiltered rows.
    items: Range<usize>,
}

/// Scratch for converting a block's frame bounds from row numbers to item numbers.
#[derive(Default)]
struct ItemScratch {
    ranks: RankScratch,
    items: Vec<Piece>,
}

impl ItemScratch {
    /// The block's frame bounds as item numbers. Item 0 is the row whose rank in the mask is
    /// `first`.
    fn pieces(&mut self, context: EvalContext, block: &mut BlockFrames, first: usize) -> &[Piece] {
        let ranked = block.ranked(&context.inputs.mask, &mut self.ranks);
        self.items.resize_with(ranked.len(), Piece::default);
        for (items, ranks) in self.items.iter_mut().zip(ranked) {
            for (items, ranks) in [(&mut items.0, &ranks.0), (&mut items.1, &ranks.1)] {
                items.clear();
                vectorized!(items.extend(ranks.iter().map(move |rank| rank - first as u32)));
            }
        }
        &self.items
    }
}

impl<H: Holistic> SlidingKernel<H> {
    pub fn boxed(function: H) -> Box<dyn Kernel> {
        Box::new(Self { function, lasting: Mutex::new(None), rows: 0..0, is_later_batch: false })
    }

    fn keeps_first_occurrences(context: EvalContext) -> bool {
        H::IGNORES_REPEATS && context.frames.starts_unbounded()
    }

    fn sliding<'a>(
        &'a self,
        context: EvalContext<'a>,
        task: Range<usize>,
        items: Range<usize>,
    ) -> FillBlock<'a> {
        let mut state = self.function.fixed(context, task, context.inputs.mask.rows(items.clone()));
        let mut slider = Slider::default();
        let mut scratch = ItemScratch::default();
        let mut answers = Vec::new();
        Box::new(move |block, writer| {
            let rows = block.rows();
            let pieces = scratch.pieces(context, block, items.start);
            answers.clear();
            let slider = &mut slider;
            let state = &mut state;
            let out = &mut answers;
            vectorized!(state.answer_block(context, rows.start, slider, pieces, out));
            self.function.write(context, rows, &answers, writer)
        })
    }

    fn lasting<'a>(&'a self, context: EvalContext<'a>, items: Range<usize>) -> FillBlock<'a> {
        let mut slot = self.lasting.lock().unwrap_or_else(PoisonError::into_inner);
        slot.take_if(|lasting| items.start < lasting.items.start);
        let mut scratch = ItemScratch::default();
        let mut answers = Vec::new();
        Box::new(move |block, writer| {
            let Lasting { state, slider, items: admitted } = slot.get_or_insert_with(|| Lasting {
                state: self.function.growing(),
                slider: Slider::default(),
                items: items.start..items.start,
            });
            if items.end > admitted.end {
                state.admit(context, &context.inputs.mask.rows(admitted.end..items.end));
                admitted.end = items.end;
            }
            answers.clear();
            let rows = block.rows();
            let pieces = scratch.pieces(context, block, admitted.start);
            state.answer_block(context, rows.start, slider, pieces, &mut answers);
            self.function.write(context, rows, &answers, writer)
        })
    }

    fn offline<'a>(
        &'a self,
        context: EvalContext<'a>,
        task: Range<usize>,
        items: Range<usize>,
    ) -> FillBlock<'a> {
        let mut whole_task = BlockFrames::new(context.frames);
        whole_task.move_to(task.clone());
        let mut scratch = ItemScratch::default();
        let pieces = scratch.pieces(context, &mut whole_task, items.start);
        let item_rows = context.inputs.mask.rows(items);
        let answers = self.function.offline(context, task.clone(), item_rows, pieces);
        let each = answers.len() / task.len();
        Box::new(move |block, writer| {
            let rows = block.rows();
            let answers = &answers[each * (rows.start - task.start)..][..each * rows.len()];
            self.function.write(context, rows, answers, writer)
        })
    }
}

fn by_block<'a>(context: EvalContext<'a>, mut write: WriteItems<'a>) -> FillBlock<'a> {
    let mut scratch = ItemScratch::default();
    Box::new(move |block, writer| {
        let rows = block.rows();
        let span = context.frames.span(rows.clone());
        let pieces = scratch.pieces(context, block, context.inputs.mask.rank(span.start));
        write(BlockItems { rows, span, frames: &pieces[0] }, writer)
    })
}

impl<H: Holistic> Kernel for SlidingKernel<H> {
    fn prepare(&mut self, _: EvalContext, rows: &Range<usize>) -> Layout {
        self.is_later_batch = !self.rows.is_empty();
        self.rows = rows.clone();
        Layout::Spans
    }

    fn fit_rows(&self, rows: usize) -> Fit<()> {
        self.function.fit_rows(rows)
    }

    fn start_task<'a>(&'a self, context: EvalContext<'a>, task: Range<usize>) -> FillBlock<'a> {
        let span = context.frames.span(task.clone());
        let items = context.inputs.mask.rank(span.start)..context.inputs.mask.rank(span.end);
        let in_lanes = self.function.in_lanes(context).filter(|_| !context.frames.excludes());
        let shape = FrameShape::Holistic {
            widest_in_lanes: in_lanes.is_some().then(|| context.frames.widest()),
            frames: task.len(),
            items: items.len(),
            is_scattered: context.frames.motion == Motion::Scattered,
            is_last_task: task.end == self.rows.end,
            is_later_batch: self.is_later_batch,
        };
        match (context.chooser.choose(&shape), in_lanes) {
            (Strategy::NarrowLanes, Some(write)) => by_block(context, write),
            (Strategy::SlidingState, _) => self.sliding(context, task, items),
            (Strategy::LastingState, _) => self.lasting(context, items),
            (Strategy::Offline, _) => self.offline(context, task, items),
            (other, _) => unreachable!("{other:?} was chosen for a holistic function"),
        }
    }

    fn output<'a>(&self, context: EvalContext<'a>) -> Output<'a> {
        self.function.output(context)
    }

    /// Scattered frames wait for the partition's end, or each batch would rebuild the index over
    /// their whole span.
    fn first_incomplete(&self, context: EvalContext, rows: Range<usize>) -> usize {
        if context.frames.motion == Motion::Scattered { rows.start } else { rows.end }
    }

    fn first_needed(&self, context: EvalContext, row: usize) -> usize {
        if Self::keeps_first_occurrences(context) { row } else { context.whole_history(row) }
    }

    fn evict(&mut self, context: EvalContext, history: Range<usize>) -> Vec<Range<usize>> {
        if !Self::keeps_first_occurrences(context) {
            return Vec::new();
        }
        let mask = &context.inputs.mask;
        let rows = mask.rows(mask.rank(history.start)..mask.rank(history.end));
        let mut codes = RowCodes::default();
        codes.extend(ComparableColumn::of(context.inputs.column(0)), &rows, context.options);
        // So many values stay in any case, and tell whether the minimum count has been reached.
        let first_rows = &rows[..rows.len().min(context.call.min_count)];
        let later = codes.examples.iter().filter(|&row| Some(row) > first_rows.last());
        first_rows.iter().chain(later).map(|&row| row as usize..row as usize + 1).collect()
    }

    fn renumber(&mut self, kept: &[Range<usize>]) {
        self.lasting = Mutex::new(None);
        if kept.is_empty() {
            self.rows = 0..0;
        }
    }

    fn bytes(&self) -> usize {
        let slot = self.lasting.lock().unwrap_or_else(PoisonError::into_inner);
        slot.as_ref().map_or(0, |lasting| lasting.state.bytes())
    }
}
