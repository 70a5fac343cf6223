//! Runs work without the GIL. Long work goes to other threads, while the caller watches for Ctrl-C.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use windrow::Cancellation;

use crate::allocator::Sweeper;
use crate::error::{Failure, Result, catching_panics};

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_IDLE_POOLS: usize = 4;
/// The slowest functions take about a tenth of a second for so many values, so Ctrl-C can wait.
const MAX_ITEMS_ON_CALLER: usize = 1 << 18;
/// One pass over so many values takes no longer than the slowest functions do for one.
const ONE_PASS_ITEMS_PER_ITEM: usize = 1 << 8;
/// So many values are the library's shortest task, and gain nothing from a second thread.
pub const MAX_SERIAL_ITEMS: usize = 1 << 13;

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

/// Where work runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// On the calling thread, which spares two hand-offs of tens of microseconds. The library may
    /// share the work with rayon's global pool.
    Caller,
    Pool,
}

impl Place {
    /// For work on so many values. `threads` is as in [`Self::run`].
    pub fn of(threads: usize, items: usize) -> Self {
        let most = if threads == 0 { MAX_ITEMS_ON_CALLER } else { MAX_SERIAL_ITEMS };
        if items <= most { Self::Caller } else { Self::Pool }
    }

    /// The same for work that takes about a nanosecond a value.
    pub fn for_one_pass(threads: usize, items: usize) -> Self {
        Self::of(threads, if threads == 0 { items / ONE_PASS_ITEMS_PER_ITEM } else { items })
    }

    /// A pool has so many threads, or one for each core if `threads` is 0.
    pub fn run<R: Send>(
        self,
        py: Python,
        threads: usize,
        work: impl FnOnce() -> Result<R> + Send,
    ) -> Result<R> {
        let outcome = match self {
            Self::Caller => py.detach(|| catching_panics(work)),
            Self::Pool => run_in_pool(py, threads, work),
        };
        with_threads(py, |threads| threads.sweeper.note_call());
        outcome
    }
}

/// Runs work on so many values, in the place that suits that number.
pub fn run<R: Send>(
    py: Python,
    threads: usize,
    items: usize,
    work: impl FnOnce() -> Result<R> + Send,
) -> Result<R> {
    Place::of(threads, items).run(py, threads, work)
}

/// In parallel only within a pool, since rayon's global one has no threads in a forked child.
pub fn for_each_part<T: Send>(parts: Vec<T>, work: impl Fn(T) + Send + Sync) {
    match rayon::current_thread_index() {
        Some(_) => parts.into_par_iter().for_each(work),
        None => parts.into_iter().for_each(work),
    }
}

fn run_in_pool<R: Send>(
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
            drop(sender.send(catching_panics(|| cancellation.watch(work))));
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
