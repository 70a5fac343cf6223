//! fill: replaces each null by linear interpolation or extrapolation from the two nearest anchors.
//!
//! The line runs along the key of the call's own ORDER BY, or else along the window's. An anchor is
//! a row whose value and key are both finite.

use std::ops::{Range, RangeInclusive};

use arrow_array::new_null_array;
use arrow_buffer::i256;
use arrow_schema::DataType;

use super::anchors::{self, AnchorTable};
use super::line::Position;
use crate::columns::buffer::ColumnBuffer;
use crate::columns::number::{Number, with_number};
use crate::columns::output::Writer;
use crate::eval::{EvalContext, FillBlock, Form, Inputs, Kernel, Layout, Output, conditions};
use crate::functions::navigation::value::rows_with_ranks;
use crate::functions::order_stats::call_order::CallOrder;
use crate::kernels::bitmap::bits::low_bits;
use crate::spec::{CheckedCall, Tick, decimal_parts, interval_length, largest_digits};

const VALUES: usize = 0;
const KEYS: usize = 1;

pub fn kernel(call: &CheckedCall, inputs: &mut Inputs) -> Box<dyn Kernel> {
    let key = call.order_by.first().or(call.along.as_ref()).map(|key| &key.operand);
    for operand in [&call.args[0]].into_iter().chain(key) {
        inputs.add(operand, Form::Numbers);
        inputs.require_where(operand, conditions::is_finite);
    }
    let own_order = call.measures_own_key().then(|| CallOrder::declare(&call.order_by, inputs));
    Box::new(Fill { limits: limits(&call.result_type), own_order, table: AnchorTable::default() })
}

struct Fill {
    /// The valid range of the stored integer, for types that don't use their full width: times of
    /// day and decimals.
    limits: Option<RangeInclusive<i256>>,
    /// The call's own ORDER BY, and the anchors along it of the rows that are being evaluated.
    own_order: Option<CallOrder>,
    table: AnchorTable,
}

fn limits(data_type: &DataType) -> Option<RangeInclusive<i256>> {
    if let DataType::Time32(_) | DataType::Time64(_) = data_type {
        let ticks_per_day = interval_length(0, 1, 0) / Tick::of(data_type).nanos;
        return Some(i256::ZERO..=i256::from_i128(ticks_per_day - 1));
    }
    let most = largest_digits(decimal_parts(data_type)?.0);
    Some(most.wrapping_neg()..=most)
}

/// Whether a row's order key is non-null and finite, which interpolation needs.
fn has_place(keys: &ColumnBuffer, row: usize) -> bool {
    keys.valid.get(row)
        && with_number!(keys.data_type(), K => Number::to_f64(keys.typed::<K>()[row]).is_finite())
}

fn position(keys: &ColumnBuffer, anchors: [usize; 2], row: usize) -> Position {
    with_number!(keys.data_type(), K => {
        let [first, second, own] = [anchors[0], anchors[1], row].map(|row| keys.typed::<K>()[row]);
        if K::IS_FLOAT {
            Position::float(Number::to_f64(first), Number::to_f64(second), Number::to_f64(own))
        } else {
            Position::exact(first.to_i256(), second.to_i256(), own.to_i256())
        }
    })
}

/// Casts to the float type `T`. Returns `None` on overflow.
fn narrowed<T: Number>(value: f64) -> Option<T> {
    let ordinal = match size_of::<T>() {
        2 => half::f16::from_f64(value).ordinal(),
        4 => (value as f32).ordinal(),
        _ => value.ordinal(),
    };
    Some(T::from_ordinal(ordinal)).filter(|value| value.to_f64().is_finite())
}

