//! What an aggregate that is a monoid supplies, to be evaluated over frames or in place.

use std::ops::Range;

use super::carry::{Carry, CarryBounds};
use super::context::EvalContext;
use super::kernel::{FillBlock, Kernel, Output};
use crate::columns::output::Writer;
use crate::frames::BlockFrames;
use crate::kernels::fold::{Fold, FoldInput};
use crate::kernels::keyed::{KeyStates, TotalsShard};
use crate::kernels::run::Run;
use crate::spec::Result;

/// An aggregate that is a [`Fold`]: rows are loaded as values, folded into a state for each frame,
/// and the states written as results.
pub trait FoldAggregate: Send + Sync + Sized + 'static {
    type Value: Clone;
    type State: Clone + Send + Sync;

    /// Whether it has [`Self::anchored_stripes`].
    const HAS_ANCHORED_STRIPES: bool = false;
    /// Whether a hash aggregation is compiled for it. See [`Kernel::reduce`].
    const CAN_REDUCE: bool = true;

    fn fold(&self, context: EvalContext) -> impl Fold<Value = Self::Value, State = Self::State>;

    /// Loads the values from row `first` on, with the fold's identity value for null or filtered
    /// rows.
    fn load(&self, context: EvalContext, first: usize, out: &mut [Self::Value]);

    /// Writes a result for each state. `counts` are as [`Self::count_policy`] asks.
    fn write(
        &self,
        context: EvalContext,
        states: &[Self::State],
        counts: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()>;

    /// Writes the results of a block, which has a state for each row. An aggregate whose results
    /// depend on where its frames lie has this in place of [`Self::write`].
    #[inline(always)]
    fn write_block(
        &self,
        context: EvalContext,
        _frames: &mut BlockFrames,
        states: &[Self::State],
        counts: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        self.write(context, states, counts, writer)
    }

    fn count_policy(&self) -> CountPolicy {
        CountPolicy::Never
    }

    fn output<'a>(&self, context: EvalContext<'a>) -> Output<'a> {
        Output::values(context)
    }

    /// As [`Kernel::is_too_narrow`].
    fn is_too_narrow(&self, _context: EvalContext, _carried: CarryBounds) -> bool {
        false
    }

    /// As [`Kernel::forget_magnitudes`]. It undoes all that [`Self::is_too_narrow`] has seen.
    fn forget_magnitudes(&mut self) {}

    /// As [`Kernel::widened`]. The new kernel takes over `carry`.
    fn widened(&self, _: EvalContext, _carry: &Carry<Self::State>) -> Option<Box<dyn Kernel>> {
        None
    }

    /// The bit length of the largest value that it has loaded, if an overflow depends on that.
    fn magnitude_bits(&self) -> u32 {
        0
    }

    /// What [`Self::retain_rows`] keeps by key, besides those rows.
    fn key_states(&mut self) -> Option<&mut dyn KeyStates> {
        None
    }

    /// For a state that refers to rows by number, and so can't outlive them: the rows that a stream
    /// retains of the evicted `history`, instead of carrying its `total`. There is a total only if
    /// frames start unbounded.
    fn retain_rows(
        &mut self,
        _context: EvalContext,
        _history: Range<usize>,
        _total: Option<&Self::State>,
    ) -> Option<Vec<Range<usize>>> {
        None
    }

    /// Whether `later` makes the `earlier` rows irrelevant to every frame that contains both.
    fn forgets(&self, _context: EvalContext, _earlier: Range<usize>, _later: &Self::State) -> bool {
        false
    }

    /// Returns a per-task writer that folds and finalizes sliding frames in one loop.
    fn anchored_stripes<'a>(&'a self, _context: EvalContext<'a>) -> WriteStripes<'a, Self::State> {
        Box::new(|_, _, _| false)
    }

    /// An optional fast path for running frames in place: adds each row to its key's total, and writes its
    /// count and its result. It says whether it did. Such totals are never combined with another state.
    fn write_running(
        &self,
        _totals: &mut TotalsShard<Self::State>,
        _keys: &[u32],
        _values: &[Self::Value],
        _flags: &[u8],
        _counts: &mut [u64],
        _writer: &mut Writer,
    ) -> bool {
        false
    }

    /// An optional per-task fast path for running aggregates: frames that start at the partition's
    /// start, exclude nothing and move forward.
    fn running_task<'a>(
        &'a self,
        _context: EvalContext<'a>,
        _task: &Range<usize>,
        _total: RangeTotal<'a, Self::State>,
    ) -> Option<FillBlock<'a>> {
        None
    }
}

/// Folds a range of rows. A range that starts its partition includes the state carried from evicted
/// rows.
pub type RangeTotal<'a, S> = Box<dyn FnMut(Range<usize>) -> S + 'a>;

/// Writes the results of a run of sliding frames, whose length is a multiple of four. Returns false
/// if it can't, and the general path takes over.
///
/// If the frames are wide, it gets the fold of their core: the run's span, but for as many rows at
/// each end as there are frames.
pub type WriteStripes<'a, S> = Box<dyn FnMut(Run, Option<&S>, &mut Writer) -> bool + 'a>;

/// When an aggregate needs each frame's count of non-null, unfiltered rows along with its state.
#[derive(Clone, Copy, PartialEq)]
pub enum CountPolicy {
    Never,
    /// Only if a frame may have no values.
    ForNulls,
    Always,
}

impl CountPolicy {
    pub(super) fn needs_counts(self, context: EvalContext) -> bool {
        match self {
            Self::Never => false,
            Self::ForNulls => {
                context.inputs.mask.bitmap().is_some() || !context.frames.never_empty()
            }
            Self::Always => true,
        }
    }
}

#[inline(never)]
pub(super) fn input<'a, A: FoldAggregate>(
    aggregate: &'a A,
    context: EvalContext<'a>,
) -> FoldInput<'a, impl Fold<Value = A::Value, State = A::State>> {
    let load = move |first, out: &mut [A::Value]| aggregate.load(context, first, out);
    FoldInput { fold: aggregate.fold(context), load: Box::new(load) }
}
