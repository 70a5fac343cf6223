//! One level of nested windows: its stages, and the rows that wait for them.

use std::collections::HashMap;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{FieldRef, SchemaRef};

use super::release::Release;
use super::stage::{Progress, Stage, StageInput};
use super::waiting::WaitingRows;
use super::watermark::{KeyWatermarks, TimeKey, Watermark};
use crate::columns::batches::batch_with;
use crate::functions::keyed::{looks_ahead, needs_partition_end};
use crate::kernels::keyed::{Decoder, Encoder};
use crate::keys::ranker::Ranker;
use crate::plan::{Level, Plan};
use crate::spec::{CheckedWindow, Error, Operand, Result};

pub struct LiveLevel {
    number: usize,
    level: Level,
    output_schema: SchemaRef,
    /// The number of the plan's input columns.
    input_width: usize,
    ranker: Ranker,
    pub stages: Vec<Stage>,
    /// Present if a window looks ahead.
    pub waiting: Option<WaitingRows>,
    /// Whether an earlier level holds rows back, which may then be earlier than the watermark.
    follows_waiting: bool,
    /// How many rows have come to it.
    arrivals: u64,
    committed_arrivals: u64,
}

/// What a call brings besides its rows.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub watermark: Option<(&'a TimeKey, &'a Watermark)>,
    pub event: Event,
    pub has_callers_rows: bool,
    pub max_bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Event {
    Rows,
    /// The watermark has moved.
    Advance,
    End,
}

/// Which keys and waiting rows of a level to save.
pub struct LevelSelection {
    /// For each stage.
    pub keys: Vec<Vec<u32>>,
    pub slots: Vec<u32>,
}

impl LiveLevel {
    pub fn new(plan: &Plan, number: usize, keeps_order: bool) -> Result<Self> {
        let level = &plan.levels[number];
        let windows = &level.stages.windows;
        if let Some(window) = windows.iter().find(|window| needs_partition_end(window)) {
            let cause = "it needs its partition's last row, which never comes while rows keep coming; \
                         give it an order and a frame that ends";
            return Err(Error::invalid_window(cause).in_window(&window.name));
        }
        let mut stages = level
            .stages
            .orders()
            .map(|stage| Stage::new(level, stage))
            .collect::<Result<Vec<_>>>()?;
        let input_width = plan.input_schema().fields().len();
        let waits =
            |level: &Level| level.stages.windows.iter().any(|it| looks_ahead(it, &level.options));
        let follows_waiting = plan.levels[..number].iter().any(waits);
        if !follows_waiting && waits(level) {
            // A late row must be refused with its batch, and not when it reaches a later level.
            let is_input = |key: &Operand| key.index().is_some_and(|index| index < input_width);
            for window in plan.levels[number + 1..].iter().flat_map(|level| &level.stages.windows) {
                let keys = &window.keys;
                let has_input_keys = keys.partition.iter().all(is_input)
                    && keys.order.iter().all(|key| is_input(&key.operand));
                if has_input_keys
                    && !keys.order.is_empty()
                    && stages.iter().all(|it| it.keys != *keys)
                {
                    stages.push(Stage::checking(level, window));
                }
            }
        }
        let release = if keeps_order { Release::InArrivalOrder } else { Release::of(plan, number) };
        Ok(Self {
            number,
            output_schema: level.output_schema(),
            input_width,
            ranker: Ranker::new(&level.ranked)?,
            waiting: waiting_rows(level, &stages, release),
            stages,
            follows_waiting,
            level: level.clone(),
            arrivals: 0,
            committed_arrivals: 0,
        })
    }

    /// Gives the rows that are final, each with a column for each window.
    pub fn update(
        &mut self,
        input: RecordBatch,
        step: Step,
        earlier: &[Self],
    ) -> Result<RecordBatch> {
        let batch = self.ranker.with_ranks(input.clone())?;
        let first_arrival = self.arrivals;
        self.arrivals += batch.num_rows() as u64;
        let mut results: Vec<Option<ArrayRef>> = vec![None; self.level.stages.windows.len()];
        let mut delayed = Vec::new();
        let mut delayed_positions = Vec::new();
        for stage in &mut self.stages {
            let is_timed = |(key, _): &(&TimeKey, _)| {
                stage.keys.order.first().is_some_and(|it| key.is(it, self.number))
            };
            let time = step.watermark.filter(is_timed).map(|(_, watermark)| watermark.time);
            let progress = match (step.event, time) {
                (Event::End, _) => Progress::End,
                (Event::Advance, Some(time)) => {
                    match held_back(stage, earlier, self.input_width)? {
                        Some(held_back) => Progress::Watermark(KeyWatermarks { time, held_back }),
                        None => Progress::Nothing,
                    }
                }
                (Event::Advance, None) | (Event::Rows, _) => Progress::Nothing,
            };
            let input = StageInput {
                batch: &batch,
                first_arrival,
                earliest: time.filter(|_| !self.follows_waiting),
                progress,
                has_callers_rows: step.has_callers_rows && !self.follows_waiting,
                max_bytes: step.max_bytes,
            };
            for windows in stage.update(&input)? {
                if windows.may_wait {
                    delayed.push(windows.results);
                    delayed_positions.extend(windows.positions);
                    continue;
                }
                for (position, column) in windows.positions.into_iter().zip(windows.results.columns)
                {
                    results[position] = Some(column);
                }
            }
        }

        let (schema, mut columns, mut rows) = input.into_parts();
        if let Some(waiting) = &mut self.waiting {
            let width = columns.len();
            columns.extend(results.iter().flatten().cloned());
            let released = waiting.update(&columns, rows, first_arrival, delayed)?;
            rows = released.rows;
            columns = released.columns;
            results
                .iter_mut()
                .flatten()
                .zip(columns.drain(width..))
                .for_each(|(slot, column)| *slot = column);
            for (position, column) in delayed_positions.into_iter().zip(released.results.concat()) {
                results[position] = Some(column);
            }
            // After a restore, only these rows may have told it their categories.
            self.ranker.with_ranks(batch_with(&schema, columns.clone(), rows)?)?;
        }
        let results = results.into_iter().flatten().collect();
        columns.extend(self.ranker.decode_all(&self.level.stages.windows, results)?);
        batch_with(&self.output_schema, columns, rows)
    }

