//! Aggregates that need all of a frame's values.

pub mod distinct;
pub mod fractions;
mod joined;
mod listing;
pub mod lists;
pub mod mode;
pub mod ordinals;
pub mod quantile;
mod times;
