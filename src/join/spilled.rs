//! Joins tables that don't fit the budget: a Grace hash join, with a sort for keys that are too large.
//!
//! Both tables are written as they come. If they turn out to be in time order, they are joined as they are
//! read back. Otherwise they are split by the same hash of their keys, until a pair of hash partitions
//! fits. A key with many of the rows is split off on its own. If it doesn't fit alone, its rows of both
//! tables are sorted on disk, and joined in time order. Results are merged by the numbers of their left rows.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::{BooleanArray, RecordBatch, UInt64Array};
use arrow_select::filter::filter_record_batch;

use super::definition::Join;
use super::estimate::JoinEstimate;
use super::in_memory::evaluate_in_batches;
use super::key_lookup::{KeyFilter, add_keys};
use super::slices::Slicer;
use super::time_ordered::{StreamMemory, TimeOrderedJoin};
use crate::columns::batches::{self, Batches, batch_of, project};
use crate::keys::key_table::KeyTable;
use crate::memory::{MemoryContext, Share};
use crate::spec::{Error, ErrorKind, Operand, Result};
use crate::spill::{
    Allowance, ExternalSort, HashPartitioner, RunWriter, SpillContext, SpillCounters, SpillRun,
    holding, zip,
};

const MAX_FANOUT: usize = 128;
/// A key is split off if it has one in so many of a sample's rows.
const SAMPLED_ROWS_PER_HEAVY_ROW: usize = 8;
/// From so many splits on, one key is split off each time whatever its share, so that splitting ends.
const MAX_BLIND_SPLITS: u64 = 2;

/// The runs that the inputs are written to.
const PASSED: usize = 0;
const LEFT_KEYS: usize = 1;
const RIGHT: usize = 2;

pub struct SpilledJoin {
    join: Join,
    allowance: Allowance,
    writer: RunWriter,
    left_rows: u64,
}

impl SpilledJoin {
    /// A pool of an unknown size has just `refused` so many bytes.
    pub fn new(
        join: &Join,
        refused: usize,
        memory: &MemoryContext,
        counters: &Arc<SpillCounters>,
    ) -> Result<Self> {
        let wanted = memory.limit().unwrap_or_else(|| refused.max(memory.share(Share::Replay)));
        let allowance = Allowance::new(wanted, memory, counters, join.options())?;
        let writer = RunWriter::new(&allowance.context, join.stages.len() + 1)?;
        Ok(Self { join: join.clone(), allowance, writer, left_rows: 0 })
    }

    /// Writes the rows that wait, and gives all memory back until it has more to do.
    pub fn release_memory(&mut self) -> Result<()> {
        self.writer.flush()?;
        self.allowance.release();
        Ok(())
    }

    fn prepare_for(&mut self, batch: &RecordBatch) -> Result<()> {
        if let Some(context) = self.allowance.reserve_for_writing()? {
            self.writer.set_context(context);
        }
        self.allowance.context.counters.rows.fetch_add(batch.num_rows() as u64, Relaxed);
        Ok(())
    }

    /// Takes some left rows: the columns that come out beside the results, and their keys.
    pub fn push_left(&mut self, passed: RecordBatch, keys: RecordBatch) -> Result<()> {
        self.prepare_for(&keys)?;
        self.writer.write(PASSED, passed)?;
        for slice in self.decoded(keys) {
            let (_, mut columns, rows) = slice?.into_parts();
            let numbers = self.left_rows..self.left_rows + rows as u64;
            self.left_rows = numbers.end;
            columns.push(Arc::new(UInt64Array::from_iter_values(numbers)));
            self.writer.write(LEFT_KEYS, batch_of(columns, rows)?)?;
        }
        Ok(())
    }

    pub fn push_right(&mut self, batch: RecordBatch) -> Result<()> {
        self.prepare_for(&batch)?;
        self.decoded(batch).try_for_each(|slice| self.writer.write(RIGHT, slice?))
    }

    fn decoded(&self, batch: RecordBatch) -> Batches {
        let max_bytes = self.allowance.context.share(Share::InputSlice);
        Slicer { max_rows: usize::MAX, max_bytes, hashed: Vec::new() }.decoded(batch)
    }

