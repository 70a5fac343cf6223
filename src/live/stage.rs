//! The windows of one level that have the same keys, with all their states.

use std::collections::{BTreeSet, HashMap};

use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use arrow_schema::DataType;

use super::buffer::{Buffer, FinalResults, NewRows};
use super::key_groups::{GroupScratch, KeyGroups};
use super::readiness::LaterRows;
use super::row_order::RowOrder;
use super::shards::shards;
use super::watermark::KeyWatermarks;
use crate::arrange::{Arranger, Table, sort_order};
use crate::columns::decode::{decode, read};
use crate::columns::scatter_gather::{AccessPattern, gather, take_in_parallel};
use crate::columns::take::take;
use crate::eval::{Evaluation, KeyedRows};
use crate::execute::buffer_groups;
use crate::frames::{Time, TimeQueues, Times, TrailingFrame};
use crate::functions::keyed::{Reach, in_place, reach};
use crate::kernels::keyed::{Decoder, Encoder, KeyStates, Lookback, Shard, damaged};
use crate::keys::ids::Ids;
use crate::keys::key_index::KeyIndex;
use crate::plan::{Level, OrderStage};
use crate::spec::{Arg, CheckedWindow, Error, ErrorKind, Operand, Options, Result, WindowKeys};

/// Keys are freed once one in so many can be, since that renumbers the others.
const MAX_KEYS_PER_EXPIRED_KEY: usize = 4;

/// A batch of fewer tasks' rows isn't worth moving into shards.
const MIN_TASKS_IN_SHARDS: usize = 2;

pub struct Stage {
    pub keys: WindowKeys,
    /// The window to name in an error that concerns all of them.
    name: String,
    /// The level's columns that it reads.
    columns: BTreeSet<usize>,
    /// For each key, partition keys first: its name, and the column that has the caller's values of it.
    shown: Vec<(String, usize)>,
    pub index: KeyIndex,
    order: RowOrder,
    scratch: GroupScratch,
    time_queues: Vec<TimeQueues>,
    in_place: Vec<InPlaceWindow>,
    pub buffers: Vec<Buffer>,
    reaches: Vec<Reach>,
    /// The keys to keep at the next commit, if some have expired.
    unexpired: Option<Vec<u32>>,
    options: Options,
}

struct InPlaceWindow {
    position: usize,
    name: String,
    call: Evaluation,
    frame: TrailingFrame,
}

/// One batch for a stage.
pub struct StageInput<'a> {
    pub batch: &'a RecordBatch,
    pub first_arrival: u64,
    /// No row may be earlier.
    pub earliest: Option<Time>,
    pub progress: Progress,
    /// Whether the batch has the caller's rows, so that their numbers mean something in an error.
    pub has_callers_rows: bool,
    pub max_bytes: usize,
}

/// What has become known of later rows.
pub enum Progress {
    Nothing,
    Watermark(KeyWatermarks),
    End,
}

/// The results of some windows.
pub struct WindowResults {
    pub positions: Vec<usize>,
    pub may_wait: bool,
    pub results: FinalResults,
}

/// A batch in which each key's rows are in order.
struct OrderedRows {
    columns: Vec<ArrayRef>,
    ids: Vec<u32>,
    times: Option<Times>,
    groups: Option<KeyGroups>,
    shards: Vec<Shard>,
    sorted_from: Option<Vec<u32>>,
}

type Job<'a> = Box<dyn FnOnce() -> Result<WindowResults> + Send + 'a>;

impl Stage {
    pub fn new(level: &Level, stage: &OrderStage) -> Result<Self> {
        let windows = &level.stages.windows;
        let mut new = Self::checking(level, &windows[stage.first_window()]);
        for frame in &stage.frames {
            let mut buffered = Vec::new();
            for &position in &frame.windows {
                let window = &windows[position];
                let named = |error: Error| error.in_window(&window.name);
                new.columns.extend(window.operands().filter_map(Operand::index));
                new.reaches.push(reach(window));
                match in_place(window, &level.options).map_err(named)? {
                    Some((call, frame)) => new.add_in_place(InPlaceWindow {
                        position,
                        name: window.name.clone(),
                        call,
                        frame,
                    }),
                    None => buffered.push(position),
                }
            }
            for group in buffer_groups(windows, &buffered) {
                let first = group[0];
                let buffer = Buffer::new(windows, group, &level.options);
                new.buffers
                    .push(buffer.map_err(|error| level.stages.with_window_name(first, error))?);
            }
        }
        Ok(new)
    }

