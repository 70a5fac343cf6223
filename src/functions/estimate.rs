//! An upper estimate of the memory that a window's kernel takes while it works.
//!
//! `tests/suite/estimates.rs` holds these figures against the allocator's own count.

use super::whole_partition::{Shortcut, shortcut};
use crate::columns::number::is_narrow;
use crate::frames::{FrameResolver, Motion};
use crate::runtime::schedule::Schedule;
use crate::spec::catalog::Family;
use crate::spec::{CheckedCall, CheckedWindow, Operand, Options};

/// What a value of no fixed width takes besides its text: a view, or an offset and a row number.
pub const VARYING_VALUE_BYTES: usize = 24;
/// A task that builds a structure over its frames has at least this many blocks.
const MIN_SPAN_BLOCKS: usize = 8;

/// Upper bounds on what is evaluated.
#[derive(Clone, Copy)]
pub struct Cardinality {
    pub rows: usize,
    pub partitions: usize,
    /// The distinct values of the call's first argument.
    pub values: usize,
    /// The sum of the largest offsets in the frame's offset columns.
    pub column_offsets: usize,
}

/// In bytes, without the text of the rows themselves.
#[derive(Clone, Copy, Default)]
pub struct KernelEstimate {
    /// Its arguments and frame offsets, in the form that the kernel reads.
    pub input_bytes_per_row: usize,
    pub result_bytes_per_row: usize,
    /// The state of one partition in a hash aggregation.
    pub fold_state_bytes: usize,
    state: StateEstimate,
    /// No frame holds more rows, but for what offsets from columns add.
    max_frame_rows: usize,
}

/// What a kernel builds besides its result.
#[derive(Clone, Copy, Default)]
struct StateEstimate {
    per_row: usize,
    /// For each row that the frames of a running task cover.
    per_span_row: usize,
    /// For each row of a running task itself.
    per_task_row: usize,
    /// For each distinct value in those frames.
    per_value: usize,
    per_partition: usize,
}

impl KernelEstimate {
    pub fn of(window: &CheckedWindow, options: &Options) -> Self {
        Self::with_shortcut(window, shortcut(window), options)
    }

    /// The same if it takes this shortcut, or none.
    pub fn with_shortcut(
        window: &CheckedWindow,
        shortcut: Option<Shortcut>,
        options: &Options,
    ) -> Self {
        // A plan has checked its frames, so there is a resolver.
        let Ok(resolver) = FrameResolver::new(&window.frame, options) else {
            return Self::default();
        };
        let call = &window.call;
        let width = |operand: &Operand| operand.data_type.primitive_width();
        let operands = call.operands().chain(window.frame.operands());
        let inputs: usize =
            operands.map(|it| width(it).unwrap_or(VARYING_VALUE_BYTES).max(8)).sum();
        let fractions =
            if call.has_fraction_list() { call.quantiles().map_or(1, |it| it.len()) } else { 1 };
        let result = call.result_type.primitive_width().unwrap_or(VARYING_VALUE_BYTES);
        let fold_state_bytes = fold_state_bytes(call);
        Self {
            input_bytes_per_row: inputs,
            result_bytes_per_row: fractions * result,
            fold_state_bytes,
            state: match shortcut {
                // The values that a selection copies, and each partition's answer twice.
                Some(Shortcut::Selection) => {
                    StateEstimate { per_row: 2, per_partition: 64, ..StateEstimate::default() }
                }
                Some(_) | None => {
                    StateEstimate::of(window, resolver.motion(), fold_state_bytes, fractions)
                }
            },
            max_frame_rows: match (resolver.motion(), resolver.reach()) {
                (Motion::Scattered, Some((back, forth))) => back.saturating_add(forth),
                (Motion::Scattered, None) | (Motion::Forward | Motion::Drifting, _) => {
                    resolver.widest()
                }
            },
        }
    }

    /// Whether [`Self::state_bytes`] depends on [`Cardinality::values`].
    pub fn counts_values(&self) -> bool {
        self.state.per_value > 0
    }

    pub fn state_bytes(&self, cardinality: Cardinality, schedule: Schedule) -> usize {
        let Cardinality { rows, partitions, values, column_offsets } = cardinality;
        let max_frame_rows = self.max_frame_rows.saturating_add(column_offsets);
        // A task has at least half as many rows as its span, which bounds both of these.
        let task_span =
            max_frame_rows.saturating_mul(3).saturating_add(MIN_SPAN_BLOCKS * schedule.block);
        let tasks =
            schedule.threads(usize::MAX).min(rows.div_ceil(MIN_SPAN_BLOCKS * schedule.block));
        let span_rows = (tasks * task_span.min(rows)).min(2 * rows);
        let StateEstimate { per_row, per_span_row, per_task_row, per_value, per_partition } =
            self.state;
        per_row * rows
            + per_span_row * span_rows
            + per_task_row * span_rows.min(rows)
            + per_value * span_rows.min(tasks.saturating_mul(values))
            + per_partition * partitions.min(rows)
    }
}

