//! The functions that make a stream of a plan, and their flags.

use arrow_schema::SchemaRef;
use windrow::{Budget, Cancellation, Column, InputOrder, SortKey};

use super::handle::Stream;
use crate::arguments::{Out, list, new_handle, required};
use crate::options::Threads;
use crate::plan::Plan;
use crate::projection::Projection;
use crate::status::{Failure, Result, Status};

#[derive(Clone, Copy)]
pub struct Flags(u32);

impl Flags {
    pub const SORTED: u32 = 1;
    const UNCHECKED: u32 = 2;
    pub const RESULTS_ONLY: u32 = 4;
    const ANY_OUTPUT_ORDER: u32 = 8;
    pub const WHOLE_BUFFERS: u32 = 16;
    /// Those of every stream that evaluates a plan.
    const OF_PLAN: u32 =
        Self::UNCHECKED | Self::RESULTS_ONLY | Self::ANY_OUTPUT_ORDER | Self::WHOLE_BUFFERS;

    pub fn new(given: u32, allowed: u32) -> Result<Self> {
        let flags = Self(given);
        if given & !allowed != 0 {
            return Err(Failure::of_argument("`flags` has a flag that doesn't apply"));
        }
        if flags.has(Self::RESULTS_ONLY) && flags.has(Self::ANY_OUTPUT_ORDER) {
            return Err(Failure::of_argument("results alone must come in their rows' order"));
        }
        Ok(flags)
    }

    pub fn has(self, flag: u32) -> bool {
        self.0 & flag != 0
    }
}

impl Stream {
    /// The host pushes batches of the schema `input`.
    pub fn with_flags(
        mut stream: windrow::Stream,
        input: &SchemaRef,
        flags: Flags,
        threads: &Threads,
        cancellation: Option<&Cancellation>,
    ) -> Result<Self> {
        if !flags.has(Flags::WHOLE_BUFFERS) {
            stream = stream.with_imported_input();
        }
        let mut handle = Self::new(stream, input, threads, cancellation);
        handle.keeps_order = !flags.has(Flags::ANY_OUTPUT_ORDER);
        if flags.has(Flags::RESULTS_ONLY) {
            handle.give_results_only();
        }
        // Without a budget, a failed allocation would end the host's process.
        handle.set_budget(Budget::new(Budget::default_limit()).with_spill())?;
        Ok(handle)
    }

    /// `order` is a promise about `ordered_columns`, and about the windows' own keys.
    fn of_plan(
        plan: &Plan,
        order: InputOrder,
        ordered_columns: &[usize],
        flags: Flags,
        cancellation: Option<&Cancellation>,
    ) -> Result<Self> {
        let order = if flags.has(Flags::UNCHECKED) { order.unchecked() } else { order };
        let input = plan.plan.input_schema();
        let mut stream = plan.plan.stream(order.clone())?;
        let mut projection = None;
        if flags.has(Flags::RESULTS_ONLY) {
            let mut kept = plan.plan.columns_read();
            kept.extend(ordered_columns);
            kept.sort_unstable();
            kept.dedup();
            let narrow = Projection::new(input, kept)?;
            // A column that is named but not read, as the frame offset of a rank is, must keep its type.
            let narrowed =
                windrow::Plan::from_exprs(narrow.schema.clone(), &plan.exprs, plan.plan.options());
            if let Some(narrowed) = narrowed.ok().filter(|it| it.fields() == plan.plan.fields()) {
                stream = narrowed.stream(order)?;
                projection = Some(narrow);
            }
        }
        let mut handle = Self::with_flags(stream, input, flags, &plan.threads, cancellation)?;
        handle.projection = projection;
        Ok(handle)
    }
}

#[unsafe(no_mangle)]
extern "C" fn windrow_stream_new(
    plan: Option<&Plan>,
    flags: u32,
    cancellation: Option<&Cancellation>,
    out: Out<Option<Box<Stream>>>,
) -> Status {
    new_handle(out, || {
        let flags = Flags::new(flags, Flags::OF_PLAN | Flags::SORTED)?;
        let order = if flags.has(Flags::SORTED) { InputOrder::sorted() } else { InputOrder::any() };
        Stream::of_plan(required(plan, "plan")?, order, &[], flags, cancellation)
    })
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
        let sorted_columns = Vec::from_iter(sorted_by.iter().map(|key| key.column));
        let flags = Flags::new(flags, Flags::OF_PLAN)?;
        Stream::of_plan(required(plan, "plan")?, order, &sorted_columns, flags, cancellation)
    })
}

#[unsafe(no_mangle)]
extern "C" fn windrow_stream_new_partial_top_n(
    plan: Option<&Plan>,
    n: usize,
    flags: u32,
    cancellation: Option<&Cancellation>,
    out: Out<Option<Box<Stream>>>,
) -> Status {
    new_handle(out, || {
        let Plan { plan, threads, .. } = required(plan, "plan")?;
        let flags = Flags::new(flags, Flags::WHOLE_BUFFERS)?;
        Stream::with_flags(
            plan.partial_top_n(n)?,
            plan.input_schema(),
            flags,
            threads,
            cancellation,
        )
    })
}
