//! min, max, min_by, max_by, and the boolean and bitwise aggregates.
//!
//! They apply to many types, and a kernel for each type and direction would be a lot of code. So
//! numbers are mapped to an order-preserving encoding that fits a SIMD lane, and min is max with
//! the bits flipped (`numbers`, `lanewise`). For other types, and for min_by and max_by, the fold
//! finds the winning row number and the value is gathered afterwards (`best_row`). The
//! same fold serves `rows_since`.

pub mod best_row;
pub mod lanewise;
pub mod numbers;
pub mod rows_since;
