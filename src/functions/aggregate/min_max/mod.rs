//! Extremes and bitwise aggregates.

pub mod best_row;
pub mod lanewise;
pub mod numbers;
