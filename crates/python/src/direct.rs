//! Runs a plan of `windrow._plan.direct`, from its columns to its results' dtypes in one call.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::column::Column;
use crate::error::Result;
use crate::job::{Job, Table};
use crate::numpy::into_array;
use crate::settings::Settings;

/// Read from a `windrow._plan.direct._Input`: what the plan takes for granted about a column.
#[derive(FromPyObject)]
struct Input {
    /// `None` for a key, which may have any type.
    kind: Option<PyBackedStr>,
    is_read_as_floats: bool,
    has_no_nulls: bool,
    has_no_nan: bool,
}

impl Input {
    fn accept(&self, py: Python, column: Column) -> Result<Option<Column>> {
        let is_alike = self.kind.as_deref().is_none_or(|kind| column.kind() == Some(kind))
            && !(self.has_no_nulls && column.has_nulls())
            && !(self.has_no_nan && column.has_nan())
            && (!self.is_read_as_floats || column.fits_floats());
        match (is_alike, self.is_read_as_floats) {
            (false, _) => Ok(None),
            (true, false) => Ok(Some(column)),
            (true, true) => column.cast(py, "float64"),
        }
    }
}

#[pyclass(module = "windrow._native", frozen)]
pub struct DirectJob {
    job: Py<Job>,
    names: Vec<PyBackedStr>,
    inputs: Vec<Input>,
    /// For each result, NumPy's name for the type to narrow it to, if there is one.
    kinds: Vec<Option<PyBackedStr>>,
}

#[pymethods]
impl DirectJob {
    #[new]
    fn new(
        job: Py<Job>,
        names: Vec<PyBackedStr>,
        inputs: Vec<Input>,
        kinds: Vec<Option<PyBackedStr>>,
    ) -> Self {
        Self { job, names, inputs, kinds }
    }

    /// A column for each result, or `None` if a column isn't as the plan needs it.
    fn run(
        &self,
        py: Python,
        columns: Vec<Column>,
        rows: usize,
        settings: Settings,
    ) -> Result<Option<Vec<Column>>> {
        let mut accepted = Vec::with_capacity(columns.len());
        for (input, column) in self.inputs.iter().zip(columns) {
            let Some(column) = input.accept(py, column)? else { return Ok(None) };
            accepted.push(column);
        }
        let table = Table { names: &self.names, columns: &accepted, rows };
        let mut results = self.job.get().run_on(py, table, accepted.len(), &settings)?;
        for (result, kind) in results.iter_mut().zip(&self.kinds) {
            result.narrow(py, kind.as_deref())?;
        }
        Ok(Some(results))
    }

    /// The same for a plan with one column and one result.
    fn run_on_column(
        &self,
        py: Python,
        column: Column,
        settings: Settings,
    ) -> Result<Option<Column>> {
        let rows = column.rows();
        Ok(self.run(py, vec![column], rows, settings)?.and_then(|mut results| results.pop()))
    }

    /// The same down each column of a matrix, from its values row after row. `None` also if the
    /// library has no kernel for that.
    fn run_on_matrix(
        &self,
        py: Python,
        values: Column,
        columns: usize,
        settings: Settings,
    ) -> Result<Option<Column>> {
        let Some(values) = self.inputs[0].accept(py, values)? else { return Ok(None) };
        let table = Table { names: &self.names, rows: values.rows(), columns: &[values] };
        let mut result = self.job.get().run_on_matrix(py, table, columns, &settings)?;
        result.iter_mut().try_for_each(|result| result.narrow(py, self.kinds[0].as_deref()))?;
        Ok(result)
    }

    /// The same from a NumPy array. The result is one too, if [`into_array`] can make it.
    fn run_on_array<'py>(
        &self,
        array: &Bound<'py, PyAny>,
        settings: Settings,
    ) -> Result<Option<Bound<'py, PyAny>>> {
        let py = array.py();
        let threads = settings.threads();
        let Some(column) = Column::of_buffer(array) else { return Ok(None) };
        let Some(mut result) = self.run_on_column(py, column, settings)? else { return Ok(None) };
        Ok(Some(match into_array(py, &mut result, threads)? {
            Some(array) => array,
            None => Bound::new(py, result)?.into_any(),
        }))
    }
}
