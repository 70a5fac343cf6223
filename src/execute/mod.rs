//! Runs the stages of a plan on rows that are in memory. Nothing here knows of budgets or of files.
//!
//! There are two evaluators, and they run the same kernels. [`evaluate_table`] takes all rows at once
//! and in any order: it arranges them, evaluates them, and moves the results back. An
//! [`IncrementalEvaluator`] takes sorted rows a batch at a time, and keeps only those that later
//! frames can reach. The operators and the spill are built from these two.

mod batch_api;
mod frame_ranges;
mod incremental;
mod late_materialization;
mod one_batch;
mod rank_filter;
mod running_folds;
mod sorted_columns;
mod sorted_rows;
mod table;
mod window_buffer;

pub use frame_ranges::FrameRanges;
pub use incremental::IncrementalEvaluator;
pub use late_materialization::{ArgumentForm, argument_form};
pub use rank_filter::{has_rank, rows_with_rank};
pub use sorted_rows::SortedRows;
pub use table::{Delivery, evaluate_in_batches, evaluate_table, first_occurrence_filter};
pub use window_buffer::{WindowBuffer, buffer_groups};
#[cfg(feature = "expr")]
pub use {late_materialization::RewrittenWindow, sorted_columns::SortedColumns};
