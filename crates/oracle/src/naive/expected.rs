//! What counts as the right answer.

use num_bigint::BigInt;
use windrow::Options;

use crate::model::Value;

#[derive(Clone, Debug)]
pub(crate) enum Expected {
    /// This value, to the bit.
    Exactly(Value),
    /// Any value that compares equal to this one: either zero, or any NaN, under SQL's order.
    TiedWith(Value),
    /// A float from the first to the second.
    Between(f64, f64),
    IntBetween(BigInt, BigInt),
    /// A list whose items are these.
    Items(Vec<Expected>),
    NaN,
    /// Any float, or null: the error bound of a divisor reaches 0.
    Unbounded,
    /// The same as `IntBetween`, or null: part of the range doesn't fit the type.
    IntBetweenOrNull(BigInt, BigInt),
}

impl Expected {
    pub const NULL: Self = Self::Exactly(Value::Null);

    pub fn float(value: f64) -> Self {
        if value.is_nan() { Self::NaN } else { Self::Between(value, value) }
    }

    pub fn accepts(&self, got: &Value, options: &Options) -> bool {
        match self {
            Self::Exactly(value) => value == got,
            Self::TiedWith(value) => value.compare(got, options).is_eq(),
            Self::Between(low, high) => matches!(got, Value::Float(x) if low <= x && x <= high),
            Self::Items(items) => matches!(got, Value::List(got) if got.len() == items.len()
                && items.iter().zip(got).all(|(item, got)| item.accepts(got, options))),
            Self::NaN => got.is_nan(),
            Self::IntBetween(low, high) => matches!(got, Value::Int(x) if low <= x && x <= high),
            Self::IntBetweenOrNull(low, high) => {
                got.is_null() || Self::IntBetween(low.clone(), high.clone()).accepts(got, options)
            }
            Self::Unbounded => matches!(got, Value::Float(_) | Value::Null),
        }
    }
}
