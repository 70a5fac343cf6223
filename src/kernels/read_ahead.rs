//! Brings a column's next block into the cache while this one is worked on.
//!
//! A block is read in one pass and worked on in several, during which memory would idle. A CPU
//! tracks few misses at once, so the block is asked for in small parts, by whichever loop runs.
//! All of this is a hint, and no result depends on it.

use std::cell::Cell;

use super::memory::prefetch;

const LINE_BYTES: usize = 64;

thread_local! {
    /// The addresses that are still to be asked for.
    static UPCOMING: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// Says that this thread has read `values`, and will next read as many of those that follow.
#[inline(always)]
pub fn expect_after<T>(values: &[T]) {
    let end = values.as_ptr_range().end.addr();
    UPCOMING.set((end, end + size_of_val(values)));
}

/// Asks for as much of what is expected as this many 8-byte values take.
#[inline(always)]
pub fn fetch(values: usize) {
    let (next, end) = UPCOMING.get();
    if next < end {
        let lines = values.div_ceil(8);
        (0..lines).for_each(|line| prefetch::<u8>(std::ptr::null(), next + line * LINE_BYTES));
        UPCOMING.set((next + lines * LINE_BYTES, end));
    }
}
