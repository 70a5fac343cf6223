//! Sorts both tables by the same partitions and keys, and drops the right rows that no frame can have.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, NullArray, RecordBatch, UInt32Array, new_null_array};
use arrow_buffer::ScalarBuffer;
use arrow_select::filter::FilterBuilder;

use super::definition::{Join, JoinStage};
use super::key_ids::{KeyIds, RightRows, column_of};
use super::slices::{of_rows, row_count};
use crate::arrange::{Arranged, Arranger, Table};
use crate::columns::batches::batch_of;
use crate::kernels::bitmap::bits::Bits;
use crate::keys::ids::Ids;
use crate::runtime::schedule::Schedule;
use crate::runtime::simd::vectorized;
use crate::spec::{Operand, Options, OrderKey, Result, check_row_limit};

/// If no more than one right row in so many is unmatched, sorting those along costs less than copying
/// the others.
const ROWS_PER_UNMATCHED_ROW: usize = 8;

/// One table, with the way into the windows' order.
pub struct ArrangedTable {
    pub table: Table,
    pub arranged: Arranged,
}

/// In both tables the partitions are in the order of their numbers, and unmatched rows come last.
pub struct ArrangedJoin {
    pub left: ArrangedTable,
    pub right: ArrangedTable,
    /// The partitions of the right table, without that of its unmatched rows.
    pub partition_count: usize,
    /// For each partition of the left table, the number of the right table's.
    pub of_left_partitions: Vec<u32>,
}

impl ArrangedJoin {
    /// There must be a left row.
    pub fn new(
        join: &Join,
        stage: &JoinStage,
        left: &[RecordBatch],
        right: &[RecordBatch],
        wanted: RightRows,
    ) -> Result<Self> {
        let options = join.options();
        check_row_limit(row_count(left).max(row_count(right)))?;
        let mut ids = KeyIds::new(left, right, &stage.keys, wanted, options)?;
        let mut right = right.to_vec();
        if ids.count == 0 {
            // A table needs a row, and this one is in no partition.
            let fields = join.level.schema.fields().iter();
            right =
                vec![batch_of(fields.map(|it| new_null_array(it.data_type(), 1)).collect(), 1)?];
            ids.right = vec![0];
        } else if ids.has_unmatched_right {
            drop_unmatched(join, stage, &mut right, &mut ids)?;
        }
        let numbered =
            |of_row: Vec<u32>| Ids { of_row: ScalarBuffer::from(of_row), count: ids.count + 1 };
        let order = &stage.keys.order;
        Ok(Self {
            left: ArrangedTable::new(left, numbered(ids.left), order, false, options)?,
            right: ArrangedTable::new(
                &right,
                numbered(ids.right),
                order,
                stage.needs_peers(),
                options,
            )?,
            partition_count: ids.count,
            of_left_partitions: ids.of_left_partitions,
        })
    }
}

impl ArrangedTable {
    fn new(
        batches: &[RecordBatch],
        ids: Ids,
        order: &[OrderKey],
        needs_peers: bool,
        options: &Options,
    ) -> Result<Self> {
        let mut table = Table::new(batches, batches[0].num_columns())?;
        let key = table.add(Arc::new(UInt32Array::new(ids.of_row.clone(), None)), "");
        let arranger = Arranger::new(&mut table, &[key], options)?;
        arranger.reuse_ids(ids);
        let arranged = arranger.ordered_by(&mut table, order, needs_peers)?.arrange();
        Ok(Self { table, arranged })
    }
}

/// Filters the right rows if many are unmatched, or if null keys would hide that the rest are in order.
fn drop_unmatched(
    join: &Join,
    stage: &JoinStage,
    right: &mut Vec<RecordBatch>,
    ids: &mut KeyIds,
) -> Result<()> {
    let schedule = join.options().schedule().for_rows(ids.right.len());
    let unmatched = ids.count as u32;
    let counts = schedule.map(ids.right.chunks(schedule.task_rows()).collect(), |ids| {
        vectorized!(ids.iter().map(|&id| u32::from(id == unmatched)).sum::<u32>()) as usize
    });
    let has_nulls = |key: &OrderKey| {
        right.iter().any(|it| column_of(it, &key.operand).logical_null_count() > 0)
    };
    let are_few = ROWS_PER_UNMATCHED_ROW * counts.iter().sum::<usize>() <= ids.right.len();
    if are_few && !stage.keys.order.first().is_some_and(has_nulls) {
        return Ok(());
    }
    let order = stage.keys.order.iter().map(|key| &key.operand);
    let windows = stage.windows().map(|position| join.window(position));
    let operands = windows.flat_map(|it| it.call.operands().chain(it.frame.operands()));
    let read = BTreeSet::from_iter(order.chain(operands).filter_map(Operand::index));
    let filtered = schedule.map(with_their_ids(right, &ids.right, schedule), |(batch, ids)| {
        filter_slice(&batch, ids, unmatched, &read)
    });
    let (batches, kept): (Vec<_>, Vec<_>) = filtered.into_iter().collect::<Result<_>>()?;
    *right = batches;
    ids.right = kept.concat();
    Ok(())
}

/// Slices of a task's rows.
fn with_their_ids<'a>(
    batches: &[RecordBatch],
    mut ids: &'a [u32],
    schedule: Schedule,
) -> Vec<(RecordBatch, &'a [u32])> {
    let with_ids = |slice: RecordBatch| {
        let own = ids.split_off(..slice.num_rows()).expect("each row has an id");
        (slice, own)
    };
    batches.iter().flat_map(|batch| of_rows(batch, schedule.task_rows())).map(with_ids).collect()
}

/// The rows that are matched, and their ids. A column that isn't `read` keeps only its place.
fn filter_slice(
    batch: &RecordBatch,
    ids: &[u32],
    unmatched: u32,
    read: &BTreeSet<usize>,
) -> Result<(RecordBatch, Vec<u32>)> {
    let is_matched = vectorized!(Bits::passing(ids, |&id| id != unmatched));
    let kept = Vec::from_iter(is_matched.ones().map(|row| ids[row]));
    let filter = FilterBuilder::new(&BooleanArray::new(is_matched.into(), None)).optimize().build();
    let column = |(index, column): (usize, &ArrayRef)| match read.contains(&index) {
        true => filter.filter(column),
        false => Ok(Arc::new(NullArray::new(kept.len())) as ArrayRef),
    };
    let columns = batch.columns().iter().enumerate().map(column).collect::<Result<_, _>>()?;
    Ok((batch_of(columns, kept.len())?, kept))
}
