//! Run-time choice of instruction set.

use multiversion::multiversion;

/// Compiles a block for the baseline CPU and for AVX2, and runs the best that this CPU has.
///
/// Only code that is inlined into the block gains, so whatever it calls in a hot loop is
/// `#[inline(always)]`. No version uses fused multiply-add, so all give the same bits.
macro_rules! vectorized {
    ($body:expr) => {
        $crate::kernels::simd::dispatch(
            #[inline(always)]
            move || $body,
        )
    };
}
pub(crate) use vectorized;

#[inline(always)]
pub fn dispatch<R>(work: impl FnOnce() -> R) -> R {
    // Each step of a block's work starts here, so this spreads the reading over them.
    super::read_ahead::fetch(128);
    #[cfg(feature = "__testing")]
    if BASELINE_ONLY.get() {
        return work();
    }
    on_best_cpu(work)
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
fn on_best_cpu<R, F: FnOnce() -> R>(work: F) -> R {
    work()
}

#[cfg(feature = "__testing")]
thread_local! {
    pub static BASELINE_ONLY: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}
