//! Cancellation and time slicing of long calls.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::interrupt::{Signal, watching};
use crate::spec::{Error, Result};

/// Stops calls from another thread. Clones share their state.
///
/// A cancelled call returns an error of kind [`Cancelled`](crate::ErrorKind::Cancelled), never a
/// partial result. A stream then returns that error from then on. In a program built with
/// `panic = "abort"`, a call that has started runs to completion.
///
/// ```
/// use arrow_array::record_batch;
/// use windrow::{Call, Cancellation, ErrorKind, Function, Options, Over, Plan};
///
/// let batch = record_batch!(("x", Int64, [2, 1]))?;
/// let rank = Call::new(Function::Rank).over(Over::new().order_by("x"));
/// let plan = Plan::new(batch.schema(), &[rank], &Options::default())?;
///
/// let cancellation = Cancellation::new();
/// assert!(cancellation.watch(|| plan.evaluate(&batch)).is_ok());
/// cancellation.cancel();
/// let stopped = cancellation.watch(|| plan.evaluate(&batch));
/// assert_eq!(stopped.unwrap_err().kind(), ErrorKind::Cancelled);
/// # Ok::<(), arrow_schema::ArrowError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<Signal>);

impl Cancellation {
    /// Creates a handle that hasn't been cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs `work`. Every call to windrow that it makes on this thread can be cancelled.
    pub fn watch<R>(&self, work: impl FnOnce() -> R) -> R {
        watching(&self.0, work)
    }

    /// Stops the calls that are being watched, and all later ones.
    pub fn cancel(&self) {
        self.0.stop();
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_stopped()
    }
}

/// Runs long calls in time slices, for a caller that must not block for long.
///
/// The work keeps its stack on a thread of its own, which runs only during a step. So with
/// [`Options::parallel`](crate::Options::parallel) off, it uses just the core that the caller waits
/// on. Dropping it cancels the work, without waiting for it.
///
/// ```
/// use std::time::Duration;
/// use arrow_array::record_batch;
/// use windrow::{Call, Function, Options, Over, Plan, Steps};
///
/// let batch = record_batch!(("x", Int64, [2, 1]))?;
/// let rank = Call::new(Function::Rank).over(Over::new().order_by("x"));
/// let plan = Plan::new(batch.schema(), &[rank], &Options::default())?;
///
/// let mut steps = Steps::new(move || plan.evaluate(&batch))?;
/// let columns = loop {
///     if let Some(columns) = steps.step(Duration::from_millis(5)) {
///         break columns?;
///     }
///     // An async caller yields here.
/// };
/// assert_eq!(columns[0].len(), 2);
/// # Ok::<(), arrow_schema::ArrowError>(())
/// ```
#[derive(Debug)]
pub struct Steps<T> {
    signal: Arc<Signal>,
    outcome: Receiver<T>,
    thread: Option<JoinHandle<()>>,
}

impl<T: Send + 'static> Steps<T> {
    /// Prepares `work`, which doesn't start until the first step. Fails if no thread can be
    /// spawned.
    pub fn new(work: impl FnOnce() -> T + Send + 'static) -> Result<Self> {
        let signal = Arc::new(Signal::default());
        signal.set_paused(true);
        let (sender, outcome) = mpsc::channel();
        let watched = signal.clone();
        let thread = thread::Builder::new().name("windrow-steps".to_owned()).spawn(move || {
            watched.wait_while_paused();
            // The send fails if the `Steps` was dropped, which is fine.
            drop(sender.send(watching(&watched, work)));
        });
        let thread = thread.map_err(|error| Error::io("can't start a thread", error))?;
        Ok(Self { signal, outcome, thread: Some(thread) })
    }

    /// Runs the work for at most `most`. Returns its result once, when it has finished. A panic in
    /// the work is resumed on the calling thread.
    pub fn step(&mut self, most: Duration) -> Option<T> {
        self.signal.set_paused(false);
        let outcome = self.outcome.recv_timeout(most);
        self.signal.set_paused(true);
        if matches!(outcome, Err(RecvTimeoutError::Disconnected))
            && let Some(Err(payload)) = self.thread.take().map(JoinHandle::join)
        {
            std::panic::resume_unwind(payload);
        }
        outcome.ok()
    }

    /// Cancels the work, and waits until it has dropped all that it holds.
    pub fn cancel(mut self) {
        self.signal.stop();
        // Nobody wants the outcome, so a panic in the work isn't resumed.
        drop(self.thread.take().map(JoinHandle::join));
    }
}

impl<T> Drop for Steps<T> {
    fn drop(&mut self) {
        self.signal.stop();
    }
}