    /// The passed columns, and then one for each window. The batches own their reservation and files.
    pub fn finish(self) -> Result<Batches> {
        let Self { mut join, mut allowance, writer, .. } = self;
        allowance.reserve_for_evaluating()?;
        let Allowance { context, mut reservation, .. } = allowance;
        join.level.options = context.options.clone();
        let runs = writer.finish(RIGHT + 1)?;
        let mut sources = vec![runs[PASSED].batches()];
        let mut positions = Vec::new();
        let stage_count = join.stages.len();
        for (number, stage) in join.stages.iter().enumerate() {
            let join = join.of_stage(stage);
            positions.extend(join.positions());
            let mut pass = Pass {
                estimate: JoinEstimate::new(&join),
                join: &join,
                context: &context,
                results: ExternalSort::by_row_number(&context),
            };
            let tables = Tables { left: runs[LEFT_KEYS].clone(), right: runs[RIGHT].clone() };
            pass.run(tables).map_err(|error| join.with_window_name(stage, error))?;
            let without_numbers =
                |batch: RecordBatch| project(&batch, &Vec::from_iter(1..batch.num_columns()));
            let mut results: Batches =
                Box::new(pass.results.finish()?.map(move |it| without_numbers(it?)));
            // There is memory for one merge at a time, so only the last runs while rows are taken.
            if number + 1 < stage_count {
                results = RunWriter::new(&context, stage_count + 1)?.write_run(results)?.batches();
            }
            sources.push(results);
        }
        let in_window_order = move |batch: Result<RecordBatch>| {
            let (_, mut columns, rows) = batch?.into_parts();
            let results = columns.split_off(columns.len() - positions.len());
            let mut results = Vec::from_iter(positions.iter().zip(results));
            results.sort_by_key(|(position, _)| **position);
            columns.extend(results.into_iter().map(|(_, column)| column));
            batch_of(columns, rows)
        };
        let batches = zip(sources, context.share(Share::ReadBuffer)).map(in_window_order);
        reservation.set_allocated(context.share(Share::Replay));
        Ok(holding(Box::new(batches), reservation))
    }
}

/// All rows of both tables that have some keys. The left ones have their numbers as a last column.
struct Tables {
    left: SpillRun,
    right: SpillRun,
}

/// Evaluates one stage.
struct Pass<'a> {
    join: &'a Join,
    estimate: JoinEstimate,
    context: &'a SpillContext,
    /// Each left row's number, and then its results.
    results: ExternalSort,
}

