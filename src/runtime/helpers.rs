//! Shares a job of a thread outside the pool with those of the pool's threads that come in time.
//!
//! Waking a thread takes as long as a moving mean of 100,000 rows does. A rayon scope would pay for
//! that twice: it waits for each helper to start, even if no work is left, and it then sleeps until
//! the last one ends.
#![allow(unsafe_code)]

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, PoisonError, RwLock, TryLockError};
use std::thread;
use std::time::{Duration, Instant};

/// So long the caller stays awake for helpers that are still at work.
const MAX_SPIN: Duration = Duration::from_micros(200);

type Job<'a> = &'a (dyn Fn(usize) + Sync);
type Helper = Box<dyn FnOnce() + Send>;

struct Shared {
    /// A helper holds a read lock while it works. The job is taken out before its borrow ends.
    job: RwLock<Option<Job<'static>>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Takes the job back when it is dropped, also during a panic.
struct Loan<'a>(&'a Shared);

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let mut waiting_since = None;
        let mut job = loop {
            match self.0.job.try_write() {
                Ok(job) => break job,
                Err(TryLockError::WouldBlock)
                    if waiting_since.get_or_insert_with(Instant::now).elapsed() < MAX_SPIN =>
                {
                    thread::yield_now();
                }
                Err(_) => break self.0.job.write().unwrap_or_else(PoisonError::into_inner),
            }
        };
        *job = None;
    }
}

/// Runs `job(0)` on this thread, which must be able to do all of the work. Each further number
/// below `threads` goes to a helper, which runs it unless that call has ended by then.
pub fn with_helpers(threads: usize, job: Job, spawn: &dyn Fn(Helper)) {
    // SAFETY: helpers reach the job only under a read lock, and `Loan` takes it out under the write
    // lock before this function returns or unwinds.
    let lent = unsafe { std::mem::transmute::<Job, Job<'static>>(job) };
    let shared = Arc::new(Shared { job: RwLock::new(Some(lent)), panic: Mutex::new(None) });
    let loan = Loan(&shared);
    for thread in 1..threads {
        let shared = shared.clone();
        spawn(Box::new(move || {
            let job = shared.job.read().unwrap_or_else(PoisonError::into_inner);
            let work = AssertUnwindSafe(|| job.inspect(|job| job(thread)));
            if let Err(payload) = panic::catch_unwind(work) {
                *shared.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
            }
        }));
    }
    job(0);
    drop(loan);
    let payload = shared.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
    if let Some(payload) = payload {
        panic::resume_unwind(payload);
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    fn on_new_thread(helper: Helper) {
        thread::spawn(helper);
    }

    #[test]
    fn a_helper_that_comes_late_does_nothing() {
        let runs = AtomicUsize::new(0);
        let late = RefCell::new(Vec::new());
        with_helpers(3, &|_| _ = runs.fetch_add(1, Relaxed), &|it| late.borrow_mut().push(it));
        assert_eq!(late.borrow().len(), 2);
        late.into_inner().into_iter().for_each(|helper| helper());
        assert_eq!(runs.into_inner(), 1);
    }

    #[test]
    fn the_caller_waits_for_a_helper_at_work_whichever_of_them_panics() {
        for panicking in [None, Some(0), Some(1)] {
            let started = Barrier::new(2);
            let ended = AtomicUsize::new(0);
            let job = |thread: usize| {
                started.wait();
                thread::sleep(10 * MAX_SPIN * thread as u32);
                ended.fetch_add(1, Relaxed);
                if panicking == Some(thread) {
                    panic::resume_unwind(Box::new(thread));
                }
            };
            let outcome = panic::catch_unwind(|| with_helpers(2, &job, &on_new_thread));
            assert_eq!(ended.into_inner(), 2);
            assert_eq!(outcome.err().map(|payload| *payload.downcast().unwrap()), panicking);
        }
    }
}
