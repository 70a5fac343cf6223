//! Aggregating each frame on its own costs the frame's width for every row. These kernels fold a
//! monoid (an associative operation with an identity) over many frames, at a cost per frame that
//! doesn't grow with the width.
//!
//! Frames that move forward use prefix sums, or a suffix scan joined to a prefix scan;
//! `ForwardFolder` dispatches among the variants. Frames in any order use a disjoint sparse table
//! or a segment tree.
//!
//! Nothing is subtracted unless the operation has an exact inverse, so a NaN or a huge value
//! outside a frame can't affect its result.

mod disjoint_table;
mod forward;
#[cfg(test)]
mod naive;
mod operation;
mod ops;
mod out_of_line;
mod pivots;
mod scan;
mod segment_tree;
mod shifts;
mod stripes;

pub use disjoint_table::DisjointSparseTable;
pub use forward::ForwardFolder;
pub use operation::{Fold, FoldInput};
pub use ops::{Greatest, GreatestFloat, Lane, Or, Xor};
pub use out_of_line::OutOfLine;
pub use segment_tree::LazySegmentTree;
pub use stripes::{Four, interleave, slide_group, unstripe};
