//! `sum` and `avg`, and their compensated forms.

use arrow_schema::{DataType, IntervalUnit};
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::Signed;
use windrow::{ErrorKind, Overflow, Rounding};

use super::{Expected, Oracle, Outcome, numbers};
use crate::model::{Value, types};

impl Oracle<'_> {
    pub(super) fn sum_or_avg(&self, arg: usize, rows: &[usize], is_avg: bool) -> Outcome<Expected> {
        let values = &self.args_in(arg, rows);
        if let Some(special) = numbers::non_finite_sum(values) {
            return Ok(Expected::float(special));
        }
        let input = self.arg_type(arg);
        let (digits, unit) = match input {
            DataType::Interval(unit) => return self.of_intervals(values, *unit, is_avg),
            DataType::Boolean => {
                let flags = values.iter().map(|it| u8::from(**it == Value::Bool(true)).into());
                (flags.collect(), types::unit(input))
            }
            _ => numbers::exact(values, input),
        };
        let (sum, divisor): (BigInt, _) =
            (digits.iter().sum(), if is_avg { values.len() } else { 1 });
        if input.is_temporal() && !matches!(input, DataType::Duration(_)) {
            return self.mean_instant(sum, divisor);
        }
        if !self.result_type.is_floating() {
            let result = unit / types::unit(&self.result_type) * sum / BigInt::from(divisor);
            let rounds = self.options.decimal_rounding == Rounding::HalfUp;
            return self.fit(if rounds { result.round() } else { result.trunc() }.to_integer());
        }
        // In units of epsilon. Exact inputs are added exactly, so only converting the sum rounds.
        let error: BigInt = match input.is_floating() {
            true => digits.iter().map(BigInt::abs).sum::<BigInt>() * values.len(),
            false => sum.abs() * 4,
        };
        let bound = |digits| numbers::quotient(digits, &(&unit * numbers::epsilons(1)), divisor);
        let low = bound((&sum << 52) - &error);
        let high = bound((&sum << 52) + &error);
        Ok(match self.result_type {
            DataType::Float32 => Expected::Between((low as f32).into(), (high as f32).into()),
            _ if is_avg => numbers::between(low.max(f64::MIN), high.min(f64::MAX)),
            _ => Expected::Between(low, high),
        })
    }

    pub(super) fn compensated_sum(&self, rows: &[usize], is_avg: bool) -> Expected {
        let values = &self.args_in(0, rows);
        if let Some(special) = numbers::non_finite_sum(values) {
            return Expected::float(special);
        }
        let (digits, unit) = numbers::exact(values, self.arg_type(0));
        let sum: BigInt = digits.iter().sum();
        let cancelled = match self.arg_type(0).is_floating() {
            true => digits.iter().map(BigInt::abs).sum::<BigInt>() * rows.len().pow(2),
            false => BigInt::ZERO,
        };
        // In units of epsilon squared.
        let error = (sum.abs() << 54_u32) + cancelled;
        let sum = sum << 104_u32;
        let unit = unit * numbers::epsilons(1).pow(2);
        let end = |digits| numbers::quotient(digits, &unit, if is_avg { rows.len() } else { 1 });
        numbers::between(end(&sum - &error), end(&sum + &error))
    }

    fn mean_instant(&self, sum: BigInt, count: usize) -> Outcome<Expected> {
        let [from, to] = [self.arg_type(0), &self.result_type]
            .map(|data_type| types::tick_nanos(data_type).expect("a type of times"));
        let mean = BigRational::new(sum * from, BigInt::from(count) * to);
        let nearest = (mean + BigRational::new(1.into(), 2.into())).floor().to_integer();
        match i64::try_from(nearest) {
            Ok(ticks) => Ok(Expected::Exactly(Value::int(ticks))),
            Err(_) => Err(ErrorKind::Overflow),
        }
    }

    fn of_intervals(
        &self,
        values: &[&Value],
        unit: IntervalUnit,
        is_avg: bool,
    ) -> Outcome<Expected> {
        // Each field's bytes, and how many of the next field it is worth.
        let (widths, sizes): (&[usize], &[i128]) = match unit {
            IntervalUnit::YearMonth => (&[4], &[]),
            IntervalUnit::DayTime => (&[4, 4], &[types::NANOS_PER_DAY / 1_000_000]),
            IntervalUnit::MonthDayNano => (&[4, 4, 8], &[30, types::NANOS_PER_DAY]),
        };
        let divisor = BigInt::from(if is_avg { values.len() } else { 1 });
        let mut fields = Vec::new();
        // The fractions that larger fields have left over. Each gives its own whole part.
        let mut parts: Vec<BigRational> = Vec::new();
        for field in 0..widths.len() {
            let sum = values.iter().map(|value| match value {
                Value::Interval(fields) => fields[field].as_int(),
                months => months.as_int(),
            });
            parts.push(BigRational::new(sum.sum(), divisor.clone()));
            if let Some(&size) = sizes.get(field) {
                fields.push(parts.iter().map(BigRational::to_integer).sum());
                parts = parts.iter().map(|part| part.fract() * BigInt::from(size)).collect();
            } else {
                fields.push(parts.iter().sum::<BigRational>().round().to_integer());
            }
        }
        let wrap = |(field, &width)| BigInt::from_signed_bytes_le(&types::low_bytes(field, width));
        let wrapped: Vec<BigInt> = fields.iter().zip(widths).map(wrap).collect();
        match self.options.integer_overflow {
            _ if wrapped == fields => {}
            Overflow::Wrap if !is_avg => {}
            Overflow::Null if !is_avg => return Ok(Expected::NULL),
            _ => return Err(ErrorKind::Overflow),
        }
        let mut fields: Vec<Value> = wrapped.into_iter().map(Value::Int).collect();
        Ok(Expected::Exactly(if fields.len() == 1 {
            fields.remove(0)
        } else {
            Value::Interval(fields)
        }))
    }

    pub(super) fn fit(&self, value: BigInt) -> Outcome<Expected> {
        let result = &self.result_type;
        let (least, greatest) = types::limits(result);
        let on_overflow = match types::digits(result) {
            Some(_) => self.options.decimal_overflow,
            None => self.options.integer_overflow,
        };
        Ok(Expected::Exactly(match on_overflow {
            _ if least <= value && value <= greatest => Value::Int(value),
            Overflow::Null => Value::Null,
            Overflow::Wrap => Value::Int(types::from_bytes(
                &types::low_bytes(&value, types::width(result)),
                result,
            )),
            _ => return Err(ErrorKind::Overflow),
        }))
    }
}
