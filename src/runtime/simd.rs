//! Run-time choice of instruction set.

use super::{arch, read_ahead};

/// Compiles a block for the baseline CPU and for AVX2, and runs the best that this CPU has. After
/// `only_if` and a false constant, it compiles only the first, in half the time.
///
/// Only code that is inlined into the block gains, so whatever it calls in a hot loop is
/// `#[inline(always)]`. No version uses fused multiply-add, so all give the same bits.
macro_rules! vectorized {
    (only_if $gains:expr => $body:expr) => {
        if const { $gains } {
            vectorized!($body)
        } else {
            $crate::runtime::simd::on_baseline(move || $body)
        }
    };
    ($body:expr) => {
        $crate::runtime::simd::dispatch(
            #[inline(always)]
            move || $body,
        )
    };
}
pub(crate) use vectorized;

/// Inlines code into each block that calls it, unless the constant is false. Then all callers share
/// one copy, which is compiled for the baseline CPU.
macro_rules! inlined_only_if {
    ($gains:expr => $body:expr) => {
        if const { $gains } { $body } else { $crate::runtime::simd::out_of_line(move || $body) }
    };
}
pub(crate) use inlined_only_if;

#[inline(never)]
pub fn out_of_line<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[inline(always)]
pub fn dispatch<R>(work: impl FnOnce() -> R) -> R {
    // Every pass over a block starts here, so this spreads the prefetches across the passes.
    read_ahead::fetch_out_of_line(128);
    arch::on_best_cpu(work)
}

#[inline(always)]
pub fn on_baseline<R>(work: impl FnOnce() -> R) -> R {
    read_ahead::fetch_out_of_line(128);
    work()
}
