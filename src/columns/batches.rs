//! Builds record batches, and splits them by row count or by size.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, Schema, SchemaRef};

use crate::runtime::schedule::chunk_ranges;
use crate::spec::Result;

/// A lazy sequence of non-empty batches.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// A batch that keeps its number of rows even if it has no column.
pub fn batch_with(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

/// A batch whose fields have no names, as spill files hold them.
pub fn batch_of(columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let fields: Vec<_> =
        columns.iter().map(|column| Field::new("", column.data_type().clone(), true)).collect();
    batch_with(&Arc::new(Schema::new(fields)), columns, rows)
}

/// The columns at these positions, without their names.
pub fn project(batch: &RecordBatch, columns: &[usize]) -> Result<RecordBatch> {
    batch_of(columns.iter().map(|&index| batch.column(index).clone()).collect(), batch.num_rows())
}

/// The first `rows` of a batch and, unless those are all, the rest.
pub fn split(batch: RecordBatch, rows: usize) -> (RecordBatch, Option<RecordBatch>) {
    match batch.num_rows().saturating_sub(rows) {
        0 => (batch, None),
        rest => (batch.slice(0, rows), Some(batch.slice(rows, rest))),
    }
}

/// Replaces each batch by those that `expand` makes of it.
pub fn flat_map(
    source: Batches,
    mut expand: impl FnMut(RecordBatch) -> Result<Batches> + Send + 'static,
) -> Batches {
    flatten(source.map(move |batch| batch.and_then(&mut expand)))
}

/// The batches of one sequence after another.
pub fn flatten(sequences: impl Iterator<Item = Result<Batches>> + Send + 'static) -> Batches {
    let failed = |error| -> Batches { Box::new([Err(error)].into_iter()) };
    Box::new(sequences.flat_map(move |sequence| sequence.unwrap_or_else(failed)))
}

pub fn from_vec(batches: Vec<RecordBatch>) -> Batches {
    Box::new(batches.into_iter().map(Ok))
}

/// Splits a batch into slices of one row or at most `max_bytes`, and returns each with its size. A
/// slice that splitting wouldn't shrink, such as one with a large dictionary, stays whole.
pub fn cut_by_size(
    batch: RecordBatch,
    max_bytes: usize,
    size: &dyn Fn(&[ArrayRef]) -> usize,
) -> Vec<(RecordBatch, usize)> {
    let mut pieces = Vec::new();
    let mut pending = vec![batch];
    while let Some(batch) = pending.pop() {
        let rows = batch.num_rows();
        let bytes = size(batch.columns());
        let fixed =
            if bytes > max_bytes && rows > 1 { size(batch.slice(0, 0).columns()) } else { bytes };
        if bytes - fixed.min(bytes) <= max_bytes.max(fixed) {
            pieces.extend((rows > 0).then_some((batch, bytes)));
            continue;
        }
        let parts = (bytes - fixed).div_ceil(max_bytes.max(fixed).max(1)) + 1;
        let ranges: Vec<_> = chunk_ranges(0..rows, rows.div_ceil(parts)).collect();
        pending.extend(ranges.into_iter().rev().map(|rows| batch.slice(rows.start, rows.len())));
    }
    pieces
}
