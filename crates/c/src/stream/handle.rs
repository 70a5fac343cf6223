//! A stream's state between the host's calls.

use std::sync::Arc;
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_array::ffi::FFI_ArrowArray;
use arrow_schema::{Schema, SchemaRef};
use windrow::{Budget, Cancellation, Metrics};

use super::timed_call::{Call, Outcome, TimedCall};
use crate::arrow::import_batch;
use crate::budget::PoolFailure;
use crate::options::Threads;
use crate::projection::Projection;
use crate::status::{Failure, Result, Status, catch};

/// How soon a call that is resumed without a time limit notices a cancellation.
const CANCELLATION_DELAY: Duration = Duration::from_millis(10);

pub struct Stream {
    state: State,
    /// That of the batches that the host pushes.
    pub input: SchemaRef,
    pub output: SchemaRef,
    /// Present if some columns of those batches are neither read nor passed on.
    pub(super) projection: Option<Projection>,
    pub(super) is_results_only: bool,
    pub(super) keeps_order: bool,
    pub(super) pool_failure: PoolFailure,
    pub time_limit: Option<Duration>,
    /// What a `next` gave that ended in a resume, for the `next` after that.
    resumed_rows: Option<Option<RecordBatch>>,
    threads: Threads,
    cancellation: Option<Cancellation>,
    has_begun: bool,
}

enum State {
    Idle(Box<windrow::Stream>),
    Pending(TimedCall),
    /// That covers a batch that the library never saw.
    Failed(Failure),
}

fn is_pending() -> Failure {
    Failure::of_argument("a call on the stream is pending, and must be resumed first")
}

impl Stream {
    pub(super) fn new(
        stream: windrow::Stream,
        input: &SchemaRef,
        threads: &Threads,
        cancellation: Option<&Cancellation>,
    ) -> Self {
        Self {
            input: input.clone(),
            output: stream.schema(),
            state: State::Idle(Box::new(stream)),
            projection: None,
            is_results_only: false,
            keeps_order: true,
            pool_failure: PoolFailure::default(),
            time_limit: None,
            resumed_rows: None,
            threads: threads.clone(),
            cancellation: cancellation.cloned(),
            has_begun: false,
        }
    }

    pub(super) fn give_results_only(&mut self) {
        self.is_results_only = true;
        self.output = Arc::new(Schema::new(&self.output.fields()[self.input.fields().len()..]));
    }

    /// Changes a setting. A change that the library refuses fails the stream.
    pub(super) fn configure(
        &mut self,
        what: &str,
        change: impl FnOnce(windrow::Stream) -> windrow::Result<windrow::Stream>,
    ) -> Result<()> {
        if self.has_begun {
            return Err(Failure::of_argument(format!("{what} must be set before the first push")));
        }
        let changed = change(*self.take_idle()?).map_err(|error| self.fail(error.into()))?;
        self.state = State::Idle(Box::new(changed));
        Ok(())
    }

    pub(super) fn set_budget(&mut self, budget: Budget) -> Result<()> {
        let budget = if self.keeps_order { budget } else { budget.with_any_output_order() };
        self.configure("a memory limit", |stream| Ok(stream.with_budget(budget)))
    }

    /// # Safety
    ///
    /// The array's buffers hold values of the input's types.
    pub unsafe fn import(&self, batch: Option<FFI_ArrowArray>) -> Result<RecordBatch> {
        catch(|| match &self.projection {
            // SAFETY: the caller promises it.
            Some(projection) => unsafe { projection.import(batch) },
            // SAFETY: the caller promises it.
            None => unsafe { import_batch(batch, &self.input) },
        })
    }

