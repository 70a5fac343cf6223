//! Raw access to buffers, behind safe functions. Only `arch/` and `helpers` have other
//! `unsafe` code.
//!
//! Touching a fresh page costs more than most kernels do, so large buffers are allocated once,
//! never zeroed, and written in place by many tasks.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

use arrow_buffer::{ArrowNativeType, Buffer, MutableBuffer, ScalarBuffer, ToByteSlice};

use super::schedule::Schedule;
use super::{arch, read_ahead};

/// A buffer of this many tasks' 8-byte values (4 MiB) doesn't stay in cache. It is written past
/// the cache, which spares reading each line first, or else its lines are read ahead.
const LARGE_TASKS: usize = 8;

/// One task's part of a buffer. The task must write all of it, from front to back, or abandon it.
pub struct Sink<'a> {
    unwritten: &'a mut [MaybeUninit<u8>],
    /// For an uncached buffer: where values are put together before they are sent there.
    stage: Option<Vec<MaybeUninit<u128>>>,
    reads_ahead: bool,
}

/// The most bytes that are staged; more than that would leave the cache themselves.
const STAGE_BYTES: usize = 32 << 10;
/// A shorter piece is mostly parts of cache lines, which can't be written past the cache.
const MIN_UNCACHED_BYTES: usize = 512;

impl<'a> Sink<'a> {
    fn new(unwritten: &'a mut [MaybeUninit<u8>], is_large: bool) -> Self {
        let is_uncached = is_large && arch::uncached_stores_pay();
        let stage = || vec![MaybeUninit::uninit(); STAGE_BYTES / size_of::<u128>()];
        Self { unwritten, stage: is_uncached.then(stage), reads_ahead: is_large && !is_uncached }
    }

    /// Appends values, for which there must be room.
    #[inline(always)]
    pub fn extend<T: ArrowNativeType>(&mut self, values: impl ExactSizeIterator<Item = T>) {
        let mut written: usize = 0;
        let count = values.len();
        for (slot, value) in self.slots::<T>(count)[..count].iter_mut().zip(values) {
            slot.write(value);
            written += 1;
        }
        assert!(written == count, "an iterator was shorter than it said");
        // SAFETY: the loop has just written every slot, with native values, which have no padding.
        unsafe { self.commit(count * size_of::<T>()) };
    }

    /// Appends `count` arrays of values, which `chunk` gives by their number. Unlike an iterator of
    /// single values, it lets a kernel keep several vectors in flight.
    #[inline(always)]
    pub fn extend_chunks<T: ArrowNativeType, const N: usize>(
        &mut self,
        count: usize,
        mut chunk: impl FnMut(usize) -> [T; N],
    ) {
        let slots = self.slots::<T>(count * N).as_chunks_mut::<N>().0;
        for (index, slots) in slots.iter_mut().enumerate() {
            let values = chunk(index);
            for at in 0..N {
                slots[at].write(values[at]);
            }
        }
        // SAFETY: the slots were `count` whole chunks, and the loop has written native values to
        // all.
        unsafe { self.commit(count * N * size_of::<T>()) };
    }

    fn is_staged(&self, bytes: usize) -> bool {
        self.stage.is_some() && (MIN_UNCACHED_BYTES..=STAGE_BYTES).contains(&bytes)
    }

    /// Where the next `count` values are to be written: in the stage, or in the buffer itself. Out of
    /// line, like [`Self::commit`], so that the hundreds of callers compile only their own loops.
    #[inline(never)]
    fn slots<T: ArrowNativeType>(&mut self, count: usize) -> &mut [MaybeUninit<T>] {
        let size = count.saturating_mul(size_of::<T>());
        assert!(size <= self.unwritten.len(), "a task wrote past its part of a buffer");
        let is_staged = self.is_staged(size);
        // SAFETY: any bytes, also uninitialized ones, are a valid `MaybeUninit<T>`.
        let (start, slots): (_, &mut [MaybeUninit<T>]) = unsafe {
            match &mut self.stage {
                Some(stage) if is_staged => (stage.as_ptr().addr(), stage.align_to_mut().1),
                Some(_) | None => (self.unwritten.as_ptr().addr(), self.unwritten.align_to_mut().1),
            }
        };
        // The slots must start at the first byte, or unwritten ones would be taken as written.
        assert!(size == 0 || slots.as_ptr().addr() == start, "a buffer holds values of one width");
        &mut slots[..count]
    }

