//! Windows that were checked against a schema.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Fields, SchemaRef};

use super::{InputOrder, Stream, batch};
use crate::frames::Bounds;
use crate::spec::{CheckedWindow, Error, Options, Result, Window, check_row_limit};

/// Windows that were checked against a schema, ready for any number of batches or streams.
///
/// Windows with the same keys share one sort and one set of boundaries. A clone is cheap.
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
    pub(super) schema: SchemaRef,
    pub(super) windows: Arc<[CheckedWindow]>,
    pub(super) options: Options,
    fields: Fields,
}

impl Plan {
    /// Checks the windows against the schema. An error names the first that doesn't fit.
    pub fn new(schema: SchemaRef, windows: &[Window], options: &Options) -> Result<Self> {
        let check = |window| {
            let checked = CheckedWindow::new(window, &schema, options)?;
            Bounds::new(&checked.frame, options).map_err(|error| error.in_window(&checked.name))?;
            Ok(checked)
        };
        let windows: Arc<[_]> = windows.iter().map(check).collect::<Result<_>>()?;
        let fields = windows.iter().map(CheckedWindow::field).collect();
        Ok(Self { schema, windows, options: options.clone(), fields })
    }

    /// The result's field for each window.
    pub fn fields(&self) -> &Fields {
        &self.fields
    }

    /// One column for each window. Rows may come in any order, and results are in that order.
    /// Rows that tie on a window's keys keep their order within it.
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        self.check_batch(batch)?;
        batch::evaluate(&self.windows, batch.columns(), batch.num_rows(), &self.options)
    }

    /// An operator for input that arrives in batches, in the given order.
    pub fn stream(&self, order: InputOrder) -> Result<Stream> {
        Stream::new(self.clone(), &order)
    }

    pub(super) fn check_batch(&self, batch: &RecordBatch) -> Result<()> {
        let (fields, given) = (self.schema.fields(), batch.num_columns());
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
