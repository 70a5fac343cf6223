//! sum and avg.

pub mod intervals;
pub mod result;
pub mod sum_avg;
pub mod totals;
