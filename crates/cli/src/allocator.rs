//! The program's allocator.
#![allow(unsafe_code)]

use libmimalloc_sys::{mi_option_purge_delay, mi_option_set};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// mimalloc gives large blocks back to the system at once, and faulting their pages in again costs
/// as much as most windows do. Call this before any thread starts.
pub fn keep_freed_pages() {
    // SAFETY: setting an option is only unsafe beside other threads, and there are none yet.
    unsafe { mi_option_set(mi_option_purge_delay, -1) };
}
