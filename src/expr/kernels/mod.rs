//! The steps that an expression is made of, each over a block of rows.

mod cast;
mod exact;
mod float;
mod float_casts;
mod logic;
mod time;
mod unaligned;
mod value;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow_arith::boolean::{and_kleene, is_null, not, or_kleene};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, DictionaryArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;

pub use exact::Arithmetic;
pub use float::FloatFunction;
pub use float_casts::MAX_EXACT_INTEGER;
pub use logic::{Comparison, rows_where};
pub use value::Value;

use super::categories::CategoryOrders;
use crate::columns::number::is_number;
use crate::eval::conditions::nan_as_null;
use crate::spec::{Arg, Converter, Error, Options, Overflow, Result, excerpt, type_name};
use value::Outcome;

/// One step. Its operands have the types that it needs, and its node has the type that it gives.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Kernel {
    /// On two Float64.
    Float(Arithmetic),
    Power,
    FloatFunction(FloatFunction),
    NanToNull,
    /// On the stored integers of two operands of the result's width.
    Exact(Arithmetic, Overflow),
    /// The same on decimals of any scales and widths, but for products.
    Unaligned(Arithmetic, Overflow),
    /// -1, 0 or 1, as the first of two such decimals is less than the second, equal or greater.
    UnalignedOrder,
    /// Passes a divisor on, unless it is 0. The second operand is the dividend.
    NonZero(Overflow),
    /// Between integers and decimals, with halves rounded away from zero.
    Rescale(Overflow),
    /// A cast that holds every value.
    Widen,
    Cast,
    DecimalToFloat,
    /// From Float64 to a decimal or a duration. It never wraps.
    FloatToDecimal(Overflow),
    /// From Float64 to a narrower float.
    NarrowFloat,
    UserCast(UserCast),
    /// From any kind of time to nanoseconds, as a Decimal128.
    ToNanos,
    FromNanos(Overflow),
    /// Between kinds of time, by the local clock where only one of them has a zone.
    ConvertTime,
    /// A date or a timestamp plus or minus an interval, by the calendar.
    AddInterval(Arithmetic, Overflow),
    /// An interval plus or minus another, or times an integer, field by field.
    Interval(Arithmetic, Overflow),
    Compare(Comparison),
    IsNull,
    Not,
    And,
    Or,
    /// The second operand where the first is true, and otherwise the third.
    Choose,
    /// Each value's rank among the ordered categories of this input column.
    CategoryRank(usize),
    /// An ordered dictionary, from such ranks.
    Categorize(usize),
}

/// Equal to its own clones.
#[derive(Clone)]
pub struct UserCast(pub Converter);

impl PartialEq for UserCast {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for UserCast {}

impl Hash for UserCast {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).addr().hash(state);
    }
}

pub struct KernelContext<'a> {
    pub rows: usize,
    pub options: &'a Options,
    pub categories: &'a CategoryOrders,
}

impl Kernel {
    /// What becomes of a row whose result doesn't fit. `None` if all do.
    pub fn overflow(&self) -> Option<Overflow> {
        match *self {
            Self::Exact(_, overflow)
            | Self::Unaligned(_, overflow)
            | Self::FloatToDecimal(overflow)
            | Self::NonZero(overflow)
            | Self::Rescale(overflow)
            | Self::FromNanos(overflow)
            | Self::AddInterval(_, overflow)
            | Self::Interval(_, overflow) => Some(overflow),
            Self::Cast | Self::NarrowFloat | Self::ConvertTime | Self::CategoryRank(_) => {
                Some(Overflow::Error)
            }
            Self::Float(_)
            | Self::Power
            | Self::FloatFunction(_)
            | Self::NanToNull
            | Self::UnalignedOrder
            | Self::Widen
            | Self::DecimalToFloat
            | Self::UserCast(_)
            | Self::ToNanos
            | Self::Compare(_)
            | Self::IsNull
            | Self::Not
            | Self::And
            | Self::Or
            | Self::Choose
            | Self::Categorize(_) => None,
        }
    }

    /// The input column whose categories it needs.
    pub fn category_column(&self) -> Option<usize> {
        if let Self::CategoryRank(column) | Self::Categorize(column) = *self {
            Some(column)
        } else {
            None
        }
    }

    /// The results, and the rows that fail, whose results are null. Not all operands may be scalars.
    pub fn run(
        &self,
        operands: &[Value],
        to: &DataType,
        context: &KernelContext,
    ) -> Result<(ArrayRef, Option<BooleanBuffer>)> {
        let outcome = self.compute(operands, to, context)?;
        match self.overflow() {
            None | Some(Overflow::Wrap) => Ok((outcome.values, None)),
            Some(Overflow::Null) => Ok((outcome.without_misfits()?.0, None)),
            Some(Overflow::Error) => outcome.without_misfits(),
        }
    }

