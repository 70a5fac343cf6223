//! The threads and the memory that a call may use.

use std::path::PathBuf;
use std::sync::LazyLock;

use bytesize::ByteSize;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sysinfo::System;
use windrow::Budget;

/// Read from a `windrow._config.Settings`.
#[derive(FromPyObject)]
pub struct Settings {
    /// 0 stands for one a core.
    pub threads: usize,
    pub memory_limit: Option<usize>,
    spill_dir: Option<PathBuf>,
}

impl Settings {
    /// There always is one, since a failed allocation would end the interpreter.
    pub fn budget(&self) -> Budget {
        let budget = Budget::new(self.memory_limit.unwrap_or_else(|| *DEFAULT_LIMIT));
        budget.with_spill_dir(self.spill_dir.clone().unwrap_or_else(std::env::temp_dir))
    }
}

/// Half of what the machine, the container and the process's own limit allow.
static DEFAULT_LIMIT: LazyLock<usize> = LazyLock::new(|| {
    let mut system = System::new();
    system.refresh_memory();
    let mut limits = vec![system.total_memory()];
    limits.extend(system.cgroup_limits().map(|limits| limits.total_memory));
    // Threads and allocators reserve addresses that they never use, so only a part counts.
    #[cfg(unix)]
    limits.extend(rlimit::Resource::AS.get_soft().map(|bytes| bytes / 2));
    let least = limits.into_iter().filter(|&bytes| bytes > 0).min();
    least.and_then(|bytes| usize::try_from(bytes / 2).ok()).unwrap_or(usize::MAX / 2)
});

/// The bytes in a size such as `200MB`.
#[pyfunction]
pub fn parse_size(text: &str) -> PyResult<u64> {
    let refusal = |_| PyValueError::new_err(format!("{text:?} is no size such as 200MB or 2GiB"));
    text.parse::<ByteSize>().map(|size| size.as_u64()).map_err(refusal)
}
