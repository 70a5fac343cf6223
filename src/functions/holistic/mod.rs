//! Holistic aggregates, which have no fixed-size state: quantiles, mode, entropy, DISTINCT
//! aggregates, histograms, and list and string aggregation.
//!
//! Recomputing each frame would cost at least O(frame width) per row. So quantiles, mode and
//! DISTINCT keep a data structure that is updated as rows enter and leave a sliding frame, and use
//! an offline algorithm when frames move in no order. Lists are sized first, and then copied out.
//!
//! An *item* here is a row that passes FILTER and isn't skipped as null. Items are numbered
//! consecutively, and frame bounds index items rather than rows.

pub mod distinct;
pub mod entropy;
pub mod fractions;
pub mod histogram;
mod joined;
mod listing;
pub mod lists;
pub mod mode;
pub mod ordinals;
pub mod quantile;
mod times;
pub mod top_values;
