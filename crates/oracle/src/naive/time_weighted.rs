//! `time_weighted_avg`.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, Zero};

use super::fill::finite;
use super::{Expected, Oracle, Outcome, numbers};
use crate::model::{Edge, Unit, Value};

/// A point along the order key, in the units that keys are stored in. Times ascend with the rows.
#[derive(Clone)]
struct Time {
    at: BigRational,
    /// How far the library may be off: it rounds an offset that isn't a whole number of units.
    slack: BigRational,
}

impl Oracle<'_> {
    pub(super) fn has_finite_key(&self, row: usize) -> bool {
        match self.first_key(row) {
            Value::Float(key) => key.is_finite(),
            key => !key.is_null(),
        }
    }

    fn along_rows(&self, number: BigRational) -> BigRational {
        if self.query.order_by[0].descending { -number } else { number }
    }

    fn time_of(&self, row: usize) -> Time {
        let at = self.along_rows(finite(self.first_key(row)).expect("a finite key"));
        Time { at, slack: BigRational::zero() }
    }

    /// Where a bound of a RANGE frame lies, if it has a place among the finite keys' times.
    fn time_of_edge(&self, edge: &Edge, current: usize) -> Outcome<Option<Time>> {
        let row = self.left_row.as_ref().map_or(current, |left| left.row);
        if self.query.frame_or_default().unit != Unit::Range || !self.has_finite_key(row) {
            return Ok(None);
        }
        let (sign, offset) = match edge {
            Edge::Unbounded => return Ok(None),
            Edge::Current => return Ok(Some(self.time_of(row))),
            Edge::Preceding(offset) => (-1, self.offset(offset, current)?),
            Edge::Following(offset) => (1, self.offset(offset, current)?),
        };
        let key = self.query.order_by[0];
        let key_type = &self.table.columns[key.column].data_type;
        let sign = if key.descending { -sign } else { sign };
        let own = self.first_key(row);
        if let Value::Float(_) = own {
            let beyond_all = BigRational::from(BigInt::from(sign) << 1100);
            let at = finite(&self.moved(own, key_type, sign, offset).0).unwrap_or(beyond_all);
            return Ok(Some(Time { at: self.along_rows(at), slack: BigRational::zero() }));
        }
        let at = self.moved_exactly(own, key_type, sign, offset);
        let length = (&at - own.as_int()).abs();
        let slack =
            if at.is_integer() { BigRational::zero() } else { length * numbers::epsilons(4) };
        Ok(Some(Time { at: self.along_rows(at), slack }))
    }

    /// `rows` are those of the current row's frame that have a value and a finite key.
    pub(super) fn time_weighted_avg(&self, rows: &[usize], current: usize) -> Outcome<Expected> {
        let frame = self.query.frame_or_default();
        let (partition, places) = match &self.left_row {
            Some(left) => (left.partition.clone(), left.frame.clone()),
            None => {
                (self.partition(self.places[current]), self.frame_places(self.places[current])?)
            }
        };
        let is_placed = |&row: &usize| self.has_finite_key(row);
        let last_placed =
            |end: usize| self.rows[partition.start..end].iter().copied().rfind(is_placed);

        let end = match self.time_of_edge(&frame.end, current)? {
            // The partition's last value holds for no time, unless a left row comes after it.
            Some(bound) => (last_placed(partition.end).into_iter())
                .chain(self.left_row.as_ref().map(|left| left.row))
                .map(|row| self.time_of(row))
                .max_by(|a, b| a.at.cmp(&b.at))
                .map(|last| if last.at < bound.at { last } else { bound }),
            None => last_placed(places.end).map(|row| self.time_of(row)),
        };
        let mut steps = Vec::from_iter(rows.iter().map(|&row| (self.time_of(row), row)));
        if let Some(bound) = self.time_of_edge(&frame.start, current)? {
            let passes = |row: usize| {
                self.query
                    .filter
                    .is_none_or(|it| self.table.columns[it].values[row] == Value::Bool(true))
            };
            let counts =
                |row: &usize| is_placed(row) && passes(*row) && !self.arg(0, *row).is_null();
            if let Some(row) =
                self.rows[partition.start..places.start].iter().copied().rfind(counts)
            {
                steps.insert(0, (bound, row));
            }
        }
        Ok(match (steps.is_empty(), end) {
            (false, Some(end)) => self.mean_of_steps(&steps, &end),
            _ => Expected::NULL,
        })
    }

    /// Each step is a row, and the time from which its value holds.
    fn mean_of_steps(&self, steps: &[(Time, usize)], end: &Time) -> Expected {
        let start = &steps[0].0;
        let total = &end.at - &start.at;
        let slack = &start.slack + &end.slack;
        if !slack.is_zero() && total.abs() <= &slack + &slack {
            return Expected::Unbounded;
        }
        if !total.is_positive() {
            return Expected::NULL;
        }
        let ends = steps[1..].iter().map(|(time, _)| time).chain([end]);
        let mut times = Vec::new();
        let mut values = Vec::new();
        for ((from, row), to) in steps.iter().zip(ends) {
            let time = &to.at - &from.at;
            let value = self.arg(0, *row);
            let is_in_doubt = time.is_positive() && time <= &from.slack + &to.slack;
            if is_in_doubt && finite(value).is_none() {
                return Expected::Unbounded;
            }
            if time.is_positive() {
                times.push(time);
                values.push(value);
            }
        }
        if let Some(special) = numbers::non_finite_sum(&values) {
            return Expected::float(special);
        }
        let (digits, unit) = numbers::exact(&values, self.arg_type(0));
        // Over a common denominator, the sums need no reducing.
        let denominator = times.iter().fold(BigInt::from(1), |all, time| {
            if (&all % time.denom()).is_zero() { all } else { all * time.denom() }
        });
        let term =
            |(x, time): (&BigInt, &BigRational)| x * time.numer() * (&denominator / time.denom());
        let terms = Vec::from_iter(digits.iter().zip(&times).map(term));
        let area = BigRational::new(terms.iter().sum(), denominator.clone());
        let magnitude = BigRational::new(terms.iter().map(BigInt::abs).sum(), denominator);
        let largest = digits.iter().map(BigInt::abs).max().expect("a value");
        let error = magnitude * numbers::epsilons(steps.len() + 8) + slack * (largest * 4);
        let scale = unit / total;
        numbers::within(&(area * &scale), &(error * scale))
    }
}
