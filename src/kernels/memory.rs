//! Raw access to buffers: all of the crate's `unsafe` code, behind safe functions.
//!
//! Touching a fresh page costs more than most kernels do, so large buffers are allocated once,
//! never zeroed, and written in place by many tasks.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Range;

use arrow_buffer::{ArrowNativeType, Buffer, MutableBuffer, ScalarBuffer, ToByteSlice};

use super::pace::Pace;
use super::read_ahead;

/// A buffer of this many tasks' 8-byte values (4 MiB) doesn't stay in cache. It is written past
/// the cache, which spares reading each line first, or else its lines are read ahead.
const LARGE_TASKS: usize = 8;

/// Skylake and Cascade Lake servers, known by AVX-512 without VBMI, store no faster past the cache.
/// There reading ahead wins, since it runs beside other work.
fn uncached_stores_pay() -> bool {
    // The baseline has no AVX-512, so tests on those servers take both ways.
    #[cfg(feature = "__testing")]
    if super::simd::BASELINE_ONLY.get() {
        return true;
    }
    #[cfg(target_arch = "x86_64")]
    return !is_x86_feature_detected!("avx512f") || is_x86_feature_detected!("avx512vbmi");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// One task's part of a buffer, which it writes from front to back.
pub struct Sink<'a> {
    unwritten: &'a mut [MaybeUninit<u8>],
    /// For an uncached buffer: where values are put together before they are sent there.
    stage: Option<Vec<MaybeUninit<u128>>>,
    reads_ahead: bool,
}

/// The most bytes that are staged; more than that would leave the cache themselves.
const STAGE_BYTES: usize = 32 << 10;
/// A shorter piece is mostly parts of cache lines, which can't be written past the cache.
const FEWEST_UNCACHED_BYTES: usize = 512;

impl Sink<'_> {
    /// Appends values, as far as there is room.
    #[inline(always)]
    pub fn extend<T: ArrowNativeType>(&mut self, values: impl ExactSizeIterator<Item = T>) {
        let bytes = std::mem::take(&mut self.unwritten);
        let size = bytes.len().min(values.len().saturating_mul(size_of::<T>()));
        let mut stage =
            self.stage.as_mut().filter(|_| (FEWEST_UNCACHED_BYTES..=STAGE_BYTES).contains(&size));
        // SAFETY: any bytes, also uninitialized ones, are a valid `MaybeUninit<T>`.
        let (misaligned, slots) = unsafe {
            match &mut stage {
                Some(stage) => (0, stage.align_to_mut::<MaybeUninit<T>>().1),
                None => (bytes.as_ptr().addr() % align_of::<T>(), bytes.align_to_mut().1),
            }
        };
        assert_eq!(misaligned, 0, "a buffer holds values of one width");
        let mut written = 0;
        for (slot, value) in slots[..size / size_of::<T>()].iter_mut().zip(values) {
            slot.write(value);
            written += 1;
        }
        let (now, later) = bytes.split_at_mut(written * size_of::<T>());
        if let Some(stage) = stage {
            // SAFETY: the loop above has just written that many of the stage's bytes.
            copy_uncached(
                unsafe { std::slice::from_raw_parts(stage.as_ptr().cast(), now.len()) },
                now,
            );
        }
        self.unwritten = later;
        self.expect_more();
    }

    /// Appends values that need no change, and so no stage.
    pub fn copy<T: ArrowNativeType>(&mut self, values: &[T]) {
        match self.unwritten.split_off_mut(..size_of_val(values)) {
            Some(now) if self.stage.is_some() && now.len() >= FEWEST_UNCACHED_BYTES => {
                copy_uncached(values.to_byte_slice(), now)
            }
            Some(now) => copy_cached(values.to_byte_slice(), now),
            None => self.extend(values.iter().copied()),
        }
        self.expect_more();
    }

    #[inline(always)]
    fn expect_more(&self) {
        if self.reads_ahead {
            read_ahead::expect_to_write(self.unwritten);
        }
    }
}

#[inline(always)]
fn copy_cached(from: &[u8], to: &mut [MaybeUninit<u8>]) {
    to.iter_mut().zip(from).for_each(|(slot, byte)| *slot = MaybeUninit::new(*byte));
}

/// Copies between slices of one length, with stores that bypass the cache if the CPU has them.
fn copy_uncached(from: &[u8], to: &mut [MaybeUninit<u8>]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        // SAFETY: the CPU was just found to have AVX.
        return unsafe { stream_lines(from, to) };
    }
    copy_cached(from, to);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
fn stream_lines(from: &[u8], to: &mut [MaybeUninit<u8>]) {
    use std::arch::x86_64::{__m256i, _mm256_loadu_si256, _mm256_stream_si256};
    #[repr(C, align(64))]
    struct Line([MaybeUninit<__m256i>; 2]);

    // SAFETY: any bytes are a valid `MaybeUninit`.
    let (head, lines, tail) = unsafe { to.align_to_mut::<Line>() };
    copy_cached(from, head);
    copy_cached(&from[from.len() - tail.len()..], tail);
    for (line, bytes) in lines.iter_mut().zip(from[head.len()..].as_chunks::<64>().0) {
        for (slot, bytes) in line.0.iter_mut().zip(bytes.as_chunks::<32>().0) {
            // SAFETY: both pointers come from references to 32 bytes, and `slot` is aligned.
            unsafe {
                _mm256_stream_si256(slot.as_mut_ptr(), _mm256_loadu_si256(bytes.as_ptr().cast()))
            };
        }
    }
}

