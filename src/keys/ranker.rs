//! Appends rank columns for ordered dictionaries to input batches, and removes them from the
//! output.

use std::cmp::Reverse;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;

use super::categories::Categories;
use crate::columns::output::with_nans_if_asked;
use crate::spec::{CheckedCall, CheckedWindow, Error, RankedColumn, RankedColumns, Result};

/// The state of [`RankedColumns`] for one table or stream. Without such columns it changes nothing.
#[derive(Debug)]
pub struct Ranker {
    ranked: RankedColumns,
    /// One for each ranked column.
    categories: Vec<Categories>,
}

impl Ranker {
    pub fn new(ranked: &RankedColumns) -> Result<Self> {
        let categories = ranked.columns.iter().map(|column| {
            Categories::new(&column.value_type, column.is_measured).map_err(naming(column))
        });
        Ok(Self { ranked: ranked.clone(), categories: categories.collect::<Result<_>>()? })
    }

    /// Appends the rank columns to the next batch of a stream.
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

    /// Appends the rank columns to all batches of a table. The longest dictionary is ranked first,
    /// since any batch may be the one that lists all categories.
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

    /// Converts a call's results from ranks back to category values, if they are ranks.
    pub fn decode(&self, call: &CheckedCall, results: ArrayRef) -> Result<ArrayRef> {
        let Some(ranked) = &call.ranked_result else { return Ok(results) };
        let decoded = self.categories[ranked.column].decode(&results, &ranked.decoded_type);
        let decoded = decoded.map_err(|error| call.with_column(error))?;
        Ok(with_nans_if_asked(call, decoded))
    }

    /// Applies `decode` to each window's result column.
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

    /// Converts a batch of input, rank and result columns to the caller's `schema`: drops the rank
    /// columns and decodes the results.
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
