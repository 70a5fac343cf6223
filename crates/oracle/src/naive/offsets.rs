//! Frame offsets as exact quantities.

use arrow_schema::{DataType, IntervalUnit};
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive};
use windrow::ErrorKind;

use super::calendar::Span;
use super::{Oracle, Outcome, numbers};
use crate::model::{Operand, Unit, Value, types};

pub(super) enum Offset {
    Number(BigRational),
    Infinite,
    Span(Span),
}

impl Oracle<'_> {
    /// An offset's value in a row.
    pub(super) fn offset(&self, operand: &Operand, row: usize) -> Outcome<Offset> {
        let offset = read(operand.value(self.table, row), operand.data_type(self.table));
        let is_valid = |offset: &Offset| match offset {
            Offset::Number(number) => {
                let counts = self.query.frame_or_default().unit != Unit::Range;
                !number.is_negative() && (number.is_integer() || !counts)
            }
            Offset::Infinite => true,
            Offset::Span(span) => {
                let key = &self.table.columns[self.query.order_by[0].column].data_type;
                let months_fit = span.months == 0
                    || types::has_calendar(key)
                    || matches!(key, DataType::Interval(_));
                span.months >= 0 && span.days >= 0 && span.nanos >= 0 && months_fit
            }
        };
        offset.filter(is_valid).ok_or(ErrorKind::InvalidData)
    }
}

pub(super) fn read(value: &Value, data_type: &DataType) -> Option<Offset> {
    let small = |value: &Value| value.as_int().to_i128().expect("at most 64 bits");
    let span = |months, days, nanos| Offset::Span(Span { months, days, nanos });
    Some(match (value, data_type) {
        (Value::Null, _) => return None,
        (Value::Float(f64::INFINITY), _) => Offset::Infinite,
        (Value::Float(number), _) if !number.is_finite() => return None,
        (Value::Float(number), _) => Offset::Number(numbers::as_spelled(*number)),
        (_, DataType::Duration(_)) => span(0, 0, small(value) * types::tick_nanos(data_type)?),
        (_, DataType::Interval(IntervalUnit::YearMonth)) => span(small(value), 0, 0),
        (Value::Interval(parts), _) => match parts.as_slice() {
            [days, millis] => span(0, small(days), small(millis) * 1_000_000),
            _ => span(small(&parts[0]), small(&parts[1]), small(&parts[2])),
        },
        _ => Offset::Number(types::unit(data_type) * BigInt::clone(value.as_int())),
    })
}
