//! Windows that were checked against a schema.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Fields, SchemaRef};

use super::batch::{self, Delivery, Evaluated};
use crate::arrange::Table;
use crate::frames::FrameResolver;
use crate::kernels::strategy::Strategy;
use crate::keys::ranker::Ranker;
use crate::runtime::interrupt::interruptible;
use crate::spec::{
    CheckedWindow, Column, Error, Operand, Options, RankedColumns, Result, SortKey, Window,
    check_nesting, check_row_limit, with_fields,
};

/// Windows that were checked against a schema, ready for any number of batches or streams.
///
/// Windows with the same keys share the work of grouping and sorting the rows. A clone is cheap.
///
/// ```
/// use arrow_array::{cast::AsArray, record_batch, types::Int64Type};
/// use windrow::{Call, Function, Options, Over, Plan};
///
/// let batch = record_batch!(("day", Int32, [2, 3, 1]), ("sales", Int64, [20, 30, 10]))?;
/// let so_far = Call::new(Function::Sum).arg("sales").over(Over::new().order_by("day"));
///
/// let plan = Plan::new(batch.schema(), &[so_far], &Options::default())?;
/// let columns = plan.evaluate(&batch)?;
/// assert_eq!(columns[0].as_primitive::<Int64Type>().values(), &[30, 60, 10]);
/// # Ok::<(), arrow_schema::ArrowError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Plan {
    /// The columns that the windows read: the input's, and then the ranks of ordered categories.
    pub(super) schema: SchemaRef,
    pub(super) ranked: RankedColumns,
    pub(super) windows: Arc<[CheckedWindow]>,
    pub(super) options: Options,
    fields: Fields,
    /// The windows as the caller gave them.
    given: Arc<[Window]>,
}

impl Plan {
    /// Checks the windows against the schema. An error names the first that doesn't fit.
    pub fn new(schema: SchemaRef, windows: &[Window], options: &Options) -> Result<Self> {
        for field in schema.fields() {
            check_nesting(field.data_type()).map_err(|error| error.in_column(field.name()))?;
        }
        let mut ranked = RankedColumns::new(schema.clone());
        let check = |window| {
            let checked = CheckedWindow::new(window, &mut ranked, options)?;
            FrameResolver::new(&checked.frame, options)
                .map_err(|error| error.in_window(&checked.name))?;
            Ok(checked)
        };
        let given = windows.into();
        let windows: Arc<[_]> = windows.iter().map(check).collect::<Result<_>>()?;
        let fields = windows.iter().map(CheckedWindow::decoded_field).collect();
        let schema = ranked.extend(&schema);
        Ok(Self { schema, ranked, windows, options: options.clone(), fields, given })
    }

    /// The result's field for each window.
    pub fn fields(&self) -> &Fields {
        &self.fields
    }

    /// The windows, as they were given.
    pub fn windows(&self) -> &[Window] {
        &self.given
    }

    /// The options that it runs under.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The schema that the windows were checked against.
    pub fn input_schema(&self) -> &SchemaRef {
        self.ranked.input()
    }

    /// The positions of the input columns whose values it reads, ascending and without repeats.
    /// The offsets of a frame that the function ignores, as `rank` does, aren't read.
    pub fn columns_read(&self) -> Vec<usize> {
        let operands = self.windows.iter().flat_map(CheckedWindow::operands);
        let positions: BTreeSet<usize> =
            operands.filter_map(|it| self.ranked.input_index(it)).collect();
        positions.into_iter().collect()
    }

    /// The input positions of a window's partition keys, or `None` if there is no such window.
    pub fn partition_keys(&self, window: usize) -> Option<Vec<usize>> {
        self.windows.get(window)?.keys.partition.iter().map(Operand::index).collect()
    }

    /// A window's order keys, or `None` if there is no such window. Each names its column by
    /// position and says where its nulls go, so an engine can sort for [`InputOrder::sorted`](crate::InputOrder::sorted).
    /// It must sort an ordered dictionary in the order of its categories.
    pub fn order_keys(&self, window: usize) -> Option<Vec<SortKey>> {
        let keys = self.windows.get(window)?.keys.order.iter().map(|key| {
            let column = Column::at(self.ranked.input_index(&key.operand)?);
            Some(SortKey { column, descending: key.descending, nulls_first: Some(key.nulls_first) })
        });
        keys.collect()
    }

