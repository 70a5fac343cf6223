//! Joins two inputs that come in time order, a step at a time.
//!
//! A step is a join in memory, of the left rows that wait with the right rows that were kept and those
//! that were read since. It then evicts the right rows that no later frame can reach. A step reads the
//! kept rows again, so it waits for about as many new ones, which keeps the total cost linear.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::RecordBatch;

use super::definition::Join;
use super::estimate::{JoinEstimate, TableSize};
use super::slices::{Slicer, row_count, slices, without_nulls};
use super::time_check::{Instant, TimeCheck, TimeKey};
use super::window_group::{Progress, WindowGroup};
use crate::columns::batches::{self, Batches, batch_of, split};
use crate::columns::footprint::own_bytes_of_all;
use crate::spec::{Error, Result};

/// A step takes so many tasks' worth of new rows from each input, unless it keeps more than that.
const TASKS_PER_STEP: usize = 8;

/// The work on a row takes several times its own size, and a step's rows may pass its limit by a slice.
const SLICES_PER_STEP: usize = 32;

/// The memory that a join in time order may use.
pub struct StreamMemory {
    /// For a step's new rows of either input, with the work on them.
    pub step_bytes: usize,
    /// For a step's results of a varying size.
    pub result_bytes: usize,
    /// Makes room for so many bytes in all, or gives the error.
    pub reserve: Box<dyn FnMut(usize) -> Result<()> + Send>,
}

pub struct TimeOrderedJoin {
    join: Join,
    estimate: JoinEstimate,
    slicer: Slicer,
    memory: StreamMemory,
    groups: Vec<GroupState>,
    /// Absent if the windows have no order key. Then no result is final before the right input's end.
    time: Option<TimeKey>,
    left_check: TimeCheck,
    right_check: TimeCheck,
    /// Absent once it has ended.
    right: Option<Batches>,
    has_left_ended: bool,
    /// Stands for the left rows in a step that only evicts.
    last_left: Option<RecordBatch>,
}

/// A group with its own place in the inputs, since some windows wait longer than others.
struct GroupState {
    group: WindowGroup,
    /// The left rows that have no results.
    waiting: VecDeque<RecordBatch>,
    results: VecDeque<RecordBatch>,
    kept: TableSize,
    new_right: TableSize,
    /// The left rows that have come since the last step.
    new_left_rows: usize,
    /// The left rows that the last step was given, and couldn't finish.
    stalled_rows: usize,
}

impl TimeOrderedJoin {
    /// All of the join's windows must have the same first order key, or none.
    pub fn new(join: &Join, right: Batches, mut memory: StreamMemory) -> Result<Self> {
        let state = |group| GroupState {
            group,
            waiting: VecDeque::new(),
            results: VecDeque::new(),
            kept: TableSize::default(),
            new_right: TableSize::default(),
            new_left_rows: 0,
            stalled_rows: 0,
        };
        let groups = Vec::from_iter(WindowGroup::all(join)?.into_iter().map(state));
        memory.result_bytes /= groups.len();
        let slicer = Slicer {
            max_rows: join.options().schedule().task_rows(),
            max_bytes: memory.step_bytes / SLICES_PER_STEP,
            hashed: join.only_hashed_columns(),
        };
        let right_slicer = slicer.clone();
        let right = batches::flat_map(right, move |batch| Ok(right_slicer.decoded(batch)));
        Ok(Self {
            time: join.stages[0].keys.order.first().map(|key| TimeKey::new(key, join.options())),
            join: join.clone(),
            estimate: JoinEstimate::of_step(join),
            slicer,
            memory,
            groups,
            left_check: TimeCheck::new("left"),
            right_check: TimeCheck::new("right"),
            right: Some(right),
            has_left_ended: false,
            last_left: None,
        })
    }

    /// Takes the keys of some left rows.
    pub fn push(&mut self, keys: RecordBatch) -> Result<()> {
        if let Some(time) = &self.time {
            self.left_check.push(time, &keys).map_err(|error| self.with_window_name(error))?;
        }
        let slices = self.slicer.cut(keys);
        for state in &mut self.groups {
            state.new_left_rows += row_count(&slices);
            state.waiting.extend(slices.iter().cloned());
        }
        self.last_left = slices.into_iter().next_back().or(self.last_left.take());
        Ok(())
    }

    pub fn finish(&mut self) {
        self.has_left_ended = true;
    }

