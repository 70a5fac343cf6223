//! The rows of many batches, numbered through.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;

use crate::columns::chunked::Chunked;
use crate::columns::decode::{Read, decode, repeat};
use crate::keys::ids::Ids;
use crate::keys::key_column::KeyColumn;
use crate::spec::{Operand, Options, Result, Source, check_row_limit};

/// Batches that stay as they are, and columns that were worked out for all of their rows.
pub struct Table {
    batches: Chunked<RecordBatch>,
    /// The batches' columns come first, and then these.
    width: usize,
    added: Vec<ArrayRef>,
    keys: HashMap<usize, Arc<KeyColumn>>,
}

impl Table {
    /// Each batch has `width` columns.
    pub fn new(batches: &[RecordBatch], width: usize) -> Result<Self> {
        let batches = Chunked::new(batches.iter().cloned(), RecordBatch::num_rows);
        check_row_limit(batches.len())?;
        Ok(Self { batches, width, added: Vec::new(), keys: HashMap::new() })
    }

    pub fn rows(&self) -> usize {
        self.batches.len()
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn batch_count(&self) -> usize {
        self.batches.parts().len()
    }

    /// The rows of each batch.
    pub fn batch_ranges(&self) -> Vec<Range<usize>> {
        (0..self.batch_count()).map(|batch| self.batches.rows_of(batch)).collect()
    }

    /// Adds a column with a value for each row. Errors in it name the column `name`.
    pub fn add(&mut self, column: ArrayRef, name: &str) -> Operand {
        debug_assert_eq!(column.len(), self.rows());
        let source = Source::Column { index: self.width + self.added.len(), name: name.to_owned() };
        let data_type = column.data_type().clone();
        self.added.push(column);
        Operand { source, data_type }
    }

    fn chunk(&self, index: usize, batch: usize) -> ArrayRef {
        let rows = self.batches.rows_of(batch);
        match index.checked_sub(self.width) {
            Some(added) => self.added[added].slice(rows.start, rows.len()),
            None => self.batches.parts()[batch].column(index).clone(),
        }
    }

    pub fn is_dictionary(&self, index: usize) -> bool {
        matches!(self.chunk(index, 0).data_type(), DataType::Dictionary(..))
    }

    /// A column as it lies.
    pub fn chunks(&self, index: usize) -> Chunked<ArrayRef> {
        self.batches
            .with_parts((0..self.batch_count()).map(|batch| self.chunk(index, batch)).collect())
    }

    /// Calls `visit` with a way to read each batch, and its number of rows.
    pub fn for_each_batch(&self, mut visit: impl FnMut(&Read, usize) -> Result<()>) -> Result<()> {
        (0..self.batch_count()).try_for_each(|batch| {
            let rows = self.batches.rows_of(batch).len();
            let read = |operand: &Operand| match &operand.source {
                Source::Column { index, .. } => {
                    decode(&self.chunk(*index, batch)).map_err(|error| operand.with_column(error))
                }
                Source::Literal(value) => repeat(value, rows),
            };
            visit(&read, rows)
        })
    }

    /// A column as a key. All windows share it, and the codes of its text.
    pub(super) fn key_column(
        &mut self,
        key: &Operand,
        options: &Options,
    ) -> Result<Arc<KeyColumn>> {
        let index = key.index().expect("a key is a column");
        if let Some(column) = self.keys.get(&index) {
            return Ok(column.clone());
        }
        let column =
            KeyColumn::new(&self.chunks(index), options).map_err(|error| key.with_column(error))?;
        Ok(self.keys.entry(index).or_insert(Arc::new(column)).clone())
    }

    /// A number for each row's text that is equal for equal texts and, if `ordered`, rises with
    /// them. It is null for a null.
    pub fn text_codes(
        &mut self,
        key: &Operand,
        ordered: bool,
        options: &Options,
    ) -> Result<(Ids, Option<NullBuffer>)> {
        let column = self.key_column(key, options)?;
        let codes = if ordered { column.text_ranks(options) } else { column.text_ids(options) };
        Ok((codes.clone(), column.nulls.clone()))
    }
}