    /// Takes `bytes` more as written.
    ///
    /// # Safety
    ///
    /// The last call to [`Self::slots`] gave that many bytes, and all of them were initialized.
    #[inline(never)]
    unsafe fn commit(&mut self, bytes: usize) {
        let (now, later) = std::mem::take(&mut self.unwritten).split_at_mut(bytes);
        if let Some(stage) = self.stage.as_ref().filter(|_| self.is_staged(bytes)) {
            // SAFETY: the slots were the stage's first bytes, which the caller has initialized.
            copy_uncached(unsafe { std::slice::from_raw_parts(stage.as_ptr().cast(), bytes) }, now);
        }
        self.unwritten = later;
        self.expect_more();
    }

    /// Appends values that need no change, and so no stage.
    pub fn copy<T: ArrowNativeType>(&mut self, values: &[T]) {
        let now = self.unwritten.split_off_mut(..size_of_val(values));
        let now = now.expect("a task wrote past its part of a buffer");
        if self.stage.is_some() && now.len() >= MIN_UNCACHED_BYTES {
            copy_uncached(values.to_byte_slice(), now);
        } else {
            copy_cached(values.to_byte_slice(), now);
        }
        self.expect_more();
    }

    /// Ends a task whose buffer will be thrown away. Zeros fill the rest, so that it is safe to own.
    pub fn abandon(&mut self) {
        std::mem::take(&mut self.unwritten).fill(MaybeUninit::new(0));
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
    assert_eq!(from.len(), to.len());
    // SAFETY: the slices have one length, and one that is borrowed mutably overlaps no other.
    unsafe { std::ptr::copy_nonoverlapping(from.as_ptr(), to.as_mut_ptr().cast(), from.len()) };
}

/// Copies between slices of one length, with stores that bypass the cache if the CPU has them.
fn copy_uncached(from: &[u8], to: &mut [MaybeUninit<u8>]) {
    if !arch::try_copy_uncached(from, to) {
        copy_cached(from, to);
    }
}

impl Drop for Sink<'_> {
    fn drop(&mut self) {
        if self.stage.is_some() {
            arch::finish_uncached_stores();
        }
    }
}

/// Builds a buffer of values for each of `widths`, which are in bytes. `write` gets each task's
/// part of every buffer. A gap that it leaves is a bug, and a panic, since it would pass for results.
pub fn build_several<R: Send>(
    schedule: Schedule,
    widths: &[usize],
    tasks: &[Range<usize>],
    write: &(dyn Fn(Range<usize>, &mut [Sink]) -> R + Sync),
) -> (Vec<Buffer>, Vec<R>) {
    let rows: usize = tasks.iter().map(Range::len).sum();
    let mut buffers: Vec<_> =
        widths.iter().map(|width| MutableBuffer::with_capacity(width * rows)).collect();
    let mut parts: Vec<_> = tasks.iter().map(|task| (task.clone(), Vec::new())).collect();
    for (buffer, width) in buffers.iter_mut().zip(widths) {
        // SAFETY: the buffer owns at least so many bytes, and isn't used while this slice lives.
        let mut rest: &mut [MaybeUninit<u8>] =
            unsafe { std::slice::from_raw_parts_mut(buffer.as_mut_ptr().cast(), width * rows) };
        advise_huge_pages(rest, schedule);
        let is_large = rest.len() >= LARGE_TASKS * size_of::<u64>() * schedule.task_rows();
        for (task, slices) in &mut parts {
            let unwritten;
            (unwritten, rest) = rest.split_at_mut(width * task.len());
            slices.push((unwritten, is_large));
        }
    }
    let results = schedule.map(parts, |(task, slices)| {
        let sinks = slices.into_iter().map(|(unwritten, is_large)| Sink::new(unwritten, is_large));
        let mut sinks: Vec<_> = sinks.collect();
        let result = write(task, &mut sinks);
        let is_whole = sinks.iter().all(|sink| sink.unwritten.is_empty());
        assert!(is_whole, "a task left some of its part of a buffer unwritten");
        result
    });
    assert_eq!(results.len(), tasks.len());
    for (buffer, width) in buffers.iter_mut().zip(widths) {
        // SAFETY: the parts cover all these bytes, and every task ran. Each was found to have
        // filled its part, with zeros or with native values, which have no padding.
        unsafe { buffer.set_len(width * rows) };
    }
    (buffers.into_iter().map(Into::into).collect(), results)
}

