//! Bitmaps with rank and select, which map between row numbers and counts of marked rows.

pub mod bits;
mod expand;
mod mask;
mod rank_select;

pub use mask::Mask;
pub use rank_select::Bitmap;