    /// One that evaluates nothing, and only refuses the rows that are late for a window.
    pub fn checking(level: &Level, window: &CheckedWindow) -> Self {
        let keys = window.keys.clone();
        let operands = || keys.partition.iter().chain(keys.order.iter().map(|key| &key.operand));
        let shown = |column: usize| (level.schema.field(column).name().clone(), column);
        let types = keys.partition.iter().map(|key| key.data_type.clone()).collect();
        Self {
            name: window.name.clone(),
            columns: operands().filter_map(Operand::index).collect(),
            shown: operands().filter_map(|key| level.ranked.input_index(key)).map(shown).collect(),
            index: KeyIndex::new(types, &level.options),
            order: RowOrder::new(&keys.order, &level.options),
            scratch: GroupScratch::default(),
            time_queues: Vec::new(),
            in_place: Vec::new(),
            buffers: Vec::new(),
            reaches: Vec::new(),
            unexpired: None,
            options: level.options.clone(),
            keys,
        }
    }

    fn add_in_place(&mut self, window: InPlaceWindow) {
        if let TrailingFrame::Range(range) = window.frame
            && self.time_queues.iter().all(|queues| queues.range != range)
        {
            self.time_queues.push(TimeQueues::new(range));
        }
        self.in_place.push(window);
    }

    pub fn update(&mut self, input: &StageInput) -> Result<Vec<WindowResults>> {
        let results = self.in_order(input).and_then(|rows| self.evaluate(&rows, input));
        let results = results.map_err(|error| error.in_window(&self.name))?;
        match &input.progress {
            Progress::Nothing => {}
            Progress::Watermark(watermarks) => self.find_expired(watermarks)?,
            Progress::End => self.unexpired = Some(Vec::new()),
        }
        Ok(results)
    }

    /// The ids of the rows' keys. A large batch is first dictionary encoded on its own, on all cores.
    fn ids(&mut self, batch: &RecordBatch) -> Result<Vec<u32>> {
        let schedule = self.options.schedule();
        let columns =
            self.keys.partition.iter().filter_map(Operand::index).map(|it| batch.column(it));
        if schedule.threads(batch.num_rows() / 2) == 1 || self.keys.partition.is_empty() {
            return self.index.ids(&Vec::from_iter(columns.cloned()), batch.num_rows());
        }
        let mut table = Table::new(std::slice::from_ref(batch), batch.num_columns())?;
        let arranger = Arranger::new(&mut table, &self.keys.partition, &self.options)?;
        let local = arranger.ids();
        let mut first_rows = local.first_rows(schedule);
        first_rows.retain(|&row| row != Ids::UNUSED);
        first_rows.sort_unstable();
        let distinct = columns.map(|column| take_in_parallel(column, &first_rows, schedule));
        let ids = self.index.ids(&distinct.collect::<Result<Vec<_>>>()?, first_rows.len())?;
        let mut id_of_local = vec![0; local.count];
        for (&row, id) in first_rows.iter().zip(ids) {
            id_of_local[local.of_row[row as usize] as usize] = id;
        }
        Ok(gather(&id_of_local, &local.of_row, AccessPattern::Anywhere, schedule).into())
    }

