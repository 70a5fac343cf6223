//! Evaluates partitions that may be too large for memory: sorts them on disk, and streams them.
//!
//! No row waits in memory for its result. The rows and each window's results go to runs of their
//! own, which are read back side by side. So a fold over whole partitions needs only its total, and a
//! window that [`NeedsPartitionSize`] only a rank and a count.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt64Array};
use arrow_schema::{DataType, Schema};

use super::context::SpillContext;
use super::external_sort::{ExternalSort, row_number_key};
use super::pass::PartitionOrder;
use super::run::{RunWriter, SpillRun};
use super::zip::zip;
use crate::columns::batches::{Batches, batch_of, project};
use crate::columns::decode::read;
use crate::columns::result_batches::ResultBatches;
use crate::columns::source::{Indirect, ResultColumn};
use crate::execute::{IncrementalEvaluator, first_occurrence_filter};
use crate::frames::BoundaryFinder;
use crate::functions::{NeedsPartitionSize, Shortcut, mirrored, shortcut};
use crate::memory::{MemoryContext, Reservation, Share};
use crate::plan::Stages;
use crate::spec::{
    Call, CheckedCall, CheckedFrame, CheckedWindow, Function, Operand, Options, OrderKey, RankType,
    Result, Source, WindowKeys,
};

pub struct LargePartition<'a> {
    /// Those of one pass.
    pub windows: &'a [CheckedWindow],
    /// For each of them, a bound on the distinct values of its argument.
    pub distinct_values: Vec<usize>,
    /// How many columns the rows have, and how many of the first come out with the results.
    pub width: usize,
    pub payload_width: usize,
    pub context: &'a SpillContext,
    pub memory: &'a MemoryContext,
}

/// The windows that are streamed in place of a pass's own.
#[derive(Default)]
struct Streamed {
    windows: Vec<CheckedWindow>,
    distinct_values: Vec<usize>,
    /// The columns that are written beside the results: the payload, and then the arguments of `ntile`.
    kept_columns: Vec<usize>,
    /// What the windows may hold without asking for more.
    allowance: usize,
}

fn ascending(operand: &Operand) -> OrderKey {
    OrderKey { operand: operand.clone(), descending: false, nulls_first: false }
}

