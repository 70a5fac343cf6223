//! Computes some nodes of a graph from the columns of a batch.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, new_empty_array};
use arrow_schema::{DataType, SchemaRef};
use arrow_select::filter::filter_record_batch;

use super::categories::CategoryOrders;
use super::failures::{Failure, Failures};
use super::graph::{Graph, NodeId, NodeKind, Origin};
use super::kernels::{Kernel, KernelContext, Value, rows_where};
use crate::columns::batches::batch_with;
use crate::columns::decode::{decode, decoded_bytes};
use crate::columns::fit::fit_bytes;
use crate::columns::footprint::own_bytes;
use crate::columns::number::values_of;
use crate::columns::output::{Writer, build_several};
use crate::columns::take::concat;
use crate::kernels::bitmap::bits::Bits;
use crate::runtime::interrupt::checkpoint;
use crate::runtime::schedule::chunk_ranges;
use crate::spec::{Error, Options, Result};

/// A call to one of Arrow's kernels costs as much as a few hundred rows, so a step takes this many
/// of the windows' blocks at once. Its values still fit in the second cache.
const BLOCKS_PER_STEP: usize = 4;

/// A projection: the steps that make one batch of another, row by row.
pub struct Program {
    /// Each reads only earlier ones.
    steps: Vec<Step>,
    /// For each column of the result: a position among the batch's columns, and then `results`.
    outputs: Vec<usize>,
    /// The steps whose values are written out.
    results: Vec<usize>,
    schema: SchemaRef,
    category_columns: BTreeSet<usize>,
}

struct Step {
    source: StepSource,
    data_type: DataType,
    /// The last step that reads it, after which its values are freed.
    last_reader: usize,
    origin: Option<Arc<Origin>>,
    /// The input column to name in an error.
    column: Option<String>,
}

enum StepSource {
    Column(usize),
    Literal(ArrayRef),
    Kernel(Kernel, Vec<usize>),
}

/// A step's values in one block.
struct Computed {
    value: Value,
    failures: Failures,
}

impl Program {
    /// Computes the nodes `wanted`, as the fields of `schema`, from batches whose columns are the
    /// nodes `given`. Those must include all windows and input columns that are needed.
    pub fn new(graph: &Graph, given: &[NodeId], wanted: &[NodeId], schema: SchemaRef) -> Arc<Self> {
        let column_of: HashMap<NodeId, usize> = given.iter().copied().zip(0..).collect();
        let computed = Vec::from_iter(BTreeSet::from_iter(
            wanted.iter().copied().filter(|id| !column_of.contains_key(id)),
        ));
        let needed = graph.reachable(&computed, &|id| column_of.contains_key(&id));
        let step_of = |id: &NodeId| needed.binary_search(id).expect("operands are reachable");

        let mut steps: Vec<Step> = Vec::new();
        for (position, &id) in needed.iter().enumerate() {
            let node = &graph.nodes()[id];
            let source = match (column_of.get(&id), &node.kind) {
                (Some(&column), _) => StepSource::Column(column),
                (None, NodeKind::Literal(value)) => StepSource::Literal(value.clone()),
                (None, NodeKind::Kernel(kernel)) => {
                    let operands = Vec::from_iter(node.operands.iter().map(step_of));
                    operands.iter().for_each(|&operand| steps[operand].last_reader = position);
                    StepSource::Kernel(kernel.clone(), operands)
                }
                (None, NodeKind::Input | NodeKind::Window(..)) => unreachable!("it must be given"),
            };
            steps.push(Step {
                source,
                data_type: node.data_type.clone(),
                last_reader: position,
                origin: node.origin.clone(),
                column: node.column.map(|column| graph.input.field(column).name().clone()),
            });
        }
        let results = Vec::from_iter(computed.iter().map(step_of));
        results.iter().for_each(|&result| steps[result].last_reader = usize::MAX);
        let output = |id: &NodeId| match column_of.get(id) {
            Some(&column) => column,
            None => given.len() + computed.partition_point(|earlier| earlier < id),
        };
        let category_columns = graph.nodes().iter().filter_map(|node| match &node.kind {
            NodeKind::Kernel(kernel) => kernel.category_column(),
            NodeKind::Input | NodeKind::Literal(_) | NodeKind::Window(..) => None,
        });
        Arc::new(Self {
            steps,
            outputs: wanted.iter().map(output).collect(),
            results,
            schema,
            category_columns: category_columns.collect(),
        })
    }

