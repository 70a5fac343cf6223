//! Vectorized SQL window functions on Apache Arrow.
mod spec;
pub use spec::*;
