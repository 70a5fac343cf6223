//! Exponentially weighted statistics.
//!
//! Weights are irrational, so they are Float64s. All that is made of them is exact, and widened by
//! the error bound that docs/limits.md states.

use std::f64::consts::LN_2;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, Zero};
use windrow::Function::{self, *};

use super::moments::relative_error;
use super::offsets::{self, Offset};
use super::{Expected, Oracle, numbers};
use crate::model::{Operand, Value, types};

impl Oracle<'_> {
    /// `frame` is the series, and `rows` those of its rows that have a value.
    pub(super) fn exponential(
        &self,
        function: Function,
        rows: &[usize],
        frame: &[usize],
    ) -> Expected {
        let weights = Weights::new(&self.weights(rows, frame));
        let has_one_weight = rows.len() == 1 || self.query.alpha == Some(1.0);
        let is_unbiased = matches!(function, EwmVar | EwmStddev | EwmCovar) && !self.query.bias;
        if is_unbiased && has_one_weight {
            return Expected::NULL;
        }
        let freedom = if is_unbiased { weights.freedom() } else { [1.0; 2] };
        if freedom[0] <= 0.0 {
            return Expected::Unbounded;
        }
        let mut columns = Vec::new();
        for arg in 0..self.query.args.len() {
            let values = self.args_in(arg, rows);
            if numbers::non_finite_sum(&values).is_some() {
                return Expected::NaN;
            }
            let (digits, unit) = numbers::exact(&values, self.arg_type(arg));
            columns.push(Series::new(digits, unit, &weights));
        }
        let x = &columns[0];
        let y = &columns[columns.len() - 1];
        if function == EwmAvg {
            return weights.mean(x);
        }
        let covariance = weights.covariance(x, y);
        if function == EwmCorr {
            if has_one_weight || x.range.is_zero() || y.range.is_zero() {
                return Expected::NULL;
            }
            let [xx, yy] = [x, y].map(|series| weights.covariance(series, series));
            if xx[0] <= 0.0 || yy[0] <= 0.0 {
                return Expected::Unbounded;
            }
            let [low, high] =
                divided(covariance, [0, 1].map(|end| xx[end].sqrt() * yy[end].sqrt()));
            return Expected::Between(low.max(-1.0), high.min(1.0));
        }
        let [low, high] = divided(covariance, freedom);
        let [x_size, y_size] = [x, y].map(|series| &series.unit * &series.range);
        match function {
            EwmStddev => numbers::scaled(low.max(0.0).sqrt(), high.sqrt(), &[&x_size]),
            EwmVar => numbers::scaled(low.max(0.0), high, &[&x_size, &y_size]),
            _ => numbers::scaled(low, high, &[&x_size, &y_size]),
        }
    }

    /// Whether a row has what a half-life is measured along, if there is one.
    pub(super) fn has_key_for_half_life(&self, row: usize) -> bool {
        self.query.half_life.is_none() || !self.first_key(row).is_null()
    }

    pub(super) fn first_key(&self, row: usize) -> &Value {
        &self.table.columns[self.query.order_by[0].column].values[row]
    }

    /// The weight of each value, as the last one sees them.
    fn weights(&self, rows: &[usize], frame: &[usize]) -> Vec<f64> {
        let query = self.query;
        let series = Vec::from_iter(frame.iter().filter(|&&row| self.has_key_for_half_life(row)));
        let mut wanted = rows.iter().peekable();
        let places = Vec::from_iter(
            (0..series.len()).filter(|&at| wanted.next_if_eq(&series[at]).is_some()),
        );
        let mut weights = vec![0.0; rows.len()];
        let mut kept = 1.0;
        for (index, pair) in places.windows(2).enumerate().rev() {
            let from = if query.ignore_nulls { pair[1] - 1 } else { pair[0] };
            let (old, new) = match (query.alpha, &query.half_life) {
                (Some(alpha), _) => ((1.0 - alpha).powf((pair[1] - from) as f64), alpha),
                (None, Some(half_life)) => {
                    let times = self.half_lives(*series[from], *series[pair[1]], half_life);
                    (0.5_f64.powf(times), -(-times * LN_2).exp_m1())
                }
                (None, None) => panic!("the query has no decay"),
            };
            let (old, new) =
                if query.adjust { (old, 1.0) } else { (old / (old + new), new / (old + new)) };
            weights[index + 1] = kept * new;
            kept *= old;
        }
        weights[0] = kept;
        weights
    }

    /// How many half-lives apart two rows' keys are. A NaN is as far out as infinity.
    fn half_lives(&self, a: usize, b: usize, half_life: &Operand) -> f64 {
        let keys = [a, b].map(|row| self.first_key(row));
        if let [Value::Float(a), Value::Float(b)] = keys
            && !(a.is_finite() && b.is_finite())
        {
            return if a.min(f64::INFINITY) == b.min(f64::INFINITY) { 0.0 } else { f64::INFINITY };
        }
        let key_type = &self.table.columns[self.query.order_by[0].column].data_type;
        let (digits, unit) = numbers::exact(&keys, key_type);
        let distance = (&digits[0] - &digits[1]).abs() * unit.numer();
        match offsets::read(half_life.value(self.table, 0), half_life.data_type(self.table)) {
            Some(Offset::Number(length)) => {
                numbers::over(distance * length.denom(), unit.denom() * length.numer())
            }
            Some(Offset::Span(span)) => {
                let tick = types::tick_nanos(key_type).expect("a key of times");
                numbers::over(
                    distance * tick,
                    (span.days * types::NANOS_PER_DAY + span.nanos).into(),
                )
            }
            Some(Offset::Infinite) | None => panic!("the half-life is not a length"),
        }
    }
}

