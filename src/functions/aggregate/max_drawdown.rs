//! max_drawdown: the largest relative fall from a peak to a later trough.
//!
//! The worst fall in two adjacent ranges lies within one of them, or goes from the first one's peak
//! to the second one's trough. That holds only for values that aren't negative.

use crate::columns::output::Writer;
use crate::eval::{EvalContext, FoldAggregate, FoldKernel, Form, Inputs, Kernel};
use crate::kernels::fold::{Fold, OutOfLine};
use crate::kernels::keyed::persist_fields;
use crate::runtime::simd::vectorized;
use crate::spec::{CheckedCall, Options, Result};

/// Loaded for a null or filtered row.
const NO_VALUE: f64 = f64::INFINITY;
/// Loaded for a value that is negative or not finite. It is the trough of any frame that has it.
const OUT_OF_DOMAIN: f64 = -1.0;

pub fn kernel(call: &CheckedCall, options: &Options, inputs: &mut Inputs) -> Box<dyn Kernel> {
    // A decimal's scale is left out, since it cancels.
    inputs.require(&call.args[0], Form::ChunkedNumbers);
    FoldKernel::boxed(MaxDrawdown, options)
}

#[derive(Clone, Copy)]
struct Fall {
    peak: f64,
    trough: f64,
    /// The least ratio of a value to an earlier one, and at most 1.
    ratio: f64,
}

persist_fields!([] Fall { peak, trough, ratio });

struct WorstFall;

/// The lesser of two numbers, or the second if the first is NaN.
#[inline(always)]
fn lesser(first: f64, second: f64) -> f64 {
    if first < second { first } else { second }
}

impl Fold for WorstFall {
    type Value = f64;
    type State = Fall;

    #[inline(always)]
    fn blank(&self) -> f64 {
        NO_VALUE
    }

    #[inline(always)]
    fn lift(&self, &value: &f64) -> Fall {
        Fall { peak: if value == NO_VALUE { 0.0 } else { value }, trough: value, ratio: 1.0 }
    }

    /// There is no fall from a peak of 0: the ratio across is then infinite or NaN, and is ignored.
    #[inline(always)]
    fn combine(&self, earlier: &Fall, later: &Fall) -> Fall {
        Fall {
            peak: if earlier.peak > later.peak { earlier.peak } else { later.peak },
            trough: lesser(earlier.trough, later.trough),
            ratio: lesser(later.trough / earlier.peak, lesser(earlier.ratio, later.ratio)),
        }
    }
}

struct MaxDrawdown;

impl FoldAggregate for MaxDrawdown {
    type Value = f64;
    type State = Fall;

    fn fold(&self, _: EvalContext) -> impl Fold<Value = f64, State = Fall> {
        OutOfLine(WorstFall)
    }

    fn load(&self, context: EvalContext, first: usize, out: &mut [f64]) {
        let column = context.inputs.column(0);
        column.load(first, out, |numbers, first, out| numbers.load_floats(first, out));
        vectorized!({
            for value in out.iter_mut() {
                // The absolute value turns -0.0 into 0.0.
                *value = if (0.0..NO_VALUE).contains(value) { value.abs() } else { OUT_OF_DOMAIN };
            }
            context.inputs.mask.blank_numbers(first, out, NO_VALUE);
        });
    }

    fn write(
        &self,
        _: EvalContext,
        falls: &[Fall],
        _: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        let drawdown = |fall: &Fall| if fall.trough < 0.0 { f64::NAN } else { fall.ratio - 1.0 };
        writer.values.extend(falls.iter().map(drawdown));
        writer.validity.extend_where(falls, |fall| fall.trough != NO_VALUE);
        Ok(())
    }
}
