//! The public face of the operators.

use std::fmt;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::panic::{self, AssertUnwindSafe};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::input_order::InputOrder;
use super::interface::{Metrics, Operator};
use super::pipeline::{RowSelection, StreamSettings, pipeline};
use crate::columns::batches::batch_with;
use crate::memory::{Budget, MemoryContext};
use crate::plan::{Plan, WindowPosition};
use crate::runtime::interrupt::interruptible;
use crate::spec::catalog::{Family, Ranking};
use crate::spec::{Error, RankTies, Result};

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
    settings: StreamSettings,
    schema: SchemaRef,
    /// For each level of the plan.
    memory: Vec<MemoryContext>,
    state: StreamState,
    /// The rows that went in and out, and the spill counts of operators that have failed.
    counted: Metrics,
    is_finished: bool,
}

enum StreamState {
    /// The operators are picked at the first call, when all settings are known.
    Unstarted,
    Running(Box<dyn Operator>),
    Failed(Error),
}

impl Plan {
    /// An operator for input that arrives in batches, in the given order.
    pub fn stream(&self, order: InputOrder) -> Result<Stream> {
        Ok(Stream::new(StreamSettings::new(self, &order)?, self.output_schema()))
    }

    /// The first half of a top-N, for an engine that ranks rows after an exchange. The plan's only
    /// window must be `row_number`, `rank` or `dense_rank`.
    ///
    /// The stream takes rows in any order, and gives some of them, without a rank. Among those is every
    /// row whose rank is at most `n`. It never spills: when its budget is full it lets rows out sooner.
    pub fn partial_top_n(&self, n: usize) -> Result<Stream> {
        #[cfg(feature = "expr")]
        if self.projections.is_some() {
            return Err(Error::invalid_window(
                "a partial top-N takes columns as its keys, not expressions",
            ));
        }
        if self.fields().len() != 1 {
            return Err(Error::invalid_window("a top-N has exactly one window"));
        }
        self.require_rank(0)?;
        let mut stream = self.stream(InputOrder::any())?;
        stream.schema = self.input_schema().clone();
        stream.settings.rows = RowSelection::PartialTopN { n };
        Ok(stream)
    }

    fn require_rank(&self, window: usize) -> Result<WindowPosition> {
        let Some(position) = self.position(window) else {
            return Err(Error::invalid_window(format!(
                "the plan has no window at position {window}"
            )));
        };
        let (_, checked) = self.window_at(position);
        let is_bare = checked.call.order_by.is_empty() && checked.call.ties == RankTies::Min;
        match checked.call.family().filter(|_| is_bare) {
            Some(Family::Ranking(Ranking::RowNumber | Ranking::Rank | Ranking::DenseRank)) => {
                Ok(position)
            }
            _ => {
                let cause = "the first rows are found by row_number, rank or dense_rank, with nothing in their brackets";
                Err(Error::invalid_window(cause).in_window(&checked.name))
            }
        }
    }
}

impl Stream {
    pub(super) fn new(settings: StreamSettings, schema: SchemaRef) -> Self {
        Self {
            schema,
            memory: settings.memory(None),
            settings,
            state: StreamState::Unstarted,
            counted: Metrics::default(),
            is_finished: false,
        }
    }

    /// Caps the rows of an output batch. Even without a cap, none spans two input batches, unless
    /// its rows were spilled or pruned by a top-N. Set it before the first push.
    #[must_use]
    pub fn with_max_batch_rows(mut self, rows: NonZeroUsize) -> Self {
        self.settings.max_batch_rows = Some(rows.get());
        self.restarted()
    }

    /// Keeps all that the stream holds and allocates within a budget. Set it before the first push.
    ///
    /// The levels of nested windows that are at work at once have equal parts of it.
    #[must_use]
    pub fn with_budget(mut self, budget: Budget) -> Self {
        self.memory = self.settings.memory(Some(budget));
        self.restarted()
    }

