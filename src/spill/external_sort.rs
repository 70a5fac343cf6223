//! Sorts more rows than fit in memory: sorts as many at a time as do fit, and merges those runs.

use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::DataType;

use super::context::SpillContext;
use super::merge::Merge;
use super::run::{RunWriter, SpillRun};
use crate::arrange::{Arranger, Permutation, Table};
use crate::columns::batches::{self, Batches};
use crate::columns::footprint::own_bytes_of_all;
use crate::columns::result_batches::ResultBatches;
use crate::memory::{SORT_BYTES_PER_ROW, Share};
use crate::spec::{Operand, OrderKey, Result, Source};

/// A run's part of a merge's memory. With less, its blocks are too small to read quickly.
const MERGE_BYTES_PER_RUN: usize = 384 << 10;
const MIN_MERGE_FAN_IN: usize = 48;
const MAX_MERGE_FAN_IN: usize = 256;
/// A merge holds up to two blocks of each run, and a copy of the rows that it gives out.
const BLOCKS_PER_RUN: usize = 3;

/// The rows are there twice once they are moved.
pub fn cost_of_moving(batch: &RecordBatch) -> usize {
    2 * own_bytes_of_all(batch.columns()) + SORT_BYTES_PER_ROW * batch.num_rows()
}

/// An ascending key on the UInt64 column at this position.
pub fn row_number_key(index: usize) -> OrderKey {
    let source = Source::Column { index, name: String::new() };
    let operand = Operand { source, data_type: DataType::UInt64 };
    OrderKey { operand, descending: false, nulls_first: false }
}

/// These ranges of the table's rows, in the permutation's order.
pub fn moved(
    context: &SpillContext,
    table: &Table,
    permutation: &Permutation,
    ranges: Vec<Range<usize>>,
) -> Result<ResultBatches> {
    let columns = (0..table.width()).map(|index| permutation.to_sorted(&table.chunks(index)));
    let columns = columns.collect::<Result<_>>()?;
    Ok(ResultBatches::new(columns, ranges, context.share(Share::MovedRows), context.schedule()))
}

/// A stable sort. It takes all of its context's allowance to make runs, and a share to merge them.
pub struct ExternalSort {
    context: SpillContext,
    merging: SpillContext,
    keys: Vec<OrderKey>,
    /// It is made once the size of a row is known.
    writer: Option<RunWriter>,
    runs: Vec<SpillRun>,
}

impl ExternalSort {
    pub fn new(context: &SpillContext, keys: Vec<OrderKey>, merge_share: Share) -> Self {
        let merging = context.limited_to(merge_share);
        Self { context: context.clone(), merging, keys, writer: None, runs: Vec::new() }
    }

    /// For results whose first column is a row number, and which are read back while input arrives.
    pub fn by_row_number(context: &SpillContext) -> Self {
        Self::new(context, vec![row_number_key(0)], Share::ReplayMerge)
    }

    /// Adds rows in any order.
    pub fn add(&mut self, source: Batches) -> Result<()> {
        let mut source = self.context.in_slices(source);
        loop {
            let mut load = Vec::new();
            let mut cost = 0;
            while cost <= self.context.share(Share::SortLoad)
                && let Some(batch) = source.next().transpose()?
            {
                cost += cost_of_moving(&batch);
                load.push(batch);
            }
            if load.is_empty() {
                return Ok(());
            }
            self.add_sorted(sort_in_memory(&self.context, load, &self.keys)?)?;
        }
    }

    /// Adds rows that are sorted already, as one run.
    pub fn add_sorted(&mut self, mut source: Batches) -> Result<()> {
        let Some(first) = source.next().transpose()? else { return Ok(()) };
        let row_bytes = own_bytes_of_all(first.columns()) / first.num_rows();
        let mut writer = self.writer.take().map_or_else(|| self.new_writer(row_bytes), Ok)?;
        self.runs.push(writer.write_run(Box::new([Ok(first)].into_iter().chain(source)))?);
        self.writer = Some(writer);
        Ok(())
    }

    /// All rows in order. Of those that tie, the ones that were added first come first.
    pub fn finish(mut self) -> Result<Batches> {
        let fan_in = self.fan_in();
        self.writer = None;
        while self.runs.len() > fan_in {
            let mut writer = self.new_writer(self.runs[0].bytes / self.runs[0].rows)?;
            let mut merged = Vec::new();
            let mut rest = &self.runs[..];
            // Only as many runs are rewritten as leave few enough.
            while rest.len() > 1 && merged.len() + rest.len() > fan_in {
                let count = (merged.len() + rest.len() + 1 - fan_in).min(fan_in).min(rest.len());
                merged.push(writer.write_run(self.merge(&rest[..count]))?);
                rest = &rest[count..];
            }
            self.runs = [&merged, rest].concat();
        }
        Ok(self.merge(&self.runs))
    }

    /// More runs than this are merged in several passes.
    fn fan_in(&self) -> usize {
        (self.merging.allowance / MERGE_BYTES_PER_RUN).clamp(MIN_MERGE_FAN_IN, MAX_MERGE_FAN_IN)
    }

    fn new_writer(&self, row_bytes: usize) -> Result<RunWriter> {
        let block_cost = self.merging.allowance / (BLOCKS_PER_RUN * self.fan_in());
        // The rest of a block's cost is for sorting its rows.
        let block_rows = block_cost.div_ceil(row_bytes + 1 + SORT_BYTES_PER_ROW);
        RunWriter::with_block_bytes(&self.context, block_cost.min(block_rows * (row_bytes + 1)))
    }

    fn merge(&self, runs: &[SpillRun]) -> Batches {
        if let [only] = runs {
            return only.batches();
        }
        let context = self.merging.clone();
        let keys = self.keys.clone();
        let min_bytes = context.allowance / (BLOCKS_PER_RUN * runs.len().max(1));
        let sources = runs.iter().map(SpillRun::batches).collect();
        let mut merge = Merge::new(sources, &keys, min_bytes, &context.options);
        let rounds = std::iter::from_fn(move || match merge.next_rows() {
            Ok(batches) if batches.is_empty() => None,
            batches => Some(batches.and_then(|batches| sort_in_memory(&context, batches, &keys))),
        });
        batches::flatten(rounds)
    }
}

/// There must be a batch.
fn sort_in_memory(
    context: &SpillContext,
    batches: Vec<RecordBatch>,
    keys: &[OrderKey],
) -> Result<Batches> {
    let mut table = Table::new(&batches, batches[0].num_columns())?;
    let arranger = Arranger::new(&mut table, &[], &context.options)?;
    let permutation = arranger.ordered_by(&mut table, keys, false)?.arrange().permutation;
    if !permutation.moves_rows() {
        return Ok(batches::from_vec(batches));
    }
    Ok(Box::new(moved(context, &table, &permutation, context.schedule().tasks(0..table.rows()))?))
}
