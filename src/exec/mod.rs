//! The three ways in: kernels over sorted rows, one batch in any order, and a stream.

mod account;
mod batch;
mod budget;
mod cost;
mod frame_ranges;
mod grouped;
mod one_batch;
mod output;
mod plan;
mod queue;
mod sorted;
mod sorted_rows;
mod sorted_stream;
mod spilled;
mod stand_ins;
mod stream;
mod top_n;
mod window_buffer;

pub use budget::{Budget, MemoryPool};
pub use frame_ranges::FrameRanges;
pub use plan::Plan;
pub use sorted_rows::SortedRows;
pub use stream::{InputOrder, Stream};
pub use top_n::TopN;
