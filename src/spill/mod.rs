//! Evaluates a group of rows that doesn't fit the budget. A window needs all rows of a partition, so
//! the rows are hash partitioned on disk until each hash partition fits. One that can't be split any
//! further is sorted on disk, and streamed.
//!
//! ```text
//!                  ┌─> passed columns ───────────────────────────────────────────┐
//! SpilledGroup ────┤                                                             zip ──> output
//!                  └─> read columns ─────────────────────────────────────────────┤
//!                           │ for each Pass, with row numbers                    │
//!                           v                                          merge by row number
//!              ┌──> SpilledPartitionReader ── fits ──> evaluate in memory ───────┤
//!              │            │ too large                                          │
//!       HashPartitioner <───┴── can't be split ──> external sort, then stream ───┘
//! ```
//!
//! Take `sum(x) OVER (PARTITION BY k ORDER BY t)`, with room for three rows:
//!
//! ```text
//! input          #  0 1 2 3 4    k a b a b a    t 3 1 1 2 2    x 1 2 3 4 5
//! partition 0    #  0 2 4        k a a a        t 3 1 2        x 1 3 5    ──> sums 9 3 8
//! partition 1    #  1 3          k b b          t 1 2          x 2 4      ──> sums 2 6
//! merged by #    #  0 1 2 3 4                                                 sums 9 2 3 6 8
//! ```
//!
//! Only the columns that the window reads were partitioned. The others were written once, and are read
//! back beside the sums. If the caller takes rows in any order, whole rows are partitioned instead, and
//! nothing is merged.

mod allowance;
mod context;
mod external_sort;
mod group;
mod hash_partition;
mod input_runs;
mod large_partition;
mod merge;
mod partition_reader;
mod pass;
mod run;
mod zip;

pub use allowance::{by_way_of_disk, min_bytes_to_spill};
pub use context::SpillCounters;
pub use group::{GroupRole, SpilledGroup};
#[cfg(feature = "expr")]
pub use {
    allowance::Allowance, allowance::holding, context::SpillContext, external_sort::ExternalSort,
    hash_partition::HashPartitioner, run::RunWriter, run::SpillRun, zip::zip,
};