    /// One column for each window. Rows may come in any order, and results are in that order.
    /// Rows that tie on a window's keys keep their order within it.
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        Ok(self.evaluate_batches(std::slice::from_ref(batch))?.remove(0))
    }

    /// The same for the rows of many batches, taken as one table: for each batch, one column for
    /// each window. The batches are read where they lie, and their dictionaries may differ.
    ///
    /// ```
    /// use arrow_array::{cast::AsArray, record_batch, types::Int64Type};
    /// use windrow::{Call, Function, Options, Over, Plan};
    ///
    /// let monday = record_batch!(("shop", Utf8, ["a", "b"]), ("sales", Int64, [1, 20]))?;
    /// let tuesday = record_batch!(("shop", Utf8, ["b"]), ("sales", Int64, [300]))?;
    /// let total = Call::new(Function::Sum).arg("sales").over(Over::new().partition_by("shop"));
    ///
    /// let plan = Plan::new(monday.schema(), &[total], &Options::default())?;
    /// let results = plan.evaluate_batches(&[monday, tuesday])?;
    /// assert_eq!(results[0][0].as_primitive::<Int64Type>().values(), &[1, 320]);
    /// assert_eq!(results[1][0].as_primitive::<Int64Type>().values(), &[320]);
    /// # Ok::<(), arrow_schema::ArrowError>(())
    /// ```
    pub fn evaluate_batches(&self, batches: &[RecordBatch]) -> Result<Vec<Vec<ArrayRef>>> {
        interruptible(|| {
            let mut ranker = Ranker::new(&self.ranked)?;
            let results = self.run(batches, &mut ranker)?;
            let results = batch::by_batch(&self.windows, &results, batches, &self.options)?;
            results.into_iter().map(|columns| ranker.decode_all(&self.windows, columns)).collect()
        })
    }

    fn run(&self, batches: &[RecordBatch], ranker: &mut Ranker) -> Result<Vec<Evaluated>> {
        batches.iter().try_for_each(|batch| self.check_batch(batch))?;
        let mut table = self.table(&ranker.all_with_ranks(batches)?)?;
        batch::evaluate(&self.windows, &mut table, Delivery::Whole, &self.options)
    }

    /// Evaluates the batch, and says what that took: a line for each window, with its name, how its
    /// rows were arranged and the algorithms that ran. They depend on the rows as well as on the
    /// window. The text is for people, and may change in any release.
    pub fn explain(&self, batch: &RecordBatch) -> Result<String> {
        let line = |(window, result): (&CheckedWindow, Evaluated)| {
            let strategies = result.strategies.into_iter().map(Strategy::name);
            let steps: Vec<_> = [result.arrangement].into_iter().chain(strategies).collect();
            format!("{}: {}\n", window.name, steps.join(", "))
        };
        let mut ranker = Ranker::new(&self.ranked)?;
        let results = interruptible(|| self.run(std::slice::from_ref(batch), &mut ranker))?;
        Ok(self.windows.iter().zip(results).map(line).collect())
    }

    /// The batches have their ranks.
    pub(super) fn table(&self, batches: &[RecordBatch]) -> Result<Table> {
        Table::new(batches, self.schema.fields().len())
    }

    /// The input's fields, then one for each window.
    pub(super) fn output_schema(&self) -> SchemaRef {
        with_fields(self.input_schema(), self.fields.iter().cloned())
    }

    /// The same while the batches still have their ranks.
    pub(super) fn ranked_output_schema(&self) -> SchemaRef {
        with_fields(&self.schema, self.windows.iter().map(|window| window.field().into()))
    }

    pub(super) fn check_batch(&self, batch: &RecordBatch) -> Result<()> {
        let fields = self.input_schema().fields();
        let given = batch.num_columns();
        if given != fields.len() {
            return Err(Error::invalid_data(format!(
                "the batch has {given} columns, but the schema has {}",
                fields.len()
            )));
        }
        match fields
            .iter()
            .zip(batch.columns())
            .find(|(field, column)| field.data_type() != column.data_type())
        {
            Some((field, column)) => {
                let cause = format!(
                    "the batch holds {}, but the schema says {}",
                    column.data_type(),
                    field.data_type()
                );
                Err(Error::invalid_data(cause).in_column(field.name()))
            }
            None => check_row_limit(batch.num_rows()),
        }
    }
}
