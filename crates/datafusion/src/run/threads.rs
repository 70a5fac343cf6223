//! The threads that a session's nodes share, so that tokio's workers are never held.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};
use std::thread;

use datafusion::common::{exec_datafusion_err, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::config::WindrowConfig;

/// By session and size. A pool's threads end with the last stream that uses it.
static POOLS: Mutex<BTreeMap<(String, usize), Weak<ThreadPool>>> = Mutex::new(BTreeMap::new());

/// Finding that out reads files, and a recursive query starts a node for each iteration.
static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZeroUsize::get));

pub(super) struct Threads(Arc<ThreadPool>);

impl Threads {
    /// How many the session allows, and the machine can run.
    pub fn allowed(context: &TaskContext) -> usize {
        let config = context.session_config();
        let wanted = match WindrowConfig::of(config.options()).threads {
            0 => config.target_partitions(),
            threads => threads,
        };
        wanted.clamp(1, *CORES)
    }

    pub fn of_session(session: String, count: usize) -> Result<Self> {
        let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
        pools.retain(|_, pool| pool.strong_count() > 0);
        let slot = pools.entry((session, count)).or_default();
        if let Some(pool) = slot.upgrade() {
            return Ok(Self(pool));
        }
        let builder = ThreadPoolBuilder::new().thread_name(|index| format!("windrow-{index}"));
        let pool = builder.num_threads(count).build();
        let pool = pool.map_err(|error| exec_datafusion_err!("can't start threads: {error}"))?;
        let pool = Arc::new(pool);
        *slot = Arc::downgrade(&pool);
        Ok(Self(pool))
    }

    /// Runs `work` on one of the threads. A panic in it goes on from here.
    pub async fn run<R: Send + 'static>(
        &self,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> Result<R> {
        let (sender, outcome) = oneshot::channel();
        let runtime = Handle::try_current().ok();
        self.0.spawn(move || {
            // A user's scalar function may look for the runtime.
            let _entered = runtime.as_ref().map(Handle::enter);
            // Nobody listens after the stream is dropped.
            drop(sender.send(panic::catch_unwind(AssertUnwindSafe(work))));
        });
        let outcome = outcome.await.map_err(|_| internal_datafusion_err!("a job was lost"))?;
        Ok(outcome.unwrap_or_else(|payload| panic::resume_unwind(payload)))
    }
}
