//! Runs the functions that need all of a frame's values: quantiles, mode and DISTINCT.
//!
//! They work on items, which are the rows that count, numbered from the start of a span.

use std::ops::Range;

use arrow_array::ArrayRef;

use super::answers::Answers;
use super::value::rank_pieces;
use super::{Evaluator, View};
use crate::frames::{Block, Motion};
use crate::kernels::simd::vectorized;
use crate::kernels::slide::{Bag, Piece, Slider};
use crate::spec::Result;

/// A bag that can learn of more items as they arrive.
pub trait OpenBag: Bag + Send + Sized {
    /// Makes these rows the next items.
    fn admit(&mut self, view: View, rows: &[u32]);
    fn bytes(&self) -> usize;

    fn admitting(mut self, view: View, rows: &[u32]) -> Self {
        self.admit(view, rows);
        self
    }
}

pub trait Holistic: Send + Sync {
    type Answer: Copy + Default + Sync;
    /// For items that are all known beforehand.
    type Closed: Bag<Answer = Self::Answer>;
    type Open: OpenBag<Answer = Self::Answer>;

    fn closed(&self, view: View, rows: Vec<u32>) -> Self::Closed;
    fn open(&self) -> Self::Open;
    /// Answers for frames in any order.
    fn scattered(&self, view: View, rows: Vec<u32>, pieces: &[Piece]) -> Vec<Self::Answer>;
    fn finish(&self, view: View, answers: Answers<Self::Answer>) -> Result<ArrayRef>;
}

pub struct Sliding<H: Holistic> {
    function: H,
    /// Lives from batch to batch of a stream whose frames are much wider than its batches.
    lasting: Option<Lasting<H::Open>>,
}

struct Lasting<B> {
    bag: B,
    slider: Slider,
    /// The ranks of the rows that it has admitted.
    items: Range<usize>,
}

/// Fills the block with the frames of `rows`, as items counted from the rank `first`.
fn fill_items(view: View, rows: Range<usize>, first: usize, block: &mut Block) {
    view.frames.fill(rows, block);
    rank_pieces(&view.inputs.mask, block);
    for (starts, ends) in &mut block.pieces {
        vectorized!(
            [starts, ends]
                .into_iter()
                .for_each(|edges| edges.iter_mut().for_each(|edge| *edge -= first as u32))
        );
    }
}

/// The ranks of the rows that count among those that the frames of `rows` cover.
fn items_of(view: View, rows: Range<usize>) -> Range<usize> {
    let span = view.frames.span(rows);
    view.inputs.mask.rank(span.start)..view.inputs.mask.rank(span.end)
}

impl<H: Holistic + 'static> Sliding<H> {
    pub fn boxed(function: H) -> Box<dyn Evaluator> {
        Box::new(Self { function, lasting: None })
    }

    fn slide_on(&mut self, view: View, rows: Range<usize>, items: Range<usize>) -> Vec<H::Answer> {
        self.lasting.take_if(|lasting| items.start < lasting.items.start);
        let empty = items.start..items.start;
        let Lasting { bag, slider, items: admitted } = self.lasting.get_or_insert_with(|| {
            Lasting { bag: self.function.open(), slider: Slider::default(), items: empty }
        });
        if items.end > admitted.end {
            bag.admit(view, &view.inputs.mask.rows(admitted.end..items.end));
            admitted.end = items.end;
        }
        let (mut block, mut answers) = (Block::default(), Vec::new());
        for rows in view.pace().blocks(rows) {
            fill_items(view, rows, admitted.start, &mut block);
            slider.slide(bag, &block.pieces, &mut answers);
        }
        answers
    }
}

impl<H: Holistic + 'static> Evaluator for Sliding<H> {
    fn evaluate(&mut self, view: View, rows: Range<usize>) -> Result<ArrayRef> {
        let (pace, listed) = (view.pace(), view.frames.list_for_spans(rows.clone(), view.pace()));
        let view = View { frames: view.frames.reading(listed.as_ref()), ..view };
        let (is_scattered, items) =
            (view.frames.motion == Motion::Scattered, items_of(view, rows.clone()));
        if !is_scattered && items.len() > 4 * rows.len() {
            let answers = self.slide_on(view, rows.clone(), items);
            return self
                .function
                .finish(view, Answers::new(pace, vec![rows], |_, emit| emit(&answers, None)));
        }
        self.lasting = None;
        let function = &self.function;
        let answers = Answers::new(
            pace,
            view.frames.tasks_for_spans(rows, 8 * pace.block),
            move |task, emit| {
                let (items, mut block) = (items_of(view, task.clone()), Block::default());
                let rows = view.inputs.mask.rows(items.clone());
                if is_scattered {
                    fill_items(view, task, items.start, &mut block);
                    return emit(&function.scattered(view, rows, &block.pieces), None);
                }
                let (mut bag, mut slider, mut answers) =
                    (function.closed(view, rows), Slider::default(), Vec::new());
                pace.blocks(task).try_for_each(|rows| {
                    fill_items(view, rows, items.start, &mut block);
                    answers.clear();
                    let (slider, bag, pieces, out) =
                        (&mut slider, &mut bag, &block.pieces, &mut answers);
                    vectorized!(slider.slide(bag, pieces, out));
                    emit(&answers, None)
                })
            },
        );
        function.finish(view, answers)
    }

    /// Scattered frames would need their whole span built anew for each batch.
    fn first_incomplete(&self, view: View, rows: Range<usize>) -> usize {
        if view.frames.motion == Motion::Scattered { rows.start } else { rows.end }
    }

    fn first_needed(&self, view: View, row: usize) -> usize {
        view.whole_history(row)
    }

    fn retire(&mut self, _: View, _: Range<usize>) -> Vec<Range<usize>> {
        self.lasting = None;
        Vec::new()
    }

    fn bytes(&self) -> usize {
        self.lasting.as_ref().map_or(0, |lasting| lasting.bag.bytes())
    }
}
