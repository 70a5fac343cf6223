//! Copies the few rows that a top-N keeps out of their batches, so that those can be freed.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::SchemaRef;
use arrow_select::dictionary::garbage_collect_any_dictionary;
use arrow_select::filter::filter_record_batch;

use crate::columns::batches::batch_with;
use crate::columns::compact::compact_views;
use crate::columns::footprint::own_bytes_of_all;
use crate::columns::take::{concat, has_dictionary};
use crate::runtime::schedule::Schedule;
use crate::spec::Result;

/// Short batches are joined up to this many blocks of rows.
const MAX_JOINED_BLOCKS: usize = 8;

/// A batch, and which of its rows are kept.
pub struct Selected {
    pub batch: RecordBatch,
    pub is_kept: BooleanBuffer,
}

/// Neighboring batches that become one.
#[derive(Default)]
struct CoalescedBatches {
    batches: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
}

/// The kept rows in their order, in few batches that pin no large buffer. Batches are joined up to
/// `max_bytes`.
pub fn kept_rows(
    selected: Vec<Selected>,
    schema: &SchemaRef,
    max_bytes: usize,
    schedule: Schedule,
) -> Result<Vec<RecordBatch>> {
    let schedule = schedule.for_rows(selected.iter().map(|it| it.batch.num_rows()).sum());
    let varies =
        Vec::from_iter((0..schema.fields().len()).map(|it| dictionary_varies(&selected, it)));
    let filtered = schedule.map(selected, |Selected { batch, is_kept }| {
        filter_record_batch(&batch, &BooleanArray::new(is_kept, None))
    });
    // Arrow can't always join dictionaries whose keys are narrow.
    let can_join = !schema.fields().iter().any(|field| has_dictionary(field.data_type()));
    let mut groups: Vec<CoalescedBatches> = Vec::new();
    for batch in filtered {
        let batch = batch?;
        let rows = batch.num_rows();
        if rows == 0 {
            continue;
        }
        let bytes = own_bytes_of_all(batch.columns());
        let has_room = |group: &CoalescedBatches| {
            group.rows + rows <= MAX_JOINED_BLOCKS * schedule.block
                && group.bytes + bytes <= max_bytes
        };
        if !(can_join && groups.last().is_some_and(has_room)) {
            groups.push(CoalescedBatches::default());
        }
        if let Some(group) = groups.last_mut() {
            group.batches.push(batch);
            group.rows += rows;
            group.bytes += bytes;
        }
    }
    let join = |group: CoalescedBatches| {
        let columns = varies.iter().enumerate().map(|(index, &varies)| {
            let parts =
                Vec::from_iter(group.batches.iter().map(|batch| batch.column(index).clone()));
            let column = compact_views(concat(&parts)?)?;
            if varies { without_unused_entries(&column) } else { Ok(column) }
        });
        batch_with(schema, columns.collect::<Result<_>>()?, group.rows)
    };
    schedule.map(groups, join).into_iter().collect()
}

/// Whether the batches have more than one dictionary in a column. One that they all share is held only
/// once, and stays as it is, since an Arrow file can't take a second.
fn dictionary_varies(selected: &[Selected], column: usize) -> bool {
    let entries =
        |it: &Selected| Some(it.batch.column(column).as_any_dictionary_opt()?.values().to_data());
    let mut each = selected.iter().map_while(entries);
    each.next().is_some_and(|first| each.any(|other| !other.ptr_eq(&first)))
}

fn without_unused_entries(dictionary: &ArrayRef) -> Result<ArrayRef> {
    let used = garbage_collect_any_dictionary(dictionary.as_any_dictionary())?;
    let used = used.as_any_dictionary();
    Ok(used.with_values(compact_views(used.values().clone())?))
}
