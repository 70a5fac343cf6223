//! The library's stream, for Python.

use std::sync::{Mutex, PoisonError};

use arrow_schema::SchemaRef;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use windrow::{Dialect, InputOrder, Options, Plan, Stream};

use crate::batches::Batches;
use crate::error::Result;
use crate::expr::Expr;
use crate::query::Statement;
use crate::settings::Settings;
use crate::workers;

/// Read from a `windrow._engine.Job`.
#[derive(FromPyObject)]
struct Job {
    work: Work,
    nan_is_missing: bool,
    max_rank: Option<u64>,
    dialect: String,
    is_sorted: bool,
}

#[derive(FromPyObject)]
enum Work {
    Exprs(Vec<Expr>),
    Statement(Py<Statement>),
}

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
    /// Checks the job against the schema of `table`, whose rows it ignores.
    #[new]
    fn new(py: Python, table: &Bound<PyAny>, job: Job, settings: Settings) -> Result<Self> {
        let input = Batches::import(table)?.schema;
        let dialect = job.dialect.parse::<Dialect>();
        let dialect = dialect.map_err(|it| PyValueError::new_err(it.to_string()))?;
        let mut options = Options::new(dialect);
        options.computed_nan_as_null = job.nan_is_missing;
        let start = || {
            let order = if job.is_sorted { InputOrder::sorted() } else { InputOrder::any() };
            let stream = match &job.work {
                Work::Statement(statement) => statement.get().0.stream(input, order, &options)?,
                Work::Exprs(exprs) => {
                    let exprs = Vec::from_iter(exprs.iter().map(|expr| expr.0.clone()));
                    Plan::from_exprs(input, &exprs, &options)?.stream(order)?
                }
            };
            let stream = stream.with_budget(settings.budget());
            Ok(match job.max_rank {
                Some(last) => stream.with_qualify(0, 1..=last)?,
                None => stream,
            })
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
