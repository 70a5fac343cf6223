//! The functions that read a frame.

use std::cmp::Ordering;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};
use windrow::Function::{self, *};

use super::{Expected, Oracle, Outcome, numbers};
use crate::model::{Callee, Fingerprint, Value, types};

impl Oracle<'_> {
    /// The function over the rows of a frame, for the row `current`.
    pub fn over_rows(&self, mut rows: Vec<usize>, current: usize) -> Outcome<Expected> {
        let query = self.query;
        if let Some(filter) = query.filter {
            let filter = &self.table.columns[filter].values;
            rows.retain(|&row| matches!(filter[row], Value::Bool(true)));
        }
        let must_not_be_null = match query.callee {
            Callee::BuiltIn(FirstValue | LastValue | NthValue | ArrayAgg) => {
                0..usize::from(query.ignore_nulls)
            }
            Callee::BuiltIn(MinBy | MaxBy) => 1..2,
            _ => 0..query.args.len(),
        };
        for arg in must_not_be_null {
            rows.retain(|&row| !self.arg(arg, row).is_null());
        }
        if query.distinct {
            rows.sort_by(|&a, &b| self.compare_arg(0, a, b));
            rows.dedup_by(|a, b| self.compare_arg(0, *a, *b).is_eq());
        }
        match query.callee {
            Callee::BuiltIn(function) => self.built_in(function, rows, current),
            Callee::Fingerprint => Ok(Expected::Exactly(self.fingerprint(&rows))),
        }
    }

    fn built_in(
        &self,
        function: Function,
        mut rows: Vec<usize>,
        current: usize,
    ) -> Outcome<Expected> {
        let value_in = |row: Option<&usize>| row.map_or(Value::Null, |&it| self.arg(0, it).clone());
        let values: Vec<&Value> = match self.query.args.len() {
            0 => Vec::new(),
            _ => rows.iter().map(|&row| self.arg(0, row)).collect(),
        };
        let bits = |join: fn(BigInt, BigInt) -> BigInt| {
            values.iter().map(|it| it.as_int().clone()).reduce(join).map_or(Value::Null, Value::Int)
        };
        // Of tied rows, `min_by` gives the first.
        let least = |arg| rows.iter().min_by(|&&a, &&b| self.compare_arg(arg, a, b));
        let greatest = |arg| rows.iter().min_by(|&&a, &&b| self.compare_arg(arg, b, a));
        Ok(Expected::Exactly(match function {
            Count => Value::int(rows.len()),
            NthValue => {
                if self.query.from_last {
                    rows.reverse();
                }
                let index = self.count(current)?.and_then(|n| usize::try_from(n - 1).ok());
                value_in(index.and_then(|index| rows.get(index)))
            }
            ArrayAgg if rows.is_empty() => Value::Null,
            ArrayAgg | CollectList => Value::List(values.into_iter().cloned().collect()),
            _ if rows.is_empty() => Value::Null,
            FirstValue => value_in(rows.first()),
            LastValue => value_in(rows.last()),
            Min => return Ok(Expected::TiedWith(value_in(least(0)))),
            Max => return Ok(Expected::TiedWith(value_in(greatest(0)))),
            MinBy => value_in(least(1)),
            MaxBy => value_in(greatest(1)),
            BoolAnd => Value::Bool(values.iter().all(|value| matches!(value, Value::Bool(true)))),
            BoolOr => Value::Bool(values.iter().any(|value| matches!(value, Value::Bool(true)))),
            BitAnd => bits(|a, b| a & b),
            BitOr => bits(|a, b| a | b),
            BitXor => bits(|a, b| a ^ b),
            Sum | Avg => return self.sum_or_avg(&values, function == Avg),
            Median | QuantileCont | QuantileDisc | Mode => {
                return Ok(self.holistic(function, values));
            }
            _ => return Ok(self.moment(function, &rows)),
        }))
    }

    fn compare_arg(&self, arg: usize, a: usize, b: usize) -> Ordering {
        self.arg(arg, a).compare(self.arg(arg, b), self.options)
    }

    fn holistic(&self, function: Function, mut values: Vec<&Value>) -> Expected {
        values.sort_by(|a, b| a.compare(b, self.options));
        if function == Mode {
            let runs = values.chunk_by(|a, b| a.compare(b, self.options).is_eq());
            let longest = runs.min_by_key(|run| std::cmp::Reverse(run.len())).expect("a value");
            return Expected::TiedWith(longest[0].clone());
        }
        let q = match self.query.args.get(1).map(|q| q.value(self.table, 0)) {
            None => BigRational::new(1.into(), 2.into()),
            Some(Value::Float(q)) => numbers::as_spelled(*q),
            Some(q) => types::unit(self.arg_type(1)) * q.as_int(),
        };
        let index = |rank: BigRational| rank.to_integer().to_usize().expect("a rank");
        if function == QuantileDisc {
            let rank = index((q * BigInt::from(values.len())).ceil()).max(1);
            return Expected::TiedWith(values[rank - 1].clone());
        }
        let rank = q * BigInt::from(values.len() - 1);
        let ends = [values[index(rank.floor())], values[index(rank.ceil())]];
        if let Some(special) = numbers::non_finite_sum(&ends) {
            return Expected::float(special);
        }
        let (digits, unit) = numbers::exact(&ends, self.arg_type(0));
        let [low, high] = [0, 1].map(|end| &unit * &digits[end]);
        let scale = if rank.fract().is_zero() { low.abs() } else { low.abs() + high.abs() };
        numbers::within(&(&low + (high - &low) * rank.fract()), &(scale * numbers::epsilons(4)))
    }

    fn fingerprint(&self, rows: &[usize]) -> Value {
        let mut hash = 0_i64;
        for &row in rows {
            for arg in 0..self.query.args.len() {
                let value = self.arg(arg, row).as_int().to_i64().expect("an Int64");
                hash = hash.wrapping_mul(Fingerprint::BASE).wrapping_add(value).wrapping_add(1);
            }
        }
        Value::int(hash)
    }
}
