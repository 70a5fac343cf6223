//! Checks an order key, and a distance along it.

use arrow_row::{RowConverter, SortField};
use arrow_schema::{DataType, Schema};

use super::{Distance, Error, Operand, Options, Result, SortKey, type_name};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OrderKey {
    pub operand: Operand,
    pub descending: bool,
    pub nulls_first: bool,
}

impl OrderKey {
    pub fn new(key: &SortKey, schema: &Schema, options: &Options) -> Result<Self> {
        Ok(Self {
            operand: comparable(key.column.resolve(schema)?)?,
            descending: key.descending,
            nulls_first: key.nulls_first.unwrap_or(options.null_order.nulls_first(key.descending)),
        })
    }

    /// Turns the order round, with its nulls.
    pub fn reverse(&mut self) {
        self.descending = !self.descending;
        self.nulls_first = !self.nulls_first;
    }
}

/// `what` names the distance, as in "a RANGE offset".
pub(super) fn check_distance(what: &str, offset: &Operand, key: &Operand) -> Result<()> {
    use DataType::*;
    let is_date = matches!(key.data_type, Date32 | Date64);
    let has_months = is_date || matches!(key.data_type, Timestamp(..) | Interval(_));
    let is_time = key.data_type.is_temporal();
    let is_number = key.data_type.is_numeric() || key.data_type.is_null();
    key.require(
        is_number || is_time,
        format_args!("{what} needs a key of numbers, dates or times"),
    )?;

    let fits = match offset.data_type {
        Interval(_) | Duration(_) => is_time || key.data_type.is_null(),
        ref other => other.is_numeric() && (is_number || is_date),
    };
    let wanted = if is_number { "a number" } else { "an interval" };
    offset
        .require(fits, format_args!("{what} on {} is {wanted}", type_name(&key.data_type)))
        .map_err(|error| key.with_column(error))?;
    if let Some(literal) = offset.literal() {
        let distance = Distance::read(literal, 0).map_err(Error::before_data)?;
        let need = "an offset in months needs a key of dates or timestamps";
        key.require(distance.months() == 0 || !is_time || has_months, need)?;
    }
    Ok(())
}

/// Refuses an operand whose values have no order.
pub(super) fn comparable(operand: Operand) -> Result<Operand> {
    let has_order = RowConverter::supports_fields(&[SortField::new(operand.data_type.clone())]);
    operand.require(has_order, "values to compare need a type with an order")?;
    Ok(operand)
}