/// All that a number in one interval over a number in another, above 0, can be.
fn divided([low, high]: [f64; 2], [least, most]: [f64; 2]) -> [f64; 2] {
    [(low / least).min(low / most), (high / least).max(high / most)]
}

fn dot(a: &[BigInt], b: &[BigInt]) -> BigInt {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// One column's values, in `unit`s.
struct Series {
    digits: Vec<BigInt>,
    unit: BigRational,
    /// The greatest minus the least.
    range: BigInt,
    weighted_sum: BigInt,
}

impl Series {
    fn new(digits: Vec<BigInt>, unit: BigRational, weights: &Weights) -> Self {
        let range = digits.iter().max().expect("a value") - digits.iter().min().expect("a value");
        Self { weighted_sum: dot(&digits, &weights.each), digits, unit, range }
    }
}

struct Weights {
    each: Vec<BigInt>,
    /// Each with all before it.
    so_far: Vec<BigInt>,
    total: BigInt,
    /// The γ of docs/limits.md.
    relative: f64,
    /// The share of the weight that may be lost.
    negligible: f64,
}

impl Weights {
    fn new(weights: &[f64]) -> Self {
        let values = Vec::from_iter(weights.iter().copied().map(Value::Float));
        let (each, _) = numbers::exact(&Vec::from_iter(&values), &arrow_schema::DataType::Float64);
        let mut total = BigInt::ZERO;
        let mut so_far = Vec::new();
        for weight in &each {
            total += weight;
            so_far.push(total.clone());
        }
        let relative = relative_error(weights.len()) + 2048.0 * f64::EPSILON;
        Self { each, so_far, total, relative, negligible: 0.5_f64.powi(500) }
    }

    fn mean(&self, x: &Series) -> Expected {
        let magnitudes = Vec::from_iter(x.digits.iter().map(BigInt::abs));
        let size = dot(&magnitudes, &self.so_far);
        let error = (numbers::ratio(self.relative) * size).ceil().to_integer();
        let lost = numbers::ratio(self.negligible);
        let error = error * lost.denom() + &x.range * &self.total;
        let sum = &x.weighted_sum * lost.denom();
        let divisor = &self.total * lost.denom() * x.unit.denom();
        let end = |sum: BigInt| numbers::over(sum * x.unit.numer(), divisor.clone());
        Expected::Between(end(&sum - &error), end(&sum + &error))
    }

    /// The bounds of one minus the sum of the weights' squared shares.
    fn freedom(&self) -> [f64; 2] {
        let whole = self.total.pow(2);
        let freedom = numbers::over(&whole - dot(&self.each, &self.each), whole);
        let error = self.relative * freedom + self.negligible;
        [freedom - error, freedom + error]
    }

    /// The bounds of the biased covariance, as a share of the two ranges' product.
    fn covariance(&self, x: &Series, y: &Series) -> [f64; 2] {
        let value = self.about_means(&self.each, x, y);
        let [x_size, y_size] = [x, y].map(|it| self.about_means(&self.so_far, it, it).sqrt());
        let error = self.relative * x_size * y_size + self.negligible;
        [value - error, value + error]
    }

    /// The sum of factor × (x - mean) × (y - mean), over the total weight and the two ranges.
    fn about_means(&self, factors: &[BigInt], x: &Series, y: &Series) -> f64 {
        if x.range.is_zero() || y.range.is_zero() {
            return 0.0;
        }
        let total = &self.total;
        let products = Vec::from_iter(x.digits.iter().zip(&y.digits).map(|(x, y)| x * y));
        let crossed =
            dot(factors, &x.digits) * &y.weighted_sum + dot(factors, &y.digits) * &x.weighted_sum;
        let sum = (dot(factors, &products) * total - crossed) * total
            + factors.iter().sum::<BigInt>() * &x.weighted_sum * &y.weighted_sum;
        numbers::over(sum, total.pow(3) * &x.range * &y.range)
    }
}
