//! Runs windrow on a case, and panics if it is wrong.

mod batches;
mod judge;
mod kernels;
mod misuse;
mod sql;
mod streams;

pub use batches::{batch_level, same_bits};
pub use kernels::{caller_made_ranges, kernel_level};
pub use misuse::misuse;
pub use sql::sql;
pub use streams::{grouped_stream, sorted_stream};

use crate::Case;

/// The batch and kernel levels give the oracle's answers.
pub fn against_oracle(case: &Case) {
    batch_level(case);
    kernel_level(case);
    caller_made_ranges(case);
}

/// Streams, thread counts and instruction sets change no answer.
pub fn equivalence(case: &Case) {
    sorted_stream(case);
    grouped_stream(case);
    same_bits(case);
}
