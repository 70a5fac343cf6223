//! The one way to spill: takes a group's rows, and gives them back with their results.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::RecordBatch;

use super::allowance::{Allowance, holding};
use super::context::{SpillContext, SpillCounters};
use super::external_sort::ExternalSort;
use super::hash_partition::HashPartitioner;
use super::input_runs::{ColumnGroup, InputRuns, InputWriter, zip_by_position};
use super::partition_reader::{RowLayout, SpilledPartitionReader};
use super::pass::Pass;
use super::run::RunWriter;
use crate::columns::batches::{self, Batches, batch_of};
use crate::columns::footprint::own_bytes_of_all;
use crate::columns::take::has_dictionary;
use crate::functions::{Shortcut, holds_whole_partition, shortcut};
use crate::memory::{InputSize, MemoryContext, Share, TableEstimate, block_scratch_bytes};
use crate::plan::Level;
use crate::spec::{Error, Options, Result};

/// The input's size isn't known while it arrives. Partitions that turn out too large are split again.
const MIN_FIRST_FANOUT: usize = 8;
const MAX_FIRST_FANOUT: usize = 64;
/// With less memory for each hash partition, its blocks are too small to read quickly.
const BYTES_PER_HASH_PARTITION: usize = 1 << 20;

/// A group's place in its stream.
#[derive(Clone, Copy)]
pub struct GroupRole {
    /// Whether the group is all of the input, so that nothing follows it.
    pub is_whole_input: bool,
    /// The share of the budget that an operator before this one may come to hold.
    pub upstream: Option<Share>,
}

pub struct SpilledGroup {
    input: GroupInput,
    evaluator: GroupEvaluator,
}

enum GroupInput {
    InInputOrder(InputWriter),
    /// Whole rows, for a caller that takes them in any order.
    Partitioned(HashPartitioner),
}

struct GroupEvaluator {
    passes: Vec<Pass>,
    width: usize,
    role: GroupRole,
    estimate: TableEstimate,
    size: InputSize,
    allowance: Allowance,
}

impl SpilledGroup {
    /// Starts with the rows that were `held` in memory, which have this `size`. They must no longer be
    /// tracked, and there must be a window.
    pub fn new(
        level: &Level,
        held: Vec<RecordBatch>,
        size: InputSize,
        role: GroupRole,
        memory: &MemoryContext,
        counters: &Arc<SpillCounters>,
    ) -> Result<Self> {
        let estimate = TableEstimate::new(&level.stages, &level.options);
        let wanted = match memory.limit() {
            Some(limit) => limit - role.upstream.map_or(0, |share| share.of(limit)),
            // A pool has just refused about this much, so it has no more.
            None => {
                let held = held.iter().map(|it| own_bytes_of_all(it.columns())).sum::<usize>();
                held.saturating_add(estimate.bytes(&size)).max(memory.share(Share::Replay))
            }
        };
        let allowance = Allowance::new(wanted, memory, counters, &level.options)?;
        let passes = Pass::all(level);
        let mut input = GroupInput::new(level, &passes, role, &allowance.context, memory)?;
        counters.rows.fetch_add(size.rows as u64, Relaxed);
        held.into_iter().try_for_each(|batch| input.push(batch))?;
        let width = level.width();
        let evaluator = GroupEvaluator { passes, width, role, estimate, size, allowance };
        Ok(Self { input, evaluator })
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let GroupEvaluator { estimate, size, allowance, .. } = &mut self.evaluator;
        if let Some(context) = allowance.reserve_for_writing()? {
            self.input.set_context(context);
        }
        estimate.add(size, &batch)?;
        allowance.context.counters.rows.fetch_add(batch.num_rows() as u64, Relaxed);
        self.input.push(batch)
    }

    /// Writes the rows that wait, and gives all memory back until it has more to do.
    pub fn release_memory(&mut self) -> Result<()> {
        match &mut self.input {
            GroupInput::InInputOrder(input) => input.writer.flush()?,
            GroupInput::Partitioned(partitioner) => partitioner.flush()?,
        }
        self.evaluator.allowance.release();
        Ok(())
    }

