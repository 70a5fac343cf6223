//! How many row ranges a running fold with a state for each key is cut into, and whether that pays.

use crate::runtime::schedule::Schedule;

/// The states of all keys may take so much for each row, which is less than a sort does.
const MAX_STATE_BYTES_PER_ROW: usize = 8;
/// Each shard has a state for every key, and those are joined on one thread.
const MAX_SHARDS: usize = 16;
/// Joining them costs little if a shard has so many rows for each key.
const MIN_ROWS_PER_KEY: usize = 8;
/// A shard runs on one thread. Grouping the rows uses them all, and catches up at about so many.
const MAX_THREADS_PER_SHARD: usize = 2;
/// Stands in for the number of threads where that mustn't change how floats are rounded.
const ASSUMED_THREADS: usize = 8;

/// What the choice needs to know of one or more running folds.
#[derive(Clone, Copy, PartialEq)]
pub struct RunningStates {
    /// Those of the largest state.
    pub bytes: usize,
    /// Whether every arrangement gives the same bits.
    pub are_exact: bool,
}

impl RunningStates {
    pub fn with(self, other: Self) -> Self {
        Self { bytes: self.bytes.max(other.bytes), are_exact: self.are_exact && other.are_exact }
    }

    /// Float results depend on where the rows are cut, so this doesn't depend on the threads.
    pub fn shards(self, rows: usize, keys: usize, schedule: Schedule) -> usize {
        let rows_per_key = MIN_ROWS_PER_KEY.max(self.bytes / MAX_STATE_BYTES_PER_ROW);
        (rows / (rows_per_key * keys).max(schedule.task_rows())).clamp(1, MAX_SHARDS)
    }

    pub fn beat_grouping(self, rows: usize, keys: usize, schedule: Schedule) -> bool {
        let threads = if self.are_exact { schedule.threads(rows) } else { ASSUMED_THREADS };
        let busy_threads = threads.min(rows / schedule.task_rows()).min(MAX_SHARDS);
        keys * self.bytes <= MAX_STATE_BYTES_PER_ROW * rows
            && busy_threads <= MAX_THREADS_PER_SHARD * self.shards(rows, keys, schedule)
    }
}

#[cfg(test)]
mod tests {
    use rayon::ThreadPoolBuilder;

    use super::*;

    #[test]
    fn many_keys_are_grouped_where_threads_would_idle_and_floats_ignore_the_threads() {
        let is_chosen = |are_exact, keys, threads| {
            let states = RunningStates { bytes: 16, are_exact };
            let pool = ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| states.beat_grouping(100_000, keys, Schedule::with_block(16)))
        };
        assert!(is_chosen(true, 10_000, 2));
        assert!(!is_chosen(true, 10_000, 4));
        assert!(!is_chosen(true, 60_000, 1));
        for threads in [1, 2, 40] {
            assert!(is_chosen(true, 100, threads) && is_chosen(false, 100, threads));
            assert!(!is_chosen(false, 10_000, threads));
        }
    }
}
