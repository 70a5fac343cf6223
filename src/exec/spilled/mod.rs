//! Evaluates a group that has outgrown the budget.
//!
//! Its rows are written once, in input order: the columns that only pass through in one run, and
//! those that windows read in another. Each set of keys then gets its results, with their row
//! numbers, and the output merges those by row number beside the input.

mod group;
mod large_partition;
mod stage;

pub use group::SpilledGroup;