/// Builds one buffer of so many bytes on this thread, with none of the lists that tasks need.
pub fn build_serially<R>(bytes: usize, write: impl FnOnce(&mut Sink) -> R) -> (Buffer, R) {
    let mut buffer = MutableBuffer::with_capacity(bytes);
    // SAFETY: the buffer owns at least so many bytes, and isn't used while this slice lives.
    let unwritten = unsafe { std::slice::from_raw_parts_mut(buffer.as_mut_ptr().cast(), bytes) };
    let mut sink = Sink::new(unwritten, false);
    let result = write(&mut sink);
    assert!(sink.unwritten.is_empty(), "a task left some of its part of a buffer unwritten");
    drop(sink);
    // SAFETY: all these bytes were found to be filled, with zeros or with native values.
    unsafe { buffer.set_len(bytes) };
    (buffer.into(), result)
}

/// As [`build_several`], for one buffer.
pub fn build<R: Send>(
    schedule: Schedule,
    width: usize,
    tasks: &[Range<usize>],
    write: impl Fn(Range<usize>, &mut Sink) -> R + Sync,
) -> (Buffer, Vec<R>) {
    let (mut buffers, results) =
        build_several(schedule, &[width], tasks, &|task, sinks| write(task, &mut sinks[0]));
    (buffers.remove(0), results)
}

/// One value for each of `rows`, written a task at a time.
pub fn collect<T: ArrowNativeType>(
    schedule: Schedule,
    rows: Range<usize>,
    write: &(dyn Fn(Range<usize>, &mut Sink) + Sync),
) -> ScalarBuffer<T> {
    build(schedule, size_of::<T>(), &schedule.tasks(rows), write).0.into()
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
    let ends_in_u32 = base.checked_add(table.len()).is_some_and(|end| u32::try_from(end).is_ok());
    assert!(
        positions.is_empty() || ((most as usize) < table.len() && ends_in_u32),
        "a position is outside its table"
    );
    // SAFETY: no position is below `base`, or it would have wrapped to an index past the table's
    // end. And no index is above `most`, which was just found to be in bounds.
    positions
        .iter()
        .map(move |&at| unsafe { table.get_unchecked((at as usize).wrapping_sub(base)) })
}

/// Slots that any task may write to, in any order.
pub struct SharedSlots<'a, T> {
    first: *mut T,
    len: usize,
    borrowed: PhantomData<&'a mut [T]>,
}

// SAFETY: the slots are borrowed exclusively, and only written, by atomic stores.
unsafe impl<T: ArrowNativeType> Sync for SharedSlots<'_, T> {}

impl<'a, T: ArrowNativeType> SharedSlots<'a, T> {
    pub fn new(slots: &'a mut [T]) -> Self {
        Self { first: slots.as_mut_ptr(), len: slots.len(), borrowed: PhantomData }
    }

    #[inline(always)]
    pub fn prefetch(&self, slot: usize) {
        arch::prefetch(self.first, slot);
    }