impl Pass<'_> {
    fn keys(&self) -> &[Operand] {
        &self.join.stages[0].keys.partition
    }

    fn run(&mut self, all: Tables) -> Result<()> {
        // Each has the number of splits that have made it, unless it has only one key.
        let mut pending = vec![(all, Some(0).filter(|_| !self.keys().is_empty()))];
        while let Some((tables, splits)) = pending.pop() {
            match (self.excess(&tables), splits) {
                _ if tables.left.rows == 0 => {}
                (..=1, _) => self.in_memory(&tables)?,
                (_, None | Some(0)) if self.try_in_time_order(&tables)? => {}
                (_, None) => self.sorted_on_disk(tables)?,
                (excess, Some(splits)) => {
                    let (heavy, others) =
                        self.split(&tables, (2 * excess).min(MAX_FANOUT), splits)?;
                    pending.extend(others.into_iter().map(|tables| (tables, Some(splits + 1))));
                    pending.push((heavy, None));
                }
            }
        }
        Ok(())
    }

    /// How many times their share of the memory the tables need.
    fn excess(&self, tables: &Tables) -> usize {
        let [left, right] = [&tables.left, &tables.right].map(|run| self.estimate.of_run(run));
        let bytes = self.estimate.bytes(left, right).saturating_add((left + right).bytes);
        let excess = bytes.div_ceil(self.context.share(Share::PartitionInMemory).max(1));
        if left.is_addressable() && right.is_addressable() { excess } else { excess.max(2) }
    }

    fn in_memory(&mut self, tables: &Tables) -> Result<()> {
        let left = tables.left.batches().collect::<Result<Vec<_>>>()?;
        let right = tables.right.batches().collect::<Result<_>>()?;
        let numbers = left.iter().map(row_numbers).collect::<Result<_>>()?;
        let max_bytes = self.context.share(Share::ResultBatch);
        let results = evaluate_in_batches(self.join, left, right, max_bytes);
        self.results.add_sorted(zip(vec![batches::from_vec(numbers), results], max_bytes))
    }

    fn sorted_on_disk(&mut self, tables: Tables) -> Result<()> {
        let context = self.context;
        let order = &self.join.stages[0].keys.order;
        let sorted = |run: SpillRun| {
            if order.is_empty() {
                return Ok(run.batches());
            }
            let mut sort = ExternalSort::new(context, order.clone(), Share::JoinMerge);
            sort.add(run.batches())?;
            sort.finish()
        };
        let results = self.in_time_order(sorted(tables.left)?, sorted(tables.right)?)?;
        self.results.add(results)
    }

    /// Says whether the tables were in time order, with frames that fit. Most others fail at once.
    fn try_in_time_order(&mut self, tables: &Tables) -> Result<bool> {
        if self.join.stages[0].keys.order.is_empty() {
            return Ok(false);
        }
        match self.in_time_order(tables.left.batches(), tables.right.batches()) {
            Ok(results) => self.results.add_sorted(results).map(|()| true),
            Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Cancelled) => {
                Err(error)
            }
            // Even an overflow may be due to a row that came late. A true one will be met again.
            Err(_) => Ok(false),
        }
    }

    /// Each left row's number, and then its results.
    fn in_time_order(&self, left: Batches, right: Batches) -> Result<Batches> {
        let context = self.context;
        let max_bytes = context.share(Share::StreamedWindows);
        let memory = StreamMemory {
            step_bytes: context.share(Share::JoinStep),
            result_bytes: context.share(Share::ResultBatch),
            reserve: Box::new(move |bytes| {
                if bytes <= max_bytes { Ok(()) } else { Err(too_wide(bytes, max_bytes)) }
            }),
        };
        let mut stream = TimeOrderedJoin::new(self.join, right, memory)?;
        // The sort by row number needs all the memory, so the results wait on disk until this has ended.
        let mut writer = RunWriter::new(context, 2)?;
        let mut batches = left.map(Some).chain([None]);
        batches.try_for_each(|batch| {
            match batch.transpose()? {
                Some(batch) => {
                    writer.write(0, row_numbers(&batch)?)?;
                    stream.push(batch)?;
                }
                None => stream.finish(),
            }
            std::iter::from_fn(|| stream.next_results().transpose())
                .try_for_each(|it| writer.write(1, it?))
        })?;
        let runs = writer.finish(2)?;
        Ok(zip(runs.iter().map(SpillRun::batches).collect(), context.share(Share::InputSlice)))
    }

    /// The rows of the commonest key, if that is split off, and the others in hash partitions.
    fn split(&self, tables: &Tables, fanout: usize, splits: u64) -> Result<(Tables, Vec<Tables>)> {
        let larger =
            if tables.left.rows > tables.right.rows { &tables.left } else { &tables.right };
        let heavy_key = self.heavy_key(larger, splits >= MAX_BLIND_SPLITS)?;
        let mut heavy = RunWriter::new(self.context, 1)?;
        let mut others = Vec::new();
        for (side, run) in [&tables.left, &tables.right].into_iter().enumerate() {
            let mut partitioner = HashPartitioner::new(self.context, self.keys(), fanout, splits)?;
            for batch in run.batches() {
                let mut batch = batch?;
                if let Some(heavy_key) = &heavy_key {
                    let is_heavy = heavy_key.matches(&batch)?;
                    heavy.write(side, filter_record_batch(&batch, &is_heavy)?)?;
                    batch =
                        filter_record_batch(&batch, &BooleanArray::new(!is_heavy.values(), None))?;
                }
                partitioner.push(batch)?;
            }
            others.push(partitioner.finish()?);
        }
        let heavy = Tables { left: heavy.end_run(0)?, right: heavy.end_run(1)? };
        let pairs = others.remove(0).into_iter().zip(others.remove(0));
        Ok((heavy, pairs.map(|(left, right)| Tables { left, right }).collect()))
    }

    /// The commonest key of a run's first rows, if it is common enough or `is_needed`.
    fn heavy_key(&self, run: &SpillRun, is_needed: bool) -> Result<Option<KeyFilter>> {
        let options = &self.context.options;
        let Some(first) = run.batches().next().transpose()? else { return Ok(None) };
        let sample = [batches::split(first, options.schedule().task_rows()).0];
        let mut table = KeyTable::for_lookups(self.keys().len(), options);
        let ids = add_keys(&mut table, &sample, self.keys())?.concat();
        let mut counts = vec![0; table.len()];
        ids.iter().for_each(|&id| counts[id as usize] += 1);
        let count_at = |row: usize| counts[ids[row] as usize];
        let row = (0..ids.len()).max_by_key(|&row| count_at(row)).unwrap_or(0);
        let is_heavy = is_needed || SAMPLED_ROWS_PER_HEAVY_ROW * count_at(row) >= ids.len();
        is_heavy
            .then(|| KeyFilter::new(&[sample[0].slice(row, 1)], self.keys(), options))
            .transpose()
    }
}

fn row_numbers(left: &RecordBatch) -> Result<RecordBatch> {
    project(left, &[left.num_columns() - 1])
}

fn too_wide(bytes: usize, max_bytes: usize) -> Error {
    let cause = format!(
        "the right rows that the frames of one key reach need at least {bytes} bytes, more than the \
         {max_bytes} that the budget leaves for them; narrow the frame, or raise the budget"
    );
    Error::new(ErrorKind::Limit, cause)
}
