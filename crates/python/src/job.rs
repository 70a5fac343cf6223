//! What to compute, and the one call that computes it over whole columns.

use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::{
    ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader,
};
use arrow_schema::{Field, Fields, Schema, SchemaRef};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use windrow::{Dialect, InputOrder, JoinOrder, JoinPlan, Live, Options, Plan, Stream};

use crate::column::Column;
use crate::error::{Result, catching_panics};
use crate::expr::Expr;
use crate::query::Statement;
use crate::settings::Settings;
use crate::workers::{self, Place};

type Reader = Box<dyn RecordBatchReader + Send>;

#[pyclass(module = "windrow._native", frozen)]
pub struct Job {
    work: Work,
    options: Options,
    max_rank: Option<u64>,
    is_sorted: bool,
    /// The next run takes it over, if its columns have the same names and types.
    last_plan: Mutex<Option<Arc<Plan>>>,
}

#[derive(FromPyObject)]
enum Work {
    Exprs(Vec<Expr>),
    Statement(Py<Statement>),
}

#[pymethods]
impl Job {
    /// With `nan_is_missing`, a NaN that one step gives is null for the next. With `float32_sum`,
    /// sums and means of Float32 are rounded to it as they are written. With `max_rank`, the first
    /// expression is a rank, and only the rows up to that one are kept.
    #[new]
    #[pyo3(signature = (
        work, nan_is_missing=false, *, float32_sum=false, max_rank=None, dialect="standard",
        is_sorted=false
    ))]
    fn new(
        work: Work,
        nan_is_missing: bool,
        float32_sum: bool,
        max_rank: Option<u64>,
        dialect: &str,
        is_sorted: bool,
    ) -> PyResult<Self> {
        let dialect = dialect.parse::<Dialect>();
        let mut options =
            Options::new(dialect.map_err(|it| PyValueError::new_err(it.to_string()))?);
        options.computed_nan_as_null = nan_is_missing;
        options.float32_sum |= float32_sum;
        Ok(Self { work, options, max_rank, is_sorted, last_plan: Mutex::new(None) })
    }

    /// Gives the rows that are kept of the columns from `first_kept` on, and then of each result.
    fn run(
        &self,
        py: Python,
        inputs: Inputs,
        first_kept: usize,
        settings: Settings,
    ) -> Result<Vec<Column>> {
        if inputs.joined.is_empty() {
            return self.run_on(py, inputs.table(), first_kept, &settings);
        }
        let joined = inputs.joined.iter().map(|right| right.table().reader());
        self.run_stream(py, inputs.table(), joined.collect::<Result<_>>()?, first_kept, &settings)
    }
}

impl Job {
    pub fn run_on(
        &self,
        py: Python,
        table: Table,
        first_kept: usize,
        settings: &Settings,
    ) -> Result<Vec<Column>> {
        let threads = settings.pool_size();
        let Work::Exprs(exprs) = &self.work else {
            return self.run_stream(py, table, Vec::new(), first_kept, settings);
        };
        let plan = self.plan_for(&table, exprs, threads)?;
        let batches = table.batches(plan.input_schema())?;
        // The size of text and of lists, and the time that they take, don't follow from the rows.
        let is_bounded = plan.fields().iter().all(|field| field.data_type().is_primitive());
        let items = table.rows.saturating_mul(plan.windows().len().max(1));
        let place = if is_bounded { Place::of(threads, items) } else { Place::Pool };
        let has_only_results = first_kept == table.columns.len() && self.max_rank.is_none();
        if place == Place::Caller && has_only_results && settings.has_default_limit() {
            return place
                .run(py, threads, || Ok(by_column(&plan, plan.evaluate_batches(&batches)?)));
        }
        let stream = self.limited(plan.stream(InputOrder::any())?, settings)?;
        place.run(py, threads, || drain(stream, batches, first_kept))
    }

