//! Software prefetching of the next block of input and output columns.
//!
//! A block is read in one pass and processed in several more, during which the memory bus would be
//! idle. A CPU tracks only a few outstanding misses, so whichever loop is running prefetches the
//! next block a little at a time. Prefetches are hints, and no result depends on them.

use std::cell::Cell;

use super::arch::{HAS_PREFETCH, prefetch};
use super::schedule::LINE_BYTES;

const MIN_FETCHED_VALUES: usize = 64;
const AHEAD_BYTES: usize = 8 << 10;
const SCAN_AHEAD_BYTES: usize = 2 << 10;
const OUTPUT_AHEAD_BYTES: usize = 32 << 10;
/// A read within this distance of a prefetch range's end is taken to be in the same column.
const SAME_COLUMN_BYTES: usize = 256 << 10;

/// The address range of one column that is still to be prefetched.
#[derive(Clone, Copy)]
struct Upcoming {
    next: usize,
    end: usize,
}

thread_local! {
    /// The two input columns read last, most recent first, and then the output column.
    static COLUMNS: [Cell<Upcoming>; 3] =
        const { [const { Cell::new(Upcoming { next: 0, end: 0 }) }; 3] };
}

/// Records that this thread has read `values`, and will continue sequentially after them.
#[inline]
pub fn expect_after<T>(values: &[T]) {
    if !HAS_PREFETCH {
        return;
    }
    let read = values.as_ptr_range().end.addr();
    let end = read + AHEAD_BYTES.min(4 * size_of_val(values));
    let is_near = |column: Upcoming| column.end.abs_diff(read) < SAME_COLUMN_BYTES;
    COLUMNS.with(|[latest, other, _]| {
        if !is_near(latest.get()) {
            latest.swap(other);
        }
        latest.set(match latest.get() {
            it if is_near(it) => Upcoming { next: it.next.max(read), end: it.end.max(end) },
            _ => Upcoming { next: read, end },
        });
    });
}

/// Records that this thread will fill `unwritten` sequentially.
#[inline]
pub fn expect_to_write<T>(unwritten: &[T]) {
    if !HAS_PREFETCH {
        return;
    }
    let start = unwritten.as_ptr().addr();
    let end = start + OUTPUT_AHEAD_BYTES.min(size_of_val(unwritten));
    COLUMNS.with(|[.., output]| {
        let asked = output.get().next;
        output.set(Upcoming { next: if asked <= end { asked.max(start) } else { start }, end });
    });
}

/// Prefetches the block after the one that a kernel has read, evenly over that kernel's steps.
pub struct NextBlock {
    next: usize,
    /// The bytes between two prefetches, of which a step has two.
    stride: usize,
}

impl NextBlock {
    /// The kernel makes so many `passes` over what it has `read`, in steps of `step_values`. Where
    /// that leaves more than two cache lines for a step, the CPU's own prefetcher fills in.
    #[inline(always)]
    pub fn after<T>(read: &[T], passes: usize, step_values: usize) -> Self {
        let stride = (step_values * size_of::<T>()).div_ceil(2 * passes);
        Self { next: read.as_ptr_range().end.addr(), stride }
    }

    #[inline(always)]
    pub fn step(&mut self) {
        for _ in 0..2 {
            prefetch::<u8>(std::ptr::null(), self.next);
            self.next += self.stride;
        }
    }
}

/// For a single pass over a column, which has come to `values`: prefetches as many further on.
#[inline(always)]
pub fn prefetch_after<T>(values: &[T]) {
    prefetch_at_distance(values, SCAN_AHEAD_BYTES);
}

/// The same for a pass that stops after each block. The misses then overlap with the work on the block.
#[inline(always)]
pub fn prefetch_far_after<T>(values: &[T]) {
    prefetch_at_distance(values, AHEAD_BYTES);
}

#[inline(always)]
fn prefetch_at_distance<T>(values: &[T], bytes: usize) {
    for byte in (0..size_of_val(values)).step_by(LINE_BYTES) {
        prefetch(values.as_ptr().cast::<u8>(), bytes + byte);
    }
}

/// [`fetch`] as a call, for code that is copied often and prefetches seldom.
#[inline(never)]
pub fn fetch_out_of_line(values: usize) {
    fetch(values);
}

/// [`fetch`] for a loop whose steps may be short. It adds them up in `unfetched` until they are
/// worth it.
#[inline(always)]
pub fn fetch_in_batches(values: usize, unfetched: &mut usize) {
    *unfetched += values;
    if *unfetched >= MIN_FETCHED_VALUES {
        fetch(std::mem::take(unfetched));
    }
}

/// Prefetches up to `8 * values` more bytes of each tracked column.
#[inline(always)]
pub fn fetch(values: usize) {
    if !HAS_PREFETCH {
        return;
    }
    COLUMNS.with(
        #[inline(always)]
        |columns| {
            for column in columns {
                let Upcoming { mut next, end } = column.get();
                let until = end.min(next + size_of::<u64>() * values);
                while next < until {
                    prefetch::<u8>(std::ptr::null(), next);
                    next += LINE_BYTES;
                }
                column.set(Upcoming { next, end });
            }
        },
    );
}
