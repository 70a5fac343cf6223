//! Cuts and filters the batches of a join's tables.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;

use crate::columns::batches::{Batches, batch_of, cut_by_size};
use crate::columns::chunked::Chunked;
use crate::columns::decode::{decode, decoded_bytes};
use crate::columns::footprint::own_bytes;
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

/// Cuts batches so that the work on each slice is bounded.
#[derive(Clone)]
pub struct Slicer {
    pub max_rows: usize,
    /// What a slice may take once it is decoded.
    pub max_bytes: usize,
    /// The columns that are only hashed. A small dictionary in one stays, since that hashes faster.
    pub hashed: Vec<usize>,
}

impl Slicer {
    pub fn cut(&self, batch: RecordBatch) -> Vec<RecordBatch> {
        // The work on a row takes room even if its values take none.
        let max_rows = self.max_rows.min(self.max_bytes.div_ceil(size_of::<u64>())).max(1);
        let size = |columns: &[ArrayRef]| {
            let bytes = |(index, column)| match self.stays_encoded(index, column) {
                true => own_bytes(column),
                false => decoded_bytes(column),
            };
            columns.iter().enumerate().map(bytes).fold(0, usize::saturating_add)
        };
        let slices =
            of_rows(&batch, max_rows).flat_map(|slice| cut_by_size(slice, self.max_bytes, &size));
        slices.map(|(slice, _)| slice).collect()
    }

    /// Those slices, each decoded when it is asked for.
    pub fn decoded(&self, batch: RecordBatch) -> Batches {
        let slicer = self.clone();
        Box::new(self.cut(batch).into_iter().map(move |slice| {
            let column =
                |(index, column): (usize, &ArrayRef)| match slicer.stays_encoded(index, column) {
                    true => Ok(column.clone()),
                    false => decode(column),
                };
            batch_of(
                slice.columns().iter().enumerate().map(column).collect::<Result<_>>()?,
                slice.num_rows(),
            )
        }))
    }

    fn stays_encoded(&self, index: usize, column: &ArrayRef) -> bool {
        let is_small = |entries: &ArrayRef| own_bytes(entries) <= size_of::<u32>() * column.len();
        self.hashed.contains(&index)
            && column.as_any_dictionary_opt().is_some_and(|it| is_small(it.values()))
    }
}
