//! Runs DataFusion's window functions on windrow.
//!
//! ```
//! use datafusion::execution::SessionStateBuilder;
//! use datafusion::prelude::SessionContext;
//! use windrow_datafusion::WithWindrow;
//!
//! # #[tokio::main]
//! # async fn main() -> datafusion::error::Result<()> {
//! let state = SessionStateBuilder::new().with_default_features().with_windrow().build();
//! let session = SessionContext::new_with_state(state);
//!
//! let sql = "EXPLAIN SELECT sum(x) OVER (ORDER BY x) FROM (VALUES (1), (2)) AS t(x)";
//! assert!(session.sql(sql).await?.to_string().await?.contains("WindrowExec"));
//! # Ok(())
//! # }
//! ```
//!
//! DataFusion plans and optimizes as it always does. Then each of its window nodes is swapped for
//! a `WindrowExec` with the same schema and properties, or is kept with a [`refusal`].
#![deny(missing_docs)]
#![forbid(unsafe_code)]

mod call;
mod exec;
mod over;
mod parts;
mod planner;
mod program;
mod stock;
mod stream;
mod written;

pub use exec::refusal;
pub use planner::WithWindrow;

/// What windrow-ballista needs to send a node to another process. Not part of the API.
#[doc(hidden)]
pub mod __transport {
    pub use crate::parts::Parts;
    pub use crate::written::Modifiers;
}
