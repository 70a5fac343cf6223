//! Feeds kernels and frames from two tables that were arranged alike.

use std::cell::OnceCell;

use arrow_array::{Array, ArrayRef, BooleanArray, Scalar, UInt32Array};
use arrow_buffer::{MutableBuffer, NullBuffer};
use arrow_select::zip::zip;

use super::arrange::ArrangedJoin;
use super::definition::JoinStage;
use crate::columns::output::array_of;
use crate::columns::take::{concat, take_nullable};
use crate::eval::Evaluation;
use crate::execute::SortedColumns;
use crate::frames::{Boundaries, FrameResolver, JoinedRows, OrderColumns};
use crate::kernels::bitmap::Bitmap;
use crate::kernels::bitmap::bits::Bits;
use crate::runtime::buffers;
use crate::spec::{
    CheckedBound, CheckedFrame, CheckedWindow, FrameUnit, Operand, Options, Result, Side,
};

pub struct SortedJoin<'a> {
    pub rows: JoinedRows,
    right: SortedColumns<'a>,
    /// The left rows' first order key.
    left_times: Option<ArrayRef>,
    /// Each left row's current row, or null.
    current_rows: OnceCell<UInt32Array>,
    options: &'a Options,
}

impl<'a> SortedJoin<'a> {
    pub fn new(
        arranged: &'a ArrangedJoin,
        stage: &JoinStage,
        options: &'a Options,
    ) -> Result<Self> {
        let [mut left, mut right] = [&arranged.left, &arranged.right]
            .map(|side| SortedColumns::new(&side.table, &side.arranged.permutation));
        let mut order = Vec::new();
        for key in &stage.keys.order {
            left.prepare([&key.operand], usize::MAX)?.or_refuse()?;
            right.prepare([&key.operand], usize::MAX)?.or_refuse()?;
            order.push(OrderColumns {
                key,
                left: whole(&left, &key.operand)?,
                right: whole(&right, &key.operand)?,
            });
        }
        let boundaries = Boundaries::from(arranged.right.arranged.starts.clone());
        let mut starts = Vec::new();
        boundaries.partitions.selects(0..arranged.partition_count + 1, &mut starts);
        let right_rows = arranged.of_left_partitions.iter().map(|&number| {
            let number = number as usize;
            starts[number]..starts[arranged.partition_count.min(number + 1)]
        });
        let left_partitions = Bitmap::new(arranged.left.arranged.starts.partitions.clone());
        let mut rows = JoinedRows::new(
            left_partitions,
            boundaries,
            right_rows.collect(),
            &order,
            stage.has_exact_matches,
            options,
        )?;
        let needs_current_row = |frame: &CheckedFrame| {
            frame.unit != FrameUnit::Range || frame.end == CheckedBound::Current
        };
        if stage.frames.iter().filter(|it| needs_current_row(&it.frame)).count() > 1 {
            rows.find_current_rows(options.schedule());
        }
        let left_times = order.first().map(|columns| columns.left.clone());
        Ok(Self { rows, right, left_times, current_rows: OnceCell::new(), options })
    }

    /// Leaves all left rows without a current row, so that no offset or argument is read for them.
    pub fn clear_current_rows(&mut self) {
        self.current_rows = OnceCell::from(UInt32Array::new_null(self.rows.left_len()));
    }

    /// Appends a window's inputs to its evaluation.
    pub fn load(&mut self, window: &CheckedWindow, call: &mut Evaluation) -> Result<()> {
        let mut load = || {
            let operands = window.frame.operands().chain(window.call.operands());
            self.right.prepare(operands, usize::MAX)?.or_refuse()?;
            self.right.for_each_batch(|read, rows| call.append_right(read, rows))?;
            call.append_current(&|operand| self.at_current_rows(operand))
        };
        load().map_err(|error| error.in_window(&window.name))
    }

    /// The resolver for a frame, once a window that has it was loaded.
    pub fn resolver(&self, frame: &CheckedFrame) -> Result<FrameResolver> {
        let is_time =
            |operand: &Operand| frame.range_key.as_ref().is_some_and(|key| key.operand == *operand);
        let read = |operand: &Operand| match &self.left_times {
            Some(times) if is_time(operand) => Ok(times.clone()),
            Some(_) | None => self.offsets(operand),
        };
        FrameResolver::over(frame, &read, self.options)
    }

    /// A left row without a current row gets 0, since a null offset is an error. Its frame is emptied.
    fn offsets(&self, operand: &Operand) -> Result<ArrayRef> {
        let offsets = self.at_current_rows(operand)?;
        let Some(has_row) = self.current_rows().nulls() else { return Ok(offsets) };
        let width =
            offsets.data_type().primitive_width().expect("an offset is a number or an interval");
        let zero =
            array_of(offsets.data_type(), MutableBuffer::from_len_zeroed(width).into(), None)?;
        Ok(zip(&BooleanArray::new(has_row.inner().clone(), None), &offsets, &Scalar::new(zero))?)
    }

    fn at_current_rows(&self, operand: &Operand) -> Result<ArrayRef> {
        take_nullable(&whole(&self.right, operand)?, self.current_rows())
    }

    fn current_rows(&self) -> &UInt32Array {
        self.current_rows.get_or_init(|| {
            let schedule = self.options.schedule();
            let rows = &self.rows;
            let tasks = schedule.tasks(0..rows.left_len());
            let (current, exists) =
                buffers::build(schedule, size_of::<u32>(), &tasks, |task, sink| {
                    let mut exists = Bits::default();
                    let mut past = Vec::new();
                    let mut starts = Vec::new();
                    for block in schedule.blocks(task) {
                        rows.past_current_rows(block.clone(), &mut past);
                        rows.partition_edges(Side::Preceding, block, &mut starts);
                        sink.extend(past.iter().map(|past| past.saturating_sub(1)));
                        past.iter_mut().zip(&starts).for_each(|(past, start)| *past -= start);
                        exists.extend_where(&past, |&rows_so_far| rows_so_far > 0);
                    }
                    exists
                });
            let nulls = NullBuffer::new(Bits::concat(&exists).into());
            UInt32Array::new(current.into(), Some(nulls).filter(|nulls| nulls.null_count() > 0))
        })
    }
}

/// An operand that was prepared, as one array.
fn whole(columns: &SortedColumns, operand: &Operand) -> Result<ArrayRef> {
    let mut parts = Vec::new();
    columns.for_each_batch(|read, _| read(operand).map(|part| parts.push(part)))?;
    concat(&parts).map_err(|error| operand.with_column(error))
}
