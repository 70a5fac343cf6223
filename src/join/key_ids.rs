//! Numbers the partitions that both tables have, with one hash table: that of the smaller table's keys.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;

use super::slices::{of_rows, row_count};
use crate::kernels::bitmap::bits::Bits;
use crate::kernels::keyed::KeyStates;
use crate::keys::coder::ABSENT;
use crate::keys::key_index::KeyIndex;
use crate::runtime::buffers;
use crate::runtime::schedule::Schedule;
use crate::runtime::simd::vectorized;
use crate::spec::{Operand, Options, Result, WindowKeys, decoded_type};

/// Which right rows are numbered.
pub enum RightRows<'a> {
    /// Those whose key a left row has.
    Matched,
    /// All, by this index. Partitions keep their numbers for as long as all of its keys have a row.
    All(&'a mut KeyIndex),
}

/// Each row's partition. A row that is in none of them has the number `count`.
pub struct KeyIds {
    pub left: Vec<u32>,
    pub right: Vec<u32>,
    pub count: usize,
    /// The numbers that some left row has, ascending.
    pub of_left_partitions: Vec<u32>,
    /// Whether some right row is in no partition.
    pub has_unmatched_right: bool,
}

impl KeyIds {
    /// A row whose first order key is null is in no partition.
    pub fn new(
        left: &[RecordBatch],
        right: &[RecordBatch],
        keys: &WindowKeys,
        wanted: RightRows,
        options: &Options,
    ) -> Result<Self> {
        let schedule = options.schedule();
        let keeps_all = matches!(wanted, RightRows::All(_));
        let builds_on_left = !keeps_all && row_count(left) <= row_count(right);
        let (build, probe) = if builds_on_left { (left, right) } else { (right, left) };
        let mut own_index = index_for(build, &keys.partition, options);
        let index = match wanted {
            RightRows::Matched => &mut own_index,
            RightRows::All(index) => index,
        };
        let built = add_keys(index, build, &keys.partition, schedule)?;
        let probed = find_keys(index, probe, &keys.partition, schedule)?;
        let (mut left_ids, mut right_ids) =
            if builds_on_left { (built, probed) } else { (probed, built) };
        if let Some(time) = keys.order.first() {
            drop_nulls(&mut left_ids, left, &time.operand);
            drop_nulls(&mut right_ids, right, &time.operand);
        }

        let known = index.len();
        let in_left = present_ids(&left_ids, known, schedule);
        let in_right = present_ids(&right_ids, known, schedule);
        let is_kept = |id: usize| id < known && in_right[id] && (keeps_all || in_left[id]);
        let count = (0..known).filter(|&id| is_kept(id)).count();
        let mut next = 0..;
        let number = |id| if is_kept(id) { next.next().unwrap_or_default() } else { count as u32 };
        let numbers = Vec::from_iter((0..=known).map(number));
        let has_unmatched = |present: &[bool]| (0..=known).any(|id| present[id] && !is_kept(id));
        let matched = (0..known).filter(|&id| in_left[id] && is_kept(id)).map(|id| numbers[id]);
        let of_left_partitions =
            matched.chain(has_unmatched(&in_left).then_some(count as u32)).collect();
        for (ids, present) in [(&mut left_ids, &in_left), (&mut right_ids, &in_right)] {
            if count < known || present[known] {
                renumber(ids, &numbers, schedule);
            }
        }
        let has_unmatched_right = has_unmatched(&in_right);
        Ok(Self {
            left: left_ids,
            right: right_ids,
            count,
            of_left_partitions,
            has_unmatched_right,
        })
    }
}

/// A semi-join: keeps the rows whose key is among those of some other rows.
pub struct KeyFilter {
    index: KeyIndex,
    keys: Vec<Operand>,
    schedule: Schedule,
}

impl KeyFilter {
    pub fn new(wanted: &[RecordBatch], keys: &[Operand], options: &Options) -> Result<Self> {
        let schedule = options.schedule();
        let mut index = index_for(wanted, keys, options);
        add_keys(&mut index, wanted, keys, schedule)?;
        Ok(Self { index, keys: keys.to_vec(), schedule })
    }

