//! The module's allocator. Faulting in the pages of a fresh buffer costs as much as most windows do,
//! so freed pages are kept while calls keep coming, and given back when they stop.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use libmimalloc_sys::{mi_collect, mi_option_arena_purge_immediate_size, mi_option_set};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const LARGEST_KEPT_KIB: std::ffi::c_long = 1 << 20;
const IDLE_TIME: Duration = Duration::from_secs(2);

/// By default, mimalloc gives a large block back at once. Call this before any thread starts.
pub fn keep_freed_pages() {
    // SAFETY: setting an option is only unsafe beside other threads that use this copy of mimalloc,
    // and there are none yet.
    unsafe { mi_option_set(mi_option_arena_purge_immediate_size, LARGEST_KEPT_KIB) };
}

/// Gives freed pages back once the module is idle. mimalloc has no thread of its own for that.
pub struct Sweeper {
    /// Whether a call has ended since the thread last looked.
    has_new_call: Arc<AtomicBool>,
    /// Without it, pages go back during later calls.
    thread: Option<JoinHandle<()>>,
}

impl Sweeper {
    pub fn start() -> Self {
        let has_new_call = Arc::new(AtomicBool::new(false));
        let flag = has_new_call.clone();
        let sweep = move || loop {
            thread::park();
            while flag.swap(false, Relaxed) {
                thread::sleep(IDLE_TIME);
            }
            // SAFETY: it frees nothing that is in use, and any thread may call it.
            unsafe { mi_collect(true) };
        };
        let thread = thread::Builder::new().name("windrow-sweeper".to_owned()).spawn(sweep).ok();
        Self { has_new_call, thread }
    }

    /// It wakes the thread at most once in its idle time, so that a call pays for no system call.
    pub fn note_call(&self) {
        if !self.has_new_call.swap(true, Relaxed) {
            self.thread.iter().for_each(|thread| thread.thread().unpark());
        }
    }
}
