//! The memory limit, and how the reader, the windows and the writer share it.

use std::path::PathBuf;

use sysinfo::System;
use windrow::Budget;

use crate::flags::Flags;

#[derive(Clone)]
pub struct Memory {
    limit: usize,
    spill_dir: PathBuf,
}

impl Memory {
    pub fn new(flags: &Flags) -> Self {
        let limit = flags.memory_limit.map_or_else(|| usable() / 2, |size| size.as_u64());
        Self { limit: usize::try_from(limit).unwrap_or(usize::MAX), spill_dir: flags.spill_dir() }
    }

    /// All that the reader and the writer leave.
    pub fn for_windows(&self) -> Budget {
        let bytes = self.limit - self.for_a_batch() - self.for_a_row_group();
        Budget::new(bytes).with_spill_dir(&self.spill_dir)
    }

    /// What is read before results are taken. More than this keeps no more threads busy.
    pub fn for_a_batch(&self) -> usize {
        (self.limit / 16).min(32 << 20)
    }

    /// What the Parquet writer holds. Larger row groups read no faster.
    pub fn for_a_row_group(&self) -> usize {
        (self.limit / 8).min(64 << 20)
    }
}

/// The bytes that the machine, the container and the process's own limit all allow.
fn usable() -> u64 {
    let mut system = System::new();
    system.refresh_memory();
    let machine = Some(system.total_memory()).filter(|&bytes| bytes > 0);
    let container = system.cgroup_limits().map(|limits| limits.total_memory);
    [machine, container, address_space()].into_iter().flatten().min().unwrap_or(u64::MAX)
}

/// The allocator and the threads reserve addresses that they never use, so only a part counts.
#[cfg(unix)]
fn address_space() -> Option<u64> {
    rlimit::Resource::AS.get_soft().ok().map(|bytes| bytes / 2)
}

#[cfg(not(unix))]
fn address_space() -> Option<u64> {
    None
}