    /// Sorts the batch unless each key's rows are in order, and refuses it if a row is late.
    fn in_order(&mut self, input: &StageInput) -> Result<OrderedRows> {
        let batch = input.batch;
        let mut rows = OrderedRows {
            ids: self.ids(batch)?,
            columns: batch.columns().to_vec(),
            times: self.order.times(batch.columns(), &self.options)?,
            groups: None,
            shards: Vec::new(),
            sorted_from: None,
        };
        let key_count = self.index.len();
        self.check_room(input.max_bytes)?;
        if let (Some(earliest), Some(times)) = (input.earliest, &rows.times)
            && let Some(row) = (0..rows.ids.len()).find(|&row| times.get(row) < earliest)
        {
            return Err(self.late_row(input, row, "the time that was advanced to"));
        }
        let follow = |order: &mut RowOrder, rows: &OrderedRows| {
            order.follow_times(&rows.ids, key_count, rows.times.as_ref()?)
        };
        let mut late = None;
        if self.order.compares_rows() || follow(&mut self.order, &rows).is_some() {
            if let Some(from) = sort_order(batch, &self.keys.order, &self.options)? {
                self.move_rows(&mut rows, from)?;
            }
            late = follow(&mut self.order, &rows);
        }
        if self.order.compares_rows() || !self.buffers.is_empty() {
            let groups =
                rows.groups.insert(KeyGroups::new(&rows.ids, key_count, &mut self.scratch));
            late =
                late.or(self.order.follow_rows(&rows.columns, groups, key_count, &self.options)?);
        }
        let Some(row) = late else { return self.in_shards(rows) };
        let row = rows.sorted_from.map_or(row, |from| from[row] as usize);
        let earlier_than = match self.keys.partition.is_empty() {
            true => "a row of an earlier batch",
            false => "a row of an earlier batch with the same key",
        };
        Err(self.late_row(input, row, earlier_than))
    }

    /// A new key's states can take far more than its row, so they are refused before they are made.
    fn check_room(&self, max_bytes: usize) -> Result<()> {
        let key_bytes = self.in_place.iter().map(|window| {
            window.call.state_bytes().unwrap_or(0) * window.frame.ring_rows().unwrap_or(1)
        });
        let keys = self.index.len();
        let bytes = keys.saturating_mul(key_bytes.sum());
        if bytes <= max_bytes {
            return Ok(());
        }
        let cause = format!(
            "the states of {keys} keys need at least {bytes} bytes, more than the budget of {max_bytes}; \
             allow more memory"
        );
        Err(Error::new(ErrorKind::Limit, cause))
    }

    /// Partitions a large batch by key if there are threads to spare. A key's results don't depend on it.
    fn in_shards(&self, mut rows: OrderedRows) -> Result<OrderedRows> {
        let schedule = self.options.schedule();
        let key_count = self.index.len();
        let threads = schedule.threads(rows.ids.len() / MIN_TASKS_IN_SHARDS);
        // A buffer shares its own work among the threads.
        let count = if self.buffers.is_empty() { threads / self.in_place.len().max(1) } else { 1 };
        rows.shards = vec![Shard { keys: 0..key_count, rows: 0..rows.ids.len() }];
        if count > 1 && !self.in_place.is_empty() && (2..=rows.ids.len()).contains(&key_count) {
            let from;
            (rows.shards, from) = shards(&rows.ids, key_count, count, schedule);
            self.move_rows(&mut rows, from)?;
        }
        Ok(rows)
    }

    /// Puts the rows that are at `from` in their place.
    fn move_rows(&self, rows: &mut OrderedRows, from: Vec<u32>) -> Result<()> {
        let schedule = self.options.schedule();
        let moved =
            |numbers: &[u32]| gather(numbers, &from, AccessPattern::Anywhere, schedule).into();
        for (position, column) in rows.columns.iter_mut().enumerate() {
            *column = match self.columns.contains(&position) {
                true => take_in_parallel(&decode(column)?, &from, schedule)?,
                false => new_null_array(&DataType::Null, from.len()),
            };
        }
        rows.ids = moved(&rows.ids);
        rows.times = self.order.times(&rows.columns, &self.options)?;
        rows.sorted_from = Some(rows.sorted_from.as_deref().map(moved).unwrap_or(from));
        Ok(())
    }

    fn late_row(&self, input: &StageInput, row: usize, earlier_than: &str) -> Error {
        let describe = |(name, column): &(String, usize)| {
            let value =
                take(input.batch.column(*column), vec![row as u32]).and_then(|it| decode(&it));
            format!(
                "{name} = {}",
                value.map_or_else(|_| "?".to_owned(), |it| Arg::Literal(it).to_string())
            )
        };
        let values = Vec::from_iter(self.shown.iter().map(describe)).join(", ");
        let which = match input.has_callers_rows {
            true => format!("row {} of the batch", row + 1),
            false => "a row of the batch".to_owned(),
        };
        let cause = format!("{which} is late: with {values}, it belongs before {earlier_than}");
        Error::new(ErrorKind::Unsorted, cause).in_column(&self.shown[self.keys.partition.len()].0)
    }

