//! Exponentially weighted statistics, with the meaning that pandas gives them.
//!
//! A frame's rows that pass the filter are the series. Any frame is a fold of [`span`]s, and the
//! usual one, which starts with its partition, has a loop of its own in [`running`].

mod aggregate;
mod clock;
mod half_life;
mod running;
mod span;
mod statistic;
mod weighted;

pub use aggregate::kernel;
