//! `windrow_live`.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_schema::SchemaRef;
use windrow::{Budget, Cancellation};

use crate::arguments::{Out, fill, list, new_handle, required, take_before};
use crate::arrow::{export_batch, export_schema, import_batch, import_schema};
use crate::budget::{self, PoolFailure};
use crate::options::Threads;
use crate::plan::Plan;
use crate::status::{Failure, Result, Status, report};

pub struct Live {
    /// It is absent only while it gets another budget.
    live: Option<windrow::Live>,
    input: SchemaRef,
    threads: Threads,
    pool_failure: PoolFailure,
}

impl Live {
    fn run<R: Send>(
        &mut self,
        cancellation: Option<&Cancellation>,
        work: impl FnOnce(&mut windrow::Live) -> windrow::Result<R> + Send,
    ) -> Result<R> {
        let live = required(self.live.as_mut(), "live")?;
        let outcome = self.threads.run(cancellation, || work(live));
        // A call that has ended well has changed the state, and so must not be reported as failed.
        let of_pool = self.pool_failure.take();
        outcome.map_err(|failure| of_pool.map_or(failure, Failure::from))
    }

    fn set_budget(&mut self, budget: Budget) {
        self.live = self.live.take().map(|live| live.with_budget(budget));
    }
}

#[unsafe(no_mangle)]
extern "C" fn windrow_live_new(plan: Option<&Plan>, out: Out<Option<Box<Live>>>) -> Status {
    new_handle(out, || {
        let Plan { plan, threads, .. } = required(plan, "plan")?;
        // Without a budget, a failed allocation would end the host's process.
        let live = plan.live()?.with_budget(Budget::new(Budget::default_limit()));
        Ok(Live {
            live: Some(live),
            input: plan.input_schema().clone(),
            threads: threads.clone(),
            pool_failure: PoolFailure::default(),
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_live_set_memory_limit(live: Option<&mut Live>, bytes: usize) -> Status {
    report(|| {
        required(live, "live")?.set_budget(Budget::new(bytes));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_live_set_budget(
    live: Option<&mut Live>,
    budget: Option<&budget::Budget>,
) -> Status {
    report(|| {
        let live = required(live, "live")?;
        live.set_budget(required(budget, "budget")?.lend(&live.pool_failure));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_live_schema(live: Option<&mut Live>, out: Out<FFI_ArrowSchema>) -> Status {
    export_schema(out, || required(live, "live")?.run(None, |live| Ok(live.schema())))
}

/// # Safety
///
/// As the header asks of `windrow_live_update`.
unsafe fn evaluate(
    live: Option<&mut Live>,
    batch: *mut FFI_ArrowArray,
    cancellation: Option<&Cancellation>,
    out: *mut FFI_ArrowArray,
    step: fn(&mut windrow::Live, &RecordBatch) -> windrow::Result<RecordBatch>,
) -> Status {
    // SAFETY: the header asks for an array, and for room for one.
    let (batch, out) = unsafe { take_before(batch, FFI_ArrowArray::empty(), out) };
    fill(out, FFI_ArrowArray::empty(), || {
        let live = required(live, "live")?;
        // SAFETY: the header asks for a batch of the plan's schema.
        let batch = unsafe { import_batch(batch, &live.input) }?;
        live.run(cancellation, |live| step(live, &batch)).map(export_batch)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_live_update(
    live: Option<&mut Live>,
    batch: *mut FFI_ArrowArray,
    cancellation: Option<&Cancellation>,
    out: *mut FFI_ArrowArray,
) -> Status {
    // SAFETY: the caller keeps to the header.
    unsafe { evaluate(live, batch, cancellation, out, windrow::Live::update) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_live_peek(
    live: Option<&mut Live>,
    batch: *mut FFI_ArrowArray,
    cancellation: Option<&Cancellation>,
    out: *mut FFI_ArrowArray,
) -> Status {
    // SAFETY: the caller keeps to the header.
    unsafe { evaluate(live, batch, cancellation, out, |live, batch| live.peek(batch)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_live_advance(
    live: Option<&mut Live>,
    schema: Option<&FFI_ArrowSchema>,
    time: *mut FFI_ArrowArray,
    out: *mut FFI_ArrowArray,
) -> Status {
    // SAFETY: the header asks for an array, and for room for one.
    let (time, out) = unsafe { take_before(time, FFI_ArrowArray::empty(), out) };
    fill(out, FFI_ArrowArray::empty(), || {
        let live = required(live, "live")?;
        // SAFETY: the header asks for a batch of this schema.
        let batch = unsafe { import_batch(time, &Arc::new(import_schema(schema)?)) }?;
        let [time] = batch.columns() else {
            return Err(Failure::of_argument("`time` must have one column"));
        };
        live.run(None, |live| live.advance(time)).map(export_batch)
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_live_finish(live: Option<&mut Live>, out: Out<FFI_ArrowArray>) -> Status {
    fill(out, FFI_ArrowArray::empty(), || {
        required(live, "live")?.run(None, windrow::Live::finish).map(export_batch)
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_live_retained_bytes(live: Option<&mut Live>, out: Out<usize>) -> Status {
    fill(out, 0, || required(live, "live")?.run(None, |live| Ok(live.retained_bytes())))
}

/// `windrow_bytes`, which owns its data.
#[repr(C)]
struct Bytes {
    data: *mut u8,
    size: usize,
}

impl Bytes {
    const NONE: Self = Self { data: std::ptr::null_mut(), size: 0 };

    fn new(bytes: Vec<u8>) -> Self {
        Self { size: bytes.len(), data: Box::into_raw(bytes.into_boxed_slice()).cast() }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_bytes_free(bytes: Option<&mut Bytes>) {
    let Bytes { data, size } = bytes.map_or(Bytes::NONE, |it| std::mem::replace(it, Bytes::NONE));
    if !data.is_null() {
        // SAFETY: the header asks for bytes as `Bytes::new` made them.
        drop(unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(data, size)) });
    }
}

#[unsafe(no_mangle)]
extern "C" fn windrow_live_save(live: Option<&mut Live>, out: Out<Bytes>) -> Status {
    fill(out, Bytes::NONE, || required(live, "live")?.run(None, |it| it.save()).map(Bytes::new))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_live_restore(
    live: Option<&mut Live>,
    data: *const u8,
    size: usize,
) -> Status {
    report(|| {
        // SAFETY: the header asks for so many bytes.
        let saved = unsafe { list(data, size, "data") }?;
        required(live, "live")?.run(None, |live| live.restore(saved))
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_live_keys(
    live: Option<&mut Live>,
    schema: Out<FFI_ArrowSchema>,
    out: Out<FFI_ArrowArray>,
) -> Status {
    let schema = schema.map(|schema| schema.write(FFI_ArrowSchema::empty()));
    fill(out, FFI_ArrowArray::empty(), || {
        let keys = required(live, "live")?.run(None, |live| live.keys())?;
        *required(schema, "schema")? = FFI_ArrowSchema::try_from(&*keys.schema())?;
        Ok(export_batch(keys))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_live_save_keys(
    live: Option<&mut Live>,
    is_kept: *const u8,
    count: usize,
    out: Out<Bytes>,
) -> Status {
    fill(out, Bytes::NONE, || {
        // SAFETY: the header asks for so many flags.
        let flags = unsafe { list(is_kept, count, "is_kept") }?;
        let flags = Vec::from_iter(flags.iter().map(|&flag| flag != 0));
        required(live, "live")?.run(None, |live| live.save_keys(&flags)).map(Bytes::new)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_live_merge(
    live: Option<&mut Live>,
    data: *const u8,
    size: usize,
) -> Status {
    report(|| {
        // SAFETY: the header asks for so many bytes.
        let saved = unsafe { list(data, size, "data") }?;
        required(live, "live")?.run(None, |live| live.merge(saved))
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_live_free(_: Option<Box<Live>>) {}
