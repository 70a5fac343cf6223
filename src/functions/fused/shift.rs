//! `lag` and `lead` of floats by a constant number of rows, which is a copy.

use std::marker::PhantomData;

use arrow_schema::DataType;

use super::column::{Argument, FloatColumn};
use super::float::Float;
use super::{Algorithm, WriteRows};
use crate::spec::catalog::{Direction, Family};
use crate::spec::{self, CheckedCall};

struct Shift<T> {
    /// The row that is read, counted from the current row.
    ahead: i64,
    values: PhantomData<T>,
}

/// For a call without a default. It must see whole partitions, so it can't run in a stream.
pub(super) fn algorithm(call: &CheckedCall) -> Option<Box<dyn Algorithm>> {
    let (Family::Shift(direction), [values, offset]) = (call.family()?, &call.args[..]) else {
        return None;
    };
    if call.ignore_nulls || call.min_count > 0 || !call.order_by.is_empty() {
        return None;
    }
    let offset = spec::counts(offset.literal()?).ok()?.iter().next()??;
    let offset = offset.clamp(-i64::from(u32::MAX), u32::MAX.into());
    let ahead = if direction == Direction::Backward { -offset } else { offset };
    match values.data_type {
        DataType::Float64 => Some(Box::new(Shift::<f64> { ahead, values: PhantomData })),
        DataType::Float32 => Some(Box::new(Shift::<f32> { ahead, values: PhantomData })),
        _ => None,
    }
}

impl<T: Float> Algorithm for Shift<T> {
    fn start_task<'a>(&'a self, argument: Argument<'a>) -> WriteRows<'a> {
        let mut column = FloatColumn::<T>::new(argument);
        Box::new(move |rows, partition, writer| {
            let span = rows.start as i64 + self.ahead..rows.end as i64 + self.ahead;
            let shifted = column.with_gaps(span, partition, T::NAN, |_| T::Bits::default());
            writer.values.copy(shifted.values);
            if !writer.may_write_nan_for_null {
                writer.validity.extend_where(shifted.present, |&flag| flag != 0);
            }
            true
        })
    }
}
