//! Counts the bytes that a test allocates, on its own thread and on rayon's workers.
//!
//! Tests run side by side in one process. So a test that asks for a count joins a rayon pool of its
//! own, which then takes its parallel work, and only that pool's threads share its meter.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, OnceCell};
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::{ThreadPool, ThreadPoolBuilder};

const THREADS: usize = 3;

#[derive(Default)]
struct Meter {
    live: AtomicIsize,
    peak: AtomicIsize,
}

thread_local! {
    static METER: Cell<Option<&'static Meter>> = const { Cell::new(None) };
    static POOL: OnceCell<ThreadPool> = const { OnceCell::new() };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn count(bytes: isize) {
    if let Some(meter) = METER.get() {
        let live = meter.live.fetch_add(bytes, Relaxed) + bytes;
        meter.peak.fetch_max(live, Relaxed);
    }
}

/// This test's meter, which starts at the first call.
fn meter() -> &'static Meter {
    METER.get().unwrap_or_else(|| {
        let meter: &Meter = Box::leak(Box::default());
        let start = || ThreadPoolBuilder::new().num_threads(THREADS).use_current_thread().build();
        POOL.with(|pool| {
            pool.get_or_init(|| start().unwrap()).broadcast(|_| METER.set(Some(meter)));
        });
        meter
    })
}

/// The bytes that this test has allocated and not freed. Only differences mean anything.
pub fn live_bytes() -> isize {
    meter().live.load(Relaxed)
}

/// The most bytes that `work` held at once.
pub fn peak_bytes(work: impl FnOnce()) -> isize {
    let before = live_bytes();
    meter().peak.store(before, Relaxed);
    work();
    meter().peak.load(Relaxed) - before
}

#[test]
fn the_meter_counts_workers_and_no_other_threads() {
    const BYTES: usize = 1 << 20;
    let megabytes = |bytes: isize| (bytes as f64 / BYTES as f64).round() as usize;
    let before = live_bytes();
    let held = rayon::broadcast(|_| vec![0_u8; BYTES]);
    assert_eq!(megabytes(live_bytes() - before), THREADS);
    drop(held);
    assert_eq!(megabytes(live_bytes() - before), 0);

    let on_workers = peak_bytes(|| drop(rayon::broadcast(|_| vec![0_u8; BYTES])));
    assert_eq!(megabytes(on_workers), THREADS);
    let elsewhere = peak_bytes(|| std::thread::spawn(|| drop(vec![0_u8; BYTES])).join().unwrap());
    assert_eq!(megabytes(elsewhere), 0);
}
