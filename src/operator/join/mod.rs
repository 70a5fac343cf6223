//! The operators of a window join. The left table is pushed through them, and they read the right one
//! themselves.
//!
//! ```text
//! push ──> WHERE, keys ──> HashJoin or MergeJoin ──> ... ──> the plan around them ──> next_batch
//!                                  ^                  one for each
//! a right table ──> keys, arguments and nested windows        table
//! ```

mod columns;
mod hash_join;
mod merge_join;
mod pipeline;

pub use pipeline::JoinSettings;
#[cfg(feature = "sql")]
pub(crate) use pipeline::RightInput;
