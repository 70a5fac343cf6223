//! Aggregates whose state has a fixed size.

pub mod bivariate;
pub mod count;
pub mod custom;
pub mod exponential;
pub mod extremes;
pub mod intervals;
pub mod lanewise;
mod loader;
pub mod min_max;
mod moments;
pub mod product;
mod real;
mod scaled;
pub mod shape;
mod sliding_moments;
pub mod spread;
pub mod sum;
pub mod sum_result;
pub mod totals;
pub mod weighted_avg;
