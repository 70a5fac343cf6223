//! Variance, covariance and correlation: the exact value, widened by the documented error bound.

use arrow_schema::DataType;
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, Zero};
use windrow::Function::{self, *};

use super::{Expected, Oracle, numbers};
use crate::model::Value;

/// Below this a variance has lost digits to underflow.
const TINY: f64 = 1e-300;

impl Oracle<'_> {
    pub(super) fn moment(&self, function: Function, rows: &[usize]) -> Expected {
        let of_population = matches!(function, VarPop | StddevPop | CovarPop | Corr)
            || (matches!(function, Variance | Stddev) && self.options.population_variance);
        let n = rows.len();
        let divisor = if of_population { n } else { n - 1 };
        if divisor == 0 {
            return Expected::NULL;
        }
        let columns: Vec<Option<Sample>> = (0..self.query.args.len())
            .map(|arg| {
                let values: Vec<&Value> = rows.iter().map(|&row| self.arg(arg, row)).collect();
                Sample::new(&values, self.arg_type(arg), divisor)
            })
            .collect();
        let relative = (4 * n.min(4096).pow(2) + n) as f64 * f64::EPSILON;
        match (function, columns.as_slice()) {
            (Corr, [Some(x), Some(y)]) => correlation(x, y, relative),
            // Null for the constant column and NaN for the other are both right.
            (Corr, [Some(x), None] | [None, Some(x)]) if x.may_seem_constant() => {
                Expected::Unspecified
            }
            (Corr, _) if n == 1 => Expected::Unspecified,
            (_, [Some(x), Some(y)]) => covariance(x, y, relative),
            (VarSamp | VarPop | Variance, [Some(x)]) => variance(x, relative, |it| it),
            (_, [Some(x)]) => variance(x, relative, f64::sqrt),
            _ => Expected::NaN,
        }
    }
}

/// One column's finite values in a frame.
struct Sample {
    digits: Vec<BigInt>,
    unit: BigRational,
    divisor: usize,
    is_constant: bool,
    variance: f64,
    /// How far the standard deviation can move when the values are converted to Float64.
    blur: f64,
}

impl Sample {
    fn new(values: &[&Value], data_type: &DataType, divisor: usize) -> Option<Self> {
        if numbers::non_finite_sum(values).is_some() {
            return None;
        }
        let (digits, unit) = numbers::exact(values, data_type);
        let largest = digits.iter().map(BigInt::abs).max().unwrap_or_default();
        let converts_exactly =
            data_type.is_floating() || (data_type.is_integer() && largest.bits() <= 53);
        let blur = match converts_exactly {
            true => 0.0,
            false => 4.0 * f64::EPSILON * numbers::quotient(largest, &unit, 1),
        };
        let is_constant = digits.iter().all(|it| (it - &digits[0]).is_zero());
        let mut sample = Self { digits, unit, divisor, is_constant, variance: 0.0, blur };
        sample.variance = sample.covariance(&sample);
        Some(sample)
    }

    fn covariance(&self, other: &Self) -> f64 {
        let n = self.digits.len();
        let products: BigInt = self.digits.iter().zip(&other.digits).map(|(x, y)| x * y).sum();
        let [x, y]: [BigInt; 2] = [self, other].map(|sample| sample.digits.iter().sum());
        let (a, b) = (&self.unit, &other.unit);
        let unit = BigRational::new_raw(a.numer() * b.numer(), a.denom() * b.denom());
        numbers::quotient(products * n - x * y, &unit, n * self.divisor)
    }

    fn deviation(&self) -> f64 {
        self.variance.sqrt()
    }

    /// Whether sums of squared differences may pass the largest float.
    fn may_overflow(&self) -> bool {
        (self.variance * 4.0 * (self.digits.len() as f64).powi(3)).is_infinite()
    }

    fn may_seem_constant(&self) -> bool {
        self.variance < TINY || self.deviation() < 4.0 * self.blur
    }
}

fn variance(x: &Sample, relative: f64, finish: fn(f64) -> f64) -> Expected {
    if x.is_constant {
        return Expected::float(0.0);
    }
    if x.variance.is_infinite() {
        return Expected::NotFinite;
    }
    let blur = 2.0 * x.deviation() * x.blur + x.blur * x.blur;
    let low = (x.variance * (1.0 - relative) - blur - TINY).max(0.0);
    let high = x.variance * (1.0 + relative) + blur + TINY;
    Expected::Between(finish(low), if x.may_overflow() { f64::INFINITY } else { finish(high) })
}

fn covariance(x: &Sample, y: &Sample, relative: f64) -> Expected {
    if x.may_overflow() || y.may_overflow() {
        return Expected::Unspecified;
    }
    let [dx, dy] = [x, y].map(|sample| sample.deviation() + TINY.sqrt());
    let error = relative * dx * dy + dx * y.blur + dy * x.blur + x.blur * y.blur + TINY;
    let exact = x.covariance(y);
    Expected::Between(exact - error, exact + error)
}

fn correlation(x: &Sample, y: &Sample, relative: f64) -> Expected {
    if x.is_constant || y.is_constant {
        return Expected::NULL;
    }
    if [x, y].iter().any(|sample| sample.may_overflow() || sample.may_seem_constant()) {
        return Expected::Unspecified;
    }
    let error = 2.0 * relative + 4.0 * (x.blur / x.deviation() + y.blur / y.deviation());
    let exact = x.covariance(y) / x.deviation() / y.deviation();
    Expected::Between((exact - error).max(-1.0), (exact + error).min(1.0))
}
