//! What counts as the right answer.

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
    NaN,
    /// Infinity or NaN.
    NotFinite,
    /// The documentation promises nothing.
    Unspecified,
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
            Self::NaN => got.is_nan(),
            Self::NotFinite => got.is_nan() || *got == Value::Float(f64::INFINITY),
            Self::Unspecified => true,
        }
    }
}
