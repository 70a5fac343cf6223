//! `sum` and `avg`.

use arrow_schema::DataType;
use num_bigint::BigInt;
use num_traits::Signed;
use windrow::{ErrorKind, Overflow, Rounding};

use super::{Expected, Oracle, Outcome, numbers};
use crate::model::{Value, types};

impl Oracle<'_> {
    pub(super) fn sum_or_avg(&self, values: &[&Value], is_avg: bool) -> Outcome<Expected> {
        if let Some(special) = numbers::non_finite_sum(values) {
            return Ok(Expected::float(special));
        }
        let input = self.arg_type(0);
        let (digits, unit) = numbers::exact(values, input);
        let (sum, divisor): (BigInt, _) =
            (digits.iter().sum(), if is_avg { values.len() } else { 1 });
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
        let (low, high) = (bound((&sum << 52) - &error), bound((&sum << 52) + &error));
        Ok(match self.result_type {
            DataType::Float32 => Expected::Between((low as f32).into(), (high as f32).into()),
            _ if is_avg => numbers::between(low.max(f64::MIN), high.min(f64::MAX)),
            _ => Expected::Between(low, high),
        })
    }

    fn fit(&self, value: BigInt) -> Outcome<Expected> {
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
