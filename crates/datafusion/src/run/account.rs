//! One partition's bytes in DataFusion's memory pool.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::error::DataFusionError;
use datafusion::execution::memory_pool::{MemoryLimit, MemoryPool, MemoryReservation};
use datafusion::physical_plan::metrics::Gauge;

pub(crate) struct Account {
    pool: Arc<dyn MemoryPool>,
    name: String,
    terms: Terms,
    peak: Gauge,
    balance: Mutex<Balance>,
}

pub(super) struct Terms {
    /// The bytes that it may hold even if the pool has none left.
    pub least: usize,
    /// If it can make room by spilling or flushing: how many partitions of its node share the pool.
    pub shares: Option<usize>,
}

struct Balance {
    /// Absent once the stream is dropped.
    reservation: Option<MemoryReservation>,
    /// What it holds besides the reservation.
    overdraft: usize,
    last_refusal: Option<DataFusionError>,
}

impl Balance {
    fn held(&self) -> usize {
        self.overdraft + self.reservation.as_ref().map_or(0, MemoryReservation::size)
    }
}

/// The pool's size, if it says that it has one.
pub(super) fn limit_of(pool: &dyn MemoryPool) -> Option<usize> {
    match pool.memory_limit() {
        MemoryLimit::Finite(bytes) => Some(bytes),
        MemoryLimit::Infinite | MemoryLimit::Unknown => None,
    }
}

impl Account {
    pub(super) fn new(
        pool: Arc<dyn MemoryPool>,
        reservation: MemoryReservation,
        terms: Terms,
        peak: Gauge,
    ) -> Self {
        let name = reservation.consumer().name().to_owned();
        let balance = Balance { reservation: Some(reservation), overdraft: 0, last_refusal: None };
        Self { pool, name, terms, peak, balance: Mutex::new(balance) }
    }

    pub fn is_unlimited(&self) -> bool {
        matches!(self.pool.memory_limit(), MemoryLimit::Infinite)
    }

    /// Changes one stream's part of what it holds, and gives that part as it then is.
    pub fn resize_part(&self, from: usize, to: usize) -> usize {
        windrow::MemoryPool::shrink(self, from.saturating_sub(to));
        if to <= from || windrow::MemoryPool::try_grow(self, to - from) { to } else { from }
    }

    /// Gives everything back at once, without waiting for work that is being cancelled.
    pub fn close(&self) {
        self.balance().reservation = None;
    }

    /// Adds the consumer's name to a cause, and what the pool last said.
    pub fn explain(&self, cause: &str) -> String {
        match self.balance().last_refusal.take() {
            Some(refusal) => format!("{}: {cause}. {}", self.name, refusal.message()),
            None => format!("{}: {cause}", self.name),
        }
    }

    fn balance(&self) -> MutexGuard<'_, Balance> {
        self.balance.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A greedy pool would give one partition everything, and then fail an operator that can't
    /// spill. So once the pool is half full, a partition takes no more than its share of a half,
    /// and it always leaves the last eighth.
    fn leaves_room(&self, held: usize, more: usize) -> bool {
        let (Some(limit), Some(shares)) = (limit_of(self.pool.as_ref()), self.terms.shares) else {
            return true;
        };
        let total = self.pool.reserved().saturating_add(more);
        let is_fair = held.saturating_add(more) <= limit / 2 / shares;
        total <= limit / 2 || (is_fair && total <= limit / 8 * 7)
    }
}

impl windrow::MemoryPool for Account {
    fn try_grow(&self, bytes: usize) -> bool {
        let mut balance = self.balance();
        let held = balance.held();
        let Some(reservation) = &balance.reservation else { return false };
        // No pool has more, and some would overflow in adding it.
        if bytes > isize::MAX.unsigned_abs() {
            return false;
        }
        let wanted = balance.overdraft + bytes;
        match self.leaves_room(reservation.size(), wanted).then(|| reservation.try_grow(wanted)) {
            Some(Ok(())) => balance.overdraft = 0,
            _ if held + bytes <= self.terms.least => balance.overdraft = wanted,
            refusal => {
                balance.last_refusal = refusal.and_then(Result::err);
                return false;
            }
        }
        self.peak.set_max(held + bytes);
        true
    }

    fn shrink(&self, bytes: usize) {
        let mut balance = self.balance();
        let repaid = bytes.min(balance.overdraft);
        balance.overdraft -= repaid;
        if let Some(reservation) = &balance.reservation {
            reservation.shrink(bytes - repaid);
        }
    }
}
