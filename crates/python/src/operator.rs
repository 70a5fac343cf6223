//! The library's stream, for Python.

use std::sync::{Mutex, PoisonError};

use arrow_schema::SchemaRef;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use windrow::{Dialect, InputOrder, Options, Plan, Stream};

use crate::batches::Batches;
use crate::error::Result;
use crate::settings::Settings;
use crate::window::Window;
use crate::workers;

/// Read from a `windrow._engine.Job`.
#[derive(FromPyObject)]
struct Job {
    windows: Vec<Py<Window>>,
    /// A window's position, and the first and the last rank that are kept.
    qualify: Option<(usize, u64, u64)>,
    limit: Option<u64>,
    dialect: String,
    is_sorted: bool,
}

/// Gives the input's columns and then one for each window.
#[pyclass(module = "windrow._native")]
pub struct Operator {
    /// A class must be `Sync`. Python's borrow of it already keeps callers apart. It is absent once
    /// it is closed.
    stream: Mutex<Option<Stream>>,
    schema: SchemaRef,
    threads: usize,
}

#[pymethods]
impl Operator {
    /// Checks the windows against the schema of `table`, whose rows it ignores.
    #[new]
    fn new(py: Python, table: &Bound<PyAny>, job: Job, settings: Settings) -> Result<Self> {
        let input = Batches::import(table)?.schema;
        let dialect = job.dialect.parse::<Dialect>();
        let options = Options::new(dialect.map_err(|it| PyValueError::new_err(it.to_string()))?);
        let windows: Vec<_> = job.windows.iter().map(|window| window.get().0.clone()).collect();
        let start = || {
            let order = if job.is_sorted { InputOrder::sorted() } else { InputOrder::any() };
            let plan = Plan::new(input, &windows, &options)?;
            let mut stream = plan.stream(order)?.with_budget(settings.budget());
            if let Some((window, first, last)) = job.qualify {
                stream = stream.with_qualify(window, first..=last)?;
            }
            if let Some(rows) = job.limit {
                stream = stream.with_limit(rows);
            }
            Ok(stream)
        };
        let threads = settings.pool_size();
        let stream = workers::run(py, threads, start)?;
        Ok(Self { schema: stream.schema(), stream: Mutex::new(Some(stream)), threads })
    }

    /// Whether LIMIT lets no later row through.
    #[getter]
    fn is_done(&mut self) -> Result<bool> {
        Ok(self.stream()?.is_done())
    }

    fn push(&mut self, py: Python, table: &Bound<PyAny>) -> Result<()> {
        let batches = Batches::import(table)?.batches;
        workers::run(py, self.threads, || {
            let stream = self.stream()?;
            Ok(batches.into_iter().try_for_each(|batch| stream.push(batch))?)
        })
    }

    fn finish(&mut self, py: Python) -> Result<()> {
        workers::run(py, self.threads, || Ok(self.stream()?.finish()?))
    }

    /// The columns of the finished batches, up to so many. No batch is empty.
    fn take(&mut self, py: Python, max_batches: usize) -> Result<Vec<Batches>> {
        workers::run(py, self.threads, || {
            let stream = self.stream()?;
            let finished = std::iter::from_fn(|| stream.next_batch().transpose());
            let batches = finished.take(max_batches).collect::<windrow::Result<_>>()?;
            Batches { schema: self.schema.clone(), batches }.split()
        })
    }

    /// Frees its memory and its files, whatever still refers to it.
    fn close(&mut self) {
        self.stream = Mutex::new(None);
    }
}

impl Operator {
    fn stream(&mut self) -> Result<&mut Stream> {
        let stream = self.stream.get_mut().unwrap_or_else(PoisonError::into_inner).as_mut();
        stream.ok_or_else(|| PyValueError::new_err("the stream is closed").into())
    }
}
