//! Exponentially weighted moving (EWM) mean, variance, standard deviation, covariance and
//! correlation, with pandas' semantics.
//!
//! The series is the rows of the frame that pass the filter. The textbook recurrence is sequential
//! and can't drop old rows, so [`span`] restates it as a monoid, which works for any frame and in
//! parallel. The usual frame, which starts at the partition's first row, has a faster loop in
//! [`running`]. The mean of one series without gaps has a vectorized one, in [`gapless`] and
//! [`steady`]. The weighted [`sum`] needs no moments, and has a small monoid of its own.

mod aggregate;
mod clock;
mod gapless;
mod half_life;
mod running;
mod span;
mod statistic;
mod steady;
pub mod sum;
mod weighted;

pub use aggregate::kernel;
pub use gapless::GaplessMean;
