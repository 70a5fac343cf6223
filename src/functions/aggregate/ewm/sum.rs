//! ewm_sum: the recurrence `sum = (1 - alpha) * sum + x`.
//!
//! Each row is an affine map of the sum so far, and such maps compose associatively.

use crate::columns::number::Number;
use crate::columns::output::Writer;
use crate::eval::{CountPolicy, EvalContext, FoldAggregate, FoldKernel, Inputs, Kernel};
use crate::functions::aggregate::moments::scaled::power_of_two;
use crate::functions::aggregate::series_rows::{SeriesRow, SeriesRows};
use crate::functions::aggregate::sum::totals::{Total, TwoScales};
use crate::kernels::fold::{Fold, OutOfLine};
use crate::kernels::keyed::persist_fields;
use crate::spec::{CheckedCall, Decay, Options, Result};

/// Smaller weights count as 0, since arithmetic on subnormal numbers is slow.
const MIN_WEIGHT: f64 = power_of_two(-500);

pub fn kernel(call: &CheckedCall, options: &Options, inputs: &mut Inputs) -> Box<dyn Kernel> {
    let Some(Decay::Alpha(alpha)) = call.decay else { unreachable!("a checked call has an alpha") };
    let rows = SeriesRows::declare(call, inputs);
    FoldKernel::boxed(EwmSum { rows, keep_per_row: 1.0 - alpha }, options)
}

/// What a range of rows does to an earlier sum: it multiplies that by `keep`, and adds `sum`.
#[derive(Clone, Copy)]
struct AffineMap {
    sum: TwoScales,
    keep: f64,
}

persist_fields!([] AffineMap { sum, keep });

struct Compose {
    keep_per_row: f64,
}

impl Fold for Compose {
    type Value = SeriesRow;
    type State = AffineMap;

    #[inline(always)]
    fn blank(&self) -> SeriesRow {
        SeriesRow::Absent
    }

    #[inline(always)]
    fn lift(&self, row: &SeriesRow) -> AffineMap {
        let (value, keep) = match *row {
            SeriesRow::Absent => (0.0, 1.0),
            SeriesRow::Null => (0.0, self.keep_per_row),
            SeriesRow::Value(value) if value.is_finite() => (value, self.keep_per_row),
            // An infinity would become NaN or not, depending on where its weight underflows.
            SeriesRow::Value(_) => (f64::NAN, self.keep_per_row),
        };
        AffineMap { sum: TwoScales::of(value), keep }
    }

    #[inline(always)]
    fn combine(&self, earlier: &AffineMap, later: &AffineMap) -> AffineMap {
        let keep = earlier.keep * later.keep;
        AffineMap {
            sum: earlier.sum.times(later.keep).add(later.sum),
            keep: if keep < MIN_WEIGHT { 0.0 } else { keep },
        }
    }
}

struct EwmSum {
    rows: SeriesRows,
    keep_per_row: f64,
}

impl FoldAggregate for EwmSum {
    type Value = SeriesRow;
    type State = AffineMap;

    fn fold(&self, _: EvalContext) -> impl Fold<Value = SeriesRow, State = AffineMap> {
        OutOfLine(Compose { keep_per_row: self.keep_per_row })
    }

    fn load(&self, context: EvalContext, first: usize, out: &mut [SeriesRow]) {
        self.rows.load(context, first, out);
    }

    fn write(
        &self,
        _: EvalContext,
        maps: &[AffineMap],
        counts: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        let unit = self.rows.unit;
        writer.values.extend(maps.iter().map(|map| map.sum.over(unit).with_one_nan()));
        writer.null_where_empty(counts);
        Ok(())
    }

    fn count_policy(&self) -> CountPolicy {
        CountPolicy::ForNulls
    }
}
