//! Algorithms on slices and bitmaps. Nothing here knows of SQL or of Arrow's types.

pub mod bitmap;
pub mod bits;
mod expand;
pub mod fold;
pub mod memory;
pub mod merge;
pub mod pace;
pub mod point_tree;
pub mod radix;
pub mod rank_set;
pub mod read_ahead;
pub mod run;
pub mod simd;
pub mod slide;
pub mod two_heaps;
pub mod wavelet;
