//! The rayon pool that parallel work goes to, also in a process that was forked.
//!
//! A forked child inherits rayon's global pool without its threads, and would wait for them for
//! ever. So it starts a pool of its own.

use std::process;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// The process that first used the global pool, or 0.
static GLOBAL_POOL_OWNER: AtomicU32 = AtomicU32::new(0);

/// A forked child's process id and pool. The pool is leaked: a grandchild, which lacks its threads,
/// couldn't drop it.
static CHILD_POOL: Mutex<Option<(u32, &'static ThreadPool)>> = Mutex::new(None);

enum Pool {
    /// The pool that this thread belongs to, or else the global one.
    Current,
    OfChild(&'static ThreadPool),
    /// The work stays on this thread.
    Unavailable,
}

impl Pool {
    fn find() -> Self {
        if rayon::current_thread_index().is_some() {
            return Self::Current;
        }
        let this_process = process::id();
        match GLOBAL_POOL_OWNER.compare_exchange(0, this_process, Relaxed, Relaxed) {
            Ok(_) => Self::Current,
            Err(owner) if owner == this_process => Self::Current,
            Err(_) => child_pool(this_process).map_or(Self::Unavailable, Self::OfChild),
        }
    }
}

fn child_pool(this_process: u32) -> Option<&'static ThreadPool> {
    // The lock may be held by a thread that didn't survive the fork, so never block on it.
    let mut started = CHILD_POOL.try_lock().ok()?;
    if started.is_none_or(|(owner, _)| owner != this_process) {
        let pool = ThreadPoolBuilder::new().build().ok()?;
        *started = Some((this_process, Box::leak(Box::new(pool))));
    }
    started.map(|(_, pool)| pool)
}

/// How many threads would share parallel work.
pub fn count() -> usize {
    match Pool::find() {
        Pool::Current => rayon::current_num_threads(),
        Pool::OfChild(pool) => pool.current_num_threads(),
        Pool::Unavailable => 1,
    }
}

/// Runs `work` for each index below `count`. It isn't generic, so that rayon is compiled once.
pub fn for_each_index(count: usize, max_threads: usize, work: &(dyn Fn(usize) + Sync)) {
    let spawn = |jobs: usize, job: &(dyn Fn(usize) + Sync)| {
        (0..jobs).into_par_iter().with_max_len(1).for_each(job)
    };
    let next = AtomicUsize::new(0);
    let take_turns = |_| {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        indices.take_while(|&index| index < count).for_each(work)
    };
    let in_parallel = || {
        // Each running job holds scratch memory, so enforce `max_threads` by spawning that many
        // jobs.
        if max_threads < count.min(rayon::current_num_threads()) {
            spawn(max_threads, &take_turns)
        } else {
            spawn(count, work)
        }
    };
    match Pool::find() {
        Pool::Current => in_parallel(),
        Pool::OfChild(pool) => pool.install(in_parallel),
        Pool::Unavailable => (0..count).for_each(work),
    }
}
