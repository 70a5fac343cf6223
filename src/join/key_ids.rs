//! Numbers the partitions that both tables have, with one hash table: that of the smaller table's keys.

use std::collections::BTreeSet;
use std::hint::select_unpredictable;
use std::sync::Arc;

use arrow_array::{ArrayRef, NullArray, RecordBatch, UInt32Array};
use arrow_buffer::{BooleanBuffer, ScalarBuffer};

use super::definition::{Join, JoinStage};
use super::key_lookup::{add_keys, find_keys, task_slices};
use super::slices::{column_of, row_count, without_nulls};
use crate::columns::batches::batch_of;
use crate::columns::chunked::Chunked;
use crate::columns::take::take_nullable;
use crate::kernels::bitmap::bits::Bits;
use crate::keys::coder::ABSENT;
use crate::keys::ids::Ids;
use crate::keys::key_table::KeyTable;
use crate::runtime::buffers;
use crate::runtime::interrupt::checkpoint;
use crate::runtime::schedule::Schedule;
use crate::runtime::simd::vectorized;
use crate::spec::{Operand, Result};

/// If no more than one right row in so many is unmatched, sorting those along costs less than copying
/// the others.
const ROWS_PER_UNMATCHED_ROW: usize = 8;

/// Which right rows are numbered.
pub enum RightRows<'a> {
    /// At least those whose key a left row has.
    Matched,
    /// All, by this table. Partitions keep their numbers for as long as all of its keys have a row.
    All(&'a mut KeyTable),
}

/// Each row's partition. A row that is in none of the right table's has the greatest id.
pub struct KeyIds {
    pub left: Ids,
    pub right: Ids,
    /// The rows that `right` numbers. Some that are in no partition are gone.
    pub right_rows: Vec<RecordBatch>,
    /// The partitions of the right table, which are numbered from 0 in the order of their ids.
    pub count: usize,
    /// For each id that a left row has, its partition's number, or else `count`.
    pub of_left_partitions: Vec<u32>,
}

impl KeyIds {
    /// A row whose first order key is null is in no partition.
    pub fn new(
        join: &Join,
        stage: &JoinStage,
        left: &[RecordBatch],
        right: &[RecordBatch],
        wanted: RightRows,
    ) -> Result<Self> {
        let schedule = join.options().schedule().for_rows(row_count(left) + row_count(right));
        let keys = &stage.keys.partition;
        let time = stage.keys.order.first().map(|key| &key.operand);
        let mut right_rows =
            right.iter().map(|batch| without_nulls(batch, time)).collect::<Result<Vec<_>>>()?;
        let left_slices = task_slices(left, schedule);
        let right_slices = task_slices(&right_rows, schedule);

        let keeps_all = matches!(wanted, RightRows::All(_));
        let builds_on_left = !keeps_all && row_count(left) <= row_count(right);
        let mut own_table = KeyTable::for_lookups(keys.len(), join.options());
        let table = match wanted {
            RightRows::Matched => &mut own_table,
            RightRows::All(table) => table,
        };
        let built =
            add_keys(table, if builds_on_left { &left_slices } else { &right_slices }, keys)?;
        let filters = table.bloom_filters();
        let find = |slice: &RecordBatch| find_keys(table, &filters, slice, keys);
        let (mut left_ids, right_ids) = if builds_on_left {
            let read = read_columns(join, stage);
            let matched =
                schedule.map(right_slices, |slice| drop_unmatched(&slice, find(&slice)?, &read));
            let (kept, ids): (Vec<_>, Vec<_>) = matched.into_iter().collect::<Result<_>>()?;
            if row_count(&kept) < row_count(&right_rows) {
                right_rows = kept;
            }
            (built, ids)
        } else {
            (
                schedule
                    .map(left_slices.iter().collect(), find)
                    .into_iter()
                    .collect::<Result<_>>()?,
                built,
            )
        };
        for (ids, slice) in left_ids.iter_mut().zip(&left_slices) {
            if let Some(nulls) = time.and_then(|time| column_of(slice, time).logical_nulls()) {
                (!nulls.inner()).set_indices().for_each(|row| ids[row] = ABSENT);
            }
        }

        let known = table.len();
        let in_left = present_ids(&left_ids, known, schedule);
        let in_right = present_ids(&right_ids, known, schedule);
        // A right partition's number is its rank among the ids that right rows have.
        let right_partitions = Vec::from_iter((0..known).filter(|&id| in_right[id]));
        let count = right_partitions.len();
        let matched = (0..count as u32).filter(|&it| in_left[right_partitions[it as usize]]);
        let has_unmatched = in_left[known] || (0..known).any(|id| in_left[id] && !in_right[id]);
        let unmatched = known as u32;
        let if_matched = |id: u32| select_unpredictable(in_right[id as usize], id, unmatched);
        let left = concatenated(left_ids, |id| if_matched(id.min(unmatched)), schedule);
        let right = concatenated(right_ids, |id| id.min(unmatched), schedule);
        Ok(Self {
            left: Ids { of_row: left, count: known + 1 },
            right: Ids { of_row: right, count: known + 1 },
            right_rows,
            count,
            of_left_partitions: matched.chain(has_unmatched.then_some(count as u32)).collect(),
        })
    }
}