impl Fill {
    /// The interpolated value for a null row.
    fn value<T: Number>(&self, context: EvalContext, values: &[T], row: usize) -> Option<T> {
        let keys = context.inputs.column(KEYS);
        if !has_place(keys, row) {
            return None;
        }
        let anchors = match self.own_order {
            Some(_) => self.table.get(row)?,
            None => anchors::in_window_order(context, row)?,
        };
        let position = position(keys, anchors, row);
        let [first, second] = anchors.map(|row| values[row]);
        if T::IS_FLOAT {
            return narrowed(position.of_floats(first.to_f64(), second.to_f64()));
        }
        let value = position.of_integers(first.to_i256(), second.to_i256())?;
        let is_allowed = self.limits.as_ref().is_none_or(|limits| limits.contains(&value));
        Some(T::from_i256(value)).filter(|stored| is_allowed && stored.to_i256() == value)
    }

    fn write<T: Number>(&self, context: EvalContext, rows: Range<usize>, writer: &mut Writer) {
        let column = context.inputs.column(VALUES);
        let values = column.typed::<T>();
        let Some(present) = column.valid.bitmap() else {
            return writer.values.copy(&values[rows]);
        };
        let mut filled = [T::default(); 64];
        for first in rows.clone().step_by(64) {
            let count = (rows.end - first).min(64);
            filled[..count].copy_from_slice(&values[first..first + count]);
            let mut valid = present.bits().word_at(first) & low_bits(count);
            let mut missing = !valid & low_bits(count);
            while missing != 0 {
                let place = missing.trailing_zeros() as usize;
                missing &= missing - 1;
                if let Some(value) = self.value(context, values, first + place) {
                    filled[place] = value;
                    valid |= 1 << place;
                }
            }
            writer.values.copy(&filled[..count]);
            writer.validity.push_word(valid, count);
        }
    }
}

impl Kernel for Fill {
    fn prepare(&mut self, context: EvalContext, rows: &Range<usize>) -> Layout {
        if let Some(order) = &self.own_order {
            self.table = AnchorTable::new(context, order, rows);
        }
        Layout::Blocks(context.schedule().block)
    }

    fn start_task<'a>(&'a self, context: EvalContext<'a>, _: Range<usize>) -> FillBlock<'a> {
        let data_type = context.inputs.column(VALUES).data_type();
        Box::new(move |block, writer| {
            with_number!(data_type, T => self.write::<T>(context, block.rows(), writer));
            Ok(())
        })
    }

    fn output<'a>(&self, context: EvalContext<'a>) -> Output<'a> {
        if context.call.result_type.is_null() {
            return Output::new(1, |written| {
                Ok(new_null_array(&DataType::Null, written.values.len()))
            });
        }
        Output::values(context)
    }

    /// A null's result is final once the next anchor has arrived. To extrapolate before the first
    /// anchor, two must have arrived. In the call's own order, any later row may be nearer.
    fn first_incomplete(&self, context: EvalContext, rows: Range<usize>) -> usize {
        if self.own_order.is_some() {
            return rows.start;
        }
        let mask = &context.inputs.mask;
        if rows.is_empty() {
            return rows.end;
        }
        let partition = context.frames.boundaries.partitions.segment(rows.start);
        let all = mask.rank(partition.end);
        let in_partition = all - mask.rank(partition.start);
        let first_open = match (in_partition, context.options.fill_extrapolates) {
            (0, false) => rows.end,
            (0 | 1, true) => rows.start,
            _ => mask.select(all - 1).max(rows.start),
        };
        let values = context.inputs.column(VALUES);
        let waits =
            |&row: &usize| !values.valid.get(row) && has_place(context.inputs.column(KEYS), row);
        (first_open..rows.end).find(waits).unwrap_or(rows.end)
    }

    /// Retains the last two anchors, which are all that later rows need of the evicted ones.
    fn evict(&mut self, context: EvalContext, history: Range<usize>) -> Vec<Range<usize>> {
        let mask = &context.inputs.mask;
        let end = mask.rank(history.end);
        rows_with_ranks(mask, end.saturating_sub(2).max(mask.rank(history.start))..end)
    }

    fn renumber(&mut self, _: &[Range<usize>]) {
        self.table = AnchorTable::default();
    }

    fn bytes(&self) -> usize {
        self.table.bytes()
    }
}
