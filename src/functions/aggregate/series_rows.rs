//! Loads the rows of an aggregate that weighs values by their position in the frame.
//!
//! To such an aggregate a null row takes up a position, while a filtered row doesn't.

use super::moments::loader::CHUNK_ROWS;
use crate::columns::number::unit_of;
use crate::eval::{EvalContext, Form, Inputs};
use crate::spec::CheckedCall;

#[derive(Clone, Copy)]
pub enum SeriesRow {
    /// A row that isn't part of the series.
    Absent,
    Null,
    /// Without a decimal's scale.
    Value(f64),
}

pub struct SeriesRows {
    /// The subset of rows that pass FILTER.
    filter: Option<usize>,
    null_row: SeriesRow,
    /// 10^scale for a decimal argument, and otherwise 1.
    pub unit: f64,
}

impl SeriesRows {
    pub fn declare(call: &CheckedCall, inputs: &mut Inputs) -> Self {
        inputs.require(&call.args[0], Form::ChunkedNumbers);
        Self {
            filter: inputs.add_filter_subset(call),
            null_row: if call.ignore_nulls { SeriesRow::Absent } else { SeriesRow::Null },
            unit: unit_of(&call.args[0].data_type),
        }
    }

    pub fn load(&self, context: EvalContext, first: usize, out: &mut [SeriesRow]) {
        let column = context.inputs.column(0);
        let mut values = [0.0; CHUNK_ROWS];
        for (rows, first) in out.chunks_mut(CHUNK_ROWS).zip((first..).step_by(CHUNK_ROWS)) {
            let values = &mut values[..rows.len()];
            column.load(first, values, |numbers, first, out| numbers.load_floats(first, out));
            rows.iter_mut().zip(values).for_each(|(row, value)| *row = SeriesRow::Value(*value));
        }
        context.inputs.mask.blank(first, out, self.null_row);
        if let Some(filter) = self.filter {
            context.inputs.subset(filter).blank(first, out, SeriesRow::Absent);
        }
    }
}
