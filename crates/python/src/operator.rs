//! The library's stream or top-N, followed by QUALIFY and LIMIT.

use std::ops::RangeInclusive;
use std::sync::{Mutex, PoisonError};

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::{DataType, SchemaRef};
use arrow_select::filter::filter_record_batch;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use windrow::{Dialect, InputOrder, Options, Plan, Stream, TopN};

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
    /// A class must be `Sync`. Python's borrow of it already keeps callers apart.
    state: Mutex<State>,
    schema: SchemaRef,
    threads: usize,
    /// The rank's column, and the ranks that are kept.
    qualify: Option<(usize, RangeInclusive<u64>)>,
    rows_left: u64,
}

enum State {
    Streaming(Box<Stream>),
    Sifting(Box<TopN>),
    Sifted(std::vec::IntoIter<RecordBatch>),
}

#[pymethods]
impl Operator {
    /// Checks the windows against the schema of `table`, whose rows it ignores.
    #[new]
    fn new(py: Python, table: &Bound<PyAny>, job: Job, settings: Settings) -> Result<Self> {
        let input = Batches::import(table)?.schema;
        let width = input.fields().len();
        let options = Options::new(dialect(&job.dialect)?);
        let windows: Vec<_> = job.windows.iter().map(|window| window.get().0.clone()).collect();
        let start = || match (&windows[..], job.qualify) {
            // Top-N is faster, but can't keep to a limit.
            ([rank], Some((_, _, last))) if !job.is_sorted && settings.memory_limit.is_none() => {
                let top = TopN::new(input, rank, last.try_into().unwrap_or(usize::MAX), &options)?;
                Ok((top.schema(), State::Sifting(Box::new(top))))
            }
            _ => {
                let is_sorted = job.is_sorted || windows.is_empty();
                let order = if is_sorted { InputOrder::sorted() } else { InputOrder::any() };
                let mut stream = Plan::new(input, &windows, &options)?.stream(order)?;
                if !windows.is_empty() {
                    stream = stream.with_budget(settings.budget());
                }
                Ok((stream.schema(), State::Streaming(Box::new(stream))))
            }
        };
        let (schema, state) = workers::run(py, settings.threads, start)?;
        Ok(Self {
            state: Mutex::new(state),
            schema,
            threads: settings.threads,
            qualify: job.qualify.map(|(window, first, last)| (width + window, first..=last)),
            rows_left: job.limit.unwrap_or(u64::MAX),
        })
    }

    /// Whether LIMIT lets no later row through.
    #[getter]
    fn is_done(&self) -> bool {
        self.rows_left == 0
    }

    fn push(&mut self, py: Python, table: &Bound<PyAny>) -> Result<()> {
        let mut batches = Batches::import(table)?.batches.into_iter();
        workers::run(py, self.threads, || match self.state() {
            State::Streaming(stream) => Ok(batches.try_for_each(|batch| stream.push(batch))?),
            State::Sifting(top) => Ok(batches.try_for_each(|batch| top.push(batch))?),
            State::Sifted(_) => Err(PyValueError::new_err("the input has ended").into()),
        })
    }

    fn finish(&mut self, py: Python) -> Result<()> {
        workers::run(py, self.threads, || {
            let state = self.state();
            if let State::Streaming(stream) = state {
                stream.finish()?;
            } else if let State::Sifting(top) =
                std::mem::replace(state, State::Sifted(Default::default()))
            {
                *state = State::Sifted(top.finish()?.into_iter());
            }
            Ok(())
        })
    }

    /// The columns of the finished batches, up to so many. No batch is empty.
    fn take(&mut self, py: Python, most: usize) -> Result<Vec<Batches>> {
        workers::run(py, self.threads, || {
            let mut batches = Vec::new();
            while batches.len() < most && !self.is_done() {
                let Some(batch) = self.next_batch()? else { break };
                batches.extend(Some(self.kept_rows(batch)?).filter(|kept| kept.num_rows() > 0));
            }
            Batches { schema: self.schema.clone(), batches }.split()
        })
    }
}

impl Operator {
    fn state(&mut self) -> &mut State {
        self.state.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        Ok(match self.state() {
            State::Streaming(stream) => stream.next_batch()?,
            State::Sifting(_) => None,
            State::Sifted(batches) => batches.next(),
        })
    }

    fn kept_rows(&mut self, mut batch: RecordBatch) -> Result<RecordBatch> {
        if let Some((column, kept)) = &self.qualify {
            let ranks = arrow_cast::cast(batch.column(*column), &DataType::UInt64)?;
            let ranks = ranks.as_primitive::<UInt64Type>();
            let flags = BooleanArray::from_unary(ranks, |rank| kept.contains(&rank));
            batch = filter_record_batch(&batch, &flags)?;
        }
        let rows = self.rows_left.min(batch.num_rows() as u64);
        self.rows_left -= rows;
        Ok(if rows < batch.num_rows() as u64 { batch.slice(0, rows as usize) } else { batch })
    }
}

fn dialect(name: &str) -> PyResult<Dialect> {
    match name {
        "standard" => Ok(Dialect::Standard),
        "duckdb" => Ok(Dialect::DuckDb),
        "presto" => Ok(Dialect::Presto),
        "spark" => Ok(Dialect::Spark),
        "hive" => Ok(Dialect::Hive),
        other => Err(PyValueError::new_err(format!(
            "dialect is standard, duckdb, presto, spark or hive, not {other:?}"
        ))),
    }
}
