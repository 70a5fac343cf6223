//! ratio_to_report and drawdown: a row's value divided by its frame's sum or maximum.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

use crate::columns::number::{Number, with_number};
use crate::columns::output;
use crate::eval::{Amended, Amendment, EvalContext, Form, Inputs, Kernel};
use crate::functions::aggregate::min_max::numbers;
use crate::functions::aggregate::sum::sum_avg;
use crate::kernels::bitmap::bits::Bits;
use crate::runtime::simd::vectorized;
use crate::spec::catalog::{Extreme, Ratio, Summation};
use crate::spec::{CheckedCall, Options, Result};

pub fn kernel(
    member: Ratio,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Box<dyn Kernel> {
    // Both give Float64, as the call does. A decimal's scale is left out, since it cancels.
    let divisors = match member {
        Ratio::ToSum => sum_avg::kernel(Summation::Total, call, options, inputs),
        Ratio::ToMax => {
            let kernel = numbers::kernel(Extreme::Greatest, call, options, inputs);
            inputs.convert_to_floats();
            kernel
        }
    };
    let dividends = inputs.len();
    inputs.add_current(&call.args[0], Form::Numbers);
    Amended::boxed(divisors, Division { member, dividends })
}

#[derive(Clone, Copy)]
struct Division {
    member: Ratio,
    /// The input that holds each row's own value.
    dividends: usize,
}

impl Amendment for Division {
    fn amend(&self, context: EvalContext, first_row: usize, results: ArrayRef) -> Result<ArrayRef> {
        let column = context.inputs.column(self.dividends);
        let divisors = results.as_primitive::<Float64Type>();
        let has_divisor = divisors.nulls().map(|nulls| Bits::from(nulls.inner()));
        let less = match self.member {
            Ratio::ToSum => 0.0,
            Ratio::ToMax => 1.0,
        };
        let schedule = context.schedule();
        let tasks = schedule.tasks(0..divisors.len());
        output::build(schedule, &DataType::Float64, &tasks, &|task, writer| {
            let first = first_row + task.start;
            let divisors = &divisors.values()[task.clone()];
            let values = &mut *writer.values;
            with_number!(column.data_type(), T => {
                let pairs = column.typed::<T>()[first..].iter().zip(divisors);
                // Adding 0.0 turns a maximum of -0.0 into 0.0, so both zeros give the same result.
                vectorized!(values.extend(pairs.map(|(&value, divisor)| {
                    (Number::to_f64(value) / (divisor + 0.0) - less).with_one_nan()
                })));
            });
            let defined = match self.member {
                Ratio::ToSum => Bits::passing(divisors, |&sum| sum != 0.0),
                Ratio::ToMax => Bits::filled(true, task.len()),
            };
            for place in (0..task.len()).step_by(64) {
                let count = (task.len() - place).min(64);
                let own = column.valid.bitmap().map_or(!0, |it| it.bits().word_at(first + place));
                let divisor = has_divisor.as_ref().map_or(!0, |it| it.word_at(task.start + place));
                writer.validity.push_word(own & divisor & defined.word_at(place), count);
            }
            Ok(())
        })
    }
}
