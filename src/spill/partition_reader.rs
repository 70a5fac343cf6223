//! Evaluates one pass, a hash partition at a time, and splits each that is too large.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::context::SpillContext;
use super::hash_partition::HashPartitioner;
use super::large_partition::LargePartition;
use super::pass::Pass;
use super::run::SpillRun;
use super::zip::zip;
use crate::arrange::Table;
use crate::columns::batches::{self, Batches, batch_of};
use crate::columns::fit::{Fit, fits};
use crate::execute::evaluate_in_batches;
use crate::memory::{InputSize, MemoryContext, Share, TableEstimate};
use crate::plan::Stages;
use crate::spec::{CheckedWindow, Error, MAX_ROWS, Options, Result};

/// With more hash partitions than this, each one's part of the rows in memory is too small to write.
const MAX_FANOUT: usize = 256;
/// The fanout for rows that would fit, if only their results of a varying size did.
const FANOUT_FOR_LARGE_RESULTS: usize = 8;

/// Whole window partitions on disk, with their rows in input order.
pub struct SpilledPartition {
    pub rows: usize,
    pub batch_count: usize,
    pub bytes: usize,
    pub read: Box<dyn Fn() -> Batches + Send>,
}

/// What the columns of a spilled partition are.
#[derive(Clone, Copy)]
pub enum RowLayout {
    /// All of the input's, of which there are so many.
    Whole { width: usize },
    /// A row number, and then the columns that the pass reads.
    Numbered,
}

/// One hash partition's whole rows or row numbers, each with its results.
pub struct EvaluatedPartition {
    pub batches: Batches,
    /// If not, its rows are in the order in which they were streamed.
    pub is_in_input_order: bool,
}

struct Waiting {
    partition: SpilledPartition,
    /// The seed with which to split it, unless that is unlikely to shrink it.
    seed: Option<u64>,
}

pub struct SpilledPartitionReader {
    pass: Pass,
    /// The pass's windows, over the columns of its partitions.
    stages: Arc<Stages>,
    /// How many columns a partition has, and how many of the first come out with the results.
    width: usize,
    payload_width: usize,
    /// That of the whole group.
    size: InputSize,
    /// The next one is last.
    waiting: Vec<Waiting>,
    context: SpillContext,
    memory: MemoryContext,
}

impl SpilledPartitionReader {
    pub fn new(
        pass: &Pass,
        layout: RowLayout,
        size: &InputSize,
        context: &SpillContext,
        memory: &MemoryContext,
    ) -> Self {
        let (stages, width, payload_width) = match layout {
            RowLayout::Whole { width } => (pass.stages.clone(), width, width),
            RowLayout::Numbered => {
                let position = |index| 1 + pass.columns().partition_point(|&read| read < index);
                let windows = pass.stages.windows.iter().map(|it| it.with_columns_at(&position));
                (Arc::new(Stages::new(windows.collect())), 1 + pass.columns().len(), 1)
            }
        };
        Self {
            pass: Pass { estimate: pass.estimate.with_options(&context.options), ..pass.clone() },
            stages,
            width,
            payload_width,
            size: size.clone(),
            waiting: Vec::new(),
            context: context.clone(),
            memory: memory.clone(),
        }
    }

    /// Adds rows that haven't been hash partitioned.
    pub fn add_all_rows(&mut self, partition: SpilledPartition) {
        self.waiting.push(Waiting { partition, seed: Some(0) });
    }

    /// Adds the runs that a [`HashPartitioner`] has made with this seed.
    pub fn add_runs(&mut self, runs: Vec<SpillRun>, seed: u64) {
        let rows: usize = runs.iter().map(|run| run.rows).sum();
        // One that kept most of the rows, or far more than its part, is mostly one window partition.
        let max_rows =
            if runs.len() == 1 { rows } else { (rows / 4 * 3).min(8 * rows / runs.len()) };
        for run in runs.into_iter().rev().filter(|run| run.rows > 0) {
            let seed = (run.rows <= max_rows).then_some(seed + 1);
            let SpillRun { rows, batch_count, bytes, .. } = run;
            let read = Box::new(move || run.batches());
            self.waiting.push(Waiting {
                partition: SpilledPartition { rows, batch_count, bytes, read },
                seed,
            });
        }
    }

