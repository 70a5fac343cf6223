//! Passes partition ids and permutations from one level of nested windows to the next.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::arrangement::Arranged;
use crate::keys::ids::Ids;

/// What a permutation may hold: three vectors of row numbers, a spare buffer, and the boundaries.
const ORDER_BYTES_PER_ROW: usize = 3 * size_of::<u32>() + size_of::<u64>() + 1;

/// Stages that have the same keys have the same position.
#[derive(Clone, Copy, Debug)]
pub struct CacheSlot {
    pub position: usize,
    /// Whether a later level has such a stage.
    pub is_read_later: bool,
}

/// It holds for one set of rows in one order. Clones share their entries.
#[derive(Clone, Default)]
pub struct ArrangementCache(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    ids: HashMap<usize, Ids>,
    orders: HashMap<usize, Arranged>,
}

impl ArrangementCache {
    pub fn take_ids(&self, slot: CacheSlot) -> Option<Ids> {
        self.entries().ids.remove(&slot.position)
    }

    pub fn keep_ids(&self, slot: CacheSlot, ids: Ids) {
        if slot.is_read_later {
            self.entries().ids.insert(slot.position, ids);
        }
    }

    pub fn take_order(&self, slot: CacheSlot) -> Option<Arranged> {
        self.entries().orders.remove(&slot.position)
    }

    pub fn keep_order(&self, slot: CacheSlot, arranged: Arranged) {
        if slot.is_read_later {
            self.entries().orders.insert(slot.position, arranged);
        }
    }

    pub fn clear(&self) {
        *self.entries() = Entries::default();
    }

    /// An upper bound on its size, once so many more ids and orders are kept.
    pub fn bytes_per_row(&self, more_ids: usize, more_orders: usize) -> usize {
        let entries = self.entries();
        (entries.ids.len() + more_ids) * size_of::<u32>()
            + (entries.orders.len() + more_orders) * ORDER_BYTES_PER_ROW
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
