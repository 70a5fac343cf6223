//! Windows that were checked against a schema.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Fields, SchemaRef};

use super::stages::Stages;
use crate::frames::FrameResolver;
use crate::spec::{
    CheckedWindow, Column, Error, Operand, Options, OrderKey, RankedColumns, Result, SortKey,
    Window, check_nesting, check_row_limit, with_fields,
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
    pub(crate) schema: SchemaRef,
    pub(crate) ranked: RankedColumns,
    pub(crate) stages: Arc<Stages>,
    pub(crate) options: Options,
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
        let windows: Vec<_> = windows.iter().map(check).collect::<Result<_>>()?;
        let fields = windows.iter().map(CheckedWindow::decoded_field).collect();
        let schema = ranked.extend(&schema);
        let stages = Arc::new(Stages::new(windows));
        Ok(Self { schema, ranked, stages, options: options.clone(), fields, given })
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
        let operands = self.stages.windows.iter().flat_map(CheckedWindow::operands);
        let positions: BTreeSet<usize> =
            operands.filter_map(|it| self.ranked.input_index(it)).collect();
        positions.into_iter().collect()
    }

    /// The input positions of a window's partition keys, or `None` if there is no such window.
    pub fn partition_keys(&self, window: usize) -> Option<Vec<usize>> {
        self.stages.windows.get(window)?.keys.partition.iter().map(Operand::index).collect()
    }

    /// A window's order keys, or `None` if there is no such window. Each names its column by
    /// position and says where its nulls go, so an engine can sort for [`InputOrder::sorted`](crate::InputOrder::sorted).
    /// It must sort an ordered dictionary in the order of its categories.
    pub fn order_keys(&self, window: usize) -> Option<Vec<SortKey>> {
        let keys = self.stages.windows.get(window)?.keys.order.iter().map(|key| {
            let column = Column::at(self.ranked.input_index(&key.operand)?);
            Some(SortKey { column, descending: key.descending, nulls_first: Some(key.nulls_first) })
        });
        keys.collect()
    }

    /// The same plan for a stream, whose input is promised to be in the order of `keys`. It points
    /// those at the ranks of their ordered categories.
    pub(crate) fn ranking_also(mut self, keys: &mut [OrderKey]) -> Self {
        self.ranked.rank_keys(keys, false, None);
        self.schema = self.ranked.extend(self.input_schema());
        self
    }

    /// The number of columns in a batch that has its ranks.
    pub(crate) fn width(&self) -> usize {
        self.schema.fields().len()
    }

    /// The input's fields, then one for each window.
    pub(crate) fn output_schema(&self) -> SchemaRef {
        with_fields(self.input_schema(), self.fields.iter().cloned())
    }

    /// The same while the batches still have their ranks.
    pub(crate) fn ranked_output_schema(&self) -> SchemaRef {
        let results = self.stages.windows.iter().map(|window| window.field().into());
        with_fields(&self.schema, results)
    }

    pub(crate) fn check_batch(&self, batch: &RecordBatch) -> Result<()> {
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
