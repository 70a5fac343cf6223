//! The running exponentially weighted mean of floats without gaps.

use arrow_schema::DataType;

use super::column::{Argument, FloatColumn};
use super::{Algorithm, WriteRows};
use crate::frames::FrameResolver;
use crate::functions::aggregate::ewm::GaplessMean;
use crate::spec::catalog::{Ewm, Family};
use crate::spec::{CheckedCall, CheckedFrame, Decay, Options};

struct Exponential(GaplessMean);

/// It must see one whole partition, so it can't run in a stream.
pub(super) fn algorithm(
    call: &CheckedCall,
    frame: &CheckedFrame,
    options: &Options,
) -> Option<Box<dyn Algorithm>> {
    let (Family::Ewm(Ewm::Mean), Decay::Alpha(alpha)) = (call.family()?, call.decay?) else {
        return None;
    };
    let frame = FrameResolver::new(frame, options).ok()?;
    let is_running = frame.starts_unbounded() && frame.row_offsets()?.end == 1;
    let is_float = matches!(call.args[0].data_type, DataType::Float32 | DataType::Float64);
    let is_plain = is_running && is_float && call.min_count <= 1 && call.order_by.is_empty();
    is_plain.then(|| Box::new(Exponential(GaplessMean::new(alpha, call.adjust))) as _)
}

impl Algorithm for Exponential {
    fn padding(&self) -> usize {
        self.0.rows_to_forget()
    }

    fn first_refused(&self, argument: Argument) -> usize {
        let mut column = FloatColumn::<f64>::new(argument);
        let refused = argument.schedule.blocks(0..argument.column.len()).find_map(|rows| {
            let mut values = rows.clone().zip(column.values(rows));
            values
                .find(|&(row, &value)| !argument.mask.get(row) || !GaplessMean::takes(value))
                .map(|(row, _)| row)
        });
        refused.unwrap_or(0)
    }

    fn start_task<'a>(&'a self, argument: Argument<'a>) -> WriteRows<'a> {
        let mut column = FloatColumn::<f64>::new(argument);
        let mut mean = self.0;
        let mut scratch = Vec::new();
        let mut scanned = 0;
        Box::new(move |rows, _, writer| {
            // The task before this one tests the values that it skips.
            if rows.start - scanned > self.padding() {
                scanned = rows.start - self.padding();
                mean.assume_history(column.values(scanned - 1..scanned)[0]);
            }
            let mut earlier = argument.schedule.blocks(scanned..rows.start);
            scanned = rows.end;
            argument.mask.selects_all(&rows)
                && earlier.all(|rows| mean.scan(column.values(rows), &mut scratch, None).is_some())
                && mean.scan(column.values(rows), &mut scratch, Some(writer.values)).is_some()
        })
    }
}
