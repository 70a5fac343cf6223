//! Hooks for this repository's tests and fuzzers. Not part of the API.

use crate::Options;
use crate::kernels::simd::BASELINE_ONLY;

/// Shrinks blocks, and tasks with them, so that short inputs cross their edges.
pub fn with_block_rows(mut options: Options, rows: usize) -> Options {
    options.block_rows = rows.max(1);
    options
}

/// Runs `work` with this thread kept to the baseline instruction set.
pub fn on_baseline_cpu<R>(work: impl FnOnce() -> R) -> R {
    let before = BASELINE_ONLY.replace(true);
    let result = work();
    BASELINE_ONLY.set(before);
    result
}
