//! `fill`.

use arrow_schema::DataType;
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

use super::{Expected, Oracle, numbers};
use crate::model::{Value, types};

/// A float's value or a stored integer, unless it is null, NaN or infinite.
pub(super) fn finite(value: &Value) -> Option<BigRational> {
    match value {
        Value::Null => None,
        Value::Float(value) => BigRational::from_float(*value),
        _ => Some(value.as_int().clone().into()),
    }
}

impl Oracle<'_> {
    fn key_at(&self, place: usize) -> &Value {
        let key = self.query.call_order_by.iter().chain(&self.query.order_by).next();
        &self.table.columns[key.expect("a key").column].values[self.rows[place]]
    }

    fn value_at(&self, place: usize) -> &Value {
        self.arg(0, self.rows[place])
    }

    /// Up to two of the nearest places before this one that have a finite key and value, nearest
    /// first, and the same after it.
    fn anchors(&self, place: usize) -> [Vec<usize>; 2] {
        let partition = self.partition(place);
        let is_anchor =
            |&at: &usize| finite(self.value_at(at)).is_some() && finite(self.key_at(at)).is_some();
        if !self.query.call_order_by.is_empty() {
            let compare = |&a: &usize, &b: &usize| {
                self.compare_in_call_order(self.rows[a], self.rows[b]).then(a.cmp(&b))
            };
            let has_value = |&at: &usize| !self.value_at(at).is_null();
            let (mut before, mut after): (Vec<_>, Vec<_>) =
                partition.filter(has_value).partition(|at| compare(at, &place).is_lt());
            before.sort_by(|a, b| compare(b, a));
            after.sort_by(compare);
            return [before, after]
                .map(|side| side.into_iter().filter(is_anchor).take(2).collect());
        }
        let before = (partition.start..place).rev().filter(is_anchor).take(2).collect();
        [before, (place + 1..partition.end).filter(is_anchor).take(2).collect()]
    }

    fn needs_filling(&self, place: usize) -> bool {
        self.value_at(place).is_null() && finite(self.key_at(place)).is_some()
    }

    pub(super) fn last_needed_to_fill(&self, place: usize) -> usize {
        if !self.query.call_order_by.is_empty() {
            return self.partition(place).end;
        }
        let [before, after] = self.anchors(place);
        if !self.needs_filling(place) || (before.is_empty() && !self.options.fill_extrapolates) {
            return place;
        }
        after.get(usize::from(before.is_empty())).copied().unwrap_or(self.partition(place).end)
    }

    pub(super) fn fill(&self, place: usize) -> Expected {
        if !self.needs_filling(place) {
            return Expected::Exactly(self.value_at(place).clone());
        }
        let [before, after] = self.anchors(place);
        let line = match (before.as_slice(), after.as_slice()) {
            ([before, ..], [after, ..]) => [*before, *after],
            _ if !self.options.fill_extrapolates => return Expected::NULL,
            ([], []) => return Expected::NULL,
            ([only], []) | ([], [only]) => [*only; 2],
            ([], [first, second, ..]) | ([second, first, ..], []) => [*first, *second],
        };
        let [x0, x1, x] =
            [line[0], line[1], place].map(|at| finite(self.key_at(at)).expect("a key"));
        let [y0, y1] = line.map(|at| finite(self.value_at(at)).expect("a value"));
        let rise = &y1 - &y0;
        let position = if x0 == x1 { BigRational::zero() } else { (&x - &x0) / (&x1 - &x0) };
        let step = &rise * &position;
        let value = &y0 + &step;
        let size = numbers::nearest(&position.abs());
        let has_float_key = matches!(self.key_at(place), Value::Float(_));
        // Along a float key the position is a Float64, and may be too large or too small for one.
        let is_extreme = !step.is_zero() && !size.is_normal();
        if self.result_type.is_floating() {
            if is_extreme {
                return Expected::Unbounded;
            }
            return self.filled_float(&value, &((y0.abs() + step.abs()) * numbers::epsilons(8)));
        }
        let is_between = !position.is_negative() && position <= BigRational::one();
        let lower = (&y0).min(&y1).to_integer();
        let round = |value: BigRational| match is_between {
            true => value.trunc().to_integer(),
            false => &lower + half_to_even(value - &lower),
        };
        let is_exact = !has_float_key && (rise * (x - x0)).to_integer().bits() < 255;
        let error = if is_exact {
            BigRational::zero()
        } else if is_extreme && is_between {
            step.abs()
        } else {
            step.abs() * numbers::epsilons(8)
        };
        self.filled_integer(round(&value - &error), round(value + error))
    }

    fn filled_float(&self, value: &BigRational, error: &BigRational) -> Expected {
        let smallest_step = f64::from_bits(2);
        let low = numbers::nearest(&(value - error)) - smallest_step;
        let high = numbers::nearest(&(value + error)) + smallest_step;
        let [low, high] = [low, high].map(|end| types::round_float(end, &self.result_type));
        match (low.is_finite(), high.is_finite()) {
            (true, true) => Expected::Between(low, high),
            _ if low == high => Expected::NULL,
            _ => Expected::Unbounded,
        }
    }

    fn filled_integer(&self, low: BigInt, high: BigInt) -> Expected {
        let (least, greatest) = match (&self.result_type, types::tick_nanos(&self.result_type)) {
            (DataType::Time32(_) | DataType::Time64(_), Some(tick)) => {
                (BigInt::zero(), BigInt::from(types::NANOS_PER_DAY / tick - 1))
            }
            _ => types::limits(&self.result_type),
        };
        if high < least || greatest < low {
            Expected::NULL
        } else if least <= low && high <= greatest {
            Expected::IntBetween(low, high)
        } else {
            Expected::IntBetweenOrNull(low, high)
        }
    }
}

fn half_to_even(number: BigRational) -> BigInt {
    let half = BigRational::new(1.into(), 2.into());
    let nearest = (&number + &half).floor().to_integer();
    let is_tie = number.fract().abs() == half;
    if is_tie && nearest.bit(0) { nearest - 1 } else { nearest }
}
