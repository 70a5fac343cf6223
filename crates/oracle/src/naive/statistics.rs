//! Finds the definition of a statistic, and has those of products, their roots and weighted
//! averages.

use arrow_schema::{DataType, TimeUnit};
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, Zero};
use windrow::Function::*;

use super::{Expected, Oracle, Outcome, numbers};
use crate::model::{Callee, Query, Table, Value};

/// The leading bits that a product keeps, so that a wide frame's doesn't grow without end.
const PRODUCT_BITS: u64 = 192;

impl<'a> Oracle<'a> {
    /// The result, if the query is a statistic. `frame` is the rows that pass the filter, and `rows`
    /// those of them without a null.
    pub(super) fn statistic(&self, rows: &[usize], frame: &[usize]) -> Option<Outcome<Expected>> {
        let Callee::BuiltIn(function) = self.query.callee else { return None };
        let definition: &dyn Fn() -> Outcome<Expected> = match function {
            VarSamp | VarPop | Variance | StddevSamp | StddevPop | Stddev | Sem => {
                &|| self.spread(function, rows)
            }
            SkewnessSamp | SkewnessPop | Skewness | KurtosisSamp | KurtosisPop | Kurtosis => {
                &|| Ok(self.shape(function, rows))
            }
            CovarSamp | CovarPop | Corr | RegrSxx | RegrSyy | RegrSxy | RegrSlope
            | RegrIntercept | RegrR2 => &|| Ok(self.bivariate(function, rows)),
            EwmAvg | EwmVar | EwmStddev | EwmCovar | EwmCorr => {
                &|| Ok(self.exponential(function, rows, frame))
            }
            Sum | Avg => &|| self.sum_or_avg(0, rows, function == Avg),
            RegrAvgy => &|| self.sum_or_avg(0, rows, true),
            RegrAvgx => &|| self.sum_or_avg(1, rows, true),
            Fsum | Favg => &|| Ok(self.compensated_sum(rows, function == Favg)),
            Product => &|| Ok(self.product(rows)),
            Geomean => &|| Ok(self.geometric_mean(rows)),
            RowsSinceMax | RowsSinceMin => &|| Ok(self.rows_since(function, rows, frame)),
            LinearAvg => &|| Ok(self.linear_avg(rows, frame)),
            MaxDrawdown => &|| Ok(self.max_drawdown(rows)),
            EwmSum => &|| Ok(self.ewm_sum(rows, frame)),
            WeightedAvg => &|| Ok(self.weighted_avg(rows)),
            _ => return None,
        };
        Some(if rows.is_empty() { Ok(Expected::NULL) } else { definition() })
    }

