//! The public face of a state for each key.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;

use super::level::Event;
use super::state::State;
use super::watermark::TimeKey;
use crate::functions::keyed::{
    keeps_history, looks_ahead, needs_partition_end, waits_only_for_time,
};
use crate::memory::{Budget, MemoryContext, Reservation};
use crate::plan::Plan;
use crate::spec::{OrderKey, Result};

/// For each row of a batch while it is evaluated: its key's id and its place.
const WORK_BYTES_PER_ROW: usize = 16;
/// The same for each window: its result, and a copy of its arguments or of its state.
const WORK_BYTES_PER_RESULT: usize = 32;

/// Windows over rows that keep coming, with their keys interleaved.
///
/// It keeps a state for each key, and gives each row the results that one table of all rows so far would
/// give it. Batches have the input's columns, and then one for each window. If no window
/// [looks ahead](Self::looks_ahead), a batch comes out at once, in its own order. Otherwise a row comes out
/// when no later row can change its results.
///
/// A batch may be in any order, but no row may be earlier than its key's last row of an earlier batch.
/// Such a late row is an error of kind [`Unsorted`](crate::ErrorKind::Unsorted). After any error, the state
/// is as it was before the call.
///
/// ```
/// use arrow_array::{cast::AsArray, record_batch, types::Int64Type};
/// use windrow::{Bound, Call, Frame, Function, Options, Over, Plan};
///
/// let monday = record_batch!(("shop", Utf8, ["a", "b"]), ("day", Int32, [1, 1]), ("sales", Int64, [1, 20]))?;
/// let tuesday = record_batch!(("shop", Utf8, ["b"]), ("day", Int32, [2]), ("sales", Int64, [300]))?;
/// let so_far = Frame::rows(Bound::UnboundedPreceding, Bound::CurrentRow);
/// let over = Over::new().partition_by("shop").order_by("day").frame(so_far);
/// let plan = Plan::new(monday.schema(), &[Call::new(Function::Sum).arg("sales").over(over)], &Options::default())?;
///
/// let mut live = plan.live()?;
/// live.update(&monday)?;
/// let saved = live.save()?;
///
/// let mut later = plan.live()?;
/// later.restore(&saved)?;
/// assert_eq!(later.update(&tuesday)?.column(3).as_primitive::<Int64Type>().values(), &[320]);
/// # Ok::<(), arrow_schema::ArrowError>(())
/// ```
pub struct Live(Mutex<Budgeted>);

/// The lock lets calls that change the state and then undo that take `&self`.
struct Budgeted {
    state: State,
    reservation: Option<Reservation>,
    /// What the committed state takes, while there is a reservation.
    bytes: usize,
}

impl Plan {
    /// A state for rows that keep coming. A window that needs its partition's last row is refused.
    pub fn live(&self) -> Result<Live> {
        Live::new(self, false)
    }

    /// Whether an [interleaved](crate::InputOrder::interleaved) stream that is sorted by the windows' order
    /// keys holds little more than their frames. It doesn't if a row may wait for the next row of its key,
    /// which holds up all later rows, or if a window keeps its keys' whole history.
    pub fn streams_in_time_order(&self) -> bool {
        let has_time = TimeKey::of(self).is_ok();
        self.levels.iter().flat_map(|level| &level.stages.windows).all(|window| {
            let is_released =
                !looks_ahead(window, self.options()) || (has_time && waits_only_for_time(window));
            is_released && !needs_partition_end(window) && !keeps_history(window)
        })
    }
}

impl Live {
    /// With `keeps_order`, a finished row waits for all that came before it.
    pub(crate) fn new(plan: &Plan, keeps_order: bool) -> Result<Self> {
        let state = State::new(plan, keeps_order)?;
        Ok(Self(Mutex::new(Budgeted { state, reservation: None, bytes: 0 })))
    }

    /// Refuses a batch with which the state and the work on it would pass a budget. It never spills.
    #[must_use]
    pub fn with_budget(self, budget: Budget) -> Self {
        self.with_memory(&MemoryContext::for_levels(Some(budget), 1, 1)[0])
    }

    pub(crate) fn with_memory(self, memory: &MemoryContext) -> Self {
        let mut budgeted = self.lock();
        budgeted.reservation = Some(memory.reservation());
        budgeted.bytes = budgeted.state.bytes();
        drop(budgeted);
        self
    }

    /// The output's schema: the input's fields, then one for each window.
    pub fn schema(&self) -> SchemaRef {
        self.lock().state.schema.clone()
    }

    /// Whether a row's results may depend on later rows, so that it may have to wait for them.
    pub fn looks_ahead(&self) -> bool {
        self.lock().state.levels.iter().any(|level| level.waiting.is_some())
    }

    /// Takes the next rows, and gives those that are now final, in the order in which they came.
    pub fn update(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        self.lock().run(true, batch.num_rows(), |state, room| state.step(batch, Event::Rows, room))
    }

    /// What [`update`](Self::update) would give. It keeps nothing.
    pub fn peek(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        self.lock().run(false, batch.num_rows(), |state, room| state.step(batch, Event::Rows, room))
    }

    /// Promises that no later row is earlier than `time`, which is one value of the windows' first order
    /// key. It gives the rows that this makes final, and frees the keys that no later frame can reach.
    ///
    /// It looks at every key, so call it for a batch or more, and not for each row.
    pub fn advance(&mut self, time: &ArrayRef) -> Result<RecordBatch> {
        self.lock().run(true, 0, |state, room| {
            let watermark = state.time_key.clone()?.convert(time, state.plan.options())?;
            state.progress.advance(watermark);
            state.step(&no_rows(state), Event::Advance, room)
        })
    }