    /// What it holds of the rows.
    pub fn bytes(&self) -> usize {
        match &self.input {
            GroupInput::InInputOrder(_) => 0,
            GroupInput::Partitioned(partitioner) => partitioner.bytes(),
        }
    }

    /// Whether [`Self::finish`] leaves the windows to be evaluated as rows are taken.
    pub fn evaluates_lazily(&self) -> bool {
        self.evaluator.role.is_whole_input && matches!(self.input, GroupInput::Partitioned(_))
    }

    /// The input's columns, and then one for each window. The batches own their reservation and files.
    pub fn finish(self) -> Result<Batches> {
        let Self { input, mut evaluator } = self;
        evaluator.allowance.reserve_for_evaluating()?;
        match input {
            GroupInput::InInputOrder(writer) => evaluator.in_input_order(&writer.finish()?),
            GroupInput::Partitioned(partitioner) => evaluator.in_any_order(partitioner),
        }
    }
}

impl GroupInput {
    fn new(
        level: &Level,
        passes: &[Pass],
        role: GroupRole,
        context: &SpillContext,
        memory: &MemoryContext,
    ) -> Result<Self> {
        let keeps_order = memory.keeps_order();
        // Rows that are partitioned or sorted are decoded, which columns that pass through must not be.
        let is_plain = !level.schema.fields().iter().any(|field| has_dictionary(field.data_type()));
        // Rows are better left in place if they would have to be sorted on disk, which writes them three
        // times. That is so without partition keys, and likely for folds of whole partitions, whose keys are few.
        let is_fold = |it: Option<Shortcut>| it.is_some_and(Shortcut::is_fold);
        let stays_in_place = |pass: &Pass| {
            let are_folds = pass.stages.windows.iter().map(shortcut).all(is_fold);
            role.is_whole_input && (pass.keys().partition.is_empty() || are_folds)
        };
        match passes {
            [only] if is_plain && !keeps_order && !stays_in_place(only) => {
                let keys = &only.keys().partition;
                // One of several groups is mostly one window partition, which no hash would split.
                let fanout = if role.is_whole_input {
                    (context.allowance / BYTES_PER_HASH_PARTITION)
                        .clamp(MIN_FIRST_FANOUT, MAX_FIRST_FANOUT)
                } else {
                    1
                };
                HashPartitioner::new(context, keys, fanout, 0).map(Self::Partitioned)
            }
            _ => InputWriter::new(context, level.width(), passes).map(Self::InInputOrder),
        }
    }

    fn set_context(&mut self, context: &SpillContext) {
        match self {
            Self::InInputOrder(input) => input.writer.set_context(context),
            Self::Partitioned(partitioner) => partitioner.set_context(context),
        }
    }

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        match self {
            Self::InInputOrder(writer) => writer.push(&batch),
            Self::Partitioned(partitioner) => partitioner.push(batch),
        }
    }
}

impl GroupEvaluator {
    fn reader(&self, pass: &Pass, layout: RowLayout) -> SpilledPartitionReader {
        SpilledPartitionReader::new(
            pass,
            layout,
            &self.size,
            &self.allowance.context,
            self.allowance.reservation.memory(),
        )
    }

    fn in_any_order(self, partitioner: HashPartitioner) -> Result<Batches> {
        let pass = &self.passes[0];
        let mut reader = self.reader(pass, RowLayout::Whole { width: self.width });
        reader.add_runs(partitioner.finish()?, 0);
        let positions =
            (0..self.width).chain(pass.positions.iter().map(|it| self.width + it)).collect();
        let context = self.allowance.context.clone();
        let advice = self.advice(0);
        let partitions = std::iter::from_fn(move || {
            let next = reader.next_partition().map_err(|error| advice.for_whole_budget(error));
            next.transpose().map(|partition| partition.map(|it| it.batches))
        });
        let batches = batches::flatten(partitions);
        let batches = zip_by_position(vec![ColumnGroup { batches, positions }], &context);
        if self.role.is_whole_input {
            // No more input needs memory, so each partition is evaluated when its rows are asked for.
            return Ok(holding(batches, self.allowance.reservation));
        }
        let run = RunWriter::new(&context, 1)?.write_run(batches)?;
        Ok(self.replay(run.batches()))
    }

