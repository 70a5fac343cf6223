//! A stream's memory budget, and where it spills.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::estimate::max_threads;
use super::spill_store::{SpillStore, TempFiles};
use crate::spec::Options;

/// Counts bytes against a limit. An engine implements it to lend its own accounting.
pub trait MemoryPool: Send + Sync {
    /// Takes so many more bytes, unless they can't be had. A stream asks before it allocates.
    fn try_grow(&self, bytes: usize) -> bool;

    /// Gives back bytes that were taken.
    fn shrink(&self, bytes: usize);
}

struct FixedPool {
    free: AtomicUsize,
}

impl MemoryPool for FixedPool {
    fn try_grow(&self, bytes: usize) -> bool {
        self.free.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(bytes)).is_ok()
    }

    fn shrink(&self, bytes: usize) {
        self.free.fetch_add(bytes, Relaxed);
    }
}

/// The memory that a [`Stream`](crate::Stream) may hold and work in, and what it does past that.
///
/// Without spill, a stream that needs more gives an error of kind [`Limit`](crate::ErrorKind::Limit).
/// Streams that have clones of one budget share it.
///
/// ```
/// use arrow_array::record_batch;
/// use windrow::{Budget, Call, Function, InputOrder, Options, Over, Plan};
///
/// let batch = record_batch!(("x", Int64, [2, 1]))?;
/// let rank = Call::new(Function::Rank).over(Over::new().order_by("x"));
/// let plan = Plan::new(batch.schema(), &[rank], &Options::default())?;
///
/// let budget = Budget::new(200 << 20).with_spill_dir(std::env::temp_dir());
/// let mut stream = plan.stream(InputOrder::any())?.with_budget(budget);
/// stream.push(batch)?;
/// stream.finish()?;
/// assert_eq!(stream.next_batch()?.map(|batch| batch.num_rows()), Some(2));
/// # Ok::<(), arrow_schema::ArrowError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Budget {
    pub(crate) pool: Arc<dyn MemoryPool>,
    /// Known only of a fixed pool.
    pub(crate) limit: Option<usize>,
    pub(crate) store: Option<Arc<dyn SpillStore>>,
    pub(crate) keeps_order: bool,
}

impl Budget {
    /// A fixed number of bytes, without spill.
    pub fn new(bytes: usize) -> Self {
        Self { limit: Some(bytes), ..Self::from_pool(Arc::new(FixedPool { free: bytes.into() })) }
    }

    /// Whatever the pool gives, without spill.
    pub fn from_pool(pool: Arc<dyn MemoryPool>) -> Self {
        Self { pool, limit: None, store: None, keeps_order: true }
    }

    /// Spills to files in the system's temporary folder.
    pub fn with_spill(self) -> Self {
        self.with_spill_dir(std::env::temp_dir())
    }

    /// Spills to files in this folder. They have no names, so none is ever left behind.
    pub fn with_spill_dir(self, folder: impl Into<PathBuf>) -> Self {
        self.with_spill_store(Arc::new(TempFiles(folder.into())))
    }

    /// Spills to the store's files.
    pub fn with_spill_store(self, store: Arc<dyn SpillStore>) -> Self {
        Self { store: Some(store), ..self }
    }

    /// Lets rows that were spilled come out in any order, which can spare a sort.
    pub fn with_any_output_order(self) -> Self {
        Self { keeps_order: false, ..self }
    }

    /// The most threads that a stream uses under a fixed budget, since each needs scratch memory. An
    /// allocator keeps memory for each thread too, so a pool that is made for the stream should be no
    /// larger.
    pub fn max_threads(&self) -> usize {
        self.limit.map_or(usize::MAX, |limit| max_threads(limit, &Options::default()))
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Budget")
            .field("limit", &self.limit)
            .field("spills", &self.store.is_some())
            .finish_non_exhaustive()
    }
}