    fn run_stream(
        &self,
        py: Python,
        table: Table,
        joined: Vec<Reader>,
        first_kept: usize,
        settings: &Settings,
    ) -> Result<Vec<Column>> {
        let schema = table.schema();
        let batches = table.batches(&schema)?;
        Place::Pool.run(py, settings.pool_size(), || {
            drain(self.stream(schema, joined, settings)?, batches, first_kept)
        })
    }

    /// As [`Plan::evaluate_matrix`], for a table of one batch.
    pub fn run_on_matrix(
        &self,
        py: Python,
        table: Table,
        columns: usize,
        settings: &Settings,
    ) -> Result<Option<Column>> {
        let Work::Exprs(exprs) = &self.work else { return Ok(None) };
        let threads = settings.pool_size();
        let plan = self.plan_for(&table, exprs, threads)?;
        let [batch] = &table.batches(plan.input_schema())?[..] else { return Ok(None) };
        let place = Place::for_one_pass(threads, table.rows);
        Ok(place
            .run(py, threads, || Ok(plan.evaluate_matrix(batch, columns)?))?
            .map(Column::of_array))
    }

    /// Gives the input's columns and then one for each expression. `joined` has the right tables of a
    /// statement's window joins, or the one that all windows of expressions are over.
    pub fn stream(
        &self,
        input: SchemaRef,
        mut joined: Vec<Reader>,
        settings: &Settings,
    ) -> Result<Stream> {
        let options = &self.options;
        let order = if self.is_sorted { InputOrder::sorted() } else { InputOrder::any() };
        let join_order = if self.is_sorted { JoinOrder::Time } else { JoinOrder::Any };
        let stream = match &self.work {
            Work::Statement(it) if joined.is_empty() => it.get().0.stream(input, order, options)?,
            Work::Statement(it) => it.get().0.joined_stream(input, joined, join_order, options)?,
            Work::Exprs(exprs) => match joined.pop() {
                None => plan(input, exprs, options)?.stream(order)?,
                Some(right) => {
                    JoinPlan::from_exprs(input, right.schema(), &unwrapped(exprs), options)?
                        .stream(right, join_order)?
                }
            },
        };
        self.limited(stream, settings)
    }

    /// The same for rows that keep coming.
    pub fn live(&self, input: SchemaRef) -> Result<Live> {
        Ok(match &self.work {
            Work::Statement(statement) => statement.get().0.live(input, &self.options)?,
            Work::Exprs(exprs) => plan(input, exprs, &self.options)?.live()?,
        })
    }

    fn limited(&self, stream: Stream, settings: &Settings) -> Result<Stream> {
        let stream = stream.with_budget(settings.budget());
        Ok(match self.max_rank {
            Some(last) => stream.with_qualify(0, 1..=last)?,
            None => stream,
        })
    }

    fn plan_for(&self, table: &Table, exprs: &[Expr], threads: usize) -> Result<Arc<Plan>> {
        let is_parallel = threads == 0 || table.rows > workers::MAX_SERIAL_ITEMS;
        // It is locked only with the GIL, so never during a fork.
        let mut last = self.last_plan.lock().unwrap_or_else(PoisonError::into_inner);
        let fits = |plan: &&Arc<Plan>| {
            plan.options().parallel == is_parallel && table.has_schema(plan.input_schema())
        };
        if let Some(plan) = last.as_ref().filter(fits) {
            return Ok(plan.clone());
        }
        let mut options = self.options.clone();
        options.parallel = is_parallel;
        let plan = catching_panics(|| plan(table.schema(), exprs, &options))?;
        Ok(last.insert(Arc::new(plan)).clone())
    }
}

fn plan(input: SchemaRef, exprs: &[Expr], options: &Options) -> Result<Plan> {
    Ok(Plan::from_exprs(input, &unwrapped(exprs), options)?)
}

fn unwrapped(exprs: &[Expr]) -> Vec<windrow::Expr> {
    exprs.iter().map(|expr| expr.0.clone()).collect()
}