    pub(super) fn args_in(&self, arg: usize, rows: &[usize]) -> Vec<&'a Value> {
        rows.iter().map(|&row| self.arg(arg, row)).collect()
    }

    fn product(&self, rows: &[usize]) -> Expected {
        let values = self.args_in(0, rows);
        if numbers::non_finite_sum(&values).is_some() {
            return Expected::float(values.into_iter().map(sign_or_special).product());
        }
        let (digits, exponent) = self.leading_product(&values);
        // Far out of Float64's range, all exponents give the same result.
        let power = BigRational::from(BigInt::from(2)).pow(exponent.clamp(-2000, 2000) as i32);
        let error = digits.abs() * 2 * rows.len();
        let end = |digits: BigInt| numbers::quotient(digits, &power, 1 << 52);
        Expected::Between(end((&digits << 52) - &error), end((&digits << 52) + &error))
    }

    /// The leading bits of a product of finite values, and the power of two that scales them.
    fn leading_product(&self, values: &[&Value]) -> (BigInt, i64) {
        let mut digits = BigInt::from(1);
        let mut exponent = 0_i64;
        for value in values {
            let (factor, unit) = numbers::exact(&[value], self.arg_type(0));
            let room = unit.denom().bits() + PRODUCT_BITS;
            digits = ((digits * &factor[0] * unit.numer()) << room) / unit.denom();
            let excess = digits.bits().saturating_sub(PRODUCT_BITS);
            digits >>= excess;
            exponent += excess as i64 - room as i64;
        }
        (digits, exponent)
    }

    fn geometric_mean(&self, rows: &[usize]) -> Expected {
        let values = self.args_in(0, rows);
        let special: f64 = values.iter().map(|value| sign_or_special(value).ln()).sum();
        if special != 0.0 {
            return Expected::float(special.exp());
        }
        // The product is mantissa × 2^exponent, with a mantissa from a half to 1.
        let (digits, exponent) = self.leading_product(&values);
        let bits = digits.bits();
        let mantissa = numbers::over(digits, BigInt::from(1) << bits);
        let exponent = exponent + bits as i64;
        let n = rows.len() as i64;
        let root = ((exponent.rem_euclid(n) as f64 + mantissa.log2()) / n as f64).exp2();
        let power = BigRational::from(BigInt::from(2)).pow(exponent.div_euclid(n) as i32);
        let mean = numbers::ratio(root) * power;
        numbers::within(&mean, &(&mean * numbers::epsilons(8)))
    }

    fn weighted_avg(&self, rows: &[usize]) -> Expected {
        let n = rows.len();
        let values = self.args_in(0, rows);
        let weights = self.args_in(1, rows);
        if numbers::non_finite_sum(&weights).is_some() {
            return Expected::NaN;
        }
        // Errors are in units of epsilon.
        let (digits, _) = numbers::exact(&weights, self.arg_type(1));
        let weight = digits.iter().sum::<BigInt>() << 52_u32;
        let magnitude: BigInt = digits.iter().map(BigInt::abs).sum();
        let adds_exactly = !self.arg_type(1).is_floating() || magnitude.bits() <= 53;
        let weight_error = if adds_exactly { BigInt::ZERO } else { magnitude * n };
        if weight.abs() <= weight_error {
            return if weight_error.is_zero() { Expected::NULL } else { Expected::Unbounded };
        }
        if numbers::non_finite_sum(&values).is_some() {
            let terms =
                values.iter().zip(weights).map(|(x, w)| sign_or_special(x) * sign_or_special(w));
            return Expected::float(terms.sum::<f64>() * numbers::over(weight.signum(), 1.into()));
        }
        let (values, unit) = numbers::exact(&values, self.arg_type(0));
        let terms: Vec<BigInt> = values.iter().zip(&digits).map(|(x, w)| x * w).collect();
        let sum = terms.iter().sum::<BigInt>() << 52_u32;
        let error = terms.iter().map(BigInt::abs).sum::<BigInt>() * (n + 4);
        let mut ends = Vec::new();
        for sum in [&sum - &error, &sum + &error] {
            for weight in [&weight - &weight_error, &weight + &weight_error] {
                ends.push(numbers::over(&sum * unit.numer(), weight * unit.denom()));
            }
        }
        numbers::spanning(&ends)
    }
}

/// -1, 0 or 1 for a finite number. An infinity or a NaN stays as it is.
fn sign_or_special(value: &Value) -> f64 {
    match value {
        Value::Float(x) if x.is_finite() && *x != 0.0 => x.signum(),
        Value::Float(x) => *x,
        _ => numbers::over(value.as_int().signum(), 1.into()),
    }
}

/// The result's type, if the query is a statistic of times.
pub(super) fn result_type(query: &Query, table: &Table) -> Option<DataType> {
    let input = query.args.first()?.data_type(table);
    match input {
        _ if !query.is_any_of(&[Sum, Avg, StddevSamp, StddevPop, Stddev]) => None,
        DataType::Date32 | DataType::Date64 => {
            Some(DataType::Timestamp(TimeUnit::Microsecond, None))
        }
        _ => input.is_temporal().then(|| input.clone()),
    }
}
