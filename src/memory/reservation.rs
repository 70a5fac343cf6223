//! What one stream has taken from its budget. Each holder gives its bytes back when it is dropped.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::ArrayRef;

use super::budget::Budget;
use super::shares::Share;
use crate::columns::footprint::BufferTracker;
use crate::spec::{Error, ErrorKind};

/// Results of a varying size are made in batches of at most this much.
const MAX_RESULT_BATCH_BYTES: usize = 256 << 20;
/// The same under a budget.
const MAX_BUDGETED_RESULT_BATCH_BYTES: usize = 32 << 20;
/// Shares of a pool whose size is unknown are taken of this.
const ASSUMED_POOL_BYTES: usize = 64 << 20;

/// The memory of one stream, which all of its operators share. Without a budget it only counts.
///
/// With nested windows each level has its own, with an equal part of the budget. An operator that
/// spills takes all that it can get, and would otherwise leave nothing for the next.
#[derive(Clone)]
pub struct MemoryContext(Arc<Shared>);

struct Shared {
    stream: Arc<StreamGrants>,
    /// Whether rows must come out in the order in which they went in.
    keeps_order: bool,
    usage: Mutex<UsedBytes>,
}

/// What all levels of a stream have taken together.
struct StreamGrants {
    budget: Option<Budget>,
    /// How many levels may be at work at once.
    parts: usize,
    granted: AtomicUsize,
    peak_granted: AtomicUsize,
    /// While set, it neither asks the pool nor gives anything back.
    is_frozen: AtomicBool,
}

#[derive(Default)]
struct UsedBytes {
    buffers: BufferTracker,
    /// The sum of all reservations.
    reserved: usize,
    /// What the pool has given. It follows the other two when a reservation changes.
    granted: usize,
}

impl UsedBytes {
    fn total(&self) -> usize {
        self.buffers.pinned().saturating_add(self.reserved)
    }
}

impl MemoryContext {
    #[cfg(test)]
    pub fn new(budget: Option<Budget>) -> Self {
        Self::for_levels(budget, 1, 1).remove(0)
    }

    /// One for each level of a plan, of which so many `parts` may be at work at once.
    pub fn for_levels(budget: Option<Budget>, levels: usize, parts: usize) -> Vec<Self> {
        let keeps_order = budget.as_ref().is_none_or(|budget| budget.keeps_order);
        let stream = Arc::new(StreamGrants {
            budget,
            parts,
            granted: 0.into(),
            peak_granted: 0.into(),
            is_frozen: false.into(),
        });
        let context = |level| {
            // A later level breaks its ties by the order of the input.
            let keeps_order = keeps_order || level + 1 < levels;
            Self(Arc::new(Shared { stream: stream.clone(), keeps_order, usage: Mutex::default() }))
        };
        (0..levels).map(context).collect()
    }

    pub fn budget(&self) -> Option<&Budget> {
        self.0.stream.budget.as_ref()
    }

    /// The size of its part of the budget, if there is one and that is known.
    pub fn limit(&self) -> Option<usize> {
        self.0.limit()
    }

    pub fn keeps_order(&self) -> bool {
        self.0.keeps_order
    }

    /// Turns the part that an error asks for into the whole budget.
    pub fn for_whole_budget(&self, error: Error) -> Error {
        match error.needed_budget() {
            Some(part) => error.needing_budget(part.saturating_mul(self.0.stream.parts)),
            None => error,
        }
    }

    /// Whether other streams may come to need a part of a fixed budget.
    pub fn may_be_shared(&self) -> bool {
        self.budget().is_some_and(|it| it.limit.is_some() && Arc::strong_count(&it.pool) > 1)
    }

    pub fn can_spill(&self) -> bool {
        self.budget().is_some_and(|budget| budget.store.is_some())
    }

    pub fn share(&self, share: Share) -> usize {
        share.of(self.limit().unwrap_or(ASSUMED_POOL_BYTES))
    }

    /// The size of the batches in which results of a varying size are made.
    pub fn result_batch_bytes(&self) -> usize {
        match self.budget() {
            None => MAX_RESULT_BATCH_BYTES,
            Some(_) => self.share(Share::ResultBatch).min(MAX_BUDGETED_RESULT_BATCH_BYTES),
        }
    }

    /// An empty reservation.
    pub fn reservation(&self) -> Reservation {
        Reservation { memory: self.clone(), bytes: 0 }
    }

    /// Counts the arrays' buffers for as long as the guard lives. They exist already, so this can't be
    /// refused: the next reservation must cover them too.
    pub fn track(&self, arrays: Vec<ArrayRef>) -> TrackedArrays {
        self.usage().buffers.add(&arrays);
        TrackedArrays { memory: self.clone(), arrays }
    }

    /// The bytes of the tracked arrays' own rows.
    pub fn tracked_bytes(&self) -> usize {
        self.usage().buffers.used()
    }

    /// The same with the rest of each buffer that they keep alive.
    pub fn pinned_bytes(&self) -> usize {
        self.usage().buffers.pinned()
    }

    /// What the whole stream has of its budget now.
    pub fn reserved_bytes(&self) -> usize {
        self.0.stream.granted.load(Relaxed)
    }

    /// Has the whole stream make do with what it has, or lets it use the pool again. A pool that asks for
    /// memory back may hold a lock meanwhile, and has none to give.
    pub fn set_frozen(&self, is_frozen: bool) {
        self.0.stream.is_frozen.store(is_frozen, Relaxed);
    }

