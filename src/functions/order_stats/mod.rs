//! Order statistics: the functions that ask for a position among a frame's sorted rows, or for the
//! row at one. Each is an [`OrderStatistic`](statistic::OrderStatistic) under one kernel.

pub mod call_order;
pub mod mad;
pub mod picks;
pub mod places;
mod sorted_frame;
pub mod statistic;

pub use sorted_frame::SortedFrame;
