//! Lets a test restrict a thread to its architecture's baseline instruction set.

#[cfg(feature = "__testing")]
thread_local! {
    pub static BASELINE_ONLY: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

#[inline(always)]
pub fn is_forced() -> bool {
    #[cfg(feature = "__testing")]
    return BASELINE_ONLY.get();
    #[cfg(not(feature = "__testing"))]
    false
}
