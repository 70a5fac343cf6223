//! The streaming operator.

use std::fmt;
use std::num::NonZeroUsize;
use std::panic::{self, AssertUnwindSafe};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::account::Account;
use super::budget::Budget;
use super::grouped::{Grouped, blame};
use super::plan::Plan;
use super::queue::RowQueue;
use super::sorted_stream::{Progress, SortedStream};
use crate::columns::footprint::Role;
use crate::eval::group_by;
use crate::keys::order_check::OrderCheck;
use crate::keys::ranker::Ranker;
use crate::runtime::interrupt::interruptible;
use crate::spec::{Column, Error, ErrorKind, OrderKey, Result, SortKey, WindowKeys};

/// What a [`Stream`] may assume about the order of its rows.
///
/// The stream [checks](Self::checked) that it holds, unless it is [`unchecked`](Self::unchecked).
#[derive(Clone, Debug)]
#[must_use]
pub struct InputOrder {
    /// Absent if the input is sorted for every window.
    grouped_by: Option<Vec<Column>>,
    sorted_by: Vec<SortKey>,
    is_checked: bool,
}

impl InputOrder {
    /// For every window, the rows of a partition come together and in the window's order.
    /// The partitions themselves may come in any order.
    pub fn sorted() -> Self {
        Self { grouped_by: None, sorted_by: Vec::new(), is_checked: true }
    }

    /// Rows that are equal in these columns come together. Each must be a partition key of every
    /// window. The stream holds one such group at a time, and sorts it.
    pub fn grouped_by(keys: impl IntoIterator<Item = impl Into<Column>>) -> Self {
        Self { grouped_by: Some(keys.into_iter().map(Into::into).collect()), ..Self::sorted() }
    }

    /// Rows come in any order, so the stream holds them all until it is finished.
    pub fn any() -> Self {
        Self { grouped_by: Some(Vec::new()), ..Self::sorted() }
    }

    /// Within a group, rows are ordered by these keys. A window whose order keys begin with them
    /// sorts only by the rest.
    pub fn sorted_by(mut self, keys: impl IntoIterator<Item = impl Into<SortKey>>) -> Self {
        self.sorted_by = keys.into_iter().map(Into::into).collect();
        self
    }

    /// Has the stream check each batch as it is pushed, which is the default. The first row that is
    /// out of order, or whose partition had ended, gives an error of kind
    /// [`Unsorted`](ErrorKind::Unsorted) with its number. Results that were taken before that error
    /// may be wrong.
    ///
    /// The stream then remembers each partition's keys, in up to a quarter of its budget or limit.
    /// Past that, partitions must come in the order of their keys, ascending or descending.
    pub fn checked(mut self) -> Self {
        self.is_checked = true;
        self
    }

    /// Takes the promise on trust, for an engine that has just sorted the rows itself. If it doesn't
    /// hold, results are unspecified, or there is an error.
    pub fn unchecked(mut self) -> Self {
        self.is_checked = false;
        self
    }
}

/// A window operator for a pipelined engine: push batches, take finished ones, finish.
///
/// Output keeps the input's order and columns, and adds a column for each window. Columns are copied
/// only to spill them, or to let go of a large buffer that a few rows keep alive.
/// On sorted input a row is finished as soon as no later row can change its results, and the
/// stream keeps only what later rows can reach. After an error, every call gives that error. A
/// panic in a user's aggregate reaches the caller, and every later call gives an error too.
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
    schema: SchemaRef,
    ranker: Ranker,
    state: State,
    checks: Vec<OrderCheck>,
    /// Finished rows that come before any that the state gives.
    ready: RowQueue,
    account: Account,
    is_finished: bool,
    max_batch_rows: usize,
    memory_limit: Option<usize>,
}

enum State {
    Sorted(Box<SortedStream>),
    Grouped(Box<Grouped>),
    Failed(Error),
}

impl Plan {
    /// An operator for input that arrives in batches, in the given order.
    pub fn stream(&self, order: InputOrder) -> Result<Stream> {
        Stream::new(self.clone(), &order)
    }
}