    /// For batches that came through Arrow's C interface, which hides the sizes of their buffers, so that
    /// a small slice may keep any amount of memory alive unseen. Set it before the first push.
    ///
    /// While rows of two batches have yet to come out, the stream copies each further batch as it is
    /// pushed. So it keeps no more than four of the caller's alive.
    #[must_use]
    pub fn with_imported_input(mut self) -> Self {
        self.settings.is_imported = true;
        self.restarted()
    }

    /// QUALIFY: keeps the rows in which the plan's window at this position gives one of these ranks.
    /// That window must be `row_number`, `rank` or `dense_rank`. Set it before the first push.
    ///
    /// If it is the only window and the input isn't sorted or grouped, this is a top-N, which holds
    /// only the rows that may still qualify.
    ///
    /// ```
    /// use arrow_array::{cast::AsArray, record_batch, types::Int64Type};
    /// use windrow::{Call, Function, InputOrder, Options, Over, Plan};
    ///
    /// let batch = record_batch!(("x", Int64, [30, 10, 40, 20]))?;
    /// let rank = Call::new(Function::Rank).over(Over::new().order_by("x"));
    /// let plan = Plan::new(batch.schema(), &[rank], &Options::default())?;
    ///
    /// let mut stream = plan.stream(InputOrder::any())?.with_qualify(0, 2..=3)?.with_limit(1);
    /// stream.push(batch)?;
    /// stream.finish()?;
    /// let kept = stream.next_batch()?.expect("one row is kept");
    /// assert_eq!(kept.column(0).as_primitive::<Int64Type>().values(), &[30]);
    /// assert!(stream.is_done());
    /// # Ok::<(), arrow_schema::ArrowError>(())
    /// ```
    pub fn with_qualify(mut self, window: usize, ranks: RangeInclusive<u64>) -> Result<Self> {
        let window = self.settings.plan.require_rank(window)?;
        match self.settings.rows {
            RowSelection::All => self.settings.rows = RowSelection::Qualify { window, ranks },
            RowSelection::Qualify { .. } | RowSelection::PartialTopN { .. } => {
                return Err(Error::invalid_window("the stream keeps rows by a rank already"));
            }
        }
        Ok(self.restarted())
    }

    /// LIMIT: gives only the first rows, after any QUALIFY. Set it before the first push.
    #[must_use]
    pub fn with_limit(mut self, rows: u64) -> Self {
        self.settings.limit = Some(rows);
        self.restarted()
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
        let rows = batch.num_rows() as u64;
        let mut checked = self.settings.input_plan().check_batch(&batch);
        if self.is_finished {
            checked = checked
                .and(Err(Error::invalid_data("a batch was pushed after the stream was finished")));
        }
        self.guarded(|operator| {
            checked.and_then(|()| if rows > 0 { operator.push(batch) } else { Ok(()) })
        })?;
        self.counted.input_rows += rows;
        Ok(())
    }

    /// Ends the input, so that all rows that were still waiting can be taken.
    pub fn finish(&mut self) -> Result<()> {
        let was_finished = std::mem::replace(&mut self.is_finished, true);
        self.guarded(|operator| if was_finished { Ok(()) } else { operator.finish() })
    }

