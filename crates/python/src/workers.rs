//! Runs work on other threads, while the caller waits without the GIL and watches for Ctrl-C.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use windrow::Cancellation;

use crate::allocator::Sweeper;
use crate::error::{Failure, Result};

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_IDLE_POOLS: usize = 4;

/// The threads of one process. Each call borrows a whole pool, so none waits for another's work.
struct Threads {
    process: u32,
    /// Each with the count that was asked for, and the last used last.
    idle: Vec<(usize, ThreadPool)>,
    sweeper: Sweeper,
}

/// Locked only with the GIL, so never during a fork.
static THREADS: Mutex<Option<Threads>> = Mutex::new(None);

fn with_threads<R>(_: Python, work: impl FnOnce(&mut Threads) -> R) -> R {
    let mut threads = THREADS.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    // A forked child has none of its parent's threads, and must not touch their locks.
    std::mem::forget(threads.take_if(|threads| threads.process != process));
    let start = || Threads { process, idle: Vec::new(), sweeper: Sweeper::start() };
    work(threads.get_or_insert_with(start))
}

/// Runs `work` in a pool of so many threads, or of one for each core if `count` is 0.
pub fn run<R: Send>(
    py: Python,
    count: usize,
    work: impl FnOnce() -> Result<R> + Send,
) -> Result<R> {
    let idle = with_threads(py, |threads| {
        let position = threads.idle.iter().rposition(|(size, _)| *size == count)?;
        Some(threads.idle.remove(position).1)
    });
    let pool = idle.map_or_else(|| start_pool(count), Ok)?;
    let outcome = py.detach(|| run_watched(&pool, work));
    with_threads(py, |threads| {
        if threads.idle.len() == MAX_IDLE_POOLS {
            threads.idle.remove(0);
        }
        threads.idle.push((count, pool));
        threads.sweeper.note_call();
    });
    outcome
}

fn start_pool(count: usize) -> Result<ThreadPool> {
    let builder = ThreadPoolBuilder::new().num_threads(count);
    let pool = builder.thread_name(|index| format!("windrow-{index}")).build();
    pool.map_err(|error| Failure::Internal(format!("can't start threads: {error}")))
}

fn run_watched<R: Send>(pool: &ThreadPool, work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
    let cancellation = &Cancellation::new();
    let (sender, outcome) = mpsc::channel();
    // The scope ends only when the work has, also after a signal.
    pool.in_place_scope(|scope| {
        scope.spawn(move |_| {
            let caught = panic::catch_unwind(AssertUnwindSafe(|| cancellation.watch(work)));
            drop(sender.send(caught.unwrap_or_else(|payload| Err(Failure::of_panic(&*payload)))));
        });
        loop {
            match outcome.recv_timeout(SIGNAL_INTERVAL) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => unreachable!("the work always answers"),
            }
            if let Some(Err(raised)) = Python::try_attach(|py| py.check_signals()) {
                cancellation.cancel();
                return Err(raised.into());
            }
        }
    })
}
