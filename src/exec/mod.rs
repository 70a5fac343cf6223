//! The three ways in: kernels over sorted rows, one batch in any order, and a stream.

mod batch;
mod frame_ranges;
mod grouped;
mod plan;
mod queue;
mod sorted;
mod sorted_rows;
mod stream;

pub use frame_ranges::FrameRanges;
pub use plan::Plan;
pub use sorted_rows::SortedRows;
pub use stream::{InputOrder, Stream};