    /// The next finished rows, or nothing if there are none yet or, after
    /// [`finish`](Self::finish), none left.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let schema = self.schema.clone();
        let batch = self.guarded(|operator| match operator.next_batch()? {
            // A batch that only passed through has its caller's names and nullability.
            Some(batch) if batch.schema_ref() != &schema => {
                let (_, columns, rows) = batch.into_parts();
                batch_with(&schema, columns, rows).map(Some)
            }
            batch => Ok(batch),
        })?;
        self.counted.output_rows += batch.as_ref().map_or(0, |batch| batch.num_rows() as u64);
        Ok(batch)
    }

    /// Spills now, as an engine's memory manager may ask between any two calls, and gives the bytes that
    /// went back to the budget. It asks the budget for nothing meanwhile.
    ///
    /// It writes the rows that wait for the end of their group or partition, and the results of groups that
    /// haven't been taken. It leaves less than 2 MiB where it is, and all if the budget can't spill.
    pub fn spill(&mut self) -> Result<usize> {
        let memory = self.memory[0].clone();
        let before = memory.reserved_bytes();
        self.guarded(|operator| {
            memory.set_frozen(true);
            if memory.can_spill() { operator.spill() } else { Ok(()) }
        })?;
        Ok(before - memory.reserved_bytes())
    }

    /// Whether all rows within its [limit](Self::with_limit) have been taken. It then holds nothing,
    /// and ignores further batches, so the caller can stop reading.
    pub fn is_done(&self) -> bool {
        match &self.state {
            StreamState::Unstarted => self.settings.limit == Some(0),
            StreamState::Running(operator) => operator.is_done(),
            StreamState::Failed(_) => false,
        }
    }

    /// What it has done so far, and what it holds.
    pub fn metrics(&self) -> Metrics {
        let of_memory = Metrics {
            retained_bytes: self.memory.iter().map(MemoryContext::tracked_bytes).sum(),
            reserved_bytes: self.memory[0].reserved_bytes(),
            peak_reserved_bytes: self.memory[0].peak_reserved_bytes(),
            ..Metrics::default()
        };
        self.counted.plus(of_memory).plus(self.operator_metrics())
    }

    /// The bytes that it holds: rows that wait for results or to be taken, and what its windows
    /// keep of earlier rows. A buffer that many batches share counts once. A slice counts as its
    /// own rows, not as the buffer that it shares.
    pub fn retained_bytes(&self) -> usize {
        self.metrics().retained_bytes
    }

    fn operator_metrics(&self) -> Metrics {
        match &self.state {
            StreamState::Running(operator) => operator.metrics(),
            StreamState::Unstarted | StreamState::Failed(_) => Metrics::default(),
        }
    }

    /// Has the operators picked again, after a setting has changed.
    fn restarted(mut self) -> Self {
        match self.state {
            StreamState::Unstarted | StreamState::Failed(_) => {}
            StreamState::Running(_) if self.counted.input_rows == 0 => {
                self.state = StreamState::Unstarted
            }
            StreamState::Running(_) => {
                self.poison(Error::invalid_data(
                    "a stream's settings can't change after its first push",
                ));
            }
        }
        self
    }

    /// Runs one step, and poisons the stream if the step fails or panics.
    fn guarded<R>(&mut self, step: impl FnOnce(&mut dyn Operator) -> Result<R>) -> Result<R> {
        let run = || {
            if let StreamState::Unstarted = self.state {
                self.state = StreamState::Running(pipeline(&self.settings, &self.memory)?);
            }
            match &mut self.state {
                StreamState::Running(operator) => interruptible(|| step(operator.as_mut()))
                    .map_err(|error| self.memory[0].for_whole_budget(error)),
                StreamState::Failed(error) => Err(error.clone()),
                StreamState::Unstarted => unreachable!("it has just started"),
            }
        };
        // A panic leaves the operators half updated, and `poison` drops them.
        let outcome = panic::catch_unwind(AssertUnwindSafe(run));
        self.memory[0].set_frozen(false);
        self.memory.iter().for_each(MemoryContext::release_unused);
        match outcome {
            Ok(result) => result.inspect_err(|error| self.poison(error.clone())),
            Err(payload) => {
                let cause = "an earlier call on the stream panicked, so its rows are lost";
                self.state = StreamState::Failed(Error::invalid_data(cause));
                self.memory.iter().for_each(MemoryContext::release_unused);
                panic::resume_unwind(payload)
            }
        }
    }

    /// Drops all that the stream holds, and makes every later call give `error`.
    fn poison(&mut self, error: Error) {
        self.counted = self.counted.plus(self.operator_metrics().without_retained());
        self.state = StreamState::Failed(error);
        self.memory.iter().for_each(MemoryContext::release_unused);
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("plan", &self.settings.plan)
            .field("metrics", &self.metrics())
            .finish_non_exhaustive()
    }
}
