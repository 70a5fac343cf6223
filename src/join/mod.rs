//! Window joins: windows over the rows of one table, the *right* one, at each row of another.
//!
//! A frame is a range of row numbers, and the row that asks for it needn't be among those rows. So both
//! tables are put in the same order, each left row's range is found by a merge, and the usual kernels
//! run on those ranges. No result is computed for a right row, and no pair of rows is ever listed.
//!
//! ```text
//! left rows ──> keys ─────────┐                  ┌──> ranges ──> kernels ──> expressions around them
//!                             ├─> ids ──> sort ──┤                  ^
//! right rows ──> keys, and ───┘                  └──> arguments ────┘
//!                arguments with their nested windows
//! ```
//!
//! Take `sum(x) OVER (FROM right PARTITION BY k ORDER BY t RANGE 2 PRECEDING)`:
//!
//! ```text
//! left       k a b a    t 4 5 9
//! right      k a c a a  t 2 3 3 8    x 1 2 4 8
//! sorted     k a a a    t 2 3 8      x 1 4 8     no left row has `c`
//! ranges     0..2, none and 2..3
//! results    5, null and 8
//! ```
//!
//! [`JoinPlan`] splits expressions into the steps above. A [`Join`] is the middle step, which reads only
//! columns. It runs on tables in memory, on streams in time order, or on disk.

mod arrange;
mod definition;
mod estimate;
mod in_memory;
mod key_ids;
mod key_lookup;
mod key_types;
mod lookahead;
mod outer;
mod plan;
mod retention;
mod slices;
mod sorted;
mod spilled;
mod table_planner;
mod time_check;
mod time_ordered;
mod window_group;

pub(crate) use definition::Join;
pub(crate) use estimate::{JoinEstimate, TableSize};
pub(crate) use in_memory::evaluate_in_batches;
pub(crate) use key_lookup::KeyFilter;
pub use plan::{JoinOrder, JoinPlan};
pub(crate) use plan::{JoinedTable, RightTables};
pub(crate) use spilled::SpilledJoin;
pub(crate) use time_check::is_in_time_order;
pub(crate) use time_ordered::{StreamMemory, TimeOrderedJoin};
