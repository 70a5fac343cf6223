//! Arithmetic and functions of numbers.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, Int64Array};
use arrow_schema::DataType;

use super::times::TimeKind;
use crate::expr::graph::{Graph, NodeId};
use crate::expr::kernels::{Arithmetic, Comparison, FloatFunction, Kernel};
use crate::spec::{Error, Op, Overflow, Result, decimal_parts};

const MAX_DIGITS_128: i32 = 38;
const MAX_DIGITS_256: i32 = 76;

impl Graph {
    pub(super) fn arithmetic(
        &mut self,
        op: Op,
        arithmetic: Arithmetic,
        a: NodeId,
        b: NodeId,
    ) -> Result<NodeId> {
        let [left, right] = [a, b].map(|id| self.type_of(id));
        if left.is_temporal() || right.is_temporal() {
            return self
                .time_arithmetic(arithmetic, a, b)?
                .ok_or_else(|| self.mismatch(op, &[a, b]));
        }
        self.require_numbers(op, &[a, b])?;
        let is_whole = |data_type: &DataType| data_type.is_integer() || data_type.is_null();
        let are_whole = is_whole(&left) && is_whole(&right);
        let divides_in_floats =
            arithmetic == Arithmetic::Divide && !(are_whole && self.options.integer_division);
        if left.is_floating() || right.is_floating() || divides_in_floats {
            return self.in_floats(op, Kernel::Float(arithmetic), &[a, b]);
        }
        if !are_whole {
            return self.decimal_arithmetic(arithmetic, a, b);
        }
        let overflow = self.options.integer_overflow;
        if left != DataType::UInt64 && right != DataType::UInt64 {
            let operands = [self.cast(a, &DataType::Int64)?, self.cast(b, &DataType::Int64)?];
            return self.exact(arithmetic, operands, DataType::Int64, overflow);
        }
        let is_unsigned = |id| {
            self.type_of(id).is_unsigned_integer() || self.integer(id).is_some_and(|it| it >= 0)
        };
        let stays_unsigned = self.options.unsigned_sum
            && arithmetic != Arithmetic::Subtract
            && is_unsigned(a)
            && is_unsigned(b);
        let wide = decimal(
            if arithmetic == Arithmetic::Multiply { MAX_DIGITS_256 } else { MAX_DIGITS_128 },
            0,
        );
        let operands = [self.cast(a, &wide)?, self.cast(b, &wide)?];
        let exact = self.exact(arithmetic, operands, wide, overflow)?;
        self.apply(
            Kernel::Rescale(overflow),
            &[exact],
            if stays_unsigned { DataType::UInt64 } else { DataType::Int64 },
        )
    }

    /// Computes in a type that holds the true result, so that only that can overflow.
    fn decimal_arithmetic(
        &mut self,
        arithmetic: Arithmetic,
        a: NodeId,
        b: NodeId,
    ) -> Result<NodeId> {
        let [(p, s), (q, t)] = [a, b].map(|id| self.digits(id));
        let (precision, scale) = match arithmetic {
            Arithmetic::Multiply => (p + q, s + t),
            Arithmetic::Add | Arithmetic::Subtract => ((p - s).max(q - t) + 1 + s.max(t), s.max(t)),
            Arithmetic::Divide | Arithmetic::Remainder => ((p - s).max(q - t) + s.max(t), s.max(t)),
        };
        if scale.abs() > MAX_DIGITS_256 {
            let cause = format!(
                "the result would have a scale of {scale}, past the limit of {MAX_DIGITS_256}"
            );
            return Err(Error::invalid_window(cause));
        }
        let precision = precision.max(scale).max(1);
        let overflow = self.options.decimal_overflow;
        let is_wide = scale > MAX_DIGITS_128
            || [a, b].iter().any(|&id| matches!(self.type_of(id), DataType::Decimal256(..)));
        let most = if is_wide { MAX_DIGITS_256 } else { MAX_DIGITS_128 };
        if [a, b].iter().any(|&id| self.type_of(id).is_null()) {
            return self.null(&decimal(precision.min(most), scale));
        }
        if precision > MAX_DIGITS_256 && arithmetic != Arithmetic::Multiply {
            let operands = self.with_checked_divisor(arithmetic, [a, b], overflow)?;
            let kernel = Kernel::Unaligned(arithmetic, overflow);
            return self.apply(kernel, &operands, decimal(most, scale));
        }
        let work = decimal(precision, scale);
        let mut operands = [a, b];
        for (operand, own_scale) in operands.iter_mut().zip([s, t]) {
            let wanted = decimal(
                precision.max(own_scale),
                if arithmetic == Arithmetic::Multiply { own_scale } else { scale },
            );
            let given = self.type_of(*operand);
            let scale_of = |data_type| decimal_parts(data_type).map(|(_, scale)| scale);
            if given.primitive_width() != work.primitive_width()
                || scale_of(&given) != scale_of(&wanted)
            {
                *operand = self.apply(Kernel::Rescale(overflow), &[*operand], wanted)?;
            }
        }
        let exact = self.exact(arithmetic, operands, work, overflow)?;
        if precision <= most {
            return Ok(exact);
        }
        self.apply(Kernel::Rescale(overflow), &[exact], decimal(most, scale))
    }

