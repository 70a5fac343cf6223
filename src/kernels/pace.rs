//! Cuts rows into tasks for threads, and tasks into blocks for the cache.

use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

/// How work is cut up. The cuts never depend on the number of threads, so neither do results.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub block: usize,
    pub parallel: bool,
}

impl Pace {
    pub fn task_rows(self) -> usize {
        self.block * (self.block / 16).clamp(3, 64)
    }

    pub fn tasks(self, rows: Range<usize>) -> Vec<Range<usize>> {
        cut(rows, self.task_rows()).collect()
    }

    pub fn blocks(self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        cut(rows, self.block)
    }

    /// Runs `work` on each item. A single item stays on the calling thread.
    pub fn map<I: Send, R: Send>(self, items: Vec<I>, work: impl Fn(I) -> R + Sync) -> Vec<R> {
        if !self.parallel || items.len() < 2 {
            return items.into_iter().map(work).collect();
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

/// Not generic, so that rayon is compiled once.
fn for_each_index(count: usize, work: &(dyn Fn(usize) + Sync)) {
    (0..count).into_par_iter().with_max_len(1).for_each(work);
}

pub fn cut(rows: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = rows.end;
    rows.step_by(size).map(move |start| start..end.min(start + size))
}

/// The first `len` items of a scratch buffer, which grows if it must. Their values are stale.
#[inline(always)]
pub fn room<T: Clone>(scratch: &mut Vec<T>, len: usize, filler: impl FnOnce() -> T) -> &mut [T] {
    if scratch.len() < len {
        scratch.resize(len, filler());
    }
    &mut scratch[..len]
}