    /// An estimate of the memory that its results take for a batch.
    pub fn result_bytes(&self, batch: &RecordBatch) -> usize {
        let rows = batch.num_rows();
        // A text or a nested value is one of the operands', or else is short.
        let varying = || {
            let sizes = self.steps.iter().map(|step| match &step.source {
                _ if step.data_type.is_primitive() => 0,
                StepSource::Column(column) => decoded_bytes(batch.column(*column)),
                StepSource::Literal(value) => own_bytes(value).saturating_mul(rows),
                StepSource::Kernel(..) => 0,
            });
            sizes.fold(size_of::<[u64; 4]>() * rows, usize::saturating_add)
        };
        let sizes = self.results.iter().map(|&step| match &self.steps[step].data_type {
            DataType::Boolean => rows,
            data_type => data_type.primitive_width().map_or_else(varying, |width| width * rows),
        });
        sizes.fold(0, usize::saturating_add)
    }

    pub fn evaluate(
        &self,
        batches: &[RecordBatch],
        categories: &CategoryOrders,
        options: &Options,
    ) -> Result<Vec<RecordBatch>> {
        self.category_columns.iter().try_for_each(|&column| categories.observe(column, batches))?;
        let rows = if self.results.is_empty() {
            0
        } else {
            batches.iter().map(RecordBatch::num_rows).sum()
        };
        let projected = options.schedule().for_rows(rows).map(batches.iter().collect(), |batch| {
            let columns = [batch.columns(), &self.compute(batch, categories, options)?].concat();
            let outputs = self.outputs.iter().map(|&position| columns[position].clone());
            batch_with(&self.schema, outputs.collect(), batch.num_rows())
        });
        projected.into_iter().collect()
    }

    /// The rows of a batch in which its only result is true.
    pub fn filter(
        &self,
        batch: &RecordBatch,
        categories: &CategoryOrders,
        options: &Options,
    ) -> Result<RecordBatch> {
        let output = self.evaluate(std::slice::from_ref(batch), categories, options)?.remove(0);
        let condition = arrow_cast::cast(&decode(output.column(0))?, &DataType::Boolean)?;
        Ok(filter_record_batch(batch, condition.as_boolean())?)
    }

    fn compute(
        &self,
        batch: &RecordBatch,
        categories: &CategoryOrders,
        options: &Options,
    ) -> Result<Vec<ArrayRef>> {
        let rows = batch.num_rows();
        let results = Vec::from_iter(self.results.iter().map(|&step| &self.steps[step]));
        if rows == 0 || results.is_empty() {
            return Ok(results.iter().map(|step| new_empty_array(&step.data_type)).collect());
        }
        let widths = Vec::from_iter(
            results.iter().map(|step| step.data_type.primitive_width().unwrap_or(0)),
        );
        // Encoded columns can have far more rows than bytes.
        let fit = fit_bytes(widths.iter().sum::<usize>() * rows, usize::MAX);
        fit.or_refuse().map_err(|error| results[0].with_names(error))?;
        let columns = self.sliceable_columns(batch)?;
        let run = |rows| self.run_block(&columns, rows, categories, options);

        let schedule = options.schedule().for_rows(rows);
        let block_rows = BLOCKS_PER_STEP * schedule.block;
        // Joining blocks would repeat a dictionary's entries.
        if rows <= block_rows
            || results.iter().any(|step| matches!(step.data_type, DataType::Dictionary(..)))
        {
            return run(0..rows);
        }
        let written =
            build_several(schedule, &widths, &schedule.tasks(0..rows), &|task, writers| {
                let outcome = chunk_ranges(task.clone(), block_rows).try_for_each(|block| {
                    let offset = block.start - task.start;
                    writers
                        .iter_mut()
                        .zip(run(block)?)
                        .for_each(|(writer, values)| write(writer, offset, values));
                    Ok(())
                });
                for writer in writers.iter_mut().filter(|writer| writer.validity.len() > 0) {
                    writer.validity.extend_with(true, task.len() - writer.validity.len());
                }
                vec![outcome; writers.len()]
            });
        let arrays = written.into_iter().zip(results).map(|(written, step)| match written? {
            written if step.data_type.is_primitive() => written.into_array(&step.data_type),
            written => concat(&written.arrays).map_err(|error| step.with_names(error)),
        });
        arrays.collect()
    }

    /// Decoding a slice of runs or of nested values looks at the whole array, so those are decoded once.
    fn sliceable_columns(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let mut columns = batch.columns().to_vec();
        for step in &self.steps {
            let StepSource::Column(position) = step.source else { continue };
            let column = &mut columns[position];
            let is_plain_dictionary = matches!(column.data_type(), DataType::Dictionary(_, values) if **values == step.data_type);
            if step.data_type.is_nested() || !is_plain_dictionary {
                *column = decode(column).map_err(|error| step.with_names(error))?;
            }
        }
        Ok(columns)
    }

