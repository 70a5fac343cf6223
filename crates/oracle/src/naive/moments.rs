//! Central moments, and what is made of them: the exact value, widened by the error bound that
//! docs/limits.md states.

use arrow_schema::DataType;
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{FromPrimitive, Signed, Zero};
use windrow::ErrorKind;
use windrow::Function::{self, *};

use super::{Expected, Oracle, Outcome, numbers};
use crate::model::Value;

/// The δ of docs/limits.md.
pub(super) fn relative_error(n: usize) -> f64 {
    (4 * n.min(4096).pow(2) + n) as f64 * f64::EPSILON
}

impl Oracle<'_> {
    /// One argument in some rows, unless a value isn't finite.
    fn sample(&self, arg: usize, rows: &[usize]) -> Option<Sample> {
        let values = self.args_in(arg, rows);
        numbers::non_finite_sum(&values).is_none().then(|| Sample::new(&values, self.arg_type(arg)))
    }

    /// A variance, a standard deviation or a standard error.
    pub(super) fn spread(&self, function: Function, rows: &[usize]) -> Outcome<Expected> {
        let of_population = matches!(function, VarPop | StddevPop | Sem)
            || (matches!(function, Variance | Stddev) && self.options.population_variance);
        let divisor = rows.len() - usize::from(!of_population);
        if divisor == 0 {
            return Ok(Expected::NULL);
        }
        let Some(x) = self.sample(0, rows) else { return Ok(Expected::NaN) };
        let divisor = if function == Sem { divisor * divisor } else { divisor };
        let variance = x.products(&x) / divisor as f64;
        let error = relative_error(rows.len()) * variance;
        if matches!(function, VarSamp | VarPop | Variance) {
            return Ok(numbers::scaled(variance - error, variance + error, &[&x.size, &x.size]));
        }
        let low = (variance - error).sqrt();
        let high = (variance + error).sqrt();
        if self.result_type.is_floating() {
            return Ok(numbers::scaled(low, high, &[&x.size]));
        }
        let ticks = |deviation: f64| numbers::times(deviation, &[&x.size]).round();
        if ticks(variance.sqrt()) > 2_f64.powi(63) {
            return Err(ErrorKind::Overflow);
        }
        let [low, high] = [low, high].map(|it| BigInt::from_f64(ticks(it)).expect("finite"));
        Ok(Expected::IntBetween(low.min(i64::MAX.into()), high))
    }

    pub(super) fn shape(&self, function: Function, rows: &[usize]) -> Expected {
        let is_skewness = matches!(function, SkewnessSamp | SkewnessPop | Skewness);
        let of_population = match function {
            Skewness => self.options.population_skewness,
            Kurtosis => self.options.population_kurtosis,
            _ => matches!(function, SkewnessPop | KurtosisPop),
        };
        if !of_population && rows.len() < if is_skewness { 3 } else { 4 } {
            return Expected::NULL;
        }
        let Some(x) = self.sample(0, rows) else { return Expected::NaN };
        if x.is_constant() {
            return Expected::NULL;
        }
        let n = rows.len() as f64;
        let [second, third, fourth] = [2, 3, 4].map(|power| x.powers(power) / n);
        let kurtosis = fourth / second.powi(2);
        let (value, size) = match is_skewness {
            true => (third / second.powf(1.5), kurtosis.sqrt()),
            false => (kurtosis - 3.0, kurtosis),
        };
        let estimate = |value: f64| match (of_population, is_skewness) {
            (true, _) => value,
            (false, true) => value * (n * (n - 1.0)).sqrt() / (n - 2.0),
            (false, false) => ((n + 1.0) * value + 6.0) * (n - 1.0) / ((n - 2.0) * (n - 3.0)),
        };
        let error = 8.0 * relative_error(rows.len()) * size;
        Expected::Between(estimate(value - error), estimate(value + error))
    }

    /// A statistic of two columns, which regression calls y and x.
    pub(super) fn bivariate(&self, function: Function, rows: &[usize]) -> Expected {
        let n = rows.len();
        let delta = relative_error(n);
        let y = self.sample(0, rows);
        let x = self.sample(1, rows);
        let is_constant =
            |sample: &Option<Sample>| sample.as_ref().is_some_and(Sample::is_constant);
        let (y, x) = match function {
            CovarSamp if n == 1 => return Expected::NULL,
            Corr if is_constant(&y) => return Expected::NULL,
            Corr | RegrSlope | RegrIntercept | RegrR2 if is_constant(&x) => return Expected::NULL,
            RegrR2 if is_constant(&y) => return Expected::float(1.0),
            RegrSxx => (&x, &x),
            RegrSyy => (&y, &y),
            _ => (&y, &x),
        };
        let (Some(y), Some(x)) = (y, x) else { return Expected::NaN };
        let xy = x.products(y);
        let [x_root, y_root] = [x, y].map(|sample| sample.products(sample).sqrt());
        let correlation = xy / (x_root * y_root);
        let near = |value: f64, error: f64, sizes: &[&BigRational]| {
            numbers::scaled(value - error, value + error, sizes)
        };
        let products_over = |divisor: usize| {
            let divisor = divisor as f64;
            near(xy / divisor, delta * x_root * y_root / divisor, &[&x.size, &y.size])
        };
        match function {
            CovarSamp => products_over(n - 1),
            CovarPop => products_over(n),
            RegrSxx | RegrSyy | RegrSxy => products_over(1),
            Corr => Expected::Between(
                (correlation - 2.0 * delta).max(-1.0),
                (correlation + 2.0 * delta).min(1.0),
            ),
            RegrR2 => Expected::Between(
                (correlation.powi(2) - 4.0 * delta).max(0.0),
                (correlation.powi(2) + 4.0 * delta).min(1.0),
            ),
            RegrSlope => {
                near(xy / x.products(x), 2.0 * delta * y_root / x_root, &[&y.size, &x.size.recip()])
            }
            RegrIntercept => intercept(y, x, y_root, x_root),
            other => panic!("{other} is not a statistic of two columns"),
        }
    }
}

