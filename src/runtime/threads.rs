//! The rayon pool that parallel work goes to, also in a process that was forked.
//!
//! A forked child inherits rayon's global pool without its threads, and would wait for them for
//! ever. So it starts a pool of its own.

use std::process;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::helpers::with_helpers;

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

    fn threads(&self) -> usize {
        match self {
            Self::Current => rayon::current_num_threads(),
            Self::OfChild(pool) => pool.current_num_threads(),
            Self::Unavailable => 1,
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
    Pool::find().threads()
}

/// Runs `work` for each index below `count`. It isn't generic, so that rayon is compiled once.
///
/// The calling thread works too, so a short job doesn't wait for a sleeping thread to start it.
/// Each thread takes a range of neighboring indices first, and then what is left of the other
/// ranges.
pub fn for_each_index(count: usize, max_threads: usize, work: &(dyn Fn(usize) + Sync)) {
    let pool = Pool::find();
    // Each running job holds scratch memory, so no more than `max_threads` are spawned.
    let threads = pool.threads().min(max_threads).min(count);
    let start_of = |range: usize| range * count / threads;
    let next = Vec::from_iter((0..threads).map(|range| AtomicUsize::new(start_of(range))));
    let take_turns = |own: usize| {
        for range in (own..threads).chain(0..own) {
            let indices = std::iter::repeat_with(|| next[range].fetch_add(1, Relaxed));
            indices.take_while(|&index| index < start_of(range + 1)).for_each(work);
        }
    };
    match pool {
        Pool::Current if rayon::current_thread_index().is_some() => {
            let take_turns = &take_turns;
            rayon::in_place_scope(|scope| {
                (1..threads).for_each(|thread| scope.spawn(move |_| take_turns(thread)));
                take_turns(0);
            });
        }
        Pool::Current => with_helpers(threads, &take_turns, &|helper| rayon::spawn(helper)),
        Pool::OfChild(pool) => with_helpers(threads, &take_turns, &|helper| pool.spawn(helper)),
        Pool::Unavailable => take_turns(0),
    }
}
