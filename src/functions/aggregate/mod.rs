//! Aggregates whose state has a fixed size.

pub mod count;
pub mod custom;
pub mod ewm;
pub mod min_max;
pub mod moments;
pub mod product;
pub mod sum;
