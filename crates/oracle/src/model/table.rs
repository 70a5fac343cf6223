//! A table of values.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use fastrand::Rng;
use windrow::{NullOrder, Options};

use super::{Key, Value, encode};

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
            let (a, b) = (&values[a], &values[b]);
            let nulls_first = key.nulls_first.unwrap_or(match options.null_order {
                NullOrder::Largest => key.descending,
                NullOrder::Smallest => !key.descending,
                other => other == NullOrder::First,
            });
            match (a.is_null() || b.is_null(), key.descending) {
                (true, _) if nulls_first => b.is_null().cmp(&a.is_null()),
                (true, _) => a.is_null().cmp(&b.is_null()),
                (false, false) => a.compare(b, options),
                (false, true) => b.compare(a, options),
            }
        };
        keys.iter().map(by_key).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}

impl Column {
    pub fn pick(&self, rows: &[usize]) -> Vec<Value> {
        rows.iter().map(|&row| self.values[row].clone()).collect()
    }
}