impl Stream {
    fn new(mut plan: Plan, order: &InputOrder) -> Result<Self> {
        let mut checks = Vec::new();
        let state = match &order.grouped_by {
            None => {
                let windows = &plan.windows;
                for same_keys in group_by(0..windows.len(), |index| &windows[index].keys) {
                    let window = &windows[same_keys[0]];
                    checks.push(OrderCheck::new(window.keys.clone(), Some(window.name.clone())));
                }
                State::Sorted(Box::new(SortedStream::new(&plan)?))
            }
            Some(keys) => {
                let input = plan.input_schema();
                let partition = keys.iter().map(|column| column.resolve(input));
                let order =
                    order.sorted_by.iter().map(|key| OrderKey::new(key, input, &plan.options));
                let mut arranged = WindowKeys {
                    partition: partition.collect::<Result<_>>()?,
                    order: order.collect::<Result<_>>()?,
                };
                plan.ranked.rank_keys(&mut arranged.order, false, None);
                plan.schema = plan.ranked.extend(plan.input_schema());
                checks.push(OrderCheck::new(arranged.clone(), None));
                State::Grouped(Box::new(Grouped::new(&plan, &arranged)?))
            }
        };
        checks.retain(|check| order.is_checked && check.has_keys());
        Ok(Self {
            schema: plan.output_schema(),
            ranker: Ranker::new(&plan.ranked)?,
            state,
            checks,
            ready: RowQueue::new(Role::Finished),
            account: Account::new(&plan.options),
            is_finished: false,
            max_batch_rows: usize::MAX,
            memory_limit: None,
            plan,
        })
    }

    /// Caps the rows of an output batch. Even without a cap, none spans two input batches, unless
    /// its rows were spilled.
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

    /// Keeps all that the stream holds and allocates within a budget. Set it before the first push.
    #[must_use]
    pub fn with_budget(mut self, budget: Budget) -> Self {
        self.account.set_budget(budget);
        self
    }

