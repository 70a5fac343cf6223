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
