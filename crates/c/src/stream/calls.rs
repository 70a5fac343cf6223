//! The functions that run a stream, and that ask about it.

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};

use super::handle::Stream;
use crate::arguments::{Out, fill, required};
use crate::arrow::{export_batch, export_schema};
use crate::status::{Failure, Status, report};

#[unsafe(no_mangle)]
extern "C" fn windrow_stream_schema(stream: Option<&Stream>, out: Out<FFI_ArrowSchema>) -> Status {
    export_schema(out, || Ok(required(stream, "stream")?.output.clone()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_stream_push(
    stream: Option<&mut Stream>,
    batch: Option<&mut FFI_ArrowArray>,
) -> Status {
    // It is moved before any check, so that a failure releases it too.
    let batch = batch.map(|batch| std::mem::replace(batch, FFI_ArrowArray::empty()));
    report(|| {
        let stream = required(stream, "stream")?;
        // SAFETY: the header asks for a batch of the plan's schema.
        let batch = unsafe { stream.import(batch) };
        stream.push(batch)
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_stream_finish(stream: Option<&mut Stream>) -> Status {
    report(|| required(stream, "stream")?.finish())
}

#[unsafe(no_mangle)]
extern "C" fn windrow_stream_next(stream: Option<&mut Stream>, out: Out<FFI_ArrowArray>) -> Status {
    fill(out, FFI_ArrowArray::empty(), || {
        let batch = required(stream, "stream")?.next_batch()?;
        Ok(batch.map_or_else(FFI_ArrowArray::empty, export_batch))
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_stream_spill(stream: Option<&mut Stream>) -> Status {
    report(|| required(stream, "stream")?.spill())
}

#[unsafe(no_mangle)]
extern "C" fn windrow_stream_resume(stream: Option<&mut Stream>) -> Status {
    report(|| required(stream, "stream")?.resume())
}

#[unsafe(no_mangle)]
extern "C" fn windrow_stream_metric(stream: Option<&Stream>, metric: i32, out: Out<u64>) -> Status {
    fill(out, 0, || {
        let metrics = required(stream, "stream")?.metrics()?;
        // In the order of the header's `windrow_metric`.
        let values = [
            metrics.retained_bytes as u64,
            metrics.reserved_bytes as u64,
            metrics.peak_reserved_bytes as u64,
            metrics.spilled_rows,
            metrics.spilled_bytes,
            metrics.spill_files,
        ];
        let value = usize::try_from(metric).ok().and_then(|index| values.get(index).copied());
        value.ok_or_else(|| Failure::of_argument(format!("there is no metric {metric}")))
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_stream_free(_: Option<Box<Stream>>) {}
