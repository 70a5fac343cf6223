//! The functions that ignore the frame: the ranks, `lag` and `lead`.

use num_traits::ToPrimitive;
use windrow::{ErrorKind, Function, RankTies};

use super::{Expected, Oracle, Outcome};
use crate::model::{Callee, Operand, Value};

impl Oracle<'_> {
    /// The `n` of `ntile` or `nth_value`, or the offset of `lag` or `lead`.
    pub(super) fn count_operand(&self) -> Option<&Operand> {
        match self.query.callee {
            Callee::BuiltIn(Function::Ntile) => self.query.args.first(),
            Callee::BuiltIn(
                Function::NthValue
                | Function::Lag
                | Function::Lead
                | Function::Diff
                | Function::PctChange,
            ) => self.query.args.get(1),
            _ => None,
        }
    }

    /// Its value in a row, unless that is null.
    pub(super) fn count(&self, row: usize) -> Outcome<Option<i128>> {
        let count = match self.count_operand().map(|count| count.value(self.table, row)) {
            None => 1,
            Some(Value::Null) => return Ok(None),
            Some(count) => count.as_int().to_i128().expect("at most 64 bits"),
        };
        let is_valid = if !self.query.is_any_of(&[Function::Ntile, Function::NthValue]) {
            count >= 0 || self.options.negative_offsets
        } else {
            count >= 1
        };
        if is_valid { Ok(Some(count)) } else { Err(ErrorKind::InvalidData) }
    }

    pub(super) fn rank(&self, place: usize) -> Outcome<Expected> {
        let partition = self.partition(place);
        let peers = self.peers(place);
        let first = partition.start;
        let rows = partition.len();
        let share = |part: usize, of: usize| Value::Float(part as f64 / of.max(1) as f64);
        Ok(Expected::Exactly(match self.query.callee {
            Callee::BuiltIn(Function::RowNumber) => Value::int(place - first + 1),
            Callee::BuiltIn(Function::Rank) => {
                let lowest = peers.start - first + 1;
                let highest = peers.end - first;
                match self.query.ties {
                    RankTies::Min => Value::int(lowest),
                    RankTies::Max => Value::int(highest),
                    _ => Value::Float((lowest + highest) as f64 / 2.0),
                }
            }
            Callee::BuiltIn(Function::DenseRank) => {
                Value::int(self.groups[place] - self.groups[first] + 1)
            }
            Callee::BuiltIn(Function::PercentRank) => share(peers.start - first, rows - 1),
            Callee::BuiltIn(Function::CumeDist) => share(peers.end - first, rows),
            _ => match self.count(self.rows[place])? {
                None => Value::Null,
                Some(buckets) => Value::int(bucket((place - first) as i128, rows as i128, buckets)),
            },
        }))
    }

    pub(super) fn shift(&self, place: usize) -> Outcome<Value> {
        let row = self.rows[place];
        let Some(ahead) = self.rows_ahead(place)? else { return Ok(Value::Null) };
        Ok(match self.shifted_place(place, ahead) {
            Some(source) => self.arg(0, self.rows[source]).clone(),
            None if self.query.args.len() == 3 => self.arg(2, row).clone(),
            None => Value::Null,
        })
    }

    pub(super) fn rows_ahead(&self, place: usize) -> Outcome<Option<i128>> {
        self.rows_ahead_of(self.rows[place])
    }

    pub(super) fn rows_ahead_of(&self, row: usize) -> Outcome<Option<i128>> {
        let sign = if self.query.is_any_of(&[Function::Lead]) { 1 } else { -1 };
        Ok(self.count(row)?.map(|count| sign * count))
    }

    pub(super) fn shifted_place(&self, place: usize, ahead: i128) -> Option<usize> {
        let partition = self.partition(place);
        let counts =
            |&at: &usize| !self.query.ignore_nulls || !self.arg(0, self.rows[at]).is_null();
        let skipped = usize::try_from(ahead.abs() - 1).unwrap_or(usize::MAX);
        match ahead {
            0 => Some(place),
            1.. => (place + 1..partition.end).filter(counts).nth(skipped),
            _ => (partition.start..place).rev().filter(counts).nth(skipped),
        }
    }
}

/// Fills the buckets one by one, until it comes to the row at `index`.
pub(super) fn bucket(index: i128, rows: i128, buckets: i128) -> i128 {
    let mut filled = 0;
    let holds_row = |bucket: &i128| {
        filled += rows / buckets + i128::from(*bucket <= rows % buckets);
        filled > index
    };
    (1..=buckets).find(holds_row).expect("the buckets hold every row")
}
