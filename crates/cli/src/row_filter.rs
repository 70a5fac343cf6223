//! QUALIFY and LIMIT, applied to finished batches.

use std::ops::RangeInclusive;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::DataType;
use arrow_select::filter::filter_record_batch;
use windrow::sql::BoundQuery;

use crate::failure::Result;

pub struct RowFilter {
    /// The rank's position in the batches, and the ranks that are kept.
    qualify: Option<(usize, RangeInclusive<u64>)>,
    rows_left: u64,
}

impl RowFilter {
    /// The windows' results follow `input_width` columns.
    pub fn new(query: &BoundQuery, input_width: usize) -> Self {
        let qualify = query.qualify.as_ref().map(|it| (input_width + it.window, it.ranks.clone()));
        Self { qualify, rows_left: query.limit.unwrap_or(u64::MAX) }
    }

    /// Whether no later row can be kept.
    pub fn is_done(&self) -> bool {
        self.rows_left == 0
    }

    /// The rows that are kept, if there are any.
    pub fn apply(&mut self, mut batch: RecordBatch) -> Result<Option<RecordBatch>> {
        if let Some((column, kept)) = &self.qualify {
            let ranks = arrow_cast::cast(batch.column(*column), &DataType::UInt64)?;
            let flags = BooleanArray::from_unary(ranks.as_primitive::<UInt64Type>(), |rank| {
                kept.contains(&rank)
            });
            batch = filter_record_batch(&batch, &flags)?;
        }
        let rows = self.rows_left.min(batch.num_rows() as u64);
        self.rows_left -= rows;
        Ok(match rows as usize {
            0 => None,
            rows if rows == batch.num_rows() => Some(batch),
            rows => Some(batch.slice(0, rows)),
        })
    }
}