    /// A batch that isn't taken fails the stream, since later results would lack its rows.
    pub fn push(&mut self, batch: Result<RecordBatch>) -> Result<()> {
        self.has_begun = true;
        match (&self.state, batch) {
            (State::Failed(failure), _) => Err(failure.clone()),
            (State::Pending(_), _) => Err(self.fail(is_pending())),
            (State::Idle(_), Err(failure)) => Err(self.fail(failure)),
            (State::Idle(_), Ok(batch)) => self.run(Call::Push(batch)).map(drop),
        }
    }

    pub fn finish(&mut self) -> Result<()> {
        self.run(Call::Finish).map(drop)
    }

    pub fn spill(&mut self) -> Result<()> {
        self.run(Call::Spill).map(drop)
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let batch = self.resumed_rows.take().map_or_else(|| self.run(Call::Next), Ok)?;
        let Some(batch) = batch else { return Ok(None) };
        if !self.is_results_only {
            return Ok(Some(batch));
        }
        Ok(Some(batch.project(&Vec::from_iter(self.input.fields().len()..batch.num_columns()))?))
    }

    pub fn resume(&mut self) -> Result<()> {
        let takes_rows = match &self.state {
            State::Pending(call) => call.takes_rows,
            State::Idle(_) => return Err(Failure::of_argument("no call on the stream is pending")),
            State::Failed(failure) => return Err(failure.clone()),
        };
        let rows = self.go_on()?;
        if takes_rows {
            self.resumed_rows = Some(rows);
        }
        Ok(())
    }

    pub fn metrics(&self) -> Result<Metrics> {
        match &self.state {
            State::Idle(stream) => Ok(stream.metrics()),
            State::Pending(call) => Ok(call.metrics),
            State::Failed(failure) => Err(failure.clone()),
        }
    }

    fn run(&mut self, call: Call) -> Result<Option<RecordBatch>> {
        // An answer of "no rows yet" is out of date after another call.
        self.resumed_rows.take_if(|rows| rows.is_none());
        let mut stream = self.take_idle()?;
        if self.time_limit.is_none() {
            let work = || call.run(&mut stream);
            let rows = catch(|| self.threads.run(self.cancellation.as_ref(), work));
            return self.end_call(Outcome { stream, rows });
        }
        let call = TimedCall::new(call, stream, &self.threads).map_err(|it| self.fail(it))?;
        self.state = State::Pending(call);
        self.go_on()
    }

    /// Gives the pending call its time.
    fn go_on(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if self.cancellation.as_ref().is_some_and(Cancellation::is_cancelled) {
                return Err(self.fail(Failure::new(Status::Cancelled, "the work was cancelled")));
            }
            let State::Pending(call) = &mut self.state else { return Ok(None) };
            match (call.resume(self.time_limit.unwrap_or(CANCELLATION_DELAY)), self.time_limit) {
                (Some(outcome), _) => return self.end_call(outcome),
                (None, Some(_)) => {
                    return Err(Failure::new(Status::Pending, "the call's time is up"));
                }
                (None, None) => {}
            }
        }
    }

    fn end_call(&mut self, outcome: Outcome) -> Result<Option<RecordBatch>> {
        self.state = State::Idle(outcome.stream);
        let rows = self.pool_failure.take().map_or(outcome.rows, |error| Err(error.into()));
        rows.map_err(|failure| self.fail(failure))
    }

    /// The caller must put another state in its place.
    fn take_idle(&mut self) -> Result<Box<windrow::Stream>> {
        let lost = Failure { status: Status::Internal, message: String::new() };
        let (state, failure) = match std::mem::replace(&mut self.state, State::Failed(lost)) {
            State::Idle(stream) => return Ok(stream),
            State::Pending(call) => (State::Pending(call), is_pending()),
            State::Failed(failure) => (State::Failed(failure.clone()), failure),
        };
        self.state = state;
        Err(failure)
    }

    /// Drops all that it holds, and has every later call fail in the same way.
    fn fail(&mut self, failure: Failure) -> Failure {
        self.state = State::Failed(failure.clone());
        self.resumed_rows = None;
        failure
    }
}
