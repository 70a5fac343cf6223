//! Partition starts, peer group starts and validity each take one bit per row, and kernels ask two
//! things of them: how many marked rows precede this row (rank), and where the k-th marked row is
//! (select). Those give a row's partition or peer group, a frame's count of values, and the offsets
//! of IGNORE NULLS, without a scan.
//!
//! `Bits` is the plain bit vector, `Bitmap` adds a rank index, and `Mask` stores no bitmap while
//! every row is selected. `expand` answers a whole block of queries at once.

pub mod bits;
mod expand;
mod mask;
mod rank_select;

pub use mask::Mask;
pub use rank_select::Bitmap;
