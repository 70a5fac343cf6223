//! Turns a column's text into values of its type.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Int64Array, StringArray, new_null_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, Field, TimeUnit};
use windrow::Expr;

use super::dates::{self, DAY_SECONDS, DayOrder};
use super::{numbers, spelling};
use crate::failure::Failure;
use crate::flags::{CsvFlags, DecimalMark};

/// How one of the source's untyped columns is read into the batches.
#[derive(Clone)]
pub struct Column {
    /// In the source.
    pub position: usize,
    name: String,
    reading: Reading,
    null_words: Vec<String>,
}

impl Column {
    pub fn new(position: usize, name: &str, reading: Reading, flags: &CsvFlags) -> Self {
        let null_words = if flags.is_text(name) { Vec::new() } else { flags.null.clone() };
        Self { position, name: name.to_owned(), reading, null_words }
    }

    pub fn field(&self) -> Field {
        Field::new(&self.name, self.reading.data_type().clone(), true)
    }

    /// The part of a value to parse, unless it stands for null.
    pub fn unless_null<'a>(&self, value: &'a str) -> Option<&'a str> {
        self.reading.unless_blank(value).filter(|value| !is_null_word(value, &self.null_words))
    }

    /// Takes what [`Self::unless_null`] gave.
    pub fn parse(&self, text: StringArray) -> Result<ArrayRef, Failure> {
        self.reading.parse(text).map_err(|error| Failure::from(error).in_column(&self.name))
    }
}

pub fn is_null_word(value: &str, null_words: &[String]) -> bool {
    null_words.iter().any(|word| word == value.trim())
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reading {
    Text,
    /// For a column without values.
    Null,
    /// Arrow reads the values as they stand.
    Plain(DataType),
    Number(DataType, DecimalMark),
    /// With the user's formats.
    Date(DataType, DayOrder, Vec<String>),
}

impl Reading {
    fn data_type(&self) -> &DataType {
        match self {
            Self::Text => &DataType::Utf8,
            Self::Null => &DataType::Null,
            Self::Plain(data_type) | Self::Number(data_type, _) | Self::Date(data_type, ..) => {
                data_type
            }
        }
    }

    pub fn has_fractions(&self) -> bool {
        use DataType::*;
        matches!(self.data_type(), Float64 | Decimal128(_, 1..) | Decimal256(_, 1..))
    }

    /// Reads the column of this name, which is text in the batches. Errors give that name.
    pub fn cast(&self, name: &str) -> Expr {
        let reading = self.clone();
        let convert = move |text: &ArrayRef| reading.trim_and_parse(text.as_string::<i32>().iter());
        Expr::from(name).cast_with(self.data_type().clone(), convert).alias(name)
    }

    pub fn trim_and_parse<'a>(
        &self,
        values: impl Iterator<Item = Option<&'a str>>,
    ) -> Result<ArrayRef, ArrowError> {
        self.parse(values.map(|value| self.unless_blank(value?)).collect())
    }

    /// The part of a value to parse. Only text has spaces at its ends, or may be empty.
    fn unless_blank<'a>(&self, value: &'a str) -> Option<&'a str> {
        let is_text = matches!(self, Self::Text);
        if is_text { Some(value) } else { Some(value.trim()).filter(|it| !it.is_empty()) }
    }

    fn parse(&self, text: StringArray) -> Result<ArrayRef, ArrowError> {
        let values: ArrayRef = match self {
            Self::Null => return Ok(new_null_array(&DataType::Null, text.len())),
            Self::Text | Self::Plain(_) => Arc::new(text),
            Self::Number(_, mark) => {
                // NaN and the infinities have no other spelling.
                let plain = |value| numbers::plain(value, *mark).unwrap_or_else(|| value.into());
                Arc::new(StringArray::from_iter(text.iter().map(|value| value.map(plain))))
            }
            Self::Date(data_type, order, formats) => {
                let parse = |value| {
                    ticks(value, data_type, *order, formats)
                        .ok_or_else(|| ArrowError::CastError(format!("'{value}' is out of range")))
                };
                let values = text.iter().map(|value| value.map(parse).transpose());
                Arc::new(values.collect::<Result<Int64Array, _>>()?)
            }
        };
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        cast_with_options(&values, self.data_type(), &strictly)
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
