//! Run-time choice of instruction set.

use super::{arch, read_ahead};

/// Compiles a block for the baseline CPU and for AVX2, and runs the best that this CPU has.
///
/// Only code that is inlined into the block gains, so whatever it calls in a hot loop is
/// `#[inline(always)]`. No version uses fused multiply-add, so all give the same bits.
macro_rules! vectorized {
    ($body:expr) => {
        $crate::runtime::simd::dispatch(
            #[inline(always)]
            move || $body,
        )
    };
}
pub(crate) use vectorized;

#[inline(always)]
pub fn dispatch<R>(work: impl FnOnce() -> R) -> R {
    // Each step of a block's work starts here, so this spreads the reading over them.
    read_ahead::fetch(128);
    arch::on_best_cpu(work)
}
