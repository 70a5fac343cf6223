//! `windrow_options`.

use std::ffi::c_char;
use std::process;
use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};
use windrow::{Call, Cancellation};

use crate::aggregate::{HostAggregate, RawAggregate};
use crate::arguments::{Out, new_handle, required, text};
use crate::status::{Failure, Result, Status, report};

const MAX_THREADS: usize = 1024;

#[derive(Clone, Default)]
pub struct Options {
    pub rules: windrow::Options,
    pub threads: Threads,
    /// A call without arguments to each of the host's.
    pub aggregates: Vec<Call>,
}

/// A pool of their own, if they have one.
#[derive(Clone, Default)]
pub struct Threads(Option<Arc<Pool>>);

/// A forked child inherits a pool without its threads, and must neither wait for them nor take
/// their locks.
struct Pool {
    threads: Option<ThreadPool>,
    process: u32,
}

impl Pool {
    fn start(count: usize) -> Result<Self> {
        let builder = ThreadPoolBuilder::new().num_threads(count);
        let threads = builder.thread_name(|index| format!("windrow-{index}")).build();
        let threads = threads
            .map_err(|error| Failure::new(Status::Io, format!("can't start threads: {error}")))?;
        Ok(Self { threads: Some(threads), process: process::id() })
    }

    fn live_threads(&self) -> Option<&ThreadPool> {
        self.threads.as_ref().filter(|_| self.process == process::id())
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if self.live_threads().is_none() {
            std::mem::forget(self.threads.take());
        }
    }
}

impl Threads {
    /// Whether work leaves the calling thread for a pool.
    pub fn has_pool(&self) -> bool {
        self.0.as_deref().and_then(Pool::live_threads).is_some()
    }

    pub fn run<R: Send>(
        &self,
        cancellation: Option<&Cancellation>,
        work: impl FnOnce() -> windrow::Result<R> + Send,
    ) -> Result<R> {
        let watched = || match cancellation {
            Some(cancellation) => cancellation.watch(work),
            None => work(),
        };
        Ok(match self.0.as_deref().and_then(Pool::live_threads) {
            Some(pool) => pool.install(watched),
            None => watched(),
        }?)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_options_new(
    dialect: *const c_char,
    out: Out<Option<Box<Options>>>,
) -> Status {
    new_handle(out, || {
        // SAFETY: the header asks for a C string.
        let dialect = unsafe { text(dialect, "dialect") }?.parse().map_err(Failure::of_argument)?;
        Ok(Options { rules: windrow::Options::new(dialect), ..Options::default() })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_options_from_json(
    json: *const c_char,
    out: Out<Option<Box<Options>>>,
) -> Status {
    new_handle(out, || {
        // SAFETY: the header asks for a C string.
        let rules = serde_json::from_str(unsafe { text(json, "json") }?);
        Ok(Options { rules: rules.map_err(Failure::of_argument)?, ..Options::default() })
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_options_set_threads(options: Option<&mut Options>, threads: usize) -> Status {
    report(|| {
        let options = required(options, "options")?;
        let pool = match threads {
            0 | 1 => None,
            2..=MAX_THREADS => Some(Arc::new(Pool::start(threads)?)),
            _ => return Err(Failure::of_argument(format!("at most {MAX_THREADS} threads"))),
        };
        options.threads = Threads(pool);
        options.rules.parallel = threads != 1;
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_options_add_aggregate(
    options: Option<&mut Options>,
    aggregate: Option<&RawAggregate>,
) -> Status {
    report(|| {
        // SAFETY: the header asks for such an aggregate.
        let aggregate = unsafe { HostAggregate::new(required(aggregate, "aggregate")?) }?;
        required(options, "options")?.aggregates.push(Call::aggregate(aggregate));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_options_free(_: Option<Box<Options>>) {}
