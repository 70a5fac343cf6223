//! The aggregates that depend on the order of their frame's rows.
//!
//! In each, `frame` is the rows that pass the filter, and `rows` those of them that have a value,
//! of which there is at least one.

use num_bigint::BigInt;
use num_traits::Signed;
use windrow::Function::{self, RowsSinceMax};

use super::changes::as_float;
use super::{Expected, Oracle, numbers};
use crate::model::Value;

/// The position in `frame` of each of `rows`, from 0.
fn positions(rows: &[usize], frame: &[usize]) -> Vec<usize> {
    let mut wanted = rows.iter().peekable();
    (0..frame.len()).filter(|&at| wanted.next_if_eq(&&frame[at]).is_some()).collect()
}

impl Oracle<'_> {
    pub(super) fn rows_since(
        &self,
        function: Function,
        rows: &[usize],
        frame: &[usize],
    ) -> Expected {
        // Of tied rows, `max_by` gives the last.
        let extreme = rows.iter().max_by(|&&a, &&b| match function {
            RowsSinceMax => self.compare_arg(0, a, b),
            _ => self.compare_arg(0, b, a),
        });
        let later = frame.iter().rev().take_while(|&row| Some(row) != extreme);
        Expected::Exactly(Value::int(later.count()))
    }

    pub(super) fn linear_avg(&self, rows: &[usize], frame: &[usize]) -> Expected {
        let values = self.args_in(0, rows);
        if let Some(special) = numbers::non_finite_sum(&values) {
            return Expected::float(special);
        }
        let weights = Vec::from_iter(positions(rows, frame).into_iter().map(|at| at + 1));
        let (digits, unit) = numbers::exact(&values, self.arg_type(0));
        let terms: Vec<BigInt> =
            digits.iter().zip(&weights).map(|(x, &weight)| x * weight).collect();
        // In units of epsilon.
        let sum = terms.iter().sum::<BigInt>() << 52_u32;
        let error = terms.iter().map(BigInt::abs).sum::<BigInt>() * (2 * frame.len() + 4);
        let unit = unit * numbers::epsilons(1);
        let end = |sum| numbers::quotient(sum, &unit, weights.iter().sum());
        numbers::between(end(&sum - &error), end(&sum + &error))
    }

    pub(super) fn max_drawdown(&self, rows: &[usize]) -> Expected {
        let values = Vec::from_iter(self.args_in(0, rows).into_iter().map(as_float));
        if values.iter().any(|value| *value < 0.0 || !value.is_finite()) {
            return Expected::NaN;
        }
        let mut peak = 0.0_f64;
        let mut worst = 0.0_f64;
        for value in values {
            peak = peak.max(value);
            if peak > 0.0 {
                worst = worst.min(value / peak - 1.0);
            }
        }
        // Wide integers are rounded before they are divided.
        let error = if self.arg_type(0).is_floating() { 0.0 } else { 4.0 * f64::EPSILON };
        Expected::Between((worst - error).max(-1.0), (worst + error).min(0.0))
    }

    /// Weights are Float64s here too. All that is made of them is exact.
    pub(super) fn ewm_sum(&self, rows: &[usize], frame: &[usize]) -> Expected {
        let values = self.args_in(0, rows);
        if numbers::non_finite_sum(&values).is_some() {
            return Expected::NaN;
        }
        let series = if self.query.ignore_nulls { rows } else { frame };
        let keep = 1.0 - self.query.alpha.expect("an alpha");
        let weight = |at: usize| Value::Float(keep.powf((series.len() - 1 - at) as f64));
        let weights = Vec::from_iter(positions(rows, series).into_iter().map(weight));
        let (weights, weight_unit) =
            numbers::exact(&Vec::from_iter(&weights), &arrow_schema::DataType::Float64);
        let (digits, unit) = numbers::exact(&values, self.arg_type(0));
        let terms: Vec<BigInt> =
            digits.iter().zip(&weights).map(|(x, weight)| x * weight).collect();
        let magnitude = |numbers: &[BigInt]| numbers.iter().map(BigInt::abs).sum::<BigInt>();
        let sum = &weight_unit * terms.iter().sum::<BigInt>();
        let error = weight_unit * magnitude(&terms) * numbers::epsilons(2 * series.len() + 4)
            + numbers::ratio(0.5_f64.powi(499)) * magnitude(&digits);
        // Each step may underflow.
        let underflow = numbers::ratio(f64::from_bits(series.len() as u64));
        numbers::within(&(sum * &unit), &(error * unit + underflow))
    }
}
