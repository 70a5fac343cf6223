//! The memory limit, and how the reader, the windows and the writer share it.

use std::path::{Path, PathBuf};
use std::thread::available_parallelism;

use windrow::Budget;

use crate::flags::Flags;

const MEGABYTE: usize = 1_000_000;

/// A fraction of the limit, up to a size past which more is of no use.
struct Share {
    divisor: usize,
    max_bytes: usize,
}

/// What is read before results are taken.
const INPUT_BATCHES: Share = Share { divisor: 16, max_bytes: 32 << 20 };
/// The pages and dictionaries that the Parquet reader holds, one of each for each column.
const OPEN_PAGES: Share = Share { divisor: 8, max_bytes: 1 << 30 };
/// The row group that the Parquet writer holds.
const OUTPUT_ROW_GROUP: Share = Share { divisor: 8, max_bytes: 64 << 20 };

impl Share {
    fn of(&self, limit: usize) -> usize {
        (limit / self.divisor).min(self.max_bytes)
    }
}

/// All that the reader and the writer leave.
fn left_for_windows(limit: usize) -> usize {
    limit - INPUT_BATCHES.of(limit) - OPEN_PAGES.of(limit) - OUTPUT_ROW_GROUP.of(limit)
}

#[derive(Clone)]
pub struct Memory {
    limit: usize,
    wanted_threads: Option<u16>,
    spill_dir: PathBuf,
    /// How many tables are read, which share the reader's part.
    tables: usize,
}

impl Memory {
    pub fn new(flags: &Flags) -> Self {
        let given = flags.memory_limit.map(|size| size.as_u64().try_into().unwrap_or(usize::MAX));
        Self {
            limit: given.unwrap_or_else(Budget::default_limit),
            wanted_threads: flags.threads,
            spill_dir: flags.spill_dir(),
            tables: 1,
        }
    }

    pub fn for_tables(self, tables: usize) -> Self {
        Self { tables, ..self }
    }

    pub fn spill_dir(&self) -> &Path {
        &self.spill_dir
    }

    /// No more than the limit has room for. 0 leaves it to rayon, which starts one for each core.
    pub fn threads(&self) -> usize {
        let max_threads = self.for_windows().max_threads();
        match self.wanted_threads {
            Some(threads) => max_threads.min(threads.into()),
            None if available_parallelism().is_ok_and(|cores| cores.get() > max_threads) => {
                max_threads
            }
            None => 0,
        }
    }

    pub fn for_windows(&self) -> Budget {
        Budget::new(left_for_windows(self.limit)).with_spill_dir(&self.spill_dir)
    }

    pub fn for_a_batch(&self) -> usize {
        INPUT_BATCHES.of(self.limit) / self.tables
    }

    pub fn for_open_pages(&self) -> usize {
        OPEN_PAGES.of(self.limit) / self.tables
    }

    pub fn for_a_row_group(&self) -> usize {
        OUTPUT_ROW_GROUP.of(self.limit)
    }
}

/// The value of `--memory-limit` that leaves the windows so many bytes, in two significant digits.
pub fn limit_for(budget: usize) -> String {
    let mut megabytes = budget.div_ceil(MEGABYTE).max(1);
    loop {
        megabytes = megabytes.next_multiple_of(10_usize.pow(megabytes.ilog10().saturating_sub(1)));
        let limit = megabytes.checked_mul(MEGABYTE);
        if limit.is_none_or(|limit| left_for_windows(limit) >= budget) {
            return format!("{megabytes}MB");
        }
        megabytes += 1;
    }
}
