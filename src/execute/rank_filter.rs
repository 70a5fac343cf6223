//! QUALIFY on a rank.

use std::ops::RangeInclusive;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;
use arrow_select::filter::filter_record_batch;

use crate::spec::Result;

/// Which rows have one of these ranks.
pub fn has_rank(column: &ArrayRef, ranks: &RangeInclusive<u64>) -> Result<BooleanBuffer> {
    let column = arrow_cast::cast(column, &DataType::UInt64)?;
    let values = column.as_primitive::<UInt64Type>().values();
    Ok(BooleanBuffer::collect_bool(values.len(), |row| ranks.contains(&values[row])))
}

/// The rows that have one of these ranks in a column.
pub fn rows_with_rank(
    batch: &RecordBatch,
    column: usize,
    ranks: &RangeInclusive<u64>,
) -> Result<RecordBatch> {
    let kept = BooleanArray::new(has_rank(batch.column(column), ranks)?, None);
    Ok(filter_record_batch(batch, &kept)?)
}
