//! Runs windrow on a case, and panics if it is wrong.

mod any_order;
mod batches;
mod budgets;
mod expressions;
mod joins;
mod judge;
mod kernels;
mod live;
mod long_input;
mod misuse;
mod ranges;
mod same_bits;
mod sample;
mod sql;
mod strategies;
mod streams;
mod top_n;
mod window_judge;

pub use any_order::{any_order, is_arranged, many_batches, same_bits_in_any_batches};
pub use batches::{batch_level, matrix};
pub use budgets::{Flow, long_partition, tiny_budget};
pub use expressions::{
    Reached, expression_misuse, expression_values, expressions, live_expressions, text_round_trip,
};
pub use joins::{join, join_in_time_order, join_under_budget};
pub use kernels::kernel_level;
pub use live::{LiveCoverage, damaged_states, live};
pub use long_input::long_input;
pub use misuse::misuse;
pub use ranges::caller_made_ranges;
pub use same_bits::{digest, same_bits};
pub use sql::sql;
pub use strategies::{strategy, strategy_on_long_input};
pub use streams::{grouped_stream, sorted_stream};
pub use top_n::top_n;

use crate::Case;

/// The batch and kernel levels give the oracle's answers.
pub fn against_oracle(case: &Case) {
    batch_level(case);
    kernel_level(case);
    caller_made_ranges(case);
}

/// Streams, budgets, thread counts and instruction sets change no answer.
pub fn equivalence(case: &Case) {
    sorted_stream(case);
    grouped_stream(case);
    same_bits(case);
    tiny_budget(case, Flow::ALL[case.seed as usize % Flow::ALL.len()]);
}

/// Rows in any order and in many batches give the oracle's answers, and always the same bits.
pub fn unsorted(case: &Case) {
    any_order(case);
    same_bits_in_any_batches(case);
    top_n(case);
    tiny_budget(case, [Flow::Unsorted, Flow::AnyOutputOrder][case.seed as usize % 2]);
}
