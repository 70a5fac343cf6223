//! Cuts rows into tasks for threads, and tasks into blocks for the cache.

use std::ops::Range;
use std::sync::Mutex;

use super::interrupt::{self, checkpoint};
use super::threads;

/// How work is cut up. The cuts never depend on the number of threads, so neither do results.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub block: usize,
    pub parallel: bool,
    /// Whether to ask the system for huge pages behind large buffers.
    pub huge_pages: bool,
}

impl Schedule {
    #[cfg(test)]
    pub fn with_block(block: usize) -> Self {
        Self { block, parallel: true, huge_pages: true }
    }

    pub fn task_rows(self) -> usize {
        self.block * (self.block / 16).clamp(3, 64)
    }

    /// The same, but on the calling thread if so many rows are no more than a task.
    pub fn for_rows(self, rows: usize) -> Self {
        Self { parallel: self.parallel && rows > self.task_rows(), ..self }
    }

    /// The threads that may share so many rows. No result may depend on it.
    pub fn threads(self, rows: usize) -> usize {
        if self.for_rows(rows).parallel { threads::count() } else { 1 }
    }

    pub fn tasks(self, rows: Range<usize>) -> Vec<Range<usize>> {
        chunk_ranges(rows, self.task_rows()).collect()
    }

    /// The work can be stopped before each block, as it can before each item of [`Self::map`].
    pub fn blocks(self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        chunk_ranges(rows, self.block).inspect(|_| checkpoint())
    }

    /// Runs `work` on each item. A single item stays on the calling thread.
    pub fn map<I: Send, R: Send>(self, items: Vec<I>, work: impl Fn(I) -> R + Sync) -> Vec<R> {
        if !self.parallel || items.len() < 2 {
            return items.into_iter().inspect(|_| checkpoint()).map(work).collect();
        }
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        for_each_index(slots.len(), &|index| {
            if let Ok(mut slot) = slots[index].lock() {
                slot.1 = slot.0.take().map(&work);
            }
        });
        slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
    }
}

/// Has the other threads watch what this one does.
fn for_each_index(count: usize, work: &(dyn Fn(usize) + Sync)) {
    let watch = interrupt::for_helpers();
    threads::for_each_index(count, &|index| {
        interrupt::helping(&watch, || {
            checkpoint();
            work(index)
        })
    });
}

pub fn chunk_ranges(rows: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = rows.end;
    rows.step_by(size).map(move |start| start..end.min(start + size))
}

/// The first `len` items of a scratch buffer, which grows if it must. Their values are stale.
#[inline(always)]
pub fn scratch_slice<T: Clone>(
    scratch: &mut Vec<T>,
    len: usize,
    filler: impl FnOnce() -> T,
) -> &mut [T] {
    if scratch.len() < len {
        scratch.resize(len, filler());
    }
    &mut scratch[..len]
}