impl LargePartition<'_> {
    /// Each row's payload and then its results, in the order in which the rows were streamed.
    pub fn evaluate(&self, mut rows: Batches) -> Result<Batches> {
        let order = PartitionOrder::of(&self.windows[0]);
        let mut keys = self.windows[0].keys.clone();
        match &order {
            PartitionOrder::Forward => {}
            PartitionOrder::Backward => keys.order.iter_mut().for_each(OrderKey::reverse),
            PartitionOrder::ByValue(columns) => {
                keys.order = columns.iter().map(ascending).collect()
            }
        }
        let mut streamed = self.streamed_windows(&keys)?;
        let mut sort_keys: Vec<_> =
            keys.partition.iter().map(ascending).chain(keys.order.clone()).collect();
        if self.windows.iter().any(|window| mirrored(window).is_some()) {
            // Rows that tie must come in reverse too, and the sort is stable.
            rows = with_countdown(rows);
            sort_keys.push(row_number_key(self.width));
        }
        if sort_keys.is_empty() {
            streamed.allowance += self.context.share(Share::PartitionMerge);
        } else {
            let mut sort = ExternalSort::new(self.context, sort_keys, Share::PartitionMerge);
            sort.add(rows)?;
            rows = sort.finish()?;
        }
        rows = self.context.in_slices(rows);
        if let PartitionOrder::ByValue(_) = order {
            rows = self.filter_first_occurrences(rows, &keys, &mut streamed.windows);
        }
        let runs = self.stream(&streamed, rows)?;
        let sources = runs.iter().map(SpillRun::batches).collect();
        let replayed = zip(sources, self.context.share(Share::ReadBuffer));
        let finisher = ResultAssembler {
            windows: self.windows.to_vec(),
            payload_width: self.payload_width,
            kept_width: streamed.kept_columns.len(),
            options: self.context.options.clone(),
        };
        Ok(Box::new(replayed.map(move |batch| finisher.finish(&batch?))))
    }

    fn streamed_windows(&self, keys: &WindowKeys) -> Result<Streamed> {
        let mut streamed = Streamed {
            kept_columns: Vec::from_iter(0..self.payload_width),
            allowance: self.context.share(Share::StreamedWindows),
            ..Streamed::default()
        };
        let options = Options { rank_type: RankType::Int64, ..self.context.options.clone() };
        for (window, &distinct) in self.windows.iter().zip(&self.distinct_values) {
            let window = mirrored(window).unwrap_or_else(|| window.clone());
            let window = CheckedWindow { keys: keys.clone(), ..window };
            match NeedsPartitionSize::of(&window.call) {
                Some(needs_size) => {
                    streamed
                        .kept_columns
                        .extend(window.call.args.iter().filter_map(Operand::index));
                    let rank = (needs_size.rank(), CheckedFrame::CURRENT_ROW);
                    for (function, frame) in [rank, (Function::Count, CheckedFrame::PARTITION)] {
                        let call =
                            CheckedCall::new(&Call::new(function), &Schema::empty(), &options)?;
                        streamed.windows.push(CheckedWindow { call, frame, ..window.clone() });
                    }
                }
                None => streamed.windows.push(window),
            }
            streamed.distinct_values.resize(streamed.windows.len(), distinct);
        }
        Ok(streamed)
    }

    /// Adds a column that marks the first of each run of equal values, and has the DISTINCT calls
    /// take that as their filter instead.
    fn filter_first_occurrences(
        &self,
        rows: Batches,
        keys: &WindowKeys,
        windows: &mut [CheckedWindow],
    ) -> Batches {
        let own_filter = windows[0].call.filter.clone();
        for window in windows {
            let source = Source::Column { index: self.width, name: String::new() };
            window.call.filter = Some(Operand { source, data_type: DataType::Boolean });
            window.call.distinct = false;
        }
        let mut finder = BoundaryFinder::new(keys, true);
        let options = self.context.options.clone();
        Box::new(rows.map(move |batch| {
            let (_, mut columns, rows) = batch?.into_parts();
            let first = finder.next(&columns, rows, &options)?.peers.unwrap_or_default();
            let own_filter = own_filter.as_ref().map(|it| read(it, &columns, rows)).transpose()?;
            columns.push(first_occurrence_filter(first.into(), own_filter)?);
            batch_of(columns, rows)
        }))
    }

    /// Streams sorted rows. Gives a run of their kept columns, and then one for each window.
    fn stream(&self, streamed: &Streamed, mut rows: Batches) -> Result<Vec<SpillRun>> {
        let windows = &streamed.windows;
        let stages = Arc::new(Stages::new(windows.clone()));
        let mut evaluator = IncrementalEvaluator::new(&stages, &self.context.options)?;
        let mut writer = RunWriter::new(self.context, 1 + windows.len())?;
        let mut beyond_allowance = self.memory.reservation();
        let result_bytes = self.context.share(Share::ResultBatch) / 2 / windows.len();
        let is_total = |window: usize| {
            matches!(shortcut(&windows[window]), Some(Shortcut::Fold | Shortcut::OrderedFold))
        };
        // For each buffer, the rows that were skipped and so have the same result as its next row.
        let mut skipped = vec![0; evaluator.buffers().len()];
        let mut is_end = false;
        while !is_end {
            match rows.next().transpose()? {
                Some(batch) => {
                    writer.write(0, project(&batch, &streamed.kept_columns)?)?;
                    evaluator.push(batch);
                }
                None => is_end = true,
            }
            reserve_step(&evaluator, streamed, &mut beyond_allowance)?;
            evaluator.advance(usize::MAX, usize::MAX, is_end)?;
            for (buffer, skipped) in skipped.iter_mut().enumerate() {
                while evaluator.buffers()[buffer].has_backlog() {
                    for (window, result) in evaluator.evaluate(buffer, result_bytes)? {
                        self.write_repeated(
                            &result,
                            std::mem::take(skipped),
                            1 + window,
                            &mut writer,
                        )?;
                        writer.write(1 + window, batch_of(vec![result.clone()], result.len())?)?;
                    }
                }
                if matches!(evaluator.buffers()[buffer].windows[..], [only] if is_total(only)) {
                    *skipped += evaluator.skip_open_partition(buffer);
                }
            }
            if !is_end {
                evaluator.evict()?;
            }
        }
        writer.finish(1 + windows.len())
    }

    /// Writes the first of `values` so many times.
    fn write_repeated(
        &self,
        values: &ArrayRef,
        mut times: usize,
        run: usize,
        writer: &mut RunWriter,
    ) -> Result<()> {
        let max_bytes = self.context.share(Share::InputSlice);
        let schedule = self.context.schedule();
        while times > 0 {
            let rows = times.min(max_bytes / size_of::<u128>()).max(1);
            let column = ResultColumn::Indirect(Indirect::of_array(
                values.slice(0, 1),
                vec![0; rows].into(),
            ));
            let mut batches =
                ResultBatches::new(vec![column], schedule.tasks(0..rows), max_bytes, schedule);
            batches.try_for_each(|batch| writer.write(run, batch?))?;
            times -= rows;
        }
        Ok(())
    }
}