    /// The results of the next left rows, in the order of the windows. Nothing, if it needs more left
    /// rows or has ended.
    pub fn next_results(&mut self) -> Result<Option<RecordBatch>> {
        while let Some(behind) = self.groups.iter().position(|state| state.results.is_empty()) {
            if self.groups[behind].waiting.is_empty() {
                return self.check_rest_of_right().map(|()| None);
            }
            if !self.advance(behind)? {
                return Ok(None);
            }
        }
        let rows = self.groups.iter().map(|state| state.results[0].num_rows()).min().unwrap_or(0);
        let mut columns = Vec::new();
        for GroupState { group, results, .. } in &mut self.groups {
            let (taken, rest) = split(results.pop_front().expect("each group has results"), rows);
            rest.into_iter().for_each(|rest| results.push_front(rest));
            columns.extend(group.stage.windows().zip(taken.into_parts().1));
        }
        columns.sort_by_key(|(position, _)| *position);
        batch_of(columns.into_iter().map(|(_, column)| column).collect(), rows).map(Some)
    }

    /// The right rows that it holds.
    pub fn retained_rows(&self) -> usize {
        self.groups.iter().map(|state| (state.kept + state.new_right).rows).max().unwrap_or(0)
    }

    /// What those take.
    pub fn retained_bytes(&self) -> usize {
        self.groups.iter().map(|state| (state.kept + state.new_right).bytes).sum()
    }

    /// Reads the right rows that a group's next step needs, and makes that step if it pays. It says
    /// whether it has.
    fn advance(&mut self, behind: usize) -> Result<bool> {
        let left = self.next_left(&self.groups[behind]);
        loop {
            let state = &self.groups[behind];
            let min_rows = if state.stalled_rows > 0 {
                (state.kept.rows + state.stalled_rows).div_ceil(2)
            } else {
                0
            };
            let has_enough =
                state.new_right.rows >= min_rows && self.ready_rows(&left)? == row_count(&left);
            if self.right.is_none() || self.is_full(state) || has_enough {
                break;
            }
            self.read_right()?;
        }
        let state = &self.groups[behind];
        let is_due = self.has_left_ended
            || self.is_full(state)
            || left.len() < state.waiting.len()
            || state.new_left_rows + state.new_right.rows >= state.kept.rows;
        if !is_due {
            return Ok(false);
        }
        for index in 0..self.groups.len() {
            if index == behind || self.is_full(&self.groups[index]) {
                self.step(index)?;
            }
        }
        Ok(true)
    }

    /// How many of these left rows come before the first that a later right row could precede.
    fn ready_rows(&self, left: &[RecordBatch]) -> Result<usize> {
        let mut ready = 0;
        for batch in left {
            let rows = match (&self.right, &self.time) {
                (None, _) => batch.num_rows(),
                (Some(_), Some(time)) => {
                    time.rows_before(batch, self.right_check.last.as_deref())?
                }
                (Some(_), None) => 0,
            };
            ready += rows;
            if rows < batch.num_rows() {
                break;
            }
        }
        Ok(ready)
    }

    /// Whether so many new rows of one input make a step.
    fn fills_step(&self, state: &GroupState, left: TableSize, right: TableSize) -> bool {
        let rows = (left + right).rows;
        let max_rows = TASKS_PER_STEP * self.join.options().schedule().task_rows();
        let has_enough =
            rows >= max_rows || self.estimate.bytes(left, right) >= self.memory.step_bytes;
        has_enough && rows > state.kept.rows / 2
    }

    fn is_full(&self, state: &GroupState) -> bool {
        self.fills_step(state, TableSize::default(), state.new_right)
    }

    /// The left rows of a group's next step.
    fn next_left(&self, state: &GroupState) -> Vec<RecordBatch> {
        let mut size = TableSize::default();
        let has_room = |batch: &&RecordBatch| {
            let is_full = self.fills_step(state, size, TableSize::default());
            size = size + self.estimate.of_left(batch);
            !is_full
        };
        state.waiting.iter().take_while(has_room).cloned().collect()
    }

    fn read_right(&mut self) -> Result<()> {
        let Some(batch) = self.next_right()? else { return Ok(()) };
        let batch = without_nulls(&batch, self.time.as_ref().map(|time| &time.key.operand))?;
        let size = self.estimate.of_right(&batch)?;
        for state in self.groups.iter_mut().filter(|_| size.rows > 0) {
            state.group.right.push(batch.clone());
            state.new_right = state.new_right + size;
        }
        Ok(())
    }

