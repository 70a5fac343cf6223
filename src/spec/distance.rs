//! Offsets as exact quantities, whatever type they were written in.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_buffer::i256;
use arrow_schema::{DataType, IntervalUnit, TimeUnit};

use super::{Error, Result, scale_of};

pub(crate) const NANOS_PER_SECOND: i128 = 1_000_000_000;
pub(crate) const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;

/// In nanoseconds, with 30 days a month and 24 hours a day.
pub(crate) fn interval_length(months: i32, days: i32, nanos: i128) -> i128 {
    (i128::from(months) * 30 + i128::from(days)) * NANOS_PER_DAY + nanos
}

/// An offset that is neither null, NaN nor negative.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Distance {
    /// `digits` / 10^`scale`.
    Decimal {
        digits: i256,
        scale: i32,
    },
    Float(f64),
    Interval {
        months: i32,
        days: i32,
        nanos: i128,
    },
}

/// A key type's resolution: the smallest difference between two of its values.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tick {
    /// A number times 10^`scale` times `per_unit` is that number in ticks.
    scale: i32,
    per_unit: i128,
    pub nanos: i128,
}

/// A distance in ticks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TickDistance {
    /// Rounded down, and capped beyond the distance between any two keys.
    pub whole: i256,
    pub has_remainder: bool,
}

impl TickDistance {
    pub fn is_zero(self) -> bool {
        self.whole == i256::ZERO && !self.has_remainder
    }
}

impl Tick {
    /// The tick of integer keys, and of ROWS and GROUPS offsets.
    pub const ONE: Self = Self { scale: 0, per_unit: 1, nanos: 1 };

    pub fn of(key: &DataType) -> Self {
        use DataType::*;
        match key {
            Date32 => Self { nanos: NANOS_PER_DAY, ..Self::ONE },
            Date64 => Self { nanos: 1_000_000, per_unit: 86_400_000, scale: 0 },
            Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit) => {
                Self { nanos: nanos_per(*unit), ..Self::ONE }
            }
            _ => Self { scale: scale_of(key), ..Self::ONE },
        }
    }
}

fn nanos_per(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

impl Distance {
    pub const ZERO: Self = Self::Decimal { digits: i256::ZERO, scale: 0 };

    pub fn read(array: &dyn Array, row: usize) -> Result<Self> {
        use DataType::*;
        fn at<T: ArrowPrimitiveType>(array: &dyn Array, row: usize) -> T::Native {
            array.as_primitive::<T>().value(row)
        }
        let refuse = |what| Err(Error::invalid_data(format!("an offset must not be {what}")));
        if array.is_null(row) || array.data_type().is_null() {
            return refuse("null");
        }
        let scale = scale_of(array.data_type());
        let number = |digits: i128| Self::Decimal { digits: i256::from_i128(digits), scale };
        let interval = |months, days, nanos| Self::Interval { months, days, nanos };
        let distance = match array.data_type() {
            Int8 => number(at::<Int8Type>(array, row).into()),
            Int16 => number(at::<Int16Type>(array, row).into()),
            Int32 => number(at::<Int32Type>(array, row).into()),
            Int64 => number(at::<Int64Type>(array, row).into()),
            UInt8 => number(at::<UInt8Type>(array, row).into()),
            UInt16 => number(at::<UInt16Type>(array, row).into()),
            UInt32 => number(at::<UInt32Type>(array, row).into()),
            UInt64 => number(at::<UInt64Type>(array, row).into()),
            Decimal32(..) => number(at::<Decimal32Type>(array, row).into()),
            Decimal64(..) => number(at::<Decimal64Type>(array, row).into()),
            Decimal128(..) => number(at::<Decimal128Type>(array, row)),
            Decimal256(..) => Self::Decimal { digits: at::<Decimal256Type>(array, row), scale },
            Float16 => Self::Float(at::<Float16Type>(array, row).into()),
            Float32 => Self::Float(at::<Float32Type>(array, row).into()),
            Float64 => Self::Float(at::<Float64Type>(array, row)),
            Duration(unit) => {
                let ticks = match unit {
                    TimeUnit::Second => at::<DurationSecondType>(array, row),
                    TimeUnit::Millisecond => at::<DurationMillisecondType>(array, row),
                    TimeUnit::Microsecond => at::<DurationMicrosecondType>(array, row),
                    TimeUnit::Nanosecond => at::<DurationNanosecondType>(array, row),
                };
                interval(0, 0, i128::from(ticks) * nanos_per(*unit))
            }
            Interval(IntervalUnit::YearMonth) => {
                interval(at::<IntervalYearMonthType>(array, row), 0, 0)
            }
            Interval(IntervalUnit::DayTime) => {
                let value = at::<IntervalDayTimeType>(array, row);
                interval(0, value.days, i128::from(value.milliseconds) * 1_000_000)
            }
            Interval(IntervalUnit::MonthDayNano) => {
                let value = at::<IntervalMonthDayNanoType>(array, row);
                interval(value.months, value.days, value.nanoseconds.into())
            }
            other => return refuse(&format!("of type {other}")),
        };
        match distance {
            Self::Float(value) if value.is_nan() => refuse("NaN"),
            Self::Float(value) if value < 0.0 => refuse("negative"),
            Self::Decimal { digits, .. } if digits.is_negative() => refuse("negative"),
            Self::Interval { months, days, nanos } if months < 0 || days < 0 || nanos < 0 => {
                refuse("negative")
            }
            _ => Ok(distance),
        }
    }

    /// The offset as a number of rows or groups, capped at 2^40, which exceeds any row count.
    pub fn count(self) -> Result<i64> {
        let steps = self.steps(Tick::ONE);
        if steps.has_remainder {
            return Err(Error::invalid_data("a ROWS or GROUPS offset must be a whole number"));
        }
        Ok(steps.whole.min(i256::from_i128(1 << 40)).as_i128() as i64)
    }

    /// The distance in a key's ticks. A day is 24 hours here, and a month 30 days.
    pub fn steps(self, tick: Tick) -> TickDistance {
        let cap = i256::ONE << 254_u8;
        let (digits, scale) = match self {
            Self::Interval { months, days, nanos } => {
                let nanos = interval_length(months, days, nanos);
                let whole = i256::from_i128(nanos / tick.nanos);
                return TickDistance { whole, has_remainder: nanos % tick.nanos != 0 };
            }
            Self::Decimal { digits, scale } => (digits, scale),
            Self::Float(value) => decimal_digits(value),
        };
        let capped = |value: Option<i256>| value.map_or(cap, |value| value.min(cap));
        let shift = tick.scale - scale;
        let digits = match tick.per_unit {
            1 => digits.min(cap),
            per_unit => capped(digits.checked_mul(i256::from_i128(per_unit))),
        };
        if shift == 0 || digits == i256::ZERO {
            return TickDistance { whole: digits, has_remainder: false };
        }
        match i256::from_i128(10).checked_pow(shift.unsigned_abs()) {
            power if shift > 0 => {
                let whole = capped(power.and_then(|power| digits.checked_mul(power)));
                TickDistance { whole, has_remainder: false }
            }
            Some(power) => {
                TickDistance { whole: digits / power, has_remainder: digits % power != i256::ZERO }
            }
            None => TickDistance { whole: i256::ZERO, has_remainder: true },
        }
    }

    /// The nearest Float64, for float keys.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Float(value) => value,
            Self::Decimal { digits, scale } => match digits.to_i128() {
                Some(whole) if scale == 0 => whole as f64,
                _ => format!("{digits}e{}", -scale).parse().unwrap_or(f64::INFINITY),
            },
            Self::Interval { .. } => f64::INFINITY,
        }
    }

    /// The distance in a key's ticks, with its fraction. A day is 24 hours, and months are left
    /// out.
    pub fn in_ticks(self, tick: Tick) -> f64 {
        if let Self::Interval { days, nanos, .. } = self {
            return (i128::from(days) * NANOS_PER_DAY + nanos) as f64 / tick.nanos as f64;
        }
        let one = Self::Decimal { digits: i256::from_i128(tick.per_unit), scale: -tick.scale };
        self.to_f64() * one.to_f64()
    }

    pub fn months(self) -> i32 {
        if let Self::Interval { months, .. } = self { months } else { 0 }
    }
}

