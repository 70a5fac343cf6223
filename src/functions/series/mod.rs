//! Functions that set a row against its neighbors, or against its frame.

pub mod change;
pub mod fill;
mod line;
pub mod ratio;
pub mod runs;
