//! Fast paths for windows whose frame is the whole partition, such as
//! `sum(x) OVER (PARTITION BY k)`.
//!
//! Every row of a partition gets the same result, so a sort and per-row frames are mostly wasted
//! work. A fold can run as a grouped aggregation, and a quantile needs only a selection. This
//! module decides which shortcut applies. It also tells the streaming and spilling code which
//! windows must wait for the end of a partition, or hold all of one in memory.

mod count;
mod mirror;
mod partition_size;
mod selection;

use arrow_schema::DataType;
pub use mirror::mirrored;
pub use partition_size::NeedsPartitionSize;

use crate::eval::{Evaluation, FoldKernel, Form, Inputs, Kernel, conditions};
use crate::spec::catalog::{Family, Ranking, RunCount};
use crate::spec::{CheckedBound, CheckedCall, CheckedWindow, Options, RankTies, Result};

/// The cheapest way to evaluate a whole-partition window.
#[derive(Clone, Copy, PartialEq)]
pub enum Shortcut {
    /// A grouped aggregation of the rows in any order, without moving them.
    Fold,
    /// A grouped aggregation that needs each partition's rows in the window's order.
    OrderedFold,
    /// A grouped aggregation of the first occurrence of each distinct value.
    DistinctFold,
    /// Selection of an order statistic. A partition's rows must be contiguous, but needn't be
    /// sorted.
    Selection,
}

impl Shortcut {
    pub fn is_fold(self) -> bool {
        match self {
            Self::Fold | Self::OrderedFold | Self::DistinctFold => true,
            Self::Selection => false,
        }
    }
}

pub fn shortcut(window: &CheckedWindow) -> Option<Shortcut> {
    let call = &window.call;
    // The shortcut kernels support none of these modifiers.
    let is_plain = call.min_count == 0 && call.order_by.is_empty();
    if !is_plain || !window.frame.covers_partition() {
        return None;
    }
    let Some(family) = call.family() else { return Some(Shortcut::OrderedFold) };
    match family {
        // Equal intervals, such as 1 month and 30 days, can give different sums.
        Family::Sum(_)
            if call.distinct && matches!(call.args[0].data_type, DataType::Interval(_)) =>
        {
            None
        }
        Family::Count | Family::Sum(_) if call.distinct => {
            call.args[0].index().map(|_| Shortcut::DistinctFold)
        }
        Family::Count
        | Family::CountIf
        | Family::Sum(_)
        | Family::Extreme(_)
        | Family::Bitwise(_)
        | Family::Spread(_)
        | Family::Bivariate(_)
        | Family::Regression(_)
        | Family::HigherMoment(_)
        | Family::Product
        | Family::GeometricMean
        | Family::CompensatedSum(_)
        | Family::WeightedAvg => Some(Shortcut::Fold),
        Family::ExtremeBy(_) | Family::LinearAvg | Family::MaxDrawdown | Family::EwmSum => {
            Some(Shortcut::OrderedFold)
        }
        Family::Quantile(member) => selection::takes(member, call).then_some(Shortcut::Selection),
        Family::Ranking(_)
        | Family::Shift(_)
        | Family::Nth(_)
        | Family::Mode
        | Family::List
        | Family::Concat
        | Family::Mad
        | Family::Ewm(_)
        | Family::Fill
        | Family::Change(_)
        | Family::Ratio(_)
        | Family::Run(_)
        | Family::RowsSince(_)
        | Family::TopValues(_)
        | Family::TimeWeightedAvg
        | Family::Entropy
        | Family::Histogram => None,
    }
}

/// Whether no row of a partition has its result before the last one has arrived.
pub fn waits_for_partition_end(window: &CheckedWindow) -> bool {
    let call = &window.call;
    // Without an order, all of a partition's rows are peers.
    let waits_for_all_peers =
        call.uses_peers() && call.ties != RankTies::Min && window.keys.order.is_empty();
    NeedsPartitionSize::of(call).is_some()
        || waits_for_all_peers
        || call.measures_own_key()
        || (call.uses_frame() && window.frame.end == CheckedBound::Unbounded)
}

/// Whether it needs all of a frame's values, which no state of a fixed size can stand for.
pub(super) fn is_holistic(call: &CheckedCall) -> bool {
    call.distinct
        || !call.order_by.is_empty()
        || matches!(
            call.family(),
            Some(
                Family::Quantile(_)
                    | Family::Mode
                    | Family::Mad
                    | Family::List
                    | Family::Concat
                    | Family::TopValues(_)
                    | Family::Entropy
                    | Family::Histogram
            )
        )
}

/// Whether the window may need a whole partition in memory, even if that is sorted on disk.
pub fn holds_whole_partition(window: &CheckedWindow) -> bool {
    let call = &window.call;
    if call.measures_own_key() {
        return true;
    }
    if let Some(mirrored) = mirrored(window) {
        return holds_whole_partition(&mirrored);
    }
    let has_column_offset = window.frame.start.offset().is_some_and(|it| it.index().is_some());
    call.uses_frame()
        && !shortcut(window).is_some_and(Shortcut::is_fold)
        && (window.frame.end == CheckedBound::Unbounded
            || has_column_offset
            || (is_holistic(call) && window.frame.start == CheckedBound::Unbounded))
}

/// The kernel that selects a window's quantile, if that is its shortcut.
pub(super) fn selection(window: &CheckedWindow, options: &Options) -> Result<Option<Evaluation>> {
    if shortcut(window) != Some(Shortcut::Selection) {
        return Ok(None);
    }
    let call = &window.call;
    let mut inputs = Inputs::new(call);
    let kernel = selection::kernel(call, &mut inputs)?;
    Ok(Some(Evaluation::new(call, options, inputs, kernel)))
}

/// A function that counts rows as a fold, because its regular kernel needs each frame's rows to be
/// contiguous.
pub(super) fn count_as_fold(call: &CheckedCall, options: &Options) -> Option<Evaluation> {
    let mut inputs = Inputs::new(call);
    match call.family()? {
        Family::Count | Family::Ranking(Ranking::RowNumber) => {
            call.args.iter().for_each(|arg| inputs.require(arg, Form::Presence));
        }
        Family::CountIf | Family::Run(RunCount::TrueEvents) => {
            inputs.require_where(&call.args[0], conditions::is_true);
        }
        _ => return None,
    }
    let kernel: Box<dyn Kernel> = FoldKernel::boxed(count::PartitionCount, options);
    Some(Evaluation::new(call, options, inputs, kernel))
}
