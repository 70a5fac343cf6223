//! Lists of quantiles, which share one sort, DISTINCT quantiles, and interpolated quantiles of
//! temporal types.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::DataType;

use super::lists::{list_array, pick_items};
use super::ordinals::interpolate;
use super::quantile::rank_of;
use super::times::TimeLine;
use crate::columns::buffer::NO_ROW;
use crate::columns::fit::{Fit, fit_offsets, fits};
use crate::columns::number::{unit_of, with_number};
use crate::columns::output::{Writer, Written, array_of};
use crate::eval::{EvalContext, Form, Inputs, Kernel, Output, Picker};
use crate::functions::order_stats::SortedFrame;
use crate::functions::order_stats::call_order::CallOrder;
use crate::functions::order_stats::distinct_values;
use crate::functions::order_stats::statistic::OrderStatistic;
use crate::spec::catalog::Quantile;
use crate::spec::{CheckedCall, Fraction, Result};

pub fn kernel(
    member: Quantile,
    call: &CheckedCall,
    inputs: &mut Inputs,
) -> Result<Box<dyn Kernel>> {
    let arg = &call.args[0];
    let interpolates = member == Quantile::Continuous;
    inputs.require(arg, if interpolates { Form::Numbers } else { Form::Values });
    inputs.add(arg, Form::Comparable);
    let quantiles = Quantiles {
        fractions: call.quantiles()?,
        interpolates,
        unit: unit_of(&arg.data_type),
        recent: Vec::new(),
        recent_len: 0,
    };
    if call.distinct {
        return Ok(distinct_values::kernel(quantiles, 1));
    }
    Ok(quantiles.in_order(CallOrder::ascending(1)))
}

/// Whether a call needs this kernel. A single quantile of numbers has a faster one.
pub fn is_needed(member: Quantile, call: &CheckedCall) -> bool {
    call.distinct
        || call.has_fraction_list()
        || (member == Quantile::Continuous && call.result_type.is_temporal())
}

#[derive(Clone)]
struct Quantiles {
    fractions: Vec<Fraction>,
    interpolates: bool,
    /// 10^scale for a decimal argument, and otherwise 1.
    unit: f64,
    /// Caches each fraction's [`rank_of`] for a frame of `recent_len` rows. Most frames have the
    /// same size.
    recent: Vec<(usize, f64)>,
    recent_len: usize,
}

/// A quantile of `len` values lies `rest` of the way from the value in one row to that in another.
#[derive(Clone, Copy, Default)]
struct FractionBetween {
    rows: [u32; 2],
    rest: f64,
    len: u32,
}

impl OrderStatistic for Quantiles {
    type Answer = FractionBetween;

    #[inline(always)]
    fn answer(
        &mut self,
        _: EvalContext,
        frame: &impl SortedFrame,
        len: usize,
        _: usize,
        out: &mut Vec<FractionBetween>,
    ) {
        if len == 0 {
            let nothing = FractionBetween { rows: [NO_ROW; 2], rest: 0.0, len: 0 };
            return out.extend(std::iter::repeat_n(nothing, self.fractions.len()));
        }
        if std::mem::replace(&mut self.recent_len, len) != len {
            self.recent.clear();
            self.recent
                .extend(self.fractions.iter().map(|&it| rank_of(it, len, self.interpolates)));
        }
        for &(k, rest) in &self.recent {
            let low = frame.nth(k);
            let high = if rest > 0.0 { frame.nth(k + 1) } else { low };
            out.push(FractionBetween { rows: [low, high], rest, len: len as u32 });
        }
    }

    fn write(
        &self,
        context: EvalContext,
        _: Range<usize>,
        answers: &[FractionBetween],
        writer: &mut Writer,
    ) -> Result<()> {
        let values = context.inputs.column(0);
        if !self.interpolates && !context.call.has_fraction_list() {
            Picker::new(values).write_each(answers, |it| it.rows[0], writer);
            return Ok(());
        }
        let has_values = answers.iter().step_by(self.fractions.len()).map(|it| it.len > 0);
        writer.validity.extend_where(&Vec::from_iter(has_values), |&has_values| has_values);
        if !self.interpolates {
            writer.values.extend(answers.iter().map(|it| it.rows[0]));
        } else if *context.call.item_type() == DataType::Float64 {
            with_number!(values.data_type(), T => {
                let values = values.typed::<T>();
                let value = |row: u32| values.get(row as usize).copied().unwrap_or_default();
                let quantile = |it: &FractionBetween| interpolate(value(it.rows[0]), value(it.rows[1]), it.rest);
                writer.values.extend(answers.iter().map(|it| quantile(it) / self.unit));
            });
        } else {
            let mut line = TimeLine::new(values, context.call.item_type());
            for (it, fraction) in answers.iter().zip(self.fractions.iter().cycle()) {
                match it.len {
                    0 => line.push_null(),
                    len => line.push(it.rows, fraction.exact_rest(len as usize - 1)),
                }
            }
            line.write(context.call, writer)?;
        }
        Ok(())
    }

    fn output<'a>(&self, context: EvalContext<'a>) -> Output<'a> {
        if !context.call.has_fraction_list() {
            return match self.interpolates {
                true => Output::values(context),
                false => Picker::new(context.inputs.column(0)).output(),
            };
        }
        let item_type = self.interpolates.then(|| context.call.item_type());
        let width = item_type.and_then(DataType::primitive_width).unwrap_or(size_of::<u32>());
        let each = self.fractions.len();
        Output::varying(each * width, move |Written { values, nulls, max_bytes, .. }| {
            let items = match item_type {
                Some(item_type) => array_of(item_type, values, None)?,
                None => {
                    let rows = values.typed_data::<u32>();
                    let tasks = context.schedule().tasks(0..rows.len());
                    fits!(pick_items(context, &tasks, max_bytes, &|task, emit| emit(&rows[task]))?)
                }
            };
            lists(context.call, items, each, nulls.filter(|nulls| nulls.null_count() > 0))
                .map(Fit::Fits)
        })
    }

    fn fit_rows(&self, rows: usize) -> Fit<()> {
        fit_offsets(rows.saturating_mul(self.fractions.len()))
    }
}

/// Splits `items` into lists of `each` elements. Null lists get no elements.
fn lists(
    call: &CheckedCall,
    items: ArrayRef,
    each: usize,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let Some(nulls) = nulls else {
        let lengths = std::iter::repeat_n(each, items.len() / each);
        return list_array(call, OffsetBuffer::from_lengths(lengths), items, None);
    };
    let kept = BooleanArray::new(nulls.expand(each).into_inner(), None);
    let offsets = OffsetBuffer::from_lengths(nulls.iter().map(|it| each * usize::from(it)));
    list_array(call, offsets, arrow_select::filter::filter(&items, &kept)?, Some(nulls))
}
