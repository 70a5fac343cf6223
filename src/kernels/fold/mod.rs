//! Folds an associative operation over many frames, at a cost that doesn't grow with their width.
//!
//! Only a frame's own values touch its result, unless the operation has an exact inverse.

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
pub use stripes::{Four, interleave, slide, unstripe};
