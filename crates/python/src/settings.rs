//! The threads and the memory that a call may use.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::thread::available_parallelism;

use bytesize::ByteSize;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use windrow::Budget;

/// Read from a `windrow._config.Settings`.
#[derive(FromPyObject)]
pub struct Settings {
    /// 0 stands for one a core.
    threads: usize,
    memory_limit: Option<usize>,
    spill_dir: Option<PathBuf>,
}

impl Settings {
    /// There always is one, since a failed allocation would end the interpreter.
    pub fn budget(&self) -> Budget {
        self.limit().with_spill_dir(self.spill_dir.clone().unwrap_or_else(std::env::temp_dir))
    }

    fn limit(&self) -> Budget {
        Budget::new(self.memory_limit())
    }

    pub fn memory_limit(&self) -> usize {
        self.memory_limit.unwrap_or_else(Budget::default_limit)
    }

    /// As many as were asked for. 0 stands for one a core.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Whether the limit is half of the process's memory, which no small call comes near.
    pub fn has_default_limit(&self) -> bool {
        self.memory_limit.is_none()
    }

    /// No more than the memory limit has room for. 0 stands for one a core.
    pub fn pool_size(&self) -> usize {
        let max_threads = self.limit().max_threads();
        match self.threads {
            0 if max_threads >= *CORES => 0,
            0 => max_threads,
            threads => threads.min(max_threads),
        }
    }
}

static CORES: LazyLock<usize> = LazyLock::new(|| available_parallelism().map_or(1, usize::from));

/// The bytes in a size such as `200MB`.
#[pyfunction]
pub fn parse_size(text: &str) -> PyResult<u64> {
    let refusal = |_| PyValueError::new_err(format!("{text:?} is no size such as 200MB or 2GiB"));
    text.parse::<ByteSize>().map(|size| size.as_u64()).map_err(refusal)
}
