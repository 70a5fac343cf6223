//! Cooperative pausing and cancellation of a call, including its tasks on other threads.
//!
//! Long loops call [`checkpoint`]. Cancellation unwinds from there to [`interruptible`], which
//! wraps every entry point of the library. So kernels need no error path for it, and a half-written
//! buffer can't be mistaken for a result.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::LocalKey;

use crate::spec::{Error, ErrorKind, Result};

/// Loops whose steps take nanoseconds call [`checkpoint`] after this many.
pub const STEPS_BETWEEN_CHECKPOINTS: usize = 1 << 16;
const QUERIES_BETWEEN_CHECKPOINTS: usize = 1 << 9;

#[derive(Debug, Default)]
pub struct Signal {
    is_stopped: AtomicBool,
    is_paused: AtomicBool,
    /// Held while either flag changes, so that a thread that waits misses no change.
    lock: Mutex<()>,
    changed: Condvar,
}

impl Signal {
    pub fn stop(&self) {
        self.set(&self.is_stopped, true);
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(Relaxed)
    }

    pub fn set_paused(&self, is_paused: bool) {
        self.set(&self.is_paused, is_paused);
    }

    fn set(&self, flag: &AtomicBool, value: bool) {
        let _guard = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        flag.store(value, Relaxed);
        self.changed.notify_all();
    }

    pub fn wait_while_paused(&self) {
        if self.is_paused.load(Relaxed) {
            let guard = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
            drop(
                self.changed
                    .wait_while(guard, |()| self.is_paused.load(Relaxed) && !self.is_stopped()),
            );
        }
    }
}

/// A thread's subscription to a signal.
#[derive(Clone)]
pub struct Watch {
    signal: Arc<Signal>,
    /// A pool's threads never pause, since other work needs them.
    may_pause: bool,
}

thread_local! {
    /// What the caller has asked this thread to watch.
    static WATCHED: RefCell<Option<Watch>> = const { RefCell::new(None) };
    /// The signal that checkpoints test. Set only while an [`interruptible`] can catch the unwind.
    static ARMED: RefCell<Option<Watch>> = const { RefCell::new(None) };
}

/// The payload with which a stop unwinds.
struct Stopped;

fn with_watch<R>(
    key: &'static LocalKey<RefCell<Option<Watch>>>,
    watch: Option<Watch>,
    work: impl FnOnce() -> R,
) -> R {
    struct Restore(&'static LocalKey<RefCell<Option<Watch>>>, Option<Watch>);
    impl Drop for Restore {
        fn drop(&mut self) {
            self.0.set(self.1.take());
        }
    }
    let _restore = Restore(key, key.replace(watch));
    work()
}

/// Makes the library calls within `work` obey `signal`.
pub fn watching<R>(signal: &Arc<Signal>, work: impl FnOnce() -> R) -> R {
    with_watch(&WATCHED, Some(Watch { signal: signal.clone(), may_pause: true }), work)
}

/// Runs one of the library's calls, and turns a stop into an error.
pub fn interruptible<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    let watch = WATCHED.with_borrow(Clone::clone);
    let Some(signal) = watch.as_ref().map(|watch| watch.signal.clone()) else {
        return with_watch(&ARMED, None, work);
    };
    let cancelled = || Err(Error::new(ErrorKind::Cancelled, "the work was cancelled"));
    if signal.is_stopped() {
        return cancelled();
    }
    // A pool's thread runs other callers' jobs while it waits, and this signal isn't theirs.
    let armed = || with_watch(&WATCHED, None, || with_watch(&ARMED, watch, work));
    match panic::catch_unwind(AssertUnwindSafe(armed)) {
        Ok(result) => result,
        Err(payload) if payload.is::<Stopped>() => cancelled(),
        Err(payload) => panic::resume_unwind(payload),
    }
}

/// The watch to pass to pool threads that run tasks for this thread.
pub fn for_helpers() -> Option<Watch> {
    ARMED.with_borrow(|watch| Some(Watch { may_pause: false, ..watch.clone()? }))
}

/// Runs a task on behalf of the thread that `watch` came from.
pub fn helping<R>(watch: &Option<Watch>, work: impl FnOnce() -> R) -> R {
    with_watch(&ARMED, watch.clone(), work)
}

/// Blocks while the work is paused, and unwinds if it is cancelled.
pub fn checkpoint() {
    let is_stopped = |Watch { signal, may_pause }: &Watch| {
        if *may_pause {
            signal.wait_while_paused();
        }
        signal.is_stopped()
    };
    // With `panic = "abort"` unwinding would abort, so only the next call sees the cancellation.
    if ARMED.with_borrow(|watch| watch.as_ref().is_some_and(is_stopped)) && cfg!(panic = "unwind") {
        panic::resume_unwind(Box::new(Stopped));
    }
}

/// Iterates over a slice in chunks, with a checkpoint before each but the first.
#[inline(always)]
pub fn checkpointed_chunks<T>(values: &[T]) -> impl Iterator<Item = &[T]> {
    values.chunks(STEPS_BETWEEN_CHECKPOINTS).enumerate().map(|(index, chunk)| {
        if index > 0 {
            checkpoint();
        }
        chunk
    })
}

/// A checkpoint at every so many steps of a loop.
#[inline(always)]
pub fn checkpoint_at(step: usize) {
    if (step + 1).is_multiple_of(STEPS_BETWEEN_CHECKPOINTS) {
        checkpoint();
    }
}

/// The same for a loop whose steps are queries of a large structure, which take up to microseconds.
#[inline(always)]
pub fn checkpoint_at_query(query: usize) {
    if (query + 1).is_multiple_of(QUERIES_BETWEEN_CHECKPOINTS) {
        checkpoint();
    }
}
