//! The naive evaluator and the case generator that windrow's tests and fuzzers share.
//!
//! | Folder | Job |
//! |---|---|
//! | `model` | Values, tables and queries, and their translation to and from Arrow and windrow |
//! | `naive` | The oracle: each row's result from the SQL definitions, in exact arithmetic |
//! | `generate` | Cases from arbitrary bytes |
//! | `check` | Runs windrow on a case, and panics if it is wrong |
//!
//! The oracle borrows windrow's plain enums and options to name things, and none of its logic.
//!
//! A case is a table, up to three windows and their options. Its arrays come sliced, with junk under
//! their nulls, as dictionaries and as runs. Most cases shrink the blocks, so that few rows cross
//! many edges, and some force a strategy or a weak hash.
//!
//! The oracle predicts values, result types and errors. It sees every row of a short table, and of a
//! long one a sample around the edges of tasks, blocks and partitions. Every row is also compared
//! between runs: shuffled against sorted, and one batch against a stream. Where two runs disagree,
//! the oracle must accept both. Floats must be within the bounds of docs/limits.md.
//!
//! In an expression, it takes each operator's result type from the plan, and requires that the exact
//! result fits. A result that is known only within a bound is checked, but no other node reads it.
//! Ordered dictionaries are only checked for panics there.

#![forbid(unsafe_code)]

pub mod check;
mod generate;
mod model;
mod naive;
mod seeds;

pub use arbitrary;
pub use generate::{Arriving, ExpressionCase, ExpressionMisuse, JoinCase};
pub use generate::{Case, Family, Misuse, Size, SqlText, Threshold, Unsorted};
pub use model::Fingerprint;
pub use seeds::{for_arbitrary, for_fitting_seeds, for_seeds};
