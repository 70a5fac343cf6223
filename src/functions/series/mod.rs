//! Time-series functions, which compare a row with its neighbors or with an aggregate of its frame:
//! differences, ratios, gap filling, sessionization and streaks.
//!
//! In standard SQL each takes an expression around a window function, or nested windows. Here each
//! is one call. `change` builds on the `lag` kernel and `ratio` on the sum and max kernels, while
//! `fill` and `runs` use rank and select on a bitmap.

mod anchors;
pub mod change;
pub mod fill;
mod line;
pub mod ratio;
pub mod runs;
