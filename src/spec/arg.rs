//! Arguments: columns and literals.

use std::fmt;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, IntervalMonthDayNanoArray};
use arrow_buffer::IntervalMonthDayNano;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Schema};

use super::quoting::write_name;
use super::{Error, Result, check_nesting, decoded_type, type_name};

/// A column of the input, by exact name or by position. A string converts to a column by name.
///
/// With the feature `expr`, an expression or a window converts to a column that is computed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column(pub(super) Reference);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Reference {
    Name(String),
    Index(usize),
    #[cfg(feature = "expr")]
    Expr(super::Expr),
}

impl Column {
    /// The column at this position of the schema, counted from 0.
    pub fn at(index: usize) -> Self {
        Self(Reference::Index(index))
    }

    /// Its name, if it is given by name.
    pub fn get_name(&self) -> Option<&str> {
        if let Reference::Name(name) = &self.0 { Some(name) } else { None }
    }

    /// Its position, if it is given by position.
    pub fn get_index(&self) -> Option<usize> {
        if let Reference::Index(index) = self.0 { Some(index) } else { None }
    }

    pub(crate) fn resolve(&self, schema: &Schema) -> Result<Operand> {
        let fields = schema.fields();
        let candidates = match &self.0 {
            Reference::Name(_) => 0..fields.len(),
            Reference::Index(index) => *index..fields.len().min(index.saturating_add(1)),
            #[cfg(feature = "expr")]
            Reference::Expr(expr) => {
                let cause = "only a column of the input can stand here; a Plan takes expressions";
                return Err(Error::invalid_window(cause).in_column(&expr.label()));
            }
        };
        let mut matches = candidates
            .filter(|&index| self.get_name().is_none_or(|name| fields[index].name() == name));
        let cause = match (matches.next(), matches.next()) {
            (Some(index), None) => {
                let name = fields[index].name();
                check_nesting(fields[index].data_type()).map_err(|error| error.in_column(name))?;
                let source = Source::Column { index, name: name.clone() };
                return Ok(Operand { source, data_type: decoded_type(fields[index].data_type()) });
            }
            (Some(_), Some(_)) => "several columns have this name".to_owned(),
            (None, _) => {
                let names: Vec<&str> = fields.iter().map(|field| field.name().as_str()).collect();
                format!("no such column; the input has: {}", names.join(", "))
            }
        };
        let name = self.get_name().map_or_else(|| self.to_string(), str::to_owned);
        Err(Error::invalid_window(cause).in_column(&name))
    }
}

impl From<&str> for Column {
    fn from(name: &str) -> Self {
        name.to_owned().into()
    }
}

impl From<String> for Column {
    fn from(name: String) -> Self {
        Self(Reference::Name(name))
    }
}

/// A name is in double quotes where SQL needs them.
impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Reference::Name(name) => write_name(f, name),
            Reference::Index(index) => write!(f, "#{index}"),
            #[cfg(feature = "expr")]
            Reference::Expr(expr) => expr.fmt(f),
        }
    }
}

/// A function's argument or a frame's offset.
///
/// A string converts to the column of that name; a number or an interval, to a literal.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Arg {
    /// A value for each row.
    Column(Column),
    /// One value for all rows: an array of length 1, of any type.
    Literal(ArrayRef),
}

impl Arg {
    pub(crate) fn resolve(&self, schema: &Schema) -> Result<Operand> {
        match self {
            Self::Column(column) => column.resolve(schema),
            Self::Literal(value) if value.len() == 1 => {
                check_nesting(value.data_type())?;
                let data_type = decoded_type(value.data_type());
                let source = Source::Literal(arrow_cast::cast(value, &data_type)?);
                Ok(Operand { source, data_type })
            }
            Self::Literal(values) => Err(Error::invalid_window(format!(
                "a literal is an array of one value, not of {}",
                values.len()
            ))),
        }
    }
}

impl From<Column> for Arg {
    fn from(column: Column) -> Self {
        Self::Column(column)
    }
}

impl From<&str> for Arg {
    fn from(name: &str) -> Self {
        Self::Column(name.into())
    }
}

impl From<String> for Arg {
    fn from(name: String) -> Self {
        Self::Column(name.into())
    }
}

impl From<i64> for Arg {
    fn from(value: i64) -> Self {
        Self::Literal(Arc::new(Int64Array::from(vec![value])))
    }
}

impl From<f64> for Arg {
    fn from(value: f64) -> Self {
        Self::Literal(Arc::new(Float64Array::from(vec![value])))
    }
}

impl From<IntervalMonthDayNano> for Arg {
    fn from(value: IntervalMonthDayNano) -> Self {
        Self::Literal(Arc::new(IntervalMonthDayNanoArray::from(vec![value])))
    }
}

impl fmt::Display for Arg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = match self {
            Self::Column(column) => return column.fmt(f),
            Self::Literal(value) if value.len() != 1 => return f.write_str("?"),
            Self::Literal(value) if value.logical_null_count() > 0 => return f.write_str("NULL"),
            Self::Literal(value) => value,
        };
        let formatter = ArrayFormatter::try_new(value, &FormatOptions::new());
        let text = formatter.and_then(|it| it.value(0).try_to_string());
        let text = text.unwrap_or_else(|_| "?".to_owned());
        match value.data_type() {
            kind if kind.is_numeric() || *kind == DataType::Boolean => f.write_str(&text),
            DataType::Interval(_) => write!(f, "INTERVAL '{text}'"),
            _ => write!(f, "'{}'", text.replace('\'', "''")),
        }
    }
}

/// The items of a literal that is a list.
pub(crate) fn list_items(literal: &ArrayRef) -> Option<ArrayRef> {
    match literal.data_type() {
        _ if literal.len() != 1 || literal.is_null(0) => None,
        DataType::List(_) => Some(literal.as_list::<i32>().value(0)),
        DataType::LargeList(_) => Some(literal.as_list::<i64>().value(0)),
        DataType::FixedSizeList(..) => Some(literal.as_fixed_size_list().value(0)),
        _ => None,
    }
}

/// An [`Arg`] resolved against a schema.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Operand {
    pub source: Source,
    /// The type of its values, once dictionaries and runs are decoded.
    pub data_type: DataType,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Source {
    Column { index: usize, name: String },
    Literal(ArrayRef),
}

impl Operand {
    pub fn literal(&self) -> Option<&ArrayRef> {
        match &self.source {
            Source::Literal(value) => Some(value),
            Source::Column { .. } => None,
        }
    }

    pub fn is_never_null(&self) -> bool {
        self.literal().is_some_and(|literal| literal.logical_null_count() == 0)
    }

    pub fn index(&self) -> Option<usize> {
        match self.source {
            Source::Column { index, .. } => Some(index),
            Source::Literal(_) => None,
        }
    }

    /// Names this operand's column in an error.
    pub fn with_column(&self, error: Error) -> Error {
        match &self.source {
            Source::Column { name, .. } => error.in_column(name),
            Source::Literal(_) => error,
        }
    }

    /// Refuses the operand unless `fits`. `need` reads like "sum takes numbers".
    pub fn require(&self, fits: bool, need: impl fmt::Display) -> Result<()> {
        if fits {
            return Ok(());
        }
        let cause = format!("{need}, not {}", type_name(&self.data_type));
        Err(self.with_column(Error::invalid_window(cause)))
    }
}
