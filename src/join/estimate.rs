//! An upper estimate of the memory that a join in memory takes, besides its tables.

use std::ops::Add;

use arrow_array::RecordBatch;

use super::definition::Join;
use crate::columns::footprint::own_bytes_of_all;
use crate::memory::{InputSize, TableEstimate};
use crate::spec::{MAX_ROWS, Result};
use crate::spill::SpillRun;

/// Each row's key id while rows are filtered, its order key as one array, and its current row.
const BYTES_PER_ROW: usize = 16;
/// A key's slots in a hash table that is growing, and its part of the lists of partitions.
const BYTES_PER_KEY: usize = 112;
/// A text key is in the records of that table, which double as they grow, and in an array.
const COPIES_PER_TEXT_KEY: usize = 4;

/// What the estimate needs to know of some rows of one table.
#[derive(Clone, Copy, Default)]
pub struct TableSize {
    pub rows: usize,
    batches: usize,
    /// What the rows themselves take.
    pub bytes: usize,
    /// All copies that are made of their text and nested values.
    copied_bytes: usize,
}

impl Add for TableSize {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            batches: self.batches + other.batches,
            bytes: self.bytes + other.bytes,
            copied_bytes: self.copied_bytes.saturating_add(other.copied_bytes),
        }
    }
}

#[derive(Clone)]
pub struct JoinEstimate {
    /// That of the same windows over one table.
    windows: TableEstimate,
    has_partition_keys: bool,
    has_text_keys: bool,
    /// Otherwise its hash table has the keys of the smaller table.
    builds_on_right: bool,
}

impl JoinEstimate {
    pub fn new(join: &Join) -> Self {
        let keys = || join.stages.iter().flat_map(|stage| &stage.keys.partition);
        Self {
            windows: TableEstimate::of_join(&join.level.stages, join.options()),
            has_partition_keys: keys().next().is_some(),
            has_text_keys: keys().any(|key| key.data_type.primitive_width().is_none()),
            builds_on_right: false,
        }
    }

    /// For one step of a join in time order.
    pub fn of_step(join: &Join) -> Self {
        Self { builds_on_right: true, ..Self::new(join) }
    }

    /// For a hash table of these rows' keys, if all are distinct.
    pub fn hash_table_bytes(&self, rows: TableSize) -> usize {
        let texts = if self.has_text_keys { COPIES_PER_TEXT_KEY * rows.bytes } else { 0 };
        if self.has_partition_keys { BYTES_PER_KEY * rows.rows + texts } else { 0 }
    }

    pub fn of_left(&self, keys: &RecordBatch) -> TableSize {
        self.of_decoded(keys.num_rows(), 1, own_bytes_of_all(keys.columns()))
    }

    pub fn of_right(&self, batch: &RecordBatch) -> Result<TableSize> {
        let mut size = InputSize::default();
        self.windows.add(&mut size, batch)?;
        Ok(TableSize { copied_bytes: size.copied_bytes, ..self.of_left(batch) })
    }

    pub fn of_run(&self, run: &SpillRun) -> TableSize {
        self.of_decoded(run.rows, run.batch_count, run.bytes)
    }

    fn of_decoded(&self, rows: usize, batches: usize, bytes: usize) -> TableSize {
        TableSize { rows, batches, bytes, copied_bytes: self.windows.max_copies() * bytes }
    }

    pub fn bytes(&self, left: TableSize, right: TableSize) -> usize {
        let both = left + right;
        let size = InputSize::default().subset(both.rows, both.batches, both.copied_bytes);
        let built = if self.builds_on_right || right.rows < left.rows { right } else { left };
        // The right rows that are matched may be copied.
        let besides = BYTES_PER_ROW * both.rows + self.hash_table_bytes(built) + right.bytes;
        self.windows.bytes_with_results(&size, left.rows).saturating_add(besides)
    }
}

impl TableSize {
    /// Without a budget no bytes need counting, which takes a pass over some columns.
    pub fn of_rows(rows: usize) -> Self {
        Self { rows, ..Self::default() }
    }

    /// Whether the rows can be numbered as those of one table.
    pub fn is_addressable(self) -> bool {
        self.rows <= MAX_ROWS
    }
}
