//! The library's state for each key, for Python.

use arrow_array::{Array, RecordBatch, StructArray};
use arrow_schema::{DataType, Fields, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::capsules::{export_columns, import_batch, import_columns};
use crate::column::Column;
use crate::error::{Result, catching_panics};
use crate::job::{Job, batch_of};
use crate::settings::Settings;
use crate::workers::Place;

/// A row of a live window takes about as long as so many rows of a whole column's.
const ITEMS_PER_RESULT: usize = 2;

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

    /// The same for a caller's own pyarrow batch, which has the layout's schema, and none of whose rows
    /// waits or is dropped. It gives such a batch too.
    fn update_directly<'py>(
        &mut self,
        batch: &Bound<'py, PyAny>,
        layout: &BatchLayout,
        keeps: bool,
        settings: Settings,
    ) -> Result<Bound<'py, PyAny>> {
        let given = import_columns(batch, &layout.input_type)?;
        let inputs = layout.inputs.iter().map(|&position| given.column(position).clone());
        let inputs = batch_of(&self.input, inputs.collect(), given.len())?;
        let output = self.evaluate(batch.py(), &inputs, keeps, &settings)?;
        let columns = [given.columns(), &output.columns()[layout.inputs.len()..]].concat();
        let outputs = layout.outputs.iter().map(|&position| columns[position].clone());
        let outputs = StructArray::try_new(layout.output_fields.clone(), outputs.collect(), None)?;
        Ok(export_columns(outputs, &layout.output_schema, batch)?)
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
    input_type: DataType,
    output_fields: Fields,
    /// pyarrow's.
    output_schema: Py<PyAny>,
}

#[pymethods]
impl BatchLayout {
    /// `input` and `output` are batches with the two schemas.
    #[new]
    fn new(
        input: &Bound<PyAny>,
        inputs: Vec<usize>,
        output: &Bound<PyAny>,
        outputs: Vec<usize>,
    ) -> Result<Self> {
        Ok(Self {
            inputs,
            outputs,
            input_type: DataType::Struct(import_batch(input)?.schema().fields().clone()),
            output_fields: import_batch(output)?.schema().fields().clone(),
            output_schema: output.getattr("schema")?.unbind(),
        })
    }
}
