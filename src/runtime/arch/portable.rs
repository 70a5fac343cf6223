//! The fallback for other architectures: no run-time dispatch, prefetching or non-temporal stores.

use std::mem::MaybeUninit;

use super::baseline;

pub const HAS_PREFETCH: bool = false;

#[inline(always)]
pub fn on_best_cpu<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[inline(always)]
pub fn prefetch<T>(_first: *const T, _index: usize) {}

/// False, unless a test forces the baseline to cover the code around non-temporal stores.
pub fn uncached_stores_pay() -> bool {
    baseline::is_forced()
}

/// Copies nothing and returns false, so the caller does an ordinary copy.
pub fn try_copy_uncached(_from: &[u8], _to: &mut [MaybeUninit<u8>]) -> bool {
    false
}

pub fn finish_uncached_stores() {}
