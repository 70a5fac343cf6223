//! A table of values.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use fastrand::Rng;
use windrow::Options;

use super::{Value, encode};

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Key {
    pub column: usize,
    pub descending: bool,
    pub nulls_first: Option<bool>,
}

#[derive(Clone)]
pub(crate) struct Table {
    pub rows: usize,
    pub columns: Vec<Column>,
}

#[derive(Clone)]
pub(crate) struct Column {
    pub data_type: DataType,
    /// `data_type`, or a dictionary or runs of it.
    pub stored_as: DataType,
    pub values: Vec<Value>,
}

impl Table {
    pub fn column_name(index: usize) -> String {
        format!("c{index}")
    }

    pub fn schema(&self) -> SchemaRef {
        let field = |(index, column): (usize, &Column)| {
            Field::new(Self::column_name(index), column.stored_as.clone(), true)
        };
        Arc::new(Schema::new(self.columns.iter().enumerate().map(field).collect::<Vec<_>>()))
    }

    /// These rows, in this order. No two batches share a dictionary.
    pub fn batch(&self, rows: &[usize], rng: &mut Rng) -> RecordBatch {
        let arrays = self.columns.iter().map(|it| encode(&it.pick(rows), &it.stored_as, rng));
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        RecordBatch::try_new_with_options(self.schema(), arrays.collect(), &options)
            .expect("arrays of the schema's types")
    }

    /// The row numbers in the order of the keys. Ties keep their order.
    pub fn sorted_rows(&self, keys: &[Key], options: &Options) -> Vec<usize> {
        let mut rows: Vec<usize> = (0..self.rows).collect();
        rows.sort_by(|&a, &b| self.compare_rows(a, b, keys, options));
        rows
    }

    pub fn compare_rows(&self, a: usize, b: usize, keys: &[Key], options: &Options) -> Ordering {
        let by_key = |key: &Key| {
            let values = &self.columns[key.column].values;
            key.compare(&values[a], &values[b], options)
        };
        keys.iter().map(by_key).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}

impl Column {
    /// A column that is neither a dictionary nor runs.
    pub fn plain(data_type: DataType, values: Vec<Value>) -> Self {
        Self { stored_as: data_type.clone(), data_type, values }
    }

    pub fn pick(&self, rows: &[usize]) -> Vec<Value> {
        rows.iter().map(|&row| self.values[row].clone()).collect()
    }
}