    /// That of the whole stream.
    pub fn peak_reserved_bytes(&self) -> usize {
        self.0.stream.peak_granted.load(Relaxed)
    }

    /// Returns to the pool what arrays that are no longer tracked had.
    pub fn release_unused(&self) {
        let mut usage = self.usage();
        let needed = usage.total().min(usage.granted);
        self.0.try_set_granted(&mut usage, needed);
    }

    fn usage(&self) -> MutexGuard<'_, UsedBytes> {
        self.0.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Shared {
    fn limit(&self) -> Option<usize> {
        Some(self.stream.budget.as_ref()?.limit? / self.stream.parts)
    }

    fn try_set_granted(&self, usage: &mut UsedBytes, bytes: usize) -> bool {
        let StreamGrants { budget, granted, peak_granted, is_frozen, parts: _ } = &*self.stream;
        let Some(Budget { pool, .. }) = budget else { return true };
        if is_frozen.load(Relaxed) {
            return bytes <= usage.granted;
        }
        if bytes > usage.granted {
            let growth = bytes - usage.granted;
            if self.limit().is_some_and(|limit| bytes > limit) || !pool.try_grow(growth) {
                return false;
            }
            peak_granted.fetch_max(granted.fetch_add(growth, Relaxed) + growth, Relaxed);
        }
        if bytes < usage.granted {
            pool.shrink(usage.granted - bytes);
            granted.fetch_sub(usage.granted - bytes, Relaxed);
        }
        usage.granted = bytes;
        true
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let mut usage = self.usage.lock().unwrap_or_else(PoisonError::into_inner);
        self.try_set_granted(&mut usage, 0);
    }
}

/// Keeps some arrays alive and counted.
pub struct TrackedArrays {
    memory: MemoryContext,
    arrays: Vec<ArrayRef>,
}

impl Drop for TrackedArrays {
    fn drop(&mut self) {
        self.memory.usage().buffers.remove(&self.arrays);
    }
}

/// Bytes for work or for state, besides the tracked arrays.
pub struct Reservation {
    memory: MemoryContext,
    bytes: usize,
}

impl Reservation {
    pub fn memory(&self) -> &MemoryContext {
        &self.memory
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Says whether the budget has room for so many bytes, besides all else that the stream holds.
    /// If not, nothing changes.
    #[must_use]
    pub fn try_resize(&mut self, bytes: usize) -> bool {
        let mut usage = self.memory.usage();
        let total = (usage.total() - self.bytes).saturating_add(bytes);
        if !self.memory.0.try_set_granted(&mut usage, total) {
            return false;
        }
        usage.reserved = usage.reserved - self.bytes + bytes;
        self.bytes = bytes;
        true
    }

    /// Takes as much of `bytes` as it can get, and gives how much that is. A pool doesn't say what it
    /// has left, so this asks for less and less.
    pub fn resize_up_to(&mut self, mut bytes: usize) -> usize {
        while !self.try_resize(bytes) {
            if bytes == 0 {
                self.set_allocated(0);
                break;
            }
            bytes -= bytes.div_ceil(16);
        }
        self.bytes
    }

    /// Counts bytes that are allocated already. As with tracked arrays, the next reservation must
    /// cover any growth.
    pub fn set_allocated(&mut self, bytes: usize) {
        let mut usage = self.memory.usage();
        usage.reserved = usage.reserved - self.bytes + bytes;
        self.bytes = bytes;
    }

    /// The budget that the stream would need for this to be so many bytes.
    pub fn total_with(&self, bytes: usize) -> usize {
        (self.memory.usage().total() - self.bytes).saturating_add(bytes)
    }

    /// The error for a size that was refused.
    pub fn refusal(&self, bytes: usize, advice: &str) -> Error {
        let needed = self.total_with(bytes);
        let available = match self.memory.limit() {
            Some(limit) if self.memory.0.stream.parts > 1 => {
                format!(
                    "is left of the {limit} that each level of nested windows has of the budget"
                )
            }
            Some(limit) if needed > limit => format!("its budget of {limit}"),
            Some(limit) => format!("other streams leave of its budget of {limit}"),
            None => "its memory pool gives".to_owned(),
        };
        let cause =
            format!("the stream needs at least {needed} bytes, more than {available}; {advice}");
        Error::new(ErrorKind::Limit, cause)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.set_allocated(0);
        self.memory.release_unused();
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::Int64Array;

    use super::*;

    #[test]
    fn bytes_go_back_to_the_pool_when_their_holder_is_dropped() {
        let budget = Budget::new(10_000);
        let mut other_stream = MemoryContext::new(Some(budget.clone())).reservation();
        let memory = MemoryContext::new(Some(budget));
        let arrays = memory.track(vec![Arc::new(Int64Array::from(vec![0; 500]))]);
        let mut work = memory.reservation();
        assert!(!work.try_resize(6000), "the arrays take over 4,000 bytes");
        assert!(work.try_resize(5000));
        assert!(!other_stream.try_resize(5000));
        let error = other_stream.refusal(5000, "wait").to_string();
        assert!(error.contains("5000 bytes, more than other streams leave"), "{error}");

        drop(work);
        assert!(other_stream.try_resize(5000));
        assert!(!other_stream.try_resize(10_000));
        drop(arrays);
        drop(memory);
        assert!(other_stream.try_resize(10_000));
    }
}
