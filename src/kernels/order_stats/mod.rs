//! Finds the k-th smallest value of a frame without sorting each frame.

pub mod counted_set;
pub mod prefix_counts;
pub mod rank_set;
pub mod select;
pub mod sorted_chunks;
pub mod sorted_lanes;
pub mod two_heaps;
pub mod wavelet;