    /// Whether each row has one of its keys.
    pub fn matches(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        let ids = find_keys(&self.index, std::slice::from_ref(batch), &self.keys, self.schedule)?;
        Ok(BooleanArray::new(Bits::passing(&ids, |&id| id != ABSENT).into(), None))
    }

    pub fn bytes(&self) -> usize {
        self.index.bytes()
    }

    pub fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        Ok(filter_record_batch(batch, &self.matches(batch)?)?)
    }
}

pub fn column_of<'a>(batch: &'a RecordBatch, operand: &Operand) -> &'a ArrayRef {
    batch.column(operand.index().expect("a key is a column"))
}

/// An empty index for the keys of these batches. The two tables may lay out their text differently.
pub fn index_for(batches: &[RecordBatch], keys: &[Operand], options: &Options) -> KeyIndex {
    let data_type = |key: &Operand| match batches.first() {
        Some(batch) => decoded_type(column_of(batch, key).data_type()),
        None => key.data_type.clone(),
    };
    KeyIndex::new(keys.iter().map(data_type).collect(), options)
}

/// The keys of a task's rows at a time, with the number of those rows.
fn key_slices(
    batches: &[RecordBatch],
    keys: &[Operand],
    schedule: Schedule,
) -> Vec<(Vec<ArrayRef>, usize)> {
    let keys_of = |slice: RecordBatch| {
        (keys.iter().map(|key| column_of(&slice, key).clone()).collect(), slice.num_rows())
    };
    batches.iter().flat_map(|batch| of_rows(batch, schedule.task_rows())).map(keys_of).collect()
}

pub fn add_keys(
    index: &mut KeyIndex,
    batches: &[RecordBatch],
    keys: &[Operand],
    schedule: Schedule,
) -> Result<Vec<u32>> {
    let mut ids = Vec::with_capacity(row_count(batches));
    for (columns, rows) in key_slices(batches, keys, schedule) {
        ids.extend(index.ids(&columns, rows)?);
    }
    index.commit();
    Ok(ids)
}

fn find_keys(
    index: &KeyIndex,
    batches: &[RecordBatch],
    keys: &[Operand],
    schedule: Schedule,
) -> Result<Vec<u32>> {
    let mut ids = buffers::zeroed(row_count(batches), schedule);
    let schedule = schedule.for_rows(ids.len());
    let mut rest = &mut ids[..];
    let mut tasks = Vec::new();
    for (columns, rows) in key_slices(batches, keys, schedule) {
        tasks.push((columns, rest.split_off_mut(..rows).expect("each row has an id")));
    }
    schedule
        .map(tasks, |(columns, ids)| index.find(&columns, ids))
        .into_iter()
        .collect::<Result<()>>()?;
    Ok(ids)
}

fn drop_nulls(ids: &mut [u32], batches: &[RecordBatch], key: &Operand) {
    let mut first = 0;
    for batch in batches {
        if let Some(nulls) = column_of(batch, key).logical_nulls().filter(|it| it.null_count() > 0)
        {
            (!nulls.inner()).set_indices().for_each(|row| ids[first + row] = ABSENT);
        }
        first += batch.num_rows();
    }
}

/// For each of the `known` ids and then for [`ABSENT`], whether a row has it.
fn present_ids(ids: &[u32], known: usize, schedule: Schedule) -> Vec<bool> {
    let present = Vec::from_iter((0..=known).map(|_| AtomicBool::new(false)));
    schedule.map(ids.chunks(schedule.task_rows()).collect(), |ids| {
        for flag in ids.iter().map(|&id| &present[known.min(id as usize)]) {
            // Most rows only read, so threads don't fight over cache lines.
            if !flag.load(Relaxed) {
                flag.store(true, Relaxed);
            }
        }
    });
    present.into_iter().map(AtomicBool::into_inner).collect()
}

/// The last of `numbers` is that of [`ABSENT`].
fn renumber(ids: &mut [u32], numbers: &[u32], schedule: Schedule) {
    let last = numbers.len() - 1;
    schedule.map(ids.chunks_mut(schedule.task_rows()).collect(), |ids| {
        vectorized!(ids.iter_mut().for_each(|id| *id = numbers[last.min(*id as usize)]))
    });
}
