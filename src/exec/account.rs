//! What a stream holds, and what it has reserved for that and for its work.

use arrow_array::RecordBatch;

use super::budget::Budget;
use crate::columns::footprint::Ledger;
use crate::spec::{Error, ErrorKind, Options, Result};
use crate::spill::External;

/// What each thread's scratch takes at most, for each row of a block.
const SCRATCH_BYTES_PER_BLOCK_ROW: usize = 512;
/// Results of a varying size are made in pieces of at most this much.
const PIECE_BYTES: usize = 256 << 20;
/// The same under a budget, of which a piece is also at most a sixteenth.
const BUDGETED_PIECE_BYTES: usize = 32 << 20;
/// What a pool of unknown size is taken to have, for the size of pieces.
const LENT_POOL_BYTES: usize = 64 << 20;

pub struct Account {
    pub ledger: Ledger,
    pub budget: Option<Budget>,
    /// Held for spilled rows on their way out.
    pub replaying: usize,
    /// Held by the checks of the input's order.
    pub checking: usize,
    reserved: usize,
    options: Options,
}

impl Account {
    pub fn new(options: &Options) -> Self {
        Self {
            ledger: Ledger::default(),
            budget: None,
            replaying: 0,
            checking: 0,
            reserved: 0,
            options: options.clone(),
        }
    }

    pub fn set_budget(&mut self, budget: Budget) {
        self.resize(0);
        self.budget = Some(budget);
    }

    pub fn piece_bytes(&self) -> usize {
        match &self.budget {
            None => PIECE_BYTES,
            Some(budget) => {
                (budget.limit.unwrap_or(LENT_POOL_BYTES) / 16).min(BUDGETED_PIECE_BYTES)
            }
        }
    }

    /// The threads' scratch for work on so many rows.
    pub fn scratch_bytes(&self, rows: usize) -> usize {
        let schedule = self.options.schedule();
        SCRATCH_BYTES_PER_BLOCK_ROW * rows.min(schedule.block) * schedule.threads(rows)
    }

    fn held(&self) -> usize {
        self.ledger.pinned() + self.replaying + self.checking
    }

    /// Reserves what is held and `more`, and gives back the rest. If it can't, nothing changes.
    pub fn reserve(&mut self, more: usize) -> bool {
        self.resize(self.held().saturating_add(more))
    }

    /// Reserves as much as it can of what is held and `more`, and gives how much more that is.
    pub fn reserve_up_to(&mut self, mut more: usize) -> usize {
        while !self.reserve(more) && more > 0 {
            more -= more.div_ceil(16);
        }
        more
    }

    fn resize(&mut self, bytes: usize) -> bool {
        let Some(Budget { pool, .. }) = &self.budget else { return true };
        if bytes > self.reserved && !pool.try_grow(bytes - self.reserved) {
            return false;
        }
        if bytes < self.reserved {
            pool.shrink(self.reserved - bytes);
        }
        self.reserved = bytes;
        true
    }

    /// The error for work that needs `more` bytes besides those that are held.
    pub fn exceeded(&self, more: usize, advice: &str) -> Error {
        let needed = self.held().saturating_add(more);
        let limit = self.budget.as_ref().and_then(|budget| budget.limit);
        let limit = limit
            .map_or("its memory pool gives".to_owned(), |limit| format!("its budget of {limit}"));
        let untaken = self.ledger.used().saturating_sub(self.ledger.waiting()) + self.replaying;
        let advice = if 2 * untaken > needed {
            "take the finished batches before pushing more"
        } else {
            advice
        };
        Error::new(
            ErrorKind::Limit,
            format!("the stream needs {needed} bytes, more than {limit}; {advice}"),
        )
    }

    pub fn spills(&self) -> bool {
        self.budget.as_ref().is_some_and(|budget| budget.store.is_some())
    }

    /// Reserves as much as it can of `wanted` bytes for work on disk. The budget must spill.
    pub fn external(&mut self, wanted: usize) -> Result<External> {
        let store = self.budget.as_ref().and_then(|budget| budget.store.clone()).expect("a store");
        let scratch = self.scratch_bytes(usize::MAX);
        let least = scratch.saturating_mul(2);
        let memory = self.reserve_up_to(wanted.max(least));
        if memory < least {
            return Err(self.exceeded(least, "even spilling takes that much"));
        }
        Ok(External { store, memory: memory - scratch, options: self.options.clone() })
    }

    /// Forgets all that was held.
    pub fn clear(&mut self) {
        self.ledger = Ledger::default();
        self.replaying = 0;
        self.checking = 0;
        self.resize(0);
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.resize(0);
    }
}

/// The first `rows` of a batch and, unless those are all, the rest.
pub fn split(batch: RecordBatch, rows: usize) -> (RecordBatch, Option<RecordBatch>) {
    match batch.num_rows().saturating_sub(rows) {
        0 => (batch, None),
        rest => (batch.slice(0, rows), Some(batch.slice(rows, rest))),
    }
}
