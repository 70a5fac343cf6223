//! `windrow_budget`, and the host's memory pool.

use std::ffi::{c_char, c_void};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use windrow::MemoryPool;

use crate::arguments::{Out, new_handle, required, text};
use crate::host::{Context, HostError, Message, RawContext};
use crate::spill_store::{HostStore, RawSpillStore};
use crate::status::{Result, Status, report};

type TryGrow = unsafe extern "C" fn(*mut c_void, usize, *mut i32) -> Message;
type Shrink = unsafe extern "C" fn(*mut c_void, usize);

pub struct Budget {
    memory: Memory,
    spill: Option<Spill>,
}

enum Memory {
    Fixed(windrow::Budget),
    Host(HostPool),
}

enum Spill {
    Folder(PathBuf),
    Host(Arc<HostStore>),
}

impl Budget {
    /// The budget for one stream or live state, whose own `failure` it is if the pool fails.
    pub fn lend(&self, failure: &PoolFailure) -> windrow::Budget {
        let budget = match &self.memory {
            Memory::Fixed(budget) => budget.clone(),
            Memory::Host(pool) => windrow::Budget::from_pool(Arc::new(HostPool {
                failure: failure.clone(),
                ..pool.clone()
            })),
        };
        match &self.spill {
            None => budget,
            Some(Spill::Folder(folder)) => budget.with_spill_dir(folder),
            Some(Spill::Host(store)) => budget.with_spill_store(store.clone()),
        }
    }
}

/// The library's pools can only refuse. So a failure is a refusal, and waits here for the call's end.
#[derive(Clone, Default)]
pub struct PoolFailure(Arc<Mutex<Option<HostError>>>);

impl PoolFailure {
    pub fn take(&self) -> Option<HostError> {
        self.slot().take()
    }

    fn slot(&self) -> MutexGuard<'_, Option<HostError>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[repr(C)]
struct RawPool {
    context: RawContext,
    try_grow: Option<TryGrow>,
    shrink: Option<Shrink>,
}

#[derive(Clone)]
struct HostPool {
    context: Arc<Context>,
    try_grow: TryGrow,
    shrink: Shrink,
    failure: PoolFailure,
}

impl HostPool {
    /// # Safety
    ///
    /// The pool keeps to the header, and nothing else releases its context.
    unsafe fn new(raw: &RawPool) -> Result<Self> {
        Ok(Self {
            // SAFETY: the caller promises it.
            context: Arc::new(unsafe { Context::new(raw.context) }),
            try_grow: required(raw.try_grow, "pool->try_grow")?,
            shrink: required(raw.shrink, "pool->shrink")?,
            failure: PoolFailure::default(),
        })
    }
}

impl MemoryPool for HostPool {
    fn try_grow(&self, bytes: usize) -> bool {
        // No pool has more, and a host's count is often signed.
        if self.failure.slot().is_some() || bytes > isize::MAX.unsigned_abs() / 2 {
            return false;
        }
        let mut is_granted = 0;
        // SAFETY: the caller of `new` promised the callback.
        let asked = unsafe {
            HostError::check(
                "try_grow",
                (self.try_grow)(self.context.pointer(), bytes, &raw mut is_granted),
            )
        };
        asked.map_err(|error| *self.failure.slot() = Some(error)).is_ok() && is_granted != 0
    }

    fn shrink(&self, bytes: usize) {
        // SAFETY: the caller of `new` promised the callback.
        unsafe { (self.shrink)(self.context.pointer(), bytes) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn windrow_budget_new(bytes: usize, out: Out<Option<Box<Budget>>>) -> Status {
    new_handle(out, || {
        Ok(Budget { memory: Memory::Fixed(windrow::Budget::new(bytes)), spill: None })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_budget_from_pool(
    pool: Option<&RawPool>,
    out: Out<Option<Box<Budget>>>,
) -> Status {
    // SAFETY: the header asks for such a pool. It is taken before any check, so that a failure releases it.
    let pool = required(pool, "pool").and_then(|raw| unsafe { HostPool::new(raw) });
    new_handle(out, || Ok(Budget { memory: Memory::Host(pool?), spill: None }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_budget_set_spill_dir(
    budget: Option<&mut Budget>,
    folder: *const c_char,
) -> Status {
    report(|| {
        // SAFETY: the header asks for a C string.
        let folder = unsafe { text(folder, "spill_dir") }?;
        required(budget, "budget")?.spill = Some(Spill::Folder(folder.into()));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_budget_set_spill_store(
    budget: Option<&mut Budget>,
    store: Option<&RawSpillStore>,
) -> Status {
    report(|| {
        // SAFETY: the header asks for such a store.
        let store = unsafe { HostStore::new(required(store, "store")?) }?;
        required(budget, "budget")?.spill = Some(Spill::Host(Arc::new(store)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_budget_free(_: Option<Box<Budget>>) {}
