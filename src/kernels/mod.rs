//! Algorithms on slices and bitmaps. Nothing here knows of SQL or of Arrow's types.

pub mod bitmap;
pub mod distinct_totals;
pub mod first_occurrences;
pub mod fold;
pub mod mo;
pub mod order_stats;
pub mod point_tree;
pub mod run;
pub mod sides;
pub mod slide;
pub mod sort;
pub mod strategy;
pub mod tallies;
