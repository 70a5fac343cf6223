//! The state of one call: its buffered arguments and its kernel.

use std::ops::Range;
use std::sync::LazyLock;

use arrow_array::{ArrayRef, new_empty_array};

use super::context::{EvalContext, Resumed};
use super::in_place::KeyedRows;
use super::inputs::Inputs;
use super::kernel::{Kernel, Layout};
use crate::columns::decode::Read;
use crate::columns::output::with_nans_if_asked;
use crate::frames::{Boundaries, FrameResolver, Frames, Listed, TrailingFrame};
use crate::kernels::keyed::{KeyStates, damaged};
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
    resumed: Vec<Resumed>,
    /// How often the kernel has been widened.
    widenings: u8,
    /// The kernel of the last commit and its widenings, if a wider one has taken over since.
    narrower: Option<(Box<dyn Kernel>, u8)>,
    /// Whether it keeps states by key, which may be rolled back.
    is_keyed: bool,
}

/// No kernel has more types than three.
const MAX_WIDENINGS: u8 = 2;

impl Evaluation {
    pub fn new(
        call: &CheckedCall,
        options: &Options,
        inputs: Inputs,
        kernel: Box<dyn Kernel>,
    ) -> Self {
        let chooser = Chooser::forcing(options.forced_strategy);
        Self {
            call: call.clone(),
            options: options.clone(),
            inputs,
            kernel,
            chooser,
            resumed: Vec::new(),
            widenings: 0,
            narrower: None,
            is_keyed: false,
        }
    }

    pub fn append(&mut self, read: &Read, rows: usize) -> Result<()> {
        self.append_right(read, rows)?;
        self.append_current(read)
    }

    /// The first half of [`Self::append`]: in a window join, the right rows.
    pub fn append_right(&mut self, read: &Read, rows: usize) -> Result<()> {
        self.inputs.append(read, rows, &self.options)
    }

    /// The second half: in a window join, the current row of each left row.
    pub fn append_current(&mut self, read: &Read) -> Result<()> {
        self.inputs.append_current(read, &self.options)
    }

    pub(super) fn kernel(&self) -> &dyn Kernel {
        self.kernel.as_ref()
    }

    pub(super) fn context<'a>(&'a self, frames: Frames<'a>) -> EvalContext<'a> {
        let Self { call, options, inputs, chooser, resumed, .. } = self;
        EvalContext { call, options, inputs, frames, chooser, resumed }
    }

