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
//! [`WindrowConfig`] holds the settings.
#![deny(missing_docs)]
#![forbid(unsafe_code)]

// Each module uses only those listed after it.
mod parts;

mod rules;

mod nodes;

mod run;

mod translate;

mod config;

pub use config::WindrowConfig;
pub use nodes::refusal;
pub use rules::WithWindrow;

/// What windrow-ballista needs to send a node to another process. Not part of the API.
#[doc(hidden)]
pub mod __transport {
    pub use crate::nodes::Role;
    pub use crate::parts::Parts;
    pub use crate::translate::Modifiers;
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/datafusion.md")]
struct Manual;
