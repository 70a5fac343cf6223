//! Kernels need each partition's rows together and in order, and a full sort costs more than most
//! kernels do. Real input is often sorted in part, so this finds the least work that will do, moves the
//! columns into the window's order, and moves the results back.
//!
//! ```text
//!            chooses                     builds
//! keys ──> Arrangement ──> Permutation, and the starts of partitions and peer groups
//!                            │       ^
//!                  to_sorted v       │ to_input
//!                      arguments ──> kernel
//! ```
//!
//! Take `sum(x) OVER (PARTITION BY k ORDER BY t)` on rows that came in time order:
//!
//! ```text
//! input     t 1 2 3 4 5    k b a b a b    x 1 2 3 4 5
//! ids                        0 1 0 1 0                    by hashing k
//! sorted                   k b b b a a    x 1 3 5 2 4     by a counting sort of the ids
//! kernel                                    1 4 9 2 6
//! output                                    1 2 4 6 9     back in input order
//! ```
//!
//! `t` was in order, so [`Arrangement::Grouped`] was enough, and no two keys were ever compared.

mod arrangement;
mod arranger;
mod cache;
mod key_range;
mod packing;
mod permutation;
mod presorted;
mod radix_partition;
mod repair;
mod running_states;
mod sort;
mod sort_order;
mod table;
mod top_n;

pub use arrangement::{Arranged, Arrangement, Calls};
pub use arranger::Arranger;
pub use cache::{ArrangementCache, CacheSlot};
pub use permutation::{Permutation, broadcast};
pub use running_states::RunningStates;
pub use sort_order::sort_order;
pub use table::Table;
pub use top_n::{Candidates, Wanted};
