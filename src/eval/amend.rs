//! Wraps a kernel to post-process its results.

use std::ops::Range;

use arrow_array::ArrayRef;

use super::context::EvalContext;
use super::in_place::KeyedRows;
use super::kernel::{FillBlock, Kernel, Layout, Output};
use crate::columns::fit::{Fit, fits};
use crate::frames::{BlockFrames, TrailingFrame};
use crate::kernels::keyed::KeyStates;
use crate::spec::Result;

/// A post-processing step that works with any kernel.
pub trait Amendment: Clone + Send + Sync + 'static {
    /// Resets the state before each evaluation.
    fn prepare(&mut self) {}

    /// Allocates a task's scratch. The closure is called with the frames of each of its blocks.
    fn start_task<'a>(&'a self, _context: EvalContext<'a>) -> impl FnMut(&mut BlockFrames) + 'a {
        |_: &mut BlockFrames| {}
    }

    /// Changes the results of the rows from `first_row` on.
    fn amend(&self, context: EvalContext, first_row: usize, results: ArrayRef) -> Result<ArrayRef>;

    /// As [`Kernel::evict`]. `retained_rows` are the rows of `history` that the inner kernel keeps.
    fn evict(&mut self, _: EvalContext, _history: Range<usize>, _retained_rows: &[Range<usize>]) {}

    fn key_states(&mut self) -> Option<&mut dyn KeyStates> {
        None
    }
}

pub struct Amended<A> {
    inner: Box<dyn Kernel>,
    amendment: A,
}

impl<A: Amendment> Amended<A> {
    pub fn boxed(inner: Box<dyn Kernel>, amendment: A) -> Box<dyn Kernel> {
        Box::new(Self { inner, amendment })
    }
}

impl<A: Amendment> Kernel for Amended<A> {
    fn prepare(&mut self, context: EvalContext, rows: &Range<usize>) -> Layout {
        self.amendment.prepare();
        self.inner.prepare(context, rows)
    }

    fn fit_rows(&self, rows: usize) -> Fit<()> {
        self.inner.fit_rows(rows)
    }

    fn start_task<'a>(&'a self, context: EvalContext<'a>, task: Range<usize>) -> FillBlock<'a> {
        let mut watch = self.amendment.start_task(context);
        let mut fill = self.inner.start_task(context, task);
        Box::new(move |block, writer| {
            watch(block);
            fill(block, writer)
        })
    }

    fn output<'a>(&'a self, context: EvalContext<'a>) -> Output<'a> {
        let Output { width, finish } = self.inner.output(context);
        Output::varying(width, move |written| {
            let first_row = written.first_row;
            let results = fits!(finish(written)?);
            self.amendment.amend(context, first_row, results).map(Fit::Fits)
        })
    }

    fn is_too_narrow(&self, context: EvalContext) -> bool {
        self.inner.is_too_narrow(context)
    }

    fn forget_magnitudes(&mut self) {
        self.inner.forget_magnitudes();
    }

    fn widened(&self, context: EvalContext) -> Option<Box<dyn Kernel>> {
        Some(Self::boxed(self.inner.widened(context)?, self.amendment.clone()))
    }

    fn state_bytes(&self) -> Option<usize> {
        self.inner.state_bytes()
    }

    fn keep_by_key(&mut self, context: EvalContext, in_place: Option<TrailingFrame>) {
        self.inner.keep_by_key(context, in_place);
    }

    fn fold_in_place(&mut self, context: EvalContext, rows: &KeyedRows) -> Result<ArrayRef> {
        let results = self.inner.fold_in_place(context, rows)?;
        self.amendment.amend(context, 0, results)
    }

    fn key_states(&mut self) -> Vec<&mut dyn KeyStates> {
        let mut states = self.inner.key_states();
        states.extend(self.amendment.key_states());
        states
    }

    fn first_undecided(&self, context: EvalContext, rows: Range<usize>) -> usize {
        self.inner.first_undecided(context, rows)
    }

    fn first_incomplete(&self, context: EvalContext, rows: Range<usize>) -> usize {
        self.inner.first_incomplete(context, rows)
    }

    fn first_needed(&self, context: EvalContext, row: usize) -> usize {
        self.inner.first_needed(context, row)
    }

    fn summarize(&mut self, context: EvalContext, history: Range<usize>) {
        self.inner.summarize(context, history);
    }

    fn evict(&mut self, context: EvalContext, history: Range<usize>) -> Vec<Range<usize>> {
        let retained_rows = self.inner.evict(context, history.clone());
        self.amendment.evict(context, history, &retained_rows);
        retained_rows
    }

    fn renumber(&mut self, kept: &[Range<usize>]) {
        self.inner.renumber(kept);
    }

    fn bytes(&self) -> usize {
        self.inner.bytes()
    }
}
