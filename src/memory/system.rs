//! The memory that this process may use. Needs the feature `system`.

use std::sync::LazyLock;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::budget::Budget;

impl Budget {
    /// Half of the bytes that the machine, the process's cgroups and its limit on address space all
    /// allow. Needs the feature `system`.
    pub fn default_limit() -> usize {
        static LIMIT: LazyLock<usize> = LazyLock::new(|| {
            let least = limits().into_iter().filter(|&bytes| bytes > 0).min();
            least.and_then(|bytes| usize::try_from(bytes).ok()).unwrap_or(usize::MAX) / 2
        });
        *LIMIT
    }
}

fn limits() -> Vec<u64> {
    let mut limits = Vec::new();
    if let (Ok(mut system), Ok(pid)) = (System::new(), sysinfo::get_current_pid()) {
        system.refresh_memory();
        limits.push(system.total_memory());
        let nothing = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
        // This is the least limit of the process's own cgroup and of those above it.
        let cgroup = system.process(pid).and_then(|process| process.cgroup_limits());
        limits.extend(cgroup.map(|limits| limits.total_memory));
    }
    // Threads and allocators reserve addresses that they never use, so only a part counts.
    #[cfg(unix)]
    limits.extend(rlimit::Resource::AS.get_soft().map(|bytes| bytes / 2));
    limits
}
