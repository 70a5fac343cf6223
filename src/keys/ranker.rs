//! Adds the ranks of ordered categories to batches on their way in, and takes them off on the way out.

use std::cmp::Reverse;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;

use super::categories::Categories;
use crate::spec::{CheckedCall, CheckedWindow, Error, RankedColumn, RankedColumns, Result};

/// The state of [`RankedColumns`] for one table or stream. Without such columns it changes nothing.
#[derive(Debug)]
pub struct Ranker {
    ranked: RankedColumns,
    /// For each of those columns.
    categories: Vec<Categories>,
}

impl Ranker {
    pub fn new(ranked: &RankedColumns) -> Result<Self> {
        let categories = ranked.columns.iter().map(|column| {
            Categories::new(&column.value_type, column.is_measured).map_err(naming(column))
        });
        Ok(Self { ranked: ranked.clone(), categories: categories.collect::<Result<_>>()? })
    }

    /// The next batch of a stream, with its columns of ranks.
    pub fn with_ranks(&mut self, batch: RecordBatch) -> Result<RecordBatch> {
        if self.categories.is_empty() {
            return Ok(batch);
        }
        let (schema, mut columns, _) = batch.into_parts();
        for (column, categories) in self.ranked.columns.iter().zip(&mut self.categories) {
            columns.push(categories.rank_rows(&columns[column.index]).map_err(naming(column))?);
        }
        Ok(RecordBatch::try_new(self.ranked.extend(&schema), columns)?)
    }

    /// The same for all batches of a table. Any of them may have the full list of categories.
    pub fn all_with_ranks(&mut self, batches: &[RecordBatch]) -> Result<Vec<RecordBatch>> {
        for (column, categories) in self.ranked.columns.iter().zip(&mut self.categories) {
            let entries =
                batches.iter().map(|it| it.column(column.index).as_any_dictionary().values());
            if let Some(longest) = entries.min_by_key(|entries| Reverse(entries.len())) {
                categories.rank_entries(longest).map_err(naming(column))?;
            }
        }
        batches.iter().map(|batch| self.with_ranks(batch.clone())).collect()
    }

    /// A call's results, with categories in place of any ranks.
    pub fn decode(&self, call: &CheckedCall, results: ArrayRef) -> Result<ArrayRef> {
        let Some(ranked) = &call.ranked_result else { return Ok(results) };
        let decoded = self.categories[ranked.column].decode(&results, &ranked.decoded_type);
        decoded.map_err(|error| call.with_column(error))
    }

    /// The same for one column of results for each window.
    pub fn decode_all(
        &self,
        windows: &[CheckedWindow],
        results: Vec<ArrayRef>,
    ) -> Result<Vec<ArrayRef>> {
        let decode = |(window, results): (&CheckedWindow, ArrayRef)| {
            self.decode(&window.call, results).map_err(|error| error.in_window(&window.name))
        };
        windows.iter().zip(results).map(decode).collect()
    }

    /// A batch of input columns, ranks and results, as the caller's `schema` has it.
    pub fn without_ranks(
        &self,
        batch: RecordBatch,
        windows: &[CheckedWindow],
        schema: &SchemaRef,
    ) -> Result<RecordBatch> {
        if self.categories.is_empty() {
            return Ok(batch);
        }
        let (_, mut columns, _) = batch.into_parts();
        let results = columns.split_off(columns.len() - windows.len());
        columns.truncate(self.ranked.input().fields().len());
        columns.extend(self.decode_all(windows, results)?);
        Ok(RecordBatch::try_new(schema.clone(), columns)?)
    }
}

fn naming(column: &RankedColumn) -> impl Fn(Error) -> Error {
    |error| match &column.window {
        Some(window) => error.in_column(&column.name).in_window(window),
        None => error.in_column(&column.name),
    }
}