    fn in_input_order(self, input: &InputRuns) -> Result<Batches> {
        let mut results = Vec::new();
        let mut writer = None;
        for (number, pass) in self.passes.iter().enumerate() {
            let merged = self.evaluate_pass(pass, input);
            let mut batches =
                merged.map_err(|error| self.with_later_passes(error, number, input))?;
            // There is memory for one merge at a time, so only the last runs while rows are taken.
            if number + 1 < self.passes.len() {
                let runs = input.run_count() + self.passes.len();
                let mut shared = writer
                    .take()
                    .map_or_else(|| RunWriter::new(&self.allowance.context, runs), Ok)?;
                batches = shared.write_run(batches)?.batches();
                writer = Some(shared);
            }
            let positions = pass.positions.iter().map(|window| self.width + window).collect();
            results.push(ColumnGroup { batches, positions });
        }
        let mut groups = input.all_columns();
        groups.extend(results);
        let batches = zip_by_position(groups, &self.allowance.context);
        Ok(self.replay(batches))
    }

    /// One pass's results, in input order.
    fn evaluate_pass(&self, pass: &Pass, input: &InputRuns) -> Result<Batches> {
        let mut reader = self.reader(pass, RowLayout::Numbered);
        reader.add_all_rows(input.numbered_rows(pass, &self.allowance.context));
        let mut sort = ExternalSort::by_row_number(&self.allowance.context);
        while let Some(partition) = reader.next_partition()? {
            if partition.is_in_input_order {
                sort.add_sorted(partition.batches)?;
            } else {
                sort.add(partition.batches)?;
            }
        }
        let without_number = |batch: Result<RecordBatch>| {
            batch.and_then(|batch| batch_of(batch.columns()[1..].to_vec(), batch.num_rows()))
        };
        Ok(Box::new(sort.finish()?.map(without_number)))
    }

    /// Keeps enough of the reservation to read the group back, and leaves the rest to the next.
    fn replay(mut self, batches: Batches) -> Batches {
        self.allowance.reservation.set_allocated(self.allowance.context.share(Share::Replay));
        holding(batches, self.allowance.reservation)
    }

    /// The partitions of the passes that didn't run are unknown, so each is taken to be all rows.
    fn with_later_passes(&self, error: Error, failed: usize, input: &InputRuns) -> Error {
        let holds_rows = |pass: &&Pass| pass.stages.windows.iter().any(holds_whole_partition);
        let cost = |pass: &Pass| {
            let all_rows = input.numbered_rows(pass, &self.allowance.context);
            self.reader(pass, RowLayout::Numbered).cost_with_all_threads(&all_rows)
        };
        let costliest = self.passes[failed + 1..].iter().filter(holds_rows).map(cost).max();
        self.advice(Share::PartitionInMemory.whole_for(costliest.unwrap_or(0)))
            .for_whole_budget(error)
    }

    fn advice(&self, min_allowance: usize) -> BudgetAdvice {
        let all_threads =
            Options { max_threads: usize::MAX, ..self.allowance.context.options.clone() };
        BudgetAdvice {
            min_allowance,
            besides_allowance: self
                .allowance
                .reservation
                .total_with(block_scratch_bytes(usize::MAX, &all_threads)),
            upstream: self.role.upstream,
            may_be_shared: self.allowance.reservation.memory().may_be_shared(),
        }
    }
}

/// Turns the allowance that a large partition asks for into a budget for the whole stream.
#[derive(Clone, Copy)]
struct BudgetAdvice {
    min_allowance: usize,
    besides_allowance: usize,
    upstream: Option<Share>,
    may_be_shared: bool,
}

impl BudgetAdvice {
    fn for_whole_budget(self, error: Error) -> Error {
        let Some(allowance) = error.needed_budget() else { return error };
        let bytes = allowance.max(self.min_allowance).saturating_add(self.besides_allowance);
        // A reservation may settle for a sixteenth less than there is.
        let mut bytes = bytes.saturating_add(bytes / 15);
        if self.may_be_shared {
            bytes = Share::OtherStreams.whole_besides(bytes);
        }
        error.needing_budget(self.upstream.map_or(bytes, |share| share.whole_besides(bytes)))
    }
}