/// Adds a column of numbers that fall from row to row.
fn with_countdown(rows: Batches) -> Batches {
    let mut next = u64::MAX;
    Box::new(rows.map(move |batch| {
        let (_, mut columns, rows) = batch?.into_parts();
        let first = next;
        next -= rows as u64;
        columns
            .push(Arc::new(UInt64Array::from_iter_values((0..rows as u64).map(|row| first - row))));
        batch_of(columns, rows)
    }))
}

/// The windows have their share of the allowance, and whatever more the budget gives.
fn reserve_step(
    evaluator: &IncrementalEvaluator,
    streamed: &Streamed,
    beyond_allowance: &mut Reservation,
) -> Result<()> {
    let held: Vec<_> = evaluator.bytes_by_window(&|_| false).collect();
    let work =
        evaluator.work_bytes(evaluator.pending_rows(), &|window| streamed.distinct_values[window]);
    let needed = work + held.iter().map(|(_, bytes)| bytes).sum::<usize>();
    let more = needed.saturating_sub(streamed.allowance);
    if more == 0 || beyond_allowance.try_resize(more) {
        return Ok(());
    }
    let (window, _) = held.into_iter().max_by_key(|&(_, bytes)| bytes).unwrap_or_default();
    let advice = "the rows that one frame or one peer group holds must fit in memory";
    let error = beyond_allowance.refusal(more, advice).in_window(&streamed.windows[window].name);
    Err(error.needing_budget(Share::StreamedWindows.whole_for(needed)))
}

/// Turns the streamed windows' results into those of the pass's own.
struct ResultAssembler {
    windows: Vec<CheckedWindow>,
    payload_width: usize,
    kept_width: usize,
    options: Options,
}

impl ResultAssembler {
    fn finish(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let rows = batch.num_rows();
        let (kept, results) = batch.columns().split_at(self.kept_width);
        let (payload, arguments) = kept.split_at(self.payload_width);
        let mut columns = payload.to_vec();
        let mut arguments = arguments.iter();
        let mut results = results.iter();
        let mut next_result = || results.next().expect("each window has its runs");
        for CheckedWindow { call, name, .. } in &self.windows {
            let Some(needs_size) = NeedsPartitionSize::of(call) else {
                columns.push(next_result().clone());
                continue;
            };
            let argument = call.args.first().map(|arg| match arg.index() {
                Some(_) => Ok(arguments.next().expect("its column was kept").clone()),
                None => read(arg, &[], rows),
            });
            let ranks = next_result();
            let sizes = next_result();
            let finished =
                needs_size.finish(call, ranks, sizes, argument.transpose()?, &self.options);
            columns.push(finished.map_err(|error| call.with_column(error).in_window(name))?);
        }
        batch_of(columns, rows)
    }
}
