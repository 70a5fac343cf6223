//! Large buffers that are allocated once, never zeroed, and written by many tasks.
//!
//! Touching a fresh page costs more than most kernels do, which is why this module holds the
//! crate's only `unsafe` code.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Range;

use arrow_buffer::{ArrowNativeType, Buffer, MutableBuffer, ScalarBuffer};

use super::pace::Pace;

/// One task's part of a buffer, which it writes from front to back.
pub struct Sink<'a> {
    unwritten: &'a mut [MaybeUninit<u8>],
}

impl Sink<'_> {
    /// Appends values, as far as there is room.
    #[inline(always)]
    pub fn extend<T: ArrowNativeType>(&mut self, values: impl Iterator<Item = T>) {
        let bytes = std::mem::take(&mut self.unwritten);
        // SAFETY: any bytes, also uninitialized ones, are a valid `MaybeUninit<T>`.
        let (misaligned, slots, _) = unsafe { bytes.align_to_mut::<MaybeUninit<T>>() };
        assert!(misaligned.is_empty(), "a buffer holds values of one width");
        let mut written = 0;
        for (slot, value) in slots.iter_mut().zip(values) {
            slot.write(value);
            written += 1;
        }
        self.unwritten = &mut bytes[written * size_of::<T>()..];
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
        (rows.clone(), Sink { unwritten })
    });
    let results = pace.map(parts.collect(), |(rows, mut sink)| {
        let result = write(rows, &mut sink);
        sink.unwritten.fill(MaybeUninit::new(0));
        result
    });
    assert_eq!(results.len(), tasks.len());
    // SAFETY: the parts cover all `size` bytes, and every task ran. Each wrote a prefix of its
    // part with native values, which have no padding, and the rest was zeroed above.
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

/// Zeros to be overwritten in any order. The allocator hands out large ones untouched.
pub fn zeroed<T: Copy + Default>(len: usize) -> Vec<T> {
    let mut values = vec![T::default(); len];
    advise_huge_pages(&mut values);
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
