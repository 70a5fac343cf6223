//! Engines push batches and take results, but what must be held in between depends on the input's
//! order, the budget and the query. Each such job is one [`Operator`](interface::Operator), and [`pipeline`](pipeline::pipeline) picks and
//! nests them. [`Stream`] and [`TopN`] are their public faces.
//!
//! ```text
//!  push │                                               ^ next_batch
//!       │                 MaxBatchRows                  │
//!       │                 Limit                         │  LIMIT
//!       │                 QualifyFilter                 │  QUALIFY
//!       │  adds ranks     CategoryRanks                 │  decodes them
//!       │  checks         CheckedOrder                  │
//!       v                                               │
//!     Sorted, Grouped or TopNRanks ──> evaluated rows ──┘
//!       │        ^  │         │
//!       └────────┘  v         └──> Pruner, and then Grouped if the candidates don't fit
//!                 spill
//! ```
//!
//! The operators of a window join, in `join`, stand before all of these.
//!
//! `CopyKeptBatches` stands before those in turn, if the input came through Arrow's C interface.
//!
//! Where partitions are interleaved but each is in order, `Keyed` takes the place of the lowest three.
//!
//! With expressions, the lower three are there for each level of nested windows, and a `Chain` joins
//! the levels. WHERE and each level's projection work on the way in, and the rest of QUALIFY and the
//! last projection on the way out.
//!
//! Take `QUALIFY rank() OVER (PARTITION BY k ORDER BY x) = 2 LIMIT 1` on unsorted rows:
//!
//! ```text
//! pushed       k a b a a b    x 5 7 1 3 9
//! top-N        k   b a a b    x   7 1 3 9    rank 1 1 2 2    a row that can't rank 2nd is pruned
//! QUALIFY      k       a b    x       3 9    rank     2 2
//! LIMIT        k       a      x       3      rank     2      and drops all operators below it
//! ```

mod adapters;
#[cfg(feature = "expr")]
mod chain;
mod filter;
mod grouped;
mod imported;
mod input_order;
mod interface;
#[cfg(feature = "expr")]
mod join;
mod kept_rows;
mod keyed;
mod pipeline;
#[cfg(feature = "expr")]
mod projection;
mod pruner;
mod queue;
mod result_queue;
mod sorted;
mod stream;
mod top_n;
mod top_n_ranks;

pub use input_order::InputOrder;
pub use interface::Metrics;
#[cfg(feature = "sql")]
pub(crate) use join::RightInput;
pub use stream::Stream;
pub use top_n::TopN;