fn intercept(y: &Sample, x: &Sample, y_root: f64, x_root: f64) -> Expected {
    let n = x.deviations.len();
    let slope = BigRational::new(x.exact_products(y), x.exact_products(x)) * &y.unit / &x.unit;
    let y_deviation = numbers::ratio(y_root / (n as f64).sqrt()) * &y.size;
    let steepest = numbers::ratio(y_root / x_root) * &y.size / &x.size;
    let [y_mean, x_mean] = [y, x].map(|sample| &sample.unit * &sample.sum);
    let size = y_mean.abs() + y_deviation + x_mean.abs() * steepest;
    numbers::within(&(y_mean - slope * x_mean), &(size * numbers::ratio(4.0 * relative_error(n))))
}

/// One column's finite values in a frame.
///
/// Sums are exact, and are rounded only once they are measured in `size`, which keeps them near 1.
struct Sample {
    /// The distances from the mean, in `unit`s.
    deviations: Vec<BigInt>,
    /// The mean, in `unit`s.
    sum: BigInt,
    unit: BigRational,
    /// 2^`bits` units, which is more than any deviation.
    size: BigRational,
    bits: u64,
}

impl Sample {
    fn new(values: &[&Value], data_type: &DataType) -> Self {
        let n = values.len();
        let (digits, unit) = numbers::exact(values, data_type);
        let sum: BigInt = digits.iter().sum();
        let deviations: Vec<BigInt> = digits.into_iter().map(|digits| digits * n - &sum).collect();
        let bits = deviations.iter().map(BigInt::bits).max().unwrap_or(0);
        let unit = BigRational::new_raw(unit.numer().clone(), unit.denom() * n);
        let size = BigRational::new_raw(unit.numer() << bits, unit.denom().clone());
        Self { deviations, sum, unit, size, bits }
    }

    fn is_constant(&self) -> bool {
        self.deviations.iter().all(BigInt::is_zero)
    }

    fn exact_products(&self, other: &Self) -> BigInt {
        self.deviations.iter().zip(&other.deviations).map(|(a, b)| a * b).sum()
    }

    fn products(&self, other: &Self) -> f64 {
        numbers::over(self.exact_products(other), BigInt::from(1) << (self.bits + other.bits))
    }

    fn powers(&self, power: u32) -> f64 {
        let sum = self.deviations.iter().map(|deviation| deviation.pow(power)).sum();
        numbers::over(sum, BigInt::from(1) << (self.bits * u64::from(power)))
    }
}
