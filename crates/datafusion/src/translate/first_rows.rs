//! Aggregates of all rows, where a sort above keeps only a few: `count(*) OVER () ... ORDER BY t LIMIT 50`.
//!
//! Every row has the same results. So the aggregates get only the columns that they read, a top-N keeps
//! the rows that the sort is going to, and no other row is held or spilled.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, NullArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{SortOptions, take};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::error::Result;
use windrow::{Call, Function, Over, Plan};

use super::compiled_windows::{CompiledWindows, shape_of};
use super::over::key_at;

#[derive(Debug)]
pub(crate) struct FirstRows {
    pub count: usize,
    /// One call to `row_number`, in the sort's order.
    pub ranks: Plan,
    /// The node's windows, with the null type for each column that they don't read.
    pub totals: Plan,
    compiled: Arc<CompiledWindows>,
}

impl FirstRows {
    /// `keys` are the sort's, by their positions in the node's input.
    pub fn new(
        compiled: &Arc<CompiledWindows>,
        keys: &[(usize, SortOptions)],
        count: usize,
    ) -> windrow::Result<Self> {
        let plan = &compiled.plan;
        let input = plan.input_schema();
        let keys = keys.iter().map(|&(position, options)| key_at(position, options));
        let rank = Call::new(Function::RowNumber).over(keys.fold(Over::new(), Over::order_by));
        let read = plan.columns_read();
        let fields = input.fields().iter().enumerate().map(|(position, field)| {
            match read.contains(&position) {
                true => Arc::clone(field),
                false => Arc::new(Field::new(field.name(), DataType::Null, true)),
            }
        });
        let narrow = Arc::new(Schema::new(Vec::from_iter(fields)));
        Ok(Self {
            count,
            ranks: Plan::new(Arc::clone(input), &[rank], plan.options())?,
            totals: Plan::new(narrow, plan.windows(), plan.options())?,
            compiled: Arc::clone(compiled),
        })
    }

    /// One of the node's input batches, for [`Self::ranks`] and then for [`Self::totals`].
    pub fn to_inputs(&self, batch: &RecordBatch) -> Result<[RecordBatch; 2]> {
        let whole = self.compiled.to_input(batch)?;
        let schema = self.totals.input_schema();
        let unread: ArrayRef = Arc::new(NullArray::new(batch.num_rows()));
        let columns = schema.fields().iter().zip(whole.columns()).map(|(field, column)| {
            Arc::clone(if field.data_type().is_null() { &unread } else { column })
        });
        let narrow = RecordBatch::try_new_with_options(
            Arc::clone(schema),
            columns.collect(),
            &shape_of(batch),
        )?;
        Ok([whole, narrow])
    }

    /// The node's output for some ranked rows, with the results of any one row of `totals`.
    pub fn to_output(&self, ranked: &RecordBatch, totals: &RecordBatch) -> Result<RecordBatch> {
        let width = self.ranks.input_schema().fields().len();
        let first = UInt32Array::from(vec![0; ranked.num_rows()]);
        let mut columns = ranked.columns()[..width].to_vec();
        for result in &totals.columns()[width..] {
            columns.push(take(result, &first, None)?);
        }
        self.compiled.to_output(&columns, ranked.num_rows())
    }
}
