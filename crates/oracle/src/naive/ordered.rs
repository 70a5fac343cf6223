//! The functions that put a frame's rows in an order of their own.

use std::cmp::Ordering;

use arrow_schema::{DataType, TimeUnit};
use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive};
use windrow::Function::{self, *};
use windrow::RankTies;

use super::{Expected, Oracle, Outcome, positions};
use crate::model::{Callee, Query, Table, Value, types};

impl Oracle<'_> {
    /// The result, if the query is one of this file's. `rows` are those that count, in the window's
    /// order, or ascending under DISTINCT.
    pub(super) fn ordered(&self, rows: &[usize], current: usize) -> Option<Outcome<Expected>> {
        let Callee::BuiltIn(function) = self.query.callee else { return None };
        Some(match function {
            Lag | Lead => self.shift_in_frame(rows, current).map(Expected::Exactly),
            _ if self.query.is_ranking() => {
                self.rank_in_frame(function, rows, current).map(Expected::Exactly)
            }
            Median | QuantileCont | QuantileDisc | Mad | StringAgg if rows.is_empty() => {
                Ok(Expected::NULL)
            }
            Median | QuantileCont | QuantileDisc => self.quantiles(rows),
            Mad => self.mad(rows),
            StringAgg => Ok(Expected::Exactly(self.joined(rows))),
            _ => return None,
        })
    }

    /// The call's order, with ties in the window's.
    fn compare_to_the_end(&self, a: usize, b: usize) -> Ordering {
        self.compare_in_call_order(a, b).then(self.places[a].cmp(&self.places[b]))
    }

    fn rank_in_frame(&self, function: Function, rows: &[usize], current: usize) -> Outcome<Value> {
        let query = self.query;
        let buckets = self.count(current)?;
        if query.ignore_nulls && self.has_null_in_call_order(current) {
            return Ok(Value::Null);
        }
        let count = |test: &dyn Fn(usize) -> bool| rows.iter().filter(|&&row| test(row)).count();
        let earlier = count(&|row| self.compare_to_the_end(row, current).is_lt());
        let less = count(&|row| self.compare_in_call_order(row, current).is_lt());
        let tied = count(&|row| self.compare_in_call_order(row, current).is_eq());
        let share = |part: usize, of: usize| match of {
            0 => Value::Float(0.0),
            _ => Value::Float(part as f64 / of as f64),
        };
        Ok(match (function, buckets) {
            (RowNumber, _) => Value::int(earlier + 1),
            (PercentRank, _) => share(less, rows.len().saturating_sub(1)),
            (CumeDist, _) => share(less + tied, rows.len()),
            (Ntile, Some(buckets)) if !rows.is_empty() => {
                let index = earlier.min(rows.len() - 1);
                Value::int(positions::bucket(index as i128, rows.len() as i128, buckets))
            }
            (Ntile, _) => Value::Null,
            _ => {
                let ranks = less + 1..=less + tied.max(1);
                let rank = match query.ties {
                    RankTies::Min => *ranks.start() as f64,
                    RankTies::Max => *ranks.end() as f64,
                    _ => ranks.clone().sum::<usize>() as f64 / ranks.count() as f64,
                };
                match query.as_fraction {
                    true if rows.is_empty() => Value::Null,
                    true => Value::Float(rank / rows.len() as f64),
                    false if query.ties == RankTies::Average => Value::Float(rank),
                    false => Value::int(rank as usize),
                }
            }
        })
    }

    fn shift_in_frame(&self, rows: &[usize], current: usize) -> Outcome<Value> {
        let Some(ahead) = self.rows_ahead(self.places[current])? else { return Ok(Value::Null) };
        let mut sorted = rows.to_vec();
        sorted.sort_by(|&a, &b| self.compare_to_the_end(a, b));
        if ahead < 0 {
            sorted.reverse();
        }
        sorted.retain(|&row| self.compare_to_the_end(row, current) == ahead.cmp(&0));
        let found = match ahead {
            0 => Some(&current),
            _ => usize::try_from(ahead.abs() - 1).ok().and_then(|skipped| sorted.get(skipped)),
        };
        Ok(match found {
            Some(&row) => self.arg(0, row).clone(),
            None if self.query.args.len() == 3 => self.arg(2, current).clone(),
            None => Value::Null,
        })
    }

    fn joined(&self, rows: &[usize]) -> Value {
        let mut rows = rows.to_vec();
        rows.sort_by(|&a, &b| self.compare_in_call_order(a, b));
        let texts =
            Vec::from_iter(rows.iter().map(|&row| spelled(self.arg(0, row), self.arg_type(0))));
        let separator = if self.query.args.len() == 2 { self.arg(1, 0).as_bytes() } else { b"," };
        Value::Bytes(texts.join(separator))
    }
}

fn spelled(value: &Value, data_type: &DataType) -> Vec<u8> {
    let digits = match value {
        Value::Bool(flag) => return flag.to_string().into(),
        Value::Int(digits) => digits,
        text => return text.as_bytes().to_vec(),
    };
    let text = match types::digits(data_type) {
        Some((_, scale @ 1..)) => {
            let one = BigInt::from(10).pow(scale as u32);
            let sign = if digits.is_negative() { "-" } else { "" };
            let width = scale.to_usize().expect("a positive scale");
            format!("{sign}{}.{:0width$}", digits.abs() / &one, digits.abs() % &one)
        }
        _ => digits.to_string(),
    };
    text.into()
}

/// The result's type, if the query is one of this file's.
pub(super) fn result_type(query: &Query, table: &Table) -> Option<DataType> {
    use DataType::*;
    if query.as_fraction || query.ties == RankTies::Average {
        return Some(Float64);
    }
    let Callee::BuiltIn(function) = query.callee else { return None };
    let input = query.args.first()?.data_type(table);
    let single = match (function, input) {
        (StringAgg, LargeUtf8 | Utf8View) | (QuantileDisc, _) => input.clone(),
        (StringAgg, _) => Utf8,
        (Median | QuantileCont, Date32 | Date64) => Timestamp(TimeUnit::Microsecond, None),
        (Median | QuantileCont, _) if input.is_temporal() => input.clone(),
        (Mad, Date32) => Duration(TimeUnit::Second),
        (Mad, Date64) => Duration(TimeUnit::Millisecond),
        (Mad, Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit)) => Duration(*unit),
        (Median | QuantileCont | Mad, _) => Float64,
        _ => return None,
    };
    let is_list = query.args.get(1).is_some_and(|fractions| fractions.data_type(table).is_nested());
    Some(if is_list { DataType::new_list(single, true) } else { single })
}
