//! Puts unsorted rows into a window's order, and results back into the input's.

mod deal;
mod packing;
mod permutation;
mod slots;
mod sort;
mod text_codes;

pub use permutation::Permutation;
pub use sort::{Key, sort};