    /// Relaxed atomic stores are plain ones, so this costs what a store to a slice does.
    #[inline(always)]
    pub fn store(&self, slot: usize, value: T) {
        assert!(slot < self.len);
        macro_rules! in_words {
            ($word:ty, $atomic:ty) => {{
                let words = value
                    .to_byte_slice()
                    .as_chunks()
                    .0
                    .iter()
                    .map(|bytes| <$word>::from_ne_bytes(*bytes));
                for (index, word) in words.enumerate() {
                    // SAFETY: the slot is in bounds, and is a whole number of such words, which its
                    // alignment suits. Any bytes are a valid native value.
                    unsafe { <$atomic>::from_ptr(self.first.add(slot).cast::<$word>().add(index)) }
                        .store(word, Relaxed);
                }
            }};
        }
        match align_of::<T>() {
            1 => in_words!(u8, AtomicU8),
            2 => in_words!(u16, AtomicU16),
            4 => in_words!(u32, AtomicU32),
            _ => in_words!(u64, AtomicU64),
        }
    }
}

/// Zeros to be overwritten in any order. All threads share the cost of touching them first.
pub fn zeroed<T: Copy + Default + Send>(len: usize, schedule: Schedule) -> Vec<T> {
    let mut values = Vec::with_capacity(len);
    let slots = &mut values.spare_capacity_mut()[..len];
    advise_huge_pages(slots, schedule);
    schedule.map(slots.chunks_mut(4 * schedule.task_rows()).collect(), |part| {
        part.fill(MaybeUninit::new(T::default()))
    });
    // SAFETY: the parts cover the first `len` slots, and each was filled.
    unsafe { values.set_len(len) };
    values
}

#[cfg(target_os = "linux")]
fn advise_huge_pages<T>(memory: &mut [T], schedule: Schedule) {
    const HUGE_PAGE: usize = 2 << 20;
    let size = size_of_val(memory);
    if schedule.huge_pages && size >= 2 * HUGE_PAGE {
        let start = memory.as_mut_ptr().cast::<u8>();
        let skip = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
        let whole_pages = (size - skip) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range lies inside `memory`, and this advice changes none of its bytes.
        unsafe { libc::madvise(start.add(skip).cast(), whole_pages, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages<T>(_memory: &mut [T], _schedule: Schedule) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_fill_their_parts_of_each_buffer_in_pieces_of_any_size() {
        // With blocks of 16 rows these buffers count as large, and so are written past the cache.
        let schedule = Schedule::with_block(16);
        let tasks = [0..3, 3..9000, 9000..9000, 9000..20_011];
        let (buffers, _) = build_several(schedule, &[8, 2], &tasks, &|task, sinks| {
            let mut start = task.start;
            for size in [1, 63, 64, 65, 700, 4097].into_iter().cycle().take(24) {
                let rows = start..task.end.min(start + size);
                sinks[0].extend(rows.clone().map(|row| row as u64));
                sinks[1].copy(&Vec::from_iter(rows.clone().map(|row| row as u16)));
                start = rows.end;
            }
        });
        assert_eq!(buffers[0].typed_data::<u64>(), Vec::from_iter(0..20_011));
        assert_eq!(buffers[1].typed_data::<u16>(), Vec::from_iter(0..20_011));
    }

    #[test]
    fn a_task_must_write_exactly_its_part_unless_it_abandons_it() {
        let outcome = |count: u32, abandons: bool| {
            std::panic::catch_unwind(|| {
                let values = collect::<u32>(Schedule::with_block(16), 0..3, &|_, sink| {
                    sink.extend(1..count + 1);
                    if abandons {
                        sink.abandon();
                    }
                });
                values.to_vec()
            })
            .ok()
        };
        assert_eq!(outcome(3, false), Some(vec![1, 2, 3]));
        assert_eq!(outcome(2, false), None);
        assert_eq!(outcome(4, false), None);
        assert_eq!(outcome(2, true), Some(vec![1, 2, 0]));
    }

    #[test]
    fn a_look_up_refuses_positions_outside_its_table() {
        let is_refused = |base: usize, position: u32| {
            std::panic::catch_unwind(|| look_up(&[7, 8], base, &[position]).len()).is_err()
        };
        assert!(look_up(&[7, 8], 5, &[6, 5]).eq(&[8, 7]));
        assert!(is_refused(5, 4) && is_refused(5, 7));
        // The table's end wraps around, and the position is its base as 32 bits.
        assert!(is_refused(usize::MAX, u32::MAX));
        assert!(is_refused(u32::MAX as usize, 0));
    }
}
