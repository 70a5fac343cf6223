//! Windows of a join in time order that keep the same right rows.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_select::filter::filter_record_batch;

use super::arrange::ArrangedJoin;
use super::definition::{Join, JoinStage};
use super::in_memory::bytes_for;
use super::key_ids::RightRows;
use super::lookahead::Lookahead;
use super::retention::Lookback;
use super::slices::{row_count, slices};
use super::sorted::SortedJoin;
use super::time_check::Instant;
use crate::arrange::Permutation;
use crate::columns::batches::batch_of;
use crate::columns::compact::without_unused_values;
use crate::columns::decode::decode;
use crate::columns::fit::{Fit, fits, with_context};
use crate::columns::take::concat;
use crate::eval::{self, Evaluation, Resumed};
use crate::frames::{Boundaries, FrameResolver, Frames, JoinedRows};
use crate::functions;
use crate::keys::key_table::KeyTable;
use crate::plan::find_or_add;
use crate::runtime::interrupt::checkpoint_at_query;
use crate::spec::catalog::Family;
use crate::spec::{CheckedBound, CheckedWindow, Options, Result};

/// Which other windows one can keep its rows with.
#[derive(Clone, Copy, PartialEq)]
enum Sharing {
    /// All that carry nothing of their evicted rows. A row that is kept for another does it no harm.
    Stateless,
    /// The folds over the frame at this position, which carry totals of the same rows.
    Folds(usize),
    /// None, as it carries a state beside some rows of its own choice.
    Alone(usize),
}

pub struct WindowGroup {
    pub stage: JoinStage,
    /// For each of the stage's frames, those of its windows.
    calls: Vec<Vec<Evaluation>>,
    /// The ids under which the calls carry evicted rows, if they do.
    carried_keys: Option<KeyTable>,
    /// In their order of arrival, and without null times.
    pub right: Vec<RecordBatch>,
}

/// What is known of the rows that are yet to come.
pub struct Progress<'a> {
    pub has_right_ended: bool,
    /// No later right row is earlier.
    pub right_time: Option<&'a Instant>,
    /// Gives a time that no left row is earlier than, once so many more have their results.
    pub left_time: &'a dyn Fn(usize) -> Result<Option<Arc<Instant>>>,
}

impl WindowGroup {
    pub fn all(join: &Join) -> Result<Vec<Self>> {
        let options = join.options();
        let mut groups = Vec::new();
        for stage in &join.stages {
            let mut shared = Vec::<(Sharing, JoinStage)>::new();
            for (frame, windows) in stage.frames.iter().map(|it| &it.windows).enumerate() {
                for &position in windows {
                    let window = join.window(position);
                    let sharing = sharing_of(window, frame, position, options)?;
                    let empty = || (sharing, JoinStage { frames: Vec::new(), ..stage.clone() });
                    find_or_add(&mut shared, |(it, _)| *it == sharing, empty)
                        .1
                        .add(position, window);
                }
            }
            for (sharing, stage) in shared {
                groups.push(Self::new(join, stage, sharing)?);
            }
        }
        Ok(groups)
    }

    fn new(join: &Join, stage: JoinStage, sharing: Sharing) -> Result<Self> {
        let options = join.options();
        let mut calls = Vec::new();
        for frame in &stage.frames {
            let resolver = FrameResolver::new(&frame.frame, options)?;
            let call = |&position| {
                Ok(functions::unfused(join.window(position), options)?.by_key(&resolver))
            };
            calls.push(frame.windows.iter().map(call).collect::<Result<_>>()?);
        }
        let carries = sharing != Sharing::Stateless;
        let carried_keys =
            carries.then(|| KeyTable::for_lookups(stage.keys.partition.len(), options));
        Ok(Self { stage, calls, carried_keys, right: Vec::new() })
    }

    /// What the calls carry.
    pub fn state_bytes(&mut self) -> usize {
        let states = self.calls.iter_mut().flatten().flat_map(Evaluation::key_states);
        states.map(|it| it.bytes()).sum::<usize>()
            + self.carried_keys.as_ref().map_or(0, KeyTable::bytes)
    }

    /// Gives the results of the first `left` rows whose frames are complete, and then evicts right rows.
    /// All must be earlier than any right row that is yet to come, unless `ready` is 0 and none is wanted.
    pub fn step(
        &mut self,
        join: &Join,
        left: &[RecordBatch],
        mut ready: usize,
        progress: &Progress,
        max_bytes: usize,
    ) -> Result<RecordBatch> {
        loop {
            let rows = slices(left, 0..ready.max(1));
            let attempt =
                self.try_step(join, &rows, ready > 0, progress, bytes_for(join, ready, max_bytes));
            for call in self.calls.iter_mut().flatten() {
                call.choose_kernel(true);
                call.key_states().into_iter().for_each(|states| states.commit());
            }
            match attempt.map_err(|error| join.with_window_name(&self.stage, error))? {
                Attempt::Done(results) => return Ok(results),
                Attempt::Again { rows } => ready = rows,
            }
        }
    }

