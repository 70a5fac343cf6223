//! The hash table of one table's partition keys, and lookups of the other's rows in it.

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;

use super::slices::{column_of, of_rows};
use crate::kernels::bitmap::bits::Bits;
use crate::kernels::keyed::KeyStates;
use crate::keys::bloom_filter::BloomFilter;
use crate::keys::coder::ABSENT;
use crate::keys::key_index::KeyIndex;
use crate::runtime::schedule::Schedule;
use crate::spec::{Operand, Options, Result, decoded_type};

/// A semi-join: keeps the rows whose key is among those of some other rows.
pub struct KeyFilter {
    index: KeyIndex,
    filters: Vec<BloomFilter>,
    keys: Vec<Operand>,
    schedule: Schedule,
}

impl KeyFilter {
    pub fn new(wanted: &[RecordBatch], keys: &[Operand], options: &Options) -> Result<Self> {
        let schedule = options.schedule();
        let mut index = index_for(wanted, keys, options);
        add_keys(&mut index, &task_slices(wanted, schedule), keys)?;
        Ok(Self { filters: index.bloom_filters(), index, keys: keys.to_vec(), schedule })
    }

    /// Whether each row has one of its keys.
    pub fn matches(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        let slices = task_slices(std::slice::from_ref(batch), self.schedule);
        let parts = self.schedule.for_rows(batch.num_rows()).map(slices, |slice| {
            let ids = find_keys(&self.index, &self.filters, &slice, &self.keys)?;
            Ok(Bits::passing(&ids, |&id| id != ABSENT))
        });
        let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(BooleanArray::new(Bits::concat(&parts).into(), None))
    }

    pub fn bytes(&self) -> usize {
        self.index.bytes()
    }

    pub fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        Ok(filter_record_batch(batch, &self.matches(batch)?)?)
    }
}

/// An empty index for the keys of these batches. The two tables may lay out their text differently.
pub fn index_for(batches: &[RecordBatch], keys: &[Operand], options: &Options) -> KeyIndex {
    let data_type = |key: &Operand| match batches.first() {
        Some(batch) => decoded_type(column_of(batch, key).data_type()),
        None => key.data_type.clone(),
    };
    KeyIndex::new(keys.iter().map(data_type).collect(), options)
}

pub fn task_slices(batches: &[RecordBatch], schedule: Schedule) -> Vec<RecordBatch> {
    batches.iter().flat_map(|batch| of_rows(batch, schedule.task_rows())).collect()
}

/// The ids of each slice's rows.
pub fn add_keys(
    index: &mut KeyIndex,
    slices: &[RecordBatch],
    keys: &[Operand],
) -> Result<Vec<Vec<u32>>> {
    let ids =
        slices.iter().map(|slice| index.ids(&key_columns(slice, keys), slice.num_rows())).collect();
    index.commit();
    ids
}

/// Each row's id, or else [`ABSENT`].
pub fn find_keys(
    index: &KeyIndex,
    filters: &[BloomFilter],
    slice: &RecordBatch,
    keys: &[Operand],
) -> Result<Vec<u32>> {
    let mut ids = vec![0; slice.num_rows()];
    index.find(&key_columns(slice, keys), filters, &mut ids)?;
    Ok(ids)
}

fn key_columns(batch: &RecordBatch, keys: &[Operand]) -> Vec<ArrayRef> {
    keys.iter().map(|key| column_of(batch, key).clone()).collect()
}
