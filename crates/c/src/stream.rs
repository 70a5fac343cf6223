//! `windrow_stream`.

use std::ffi::c_char;

use arrow_array::RecordBatch;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_schema::SchemaRef;
use windrow::{Budget, Cancellation, Column, InputOrder, SortKey};

use crate::arguments::{Out, fill, list, new_handle, required, text};
use crate::arrow::{export_batch, export_schema, import_batch};
use crate::options::Threads;
use crate::plan::Plan;
use crate::status::{Failure, Result, Status, catch, report};

pub const SORTED: u32 = 1;
const UNCHECKED: u32 = 2;

pub struct Stream {
    /// After a failure, what it was. That covers a batch that the library never saw.
    state: Result<windrow::Stream>,
    pub input: SchemaRef,
    pub output: SchemaRef,
    threads: Threads,
    cancellation: Option<Cancellation>,
    has_begun: bool,
}

impl Stream {
    fn new(
        plan: Option<&Plan>,
        order: InputOrder,
        flags: u32,
        cancellation: Option<&Cancellation>,
    ) -> Result<Self> {
        let Plan { plan, threads, .. } = required(plan, "plan")?;
        let order = match flags {
            0 => order,
            UNCHECKED => order.unchecked(),
            _ => return Err(Failure::of_argument("`order_flags` has a flag that doesn't apply")),
        };
        Ok(Self::of(plan.stream(order)?, plan.input_schema(), threads, cancellation))
    }

    /// `stream` takes batches of the schema `input`.
    pub fn of(
        stream: windrow::Stream,
        input: &SchemaRef,
        threads: &Threads,
        cancellation: Option<&Cancellation>,
    ) -> Self {
        // Without a budget, a failed allocation would end the host's process.
        let stream = stream.with_budget(Budget::new(Budget::default_limit()).with_spill());
        Self {
            input: input.clone(),
            output: stream.schema(),
            state: Ok(stream),
            threads: threads.clone(),
            cancellation: cancellation.cloned(),
            has_begun: false,
        }
    }

    fn step<R: Send>(
        &mut self,
        work: impl FnOnce(&mut windrow::Stream) -> windrow::Result<R> + Send,
    ) -> Result<R> {
        let stream = self.state.as_mut().map_err(|failure| failure.clone())?;
        let outcome = catch(|| self.threads.run(self.cancellation.as_ref(), || work(stream)));
        outcome.inspect_err(|failure| self.state = Err(failure.clone()))
    }

    /// A batch that couldn't be read fails the stream, since later results would lack its rows.
    pub fn push(&mut self, batch: Result<RecordBatch>) -> Result<()> {
        self.has_begun = true;
        match batch {
            Ok(batch) => self.step(|stream| stream.push(batch)),
            Err(failure) => {
                let first = self.state.as_ref().err().cloned().unwrap_or(failure);
                self.state = Err(first.clone());
                Err(first)
            }
        }
    }

    pub fn finish(&mut self) -> Result<()> {
        self.step(windrow::Stream::finish)
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.step(windrow::Stream::next_batch)
    }
}

#[unsafe(no_mangle)]
extern "C" fn windrow_stream_new(
    plan: Option<&Plan>,
    flags: u32,
    cancellation: Option<&Cancellation>,
    out: Out<Option<Box<Stream>>>,
) -> Status {
    let order = if flags & SORTED == 0 { InputOrder::any() } else { InputOrder::sorted() };
    new_handle(out, || Stream::new(plan, order, flags & !SORTED, cancellation))
}

#[repr(C)]
struct RawSortKey {
    column: usize,
    descending: i32,
    nulls_first: i32,
}

impl RawSortKey {
    fn to_key(&self) -> SortKey {
        let column = Column::at(self.column);
        let key = if self.descending == 0 { SortKey::asc(column) } else { SortKey::desc(column) };
        if self.nulls_first == 0 { key.nulls_last() } else { key.nulls_first() }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_stream_new_grouped(
    plan: Option<&Plan>,
    grouped_by: *const usize,
    grouped_count: usize,
    sorted_by: *const RawSortKey,
    sorted_count: usize,
    flags: u32,
    cancellation: Option<&Cancellation>,
    out: Out<Option<Box<Stream>>>,
) -> Status {
    new_handle(out, || {
        // SAFETY: the header asks for so many columns.
        let grouped_by = unsafe { list(grouped_by, grouped_count, "grouped_by") }?;
        // SAFETY: the header asks for so many keys.
        let sorted_by = unsafe { list(sorted_by, sorted_count, "sorted_by") }?;
        let order = InputOrder::grouped_by(grouped_by.iter().copied().map(Column::at));
        let order = order.sorted_by(sorted_by.iter().map(RawSortKey::to_key));
        Stream::new(plan, order, flags, cancellation)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_stream_set_memory_limit(
    stream: Option<&mut Stream>,
    bytes: usize,
    spill_dir: *const c_char,
) -> Status {
    report(|| {
        let stream = required(stream, "stream")?;
        let too_late = Failure::of_argument("a memory limit must be set before the first push");
        if stream.has_begun {
            return Err(too_late);
        }
        let mut budget = Budget::new(bytes);
        if !spill_dir.is_null() {
            // SAFETY: the header asks for a C string.
            budget = budget.with_spill_dir(unsafe { text(spill_dir, "spill_dir") }?);
        }
        let state = std::mem::replace(&mut stream.state, Err(too_late));
        stream.state = state.map(|it| it.with_budget(budget));
        Ok(())
    })
}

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
        let batch = catch(|| unsafe { import_batch(batch, &stream.input) });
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
extern "C" fn windrow_stream_free(_: Option<Box<Stream>>) {}
