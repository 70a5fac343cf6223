//! Casts: those that are written, and those of literals that adapt to the values beside them.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, IntervalMonthDayNanoType,
    validate_decimal_precision_and_scale,
};
use arrow_schema::{DataType, IntervalUnit, TimeUnit};

use super::times::{INTERVAL, TimeKind};
use crate::expr::graph::{Graph, NodeId};
use crate::expr::kernels::{FloatFunction, Kernel};
use crate::spec::{
    Arg, Error, Overflow, Result, decimal_parts, excerpt, is_text, type_name, zone_of,
};

impl Graph {
    pub(in crate::expr) fn cast(&mut self, id: NodeId, to: &DataType) -> Result<NodeId> {
        let from = self.type_of(id);
        if from == *to {
            return Ok(id);
        }
        let refusal = || {
            Error::invalid_window(format!(
                "{} can't be cast to {}",
                type_name(&from),
                type_name(to)
            ))
        };
        check_target(to).map_err(Error::before_data)?;
        zone_of(&from).map_err(Error::before_data)?;
        if from.is_null() {
            return if is_scalar(to) { self.null(to) } else { Err(refusal()) };
        }
        let is_exact = |data_type: &DataType| data_type.is_numeric() && !data_type.is_floating();
        let is_decimal = |data_type| decimal_parts(data_type).is_some();
        let kernel = match (TimeKind::of(&from), TimeKind::of(to)) {
            (Some(_), Some(_)) => time_cast(&from, to).ok_or_else(refusal)?,
            _ if is_text(&from) && matches!(to, DataType::Duration(_)) => {
                return self.cast_by_way_of(id, &INTERVAL, to);
            }
            _ if is_binary(&from) && is_binary(to) => Kernel::Widen,
            _ if is_binary(&from) || is_binary(to) => return Err(refusal()),
            _ if is_text(&from) && is_text(to) => Kernel::Widen,
            _ if (is_text(&from) && is_scalar(to)) || (is_scalar(&from) && is_text(to)) => {
                Kernel::Cast
            }
            _ if holds_integers(to, &from) => Kernel::Widen,
            _ if is_exact(&from) && is_exact(to) => Kernel::Rescale(Overflow::Error),
            _ if is_decimal(&from) && *to == DataType::Float64 => Kernel::DecimalToFloat,
            _ if from.is_numeric() && *to == DataType::Float64 => Kernel::Widen,
            _ if from != DataType::Float64
                && from.is_numeric()
                && (to.is_numeric() || *to == DataType::Boolean) =>
            {
                return self.cast_by_way_of(id, &DataType::Float64, to);
            }
            _ if from == DataType::Float64 && to.is_integer() => {
                let whole =
                    self.apply(Kernel::FloatFunction(FloatFunction::RoundToEven), &[id], from)?;
                return self.apply(Kernel::Cast, &[whole], to.clone());
            }
            _ if from == DataType::Boolean && is_decimal(to) => {
                return self.cast_by_way_of(id, &DataType::Int8, to);
            }
            _ if from == DataType::Float64 && is_decimal(to) => {
                Kernel::FloatToDecimal(Overflow::Error)
            }
            _ if from == DataType::Float64 && to.is_floating() => Kernel::NarrowFloat,
            _ if matches!(from, DataType::Float64 | DataType::Boolean)
                && (to.is_numeric() || *to == DataType::Boolean) =>
            {
                Kernel::Widen
            }
            _ => return Err(refusal()),
        };
        self.apply(kernel, &[id], to.clone())
    }

    fn cast_by_way_of(&mut self, id: NodeId, between: &DataType, to: &DataType) -> Result<NodeId> {
        let halfway = self.cast(id, between)?;
        self.cast(halfway, to)
    }

