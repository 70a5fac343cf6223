//! product, and geomean, which is a root of it.
//!
//! Partial products have an extended exponent range, so only the final result can overflow or
//! underflow.

use super::moments::scaled::Scaled;
use crate::columns::number::{Number, unit_of};
use crate::columns::output::Writer;
use crate::eval::{CountPolicy, EvalContext, FoldAggregate, FoldKernel, Form, Inputs, Kernel};
use crate::kernels::fold::Fold;
use crate::runtime::simd::vectorized;
use crate::spec::catalog::Family;
use crate::spec::{CheckedCall, Options, Result};

pub fn kernel(call: &CheckedCall, options: &Options, inputs: &mut Inputs) -> Box<dyn Kernel> {
    inputs.require(&call.args[0], Form::ChunkedNumbers);
    let unit = unit_of(&call.args[0].data_type);
    let is_mean = call.family() == Some(Family::GeometricMean);
    FoldKernel::boxed(Product { unit, is_mean }, options)
}

struct Multiply;

impl Fold for Multiply {
    type Value = f64;
    type State = Scaled;

    #[inline(always)]
    fn blank(&self) -> f64 {
        1.0
    }

    #[inline(always)]
    fn lift(&self, value: &f64) -> Scaled {
        Scaled::from(*value)
    }

    #[inline(always)]
    fn combine(&self, earlier: &Scaled, later: &Scaled) -> Scaled {
        *earlier * *later
    }
}

struct Product {
    /// 10^scale for a decimal argument, and otherwise 1.
    unit: f64,
    is_mean: bool,
}

impl FoldAggregate for Product {
    type Value = f64;
    type State = Scaled;

    fn fold(&self, _: EvalContext) -> impl Fold<Value = f64, State = Scaled> {
        Multiply
    }

    fn load(&self, context: EvalContext, first: usize, out: &mut [f64]) {
        let column = context.inputs.column(0);
        column.load(first, out, |numbers, first, out| numbers.load_floats(first, out));
        let Self { unit, is_mean } = *self;
        vectorized!({
            if unit != 1.0 {
                out.iter_mut().for_each(|value| *value /= unit);
            }
            // A negative value has no logarithm, even if another would cancel its sign.
            if is_mean {
                out.iter_mut().for_each(|value| {
                    *value = if *value < 0.0 { f64::NAN } else { value.abs() };
                });
            }
            context.inputs.mask.blank_numbers(first, out, 1.0);
        });
    }

    fn write(
        &self,
        _: EvalContext,
        products: &[Scaled],
        counts: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        match counts.filter(|_| self.is_mean) {
            Some(counts) => {
                let roots =
                    products.iter().zip(counts).map(|(product, &count)| product.root(count));
                writer.values.extend(roots.map(f64::with_one_nan));
            }
            None => writer.values.extend(products.iter().map(|it| it.to_f64().with_one_nan())),
        }
        writer.null_where_empty(counts);
        Ok(())
    }

    fn count_policy(&self) -> CountPolicy {
        if self.is_mean { CountPolicy::Always } else { CountPolicy::ForNulls }
    }
}
