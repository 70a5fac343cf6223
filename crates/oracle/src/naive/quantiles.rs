//! Quantiles, and the median distance from the median. Each needs at least one row.

use arrow_schema::{DataType, IntervalUnit};
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};
use windrow::{ErrorKind, Function};

use super::{Expected, Oracle, Outcome, numbers};
use crate::model::{Value, types};

impl Oracle<'_> {
    fn sorted_values(&self, rows: &[usize]) -> Vec<&Value> {
        let mut values = Vec::from_iter(rows.iter().map(|&row| self.arg(0, row)));
        values.sort_by(|a, b| a.compare(b, self.options));
        values
    }

    pub(super) fn quantiles(&self, rows: &[usize]) -> Outcome<Expected> {
        let values = self.sorted_values(rows);
        let at = |q: &Value, data_type: &DataType| match q {
            Value::Float(q) => self.quantile(&values, numbers::as_spelled(*q)),
            q => self.quantile(&values, types::unit(data_type) * q.as_int()),
        };
        if self.query.args.len() == 1 {
            return self.quantile(&values, half());
        }
        match self.arg_type(1) {
            DataType::List(item) => {
                let items = self.arg(1, 0).as_list().iter().map(|q| at(q, item.data_type()));
                items.collect::<Outcome<_>>().map(Expected::Items)
            }
            single => at(self.arg(1, 0), single),
        }
    }

    fn quantile(&self, values: &[&Value], q: BigRational) -> Outcome<Expected> {
        let index = |rank: BigRational| rank.to_integer().to_usize().expect("a rank");
        if self.query.is_any_of(&[Function::QuantileDisc]) {
            let rank = index((q * BigInt::from(values.len())).ceil()).max(1);
            return Ok(Expected::TiedWith(values[rank - 1].clone()));
        }
        let rank = q * BigInt::from(values.len() - 1);
        let ends = [values[index(rank.floor())], values[index(rank.ceil())]];
        if self.arg_type(0).is_temporal() {
            return self.between_times(ends, rank.fract()).map(Expected::Exactly);
        }
        if let Some(special) = numbers::non_finite_sum(&ends) {
            return Ok(Expected::float(special));
        }
        let (digits, unit) = numbers::exact(&ends, self.arg_type(0));
        let [low, high] = [0, 1].map(|end| &unit * &digits[end]);
        let scale = if rank.fract().is_zero() { low.abs() } else { low.abs() + high.abs() };
        Ok(numbers::within(&(&low + (high - &low) * rank.fract()), &(scale * numbers::epsilons(4))))
    }

    fn between_times(&self, ends: [&Value; 2], rest: BigRational) -> Outcome<Value> {
        let data_type = self.arg_type(0);
        let between = |[low, high]: [BigInt; 2]| nearest_whole(&rest * (high - &low) + low);
        let day = BigInt::from(types::NANOS_PER_DAY);
        // The length of each part, in the last part's unit.
        let lengths = match data_type {
            DataType::Interval(IntervalUnit::MonthDayNano) => vec![&day * 30, day, 1.into()],
            DataType::Interval(IntervalUnit::DayTime) => vec![day / 1_000_000, 1.into()],
            DataType::Date32 => {
                return in_64_bits(between(ends.map(|it| it.as_int() * &day / 1000)));
            }
            DataType::Date64 => return in_64_bits(between(ends.map(|it| it.as_int() * 1000))),
            _ => return Ok(Value::Int(between(ends.map(|it| it.as_int().clone())))),
        };
        let length = |value: &Value| -> BigInt {
            value.as_list().iter().zip(&lengths).map(|(part, length)| part.as_int() * length).sum()
        };
        if length(ends[0]) == length(ends[1]) {
            return Ok(ends[0].clone());
        }
        let mut left = between(ends.map(length));
        let mut parts = Vec::new();
        for (index, length) in lengths.iter().enumerate() {
            let part = match lengths.len() - index {
                1 => left.clone(),
                3 if (&left / &lengths[1]).to_i32().is_some() => BigInt::zero(),
                _ => (&left / length).clamp(i32::MIN.into(), i32::MAX.into()),
            };
            left -= &part * length;
            parts.push(Value::Int(part));
        }
        Ok(Value::List(parts))
    }

    pub(super) fn mad(&self, rows: &[usize]) -> Outcome<Expected> {
        let values = self.sorted_values(rows);
        let middle = [(values.len() - 1) / 2, values.len() / 2];
        let ends = middle.map(|index| values[index]);
        if numbers::non_finite_sum(&ends).is_some() {
            return Ok(Expected::NaN);
        }
        let is_finite = |value: &&Value| numbers::non_finite_sum(&[value]).is_none();
        let finite = Vec::from_iter(values.iter().copied().filter(is_finite));
        // An infinity is further away than any number, and a NaN further still.
        if middle[1] >= finite.len() {
            let numbers = values.iter().filter(|value| !value.is_nan()).count();
            return Ok(Expected::float(if middle[1] < numbers { f64::INFINITY } else { f64::NAN }));
        }
        let (digits, unit) = numbers::exact(&[&ends[..], &finite].concat(), self.arg_type(0));
        let twice_median = &digits[0] + &digits[1];
        let mut twice_distances: Vec<BigInt> =
            digits[2..].iter().map(|it| (it + it - &twice_median).abs()).collect();
        twice_distances.sort();
        let mad =
            unit * (&twice_distances[middle[0]] + &twice_distances[middle[1]]) * half() * half();
        match [self.arg_type(0), &self.result_type].map(types::tick_nanos) {
            [Some(from), Some(to)] => {
                in_64_bits(nearest_whole(mad * BigInt::from(from / to))).map(Expected::Exactly)
            }
            _ => Ok(numbers::within(&mad, &(&mad * numbers::epsilons(4)))),
        }
    }
}

fn half() -> BigRational {
    BigRational::new(1.into(), 2.into())
}

/// Ties go up.
fn nearest_whole(number: BigRational) -> BigInt {
    (number + half()).floor().to_integer()
}

fn in_64_bits(ticks: BigInt) -> Outcome<Value> {
    ticks.to_i64().map(Value::int).ok_or(ErrorKind::Overflow)
}