    fn kernel_with_context<'a>(
        &'a mut self,
        frames: Frames<'a>,
    ) -> (&'a mut dyn Kernel, EvalContext<'a>) {
        let Self { call, options, inputs, chooser, kernel, resumed, .. } = self;
        (kernel.as_mut(), EvalContext { call, options, inputs, frames, chooser, resumed })
    }

    pub(super) fn prepare(&mut self, frames: Frames, rows: &Range<usize>) -> Layout {
        self.until_wide_enough(frames, |kernel, context| kernel.prepare(context, rows))
    }

    /// Switches to a kernel with a wider type if this one has proved too narrow. If it returns
    /// true, the caller must redo its last step. Kernels start in their fastest type, which fits
    /// nearly all data.
    pub(super) fn widen(&mut self, frames: Frames) -> bool {
        self.kernel.is_too_narrow(self.context(frames)) && self.take_wider(frames)
    }

    fn take_wider(&mut self, frames: Frames) -> bool {
        let Some(wider) = self.kernel.widened(self.context(frames)) else { return false };
        let narrower = std::mem::replace(&mut self.kernel, wider);
        if self.is_keyed {
            self.narrower.get_or_insert((narrower, self.widenings));
        }
        self.widenings += 1;
        self.inputs.mask_deferred_nans(self.options.schedule());
        true
    }

    /// One result for each partition, if its kernel can give that without frames.
    pub fn reduce(&mut self, partitions: &Ids) -> Option<Result<ArrayRef>> {
        let reduce =
            |kernel: &mut dyn Kernel, context: EvalContext| kernel.reduce(context, partitions);
        let results = self.until_wide_enough(no_frames(), reduce)?;
        Some(self.finished(results))
    }

    fn finished(&self, results: Result<ArrayRef>) -> Result<ArrayRef> {
        let results = results.map(|results| with_nans_if_asked(&self.call, results));
        results.map_err(|error| self.call.with_column(error))
    }

    /// As [`Kernel::state_bytes`].
    pub fn state_bytes(&self) -> Option<usize> {
        self.kernel.state_bytes()
    }

    /// Makes it keep a state for each key, and fold these frames in place.
    pub fn in_place(self, frame: TrailingFrame) -> Self {
        self.keyed(no_frames(), Some(frame))
    }

    /// Makes it carry each key's evicted rows, for frames that come from this resolver.
    pub fn by_key(self, resolver: &FrameResolver) -> Self {
        self.keyed(Frames::new(&Boundaries::default(), resolver), None)
    }

    fn keyed(mut self, frames: Frames, in_place: Option<TrailingFrame>) -> Self {
        // A count in a key's state must mean the same before and after the kernel is widened.
        self.inputs.mask_deferred_nans(self.options.schedule());
        let (kernel, context) = self.kernel_with_context(frames);
        kernel.keep_by_key(context, in_place);
        Self { is_keyed: true, ..self }
    }

    /// As [`Kernel::fold_in_place`], once in a transaction. It then drops the buffered rows.
    pub fn fold_in_place(&mut self, rows: &KeyedRows) -> Result<ArrayRef> {
        if rows.keys.is_empty() {
            return Ok(new_empty_array(&self.call.result_type));
        }
        loop {
            let (kernel, context) = self.kernel_with_context(no_frames());
            let results = kernel.fold_in_place(context, rows);
            if !kernel.is_too_narrow(context) {
                self.clear();
                return self.finished(results);
            }
            kernel.key_states().into_iter().for_each(|states| states.roll_back());
            self.take_wider(no_frames());
        }
    }

    /// Says which keys the buffered partitions have.
    pub fn resume(&mut self, partitions: &[Resumed]) {
        partitions.clone_into(&mut self.resumed);
    }

    /// Drops all rows, and keeps what it carries by key.
    pub fn clear(&mut self) {
        self.inputs.clear();
        self.kernel.renumber(&[]);
        self.resumed = Vec::new();
    }

    pub fn widenings(&self) -> u8 {
        self.widenings
    }

    /// Widens the kernel until it has been so many times, since states of two types can't mix.
    pub fn widen_to(&mut self, widenings: u8) -> Result<()> {
        while self.widenings < widenings.min(MAX_WIDENINGS) && self.take_wider(no_frames()) {}
        if self.widenings == widenings {
            Ok(())
        } else {
            Err(damaged("a state has an unknown type"))
        }
    }

    /// As [`Kernel::key_states`].
    pub fn key_states(&mut self) -> Vec<&mut dyn KeyStates> {
        self.kernel.key_states()
    }

    /// Ends a transaction, before its [`Self::key_states`] are committed or rolled back.
    pub fn choose_kernel(&mut self, is_committed: bool) {
        if let Some(narrower) = self.narrower.take().filter(|_| !is_committed) {
            (self.kernel, self.widenings) = narrower;
        }
        self.clear();
        // Only what is saved may decide when it widens, and the carried states have their own bounds.
        self.kernel.forget_magnitudes();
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

    pub fn first_undecided(&self, frames: Frames, rows: Range<usize>) -> usize {
        self.kernel.first_undecided(self.context(frames), rows)
    }

    pub fn first_needed(&self, frames: Frames, row: usize) -> usize {
        self.kernel.first_needed(self.context(frames), row)
    }

    /// Evicts the rows before `history.end`, except those of `history` that the kernel retains.
    /// Returns the ranges of the rows that remain.
    pub fn evict(&mut self, frames: Frames, history: Range<usize>) -> Result<Vec<Range<usize>>> {
        let mut kept = self.carry_over(frames, history.clone());
        kept.push(history.end..frames.boundaries.len());
        self.kernel.renumber(&kept);
        self.inputs.keep(&kept)?;
        Ok(kept)
    }

    /// Has the kernel carry what it needs of an open partition's first rows. Returns those of them
    /// that it retains.
    pub fn carry_over(&mut self, frames: Frames, history: Range<usize>) -> Vec<Range<usize>> {
        self.until_wide_enough(frames, |kernel, context| {
            kernel.summarize(context, history.clone())
        });
        let (kernel, context) = self.kernel_with_context(frames);
        kernel.evict(context, history)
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

/// For a kernel that finds its frames by the rows' keys.
fn no_frames() -> Frames<'static> {
    static BOUNDARIES: LazyLock<Boundaries> = LazyLock::new(Boundaries::default);
    static RANGES: LazyLock<Listed> = LazyLock::new(|| Listed::new(Vec::new(), Vec::new()));
    Frames::of_ranges(&BOUNDARIES, &RANGES)
}
