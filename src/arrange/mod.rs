//! Brings rows in any order into a window's, and results back. It does only what the window needs.

mod arranger;
mod entries;
mod hash_ids;
mod ids;
mod key_column;
mod packing;
mod permutation;
mod presorted;
mod radix_partition;
mod repair;
mod slots;
mod sort;
mod table;
mod text_ranks;
mod top_n;

pub use arranger::{Arrangement, Arranger};
pub use ids::Ids;
pub use permutation::{Permutation, broadcast};
pub use table::Table;
pub use top_n::{Candidates, Wanted};
