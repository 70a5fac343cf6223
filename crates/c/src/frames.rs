//! A plan's calls over frames that the host has made.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType;
use windrow::{Cancellation, Exclude, Expr, FrameRanges, SortedRows, Window};

use crate::arguments::{fill, required, take, take_before};
use crate::arrow::{import_batch, import_schema};
use crate::plan::Plan;
use crate::status::{Failure, Result, Status};

/// What the host asks for.
struct Request<'a> {
    plan: &'a Plan,
    windows: Vec<&'a Window>,
    batch: RecordBatch,
    starts: ArrayRef,
    ends: ArrayRef,
    cancellation: Option<&'a Cancellation>,
}

/// # Safety
///
/// As the header asks of `windrow_plan_evaluate_row_frames`.
unsafe fn evaluate(
    plan: Option<&Plan>,
    batch: *mut FFI_ArrowArray,
    frames_schema: Option<&FFI_ArrowSchema>,
    frames: *mut FFI_ArrowArray,
    cancellation: Option<&Cancellation>,
    out: *mut FFI_ArrowArray,
    results_of: fn(&Request) -> Result<Vec<ArrayRef>>,
) -> Status {
    // SAFETY: the header asks for an array.
    let frames = unsafe { take(frames, FFI_ArrowArray::empty()) };
    // SAFETY: the header asks for an array, and for room for one.
    let (batch, out) = unsafe { take_before(batch, FFI_ArrowArray::empty(), out) };
    fill(out, FFI_ArrowArray::empty(), || {
        let plan = required(plan, "plan")?;
        let windows = plan.exprs.iter().enumerate().map(|(index, it)| bare_window(it, index));
        let windows = windows.collect::<Result<_>>()?;
        // SAFETY: the header asks for a batch of the plan's schema.
        let batch = unsafe { import_batch(batch, plan.plan.input_schema()) }?;
        let frames_schema = import_schema(Some(required(frames_schema, "frames_schema")?))?;
        // SAFETY: the header asks for a batch of this schema.
        let frames =
            unsafe { import_batch(Some(required(frames, "frames")?), &Arc::new(frames_schema)) }?;
        let [starts, ends] = frames.columns() else {
            return Err(Failure::of_argument("`frames` must have two columns"));
        };
        let request = Request {
            plan,
            windows,
            batch,
            starts: starts.clone(),
            ends: ends.clone(),
            cancellation,
        };
        plan.export(results_of(&request)?, frames.num_rows())
    })
}

fn bare_window(expr: &Expr, index: usize) -> Result<&Window> {
    let excludes = |window: &Window| {
        window.get_over().get_frame().is_some_and(|it| it.get_exclude() != Exclude::NoOthers)
    };
    expr.get_window().filter(|window| !excludes(window)).ok_or_else(|| {
        let cause =
            format!("windows[{index}]: the host's frames are for one call, without EXCLUDE");
        Failure::new(Status::InvalidWindow, cause)
    })
}

fn over_row_numbers(request: &Request) -> Result<Vec<ArrayRef>> {
    let Request { plan, windows, batch, starts, ends, cancellation } = request;
    let ranges = FrameRanges::new(row_numbers(starts, "starts")?, row_numbers(ends, "ends")?)?;
    let of_window = |it: &&Window| ranges.evaluate(it.get_call(), batch, plan.plan.options());
    plan.threads.run(*cancellation, || windows.iter().map(of_window).collect())
}

fn row_numbers(column: &ArrayRef, name: &str) -> Result<Vec<u32>> {
    // A number that is no row's becomes a null.
    let numbers =
        column.data_type().is_integer().then(|| arrow_cast::cast(column, &DataType::UInt32));
    match numbers.transpose()?.filter(|numbers| numbers.null_count() == 0) {
        Some(numbers) => Ok(numbers.as_primitive::<UInt32Type>().values().to_vec()),
        None => {
            let cause =
                format!("the frames' {name} must be row numbers, and none null or negative");
            Err(Failure::new(Status::InvalidData, cause))
        }
    }
}

fn between_values(request: &Request) -> Result<Vec<ArrayRef>> {
    let Request { plan, windows, batch, starts, ends, cancellation } = request;
    if starts.len() != batch.num_rows() {
        let cause = format!("there are {} frames for {} rows", starts.len(), batch.num_rows());
        return Err(Failure::new(Status::InvalidData, cause));
    }
    let options = plan.plan.options();
    let is_given = |bounds: &&ArrayRef| !bounds.data_type().is_null();
    let of_window = |window: &&Window| {
        let rows = SortedRows::new(batch, window.get_over(), options)?;
        let ranges =
            rows.frame_ranges_between(Some(starts).filter(is_given), Some(ends).filter(is_given))?;
        ranges.evaluate(window.get_call(), batch, options)
    };
    plan.threads.run(*cancellation, || windows.iter().map(of_window).collect())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_plan_evaluate_row_frames(
    plan: Option<&Plan>,
    batch: *mut FFI_ArrowArray,
    frames_schema: Option<&FFI_ArrowSchema>,
    frames: *mut FFI_ArrowArray,
    cancellation: Option<&Cancellation>,
    out: *mut FFI_ArrowArray,
) -> Status {
    // SAFETY: the caller keeps to the header.
    unsafe { evaluate(plan, batch, frames_schema, frames, cancellation, out, over_row_numbers) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_plan_evaluate_range_frames(
    plan: Option<&Plan>,
    batch: *mut FFI_ArrowArray,
    frames_schema: Option<&FFI_ArrowSchema>,
    frames: *mut FFI_ArrowArray,
    cancellation: Option<&Cancellation>,
    out: *mut FFI_ArrowArray,
) -> Status {
    // SAFETY: the caller keeps to the header.
    unsafe { evaluate(plan, batch, frames_schema, frames, cancellation, out, between_values) }
}
