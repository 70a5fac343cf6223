//! Cuts and filters the batches of a join's tables.

use std::ops::Range;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;

use crate::columns::batches::{Batches, batch_of, cut_by_size};
use crate::columns::chunked::Chunked;
use crate::columns::decode::{decode, decoded_bytes};
use crate::runtime::schedule::chunk_ranges;
use crate::spec::{Operand, Result};

pub fn row_count(batches: &[RecordBatch]) -> usize {
    batches.iter().map(RecordBatch::num_rows).sum()
}

pub fn column_of<'a>(batch: &'a RecordBatch, operand: &Operand) -> &'a ArrayRef {
    batch.column(operand.index().expect("a key is a column"))
}

/// The rows in which a key isn't null, if there is such a key.
pub fn without_nulls(batch: &RecordBatch, key: Option<&Operand>) -> Result<RecordBatch> {
    match key.and_then(|key| column_of(batch, key).logical_nulls()) {
        Some(nulls) => {
            Ok(filter_record_batch(batch, &BooleanArray::new(nulls.into_inner(), None))?)
        }
        None => Ok(batch.clone()),
    }
}

/// Some rows of a table.
pub fn slices<'a>(
    batches: impl IntoIterator<Item = &'a RecordBatch>,
    rows: Range<usize>,
) -> Vec<RecordBatch> {
    let batches = Chunked::new(batches, |batch| batch.num_rows());
    let pieces = batches.pieces(rows);
    pieces.map(|(batch, rows)| batches.parts()[batch].slice(rows.start, rows.len())).collect()
}

/// Slices of at most so many rows.
pub fn of_rows(batch: &RecordBatch, max_rows: usize) -> impl Iterator<Item = RecordBatch> {
    chunk_ranges(0..batch.num_rows(), max_rows).map(|rows| batch.slice(rows.start, rows.len()))
}

/// The same, and each takes about `max_bytes` at most once it is decoded.
pub fn cut(batch: RecordBatch, max_rows: usize, max_bytes: usize) -> Vec<RecordBatch> {
    // The work on a row takes room even if its values take none.
    let max_rows = max_rows.min(max_bytes.div_ceil(size_of::<u64>())).max(1);
    let size =
        |columns: &[ArrayRef]| columns.iter().map(decoded_bytes).fold(0, usize::saturating_add);
    let slices = of_rows(&batch, max_rows).flat_map(|slice| cut_by_size(slice, max_bytes, &size));
    slices.map(|(slice, _)| slice).collect()
}

/// Those slices, each decoded when it is asked for.
pub fn decoded_slices(batch: RecordBatch, max_rows: usize, max_bytes: usize) -> Batches {
    Box::new(cut(batch, max_rows, max_bytes).into_iter().map(|slice| {
        batch_of(slice.columns().iter().map(decode).collect::<Result<_>>()?, slice.num_rows())
    }))
}
