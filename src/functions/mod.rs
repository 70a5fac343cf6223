//! Maps a checked window function call to the kernel that evaluates it.
//!
//! SQL has many window functions, but they share a few algorithms, so they are grouped into
//! families. A family declares the input columns that it reads and picks a kernel for their types.
//! `eval` then runs that kernel over the frames.
//!
//! The families are:
//!
//! - `ranking`: row numbers and ranks, from partition and peer group boundaries alone.
//! - `navigation`: the value of another row, such as `lag` or `first_value`.
//! - `aggregate`: aggregates with a fixed-size state, most of them monoid folds.
//! - `holistic`: aggregates that need all of a frame's values, such as `median`.
//! - `order_stats`: rank and select queries on a frame that is sorted by the call's own order.
//! - `series`: time-series functions, such as `diff` and `fill`.
//!
//! `whole_partition` has faster paths for frames that cover their partition, and `fused` for the
//! commonest windows over floats. `estimate` bounds the memory that a kernel uses, and `keyed` says what
//! a window needs of a state for each key.

mod aggregate;
mod estimate;
mod fused;
mod holistic;
pub mod keyed;
mod navigation;
mod order_stats;
mod ranking;
mod series;
mod whole_partition;

pub use aggregate::custom::Aggregate;
use aggregate::min_max::{self, best_row, lanewise, rows_since};
use aggregate::moments::{bivariate, skew_kurtosis, variance, weighted_avg};
use aggregate::sum::{intervals, sum_avg};
use aggregate::{count, custom, ewm, linear_avg, max_drawdown, product, time_weighted};
use arrow_schema::DataType;
pub use estimate::{Cardinality, KernelEstimate, VARYING_VALUE_BYTES};
pub use fused::FusedArray;
use holistic::{distinct, entropy, fractions, histogram, lists, mode, quantile, top_values};
use navigation::{offset, value};
use order_stats::{mad, ordered_mode, picks, places};
use series::{change, fill, ratio, runs};
pub use whole_partition::{
    NeedsPartitionSize, Shortcut, holds_whole_partition, mirrored, shortcut,
    waits_for_partition_end,
};

use crate::eval::{Amended, Evaluation, Inputs, Kernel, MinCount, conditions};
use crate::spec::catalog::Family;
use crate::spec::{Callee, CheckedCall, CheckedFrame, CheckedWindow, Options, Result};

/// Builds the evaluation of a window's call, for rows sorted in the window's order.
pub fn for_window(window: &CheckedWindow, options: &Options) -> Result<Evaluation> {
    whole_partition::selection(window, options)?
        .map_or_else(|| evaluation(&window.call, Some(&window.frame), options), Ok)
}

/// Builds the evaluation of a call whose [`Shortcut`] is a fold, for [`Evaluation::reduce`].
pub fn for_reduction(call: &CheckedCall, options: &Options) -> Result<Evaluation> {
    whole_partition::count_as_fold(call, options)
        .map_or_else(|| evaluation(call, None, options), Ok)
}

/// Builds the general evaluation of a call, which works for any frames. `frame` is the clause that
/// they come from, if there is one.
pub fn evaluation(
    call: &CheckedCall,
    frame: Option<&CheckedFrame>,
    options: &Options,
) -> Result<Evaluation> {
    let mut inputs = Inputs::new(call);
    let mut kernel = general_kernel(call, frame, options, &mut inputs)?;
    if let Some(fused) = frame.and_then(|frame| fused::kernel(call, frame, options, unfused_kernel))
    {
        inputs.defer_nans();
        kernel = fused;
    }
    Ok(Evaluation::new(call, options, inputs, kernel))
}

/// Builds an evaluation that is never fused. A fused kernel needs a result for each of its own rows,
/// which a window join lacks. It also gives way to the general kernel for good, which a restored live
/// state wouldn't know of.
pub fn unfused(window: &CheckedWindow, options: &Options) -> Result<Evaluation> {
    let mut inputs = Inputs::new(&window.call);
    let kernel = general_kernel(&window.call, Some(&window.frame), options, &mut inputs)?;
    Ok(Evaluation::new(&window.call, options, inputs, kernel))
}

/// Takes over from a fused kernel, whose inputs it declared.
fn unfused_kernel(call: &CheckedCall, options: &Options) -> Box<dyn Kernel> {
    general_kernel(call, None, options, &mut Inputs::new(call)).expect("it has been built before")
}

