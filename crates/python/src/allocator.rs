//! The module's allocator. Faulting in the pages of a fresh buffer costs as much as most windows do,
//! so freed pages are kept while calls keep coming, and given back when they stop.
#![allow(unsafe_code)]

use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use libmimalloc_sys::{mi_collect, mi_option_arena_purge_immediate_size, mi_option_set};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const LARGEST_KEPT_KIB: std::ffi::c_long = 1 << 20;
const IDLE_TIME: Duration = Duration::from_secs(4);

/// By default, mimalloc gives a large block back at once. Call this before any thread starts.
pub fn keep_freed_pages() {
    // SAFETY: setting an option is only unsafe beside other threads that use this copy of mimalloc,
    // and there are none yet.
    unsafe { mi_option_set(mi_option_arena_purge_immediate_size, LARGEST_KEPT_KIB) };
}

/// Gives freed pages back once the module is idle. mimalloc has no thread of its own for that.
pub struct Sweeper(Sender<()>);

impl Sweeper {
    pub fn start() -> Self {
        let (sender, calls) = mpsc::channel();
        let sweep = move || {
            while calls.recv().is_ok() {
                while calls.recv_timeout(IDLE_TIME).is_ok() {}
                // SAFETY: it frees nothing that is in use, and any thread may call it.
                unsafe { mi_collect(true) };
            }
        };
        // Without the thread, pages go back during later calls.
        drop(thread::Builder::new().name("windrow-sweeper".to_owned()).spawn(sweep));
        Self(sender)
    }

    pub fn note_call(&self) {
        self.0.send(()).unwrap_or_default();
    }
}
