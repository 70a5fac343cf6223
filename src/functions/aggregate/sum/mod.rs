//! sum and avg of numbers, times and intervals.
//!
//! Integer and decimal sums must be exact, and must overflow only if a frame's true sum does, yet
//! wide accumulators are slow. So `sum_avg` starts with the fastest accumulator in `totals` and
//! widens it when the data requires. `result` applies the dialect's rules for overflow and
//! rounding. `intervals` sums months, days and time separately, and `compensated` has the
//! accumulator of fsum.

mod compensated;
pub mod intervals;
pub mod result;
pub mod sum_avg;
pub mod totals;