fn general_kernel(
    call: &CheckedCall,
    frame: Option<&CheckedFrame>,
    options: &Options,
    inputs: &mut Inputs,
) -> Result<Box<dyn Kernel>> {
    let kernel = family_kernel(call, frame, options, inputs)?;
    let has_min_count = call.min_count == 0 || inputs.defers_nans();
    Ok(if has_min_count { kernel } else { Amended::boxed(kernel, MinCount::default()) })
}

fn family_kernel(
    call: &CheckedCall,
    frame: Option<&CheckedFrame>,
    options: &Options,
    inputs: &mut Inputs,
) -> Result<Box<dyn Kernel>> {
    Ok(match &call.callee {
        Callee::Custom(aggregate) => custom::kernel(aggregate, call, options, inputs)?,
        Callee::BuiltIn(function) => match call.family().expect("a built-in has a family") {
            Family::Ranking(member) if !call.order_by.is_empty() => {
                places::kernel(member, *function, call, inputs)?
            }
            Family::Shift(direction) if !call.order_by.is_empty() => {
                picks::shift_kernel(direction, *function, call, inputs)?
            }
            Family::Nth(direction) if !call.order_by.is_empty() => {
                picks::nth_kernel(direction, *function, call, inputs)?
            }
            Family::Ranking(member) => ranking::kernel(member, *function, call, inputs)?,
            Family::Shift(direction) => offset::kernel(direction, *function, call, inputs)?,
            Family::Nth(direction) => value::kernel(direction, *function, call, inputs)?,
            Family::Fill => fill::kernel(call, inputs),
            Family::Change(member) => change::kernel(member, *function, call, inputs)?,
            Family::Ratio(member) => ratio::kernel(member, call, options, inputs),
            Family::Run(member) => runs::kernel(member, call, inputs),
            Family::CountIf => {
                inputs.require_where(&call.args[0], conditions::is_true);
                count::kernel(call, inputs)
            }
            Family::Count if call.distinct => distinct::count_kernel(call, inputs),
            Family::Count => count::kernel(call, inputs),
            Family::Sum(member) => match call.args[0].data_type {
                DataType::Interval(unit) => intervals::kernel(member, unit, call, options, inputs)?,
                _ if call.distinct => distinct::sum_kernel(member, call, options, inputs),
                _ => sum_avg::kernel(member, call, options, inputs),
            },
            Family::Extreme(extreme) => min_max::numbers::kernel(extreme, call, options, inputs),
            Family::ExtremeBy(extreme) => {
                best_row::kernel(extreme, &call.args[1], call, options, inputs)
            }
            Family::Bitwise(member) => lanewise::bitwise_kernel(member, call, options, inputs),
            Family::Spread(member) => variance::kernel(member, call, options, inputs),
            Family::Bivariate(member) => bivariate::kernel(member, call, options, inputs),
            Family::Regression(member) => {
                bivariate::regression_kernel(member, call, options, inputs)
            }
            Family::HigherMoment(member) => skew_kurtosis::kernel(member, call, options, inputs),
            Family::Product | Family::GeometricMean => product::kernel(call, options, inputs),
            Family::WeightedAvg => weighted_avg::kernel(call, options, inputs),
            Family::Ewm(member) => ewm::kernel(member, call, options, inputs),
            Family::Quantile(member) if fractions::is_needed(member, call) => {
                fractions::kernel(member, call, inputs)?
            }
            Family::Quantile(member) => quantile::kernel(member, call, inputs)?,
            Family::Mode if !call.order_by.is_empty() => ordered_mode::kernel(call, inputs),
            Family::Mode => mode::kernel(call, inputs),
            Family::List => lists::kernel(call, options, inputs),
            Family::Concat => lists::text_kernel(call, options, inputs),
            Family::Mad => mad::kernel(call, inputs),
            Family::RowsSince(extreme) => rows_since::kernel(extreme, call, options, inputs),
            Family::TopValues(extreme) => top_values::kernel(extreme, call, inputs)?,
            Family::LinearAvg => linear_avg::kernel(call, options, inputs),
            Family::MaxDrawdown => max_drawdown::kernel(call, options, inputs),
            Family::EwmSum => ewm::sum::kernel(call, options, inputs),
            Family::TimeWeightedAvg => time_weighted::kernel(call, frame, options, inputs)?,
            Family::Entropy => entropy::kernel(call, inputs),
            Family::Histogram => histogram::kernel(call, options, inputs),
            Family::CompensatedSum(member) => {
                sum_avg::compensated_kernel(member, call, options, inputs)
            }
        },
    })
}
