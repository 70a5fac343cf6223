//! Wraps a kernel to post-process its results.

use std::ops::Range;

use arrow_array::ArrayRef;

use super::context::EvalContext;
use super::kernel::{FillBlock, Kernel, Layout, Output};
use crate::columns::fit::{Fit, fits};
use crate::frames::BlockFrames;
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
        let amendment = self.amendment.clone();
        Output::varying(width, move |written| {
            let first_row = written.first_row;
            let results = fits!(finish(written)?);
            amendment.amend(context, first_row, results).map(Fit::Fits)
        })
    }

    fn wider(&self, context: EvalContext) -> Option<Box<dyn Kernel>> {
        Some(Self::boxed(self.inner.wider(context)?, self.amendment.clone()))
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

    fn bytes(&self) -> usize {
        self.inner.bytes()
    }
}
