//! Hash aggregation of whole partitions, for rows in any order. No row is moved.
//!
//! The input is split into contiguous row ranges. Each is pre-aggregated into a table of states
//! indexed by partition id, and the tables are merged in row order. The split depends only on the
//! data, so results are bit-identical on any number of threads.

use std::ops::Range;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::kernel::Output;
use crate::columns::number::{is_number, values_of};
use crate::columns::output::{self, Writer, array_of};
use crate::kernels::bitmap::Mask;
use crate::kernels::fold::{Fold, FoldInput};
use crate::kernels::keyed::{MAX_CACHED_BYTES, ROWS_AHEAD, VALUES_BETWEEN_SETTLING};
use crate::keys::ids::Ids;
use crate::runtime::arch::prefetch;
use crate::runtime::schedule::{Schedule, chunk_ranges, scratch_slice};
use crate::spec::Result;

/// A row range has at least this many rows per partition, so its table costs less than its rows.
const MIN_ROWS_PER_STATE: usize = 4;
const MAX_ROW_RANGES: usize = 256;

/// Writes a result for each state, with the number of values in it.
pub type WriteStates<'a, S> = dyn Fn(&[S], &[u64], &mut Writer) -> Result<()> + Sync + 'a;

/// One result per partition id. The result of an id that has no rows is arbitrary.
pub fn fold_partitions<F: Fold>(
    column: &FoldInput<F>,
    mask: &Mask,
    ids: &Ids,
    output: Output,
    write: &WriteStates<F::State>,
    schedule: Schedule,
) -> Result<ArrayRef> {
    let cuts = Cuts::new(ids, schedule);
    let tables =
        schedule.map(cuts.jobs(), |job| aggregate_rows(column, mask, &ids.of_row, job, schedule));
    let fold = &column.fold;
    let write_task = |task: Range<usize>, writer: &mut Writer| {
        let (tables_of_task, first_id) = cuts.tables_of(task.start);
        let tables = &tables[tables_of_task];
        let mut states = Vec::new();
        let mut counts = Vec::new();
        for block in schedule.blocks(task) {
            let states = scratch_slice(&mut states, block.len(), fold.identity());
            let counts = scratch_slice(&mut counts, block.len(), 0);
            for (number, table) in tables.iter().enumerate() {
                for (at, (later, count)) in
                    table[block.start - first_id..block.end - first_id].iter().enumerate()
                {
                    if number == 0 {
                        states[at] = later.clone();
                        counts[at] = *count;
                    } else {
                        states[at] = fold.settle(fold.combine(&states[at], later));
                        counts[at] += count;
                    }
                }
            }
            write(states, counts, writer)?;
        }
        Ok(())
    };
    let results = write_results(ids.count, output, &write_task, schedule)?;
    if mask.bitmap().is_some() {
        return Ok(results);
    }
    without_unused_nulls(results, &|id| {
        let (tables_of_id, first_id) = cuts.tables_of(id);
        tables[tables_of_id].iter().all(|table| table[id - first_id].1 == 0)
    })
}

/// How the rows and the partition ids are cut into jobs, each of which fills one table.
struct Cuts {
    row_ranges: Vec<Range<usize>>,
    ids: usize,
    ids_per_job: usize,
}

struct HashAggregationJob {
    ids: Range<usize>,
    rows: Range<usize>,
}

impl Cuts {
    fn new(ids: &Ids, schedule: Schedule) -> Self {
        let rows = ids.of_row.len();
        let max_row_ranges = rows.div_ceil(schedule.task_rows()).min(MAX_ROW_RANGES);
        let row_ranges = (rows / (MIN_ROWS_PER_STATE * ids.count)).clamp(1, max_row_ranges);
        let row_ranges: Vec<_> = chunk_ranges(0..rows, rows.div_ceil(row_ranges)).collect();
        // With more threads than row ranges, split the partition ids too. That changes no result.
        let shares = (schedule.threads(rows) / row_ranges.len()).max(1);
        let ids_per_job = ids.count.div_ceil(shares).next_multiple_of(schedule.task_rows());
        Self { row_ranges, ids: ids.count, ids_per_job }
    }

    fn jobs(&self) -> Vec<HashAggregationJob> {
        let mut jobs = Vec::new();
        for ids in chunk_ranges(0..self.ids, self.ids_per_job) {
            for rows in &self.row_ranges {
                jobs.push(HashAggregationJob { ids: ids.clone(), rows: rows.clone() });
            }
        }
        jobs
    }

    /// The positions of the jobs whose tables have this id, and the first id in those tables.
    fn tables_of(&self, id: usize) -> (Range<usize>, usize) {
        let share = id / self.ids_per_job;
        let first = share * self.row_ranges.len();
        (first..first + self.row_ranges.len(), share * self.ids_per_job)
    }
}

fn write_results(
    count: usize,
    output: Output,
    write_task: &output::Write,
    schedule: Schedule,
) -> Result<ArrayRef> {
    let tasks = schedule.tasks(0..count);
    let mut written = output::build_several(schedule, &[output.width], &tasks, &|task, writers| {
        vec![write_task(task, &mut writers[0])]
    });
    written.remove(0).and_then(output.finish)?.or_refuse()
}

/// Marks the results of unused ids valid. They are often the only nulls, and would force a validity
/// lookup for every row when results are broadcast.
fn without_unused_nulls(results: ArrayRef, is_unused: &dyn Fn(usize) -> bool) -> Result<ArrayRef> {
    if results.null_count() == 0 || !is_number(results.data_type()) {
        return Ok(results);
    }
    let valid =
        BooleanBuffer::collect_bool(results.len(), |id| results.is_valid(id) || is_unused(id));
    array_of(results.data_type(), values_of(&results), Some(NullBuffer::new(valid)))
}

/// Aggregates a job's rows into a state and a value count for each of its partition ids.
fn aggregate_rows<F: Fold>(
    column: &FoldInput<F>,
    mask: &Mask,
    ids: &[u32],
    job: HashAggregationJob,
    schedule: Schedule,
) -> Vec<(F::State, u64)> {
    let HashAggregationJob { ids: share, rows } = job;
    let fold = &column.fold;
    // Rows of partitions outside `share` go to a dummy last entry, which avoids a branch.
    let mut table = vec![(fold.identity(), 0); share.len() + 1];
    let first_id = share.start;
    let other_entry = share.len();
    let entry_of = move |id: u32| (id as usize).wrapping_sub(first_id).min(other_entry);
    let is_cached = size_of_val(&table[..]) <= MAX_CACHED_BYTES;
    let entries = table.as_ptr();
    let mut scratch = Vec::new();
    for rows in schedule.blocks(rows) {
        let ids = &ids[rows.start..];
        let values = column.values(rows.clone(), &mut scratch);
        let table = &mut table[..];
        if is_cached && mask.bitmap().is_none() {
            for (value, &id) in values.iter().zip(ids) {
                add(fold, &mut table[entry_of(id)], value, true);
            }
            continue;
        }
        for (at, (value, &id)) in values.iter().zip(ids).enumerate() {
            prefetch(entries, ids.get(at + ROWS_AHEAD).map_or(0, |&id| entry_of(id)));
            add(fold, &mut table[entry_of(id)], value, mask.get(rows.start + at));
        }
    }
    table
}

#[inline(always)]
fn add<F: Fold>(fold: &F, entry: &mut (F::State, u64), value: &F::Value, counts: bool) {
    let (state, count) = entry;
    *state = fold.append(state, value);
    *count += u64::from(counts);
    if count.is_multiple_of(VALUES_BETWEEN_SETTLING) {
        *state = fold.settle(state.clone());
    }
}