    pub fn end_transaction(&mut self, is_committed: bool) {
        self.stages.iter_mut().for_each(|stage| stage.end_transaction(is_committed));
        self.waiting.iter_mut().for_each(|waiting| waiting.end_transaction(is_committed));
        if is_committed {
            self.committed_arrivals = self.arrivals;
        } else {
            self.arrivals = self.committed_arrivals;
            self.ranker = Ranker::new(&self.level.ranked).expect("it has been made before");
        }
    }

    pub fn select_all(&self) -> LevelSelection {
        LevelSelection {
            keys: self.stages.iter().map(|stage| (0..stage.index.len() as u32).collect()).collect(),
            slots: self.waiting.as_ref().map(WaitingRows::slots).unwrap_or_default(),
        }
    }

    pub fn save(&mut self, selection: &LevelSelection, out: &mut Encoder) -> Result<()> {
        out.put(&self.arrivals);
        self.waiting.iter().try_for_each(|waiting| waiting.save(&selection.slots, out))?;
        self.stages
            .iter_mut()
            .zip(&selection.keys)
            .try_for_each(|(stage, keys)| stage.save(keys, out))
    }

    /// Adds a saved level, whose rows count as having come after its own.
    pub fn load(&mut self, input: &mut Decoder) -> Result<()> {
        let arrivals = self.arrivals..self.arrivals + input.get::<u64>()?;
        self.arrivals = arrivals.end;
        self.waiting.iter_mut().try_for_each(|waiting| waiting.load(arrivals.clone(), input))?;
        self.stages.iter_mut().try_for_each(|stage| stage.load(arrivals.start, input))
    }

    pub fn bytes(&mut self) -> usize {
        self.waiting.as_ref().map_or(0, WaitingRows::bytes)
            + self.stages.iter_mut().map(Stage::bytes).sum::<usize>()
    }
}

fn waiting_rows(level: &Level, stages: &[Stage], release: Release) -> Option<WaitingRows> {
    let windows = &level.stages.windows;
    let buffers = stages.iter().flat_map(|stage| &stage.buffers);
    let delayed =
        Vec::from_iter(buffers.filter(|it| it.readiness.looks_ahead).map(|it| &it.positions));
    let is_immediate =
        |position: &usize| delayed.iter().all(|positions| !positions.contains(position));
    let immediate =
        (0..windows.len()).filter(is_immediate).map(|it| FieldRef::new(windows[it].field()));
    let fields = level.input_schema().fields().iter().cloned().chain(immediate).collect();
    let result_type =
        |&position: &usize| CheckedWindow::field(&windows[position]).data_type().clone();
    let result_types = delayed.iter().map(|positions| positions.iter().map(result_type).collect());
    (!delayed.is_empty())
        .then(|| WaitingRows::new(fields, result_types.collect(), release, &level.options))
}

/// The earliest time of each of a stage's keys among the rows that wait in earlier levels. `None` if
/// their keys aren't known yet.
fn held_back(
    stage: &mut Stage,
    earlier: &[LiveLevel],
    input_width: usize,
) -> Result<Option<HashMap<u32, crate::frames::Time>>> {
    let keys = stage.keys.partition.iter().chain([&stage.keys.order[0].operand]);
    let columns: Option<Vec<usize>> =
        keys.map(|key| key.index().filter(|&it| it < input_width)).collect();
    let mut times = HashMap::new();
    for waiting in
        earlier.iter().filter_map(|level| level.waiting.as_ref()).filter(|it| it.len() > 0)
    {
        let Some(columns) = &columns else { return Ok(None) };
        stage.earliest_times(&waiting.columns(columns, &waiting.slots())?, &mut times)?;
    }
    Ok(Some(times))
}
