//! Aggregates of moments.

pub mod bivariate;
pub mod fold;
pub mod loader;
pub mod real;
pub mod scaled;
pub mod skew_kurtosis;
pub mod sliding;
pub mod variance;
pub mod weighted_avg;
