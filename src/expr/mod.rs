//! Expressions: from an [`Expr`](crate::Expr) to typed steps, and from those to columns.
//!
//! Window kernels see only columns, so whatever stands around or inside a window is computed by a
//! projection before or after them.
//!
//! ```text
//!        lower, with typing/              compile               run, with kernels/
//! Expr ───────────────────────> Graph ──────────────> Program ──────────────────────> columns
//! ```
//!
//! A [`Graph`] has one node for each distinct subexpression, with its casts made explicit and its
//! constants folded. Take `(x - avg(x) OVER w) / 2` and `max(x - avg(x) OVER w) OVER w` on integers:
//!
//! ```text
//! 0  x                  3  node 2 - node 1
//! 1  avg(node 0)        4  node 3 / 2.0
//! 2  node 0 as Float64  5  max(node 3)
//! ```
//!
//! A [`Program`] runs some of the nodes over a block of rows at a time, so that only its results
//! leave the cache.

mod categories;
mod failures;
mod graph;
mod kernels;
mod lower;
mod program;
mod typing;

pub use categories::CategoryOrders;
pub use graph::{Graph, NodeId, NodeKind};
pub use program::Program;
