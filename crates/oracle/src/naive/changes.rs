//! Changes and runs: each row against the rows before it, or against its frame.

use arrow_schema::{DataType, TimeUnit};
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, Zero};
use windrow::Exclude;
use windrow::Function::*;

use super::frames::Limit;
use super::{Expected, Oracle, Outcome, numbers};
use crate::model::{Edge, Frame, Query, Unit, Value, types};

pub(super) fn difference_type(input: DataType) -> DataType {
    use DataType::*;
    match input {
        Decimal256(p, s) => Decimal256(76.min(p + 1), s),
        Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) => Decimal128(38.min(p + 1), s),
        Date32 => Duration(TimeUnit::Second),
        Date64 => Duration(TimeUnit::Millisecond),
        Time32(unit) | Time64(unit) | Timestamp(unit, _) | Duration(unit) => Duration(unit),
        Float16 | Float32 | Float64 => Float64,
        _ => Int64,
    }
}

/// A float, or the nearest float to a stored integer.
pub(super) fn as_float(value: &Value) -> f64 {
    match value {
        Value::Float(value) => *value,
        _ => numbers::nearest(&value.as_int().clone().into()),
    }
}

impl Oracle<'_> {
    /// The result of a function that ignores its frame, and is neither a rank, `lag` nor `lead`.
    pub(super) fn along_partition(&self, place: usize) -> Outcome<Expected> {
        let query = self.query;
        if query.is_any_of(&[Fill]) {
            return Ok(self.fill(place));
        } else if query.is_any_of(&[Diff, PctChange]) {
            return self.change(place);
        }
        let first = self.partition(place).start;
        let value = |at: usize| self.arg(0, self.rows[at]);
        let differ = |a: usize, b: usize| value(a).compare(value(b), self.options).is_ne();
        let count = if query.is_any_of(&[SessionNumber]) {
            self.sessions_until(place)?
        } else if query.is_any_of(&[ConditionalTrueEvent]) {
            (first..=place).filter(|&at| matches!(value(at), Value::Bool(true))).count()
        } else if query.is_any_of(&[Streak]) {
            (first..=place).rev().take_while(|&at| !differ(at, place)).count()
        } else {
            let has_both = |&at: &usize| !value(at).is_null() && !value(at - 1).is_null();
            (first + 1..=place).filter(has_both).filter(|&at| differ(at - 1, at)).count()
        };
        Ok(Expected::Exactly(Value::int(count)))
    }

    /// Runs `ask` with an oracle whose frame is RANGE `gap` PRECEDING.
    fn with_gap_as_offset<T>(&self, ask: impl FnOnce(&Oracle, &Edge) -> T) -> T {
        let start = Edge::Preceding(self.query.args[0].clone());
        let frame =
            Frame { unit: Unit::Range, start, end: Edge::Current, exclude: Exclude::NoOthers };
        let query = Query { frame: Some(frame), ..self.query.clone() };
        ask(&Oracle { query: &query, ..self.clone() }, &query.frame_or_default().start)
    }

    pub(super) fn has_bad_literal_gap(&self) -> bool {
        self.query.is_any_of(&[SessionNumber])
            && self.query.args[0].is_literal()
            && self.with_gap_as_offset(|oracle, _| oracle.offset(&self.query.args[0], 0).is_err())
    }

    fn sessions_until(&self, place: usize) -> Outcome<usize> {
        let first = self.partition(place).start;
        self.with_gap_as_offset(|oracle, gap_before| {
            let mut sessions = 0;
            for at in first..=place {
                let to_bound = oracle.target(gap_before, Limit::Start, at)?;
                sessions += usize::from(at == first || to_bound(at - 1).is_lt());
            }
            Ok(sessions)
        })
    }

    fn change(&self, place: usize) -> Outcome<Expected> {
        let own = self.arg(0, self.rows[place]);
        let other = self.shift(place)?;
        Ok(match (own, &other) {
            (Value::Null, _) | (_, Value::Null) => Expected::NULL,
            _ if self.query.is_any_of(&[PctChange]) => self.growth(own, &other, false),
            (Value::Float(own), Value::Float(other)) => Expected::float(own - other),
            _ => {
                let seconds = if *self.arg_type(0) == DataType::Date32 { 86_400 } else { 1 };
                self.fit((own.as_int() - other.as_int()) * seconds)?
            }
        })
    }

    /// `own / base - 1`. A maximum of zero has no sign, since either zero may be the maximum.
    pub(super) fn growth(&self, own: &Value, base: &Value, is_maximum: bool) -> Expected {
        if own.is_null() {
            return Expected::NULL;
        }
        let base = as_float(base);
        let ratio = as_float(own) / if is_maximum && base == 0.0 { 0.0 } else { base };
        if !ratio.is_finite() || self.arg_type(0).is_floating() {
            return Expected::float(ratio - 1.0);
        }
        let error = 4.0 * f64::EPSILON * ratio.abs().max(1.0);
        Expected::Between(ratio - 1.0 - error, ratio - 1.0 + error)
    }

    pub(super) fn share_of_sum(&self, own: &Value, values: &[&Value]) -> Expected {
        if own.is_null() {
            return Expected::NULL;
        }
        if let Some(special) = numbers::non_finite_sum(values) {
            return Expected::float(as_float(own) / special);
        }
        let (digits, unit) = numbers::exact(values, self.arg_type(0));
        let sum = &unit * digits.iter().sum::<BigInt>();
        let mut error = BigRational::zero();
        if self.arg_type(0).is_floating() {
            let magnitude = &unit * digits.iter().map(BigInt::abs).sum::<BigInt>();
            error = &magnitude * numbers::epsilons(values.len());
            // The sum in Float64 may be infinite, or on either side of zero.
            let may_overflow = numbers::nearest(&(sum.abs() + &error)).is_infinite();
            if may_overflow || sum.abs() < &error * BigInt::from(2) {
                return Expected::Unbounded;
            }
        }
        if sum.is_zero() {
            return Expected::NULL;
        }
        let own = match own {
            Value::Float(own) => match BigRational::from_float(*own) {
                Some(finite) => finite,
                None => return Expected::float(own * numbers::nearest(&sum.signum())),
            },
            _ => types::unit(self.arg_type(0)) * own.as_int(),
        };
        let share = own / &sum;
        let relative = error * BigInt::from(2) / sum.abs() + numbers::epsilons(4);
        numbers::within(&share, &(share.abs() * relative))
    }
}
