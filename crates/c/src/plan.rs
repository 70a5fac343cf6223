//! `windrow_plan`.

use std::ffi::c_char;
use std::sync::Arc;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{Schema, SchemaRef};
use windrow::sql::parse_expr_with;
use windrow::{Cancellation, Expr, Window};

use crate::arguments::{Out, fill, list, new_handle, required, take_before, text};
use crate::arrow::{export_batch, export_schema, import_batch, import_schema};
use crate::options::{Options, Threads};
use crate::status::{Failure, Result, Status};

pub struct Plan {
    pub plan: windrow::Plan,
    pub threads: Threads,
    /// One for each result, as it was given.
    pub exprs: Vec<Expr>,
    results: SchemaRef,
}

impl Plan {
    /// # Safety
    ///
    /// `windows` is NULL, or points to `count` C strings.
    unsafe fn new<E: ToString>(
        schema: Option<&FFI_ArrowSchema>,
        windows: *const *const c_char,
        count: usize,
        options: Option<&Options>,
        parse: impl Fn(&str, &Schema) -> std::result::Result<Expr, E>,
    ) -> Result<Self> {
        let schema = import_schema(schema)?;
        // SAFETY: the caller promises the list.
        let parsed = unsafe { parse_windows(windows, count, |text| parse(text, &schema)) }?;
        let Options { rules, threads, .. } = options.cloned().unwrap_or_default();
        let plan = windrow::Plan::from_exprs(Arc::new(schema), &parsed, &rules)?;
        let results = Arc::new(Schema::new(plan.fields().clone()));
        Ok(Self { plan, threads, exprs: parsed, results })
    }

    /// A column for each result, as a batch of so many rows.
    pub fn export(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<FFI_ArrowArray> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(export_batch(RecordBatch::try_new_with_options(
            self.results.clone(),
            columns,
            &options,
        )?))
    }
}

/// # Safety
///
/// `windows` is NULL, or points to `count` C strings.
pub unsafe fn parse_windows<E: ToString>(
    windows: *const *const c_char,
    count: usize,
    parse: impl Fn(&str) -> std::result::Result<Expr, E>,
) -> Result<Vec<Expr>> {
    let mut parsed = Vec::new();
    // SAFETY: the caller promises the list.
    for (index, &window) in unsafe { list(windows, count, "windows") }?.iter().enumerate() {
        let name = format!("windows[{index}]");
        // SAFETY: the caller promises each string.
        let window = parse(unsafe { text(window, &name) }?).map_err(|error| {
            Failure::new(Status::InvalidWindow, format!("{name}: {}", error.to_string()))
        });
        parsed.push(window?);
    }
    Ok(parsed)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_plan_from_sql(
    schema: Option<&FFI_ArrowSchema>,
    windows: *const *const c_char,
    count: usize,
    options: Option<&Options>,
    out: Out<Option<Box<Plan>>>,
) -> Status {
    let aggregates = options.map_or(&[][..], |options| &options.aggregates);
    let parse = |text: &str, schema: &Schema| parse_expr_with(text, schema, None, aggregates);
    // SAFETY: the header asks for so many C strings.
    new_handle(out, || unsafe { Plan::new(schema, windows, count, options, parse) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_plan_from_json(
    schema: Option<&FFI_ArrowSchema>,
    windows: *const *const c_char,
    count: usize,
    options: Option<&Options>,
    out: Out<Option<Box<Plan>>>,
) -> Status {
    let parse = |text: &str, _: &Schema| match serde_json::from_str::<serde_json::Value>(text) {
        Ok(message) if message.get("exprs").is_some() => serde_json::from_str(text),
        Ok(_) | Err(_) => serde_json::from_str::<Window>(text).map(Expr::from),
    };
    // SAFETY: the header asks for so many C strings.
    new_handle(out, || unsafe { Plan::new(schema, windows, count, options, parse) })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_plan_schema(plan: Option<&Plan>, out: Out<FFI_ArrowSchema>) -> Status {
    export_schema(out, || Ok(required(plan, "plan")?.results.clone()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_plan_evaluate(
    plan: Option<&Plan>,
    batch: *mut FFI_ArrowArray,
    cancellation: Option<&Cancellation>,
    out: *mut FFI_ArrowArray,
) -> Status {
    // SAFETY: the header asks for an array, and for room for one.
    let (batch, out) = unsafe { take_before(batch, FFI_ArrowArray::empty(), out) };
    fill(out, FFI_ArrowArray::empty(), || {
        let handle @ Plan { plan, threads, .. } = required(plan, "plan")?;
        // SAFETY: the header asks for a batch of the plan's schema.
        let batch = unsafe { import_batch(batch, plan.input_schema()) }?;
        let columns = threads.run(cancellation, || plan.evaluate(&batch))?;
        handle.export(columns, batch.num_rows())
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_plan_free(_: Option<Box<Plan>>) {}