impl StateEstimate {
    fn of(
        window: &CheckedWindow,
        motion: Motion,
        fold_state_bytes: usize,
        fractions: usize,
    ) -> Self {
        let call = &window.call;
        let state = match call.family() {
            // Each row's frame, its item, and the items' ranks or first occurrences.
            Some(Family::List | Family::Concat) if call.distinct || !call.order_by.is_empty() => {
                Self { per_row: 96, ..Self::default() }
            }
            Some(Family::List | Family::Concat) => Self { per_row: 48, ..Self::default() },
            // As for a distinct list, and each value's list of occurrences.
            Some(Family::Histogram) => Self { per_row: 160, ..Self::default() },
            // As for a plain list, and a tournament tree that grows by doubling.
            Some(Family::TopValues(_)) => Self { per_row: 128, ..Self::default() },
            // Each row's anchors, and the items of a radix sort with their copy.
            Some(Family::Fill) if call.measures_own_key() => {
                return Self { per_row: 64, ..Self::default() };
            }
            // As for a distinct count, and a table of logarithms that grows by doubling.
            Some(Family::Entropy) => Self::counting(32, 64),
            // As for the plain mode, and the ranks of the call's own order.
            Some(Family::Mode) if !call.order_by.is_empty() => Self::counting(56, 128),
            // A row and a code for each item. A hash table entry, a count and a sum for each value.
            Some(Family::Count) if call.distinct => Self::counting(8, 64),
            Some(Family::Quantile(_)) if call.distinct => Self::counting(8, 128),
            _ if call.distinct => Self::counting(8, 256),
            Some(Family::Mode) => Self::counting(8, 128),
            // The items of a radix sort and their copy, and then the ranks both ways.
            _ if !call.order_by.is_empty() => Self::counting(44, 0),
            Some(Family::Quantile(_) | Family::Mad) => Self::counting(36, 0),
            Some(
                Family::Ranking(_)
                | Family::Shift(_)
                | Family::Nth(_)
                | Family::Count
                | Family::CountIf,
            ) => {
                return Self::default();
            }
            Some(Family::Fill | Family::Change(_) | Family::Run(_)) => {
                return Self { per_row: 8, ..Self::default() };
            }
            Some(
                Family::Extreme(_)
                | Family::ExtremeBy(_)
                | Family::Bitwise(_)
                | Family::Product
                | Family::Sum(_)
                | Family::Spread(_)
                | Family::WeightedAvg
                | Family::Ratio(_)
                | Family::Bivariate(_)
                | Family::Regression(_)
                | Family::HigherMoment(_)
                | Family::Ewm(_)
                | Family::RowsSince(_)
                | Family::LinearAvg
                | Family::MaxDrawdown
                | Family::EwmSum
                | Family::TimeWeightedAvg
                | Family::GeometricMean
                | Family::CompensatedSum(_),
            )
            | None => return Self::of_fold(motion, fold_state_bytes),
        };
        match motion {
            Motion::Forward => state,
            // Frames that may move back are listed.
            Motion::Drifting => Self { per_row: state.per_row + 8, ..state },
            // All of a task's frames are answered at once, from a sort of those frames.
            Motion::Scattered => {
                // DISTINCT quantiles are answered out of order, and then copied into order.
                let is_reordered =
                    call.distinct && matches!(call.family(), Some(Family::Quantile(_)));
                let per_answer = if is_reordered { 72 } else { 24 };
                Self {
                    per_row: state.per_row + 16,
                    per_task_row: 48 + per_answer * fractions,
                    ..state
                }
            }
        }
    }

    fn counting(per_span_row: usize, per_value: usize) -> Self {
        Self { per_span_row, per_value, ..Self::default() }
    }

    fn of_fold(motion: Motion, state_bytes: usize) -> Self {
        match motion {
            Motion::Forward | Motion::Drifting => Self::default(),
            // A sparse table has each row's value, two states, and a share of its levels.
            Motion::Scattered => {
                Self { per_row: 8, per_span_row: 4 * state_bytes, ..Self::default() }
            }
        }
    }
}

/// The size of a fold's state in its widest arithmetic.
fn fold_state_bytes(call: &CheckedCall) -> usize {
    let is_narrow = call.args.iter().all(|arg| is_narrow(&arg.data_type));
    match call.family() {
        Some(
            Family::Extreme(_)
            | Family::ExtremeBy(_)
            | Family::Bitwise(_)
            | Family::Product
            | Family::GeometricMean
            | Family::RowsSince(_),
        ) => 16,
        Some(Family::Sum(_) | Family::Ratio(_)) if is_narrow => 16,
        Some(Family::MaxDrawdown | Family::EwmSum | Family::TimeWeightedAvg) => 24,
        Some(Family::CompensatedSum(_)) if is_narrow => 32,
        Some(Family::Sum(_) | Family::Ratio(_) | Family::CompensatedSum(_)) => 64,
        Some(Family::Spread(_) | Family::WeightedAvg | Family::LinearAvg) | None => 64,
        Some(
            Family::Bivariate(_) | Family::Regression(_) | Family::HigherMoment(_) | Family::Ewm(_),
        ) => 144,
        Some(
            Family::Ranking(_)
            | Family::Shift(_)
            | Family::Nth(_)
            | Family::Count
            | Family::CountIf
            | Family::Fill
            | Family::Change(_)
            | Family::Run(_)
            | Family::List
            | Family::Concat
            | Family::Quantile(_)
            | Family::Mode
            | Family::Mad
            | Family::TopValues(_)
            | Family::Entropy
            | Family::Histogram,
        ) => 0,
    }
}
