//! Arrow aborts the process when an allocation fails, so a stream must know beforehand whether its work
//! will fit.
//!
//! The caller gives a [`Budget`]. The operators of one stream share a [`MemoryContext`], which counts the
//! Arrow buffers that they hold. Before an operator starts on any work, it estimates the work's peak
//! ([`TableEstimate`]) and asks for that much as a [`Reservation`]. If that is refused, it spills.
//! Wherever a budget is split, the fraction comes from one table, [`Share`].

mod budget;
mod estimate;
mod reservation;
mod shares;
mod spill_store;
#[cfg(feature = "system")]
mod system;

pub use budget::{Budget, MemoryPool};
pub use estimate::{
    InputSize, SORT_BYTES_PER_ROW, TableEstimate, block_scratch_bytes, max_threads,
};
pub use reservation::{MemoryContext, Reservation, TrackedArrays};
pub use shares::Share;
pub use spill_store::{SpillFile, SpillStore};