/// The digits and scale of a float's shortest decimal form, so that 0.3 is exactly three tenths.
fn decimal_digits(value: f64) -> (i256, i32) {
    if value.fract() == 0.0 && value < 1e38 {
        return (i256::from_i128(value as i128), 0);
    }
    let text = format!("{:e}", value.min(f64::MAX));
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let digits = mantissa.replace('.', "");
    let scale = digits.len() as i32 - 1 - exponent.parse().unwrap_or(0);
    (i256::from_i128(digits.parse().unwrap_or(0)), scale)
}

/// A quantile fraction from 0 to 1, as an exact ratio. In floats, 0.07 × 100 is above 7, which
/// would select the wrong row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Fraction {
    numerator: u128,
    denominator: u128,
}

impl Fraction {
    pub const HALF: Self = Self { numerator: 1, denominator: 2 };

    pub fn read(literal: &dyn Array) -> Option<Self> {
        let distance = Distance::read(literal, 0).ok()?;
        // Use the smallest scale that is exact. 28 digits leave room to multiply by any row count.
        let at_scale = |scale| distance.steps(Tick { scale, ..Tick::ONE });
        let scale = (0..28).find(|&scale| !at_scale(scale).has_remainder).unwrap_or(28);
        let steps = at_scale(scale);
        let numerator = steps.whole.to_i128()? as u128 + u128::from(steps.has_remainder);
        let denominator = 10_u128.pow(scale as u32);
        (numerator <= denominator).then_some(Self { numerator, denominator })
    }

    /// The fractional part that [`Self::of`] gives, as an exact numerator and denominator.
    pub fn exact_rest(self, count: usize) -> [i128; 2] {
        [self.numerator * count as u128 % self.denominator, self.denominator].map(|it| it as i128)
    }

    /// This fraction of `count`, split into its integer and fractional parts.
    pub fn of(self, count: usize) -> (usize, f64) {
        let product = self.numerator * count as u128;
        if let (Ok(product), Ok(denominator)) =
            (i64::try_from(product), i64::try_from(self.denominator))
        {
            return (
                (product / denominator) as usize,
                (product % denominator) as f64 / denominator as f64,
            );
        }
        let rest = (product % self.denominator) as f64 / self.denominator as f64;
        ((product / self.denominator) as usize, rest)
    }
}