    /// For input that is sorted by `key`: advances to a value of it, if that is the windows' time.
    pub(crate) fn advance_along(
        &mut self,
        key: &OrderKey,
        value: &ArrayRef,
    ) -> Result<Option<RecordBatch>> {
        let is_time = {
            let state = &self.lock().state;
            let time_key = state.time_key.as_ref().ok().filter(|it| it.is(key, 0));
            // Neither a null nor NaN is a time.
            time_key.is_some_and(|it| it.convert(value, state.plan.options()).is_ok())
        };
        is_time.then(|| self.advance(value)).transpose()
    }

    /// Ends the input, gives the rows that still wait, and frees all keys.
    pub fn finish(&mut self) -> Result<RecordBatch> {
        self.lock().run(true, 0, |state, room| state.step(&no_rows(state), Event::End, room))
    }

    /// The state as bytes, with its plan's description and a checksum. They are the same on every CPU, and
    /// later releases read them. A user's [`Aggregate`](crate::Aggregate) must be able to save its states.
    pub fn save(&self) -> Result<Vec<u8>> {
        self.lock().state.transaction(false, State::save)
    }

    /// Replaces the state by a saved one. Later results are the same bits as if it had never been saved.
    /// Bytes that are damaged, of another plan or of a later format are refused.
    pub fn restore(&mut self, saved: &[u8]) -> Result<()> {
        self.lock().replace(|state| state.restored(saved))
    }

    /// The distinct values of the input columns that are partition keys of every window, decoded.
    pub fn keys(&self) -> Result<RecordBatch> {
        self.lock().state.transaction(false, |state| state.keys())
    }

    /// Splits the state: as [`save`](Self::save), but with only some of its [`keys`](Self::keys).
    /// `is_kept` has a flag for each of those.
    pub fn save_keys(&self, is_kept: &[bool]) -> Result<Vec<u8>> {
        self.lock().state.transaction(false, |state| state.save_keys(is_kept))
    }

    /// Adds the keys of a saved state, none of which it may have. Its time is then the later of the two.
    pub fn merge(&mut self, saved: &[u8]) -> Result<()> {
        self.lock().replace(|state| state.merged(saved))
    }

    /// An estimate of the memory that the state takes.
    pub fn retained_bytes(&self) -> usize {
        self.lock().state.bytes()
    }

    /// The rows that went in and have yet to come out.
    pub fn waiting_rows(&self) -> usize {
        self.lock()
            .state
            .levels
            .iter()
            .filter_map(|level| level.waiting.as_ref())
            .map(|it| it.len())
            .sum()
    }

    /// A panic has rolled the state back by the time that it poisons the lock.
    fn lock(&self) -> MutexGuard<'_, Budgeted> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn no_rows(state: &State) -> RecordBatch {
    RecordBatch::new_empty(state.plan.input_schema().clone())
}

impl Budgeted {
    /// Runs one transaction on so many rows. `work` gets the most bytes that a result may take.
    fn run(
        &mut self,
        keeps: bool,
        rows: usize,
        work: impl FnOnce(&mut State, usize) -> Result<RecordBatch>,
    ) -> Result<RecordBatch> {
        let Some(reservation) = &mut self.reservation else {
            return self.state.transaction(keeps, |state| work(state, usize::MAX));
        };
        let mut bytes = self.bytes;
        let outcome = self.state.transaction(keeps, |state| {
            // A call without rows only lets memory go, and must never be refused that.
            if rows == 0 {
                return work(state, usize::MAX);
            }
            let windows = state.plan.levels.iter().map(|level| level.stages.windows.len());
            let row_bytes = WORK_BYTES_PER_ROW + WORK_BYTES_PER_RESULT * windows.sum::<usize>();
            reserve(reservation, bytes.saturating_add(row_bytes.saturating_mul(rows)))?;
            let output = work(state, reservation.memory().limit().unwrap_or(usize::MAX))?;
            bytes = state.bytes();
            reserve(reservation, bytes)?;
            Ok(output)
        });
        if keeps && outcome.is_ok() {
            // A commit drops the rows that no key needs any more, and advancing time drops keys.
            let may_have_shrunk = rows == 0 || self.state.keeps_rows();
            self.bytes = if may_have_shrunk { self.state.bytes() } else { bytes };
        }
        reservation.set_allocated(self.bytes);
        reservation.memory().release_unused();
        outcome
    }

    fn replace(&mut self, make: impl FnOnce(&mut State) -> Result<State>) -> Result<()> {
        let mut state = make(&mut self.state)?;
        let bytes = state.bytes();
        self.reservation.iter_mut().try_for_each(|reservation| reserve(reservation, bytes))?;
        self.state = state;
        self.bytes = bytes;
        Ok(())
    }
}

fn reserve(reservation: &mut Reservation, bytes: usize) -> Result<()> {
    if reservation.try_resize(bytes) {
        return Ok(());
    }
    Err(reservation.refusal(bytes, "send smaller batches, advance the time, or allow more memory"))
}

impl fmt::Debug for Live {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Live").field("plan", &self.lock().state.plan).finish_non_exhaustive()
    }
}
