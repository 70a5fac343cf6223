//! Order statistics: functions that ask for a row's rank in its sorted frame, or for the row at a
//! given rank. These are `mad`, and the ranking and navigation functions with an ORDER BY of their
//! own. Quantile lists use the same kernel, and DISTINCT quantiles and ordered modes the same
//! sorted frames.
//!
//! That order differs from the window's, and sorting each frame would be too slow. So each function
//! is an [`OrderStatistic`](statistic::OrderStatistic), written against the rank and select queries
//! of `SortedFrame`, and one kernel picks the data structure that suits how the frames move.

pub mod call_order;
pub mod distinct_values;
pub mod mad;
pub mod ordered_mode;
pub mod picks;
pub mod places;
mod sorted_frame;
pub mod statistic;

pub use sorted_frame::SortedFrame;
