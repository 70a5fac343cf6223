//! Rows on disk, and the ways to deal and sort more of them than fit in memory.

mod dealer;
mod external;
mod merge;
mod pieces;
mod run;
mod store;

pub use dealer::Dealer;
pub use external::{External, ROW_WORK_BYTES};
pub use pieces::{Batches, Pieces, batch_of, cut_by_size, zip};
pub use run::{Run, RunWriter};
pub use store::{SpillFile, SpillStore, TempFiles};