    /// The operands are as wide as the result.
    pub(super) fn exact(
        &mut self,
        arithmetic: Arithmetic,
        operands: [NodeId; 2],
        to: DataType,
        overflow: Overflow,
    ) -> Result<NodeId> {
        let operands = self.with_checked_divisor(arithmetic, operands, overflow)?;
        self.apply(Kernel::Exact(arithmetic, overflow), &operands, to)
    }

    fn with_checked_divisor(
        &mut self,
        arithmetic: Arithmetic,
        operands: [NodeId; 2],
        overflow: Overflow,
    ) -> Result<[NodeId; 2]> {
        if !matches!(arithmetic, Arithmetic::Divide | Arithmetic::Remainder) {
            return Ok(operands);
        }
        let [dividend, divisor] = operands;
        let check = Kernel::NonZero(without_wrapping(overflow));
        // A literal is checked once, and stays a literal.
        if self.constant(divisor).is_some() {
            let checked = self.apply(check.clone(), &[divisor, divisor], self.type_of(divisor))?;
            if self.constant(checked).is_some() {
                return Ok([dividend, checked]);
            }
        }
        Ok([dividend, self.apply(check, &[divisor, dividend], self.type_of(divisor))?])
    }

    /// The precision and the scale of an integer or a decimal. A literal has only the digits it needs.
    fn digits(&self, id: NodeId) -> (i32, i32) {
        let data_type = self.type_of(id);
        let of_integer = match (self.integer(id), data_type.primitive_width()) {
            (Some(value), _) => value.unsigned_abs().checked_ilog10().unwrap_or(0) as i32 + 1,
            (None, None | Some(1)) => 3,
            (None, Some(2)) => 5,
            (None, Some(4)) => 10,
            (None, Some(_)) => 19 + i32::from(data_type == DataType::UInt64),
        };
        decimal_parts(&data_type).unwrap_or((of_integer, 0))
    }

    /// The value of a literal that is an Int64.
    fn integer(&self, id: NodeId) -> Option<i64> {
        let literal = self.constant(id)?.as_primitive_opt::<Int64Type>()?;
        literal.is_valid(0).then(|| literal.value(0))
    }

    pub(super) fn whole_number(&mut self, value: i64) -> Result<NodeId> {
        self.literal(Arc::new(Int64Array::from(vec![value])))
    }

    fn require_numbers(&self, op: Op, operands: &[NodeId]) -> Result<()> {
        let is_number = |&id: &NodeId| self.type_of(id).is_numeric() || self.type_of(id).is_null();
        if operands.iter().all(is_number) { Ok(()) } else { Err(self.mismatch(op, operands)) }
    }

    pub(super) fn in_floats(
        &mut self,
        op: Op,
        kernel: Kernel,
        operands: &[NodeId],
    ) -> Result<NodeId> {
        self.require_numbers(op, operands)?;
        let floats = operands.iter().map(|&id| self.cast(id, &DataType::Float64));
        let floats = floats.collect::<Result<Vec<_>>>()?;
        self.apply(kernel, &floats, DataType::Float64)
    }

    pub(super) fn negate(&mut self, id: NodeId) -> Result<NodeId> {
        let data_type = self.type_of(id);
        if data_type.is_floating() {
            return self.in_floats(Op::Negate, Kernel::FloatFunction(FloatFunction::Negate), &[id]);
        }
        if TimeKind::of(&data_type) != Some(TimeKind::Length) {
            self.require_numbers(Op::Negate, &[id])?;
        }
        let minus_one = self.whole_number(-1)?;
        self.arithmetic(Op::Negate, Arithmetic::Multiply, id, minus_one)
    }