    fn next_right(&mut self) -> Result<Option<RecordBatch>> {
        let batch = self.right.as_mut().and_then(Iterator::next).transpose()?;
        match (&batch, &self.time) {
            (Some(batch), Some(time)) => {
                self.right_check.push(time, batch).map_err(|error| self.with_window_name(error))?
            }
            (Some(_), None) => {}
            (None, _) => self.right = None,
        }
        Ok(batch)
    }

    /// A late row among those that no left row needs would have changed results, so they are read too.
    fn check_rest_of_right(&mut self) -> Result<()> {
        if self.has_left_ended {
            self.groups.iter_mut().for_each(GroupState::clear);
            while self.next_right()?.is_some() {}
        }
        Ok(())
    }

    fn step(&mut self, index: usize) -> Result<()> {
        let mut left = self.next_left(&self.groups[index]);
        let ready = self.ready_rows(&left)?;
        let given = left
            .iter()
            .fold(TableSize::default(), |size, batch| size + self.estimate.of_left(batch));
        left.extend(self.last_left.clone().filter(|_| given.rows == 0));
        let held: usize = self.groups.iter_mut().map(GroupState::bytes).sum();
        let state = &mut self.groups[index];
        let work = self.estimate.bytes(given, state.kept + state.new_right);
        (self.memory.reserve)(held.saturating_add(work))
            .map_err(|error| self.join.with_window_name(&state.group.stage, error))?;

        let unplaced = match (&self.time, &self.right) {
            (Some(time), Some(_)) if state.group.stage.keys.order.len() > 1 => {
                split_off_ties(&mut state.group.right, time, &self.right_check)?
            }
            _ => Vec::new(),
        };
        let left_time =
            |done: usize| first_time(self.time.as_ref(), &state.waiting, done, &self.left_check);
        let progress = Progress {
            has_right_ended: self.right.is_none(),
            right_time: self.right_check.last.as_deref(),
            left_time: &left_time,
        };
        let results =
            state.group.step(&self.join, &left, ready, &progress, self.memory.result_bytes)?;
        state.group.right.extend(unplaced);
        let done = results.num_rows();
        state.results.extend(Some(results).filter(|_| done > 0));
        state.drop_waiting(done);
        state.stalled_rows = given.rows - done;
        state.new_left_rows = 0;
        state.new_right = TableSize::default();
        state.kept = TableSize::default();
        for batch in &state.group.right {
            state.kept = state.kept + self.estimate.of_right(batch)?;
        }
        Ok(())
    }

    fn with_window_name(&self, error: Error) -> Error {
        self.join.with_window_name(&self.join.stages[0], error)
    }
}

impl GroupState {
    fn bytes(&mut self) -> usize {
        let results = self.results.iter().map(|batch| own_bytes_of_all(batch.columns()));
        results.sum::<usize>() + (self.kept + self.new_right).bytes + self.group.state_bytes()
    }

    fn drop_waiting(&mut self, mut rows: usize) {
        while rows > 0 {
            let (dropped, rest) =
                split(self.waiting.pop_front().expect("the rows were waiting"), rows);
            rest.into_iter().for_each(|rest| self.waiting.push_front(rest));
            rows -= dropped.num_rows();
        }
    }

    fn clear(&mut self) {
        self.group.right.clear();
        self.kept = TableSize::default();
        self.new_right = TableSize::default();
    }
}

/// Takes out the right rows that have the last time so far. A row that is yet to come may stand before
/// them by a further order key.
fn split_off_ties(
    right: &mut Vec<RecordBatch>,
    key: &TimeKey,
    check: &TimeCheck,
) -> Result<Vec<RecordBatch>> {
    let earlier = right
        .iter()
        .map(|batch| key.rows_before(batch, check.last.as_deref()))
        .sum::<Result<usize>>()?;
    let ties = slices(&*right, earlier..row_count(right));
    *right = slices(&*right, 0..earlier);
    Ok(ties)
}

/// The time of the first row that still waits once `done` of them have results, or else the last time so far.
fn first_time(
    key: Option<&TimeKey>,
    waiting: &VecDeque<RecordBatch>,
    mut done: usize,
    check: &TimeCheck,
) -> Result<Option<Arc<Instant>>> {
    let Some(key) = key else { return Ok(None) };
    for batch in waiting {
        let skipped = done.min(batch.num_rows());
        done -= skipped;
        if let Some(time) = key.first(&batch.slice(skipped, batch.num_rows() - skipped))? {
            return Ok(Some(Arc::new(time)));
        }
    }
    Ok(check.last.clone())
}
