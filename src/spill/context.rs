//! What all work on disk needs: the spill store, a byte allowance and the options.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_array::{ArrayRef, RecordBatch};

use crate::columns::batches::{self, Batches, cut_by_size};
use crate::columns::footprint::own_bytes_of_all;
use crate::memory::{
    MemoryContext, Reservation, SORT_BYTES_PER_ROW, Share, SpillFile, SpillStore,
    block_scratch_bytes, max_threads,
};
use crate::runtime::schedule::Schedule;
use crate::spec::{Error, Options, Result};

/// What one operator has spilled so far.
#[derive(Default)]
pub struct SpillCounters {
    pub files: AtomicU64,
    pub rows: AtomicU64,
    pub bytes: AtomicU64,
}

/// The least memory in which rows can be spilled.
pub fn min_spilling_bytes(options: &Options) -> usize {
    2 * block_scratch_bytes(usize::MAX, &Options { max_threads: 1, ..options.clone() })
}

#[derive(Clone)]
pub struct SpillContext {
    store: Arc<dyn SpillStore>,
    pub counters: Arc<SpillCounters>,
    /// The bytes that it may use. The caller has reserved them.
    pub allowance: usize,
    /// With no more threads than the allowance has room for.
    pub options: Options,
}

impl SpillContext {
    /// Reserves as much of `wanted` as the budget gives, less a share for other streams if it may have
    /// any. The budget must have a spill store.
    pub fn reserve(
        reservation: &mut Reservation,
        mut wanted: usize,
        counters: &Arc<SpillCounters>,
        options: &Options,
    ) -> Result<Self> {
        if reservation.memory().may_be_shared() {
            let free = reservation.resize_up_to(wanted);
            wanted = free - Share::OtherStreams.of(free);
        }
        let min_bytes = min_spilling_bytes(options);
        let granted = reservation.resize_up_to(wanted.max(min_bytes));
        if granted < min_bytes && !reservation.try_resize(min_bytes) {
            let error = reservation.refusal(min_bytes, "even spilling takes that much");
            // Half of a budget may be held for the group before, and a share for the order check.
            return Err(error.needing_budget(reservation.total_with(4 * min_bytes)));
        }
        let granted = reservation.bytes();
        let options = Options { max_threads: max_threads(granted, options), ..options.clone() };
        let allowance = granted - block_scratch_bytes(usize::MAX, &options);
        Ok(Self::new(reservation.memory(), counters, allowance, options))
    }

    /// The budget must have a spill store.
    pub fn new(
        memory: &MemoryContext,
        counters: &Arc<SpillCounters>,
        allowance: usize,
        options: Options,
    ) -> Self {
        let store = memory.budget().and_then(|budget| budget.store.clone());
        let store = store.expect("only a budget that can spill gets here");
        Self { store, counters: counters.clone(), allowance, options }
    }

    pub fn schedule(&self) -> Schedule {
        self.options.schedule()
    }

    pub fn share(&self, share: Share) -> usize {
        share.of(self.allowance)
    }

    /// The same with only a share of the allowance.
    pub fn limited_to(&self, share: Share) -> Self {
        Self { allowance: self.share(share), ..self.clone() }
    }

    pub fn create_file(&self) -> Result<Box<dyn SpillFile>> {
        let file =
            self.store.create().map_err(|error| Error::io("can't create a spill file", error))?;
        self.counters.files.fetch_add(1, Relaxed);
        Ok(file)
    }

    /// The rows of a batch, in slices that are small beside the allowance even with the work on them.
    pub fn slices_of(&self, batch: RecordBatch) -> Vec<RecordBatch> {
        let with_work = |columns: &[ArrayRef]| {
            let rows = columns.first().map_or(0, |column| column.len());
            own_bytes_of_all(columns) + SORT_BYTES_PER_ROW * rows
        };
        let slices = cut_by_size(batch, self.share(Share::InputSlice), &with_work);
        slices.into_iter().map(|(slice, _)| slice).collect()
    }

    pub fn in_slices(&self, source: Batches) -> Batches {
        let context = self.clone();
        batches::flat_map(source, move |batch| Ok(batches::from_vec(context.slices_of(batch))))
    }
}
