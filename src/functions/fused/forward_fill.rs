//! The last float so far that isn't missing.

use std::hint::select_unpredictable;
use std::marker::PhantomData;
use std::ops::Range;

use super::column::{Argument, FloatColumn, WithGaps};
use super::float::Float;
use super::{Algorithm, WriteRows};
use crate::kernels::fixed_width::chunk_at;
use crate::runtime::arch::prefetch;
use crate::runtime::buffers::Sink;

/// The rows that a search for an earlier value loads at a time.
const SEARCHED_ROWS: usize = 64;
/// A cache line of Float64.
const CHUNK: usize = 8;

pub struct ForwardFill<T>(PhantomData<T>);

impl<T: Float> ForwardFill<T> {
    pub(super) fn boxed() -> Box<dyn Algorithm> {
        Box::new(Self(PhantomData))
    }
}

impl<T: Float> Algorithm for ForwardFill<T> {
    fn start_task<'a>(&'a self, argument: Argument<'a>) -> WriteRows<'a> {
        let mut column = FloatColumn::<T>::new(argument);
        let mut last = None;
        let mut is_task_start = true;
        Box::new(move |rows, partition, writer| {
            if std::mem::take(&mut is_task_start) {
                // Without a bound, the tasks in a long gap would each search all of it.
                let reach = rows.start.saturating_sub(argument.schedule.task_rows());
                let earlier = reach.max(partition.start)..rows.start;
                last = last_present(&mut column, earlier).map(|(_, value)| value);
                if last.is_none() && reach > partition.start {
                    return false;
                }
            } else if rows.start == partition.start {
                last = None;
            }
            let block = load(&mut column, &rows);
            if !writer.may_write_nan_for_null {
                let is_leading_gap = |&&flag: &&u8| last.is_none() && flag == 0;
                let leading_nulls = block.present.iter().take_while(is_leading_gap).count();
                writer.validity.extend_with(false, leading_nulls);
                writer.validity.extend_with(true, rows.len() - leading_nulls);
            }
            let filled = fill(&block, last.unwrap_or(T::NAN), writer.values);
            last = (last.is_some() || block.present.contains(&1)).then_some(filled);
            true
        })
    }

    fn evict(&self, argument: Argument, history: Range<usize>) -> Vec<Range<usize>> {
        let last = last_present(&mut FloatColumn::<T>::new(argument), history);
        Vec::from_iter(last.map(|(row, _)| row..row + 1))
    }
}

/// The rows of one partition.
fn load<'a, T: Float>(column: &'a mut FloatColumn<T>, rows: &Range<usize>) -> WithGaps<'a, T> {
    column.with_gaps(rows.start as i64..rows.end as i64, rows, T::NAN, |_| T::Bits::default())
}

/// The last of `rows` that has a value, and that value.
fn last_present<T: Float>(column: &mut FloatColumn<T>, rows: Range<usize>) -> Option<(usize, T)> {
    rows.clone().step_by(SEARCHED_ROWS).rev().find_map(|start| {
        let block = load(column, &(start..rows.end.min(start + SEARCHED_ROWS)));
        let at = block.present.iter().rposition(|&flag| flag == 1)?;
        Some((start + at, block.values[at]))
    })
}

/// Writes the block with `before` in its leading gap, and gives the last value that it wrote.
fn fill<T: Float>(block: &WithGaps<T>, before: T, sink: &mut Sink) -> T {
    // As bits, so that the choice is a conditional move and never a branch.
    let mut last = before.bits();
    let mut next = |value: T, flag: u8| {
        last = select_unpredictable(flag != 0, value.bits(), last);
        T::with_bits(last)
    };
    let chunks = block.values.len() / CHUNK;
    let upcoming = block.read.as_ptr_range().end;
    sink.extend_chunks::<T, CHUNK>(chunks, |chunk| {
        prefetch(upcoming, chunk * CHUNK);
        let values = chunk_at::<T, CHUNK>(block.values, chunk * CHUNK);
        let flags = chunk_at::<u8, CHUNK>(block.present, chunk * CHUNK);
        std::array::from_fn(|at| next(values[at], flags[at]))
    });
    let rest = block.values.iter().zip(block.present).skip(chunks * CHUNK);
    sink.extend(rest.map(|(&value, &flag)| next(value, flag)));
    T::with_bits(last)
}