    /// Its batches may take all of the allowance, so drop them before asking for the next.
    pub fn next_partition(&mut self) -> Result<Option<EvaluatedPartition>> {
        let room = self.context.share(Share::PartitionInMemory).max(1);
        while let Some(Waiting { partition, seed }) = self.waiting.pop() {
            let cost = self.cost_in_memory(&partition, &self.pass.estimate);
            // A quarter more than the mean needs leaves room for uneven ones.
            let mut fanout = cost.saturating_add(cost / 4) / room + 1;
            if cost <= room && partition.rows <= MAX_ROWS {
                match self.evaluate_in_memory(&partition)? {
                    Fit::Fits(batches) => {
                        return Ok(Some(EvaluatedPartition { batches, is_in_input_order: true }));
                    }
                    Fit::TooLarge(_) => fanout = FANOUT_FOR_LARGE_RESULTS,
                }
            }
            match seed.filter(|_| !self.pass.keys().partition.is_empty()) {
                Some(seed) => self.split(&partition, fanout.clamp(2, MAX_FANOUT), seed)?,
                None => {
                    let batches = self.sort_and_stream(&partition)?;
                    return Ok(Some(EvaluatedPartition { batches, is_in_input_order: false }));
                }
            }
        }
        Ok(None)
    }

    fn cost_in_memory(&self, partition: &SpilledPartition, estimate: &TableEstimate) -> usize {
        let copied_bytes = partition.bytes.saturating_mul(estimate.max_copies());
        let size = self.size.subset(partition.rows, partition.batch_count, copied_bytes);
        partition.bytes.saturating_add(estimate.bytes(&size))
    }

    fn evaluate_in_memory(&self, partition: &SpilledPartition) -> Result<Fit<Batches>> {
        let input: Vec<_> = (partition.read)().collect::<Result<_>>()?;
        let mut table = Table::new(&input, self.width)?;
        let batch_bytes = self.context.share(Share::ResultBatch);
        let column_bytes = batch_bytes / self.stages.windows.len();
        let options = &self.context.options;
        let results = fits!(evaluate_in_batches(
            &self.stages,
            &mut table,
            column_bytes,
            batch_bytes,
            options
        )?);
        let payload = |batch: RecordBatch| {
            batch_of(batch.columns()[..self.payload_width].to_vec(), batch.num_rows())
        };
        let payload = batches::from_vec(input.into_iter().map(payload).collect::<Result<_>>()?);
        Ok(Fit::Fits(zip(vec![payload, Box::new(results)], 0)))
    }

    fn split(&mut self, partition: &SpilledPartition, fanout: usize, seed: u64) -> Result<()> {
        let keys = &self.stages.windows[0].keys.partition;
        let mut partitioner = HashPartitioner::new(&self.context, keys, fanout, seed)?;
        (partition.read)().try_for_each(|batch| partitioner.push(batch?))?;
        self.add_runs(partitioner.finish()?, seed);
        Ok(())
    }

    fn sort_and_stream(&self, partition: &SpilledPartition) -> Result<Batches> {
        let distinct = |window: &CheckedWindow| self.size.distinct(window.call.args.first());
        let large = LargePartition {
            windows: &self.stages.windows,
            distinct_values: self.pass.stages.windows.iter().map(distinct).collect(),
            width: self.width,
            payload_width: self.payload_width,
            context: &self.context,
            memory: &self.memory,
        };
        large
            .evaluate((partition.read)())
            .map_err(|error| self.with_needed_allowance(error, partition))
    }

    /// If this partition lacked memory, adds the allowance in which it and all that wait will fit.
    fn with_needed_allowance(&self, error: Error, failed: &SpilledPartition) -> Error {
        if error.needed_budget().is_none() {
            return error;
        }
        let partitions = self.waiting.iter().map(|it| &it.partition).chain([failed]);
        let largest = partitions.map(|it| self.cost_with_all_threads(it)).max().unwrap_or(0);
        // With another fanout, the large window partition gets other companions.
        let margin = if self.pass.keys().partition.is_empty() { 0 } else { largest / 2 };
        error.needing_budget(Share::PartitionInMemory.whole_for(largest.saturating_add(margin)))
    }

    /// A larger budget may have room for more threads.
    pub fn cost_with_all_threads(&self, partition: &SpilledPartition) -> usize {
        let options = Options { max_threads: usize::MAX, ..self.context.options.clone() };
        self.cost_in_memory(partition, &self.pass.estimate.with_options(&options))
    }
}
