//! Aggregates with a fixed-size state (distributive and algebraic aggregates): count, sum, min,
//! variance, user-defined aggregates and the like.
//!
//! Aggregating each frame from scratch would cost O(frame width) per row. So each aggregate is a
//! monoid, an associative `combine` with an identity, and `kernels::fold` shares partial results
//! between overlapping frames. The code here loads the values, defines the monoid and turns states
//! into results. Null and filtered rows load as the identity. `count` needs no fold: it follows
//! from the frame bounds and the validity bitmap.

pub mod count;
pub mod custom;
pub mod ewm;
pub mod linear_avg;
pub mod max_drawdown;
pub mod min_max;
pub mod moments;
pub mod product;
mod series_rows;
pub mod sum;
pub mod time_weighted;
