//! Medians, quantiles and ranks within a frame need its k-th smallest value, or the number of
//! values below a bound, and sorting each frame is too slow. The best structure depends on how the
//! frames move, and on whether all values can be ranked up front.
//!
//! - Narrow sliding frames: `sorted_lanes`.
//! - Sliding frames, values ranked up front: `rank_set` and `counted_set`.
//! - Sliding frames, values that arrive in a stream: `two_heaps` and `sorted_chunks`.
//! - Frames in any order: `wavelet`.
//! - One frame, such as a whole partition: `select`.

pub mod comparisons;
pub mod counted_set;
pub mod prefix_counts;
pub mod rank_set;
pub mod select;
pub mod sorted_chunks;
pub mod sorted_lanes;
pub mod two_heaps;
pub mod wavelet;
