//! Vectorized SQL window functions on Apache Arrow.
mod spec;
#[cfg(feature = "sql")]
pub mod sql;
pub use spec::*;