    pub(super) fn abs(&mut self, id: NodeId) -> Result<NodeId> {
        match self.type_of(id) {
            float if float.is_floating() => {
                self.in_floats(Op::Abs, Kernel::FloatFunction(FloatFunction::Abs), &[id])
            }
            unsigned if unsigned.is_unsigned_integer() => Ok(id),
            _ => {
                let [is_negative, _] = self.sides_of_zero(Op::Abs, id)?;
                let negated = self.negate(id)?;
                self.case(&[is_negative, negated, id])
            }
        }
    }

    pub(super) fn sign(&mut self, id: NodeId) -> Result<NodeId> {
        if self.type_of(id).is_floating() {
            return self.in_floats(Op::Sign, Kernel::FloatFunction(FloatFunction::Sign), &[id]);
        }
        let [is_negative, is_positive] = self.sides_of_zero(Op::Sign, id)?;
        let operands =
            [self.cast(is_positive, &DataType::Int64)?, self.cast(is_negative, &DataType::Int64)?];
        self.exact(Arithmetic::Subtract, operands, DataType::Int64, Overflow::Wrap)
    }

    /// Whether a number or a length of time is below 0, and whether it is above.
    fn sides_of_zero(&mut self, op: Op, id: NodeId) -> Result<[NodeId; 2]> {
        let number = match TimeKind::of(&self.type_of(id)) {
            Some(TimeKind::Length) => self.nanos(id)?,
            Some(TimeKind::Instant | TimeKind::TimeOfDay) | None => {
                self.require_numbers(op, &[id]).map(|()| id)?
            }
        };
        let zero = self.whole_number(0)?;
        Ok([
            self.compare_values(Comparison::Less, number, zero)?,
            self.compare_values(Comparison::Less, zero, number)?,
        ])
    }

    pub(super) fn round(&mut self, id: NodeId, decimals: Option<NodeId>) -> Result<NodeId> {
        self.require_numbers(Op::Round, &[id])?;
        let decimals = match decimals {
            None => Some(0),
            Some(decimals) if self.type_of(decimals).is_integer() => {
                self.cast(decimals, &DataType::Int64).map(|id| self.integer(id))?
            }
            Some(_) => None,
        };
        let decimals = decimals.ok_or_else(|| {
            Error::invalid_window("the digits of round must be a literal whole number")
        })?;
        let data_type = self.type_of(id);
        if data_type.is_floating() {
            let function =
                FloatFunction::Round(decimals.clamp(i16::MIN.into(), i16::MAX.into()) as i32);
            return self.in_floats(Op::Round, Kernel::FloatFunction(function), &[id]);
        }
        let (precision, scale) = self.digits(id);
        let decimals = decimals.clamp(i8::MIN.into(), i8::MAX.into()) as i32;
        if decimals >= scale || data_type.is_null() {
            return Ok(id);
        }
        let (overflow, to) = match data_type {
            DataType::UInt64 => (self.options.integer_overflow, DataType::UInt64),
            _ if data_type.is_integer() => (self.options.integer_overflow, DataType::Int64),
            _ => {
                let most = if matches!(data_type, DataType::Decimal256(..)) {
                    MAX_DIGITS_256
                } else {
                    MAX_DIGITS_128
                };
                let kept = decimals.max(0);
                (
                    self.options.decimal_overflow,
                    decimal((precision - scale + 1 + kept).max(kept).clamp(1, most), kept),
                )
            }
        };
        let rounded = match decimals {
            ..0 => {
                self.apply(Kernel::Rescale(overflow), &[id], decimal(MAX_DIGITS_256, decimals))?
            }
            0.. => id,
        };
        self.apply(Kernel::Rescale(overflow), &[rounded], to)
    }
}

/// The narrower of Decimal128 and Decimal256 that has so many digits, or else the widest.
pub(super) fn decimal(precision: i32, scale: i32) -> DataType {
    match precision {
        ..=MAX_DIGITS_128 => DataType::Decimal128(precision as u8, scale as i8),
        _ => DataType::Decimal256(precision.min(MAX_DIGITS_256) as u8, scale as i8),
    }
}

/// For a result that has no low bits. Hive, and Spark without ANSI mode, give null.
pub(super) fn without_wrapping(overflow: Overflow) -> Overflow {
    match overflow {
        Overflow::Error => Overflow::Error,
        Overflow::Wrap | Overflow::Null => Overflow::Null,
    }
}
