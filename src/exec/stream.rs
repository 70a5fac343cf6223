//! The streaming operator.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Fields, Schema, SchemaRef};

use super::Plan;
use super::grouped::Grouped;
use super::queue::Queue;
use super::sorted::Sorted;
use crate::spec::{Column, Error, ErrorKind, Result, SortKey};

/// Sorted rows are evaluated once this many wait, even if nobody has asked for them.
const MOST_NEW_ROWS: usize = 1 << 20;

/// What a [`Stream`] may assume about the order of its rows.
///
/// It isn't verified. If it doesn't hold, results are unspecified, or there is an error.
#[derive(Clone, Debug)]
#[must_use]
pub struct InputOrder {
    /// Absent if the input is sorted for every window.
    grouped_by: Option<Vec<Column>>,
    sorted_by: Vec<SortKey>,
}

impl InputOrder {
    /// For every window, the rows of a partition come together and in the window's order.
    /// The partitions themselves may come in any order.
    pub fn sorted() -> Self {
        Self { grouped_by: None, sorted_by: Vec::new() }
    }

    /// Rows that are equal in these columns come together. Each must be a partition key of every
    /// window. The stream holds one such group at a time, and sorts it.
    pub fn grouped_by(keys: impl IntoIterator<Item = impl Into<Column>>) -> Self {
        Self { grouped_by: Some(keys.into_iter().map(Into::into).collect()), sorted_by: Vec::new() }
    }

    /// Rows come in any order, so the stream holds them all until it is finished.
    pub fn any() -> Self {
        Self { grouped_by: Some(Vec::new()), sorted_by: Vec::new() }
    }

    /// Within a group, rows are ordered by these keys. A window whose order keys begin with them
    /// sorts only by the rest.
    pub fn sorted_by(mut self, keys: impl IntoIterator<Item = impl Into<SortKey>>) -> Self {
        self.sorted_by = keys.into_iter().map(Into::into).collect();
        self
    }
}

/// A window operator for a pipelined engine: push batches, take finished ones, finish.
///
/// Output keeps the input's order and columns, without a copy, and adds a column for each window.
/// On sorted input a row is finished as soon as no later row can change its results, and the
/// stream keeps only what later rows can reach. After an error, every call gives that error.
///
/// ```
/// use arrow_array::{cast::AsArray, record_batch, types::Int64Type};
/// use windrow::{Call, Function, InputOrder, Options, Over, Plan};
///
/// let batch = record_batch!(("t", Int64, [1, 2, 3]))?;
/// let next = Call::new(Function::Lead).arg("t").over(Over::new().order_by("t"));
/// let plan = Plan::new(batch.schema(), &[next], &Options::default())?;
///
/// let mut stream = plan.stream(InputOrder::sorted())?;
/// stream.push(batch)?;
/// let ready = stream.next_batch()?.expect("two rows know their next one");
/// assert_eq!(ready.column(1).as_primitive::<Int64Type>().values(), &[2, 3]);
/// assert!(stream.next_batch()?.is_none());
///
/// stream.finish()?;
/// assert_eq!(stream.next_batch()?.map(|last| last.num_rows()), Some(1));
/// # Ok::<(), arrow_schema::ArrowError>(())
/// ```
pub struct Stream {
    plan: Plan,
    state: State,
    queue: Queue,
    max_batch_rows: usize,
    memory_limit: Option<usize>,
}

enum State {
    Sorted(Sorted),
    Grouped(Box<Grouped>),
    Finished,
    Failed(Error),
}

impl Stream {
    pub(super) fn new(plan: Plan, order: &InputOrder) -> Result<Self> {
        let state = match &order.grouped_by {
            None => State::Sorted(Sorted::new(&plan)?),
            Some(keys) => State::Grouped(Box::new(Grouped::new(&plan, keys, &order.sorted_by)?)),
        };
        let fields: Fields = plan.schema.fields().iter().chain(plan.fields()).cloned().collect();
        let schema = Arc::new(Schema::new_with_metadata(fields, plan.schema.metadata().clone()));
        let queue = Queue::new(schema, plan.windows.len());
        Ok(Self { plan, state, queue, max_batch_rows: usize::MAX, memory_limit: None })
    }

    /// Caps the rows of an output batch. Even without a cap, none spans two input batches.
    #[must_use]
    pub fn with_max_batch_rows(mut self, rows: NonZeroUsize) -> Self {
        self.max_batch_rows = rows.get();
        self
    }

