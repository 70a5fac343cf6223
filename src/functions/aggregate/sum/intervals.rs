//! sum and avg of intervals, whose months, days and time are summed separately.

use std::array::from_fn;

use arrow_array::cast::AsArray;
use arrow_array::types::{IntervalDayTimeType, IntervalMonthDayNanoType, IntervalYearMonthType};
use arrow_buffer::{IntervalDayTime, IntervalMonthDayNano};
use arrow_schema::IntervalUnit;

use crate::columns::output::Writer;
use crate::eval::{CountPolicy, EvalContext, FoldAggregate, FoldKernel, Form, Inputs, Kernel};
use crate::kernels::fold::Fold;
use crate::spec::catalog::Summation;
use crate::spec::{CheckedCall, Error, Options, Overflow, Result};

pub fn kernel(
    member: Summation,
    unit: IntervalUnit,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Result<Box<dyn Kernel>> {
    if call.distinct {
        // 1 month equals 30 days, but the sum would depend on which of the two DISTINCT kept.
        let cause = format!("{} doesn't take DISTINCT on intervals", call.callee);
        return Err(call.with_column(Error::invalid_window(cause)));
    }
    inputs.require(&call.args[0], Form::Values);
    Ok(FoldKernel::boxed(IntervalSum { member, unit }, options))
}

/// Months, days, and milliseconds or nanoseconds. No sum of 2^64 intervals overflows them.
type Fields = [i128; 3];

struct AddFields;

impl Fold for AddFields {
    type Value = Fields;
    type State = Fields;
    const INVERTIBLE: bool = true;

    #[inline(always)]
    fn blank(&self) -> Fields {
        [0; 3]
    }

    #[inline(always)]
    fn lift(&self, value: &Fields) -> Fields {
        *value
    }

    #[inline(always)]
    fn combine(&self, earlier: &Fields, later: &Fields) -> Fields {
        from_fn(|field| earlier[field].wrapping_add(later[field]))
    }

    #[inline(always)]
    fn remove(&self, prefix: &Fields, whole: &Fields) -> Fields {
        from_fn(|field| whole[field] - prefix[field])
    }
}

struct IntervalSum {
    member: Summation,
    unit: IntervalUnit,
}

impl IntervalSum {
    /// Divides each field by `count`. The remainder of the months carries into days, at 30 days a
    /// month, and that of the days into the time. The type's last field is rounded half away from
    /// zero.
    fn mean(&self, [months, days, time]: Fields, count: i128) -> Fields {
        let rounded = |total: i128| (2 * total + total.signum() * count) / (2 * count);
        let day = match self.unit {
            IntervalUnit::YearMonth => return [rounded(months), 0, 0],
            IntervalUnit::DayTime => 86_400_000,
            IntervalUnit::MonthDayNano => 86_400_000_000_000,
        };
        let more_days = months % count * 30;
        let more_time = (days % count + more_days % count) * day;
        [months / count, days / count + more_days / count, rounded(time + more_time)]
    }

    fn fits(&self, [months, days, time]: Fields) -> bool {
        let time_fits = match self.unit {
            IntervalUnit::YearMonth | IntervalUnit::DayTime => i32::try_from(time).is_ok(),
            IntervalUnit::MonthDayNano => i64::try_from(time).is_ok(),
        };
        i32::try_from(months).is_ok() && i32::try_from(days).is_ok() && time_fits
    }
}

impl FoldAggregate for IntervalSum {
    type Value = Fields;
    type State = Fields;

    fn fold(&self, _: EvalContext) -> impl Fold<Value = Fields, State = Fields> {
        AddFields
    }

    fn load(&self, context: EvalContext, first: usize, out: &mut [Fields]) {
        fn fill<T: Copy>(slots: &mut [Fields], values: &[T], fields: impl Fn(T) -> [i64; 3]) {
            slots.iter_mut().zip(values).for_each(|(slot, &it)| *slot = fields(it).map(i128::from));
        }
        let mut done = 0;
        for (array, rows) in context.inputs.column(0).parts(first..first + out.len()) {
            let slots = &mut out[done..];
            done += rows.len();
            match self.unit {
                IntervalUnit::YearMonth => {
                    let values = &array.as_primitive::<IntervalYearMonthType>().values()[rows];
                    fill(slots, values, |months| [months.into(), 0, 0]);
                }
                IntervalUnit::DayTime => {
                    let values = &array.as_primitive::<IntervalDayTimeType>().values()[rows];
                    fill(slots, values, |it| [0, it.days.into(), it.milliseconds.into()]);
                }
                IntervalUnit::MonthDayNano => {
                    let values = &array.as_primitive::<IntervalMonthDayNanoType>().values()[rows];
                    fill(slots, values, |it| [it.months.into(), it.days.into(), it.nanoseconds]);
                }
            }
        }
        context.inputs.mask.blank(first, out, [0; 3]);
    }

    fn write(
        &self,
        context: EvalContext,
        totals: &[Fields],
        counts: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        let (what, overflow) = match self.member {
            Summation::Total => ("sum", context.options.integer_overflow),
            Summation::Mean => ("average", Overflow::Error),
        };
        let mut results = Vec::with_capacity(totals.len());
        for (row, &total) in totals.iter().enumerate() {
            let count = counts.map_or(1, |counts| counts[row]);
            let result = match self.member {
                Summation::Total => total,
                Summation::Mean => self.mean(total, count.max(1).into()),
            };
            let fits = self.fits(result) || overflow == Overflow::Wrap;
            if !fits && overflow == Overflow::Error {
                return Err(Error::overflow(
                    format_args!("a frame's {what}"),
                    &context.call.result_type,
                ));
            }
            writer.validity.push_word(u64::from(fits && count > 0), 1);
            results.push(result);
        }
        let results = results.into_iter();
        let values = &mut *writer.values;
        match self.unit {
            IntervalUnit::YearMonth => values.extend(results.map(|[months, ..]| months as i32)),
            IntervalUnit::DayTime => values.extend(
                results.map(|[_, days, millis]| IntervalDayTime::new(days as i32, millis as i32)),
            ),
            IntervalUnit::MonthDayNano => values.extend(results.map(|[months, days, nanos]| {
                IntervalMonthDayNano::new(months as i32, days as i32, nanos as i64)
            })),
        }
        Ok(())
    }

    fn count_policy(&self) -> CountPolicy {
        match self.member {
            Summation::Total => CountPolicy::ForNulls,
            Summation::Mean => CountPolicy::Always,
        }
    }
}
