//! Key ids: a small integer for each row that identifies its key.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use arrow_buffer::ScalarBuffer;

use crate::columns::scatter_gather::{AccessPattern, gather};
use crate::runtime::schedule::Schedule;

/// Rows have the same id if and only if their keys are equal. Ids are deterministic: they depend on
/// the input only, never on a hash seed or the number of threads.
#[derive(Clone)]
pub struct Ids {
    pub of_row: ScalarBuffer<u32>,
    /// All ids are below this. Some may be unused, but it is never much more than the row count.
    pub count: usize,
}

impl Ids {
    /// The value that `first_rows` gives for an id that no row has.
    pub const UNUSED: u32 = u32::MAX;

    /// The first row of each id.
    pub fn first_rows(&self, schedule: Schedule) -> Vec<u32> {
        let firsts: Vec<_> = (0..self.count).map(|_| AtomicU32::new(Self::UNUSED)).collect();
        schedule.map(schedule.tasks(0..self.of_row.len()), |rows| {
            for (&id, row) in self.of_row[rows.clone()].iter().zip(rows.start as u32..) {
                // Most rows only read, so threads don't fight over cache lines.
                if firsts[id as usize].load(Relaxed) > row {
                    firsts[id as usize].fetch_min(row, Relaxed);
                }
            }
        });
        firsts.into_iter().map(AtomicU32::into_inner).collect()
    }

    /// The same rows with `new_ids[id]` in place of each id.
    pub(super) fn renumbered(&self, new_ids: &[u32], count: usize, schedule: Schedule) -> Self {
        Self { of_row: gather(new_ids, &self.of_row, AccessPattern::Anywhere, schedule), count }
    }
}