    /// A literal in another type of its kind, if that holds it exactly.
    pub(super) fn adapted(&mut self, id: NodeId, to: &DataType) -> Result<Option<NodeId>> {
        let Some(literal) = self.constant(id) else { return Ok(None) };
        let from = literal.data_type().clone();
        // A month has no fixed length.
        let has_months = literal
            .as_primitive_opt::<IntervalMonthDayNanoType>()
            .is_some_and(|it| it.value(0).months != 0)
            || from == DataType::Interval(IntervalUnit::YearMonth);
        let is_zoned = |data_type: &DataType| matches!(data_type, DataType::Timestamp(_, Some(_)));
        let are_times = from.is_temporal() && TimeKind::of(&from) == TimeKind::of(to);
        let are_alike = (from.is_numeric() && to.is_numeric())
            || (are_times && !has_months && is_zoned(&from) == is_zoned(to))
            || (is_text(&from) && is_text(to))
            || (is_binary(&from) && is_binary(to));
        if !are_alike {
            return Ok(None);
        }
        let Ok(cast) = self.cast(id, to) else { return Ok(None) };
        let is_exact = match are_times {
            true => {
                self.constant(cast).is_some()
                    && self.constant_nanos(cast)? == self.constant_nanos(id)?
            }
            false => self.cast(cast, &from)? == id,
        };
        Ok(is_exact.then_some(cast))
    }

    /// A literal of text that stands beside values of another type, read as one of their kind.
    pub(super) fn parsed_like(&mut self, id: NodeId, other: &DataType) -> Result<NodeId> {
        let Some(text) = self.constant(id).filter(|it| is_text(it.data_type())).cloned() else {
            return Ok(id);
        };
        let zone = if let DataType::Timestamp(_, zone) = other { zone.clone() } else { None };
        let candidates = match TimeKind::of(other) {
            Some(TimeKind::Instant) => [TimeUnit::Nanosecond, TimeUnit::Microsecond]
                .map(|unit| DataType::Timestamp(unit, zone.clone()))
                .to_vec(),
            Some(TimeKind::TimeOfDay) => vec![DataType::Time64(TimeUnit::Nanosecond)],
            Some(TimeKind::Length) => vec![INTERVAL],
            None if other.is_numeric() => {
                vec![DataType::Int64, DataType::UInt64, DataType::Float64]
            }
            None if *other == DataType::Boolean => vec![DataType::Boolean],
            None => return Ok(id),
        };
        for candidate in &candidates {
            let parsed = self.cast(id, candidate)?;
            if self.constant(parsed).is_some() {
                return Ok(parsed);
            }
        }
        let shown = excerpt(&Arg::Literal(text).to_string());
        Err(Error::invalid_window(format!("{shown} is no {}", type_name(other))))
    }
}

fn time_cast(from: &DataType, to: &DataType) -> Option<Kernel> {
    match (from, to) {
        (DataType::Interval(_), DataType::Interval(_)) => {
            (*to == INTERVAL).then_some(Kernel::Widen)
        }
        (_, DataType::Interval(_)) if *to != INTERVAL => None,
        (DataType::Timestamp(..), DataType::Time32(_) | DataType::Time64(_)) => {
            Some(Kernel::ConvertTime)
        }
        _ => (TimeKind::of(from) == TimeKind::of(to)).then_some(Kernel::ConvertTime),
    }
}

/// Whether both are integer types, and `wide` has all values of `narrow`.
fn holds_integers(wide: &DataType, narrow: &DataType) -> bool {
    wide.is_integer()
        && narrow.is_integer()
        && wide.primitive_width() > narrow.primitive_width()
        && (wide.is_signed_integer() || narrow.is_unsigned_integer())
}

pub(super) fn is_binary(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Binary | DataType::LargeBinary | DataType::BinaryView)
}

fn is_scalar(data_type: &DataType) -> bool {
    data_type.is_primitive()
        || is_text(data_type)
        || is_binary(data_type)
        || *data_type == DataType::Boolean
}

/// Refuses a type that Arrow can name, but has no arrays of.
fn check_target(to: &DataType) -> Result<()> {
    use DataType::*;
    match *to {
        Decimal32(p, s) => validate_decimal_precision_and_scale::<Decimal32Type>(p, s)?,
        Decimal64(p, s) => validate_decimal_precision_and_scale::<Decimal64Type>(p, s)?,
        Decimal128(p, s) => validate_decimal_precision_and_scale::<Decimal128Type>(p, s)?,
        Decimal256(p, s) => validate_decimal_precision_and_scale::<Decimal256Type>(p, s)?,
        Time32(TimeUnit::Microsecond | TimeUnit::Nanosecond)
        | Time64(TimeUnit::Second | TimeUnit::Millisecond) => {
            return Err(Error::invalid_window(format!("Arrow has no {to}")));
        }
        _ => drop(zone_of(to)?),
    }
    Ok(())
}
