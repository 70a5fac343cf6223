//! One value of any type, and the order of values.

use std::cmp::Ordering;
use std::fmt;

use num_bigint::BigInt;
use windrow::{FloatOrder, IntervalOrder, NullOrder, Options};

use super::types::NANOS_PER_DAY;

/// A value. Its column's type says what it means.
#[derive(Clone)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    /// An integer, a decimal's digits, or the ticks of a date, time or duration.
    Int(BigInt),
    Float(f64),
    Bytes(Vec<u8>),
    /// A list's items, a map's entries or a struct's fields.
    List(Vec<Value>),
    /// Days and milliseconds, or months, days and nanoseconds.
    Interval(Vec<Value>),
}

impl Value {
    pub fn int(value: impl Into<BigInt>) -> Self {
        Self::Int(value.into())
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_nan(&self) -> bool {
        matches!(self, Self::Float(value) if value.is_nan())
    }

    pub fn as_int(&self) -> &BigInt {
        let Self::Int(value) = self else { panic!("{self:?} is no integer") };
        value
    }

    pub fn as_bytes(&self) -> &[u8] {
        let Self::Bytes(bytes) = self else { panic!("{self:?} is no string") };
        bytes
    }

    pub fn as_list(&self) -> &[Value] {
        let (Self::List(items) | Self::Interval(items)) = self else {
            panic!("{self:?} is no list")
        };
        items
    }

    /// The ascending order under these options.
    pub fn compare(&self, other: &Self, options: &Options) -> Ordering {
        let nulls_first = matches!(options.null_order, NullOrder::Smallest | NullOrder::First);
        self.compare_by(other, options.float_order, options.interval_order, nulls_first)
    }

    /// An interval's nanoseconds, with 30 days a month and 24 hours a day.
    pub fn length(&self) -> BigInt {
        let units: &[i128] = match self {
            Self::Int(months) => return months * 30 * NANOS_PER_DAY,
            _ if self.as_list().len() == 2 => &[NANOS_PER_DAY, 1_000_000],
            _ => &[30 * NANOS_PER_DAY, NANOS_PER_DAY, 1],
        };
        self.as_list().iter().zip(units).map(|(part, unit)| part.as_int() * unit).sum()
    }

    fn compare_by(
        &self,
        other: &Self,
        floats: FloatOrder,
        intervals: IntervalOrder,
        nulls_first: bool,
    ) -> Ordering {
        let null_to_value = if nulls_first { Ordering::Less } else { Ordering::Greater };
        match (self, other) {
            (Self::Null, Self::Null) => Ordering::Equal,
            (Self::Null, _) => null_to_value,
            (_, Self::Null) => null_to_value.reverse(),
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) if floats == FloatOrder::Total => a.total_cmp(b),
            (Self::Float(a), Self::Float(b)) => {
                a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
            }
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::Interval(_), Self::Interval(_)) if intervals == IntervalOrder::Length => {
                self.length().cmp(&other.length())
            }
            (Self::List(a) | Self::Interval(a), Self::List(b) | Self::Interval(b)) => {
                let mut items =
                    a.iter().zip(b).map(|(a, b)| a.compare_by(b, floats, intervals, nulls_first));
                items.find(|order| order.is_ne()).unwrap_or(a.len().cmp(&b.len()))
            }
            _ => panic!("{self:?} and {other:?} are of different types"),
        }
    }
}

/// Equal down to the bits of floats.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.compare_by(other, FloatOrder::Total, IntervalOrder::Fields, true).is_eq()
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) if value.is_nan() => write!(f, "NaN:{:x}", value.to_bits() >> 40),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Bytes(bytes) => write!(f, "'{}'", bytes.escape_ascii()),
            Self::List(items) | Self::Interval(items) => write!(f, "{items:?}"),
        }
    }
}
