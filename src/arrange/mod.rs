//! Brings rows in any order into a window's, and results back. It does only what the window needs.

mod arranger;
mod packing;
mod permutation;
mod presorted;
mod radix_partition;
mod repair;
mod sort;
mod table;
mod top_n;

pub use arranger::{Arrangement, Arranger};
pub use permutation::{Permutation, broadcast};
pub use table::Table;
pub use top_n::{Candidates, Wanted};
