//! Hooks for this repository's tests and fuzzers. Not part of the API.

use crate::Options;
use crate::arrange::Arrangement;
use crate::kernels::strategy::Strategy;
use crate::runtime::arch::baseline::BASELINE_ONLY;

/// Shrinks blocks, and tasks with them, so that short inputs cross their edges.
pub fn with_block_rows(mut options: Options, rows: usize) -> Options {
    options.block_rows = rows.max(1);
    options
}

/// Keeps three bits of each hash, so that unequal keys collide all the time.
pub fn with_weak_hash(mut options: Options) -> Options {
    options.weak_hash = true;
    options
}

/// The names of all strategies, as [`Plan::explain`](crate::Plan::explain) gives them.
pub fn strategies() -> impl Iterator<Item = &'static str> {
    Strategy::ALL.into_iter().map(Strategy::name)
}

/// Takes one of the [`strategies`] wherever it can run, whatever it costs there.
pub fn with_strategy(mut options: Options, name: &str) -> Options {
    options.forced_strategy = Some(strategies().find(|&known| known == name).expect("a strategy"));
    options
}

/// The names of all arrangements, as [`Plan::explain`](crate::Plan::explain) gives them.
pub fn arrangements() -> impl Iterator<Item = &'static str> {
    Arrangement::ALL.into_iter().map(Arrangement::name)
}

/// Takes one of the [`arrangements`] wherever it can run, whatever it costs there.
pub fn with_arrangement(mut options: Options, name: &str) -> Options {
    options.forced_arrangement =
        Some(arrangements().find(|&it| it == name).expect("an arrangement"));
    options
}

/// Runs `work` with this thread kept to the baseline instruction set.
pub fn on_baseline_cpu<R>(work: impl FnOnce() -> R) -> R {
    let before = BASELINE_ONLY.replace(true);
    let result = work();
    BASELINE_ONLY.set(before);
    result
}

/// Keeps this thread to the baseline instruction set for good, as a pool's start handler would.
pub fn keep_thread_to_baseline_cpu() {
    BASELINE_ONLY.set(true);
}

/// The rows in a block.
pub fn block_rows(options: &Options) -> usize {
    options.block_rows
}

/// The rows in a task, which is what one thread takes at a time.
pub fn task_rows(options: &Options) -> usize {
    options.schedule().task_rows()
}