    /// Windows share no state, so each is a job for a thread.
    fn evaluate(&mut self, rows: &OrderedRows, input: &StageInput) -> Result<Vec<WindowResults>> {
        let OrderedRows { columns, ids, times, groups, shards, sorted_from } = rows;
        let key_count = self.index.len();
        let schedule = self.options.schedule();
        let mut range_frames: Vec<(TrailingFrame, Vec<Lookback>)> = Vec::new();
        for queues in &mut self.time_queues {
            let times = times.as_ref().expect("a RANGE frame that folds in place has times");
            range_frames.push((
                TrailingFrame::Range(queues.range),
                queues.frames(ids, shards, times, schedule),
            ));
        }
        let order = &self.order;
        let no_earlier =
            |key, watermark| LaterRows::NoEarlier { last: order.last_time(key), watermark };
        let later = |key| match &input.progress {
            Progress::Nothing => no_earlier(key, Time::BEGINNING),
            Progress::Watermark(it) => no_earlier(key, it.of(key)),
            Progress::End => LaterRows::None,
        };
        let new_rows = groups.as_ref().map(|groups| NewRows {
            columns,
            groups,
            first_arrival: input.first_arrival,
            sorted_from: sorted_from.as_deref(),
            keys_to_release: (!matches!(input.progress, Progress::Nothing)).then_some(key_count),
            later: &later,
            max_bytes: input.max_bytes,
        });

        let mut jobs = Vec::<Job>::new();
        for InPlaceWindow { position, name, call, frame } in &mut self.in_place {
            let by_row = range_frames.iter().find(|it| it.0 == *frame).map_or(&[][..], |it| &it.1);
            let rows = KeyedRows { keys: ids, shards, shares_keys: false, frame: *frame, by_row };
            jobs.push(Box::new(move || {
                let appended = call.append(&|operand| read(operand, columns, ids.len()), ids.len());
                let column = appended.and_then(|()| call.fold_in_place(&rows));
                let columns = vec![column.map_err(|error| error.in_window(name))?];
                let results = FinalResults { columns, arrivals: Vec::new() };
                Ok(WindowResults { positions: vec![*position], may_wait: false, results })
            }));
        }
        for (buffer, new_rows) in self.buffers.iter_mut().zip(new_rows.iter().cycle()) {
            jobs.push(Box::new(move || {
                let results = buffer.update(new_rows);
                let results = results.map_err(|error| error.in_window(&buffer.windows[0].name))?;
                let may_wait = buffer.readiness.looks_ahead;
                Ok(WindowResults { positions: buffer.positions.clone(), may_wait, results })
            }));
        }
        let work = ids.len().saturating_mul(4 * jobs.len());
        let mut all = schedule
            .for_rows(work)
            .map(jobs, |job| job())
            .into_iter()
            .collect::<Result<Vec<_>>>()?;

        if let Some(from) = sorted_from {
            let mut places = vec![0; from.len()];
            from.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = place);
            for column in
                all.iter_mut().filter(|it| !it.may_wait).flat_map(|it| &mut it.results.columns)
            {
                *column = take_in_parallel(column, &places, schedule)?;
            }
        }
        Ok(all)
    }

    /// The earliest time of each key among some rows that have yet to arrive.
    pub fn earliest_times(
        &mut self,
        rows: &[ArrayRef],
        out: &mut HashMap<u32, Time>,
    ) -> Result<()> {
        let Some((time_column, keys)) = rows.split_last() else { return Ok(()) };
        let Some(axis) = &self.order.axis else { return Ok(()) };
        let times = axis.times(time_column.clone(), &self.options)?;
        for (row, id) in self.index.ids(keys, time_column.len())?.into_iter().enumerate() {
            let earliest = out.entry(id).or_insert(Time::NEVER);
            *earliest = times.get(row).min(*earliest);
        }
        Ok(())
    }

    /// A key has expired if none of its rows waits, and no later frame reaches its last row.
    fn find_expired(&mut self, watermarks: &KeyWatermarks) -> Result<()> {
        let Some(axis) = &self.order.axis else { return Ok(()) };
        let mut horizon = watermarks.time;
        for reach in &self.reaches {
            let Reach::Within(distance) = reach else { return Ok(()) };
            horizon = horizon.min(axis.earliest_start(watermarks.time, *distance)?);
        }
        let is_needed = |&key: &u32| {
            self.order.last_time(key) >= horizon
                || watermarks.held_back.contains_key(&key)
                || !self.buffers.iter().all(|buffer| buffer.is_settled(key))
        };
        let keys = 0..self.index.len() as u32;
        let expired = keys.clone().filter(|key| !is_needed(key)).count();
        if expired > 0 && expired * MAX_KEYS_PER_EXPIRED_KEY >= keys.len() {
            self.unexpired = Some(keys.filter(is_needed).collect());
        }
        Ok(())
    }

    pub fn calls(&mut self) -> impl Iterator<Item = &mut Evaluation> {
        let buffered = self.buffers.iter_mut().flat_map(|buffer| &mut buffer.calls);
        self.in_place.iter_mut().map(|window| &mut window.call).chain(buffered)
    }

    /// All but the buffers' kept rows, in the order in which they are saved.
    fn states(&mut self) -> Vec<(&str, &mut dyn KeyStates)> {
        let name = &self.name[..];
        let mut states = Vec::<(_, &mut dyn KeyStates)>::with_capacity(4 + 2 * self.reaches.len());
        states.push((name, &mut self.index));
        states.push((name, &mut self.order));
        states.extend(self.time_queues.iter_mut().map(|queues| (name, queues as _)));
        let in_place = self.in_place.iter_mut().map(|window| (&window.name[..], &mut window.call));
        let buffered = self.buffers.iter_mut().flat_map(|buffer| {
            buffer.windows.iter().map(|window| &window.name[..]).zip(&mut buffer.calls)
        });
        for (name, call) in in_place.chain(buffered) {
            states.extend(call.key_states().into_iter().map(|states| (name, states)));
        }
        states
    }

    pub fn end_transaction(&mut self, is_committed: bool) {
        self.calls().for_each(|call| call.choose_kernel(is_committed));
        let end = |states: &mut dyn KeyStates| {
            if is_committed { states.commit() } else { states.roll_back() }
        };
        self.states().into_iter().for_each(|(_, states)| end(states));
        for buffer in &mut self.buffers {
            end(&mut buffer.kept);
            buffer.end_transaction(is_committed);
        }
        if let Some(keys) = self.unexpired.take().filter(|_| is_committed) {
            self.states().into_iter().for_each(|(_, states)| states.retain(&keys));
            self.buffers.iter_mut().for_each(|buffer| buffer.retain(&keys));
            self.scratch = GroupScratch::default();
        }
    }

    pub fn save(&mut self, keys: &[u32], out: &mut Encoder) -> Result<()> {
        out.put(&keys.len());
        self.calls().for_each(|call| out.put(&call.widenings()));
        for (name, states) in self.states() {
            states.save(keys, out).map_err(|error| error.in_window(name))?;
        }
        self.buffers.iter().try_for_each(|buffer| buffer.kept.save(keys, out))
    }

    /// Adds the keys of a saved stage. No call may have been widened more often than the saved one.
    pub fn load(&mut self, first_arrival: u64, input: &mut Decoder) -> Result<()> {
        let count: usize = input.get()?;
        // Each key but one takes at least a bit.
        if count / 8 > input.0.len() {
            return Err(damaged("it ends too soon"));
        }
        let keys = self.index.len()..self.index.len() + count;
        for call in self.calls() {
            call.widen_to(input.get()?)?;
        }
        for (name, states) in self.states() {
            states.load(keys.clone(), input).map_err(|error| error.in_window(name))?;
        }
        self.buffers
            .iter_mut()
            .try_for_each(|buffer| buffer.load(keys.clone(), first_arrival, input))
    }

    pub fn bytes(&mut self) -> usize {
        let of_buffers = self.buffers.iter().map(|it| it.kept.bytes() + it.dedicated_bytes);
        of_buffers.sum::<usize>()
            + self.states().into_iter().map(|(_, it)| it.bytes()).sum::<usize>()
    }
}