fn drain(mut stream: Stream, batches: Vec<RecordBatch>, first_kept: usize) -> Result<Vec<Column>> {
    batches.into_iter().try_for_each(|batch| stream.push(batch))?;
    stream.finish()?;
    let finished = std::iter::from_fn(|| stream.next_batch().transpose());
    let finished = finished.collect::<windrow::Result<Vec<_>>>()?;
    Ok(Column::split(&stream.schema(), &finished, first_kept))
}

fn by_column(plan: &Plan, by_batch: Vec<Vec<ArrayRef>>) -> Vec<Column> {
    let column = |(position, field): (usize, &Arc<Field>)| Column {
        field: field.clone(),
        chunks: by_batch.iter().map(|results| results[position].clone()).collect(),
    };
    plan.fields().iter().enumerate().map(column).collect()
}

/// Read from a `windrow._inputs.Inputs`.
#[derive(FromPyObject)]
struct Inputs {
    names: Vec<PyBackedStr>,
    columns: Vec<Column>,
    rows: usize,
    /// The right tables of window joins.
    joined: Vec<Inputs>,
}

impl Inputs {
    fn table(&self) -> Table<'_> {
        Table { names: &self.names, columns: &self.columns, rows: self.rows }
    }
}

pub struct Table<'a> {
    pub names: &'a [PyBackedStr],
    pub columns: &'a [Column],
    pub rows: usize,
}

impl Table<'_> {
    fn schema(&self) -> SchemaRef {
        let field = |(column, name): (&Column, &PyBackedStr)| {
            Field::clone(&column.field).with_name(&**name).with_nullable(true)
        };
        Arc::new(Schema::new(Fields::from_iter(self.columns.iter().zip(self.names).map(field))))
    }

    fn reader(&self) -> Result<Reader> {
        let schema = self.schema();
        Ok(Box::new(RecordBatchIterator::new(self.batches(&schema)?.into_iter().map(Ok), schema)))
    }

    fn has_schema(&self, schema: &Schema) -> bool {
        let is_alike = |((column, name), field): ((&Column, &PyBackedStr), &Arc<Field>)| {
            field.name() == &**name
                && field.data_type() == column.data_type()
                && field.dict_is_ordered() == column.field.dict_is_ordered()
                && field.metadata() == column.field.metadata()
        };
        schema.fields().len() == self.columns.len()
            && self.columns.iter().zip(self.names).zip(schema.fields()).all(is_alike)
    }

    /// A batch ends wherever a chunk of any column does.
    fn batches(&self, schema: &SchemaRef) -> Result<Vec<RecordBatch>> {
        if self.rows > 0 && self.columns.iter().all(|column| column.chunks.len() == 1) {
            let columns = self.columns.iter().map(|column| column.chunks[0].clone()).collect();
            return Ok(vec![batch_of(schema, columns, self.rows)?]);
        }
        let nonempty = |column: &Column| {
            Vec::from_iter(column.chunks.iter().rev().filter(|chunk| !chunk.is_empty()).cloned())
        };
        // Each column's next chunk is its last.
        let mut rest = Vec::from_iter(self.columns.iter().map(nonempty));
        let mut batches = Vec::new();
        let mut left = self.rows;
        while left > 0 {
            let rows = rest
                .iter()
                .filter_map(|chunks| chunks.last())
                .fold(left, |rows, it| rows.min(it.len()));
            let columns = rest.iter_mut().filter_map(|chunks| take_rows(chunks, rows)).collect();
            batches.push(batch_of(schema, columns, rows)?);
            left -= rows;
        }
        Ok(batches)
    }
}

pub fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

/// Takes the first rows of the last chunk.
fn take_rows(chunks: &mut Vec<ArrayRef>, rows: usize) -> Option<ArrayRef> {
    let chunk = chunks.pop()?;
    if rows == chunk.len() {
        return Some(chunk);
    }
    chunks.push(chunk.slice(rows, chunk.len() - rows));
    Some(chunk.slice(0, rows))
}
