//! first_value, last_value, nth_value, lag and lead, with an ORDER BY of their own.

use std::ops::Range;

use super::call_order::CallOrder;
use super::sorted_frame::{Cut, SortedFrame};
use super::statistic::OrderStatistic;
use crate::columns::buffer::{DEFAULT_ROW, NO_ROW};
use crate::columns::output::Writer;
use crate::eval::{EvalContext, Inputs, IntegerArg, Kernel, Output, Picker};
use crate::spec::catalog::Direction;
use crate::spec::{CheckedCall, Function, Result};

pub fn nth_kernel(
    direction: Direction,
    function: Function,
    call: &CheckedCall,
    inputs: &mut Inputs,
) -> Result<Box<dyn Kernel>> {
    inputs.add_values(&call.args[0], &call.result_type, call.ignore_nulls);
    let steps = match call.args.get(1) {
        Some(n) => inputs.add_counts(n, function)?,
        None => IntegerArg::Constant(Some(1)),
    };
    let is_backward = call.from_last || direction == Direction::Backward;
    let pick = Pick { origin: Origin::Edge, steps, is_backward, has_default: false };
    Ok(pick.in_order(CallOrder::declare(&call.order_by, inputs)))
}

pub fn shift_kernel(
    direction: Direction,
    function: Function,
    call: &CheckedCall,
    inputs: &mut Inputs,
) -> Result<Box<dyn Kernel>> {
    inputs.add_values(&call.args[0], &call.result_type, call.ignore_nulls);
    if let Some(default) = call.args.get(2) {
        inputs.add_default(default, &call.result_type)?;
    }
    let pick = Pick {
        origin: Origin::CurrentRow,
        steps: inputs.add_counts(&call.args[1], function)?,
        is_backward: direction == Direction::Backward,
        has_default: call.args.len() > 2,
    };
    Ok(pick.in_order(CallOrder::declare(&call.order_by, inputs)))
}

/// The position in the sorted frame that offsets count from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// Just outside the frame.
    Edge,
    /// Where the current row is, or would be if it were in the frame.
    CurrentRow,
}

#[derive(Clone)]
struct Pick {
    origin: Origin,
    steps: IntegerArg,
    is_backward: bool,
    has_default: bool,
}

impl Pick {
    fn picker<'a>(&self, context: EvalContext<'a>) -> Picker<'a> {
        let default = self.has_default.then(|| context.inputs.column(1));
        Picker::new(context.inputs.column(0)).with_default(default)
    }

    /// The row `steps` positions from the origin. A negative offset reverses the direction.
    #[inline(always)]
    fn find(&self, frame: &impl SortedFrame, len: usize, row: usize, steps: i64) -> u32 {
        if steps == 0 {
            return row as u32;
        }
        let goes_back = self.is_backward == (steps > 0);
        let from = match (self.origin, goes_back) {
            (Origin::Edge, true) => len,
            (Origin::Edge, false) => 0,
            (Origin::CurrentRow, true) => frame.count(Cut::BeforeRow, row),
            (Origin::CurrentRow, false) => frame.count(Cut::AfterRow, row),
        };
        let steps = usize::try_from(steps.unsigned_abs()).unwrap_or(usize::MAX);
        let k = if goes_back { from.checked_sub(steps) } else { from.checked_add(steps - 1) };
        match k {
            Some(k) if k < len => frame.nth(k),
            _ => DEFAULT_ROW,
        }
    }
}

impl OrderStatistic for Pick {
    type Answer = u32;

    fn counts(&self) -> bool {
        self.origin == Origin::CurrentRow
    }

    #[inline(always)]
    fn answer(
        &mut self,
        context: EvalContext,
        frame: &impl SortedFrame,
        len: usize,
        row: usize,
        out: &mut Vec<u32>,
    ) {
        out.push(match context.inputs.counts(self.steps)(row) {
            Some(steps) => self.find(frame, len, row, steps),
            None => NO_ROW,
        });
    }

    fn write(
        &self,
        context: EvalContext,
        rows: Range<usize>,
        found: &[u32],
        writer: &mut Writer,
    ) -> Result<()> {
        self.picker(context).write(found, rows.start, writer);
        Ok(())
    }

    fn output<'a>(&self, context: EvalContext<'a>) -> Output<'a> {
        self.picker(context).output()
    }
}
