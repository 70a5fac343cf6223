//! A `windrow_stream` of windows over another table.

use std::ffi::c_char;
use std::sync::Arc;

use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_schema::ArrowError;
use windrow::sql::parse_expr_with;
use windrow::{Cancellation, JoinOrder, JoinPlan};

use crate::arguments::{Out, new_handle, required, take};
use crate::arrow::import_schema;
use crate::input_stream::InputStream;
use crate::options::Options;
use crate::plan::parse_windows;
use crate::status::{Status, catch};
use crate::stream::{Flags, Stream};

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_stream_new_join(
    left_schema: Option<&FFI_ArrowSchema>,
    right: *mut FFI_ArrowArrayStream,
    windows: *const *const c_char,
    count: usize,
    options: Option<&Options>,
    flags: u32,
    cancellation: Option<&Cancellation>,
    out: Out<Option<Box<Stream>>>,
) -> Status {
    // SAFETY: the header asks for a stream.
    let right = unsafe { take(right, FFI_ArrowArrayStream::empty()) };
    new_handle(out, || {
        let left = Arc::new(import_schema(left_schema)?);
        // SAFETY: the header asks for a stream that keeps to Arrow's specification.
        let mut right = unsafe { InputStream::new(required(right, "right")?) }?;
        let flags = Flags::new(flags, Flags::SORTED | Flags::RESULTS_ONLY | Flags::WHOLE_BUFFERS)?;
        let order = if flags.has(Flags::SORTED) { JoinOrder::Time } else { JoinOrder::Any };
        let Options { rules, threads, aggregates } = options.cloned().unwrap_or_default();
        let parse = |text: &str| parse_expr_with(text, &left, Some(&right.schema), &aggregates);
        // SAFETY: the header asks for so many C strings.
        let exprs = unsafe { parse_windows(windows, count, parse) }?;
        let plan = JoinPlan::from_exprs(left.clone(), right.schema.clone(), &exprs, &rules)?;
        let batches = std::iter::from_fn(move || {
            let batch = catch(|| right.next_batch());
            batch.map_err(|failure| ArrowError::CDataInterface(failure.message)).transpose()
        });
        Stream::with_flags(plan.stream(batches, order)?, &left, flags, &threads, cancellation)
    })
}
