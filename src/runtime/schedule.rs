//! Cuts rows into tasks for threads, and tasks into blocks for the cache.

use std::ops::Range;
use std::sync::Mutex;

use super::interrupt::{self, checkpoint};
use super::threads;
use crate::spec::Options;

pub const LINE_BYTES: usize = 64;
/// Among more tasks, a short last one hardly matters.
const MAX_EVEN_TASKS: usize = 8;

/// How work is cut up. The cuts never depend on the number of threads, so neither do results.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub block: usize,
    /// With 1, all work stays on the calling thread.
    pub max_threads: usize,
    /// Whether to ask the system for huge pages behind large buffers.
    pub huge_pages: bool,
}

impl Options {
    pub(crate) fn schedule(&self) -> Schedule {
        let max_threads = if self.parallel { self.max_threads } else { 1 };
        Schedule { block: self.block_rows, max_threads, huge_pages: self.huge_pages }
    }
}

impl Schedule {
    #[cfg(test)]
    pub fn with_block(block: usize) -> Self {
        Self { block, max_threads: usize::MAX, huge_pages: true }
    }

    pub fn task_rows(self) -> usize {
        self.block * (self.block / 16).clamp(3, 64)
    }

    /// The same, but on the calling thread if so many rows are no more than a task.
    pub fn for_rows(self, rows: usize) -> Self {
        if rows > self.task_rows() { self } else { self.serial() }
    }

    pub fn serial(self) -> Self {
        Self { max_threads: 1, ..self }
    }

    /// The threads that may share so many rows. No result may depend on it.
    pub fn threads(self, rows: usize) -> usize {
        match self.for_rows(rows).max_threads {
            1 => 1,
            max_threads => max_threads.min(threads::count()),
        }
    }

    pub fn tasks(self, rows: Range<usize>) -> Vec<Range<usize>> {
        chunk_ranges(rows, self.task_rows()).collect()
    }

    /// The same, but rows that make only a few tasks are cut into an even number of equal ones, so
    /// that no thread is left with most of the work.
    pub fn even_tasks(self, rows: Range<usize>) -> Vec<Range<usize>> {
        let count = rows.len().div_ceil(self.task_rows());
        if count > MAX_EVEN_TASKS || 2 * rows.len() <= self.task_rows() {
            return self.tasks(rows);
        }
        let task_rows = rows.len().div_ceil(count.next_multiple_of(2)).next_multiple_of(self.block);
        chunk_ranges(rows, task_rows).collect()
    }

    /// The work can be stopped before each block, as it can before each item of [`Self::map`].
    pub fn blocks(self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        chunk_ranges(rows, self.block).inspect(|_| checkpoint())
    }

    /// Runs `work` on each item. A single item stays on the calling thread.
    pub fn map<I: Send, R: Send>(self, items: Vec<I>, work: impl Fn(I) -> R + Sync) -> Vec<R> {
        self.map_dyn(items, &work)
    }

    /// Runs `work` on each task of these rows.
    pub fn for_each_task(self, rows: Range<usize>, work: &(dyn Fn(Range<usize>) + Sync)) {
        self.map_dyn(self.tasks(rows), work);
    }

    /// The closure's type is erased, so that this is compiled once for each type of item and result.
    #[inline(never)]
    fn map_dyn<I: Send, R: Send>(self, items: Vec<I>, work: &(dyn Fn(I) -> R + Sync)) -> Vec<R> {
        let mut jobs = Vec::with_capacity(items.len());
        for item in items {
            jobs.push(Mutex::new(ItemAndResult { item: Some(item), result: None }));
        }
        self.for_each_index(jobs.len(), &|index| {
            if let Ok(mut job) = jobs[index].lock() {
                job.result = job.item.take().map(work);
            }
        });
        let mut results = Vec::with_capacity(jobs.len());
        for job in jobs {
            if let Ok(ItemAndResult { result: Some(result), .. }) = job.into_inner() {
                results.push(result);
            }
        }
        results
    }

    /// Runs `work` for each index below `count`, on threads that heed the caller's cancellation.
    fn for_each_index(self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        let checked_work = |index| {
            checkpoint();
            work(index)
        };
        if self.max_threads == 1 || count < 2 {
            return (0..count).for_each(checked_work);
        }
        let watch = interrupt::for_helpers();
        threads::for_each_index(count, self.max_threads, &|index| {
            interrupt::helping(&watch, || checked_work(index))
        });
    }
}

/// An item until a thread has worked on it, and then its result.
struct ItemAndResult<I, R> {
    item: Option<I>,
    result: Option<R>,
}

pub fn chunk_ranges(rows: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = rows.end;
    rows.step_by(size).map(move |start| start..end.min(start + size))
}

/// The first `len` items of a scratch buffer, which grows if it must. Their values are stale.
#[inline]
pub fn scratch_slice<T: Clone>(scratch: &mut Vec<T>, len: usize, filler: T) -> &mut [T] {
    if scratch.len() < len {
        grow(scratch, len, filler);
    }
    &mut scratch[..len]
}

/// The same from the start of a cache line, since a store across two lines costs twice as much.
#[inline(always)]
pub fn aligned_scratch<T: Copy + Default>(scratch: &mut Vec<T>, len: usize) -> &mut [T] {
    let spare = LINE_BYTES / size_of::<T>();
    let scratch = scratch_slice(scratch, len + spare, T::default());
    let skipped = scratch.as_ptr().align_offset(LINE_BYTES).min(spare);
    &mut scratch[skipped..][..len]
}

/// Out of line, since hundreds of loops ask for scratch, and each would compile its own copy.
#[cold]
#[inline(never)]
fn grow<T: Clone>(scratch: &mut Vec<T>, len: usize, filler: T) {
    scratch.resize(len, filler);
}
