//! linear_avg: the linearly weighted moving average.
//!
//! A range's weights count from its own first row. When `k` rows come before it, each weight grows
//! by `k`, and so its weighted sum grows by `k` times its plain sum.

use super::series_rows::{SeriesRow, SeriesRows};
use super::sum::totals::{Total, TwoScales};
use crate::columns::number::Number;
use crate::columns::output::Writer;
use crate::eval::{EvalContext, FoldAggregate, FoldKernel, Inputs, Kernel};
use crate::kernels::fold::{Fold, OutOfLine};
use crate::kernels::keyed::persist_fields;
use crate::spec::{CheckedCall, Options, Result};

pub fn kernel(call: &CheckedCall, options: &Options, inputs: &mut Inputs) -> Box<dyn Kernel> {
    FoldKernel::boxed(LinearAvg(SeriesRows::declare(call, inputs)), options)
}

#[derive(Clone, Copy, Default)]
struct LinearSums {
    sum: TwoScales,
    weighted_sum: TwoScales,
    /// The number of rows with a value, and the sum of their weights.
    count: f64,
    weight: f64,
    /// The number of rows, with or without a value.
    rows: f64,
}

persist_fields!([] LinearSums { sum, weighted_sum, count, weight, rows });

struct AddByPosition;

impl Fold for AddByPosition {
    type Value = SeriesRow;
    type State = LinearSums;

    #[inline(always)]
    fn blank(&self) -> SeriesRow {
        SeriesRow::Absent
    }

    #[inline(always)]
    fn lift(&self, row: &SeriesRow) -> LinearSums {
        match *row {
            SeriesRow::Absent => LinearSums::default(),
            SeriesRow::Null => LinearSums { rows: 1.0, ..LinearSums::default() },
            SeriesRow::Value(value) => {
                let sum = TwoScales::of(value);
                LinearSums { sum, weighted_sum: sum, count: 1.0, weight: 1.0, rows: 1.0 }
            }
        }
    }

    #[inline(always)]
    fn combine(&self, earlier: &LinearSums, later: &LinearSums) -> LinearSums {
        // An infinite sum times no rows would be NaN.
        if earlier.rows == 0.0 {
            return *later;
        }
        let shifted = later.weighted_sum.add(later.sum.times(earlier.rows));
        LinearSums {
            sum: earlier.sum.add(later.sum),
            weighted_sum: earlier.weighted_sum.add(shifted),
            count: earlier.count + later.count,
            weight: earlier.weight + (later.weight + later.count * earlier.rows),
            rows: earlier.rows + later.rows,
        }
    }
}

struct LinearAvg(SeriesRows);

impl FoldAggregate for LinearAvg {
    type Value = SeriesRow;
    type State = LinearSums;

    fn fold(&self, _: EvalContext) -> impl Fold<Value = SeriesRow, State = LinearSums> {
        OutOfLine(AddByPosition)
    }

    fn load(&self, context: EvalContext, first: usize, out: &mut [SeriesRow]) {
        self.0.load(context, first, out);
    }

    fn write(
        &self,
        _: EvalContext,
        states: &[LinearSums],
        _: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        let unit = self.0.unit;
        let mean = |sums: &LinearSums| sums.weighted_sum.over(sums.weight * unit).with_one_nan();
        writer.values.extend(states.iter().map(mean));
        writer.validity.extend_where(states, |sums| sums.count > 0.0);
        Ok(())
    }
}