    fn try_step(
        &mut self,
        join: &Join,
        left: &[RecordBatch],
        is_wanted: bool,
        progress: &Progress,
        max_bytes: usize,
    ) -> Result<Attempt> {
        let options = join.options();
        let mut own_keys = KeyTable::for_lookups(self.stage.keys.partition.len(), options);
        let keys = RightRows::All(self.carried_keys.as_mut().unwrap_or(&mut own_keys));
        let arranged = ArrangedJoin::new(join, &self.stage, left, &self.right, keys)?;
        let mut sorted = SortedJoin::new(&arranged, &self.stage, options)?;
        if !is_wanted {
            // The true current row may be yet to come, and a bad offset in another is no error.
            sorted.clear_current_rows();
        }
        let partitions = resumed(&sorted.rows, arranged.partition_count);
        let mut resolvers = Vec::new();
        for (frame, calls) in self.stage.frames.iter().zip(&mut self.calls) {
            for (&position, call) in frame.windows.iter().zip(calls) {
                sorted.load(join.window(position), call)?;
                call.resume(if self.carried_keys.is_some() { &partitions } else { &[] });
            }
            let resolver = sorted.resolver(&frame.frame);
            resolvers
                .push(resolver.map_err(|it| it.in_window(&join.window(frame.windows[0]).name))?);
        }
        let step = Step { join, arranged: &arranged, rows: &sorted.rows, resolvers: &resolvers };

        let given = row_count(left);
        let complete = match (is_wanted, progress.has_right_ended) {
            (false, _) => 0,
            (true, true) => given,
            (true, false) => self.complete_rows(&step, progress.right_time)?,
        };
        let columns = match self.evaluate(&step, complete, max_bytes) {
            Ok(Fit::Fits(columns)) => columns,
            // An incomplete frame may overflow where the complete one doesn't.
            Err(_) | Ok(Fit::TooLarge(_)) if complete < given => {
                return Ok(Attempt::Again { rows: complete });
            }
            Ok(Fit::TooLarge(excess)) if given > 1 => {
                return Ok(Attempt::Again { rows: excess.rows_that_fit(given) });
            }
            Ok(Fit::TooLarge(excess)) => return Err(excess.refusal),
            Err(error) => return Err(error),
        };
        if !partitions.is_empty() {
            let time = (progress.left_time)(complete)?;
            self.evict(&step, &partitions, time.as_deref())?;
        }
        batch_of(columns, complete).map(Attempt::Done)
    }

    /// How many left rows come before the first whose result may still change.
    fn complete_rows(&self, step: &Step, right_time: Option<&Instant>) -> Result<usize> {
        let options = step.join.options();
        let watermark = right_time.map(|it| step.rows.on_axis(&it.array, options)).transpose()?;
        let watermark = watermark.flatten().and_then(|it| it.to_i128());
        let mut incomplete = Vec::new();
        for ((frame, calls), resolver) in
            self.stage.frames.iter().zip(&self.calls).zip(step.resolvers)
        {
            let lookahead = Lookahead::new(step.rows, resolver, watermark, options);
            for (&position, call) in frame.windows.iter().zip(calls) {
                lookahead.mark_incomplete(step.join.window(position), call, &mut incomplete);
            }
        }
        if incomplete.is_empty() {
            return Ok(step.rows.left_len());
        }
        let flags = BooleanBuffer::collect_bool(incomplete.len(), |row| {
            incomplete[row] && !step.rows.has_null_key(row)
        });
        let flags = in_input_order(
            BooleanArray::new(flags, None),
            &step.arranged.left.arranged.permutation,
        )?;
        Ok(flags.values().set_indices().next().unwrap_or(flags.len()))
    }

    /// The results of the first `count` left rows.
    fn evaluate(
        &mut self,
        step: &Step,
        count: usize,
        max_bytes: usize,
    ) -> Result<Fit<Vec<ArrayRef>>> {
        let mut columns = Vec::new();
        if count == 0 {
            return Ok(Fit::Fits(columns));
        }
        for ((frame, calls), resolver) in
            self.stage.frames.iter().zip(&mut self.calls).zip(step.resolvers)
        {
            let frames = Frames::of_join(step.rows, resolver);
            let outcomes = eval::evaluate(calls, frames, 0..step.rows.left_len(), max_bytes);
            for (&position, outcome) in frame.windows.iter().zip(outcomes) {
                let in_left_order = || {
                    let results = fits!(outcome?);
                    step.arranged
                        .left
                        .arranged
                        .permutation
                        .to_input(results)?
                        .rows(0..count, max_bytes)
                };
                let name = &step.join.window(position).name;
                columns.push(fits!(with_context(in_left_order(), |error| error.in_window(name))?));
            }
        }
        Ok(Fit::Fits(columns))
    }

