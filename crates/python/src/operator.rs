//! The library's stream, for Python.

use std::sync::{Mutex, PoisonError};

use arrow_schema::SchemaRef;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use windrow::Stream;

use crate::capsules::{import_batches, import_reader};
use crate::column::Column;
use crate::error::Result;
use crate::job::Job;
use crate::settings::Settings;
use crate::workers::Place;

/// Gives the input's columns and then one for each expression.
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
    /// Checks the job against the schema of `table`, whose rows it ignores. It reads the streams
    /// of a statement's window joins itself.
    #[new]
    fn new(
        py: Python,
        table: &Bound<PyAny>,
        joined: Vec<Bound<PyAny>>,
        job: &Job,
        settings: Settings,
    ) -> Result<Self> {
        let (input, _) = import_batches(table)?;
        let joined = joined.iter().map(import_reader).collect::<Result<_>>()?;
        let threads = settings.pool_size();
        let stream = Place::Pool.run(py, threads, || job.stream(input, joined, &settings))?;
        Ok(Self { schema: stream.schema(), stream: Mutex::new(Some(stream)), threads })
    }

    /// Whether LIMIT lets no later row through.
    #[getter]
    fn is_done(&mut self) -> Result<bool> {
        Ok(self.stream()?.is_done())
    }

    fn push(&mut self, py: Python, table: &Bound<PyAny>) -> Result<()> {
        let (_, batches) = import_batches(table)?;
        Place::Pool.run(py, self.threads, || {
            let stream = self.stream()?;
            Ok(batches.into_iter().try_for_each(|batch| stream.push(batch))?)
        })
    }

    fn finish(&mut self, py: Python) -> Result<()> {
        Place::Pool.run(py, self.threads, || Ok(self.stream()?.finish()?))
    }

    /// The columns of the finished batches, up to so many. No batch is empty.
    fn take(&mut self, py: Python, max_batches: usize) -> Result<Vec<Column>> {
        Place::Pool.run(py, self.threads, || {
            let stream = self.stream()?;
            let finished = std::iter::from_fn(|| stream.next_batch().transpose());
            let batches = finished.take(max_batches).collect::<windrow::Result<Vec<_>>>()?;
            Ok(Column::split(&self.schema, &batches, 0))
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
