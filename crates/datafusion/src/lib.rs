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
//! Each of DataFusion's window nodes becomes a `WindrowExec`, which groups and sorts its rows
//! itself. A call that windrow can't take stays on DataFusion's operator, with a [`refusal()`].
//! [`WindrowConfig`] holds the settings. An engine that makes physical plans itself has
//! [`WindrowExecBuilder`], and one that sends them elsewhere has `WindrowCodec`.
#![deny(missing_docs)]
#![forbid(unsafe_code)]

// Each module uses only those listed after it.
#[cfg(feature = "proto")]
mod proto;

mod builder;

mod rules;

mod nodes;

mod run;

mod translate;

mod config;

pub use builder::{WindowCall, WindrowExecBuilder};
pub use config::WindrowConfig;
pub use nodes::refusal;
#[cfg(feature = "proto")]
pub use proto::WindrowCodec;
pub use rules::WithWindrow;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/datafusion.md")]
struct Manual;
