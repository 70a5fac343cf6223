//! The hash table of one table's partition keys, and lookups of the other's rows in it.

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;

use super::slices::{column_of, of_rows};
use crate::kernels::bitmap::bits::Bits;
use crate::keys::bloom_filter::BloomFilter;
use crate::keys::coder::ABSENT;
use crate::keys::key_table::KeyTable;
use crate::runtime::schedule::Schedule;
use crate::spec::{Operand, Options, Result};

/// A semi-join: keeps the rows whose key is among those of some other rows.
pub struct KeyFilter {
    table: KeyTable,
    filters: Vec<BloomFilter>,
    keys: Vec<Operand>,
    schedule: Schedule,
}

impl KeyFilter {
    pub fn new(wanted: &[RecordBatch], keys: &[Operand], options: &Options) -> Result<Self> {
        let schedule = options.schedule();
        let mut table = KeyTable::for_lookups(keys.len(), options);
        add_keys(&mut table, &task_slices(wanted, schedule), keys)?;
        Ok(Self { filters: table.bloom_filters(), table, keys: keys.to_vec(), schedule })
    }

    /// Whether each row has one of its keys.
    pub fn matches(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        let slices = task_slices(std::slice::from_ref(batch), self.schedule);
        let parts = self.schedule.for_rows(batch.num_rows()).map(slices, |slice| {
            let ids = find_keys(&self.table, &self.filters, &slice, &self.keys)?;
            Ok(Bits::passing(&ids, |&id| id != ABSENT))
        });
        let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(BooleanArray::new(Bits::concat(&parts).into(), None))
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes()
    }

    pub fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        Ok(filter_record_batch(batch, &self.matches(batch)?)?)
    }
}

pub fn task_slices(batches: &[RecordBatch], schedule: Schedule) -> Vec<RecordBatch> {
    batches.iter().flat_map(|batch| of_rows(batch, schedule.task_rows())).collect()
}

/// The ids of each slice's rows.
pub fn add_keys(
    table: &mut KeyTable,
    slices: &[RecordBatch],
    keys: &[Operand],
) -> Result<Vec<Vec<u32>>> {
    slices.iter().map(|slice| table.ids(&key_columns(slice, keys), slice.num_rows())).collect()
}

/// Each row's id, or else [`ABSENT`].
pub fn find_keys(
    table: &KeyTable,
    filters: &[BloomFilter],
    slice: &RecordBatch,
    keys: &[Operand],
) -> Result<Vec<u32>> {
    let mut ids = vec![0; slice.num_rows()];
    table.find(&key_columns(slice, keys), filters, &mut ids)?;
    Ok(ids)
}

fn key_columns(batch: &RecordBatch, keys: &[Operand]) -> Vec<ArrayRef> {
    keys.iter().map(|key| column_of(batch, key).clone()).collect()
}