    /// Has the calls carry the rows that no left row from `time` on can reach, and keeps the others.
    fn evict(&mut self, step: &Step, partitions: &[Resumed], time: Option<&Instant>) -> Result<()> {
        let options = step.join.options();
        if time.is_none() && !self.stage.keys.order.is_empty() {
            return Ok(());
        }
        let mut calls = Vec::new();
        for ((frame, own), resolver) in
            self.stage.frames.iter().zip(&mut self.calls).zip(step.resolvers)
        {
            for (&position, call) in frame.windows.iter().zip(own) {
                let lookback = Lookback::new(step.join.window(position), step.rows, time, options)?;
                calls.push((call, Frames::of_join(step.rows, resolver), lookback));
            }
        }
        let mut is_kept = BooleanBufferBuilder::new(step.rows.right.len());
        for (number, Resumed { rows, .. }) in partitions.iter().enumerate() {
            checkpoint_at_query(number);
            let next = step.rows.first_not_before(rows.clone(), time.map(|it| &it.sortable));
            let mut cut = rows.end;
            for (call, frames, lookback) in &calls {
                let first = lookback.first_needed(step.rows, rows, next);
                cut = cut.min(if first < rows.end {
                    call.first_needed(*frames, first)
                } else {
                    first
                });
            }
            let history = rows.start..cut.max(rows.start);
            is_kept.append_n(history.len(), false);
            is_kept.append_n(rows.end - history.end, true);
            for (call, frames, _) in calls.iter_mut().filter(|_| !history.is_empty()) {
                let retained = call.carry_over(*frames, history.clone());
                retained.into_iter().flatten().for_each(|row| is_kept.set_bit(row, true));
            }
        }
        let is_kept = BooleanArray::new(is_kept.finish(), None);
        let is_kept = in_input_order(is_kept, &step.arranged.right.arranged.permutation)?;
        self.right = kept_rows(&self.right, &is_kept)?;
        Ok(())
    }
}

enum Attempt {
    Done(RecordBatch),
    /// It must be made again, with only so many left rows.
    Again {
        rows: usize,
    },
}

/// The rows of one step.
struct Step<'a> {
    join: &'a Join,
    arranged: &'a ArrangedJoin,
    rows: &'a JoinedRows,
    /// One for each of the group's frames.
    resolvers: &'a [FrameResolver],
}

fn sharing_of(
    window: &CheckedWindow,
    frame: usize,
    position: usize,
    options: &Options,
) -> Result<Sharing> {
    let only_retains_rows =
        matches!(window.call.family(), Some(Family::Nth(_))) && window.call.min_count == 0;
    if window.frame.start != CheckedBound::Unbounded || only_retains_rows {
        return Ok(Sharing::Stateless);
    }
    let is_fold = functions::unfused(window, options)?.state_bytes().is_some();
    Ok(if is_fold { Sharing::Folds(frame) } else { Sharing::Alone(position) })
}

/// The first `count` partitions of the right rows, each with its left rows.
fn resumed(rows: &JoinedRows, count: usize) -> Vec<Resumed> {
    let Boundaries { partitions, .. } = &rows.right;
    let mut matched = rows.partitions(0..rows.left_len()).peekable();
    let mut right: Range<usize> = 0..0;
    let mut left: Range<usize> = 0..0;
    let partition = |key| {
        right = right.end..partitions.next_one(right.end + 1);
        left = matched
            .next_if(|(_, rows)| *rows == right)
            .map_or(left.end..left.end, |(left, _)| left);
        Resumed { key, rows: right.clone(), wanted: left.clone() }
    };
    (0..count as u32).map(partition).collect()
}

fn in_input_order(flags: BooleanArray, permutation: &Permutation) -> Result<BooleanArray> {
    let rows = 0..flags.len();
    let flags = permutation.to_input(Arc::new(flags))?.rows(rows, usize::MAX)?.or_refuse()?;
    Ok(flags.as_boolean().clone())
}

/// Copies the rows that are kept into one batch, if there are any.
fn kept_rows(batches: &[RecordBatch], is_kept: &BooleanArray) -> Result<Vec<RecordBatch>> {
    let mut parts = Vec::new();
    let mut first = 0;
    for batch in batches {
        parts.push(filter_record_batch(batch, &is_kept.slice(first, batch.num_rows()))?);
        first += batch.num_rows();
    }
    let rows = row_count(&parts);
    let column = |index| {
        let decoded =
            parts.iter().map(|it| decode(it.column(index))).collect::<Result<Vec<_>>>()?;
        without_unused_values(concat(&decoded)?)
    };
    let columns = (0..parts[0].num_columns()).map(column).collect::<Result<_>>()?;
    Ok(Vec::from_iter(Some(batch_of(columns, rows)?).filter(|_| rows > 0)))
}
