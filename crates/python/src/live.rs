//! The library's state for each key, for Python.

use arrow_array::{RecordBatch, StructArray};
use arrow_schema::{Field, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::capsules::{ArrayCapsules, export_array, import_batch};
use crate::column::Column;
use crate::error::{Result, catching_panics};
use crate::job::{Job, batch_of};
use crate::settings::Settings;
use crate::workers::Place;

/// A row of a live window takes about as long as so many rows of a whole column's.
const ITEMS_PER_RESULT: usize = 4;

#[pyclass(module = "windrow._native")]
pub struct Live {
    /// It is absent only while it gets another budget.
    live: Option<windrow::Live>,
    input: SchemaRef,
    results: usize,
    memory_limit: Option<usize>,
}

#[pymethods]
impl Live {
    /// For batches with the columns of `sample`, whose rows it ignores.
    #[new]
    fn new(sample: &Bound<PyAny>, job: &Job) -> Result<Self> {
        let input = import_batch(sample)?.schema();
        let live = catching_panics(|| job.live(input.clone()))?;
        let results = live.schema().fields().len() - input.fields().len();
        Ok(Self { live: Some(live), input, results, memory_limit: None })
    }

    #[getter]
    fn looks_ahead(&self) -> bool {
        self.live.as_ref().is_some_and(windrow::Live::looks_ahead)
    }

    /// Gives the input's columns and then the results. Without `keeps`, it only peeks.
    fn update(
        &mut self,
        py: Python,
        batch: &Bound<PyAny>,
        keeps: bool,
        settings: Settings,
    ) -> Result<Vec<Column>> {
        Ok(columns(self.evaluate(py, &import_batch(batch)?, keeps, &settings)?))
    }

    /// The same for a caller's own batch, none of whose rows waits or is dropped.
    fn update_directly(
        &mut self,
        py: Python,
        batch: &Bound<PyAny>,
        layout: &BatchLayout,
        keeps: bool,
        settings: Settings,
    ) -> Result<Batch> {
        let (_, mut columns, rows) = import_batch(batch)?.into_parts();
        let inputs = layout.inputs.iter().map(|&position| columns[position].clone());
        let inputs = batch_of(&self.input, inputs.collect(), rows)?;
        let output = self.evaluate(py, &inputs, keeps, &settings)?;
        columns.extend_from_slice(&output.columns()[layout.inputs.len()..]);
        let outputs = layout.outputs.iter().map(|&position| columns[position].clone());
        Ok(Batch(batch_of(&layout.schema, outputs.collect(), rows)?))
    }

    /// `time` is a column of one value.
    fn advance(&mut self, py: Python, time: Column, settings: Settings) -> Result<Vec<Column>> {
        let time = time.plain_values()?;
        self.run(py, 0, &settings, |live| live.advance(&time)).map(columns)
    }

    fn finish(&mut self, py: Python, settings: Settings) -> Result<Vec<Column>> {
        self.run(py, 0, &settings, windrow::Live::finish).map(columns)
    }

    fn save<'py>(&mut self, py: Python<'py>, settings: Settings) -> Result<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &self.run(py, usize::MAX, &settings, |live| live.save())?))
    }

    fn restore(&mut self, py: Python, saved: &[u8], settings: Settings) -> Result<()> {
        self.run(py, saved.len(), &settings, |live| live.restore(saved))
    }
}

impl Live {
    fn evaluate(
        &mut self,
        py: Python,
        batch: &RecordBatch,
        keeps: bool,
        settings: &Settings,
    ) -> Result<RecordBatch> {
        let work =
            |live: &mut windrow::Live| if keeps { live.update(batch) } else { live.peek(batch) };
        self.run(py, batch.num_rows(), settings, work)
    }

    /// Runs work on so many new rows, and on those that wait.
    fn run<R: Send>(
        &mut self,
        py: Python,
        rows: usize,
        settings: &Settings,
        work: impl FnOnce(&mut windrow::Live) -> windrow::Result<R> + Send,
    ) -> Result<R> {
        let limit = settings.memory_limit();
        if self.memory_limit.replace(limit) != Some(limit) {
            self.live = self.live.take().map(|live| live.with_budget(settings.budget()));
        }
        let live = self.live.as_mut().expect("it has its budget");
        let rows = rows.saturating_add(live.waiting_rows());
        let items = rows.saturating_mul(ITEMS_PER_RESULT * self.results);
        let threads = settings.pool_size();
        // Rows that keys have kept may make even a small batch worth sharing with the global pool.
        let place = if threads == 0 { Place::of(threads, items) } else { Place::Pool };
        place.run(py, threads, || Ok(work(live)?))
    }
}

fn columns(batch: RecordBatch) -> Vec<Column> {
    Column::split(batch.schema_ref(), std::slice::from_ref(&batch), 0)
}

/// Which columns of a caller's batch go in, and which come out.
#[pyclass(module = "windrow._native", frozen)]
pub struct BatchLayout {
    inputs: Vec<usize>,
    /// These count the batch's columns, and then the results.
    outputs: Vec<usize>,
    schema: SchemaRef,
}

#[pymethods]
impl BatchLayout {
    /// `output` is a batch with the schema to give.
    #[new]
    fn new(inputs: Vec<usize>, outputs: Vec<usize>, output: &Bound<PyAny>) -> Result<Self> {
        Ok(Self { inputs, outputs, schema: import_batch(output)?.schema() })
    }
}

/// For `pyarrow.record_batch`.
#[pyclass(module = "windrow._native", frozen)]
pub struct Batch(RecordBatch);

#[pymethods]
impl Batch {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> Result<ArrayCapsules<'py>> {
        // The protocol lets a producer ignore the request.
        drop(requested_schema);
        let schema = self.0.schema_ref();
        let field = Field::new_struct("", schema.fields().clone(), false);
        let field = field.with_metadata(schema.metadata().clone());
        export_array(py, &field, &StructArray::from(self.0.clone()))
    }
}