/// The right columns that are needed once the rows are numbered.
fn read_columns(join: &Join, stage: &JoinStage) -> BTreeSet<usize> {
    let order = stage.keys.order.iter().map(|key| &key.operand);
    let windows = stage.windows().map(|position| join.window(position));
    let operands = windows.flat_map(|it| it.call.operands().chain(it.frame.operands()));
    order.chain(operands).filter_map(Operand::index).collect()
}

/// Filters some right rows and their ids, if many are unmatched. A column that isn't `read` keeps only
/// its place.
fn drop_unmatched(
    slice: &RecordBatch,
    mut ids: Vec<u32>,
    read: &BTreeSet<usize>,
) -> Result<(RecordBatch, Vec<u32>)> {
    let is_matched = Bits::passing(&ids, |&id| id != ABSENT);
    let matched = BooleanBuffer::from(is_matched);
    let mut kept = None;
    if ROWS_PER_UNMATCHED_ROW * (ids.len() - matched.count_set_bits()) > ids.len() {
        let mut rows = Vec::with_capacity(matched.count_set_bits());
        rows.extend(matched.set_indices_u32());
        ids = rows.iter().map(|&row| ids[row as usize]).collect();
        kept = Some(UInt32Array::from(rows));
    }
    let column = |(position, column): (usize, &ArrayRef)| match &kept {
        _ if !read.contains(&position) => Ok(Arc::new(NullArray::new(ids.len())) as ArrayRef),
        Some(rows) => take_nullable(column, rows),
        None => Ok(column.clone()),
    };
    let columns = slice.columns().iter().enumerate().map(column).collect::<Result<_>>()?;
    Ok((batch_of(columns, ids.len())?, ids))
}

/// For each of the `known` ids and then for [`ABSENT`], whether a row has it.
fn present_ids(slices: &[Vec<u32>], known: usize, schedule: Schedule) -> Vec<bool> {
    let rows: usize = slices.iter().map(Vec::len).sum();
    // Each thread has flags of its own, as long as those are no more than the rows.
    let parts = schedule.threads(rows).min(rows / (known + 1)).max(1);
    let parts = slices.chunks(slices.len().div_ceil(parts).max(1)).collect();
    let mut by_part = schedule.map(parts, |slices: &[Vec<u32>]| {
        let mut present = vec![false; known + 1];
        for ids in slices {
            checkpoint();
            ids.iter().for_each(|&id| present[known.min(id as usize)] = true);
        }
        present
    });
    let mut present = by_part.pop().unwrap_or_else(|| vec![false; known + 1]);
    for part in by_part {
        present.iter_mut().zip(part).for_each(|(flag, in_part)| *flag |= in_part);
    }
    present
}

/// The ids of all slices, each after a `change`.
fn concatenated(
    slices: Vec<Vec<u32>>,
    change: impl Fn(u32) -> u32 + Copy + Sync,
    schedule: Schedule,
) -> ScalarBuffer<u32> {
    let rows = slices.iter().map(Vec::len).sum();
    let slices = Chunked::new(slices, Vec::len);
    buffers::collect(schedule, 0..rows, &|task, sink| {
        for (slice, rows) in slices.pieces(task) {
            let ids = &slices.parts()[slice][rows];
            let sink = &mut *sink;
            vectorized!(sink.extend(ids.iter().map(move |&id| change(id))));
        }
    })
}