    /// Makes it an error of kind [`Limit`](ErrorKind::Limit) if, after a push, the stream retains
    /// more bytes than this. Finished batches that wait to be taken don't count.
    #[must_use]
    pub fn with_memory_limit(mut self, bytes: usize) -> Self {
        self.memory_limit = Some(bytes);
        self
    }

    /// The output's schema: the input's fields, then one for each window.
    pub fn schema(&self) -> SchemaRef {
        self.queue.schema.clone()
    }

    /// Takes the next rows.
    ///
    /// Sorted rows may be evaluated only when results are asked for, so an error in them can come
    /// from a later call. Small batches that are pushed in a row share the threads that way.
    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.guarded(|stream| {
            stream.plan.check_batch(&batch)?;
            match &mut stream.state {
                State::Sorted(_) | State::Grouped(_) if batch.num_rows() == 0 => {}
                State::Sorted(sorted) => sorted.push(&batch),
                State::Grouped(grouped) => grouped.push(&stream.plan, &batch, &mut stream.queue)?,
                _ => {
                    return Err(Error::invalid_data(
                        "a batch was pushed after the stream was finished",
                    ));
                }
            }
            stream.queue.push_input(batch);
            let can_wait =
                |sorted: &Sorted| sorted.new_rows < MOST_NEW_ROWS && stream.memory_limit.is_none();
            if !matches!(&stream.state, State::Sorted(sorted) if can_wait(sorted)) {
                stream.catch_up()?;
            }
            stream.check_memory()
        })
    }

    /// Ends the input, which finishes all rows that were still waiting.
    pub fn finish(&mut self) -> Result<()> {
        self.guarded(|stream| {
            match std::mem::replace(&mut stream.state, State::Finished) {
                State::Sorted(mut sorted) => {
                    sorted.evaluate(&stream.plan, true, &mut stream.queue)?
                }
                State::Grouped(mut grouped) => grouped.finish(&stream.plan, &mut stream.queue)?,
                _ => {}
            }
            stream.queue.assemble()
        })
    }

    /// The next finished rows, or nothing if there are none yet or, after
    /// [`finish`](Self::finish), none left.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.guarded(|stream| {
            if !stream.queue.has_finished() {
                stream.catch_up()?;
            }
            Ok(stream.queue.take(stream.max_batch_rows))
        })
    }

    /// The bytes that it holds: rows that wait for results or to be taken, and what its windows
    /// keep of earlier rows. A slice counts as its own rows, not as the buffer that it shares.
    pub fn retained_bytes(&self) -> usize {
        self.held_bytes() + self.queue.finished_bytes()
    }

    fn guarded<R>(&mut self, step: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        if let State::Failed(error) = &self.state {
            return Err(error.clone());
        }
        step(self).inspect_err(|error| {
            self.state = State::Failed(error.clone());
            self.queue = Queue::new(self.schema(), self.plan.windows.len());
        })
    }

    fn catch_up(&mut self) -> Result<()> {
        if let State::Sorted(sorted) = &mut self.state {
            sorted.evaluate(&self.plan, false, &mut self.queue)?;
        }
        self.queue.assemble()
    }

    fn bytes_of_window(&self, index: usize) -> usize {
        if let State::Sorted(sorted) = &self.state { sorted.bytes_of_window(index) } else { 0 }
    }

    fn held_bytes(&self) -> usize {
        let windows: usize =
            (0..self.plan.windows.len()).map(|index| self.bytes_of_window(index)).sum();
        let groups = if let State::Grouped(grouped) = &self.state { grouped.bytes() } else { 0 };
        windows + groups + self.queue.waiting_bytes()
    }

    fn check_memory(&self) -> Result<()> {
        let Some(limit) = self.memory_limit.filter(|&limit| self.held_bytes() > limit) else {
            return Ok(());
        };
        let cause = format!(
            "the rows that it holds take the stream to {} bytes, past its limit of {limit}",
            self.held_bytes()
        );
        let share = |&index: &usize| {
            self.bytes_of_window(index)
                + usize::from(self.queue.waits_for(index)) * self.queue.waiting_bytes()
        };
        let holder = (0..self.plan.windows.len()).rev().max_by_key(share);
        Err(holder.iter().fold(Error::new(ErrorKind::Limit, cause), |error, &index| {
            error.in_window(&self.plan.windows[index].name)
        }))
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("plan", &self.plan)
            .field("retained_bytes", &self.retained_bytes())
            .finish_non_exhaustive()
    }
}
