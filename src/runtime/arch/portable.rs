//! Any other CPU: the compiler's own instructions, and no hints.

use std::mem::MaybeUninit;

use super::baseline;

pub const HAS_PREFETCH: bool = false;

#[inline(always)]
pub fn on_best_cpu<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[inline(always)]
pub fn prefetch<T>(_first: *const T, _index: usize) {}

/// Never, but a test takes the code around such stores all the same.
pub fn uncached_stores_pay() -> bool {
    baseline::is_forced()
}

/// Stores nothing past the cache, and says so.
pub fn try_copy_uncached(_from: &[u8], _to: &mut [MaybeUninit<u8>]) -> bool {
    false
}

pub fn finish_uncached_stores() {}
