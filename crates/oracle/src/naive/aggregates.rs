//! The functions that read a frame.

use std::cmp::Ordering;

use num_bigint::BigInt;
use num_traits::ToPrimitive;
use windrow::Function::{self, *};

use super::{Expected, Oracle, Outcome};
use crate::model::{Callee, Fingerprint, Value};

impl Oracle<'_> {
    /// The function over the rows of a frame, for the row `current`.
    pub fn over_rows(&self, mut rows: Vec<usize>, current: usize) -> Outcome<Expected> {
        let query = self.query;
        if let Some(filter) = query.filter {
            let filter = &self.table.columns[filter].values;
            rows.retain(|&row| matches!(filter[row], Value::Bool(true)));
        }
        let frame = rows.clone();
        let must_not_be_null = match query.callee {
            _ if query.is_ranking() => 0..0,
            Callee::BuiltIn(FirstValue | LastValue | NthValue | ArrayAgg | Lag | Lead) => {
                0..usize::from(query.ignore_nulls)
            }
            Callee::BuiltIn(MinBy | MaxBy) => 1..2,
            _ => 0..query.args.len(),
        };
        for arg in must_not_be_null {
            rows.retain(|&row| !self.arg(arg, row).is_null());
        }
        if query.is_ranking() && query.ignore_nulls {
            rows.retain(|&row| !self.has_null_in_call_order(row));
        }
        if query.is_any_of(&[CountIf]) {
            rows.retain(|&row| matches!(self.arg(0, row), Value::Bool(true)));
        }
        rows.retain(|&row| self.has_key_for_half_life(row));
        if query.is_any_of(&[TimeWeightedAvg]) {
            rows.retain(|&row| self.has_finite_key(row));
        }
        let has_enough = rows.len() >= query.min_count;
        let result = match query.callee {
            Callee::BuiltIn(TimeWeightedAvg) => self.time_weighted_avg(&rows, current)?,
            Callee::BuiltIn(Mode) => self.mode(rows),
            _ => self.over_counted_rows(rows, frame, current)?,
        };
        Ok(if has_enough { result } else { Expected::NULL })
    }

    /// `frame` is the rows that pass the filter, and `rows` those of them that count.
    fn over_counted_rows(
        &self,
        mut rows: Vec<usize>,
        frame: Vec<usize>,
        current: usize,
    ) -> Outcome<Expected> {
        let query = self.query;
        if query.distinct || query.is_any_of(&[ApproxCountDistinct, CollectSet]) {
            rows.sort_by(|&a, &b| self.compare_arg(0, a, b));
            rows.dedup_by(|a, b| self.compare_arg(0, *a, *b).is_eq());
        }
        if let Some(outcome) = self.statistic(&rows, &frame) {
            return outcome;
        }
        if let Some(outcome) = self.ordered(&rows, current) {
            return outcome;
        }
        rows.sort_by(|&a, &b| self.compare_in_call_order(a, b));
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
            Count | CountIf | RegrCount | ApproxCountDistinct => Value::int(rows.len()),
            NthValue => {
                if self.query.from_last {
                    rows.reverse();
                }
                let index = self.count(current)?.and_then(|n| usize::try_from(n - 1).ok());
                value_in(index.and_then(|index| rows.get(index)))
            }
            ArrayAgg if rows.is_empty() => Value::Null,
            ArrayAgg | CollectList | CollectSet => {
                Value::List(values.into_iter().cloned().collect())
            }
            Entropy => return Ok(self.entropy(rows)),
            _ if rows.is_empty() => Value::Null,
            Histogram => return Ok(self.histogram(rows)),
            Min | Max if self.query.lists_extremes() => return Ok(self.extremes(function, values)),
            FirstValue | AnyValue => value_in(rows.first()),
            LastValue => value_in(rows.last()),
            Min => return Ok(Expected::TiedWith(value_in(least(0)))),
            Max if self.options.nan_least_in_max => {
                let numbers = values.into_iter().filter(|value| !value.is_nan());
                let greatest = numbers.max_by(|a, b| a.compare(b, self.options));
                return Ok(greatest.cloned().map_or(Expected::NaN, Expected::TiedWith));
            }
            Max => return Ok(Expected::TiedWith(value_in(greatest(0)))),
            MinBy => value_in(least(1)),
            MaxBy => value_in(greatest(1)),
            BoolAnd => Value::Bool(values.iter().all(|value| matches!(value, Value::Bool(true)))),
            BoolOr => Value::Bool(values.iter().any(|value| matches!(value, Value::Bool(true)))),
            BitAnd => bits(|a, b| a & b),
            BitOr => bits(|a, b| a | b),
            BitXor => bits(|a, b| a ^ b),
            RatioToReport => return Ok(self.share_of_sum(self.arg(0, current), &values)),
            Drawdown => return Ok(self.growth(self.arg(0, current), &value_in(greatest(0)), true)),
            other => panic!("{other} has no definition"),
        }))
    }

    pub(super) fn compare_arg(&self, arg: usize, a: usize, b: usize) -> Ordering {
        self.arg(arg, a).compare(self.arg(arg, b), self.options)
    }

    fn extremes(&self, function: Function, mut values: Vec<&Value>) -> Expected {
        values.sort_by(|a, b| a.compare(b, self.options));
        if function == Max {
            values.reverse();
        }
        values.truncate(self.arg(1, 0).as_int().to_usize().unwrap_or(usize::MAX));
        Expected::TiedWith(Value::List(values.into_iter().cloned().collect()))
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