    fn run_block(
        &self,
        columns: &[ArrayRef],
        rows: Range<usize>,
        categories: &CategoryOrders,
        options: &Options,
    ) -> Result<Vec<ArrayRef>> {
        let context = KernelContext { rows: rows.len(), options, categories };
        let mut slots: Vec<Option<Computed>> = Vec::with_capacity(self.steps.len());
        let without_failures = |value| Computed { value, failures: Failures::default() };
        for (position, step) in self.steps.iter().enumerate() {
            checkpoint();
            let computed = match &step.source {
                StepSource::Column(column) => {
                    match columns[*column].slice(rows.start, rows.len()) {
                        plain if *plain.data_type() == step.data_type => Ok(plain),
                        dictionary => decode(&dictionary),
                    }
                    .map(|values| without_failures(Value::column(values)))
                }
                StepSource::Literal(value) => {
                    Ok(without_failures(Value { array: value.clone(), is_scalar: true }))
                }
                StepSource::Kernel(kernel, operands) => {
                    let read = Vec::from_iter(operands.iter().flat_map(|&operand| &slots[operand]));
                    let computed = run_kernel(kernel, &read, position, &step.data_type, &context);
                    for &operand in operands
                        .iter()
                        .filter(|&&operand| self.steps[operand].last_reader == position)
                    {
                        slots[operand] = None;
                    }
                    computed
                }
            };
            slots.push(Some(computed.map_err(|error| step.with_names(error))?));
        }
        let results = || self.results.iter().flat_map(|&step| &slots[step]);
        if let Some((failure, row)) =
            results().filter_map(|it| it.failures.first()).min_by_key(|&(_, row)| row)
        {
            let step = &self.steps[failure.step];
            let StepSource::Kernel(kernel, _) = &step.source else {
                unreachable!("only kernels fail")
            };
            return Err(step.with_names(kernel.refusal(&failure.operand.row(row), &step.data_type)));
        }
        results().map(|computed| computed.value.broadcast(rows.len())).collect()
    }
}

impl Step {
    fn with_names(&self, error: Error) -> Error {
        let error = self.origin.iter().fold(error, |error, origin| origin.with_names(error));
        self.column.iter().fold(error, |error, column| error.in_column(column))
    }
}

fn run_kernel(
    kernel: &Kernel,
    operands: &[&Computed],
    step: usize,
    to: &DataType,
    context: &KernelContext,
) -> Result<Computed> {
    let mut values = Vec::from_iter(operands.iter().map(|operand| operand.value.clone()));
    if values.iter().all(|value| value.is_scalar) {
        values[0] = Value::column(values[0].broadcast(context.rows)?);
    }
    let (results, misfits) = kernel.run(&values, to, context)?;
    let mut failures = Failures::default();
    for (position, operand) in operands.iter().enumerate().filter(|(_, it)| !it.failures.is_empty())
    {
        let test = |operand: usize, wanted| {
            values[operand].broadcast(context.rows).map(|it| rows_where(&it, wanted))
        };
        // The other operand of AND or OR may decide the result alone, unless it has failed too.
        let undecided = |decisive| -> Result<_> {
            let other = 1 - position;
            Ok(!&operands[other].failures.sound_among(test(other, decisive)?))
        };
        let counts = match (kernel, position) {
            (Kernel::Choose, 1) => Some(test(0, true)?),
            (Kernel::Choose, 2) => Some(!&test(0, true)?),
            (Kernel::And, _) => Some(undecided(false)?),
            (Kernel::Or, _) => Some(undecided(true)?),
            _ => None,
        };
        failures.inherit(&operand.failures, counts.as_ref());
    }
    if let Some(rows) = misfits {
        failures.add(Failure { step, rows, operand: values.swap_remove(0) });
    }
    Ok(Computed { value: Value::column(results), failures })
}

/// Appends a block's values, which begin `offset` rows into their task.
fn write(writer: &mut Writer, offset: usize, values: ArrayRef) {
    if !values.data_type().is_primitive() {
        return writer.arrays.push(values);
    }
    writer.values.copy(values_of(&values).as_slice());
    if let Some(nulls) = values.nulls().filter(|nulls| nulls.null_count() > 0) {
        writer.validity.extend_with(true, offset - writer.validity.len());
        writer.validity.extend_from(&Bits::from(nulls.inner()), 0..values.len());
    }
}