    fn compute(
        &self,
        operands: &[Value],
        to: &DataType,
        context: &KernelContext,
    ) -> Result<Outcome> {
        let first = &operands[0].array;
        let full = |position: usize| operands[position].broadcast(context.rows);
        Ok(match self {
            Self::Float(op) => float::arithmetic(*op, &operands[0], &operands[1])?.into(),
            Self::Power => float::power(&operands[0], &operands[1])?.into(),
            Self::FloatFunction(function) => function.apply(first).into(),
            Self::NanToNull => nan_as_null(first.clone(), f64::INFINITY)?.into(),
            Self::Exact(op, _) => exact::arithmetic(*op, &operands[0], &operands[1], to)?,
            Self::Unaligned(op, _) => unaligned::arithmetic(*op, &full(0)?, &full(1)?, to)?,
            Self::UnalignedOrder => unaligned::order(&full(0)?, &full(1)?).into(),
            Self::NonZero(_) => exact::non_zero(&full(0)?, &full(1)?),
            Self::Rescale(_) => exact::rescale(first, to)?,
            Self::Widen => arrow_cast::cast(first, to)?.into(),
            Self::Cast => cast::cast(first, to)?,
            Self::DecimalToFloat => float_casts::from_decimals(first).into(),
            Self::FloatToDecimal(_) => float_casts::to_decimals(first, to)?,
            Self::NarrowFloat => float_casts::narrow(first, to),
            Self::UserCast(UserCast(convert)) => cast::by_user(first, to, convert)?.into(),
            Self::ToNanos => time::to_nanos(first).into(),
            Self::FromNanos(_) => time::from_nanos(first, to)?,
            Self::ConvertTime => time::convert(first, to)?,
            Self::AddInterval(op, _) => {
                time::add_interval(*op, &full(0)?, &full(1)?, to, context.options)?
            }
            Self::Interval(op, _) => time::interval_arithmetic(*op, &full(0)?, &full(1)?),
            Self::Compare(test) => test.apply(&operands[0], &operands[1], context.options)?.into(),
            Self::IsNull => is_null(first)?.into(),
            Self::Not => not(first.as_boolean())?.into(),
            Self::And => and_kleene(full(0)?.as_boolean(), full(1)?.as_boolean())?.into(),
            Self::Or => or_kleene(full(0)?.as_boolean(), full(1)?.as_boolean())?.into(),
            Self::Choose => logic::choose(&full(0)?, &operands[1], &operands[2])?.into(),
            Self::CategoryRank(column) => {
                let ranks = context.categories.with(*column, |it| it.look_up(first))?;
                Outcome::null_where_unfit(first, Arc::new(ranks))
            }
            Self::Categorize(column) => {
                let values = context.categories.with(*column, |it| it.values().clone());
                let ranks = first.as_primitive::<arrow_array::types::UInt32Type>().clone();
                (Arc::new(DictionaryArray::try_new(ranks, values)?) as ArrayRef).into()
            }
        })
    }

    /// The error for a row that failed, whose first operand is `value`.
    pub fn refusal(&self, value: &ArrayRef, to: &DataType) -> Error {
        let shown = || value_text(value);
        match self {
            Self::NonZero(_) => Error::invalid_data("division by zero"),
            Self::CategoryRank(_) => {
                Error::invalid_data(format!("{} is none of the ordered categories", shown()))
            }
            Self::Cast if value.data_type().is_temporal() => {
                Error::invalid_data(format!("{} is too large to write as text", shown()))
            }
            Self::Cast if !value.data_type().is_numeric() => {
                Error::invalid_data(format!("{} is no {}", shown(), type_name(to)))
            }
            Self::Cast | Self::FloatToDecimal(_) | Self::NarrowFloat | Self::ConvertTime => {
                Error::overflow(shown(), to)
            }
            _ => Error::overflow("the result", to),
        }
    }
}

/// One value for a message. A time that no calendar can show is given as its stored integer.
fn value_text(value: &ArrayRef) -> String {
    let data_type = value.data_type();
    let has_text = || cast::cast(value, &DataType::Utf8).is_ok_and(|it| it.values.is_valid(0));
    if data_type.is_temporal() && is_number(data_type) && !has_text() {
        return format!("the value {} of Arrow's {data_type}", exact::load(value)[0]);
    }
    excerpt(&Arg::Literal(value.clone()).to_string())
}
