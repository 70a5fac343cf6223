//! Aggregates computed from statistical moments: variance, skewness, kurtosis, covariance,
//! correlation, regression and the weighted average.
//!
//! Raw sums of powers suffer catastrophic cancellation when the data is far from zero, and so does
//! subtracting rows as they leave a frame. So the central moments are computed from sums of
//! deviations from an anchor near the data (the shifted-data algorithm), and states are only ever
//! merged. Kernels start in Float64, and restart in a wider arithmetic if `loader` meets a value
//! that could overflow, underflow or lose digits.

pub mod bivariate;
pub mod fold;
pub mod loader;
pub mod real;
pub mod scaled;
pub mod skew_kurtosis;
pub mod sliding;
pub mod variance;
pub mod weighted_avg;
