//! The input batches as one table, with row numbers that run across batches.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;

use super::cache::ArrangementCache;
use crate::columns::chunked::Chunked;
use crate::columns::decode::{Read, decode, repeat};
use crate::keys::ids::Ids;
use crate::keys::key_column::KeyColumn;
use crate::spec::{Operand, Options, Result, Source, check_row_limit};

/// The input batches, not concatenated, plus computed columns that span all of their rows.
pub struct Table {
    batches: Chunked<RecordBatch>,
    /// The number of input columns. Column indices from here on refer to `added`.
    width: usize,
    added: Vec<ArrayRef>,
    keys: HashMap<usize, Arc<KeyColumn>>,
    /// Present if other levels of the plan see the same rows.
    pub cache: Option<ArrangementCache>,
}

impl Table {
    /// Each batch has `width` columns.
    pub fn new(batches: &[RecordBatch], width: usize) -> Result<Self> {
        let batches = Chunked::new(batches.iter().cloned(), RecordBatch::num_rows);
        check_row_limit(batches.len())?;
        Ok(Self { batches, width, added: Vec::new(), keys: HashMap::new(), cache: None })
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

    /// A column as one array per batch, neither copied nor decoded.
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

    /// A column prepared as a key. It is cached, so all windows share it and its dictionary codes.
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

    /// Dictionary-encodes a text column: returns a code for each row, and the validity bitmap. If
    /// `ordered`, the codes sort as the texts do.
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
