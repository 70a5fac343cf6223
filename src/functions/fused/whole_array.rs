//! Runs a fused kernel over one array, which is one partition or has one in each column of a
//! matrix.
//!
//! For a thousand rows, setting up the general evaluation costs several times what the kernel does.
//! This has no frames, no boundaries and no general kernel to fall back on, and a plan prepares it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::{ArrayRef, Float64Array};

use super::column::Argument;
use super::{Algorithm, algorithm, exponential, shift};
use crate::columns::buffer::ColumnBuffer;
use crate::columns::output::{self, Writer};
use crate::kernels::strategy::Strategy;
use crate::runtime::schedule::chunk_ranges;
use crate::spec::{CheckedCall, CheckedWindow, Error, Options};

/// A task must be this many times as long as the rows that it reads besides its own.
const MIN_TASK_ROWS_PER_PADDING_ROW: usize = 8;
/// Fewer columns don't repay the start of a loop for each row.
const MIN_MATRIX_COLUMNS: usize = 32;

pub struct FusedArray(Box<dyn Algorithm>);

impl fmt::Debug for FusedArray {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("FusedArray")
    }
}

impl FusedArray {
    /// `None` unless the window has a fused kernel, and no filter.
    pub fn new(window: &CheckedWindow, options: &Options) -> Option<Self> {
        let CheckedWindow { call, frame, .. } = window;
        let is_allowed = options.forced_strategy.is_none_or(|name| name == Strategy::Fused.name());
        if !is_allowed || call.filter.is_some() {
            return None;
        }
        let of_whole_array =
            shift::algorithm(call).or_else(|| exponential::algorithm(call, frame, options));
        of_whole_array.or_else(|| algorithm(call, frame, options)).map(Self)
    }

    /// The call's results for the first rows of its argument: nearly always all, and else maybe
    /// none. The general evaluation must give the others.
    pub fn evaluate(
        &self,
        call: &CheckedCall,
        array: &ArrayRef,
        options: &Options,
    ) -> Option<ArrayRef> {
        let schedule = options.schedule();
        let mut tasks =
            match self.0.padding() <= schedule.task_rows() / MIN_TASK_ROWS_PER_PADDING_ROW {
                true => schedule.even_tasks(0..array.len()),
                false => std::iter::once(0..array.len()).collect(),
            };
        let column = column_of(array);
        let argument = Argument { call, column: &column, mask: &column.valid, schedule };
        if let Some(results) = self.write_tasks(argument, &tasks) {
            return Some(results);
        }
        // With zeros from there on, the rows before it get the very bits that any plain values
        // give.
        let refused = Some(self.0.first_refused(argument)).filter(|&row| row > 0)?;
        tasks.retain(|task| task.start < refused);
        let mut values = vec![0.0; tasks.last()?.end];
        column
            .load(0, &mut values[..refused], |numbers, first, out| numbers.load_floats(first, out));
        let column = column_of(&(Arc::new(Float64Array::from(values)) as ArrayRef));
        let argument = Argument { column: &column, mask: &column.valid, ..argument };
        Some(self.write_tasks(argument, &tasks)?.slice(0, refused))
    }

    fn write_tasks(&self, argument: Argument, tasks: &[Range<usize>]) -> Option<ArrayRef> {
        let partition = 0..argument.column.len();
        build(argument, tasks, &|task, writer, is_refused| {
            let mut write = self.0.start_task(argument);
            let mut blocks = argument.schedule.blocks(task);
            blocks.all(|rows| !is_refused.load(Relaxed) && write(rows, &partition, writer))
        })
    }

    /// Its results down each column of a matrix that lies row after row, or none.
    pub fn evaluate_matrix(
        &self,
        call: &CheckedCall,
        array: &ArrayRef,
        columns: usize,
        options: &Options,
    ) -> Option<ArrayRef> {
        let schedule = options.schedule();
        if columns < MIN_MATRIX_COLUMNS.min(schedule.block) || array.null_count() > 0 {
            return None;
        }
        let column = column_of(array);
        let argument = Argument { call, column: &column, mask: &column.valid, schedule };
        let write = self.0.across(argument, columns)?;
        let min_rows = MIN_TASK_ROWS_PER_PADDING_ROW * self.0.padding();
        let task_rows = schedule.task_rows().div_ceil(columns).max(min_rows);
        let tasks = Vec::from_iter(chunk_ranges(0..array.len(), task_rows.saturating_mul(columns)));
        build(argument, &tasks, &|task, writer, is_refused| {
            !is_refused.load(Relaxed) && write(task.start / columns..task.end / columns, writer)
        })
    }
}

fn column_of(array: &ArrayRef) -> ColumnBuffer {
    let mut column = ColumnBuffer::default();
    column.append(array);
    column
}

/// Writes a task's results, or returns false. It is told once another task has done that.
type WriteTask<'a> = dyn Fn(Range<usize>, &mut Writer, &AtomicBool) -> bool + Sync + 'a;

fn build(argument: Argument, tasks: &[Range<usize>], write: &WriteTask) -> Option<ArrayRef> {
    let is_refused = AtomicBool::new(false);
    let write_task = |task: Range<usize>, writer: &mut Writer| {
        writer.may_write_nan_for_null = argument.call.null_as_nan;
        if write(task, writer, &is_refused) {
            return Ok(());
        }
        is_refused.store(true, Relaxed);
        Err(Error::invalid_data("a value needs the general kernel"))
    };
    output::build(argument.schedule, &argument.call.result_type, tasks, &write_task).ok()
}
