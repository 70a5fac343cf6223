//! time_weighted_avg: the mean of a step function of the order key.
//!
//! Each value holds until the next one's key (last observation carried forward). A fold gives the
//! area from a frame's first value to its last, and the two ends are added for each row:
//!
//! ```text
//!        x-------:----x------x----:--x        x a value
//!                |lead| fold |tail|           : a bound of a RANGE frame
//! ```
//!
//! `timeline` measures distances between keys and bounds, and `area` has the aggregate.

mod area;
mod timeline;

pub use area::kernel;
