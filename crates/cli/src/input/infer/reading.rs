//! Turns a column's text into values of its type.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Int64Array, StringArray, new_null_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, TimeUnit};

use super::dates::{self, DAY_SECONDS, DayOrder};
use super::{numbers, spelling};
use crate::failure::{Failure, Result};
use crate::flags::DecimalMark;

#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    Text,
    /// For a column without values.
    Null,
    /// Arrow reads the values as they stand.
    Plain(DataType),
    Number(DataType, DecimalMark),
    Date(DataType, DayOrder),
}

impl Reading {
    pub fn data_type(&self) -> &DataType {
        match self {
            Self::Text => &DataType::Utf8,
            Self::Null => &DataType::Null,
            Self::Plain(data_type) | Self::Number(data_type, _) | Self::Date(data_type, _) => {
                data_type
            }
        }
    }

    /// The part of a value to parse. Only text has spaces at its ends, or may be empty.
    pub fn unless_blank<'a>(&self, value: &'a str) -> Option<&'a str> {
        if *self == Self::Text {
            Some(value)
        } else {
            Some(value.trim()).filter(|it| !it.is_empty())
        }
    }

    pub fn parse(&self, text: StringArray, date_formats: &[String]) -> Result<ArrayRef> {
        let values: ArrayRef = match self {
            Self::Null => return Ok(new_null_array(&DataType::Null, text.len())),
            Self::Text | Self::Plain(_) => Arc::new(text),
            Self::Number(_, mark) => {
                // NaN and the infinities have no other spelling.
                let plain = |value| numbers::plain(value, *mark).unwrap_or_else(|| value.into());
                Arc::new(StringArray::from_iter(text.iter().map(|value| value.map(plain))))
            }
            Self::Date(data_type, order) => {
                let parse = |value| {
                    ticks(value, data_type, *order, date_formats)
                        .ok_or_else(|| Failure::new(format!("'{value}' is out of range")))
                };
                let values = text.iter().map(|value| value.map(parse).transpose());
                Arc::new(values.collect::<Result<Int64Array>>()?)
            }
        };
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        Ok(cast_with_options(&values, self.data_type(), &strictly)?)
    }
}

/// The integer that stands for a date in this type. Infinities are its greatest and that negated,
/// as in DuckDB's and PostgreSQL's files.
fn ticks(value: &str, data_type: &DataType, order: DayOrder, formats: &[String]) -> Option<i64> {
    let per_second = match data_type {
        DataType::Timestamp(TimeUnit::Nanosecond, _) => Some(1_000_000_000),
        DataType::Timestamp(..) => Some(1_000_000),
        _ => None,
    };
    if let Some(sign) = spelling::infinite_sign(value) {
        return Some(i64::from(sign) * per_second.map_or(i32::MAX.into(), |_| i64::MAX));
    }
    let moment = dates::with_formats(value, formats)
        .or_else(|| dates::unambiguous(value))
        .or_else(|| dates::in_order(value, order))
        .or_else(|| dates::month(value))?;
    per_second.map_or(Some(moment.seconds / DAY_SECONDS), |per_second| moment.ticks(per_second))
}
