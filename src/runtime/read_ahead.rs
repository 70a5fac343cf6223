//! Brings a column's next block into the cache while this one is worked on, be it input or output.
//!
//! A block is read in one pass and worked on in several, during which memory would idle. A CPU
//! tracks few misses at once, so the block is asked for in small parts, by whichever loop runs.
//! All of this is a hint, and no result depends on it.

use std::cell::Cell;

use super::arch::{HAS_PREFETCH, prefetch};

const LINE_BYTES: usize = 64;
const AHEAD_BYTES: usize = 8 << 10;
const OUTPUT_AHEAD_BYTES: usize = 32 << 10;
/// A read this close behind what was asked for is in the same column.
const SAME_COLUMN_BYTES: usize = 256 << 10;

/// The addresses in one column that are still to be asked for.
#[derive(Clone, Copy)]
struct Upcoming {
    next: usize,
    end: usize,
}

thread_local! {
    /// The two columns that were read last, the later one first, and the one that is written.
    static COLUMNS: [Cell<Upcoming>; 3] =
        const { [const { Cell::new(Upcoming { next: 0, end: 0 }) }; 3] };
}

/// Says that this thread has read `values`, and will read on from there.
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

/// Says that this thread will fill `unwritten` from its front.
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

/// [`fetch`] as a call, for code that is copied often and asks seldom.
#[inline(never)]
pub fn fetch_out_of_line(values: usize) {
    fetch(values);
}

/// Asks for as much of each column as this many 8-byte values take.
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
