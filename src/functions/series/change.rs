//! diff and pct_change: arithmetic on a row's value and the one that `lag` would give.

use std::ops::Range;

use arrow_buffer::i256;
use arrow_schema::DataType;

use crate::columns::buffer::DEFAULT_ROW;
use crate::columns::number::{Number, with_number};
use crate::columns::output::Writer;
use crate::eval::{EvalContext, FillBlock, Form, Inputs, Kernel};
use crate::functions::navigation::offset::{Offset, RowRanks};
use crate::kernels::bitmap::bits::Bits;
use crate::runtime::simd::vectorized;
use crate::spec::catalog::Change;
use crate::spec::{CheckedCall, Error, Function, Overflow, Result, decimal_parts, largest_digits};

const SECONDS_PER_DAY: i64 = 86_400;

pub fn kernel(
    member: Change,
    function: Function,
    call: &CheckedCall,
    inputs: &mut Inputs,
) -> Result<Box<dyn Kernel>> {
    if call.ignore_nulls {
        inputs.require(&call.args[0], Form::Numbers);
    } else {
        inputs.add(&call.args[0], Form::Numbers);
    }
    let lag = Offset { offsets: inputs.add_counts(&call.args[1], function)?, is_lag: true };
    Ok(Box::new(ChangeKernel { member, lag }))
}

struct ChangeKernel {
    member: Change,
    lag: Offset,
}

/// A block's values, each with the one that it is compared to.
#[derive(Clone, Copy)]
struct Pairs<'a, T> {
    all: &'a [T],
    own: &'a [T],
    /// Row numbers in `all`. `NO_ROW` and `DEFAULT_ROW` are clamped to the last row, and their
    /// results are nulled afterwards.
    others: &'a [u32],
}

impl<'a, T: Copy> Pairs<'a, T> {
    #[inline(always)]
    fn iter(self) -> impl ExactSizeIterator<Item = (T, T)> + 'a {
        let last = self.all.len() - 1;
        let other = move |&row: &u32| self.all[last.min(row as usize)];
        self.own.iter().copied().zip(self.others.iter().map(other))
    }
}

impl ChangeKernel {
    /// Writes the results. Returns a bitmap of those that fit the result type, or `None` if all do.
    fn write<T: Number>(
        &self,
        context: EvalContext,
        pairs: Pairs<T>,
        writer: &mut Writer,
    ) -> Option<Bits> {
        let values = &mut *writer.values;
        let result_type = &context.call.result_type;
        if self.member == Change::Growth {
            let growth =
                |(own, other): (T, T)| (own.to_f64() / other.to_f64() - 1.0).with_one_nan();
            vectorized!(only_if size_of::<T>() <= 8 => values.extend(pairs.iter().map(growth)));
            return None;
        }
        if const { T::IS_FLOAT } {
            let difference = |(own, other): (T, T)| (own.to_f64() - other.to_f64()).with_one_nan();
            vectorized!(values.extend(pairs.iter().map(difference)));
            return None;
        }
        let exact = |(own, other): (T, T)| own.to_i256().wrapping_sub(other.to_i256());
        // The constant conditions keep a type from compiling what only other types run.
        let (least, most) = if const { size_of::<T>() >= 4 }
            && let Some((precision, _)) = decimal_parts(result_type)
        {
            let most = largest_digits(precision);
            match result_type {
                DataType::Decimal256(..) => values.extend(pairs.iter().map(exact)),
                _ => values.extend(pairs.iter().map(|pair| exact(pair).as_i128())),
            }
            (most.wrapping_neg(), most)
        } else {
            let is_days = context.call.args[0].data_type == DataType::Date32;
            let unit = if is_days { SECONDS_PER_DAY } else { 1 };
            // Ordinals have the same differences as their values. An overflow sets the sign bit of
            // `overflows`.
            let overflows = vectorized!(only_if size_of::<T>() <= 8 => {
                let mut overflows = 0;
                values.extend(pairs.iter().map(|(own, other)| {
                    let difference = own.ordinal().wrapping_sub(other.ordinal());
                    overflows |= (own.ordinal() ^ other.ordinal()) & (own.ordinal() ^ difference);
                    if size_of::<T>() == 4 { difference * unit } else { difference }
                }));
                overflows
            });
            if overflows >= 0 {
                return None;
            }
            (i256::from(i64::MIN), i256::from(i64::MAX))
        };
        let mut fit = Bits::default();
        for pair in pairs.iter() {
            fit.push_word((least..=most).contains(&exact(pair)).into(), 1);
        }
        Some(fit)
    }
}

/// Writes the validity bitmap: a result needs both operands to be non-null. Applies the dialect's
/// overflow rule to the results that don't fit.
fn write_validity(
    context: EvalContext,
    rows: Range<usize>,
    others: &[u32],
    fit: Option<Bits>,
    writer: &mut Writer,
) -> Result<()> {
    let result_type = &context.call.result_type;
    let column = context.inputs.column(0);
    let overflow = match decimal_parts(result_type) {
        Some(_) => context.options.decimal_overflow,
        None => context.options.integer_overflow,
    };
    let has_other = match column.valid.bitmap() {
        Some(valid) => Bits::passing(others, |&row| valid.bits().get(row as usize)),
        None => Bits::passing(others, |&row| row < DEFAULT_ROW),
    };
    for place in (0..rows.len()).step_by(64) {
        let own =
            column.valid.bitmap().map_or(!0, |valid| valid.bits().word_at(rows.start + place));
        let present = own & has_other.word_at(place);
        let fitting = present & fit.as_ref().map_or(!0, |fit| fit.word_at(place));
        let valid = match overflow {
            Overflow::Error if fitting != present => {
                return Err(Error::overflow("a difference", result_type));
            }
            Overflow::Error | Overflow::Null => fitting,
            Overflow::Wrap => present,
        };
        writer.validity.push_word(valid, (rows.len() - place).min(64));
    }
    Ok(())
}

impl Kernel for ChangeKernel {
    fn start_task<'a>(&'a self, context: EvalContext<'a>, _: Range<usize>) -> FillBlock<'a> {
        let column = context.inputs.column(0);
        let mut ranks = RowRanks::default();
        Box::new(move |block, writer| {
            let rows = block.rows();
            let others = self.lag.find(context, rows.clone(), &mut ranks);
            let fit = with_number!(column.data_type(), T => {
                let all = column.typed::<T>();
                self.write(context, Pairs { all, own: &all[rows.clone()], others }, writer)
            });
            write_validity(context, rows, others, fit, writer)
        })
    }

    fn first_incomplete(&self, context: EvalContext, rows: Range<usize>) -> usize {
        self.lag.first_incomplete(context, rows)
    }

    fn first_needed(&self, context: EvalContext, row: usize) -> usize {
        self.lag.first_needed(context, row)
    }

    fn evict(&mut self, context: EvalContext, history: Range<usize>) -> Vec<Range<usize>> {
        self.lag.evict(context, history)
    }
}
