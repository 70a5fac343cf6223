//! x86-64: AVX2 where the CPU has it, prefetching, and non-temporal stores.
#![allow(unsafe_code)]

use std::arch::x86_64::{
    __m256i, _MM_HINT_T1, _mm_prefetch, _mm_sfence, _mm256_loadu_si256, _mm256_stream_si256,
};
use std::mem::MaybeUninit;

use multiversion::multiversion;

use super::baseline;

pub const HAS_PREFETCH: bool = true;

/// Runs `work`, which must be inlined here, as compiled for the best instructions of this CPU.
#[inline(always)]
pub fn on_best_cpu<R>(work: impl FnOnce() -> R) -> R {
    if baseline::is_forced() { work() } else { with_avx2_if_present(work) }
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
fn with_avx2_if_present<R, F: FnOnce() -> R>(work: F) -> R {
    work()
}

/// Prefetches `first[index]`. It is only a hint, so the address needn't be valid.
#[inline(always)]
pub fn prefetch<T>(first: *const T, index: usize) {
    // SAFETY: a prefetch reads nothing that a program can see, and can't fault.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(first.wrapping_add(index).cast()) };
}

/// Whether non-temporal stores are worthwhile. They are no faster on Skylake and Cascade Lake
/// servers (detected as AVX-512 without VBMI), where prefetching wins because it overlaps with
/// other work. Forcing the baseline returns true, so tests on those servers cover both paths.
pub fn uncached_stores_pay() -> bool {
    baseline::is_forced()
        || !is_x86_feature_detected!("avx512f")
        || is_x86_feature_detected!("avx512vbmi")
}

/// Copies between slices of one length with stores that bypass the cache, if the CPU has them.
pub fn try_copy_uncached(from: &[u8], to: &mut [MaybeUninit<u8>]) -> bool {
    let has_avx = !baseline::is_forced() && is_x86_feature_detected!("avx");
    if has_avx {
        // SAFETY: the CPU was just found to have AVX.
        unsafe { stream_lines(from, to) };
    }
    has_avx
}

/// The thread that made uncached stores must call this before anyone reads them.
pub fn finish_uncached_stores() {
    // SAFETY: every x86-64 CPU has this fence.
    unsafe { _mm_sfence() };
}

#[target_feature(enable = "avx")]
fn stream_lines(from: &[u8], to: &mut [MaybeUninit<u8>]) {
    #[repr(C, align(64))]
    struct Line([MaybeUninit<__m256i>; 2]);

    // The caller assumes that all of `to` is initialized afterwards.
    assert_eq!(from.len(), to.len());
    // SAFETY: any bytes are a valid `MaybeUninit`.
    let (head, lines, tail) = unsafe { to.align_to_mut::<Line>() };
    let (from_head, from_rest) = from.split_at(head.len());
    let (from_lines, from_tail) = from_rest.split_at(size_of_val(lines));
    let ends = head.iter_mut().zip(from_head).chain(tail.iter_mut().zip(from_tail));
    ends.for_each(|(slot, byte)| *slot = MaybeUninit::new(*byte));
    for (line, bytes) in lines.iter_mut().zip(from_lines.as_chunks::<64>().0) {
        for (slot, bytes) in line.0.iter_mut().zip(bytes.as_chunks::<32>().0) {
            // SAFETY: both pointers come from references to 32 bytes, and `slot` is aligned.
            unsafe {
                _mm256_stream_si256(slot.as_mut_ptr(), _mm256_loadu_si256(bytes.as_ptr().cast()))
            };
        }
    }
}