/// Starts to bring a value into the cache. It is only a hint, so the address may be any.
#[inline(always)]
pub fn prefetch<T>(first: *const T, index: usize) {
    let _address = first.wrapping_add(index);
    // SAFETY: a prefetch reads nothing that a program can see, and can't fault.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast())
    };
}

impl Drop for Sink<'_> {
    fn drop(&mut self) {
        self.unwritten.fill(MaybeUninit::new(0));
        // SAFETY: every x86-64 CPU has this fence. Uncached stores need it before they are read.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_sfence()
        };
    }
}

/// Builds a buffer of `width`-byte values, with `write` filling one part for each task.
pub fn build<R: Send>(
    pace: Pace,
    width: usize,
    tasks: &[Range<usize>],
    write: impl Fn(Range<usize>, &mut Sink) -> R + Sync,
) -> (Buffer, Vec<R>) {
    let size = width * tasks.iter().map(Range::len).sum::<usize>();
    let mut buffer = MutableBuffer::with_capacity(size);
    // SAFETY: the buffer owns at least `size` bytes, and isn't used while this slice lives.
    let mut rest: &mut [MaybeUninit<u8>] =
        unsafe { std::slice::from_raw_parts_mut(buffer.as_mut_ptr().cast(), size) };
    advise_huge_pages(rest);
    let parts = tasks.iter().map(|rows| {
        let (unwritten, later) = std::mem::take(&mut rest).split_at_mut(width * rows.len());
        rest = later;
        (rows.clone(), unwritten)
    });
    let is_large = size >= LARGE_TASKS * size_of::<u64>() * pace.task_rows();
    let is_uncached = is_large && uncached_stores_pay();
    let results = pace.map(parts.collect(), |(rows, unwritten)| {
        let stage =
            is_uncached.then(|| vec![MaybeUninit::uninit(); STAGE_BYTES / size_of::<u128>()]);
        write(rows, &mut Sink { unwritten, stage, reads_ahead: is_large && !is_uncached })
    });
    assert_eq!(results.len(), tasks.len());
    // SAFETY: the parts cover all `size` bytes, and every task ran. Each wrote a prefix of its
    // part with native values, which have no padding, and its sink zeroed the rest.
    unsafe { buffer.set_len(size) };
    (buffer.into(), results)
}

/// One value for each of `rows`, written a task at a time.
pub fn collect<T: ArrowNativeType>(
    pace: Pace,
    rows: Range<usize>,
    write: &(dyn Fn(Range<usize>, &mut Sink) + Sync),
) -> ScalarBuffer<T> {
    build(pace, size_of::<T>(), &pace.tasks(rows), write).0.into()
}

/// The values in a buffer's bytes, which must be aligned for them.
#[inline(always)]
pub fn cast<T: ArrowNativeType>(bytes: &[u8]) -> &[T] {
    // SAFETY: any initialized bytes are a valid native value.
    let (misaligned, values, _) = unsafe { bytes.align_to::<T>() };
    assert!(misaligned.is_empty(), "Arrow aligns a buffer for its type");
    values
}

/// The entries at `positions` of a table whose first entry is at `base`. One vector pass checks all
/// positions, which halves the instructions of the look-ups.
#[inline(always)]
pub fn look_up<'a, T>(
    table: &'a [T],
    base: usize,
    positions: &'a [u32],
) -> impl ExactSizeIterator<Item = &'a T> {
    let most =
        positions.iter().fold(0, |most, position| most.max(position.wrapping_sub(base as u32)));
    assert!(
        positions.is_empty()
            || ((most as usize) < table.len() && base + table.len() <= u32::MAX as usize),
        "a position is outside its table"
    );
    // SAFETY: no position is below `base`, or it would have wrapped to an index past the table's
    // end. And no index is above `most`, which was just found to be in bounds.
    positions
        .iter()
        .map(move |&at| unsafe { table.get_unchecked((at as usize).wrapping_sub(base)) })
}

/// Zeros to be overwritten in any order. All threads share the cost of touching them first.
pub fn zeroed<T: Copy + Default + Send>(len: usize, pace: Pace) -> Vec<T> {
    let mut values = Vec::with_capacity(len);
    let slots = &mut values.spare_capacity_mut()[..len];
    advise_huge_pages(slots);
    pace.map(slots.chunks_mut(4 * pace.task_rows()).collect(), |part| {
        part.fill(MaybeUninit::new(T::default()))
    });
    // SAFETY: the parts cover the first `len` slots, and each was filled.
    unsafe { values.set_len(len) };
    values
}

#[cfg(target_os = "linux")]
fn advise_huge_pages<T>(memory: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let size = size_of_val(memory);
    if size >= 2 * HUGE_PAGE {
        let start = memory.as_mut_ptr().cast::<u8>();
        let skip = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
        let whole_pages = (size - skip) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range lies inside `memory`, and this advice changes none of its bytes.
        unsafe { libc::madvise(start.add(skip).cast(), whole_pages, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages<T>(_memory: &mut [T]) {}
