//! array_agg and collect_list, whose output is as large as all frames together.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::Field;

use super::answers::Answers;
use super::value::rank_pieces;
use super::{Evaluator, View};
use crate::columns::take::check_offset;
use crate::frames::Block;
use crate::kernels::slide::{frame_of, size};
use crate::spec::Result;

pub struct Lists;

/// Visits each row's frame, as ranges of ranks among the rows that count.
fn for_each_frame(view: View, rows: Range<usize>, mut visit: impl FnMut([(usize, usize); 3])) {
    let mut block = Block::default();
    for rows in view.pace().blocks(rows) {
        view.frames.fill(rows.clone(), &mut block);
        rank_pieces(&view.inputs.mask, &mut block);
        (0..rows.len()).for_each(|row| visit(frame_of(&block.pieces, row)));
    }
}

impl Evaluator for Lists {
    fn evaluate(&mut self, view: View, rows: Range<usize>) -> Result<ArrayRef> {
        let mut lengths = Vec::with_capacity(rows.len());
        for_each_frame(view, rows.clone(), |frame| lengths.push(size(&frame)));
        let total = lengths.iter().fold(0_usize, |total, &length| total.saturating_add(length));
        check_offset(total)?;

        let mut items = Vec::with_capacity(total);
        for_each_frame(view, rows, |frame| {
            frame.iter().for_each(|&(start, end)| items.extend(start as u32..end as u32))
        });
        let mut scratch = Vec::new();
        items
            .chunks_mut(view.pace().block)
            .for_each(|ranks| view.inputs.mask.select_each(ranks, &mut scratch));
        let (values, pace) = (view.inputs.column(0), view.pace());
        let items = Answers::new(pace, pace.tasks(0..total), |task, emit| emit(&items[task], None));
        let items = items.pick(values, None)?;

        let nulls = view
            .call
            .nullable
            .then(|| NullBuffer::from_iter(lengths.iter().map(|&length| length > 0)));
        let field = Arc::new(Field::new_list_field(values.data_type().clone(), true));
        Ok(Arc::new(ListArray::try_new(field, OffsetBuffer::from_lengths(lengths), items, nulls)?))
    }

    fn first_needed(&self, view: View, row: usize) -> usize {
        view.whole_history(row)
    }
}
