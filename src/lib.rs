//! Vectorized SQL window functions on Apache Arrow.
//!
//! Describe a [`Window`] with [`Call`] and [`Over`], which read like SQL, or parse one with the
//! `sql` feature. Then pick a way in. All five run the same kernels.
//!
//! | Level | Start at | Takes | Gives |
//! |---|---|---|---|
//! | Batch | [`Plan`] | A `RecordBatch` in any order | A column a window, in input order |
//! | Stream | [`Stream`] | Batches: sorted, grouped or in any order | Finished batches, within a [`Budget`] |
//! | Live | [`Live`] | Rows that keep coming, with their keys interleaved | Each row once it is final, and a state that can be saved |
//! | Join | `JoinPlan`, with the `expr` feature | Two tables, or two streams | Windows over one at each row of the other |
//! | Kernels | [`SortedRows`], [`FrameRanges`] | Sorted rows, or ranges of your own | Index vectors, and one function over them |
//!
//! [`Options`] holds the rules on which engines differ, with presets for DuckDB, Presto, Spark and Hive.
//! [`Aggregate`] adds a function of your own. Methods named `get_*` read a window back, and the
//! `serde` feature serializes [`Window`] and [`Options`]. The `expr` feature, which `sql` turns on, adds
//! `Expr`: arithmetic and tests around windows and inside them, and windows that nest.
#![deny(missing_docs, unsafe_code, clippy::undocumented_unsafe_blocks)]

// Each module uses only those listed after it.
#[cfg(feature = "sql")]
pub mod sql;

mod operator;

#[cfg(feature = "expr")]
mod join;

mod live;

mod spill;

mod memory;

mod execute;

mod plan;

#[cfg(feature = "expr")]
mod expr;

mod functions;

mod eval;

mod arrange;

mod frames;

mod keys;

mod columns;

mod kernels;

mod runtime;

mod spec;

#[cfg(feature = "__testing")]
#[doc(hidden)]
pub mod testing;

pub use execute::{FrameRanges, SortedRows};
pub use functions::Aggregate;
#[cfg(feature = "expr")]
pub use join::{JoinOrder, JoinPlan};
pub use live::Live;
pub use memory::{Budget, MemoryPool, SpillFile, SpillStore};
pub use operator::{InputOrder, Metrics, Stream, TopN};
pub use plan::Plan;
pub use runtime::cancel::{Cancellation, Steps};
pub use spec::{
    Arg, Bound, Call, Column, DecimalAvg, DecimalSum, Dialect, Error, ErrorKind, Exclude,
    FloatOrder, Frame, FrameUnit, Function, IntervalOrder, NullOrder, Options, Over, Overflow,
    RankTies, RankType, Result, Rounding, SortKey, Window,
};
#[cfg(feature = "expr")]
pub use spec::{Expr, Op};

#[cfg(all(doctest, feature = "sql"))]
#[doc = include_str!("../docs/embedding.md")]
#[doc = include_str!("../docs/expressions.md")]
#[doc = include_str!("../docs/live.md")]
#[doc = include_str!("../docs/sql.md")]
#[doc = include_str!("../docs/streaming.md")]
struct Manual;
