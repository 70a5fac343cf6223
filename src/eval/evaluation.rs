//! The state of one call: its buffered arguments and its kernel.

use std::ops::Range;

use arrow_array::ArrayRef;

use super::context::EvalContext;
use super::inputs::Inputs;
use super::kernel::{Kernel, Layout};
use crate::columns::decode::Read;
use crate::columns::output::with_nans_if_asked;
use crate::frames::{Boundaries, Frames, Listed};
use crate::kernels::strategy::{Chooser, Strategy};
use crate::keys::ids::Ids;
use crate::spec::{CheckedCall, Operand, Options, Result};

/// The batch level appends all rows and evaluates them once. A stream appends, evaluates and evicts
/// in turn.
pub struct Evaluation {
    call: CheckedCall,
    options: Options,
    inputs: Inputs,
    kernel: Box<dyn Kernel>,
    chooser: Chooser,
}

impl Evaluation {
    pub fn new(
        call: &CheckedCall,
        options: &Options,
        inputs: Inputs,
        kernel: Box<dyn Kernel>,
    ) -> Self {
        let chooser = Chooser::forcing(options.forced_strategy);
        Self { call: call.clone(), options: options.clone(), inputs, kernel, chooser }
    }

    pub fn append(&mut self, read: &Read, rows: usize) -> Result<()> {
        self.inputs.append(read, rows, &self.options)
    }

    pub(super) fn kernel(&self) -> &dyn Kernel {
        self.kernel.as_ref()
    }

    pub(super) fn context<'a>(&'a self, frames: Frames<'a>) -> EvalContext<'a> {
        let Self { call, options, inputs, chooser, .. } = self;
        EvalContext { call, options, inputs, frames, chooser }
    }

    fn kernel_with_context<'a>(
        &'a mut self,
        frames: Frames<'a>,
    ) -> (&'a mut dyn Kernel, EvalContext<'a>) {
        let Self { call, options, inputs, chooser, kernel } = self;
        (kernel.as_mut(), EvalContext { call, options, inputs, frames, chooser })
    }

    pub(super) fn prepare(&mut self, frames: Frames, rows: &Range<usize>) -> Layout {
        self.until_wide_enough(frames, |kernel, context| kernel.prepare(context, rows))
    }

    /// Switches to a kernel with a wider type if this one has proved too narrow. If it returns
    /// true, the caller must redo its last step. Kernels start in their fastest type, which fits
    /// nearly all data.
    pub(super) fn widen(&mut self, frames: Frames) -> bool {
        let Some(wider) = self.kernel.wider(self.context(frames)) else { return false };
        self.kernel = wider;
        self.inputs.mask_deferred_nans(self.options.schedule());
        true
    }

    /// One result for each partition, if its kernel can give that without frames.
    pub fn reduce(&mut self, partitions: &Ids) -> Option<Result<ArrayRef>> {
        let no_boundaries = Boundaries::default();
        let no_ranges = Listed::new(Vec::new(), Vec::new());
        let frames = Frames::of_ranges(&no_boundaries, &no_ranges);
        let results =
            self.until_wide_enough(frames, |kernel, context| kernel.reduce(context, partitions))?;
        let results = results.map(|results| with_nans_if_asked(&self.call, results));
        Some(results.map_err(|error| self.call.with_column(error)))
    }

    fn until_wide_enough<R>(
        &mut self,
        frames: Frames,
        step: impl Fn(&mut dyn Kernel, EvalContext) -> R,
    ) -> R {
        loop {
            let (kernel, context) = self.kernel_with_context(frames);
            let outcome = step(kernel, context);
            if !self.widen(frames) {
                return outcome;
            }
        }
    }

    pub fn first_incomplete(&self, frames: Frames, rows: Range<usize>) -> usize {
        self.kernel.first_incomplete(self.context(frames), rows)
    }

    pub fn first_needed(&self, frames: Frames, row: usize) -> usize {
        self.kernel.first_needed(self.context(frames), row)
    }

    /// Evicts the rows before `history.end`, except those of `history` that the kernel retains.
    /// Returns the ranges of the rows that remain.
    pub fn evict(&mut self, frames: Frames, history: Range<usize>) -> Result<Vec<Range<usize>>> {
        self.until_wide_enough(frames, |kernel, context| {
            kernel.summarize(context, history.clone())
        });
        let (kernel, context) = self.kernel_with_context(frames);
        let mut kept = kernel.evict(context, history.clone());
        kept.push(history.end..frames.boundaries.len());
        self.inputs.keep(&kept)?;
        Ok(kept)
    }

    /// Copies borrowed input where it can, so that the caller's arrays can be freed.
    pub fn own_rows(&mut self) {
        self.inputs.own();
    }

    /// The strategies that it has used so far.
    pub fn strategies(&self) -> impl Iterator<Item = Strategy> + use<> {
        self.chooser.used()
    }

    /// The memory in use, excluding the rows from `first_waiting` on that share buffers with
    /// batches that the caller still holds.
    pub fn bytes(&self, first_waiting: usize, is_plain: &dyn Fn(&Operand) -> bool) -> usize {
        self.inputs.bytes() - self.inputs.borrowed_bytes(first_waiting, is_plain)
            + self.kernel.bytes()
    }
}