    /// The output's schema: the input's fields, then one for each window.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// Takes the next rows.
    ///
    /// Sorted rows may be evaluated only when results are asked for, so an error in them can come
    /// from a later call. Small batches that are pushed in a row share the threads that way.
    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.guarded(|stream| {
            stream.plan.check_batch(&batch)?;
            if stream.is_finished {
                return Err(Error::invalid_data(
                    "a batch was pushed after the stream was finished",
                ));
            }
            if batch.num_rows() > 0 {
                let batch = stream.ranker.with_ranks(batch)?;
                stream.check_order(&batch)?;
                stream.accept(batch)?;
            }
            stream.check_memory_limit()
        })
    }

    /// Ends the input, so that all rows that were still waiting can be taken.
    pub fn finish(&mut self) -> Result<()> {
        self.guarded(|stream| {
            stream.is_finished = true;
            match &mut stream.state {
                State::Sorted(sorted) => sorted.end(),
                State::Grouped(grouped) => grouped.finish(&stream.plan, &mut stream.account)?,
                State::Failed(_) => {}
            }
            stream.catch_up()
        })
    }

    /// The next finished rows, or nothing if there are none yet or, after
    /// [`finish`](Self::finish), none left.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.guarded(|stream| {
            let Some(batch) = stream.take_finished()? else { return Ok(None) };
            stream.ranker.without_ranks(batch, &stream.plan.windows, &stream.schema).map(Some)
        })
    }

    /// The bytes that it holds: rows that wait for results or to be taken, and what its windows
    /// keep of earlier rows. A buffer that many batches share counts once. A slice counts as its
    /// own rows, not as the buffer that it shares.
    pub fn retained_bytes(&self) -> usize {
        self.account.ledger.used() + self.account.replaying + self.state_bytes()
    }

    fn take_finished(&mut self) -> Result<Option<RecordBatch>> {
        if matches!(&self.state, State::Sorted(sorted) if sorted.queue.finished.rows() == 0) {
            self.catch_up()?;
        }
        let Self { plan, state, ready, account, max_batch_rows, .. } = self;
        match state {
            State::Sorted(sorted) => {
                return Ok(sorted.queue.finished.take(*max_batch_rows, &mut account.ledger));
            }
            State::Grouped(grouped) if ready.rows() == 0 => {
                match grouped.next_batch(plan, account)? {
                    Some(batch) if batch.num_rows() > *max_batch_rows => {
                        ready.push(batch, &mut account.ledger)
                    }
                    batch => return Ok(batch),
                }
            }
            State::Grouped(_) | State::Failed(_) => {}
        }
        Ok(ready.take(*max_batch_rows, &mut account.ledger))
    }

    fn check_order(&mut self, batch: &RecordBatch) -> Result<()> {
        let budget = self.account.budget.as_ref().and_then(|budget| budget.limit);
        let limit = budget.into_iter().chain(self.memory_limit).min().unwrap_or(usize::MAX);
        let share = limit / 4 / self.checks.len().max(1);
        self.checks
            .iter_mut()
            .try_for_each(|check| check.push(batch, share, &self.plan.options))?;
        self.account.checking = self.checks.iter().map(OrderCheck::bytes).sum();
        Ok(())
    }

    fn accept(&mut self, batch: RecordBatch) -> Result<()> {
        match &mut self.state {
            State::Sorted(sorted) => {
                let can_wait = sorted.push(batch, &self.plan, &mut self.account);
                if can_wait && self.memory_limit.is_none() { Ok(()) } else { self.catch_up() }
            }
            State::Grouped(grouped) => grouped.push(batch, &self.plan, &mut self.account),
            State::Failed(_) => Ok(()),
        }
    }

    /// Runs one step, and poisons the stream if the step fails or panics.
    fn guarded<R>(&mut self, step: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        if let State::Failed(error) = &self.state {
            return Err(error.clone());
        }
        // A panic leaves the state and the queue half updated, and `poison` replaces both.
        match panic::catch_unwind(AssertUnwindSafe(|| interruptible(|| step(self)))) {
            Ok(result) => result.inspect_err(|error| self.poison(error.clone())),
            Err(payload) => {
                let cause = "an earlier call on the stream panicked, so its rows are lost";
                self.poison(Error::invalid_data(cause));
                panic::resume_unwind(payload)
            }
        }
    }

    /// Drops all that the stream holds, and makes every later call give `error`.
    fn poison(&mut self, error: Error) {
        self.state = State::Failed(error);
        self.checks.clear();
        self.ready = RowQueue::new(Role::Finished);
        self.account.clear();
    }

    /// Evaluates sorted rows. If a partition outgrows the budget, it and all later ones go on as
    /// groups, which can spill.
    fn catch_up(&mut self) -> Result<()> {
        let Self { plan, state, ready, account, .. } = self;
        let State::Sorted(sorted) = state else { return Ok(()) };
        if let Progress::Done = sorted.catch_up(plan, account)? {
            return Ok(());
        }
        sorted.unpin(account)?;
        let Progress::Needs(more) = sorted.catch_up(plan, account)? else { return Ok(()) };
        let Some(partition) = sorted.restart_keys(plan).filter(|_| account.spills()) else {
            let error = account.exceeded(
                more,
                "a batch, and the rows of one frame or one peer group, must fit in memory",
            );
            return Err(sorted.blame(error, plan, account));
        };
        while let Some(batch) = sorted.queue.finished.take(usize::MAX, &mut account.ledger) {
            ready.push(batch, &mut account.ledger);
        }
        let waiting = sorted.queue.take_waiting(&mut account.ledger);
        let grouped = Grouped::new(plan, &WindowKeys { partition, order: Vec::new() })?;
        *state = State::Grouped(Box::new(grouped));
        waiting.into_iter().try_for_each(|batch| self.accept(batch))?;
        match &mut self.state {
            State::Grouped(grouped) if self.is_finished => {
                grouped.finish(&self.plan, &mut self.account)
            }
            State::Sorted(_) | State::Grouped(_) | State::Failed(_) => Ok(()),
        }
    }

    /// What the state and the checks hold besides the arrays in the ledger.
    fn state_bytes(&self) -> usize {
        let state = match &self.state {
            State::Sorted(sorted) => sorted.bytes(&self.plan),
            State::Grouped(grouped) => grouped.bytes(),
            State::Failed(_) => 0,
        };
        state + self.account.checking
    }

    fn check_memory_limit(&self) -> Result<()> {
        let Some(limit) = self.memory_limit else { return Ok(()) };
        let held = self.account.ledger.waiting() + self.state_bytes();
        if held <= limit {
            return Ok(());
        }
        let cause = format!(
            "the rows that it holds take the stream to {held} bytes, past its limit of {limit}"
        );
        let error = Error::new(ErrorKind::Limit, cause);
        Err(match &self.state {
            State::Sorted(sorted) => sorted.blame(error, &self.plan, &self.account),
            State::Grouped(_) | State::Failed(_) => blame(error, &self.plan),
        })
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
