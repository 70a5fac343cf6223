//! Whether a float keeps the digits of a column's numbers, and which decimal type would.

use arrow_schema::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType};

use super::column_stats::Example;
use super::decide::{Misfit, Role};

/// The digits that every decimal keeps on its way through a float.
const FLOAT_DIGITS: usize = f64::DIGITS as usize;

/// The digits that a sum may need beyond those of its terms.
const SUM_DIGITS: usize = 10;

#[derive(Default)]
pub struct Precision {
    /// The first number that has more digits than a float keeps.
    too_long: Option<Example>,
    whole_digits: usize,
    scale: usize,
    /// Whether one has an exponent, or is NaN or infinite.
    has_non_decimal: bool,
}

impl Precision {
    /// `number` is spelled as Arrow reads it.
    pub fn add(&mut self, number: &str, example: impl FnOnce() -> Example) {
        let unsigned = number.trim_start_matches(['-', '+']);
        let is_decimal = !unsigned.bytes().any(|byte| byte.is_ascii_alphabetic());
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        self.has_non_decimal |= !is_decimal;
        self.whole_digits = self.whole_digits.max(whole.len());
        self.scale = self.scale.max(fraction.len());
        let is_short = is_decimal && whole.len() + fraction.len() <= FLOAT_DIGITS;
        if !is_short && self.too_long.is_none() && !survives_as_float(unsigned) {
            self.too_long = Some(example());
        }
    }

    /// Float64, or a decimal if a float would cut digits.
    pub fn data_type(&self, column: &str, role: Role) -> Result<DataType, Misfit> {
        let Some(example) = &self.too_long else { return Ok(DataType::Float64) };
        let digits = self.whole_digits + self.scale;
        let spare_digits = if role == Role::Computation { SUM_DIGITS } else { 0 };
        if self.has_non_decimal || digits > DECIMAL256_MAX_PRECISION.into() {
            let cause = format!(
                "has more digits than a float keeps, and no decimal type holds the column; \
                 to round it, pass --float '{column}'"
            );
            Err(Misfit::new(example, cause))
        } else if digits + spare_digits <= DECIMAL128_MAX_PRECISION.into() {
            Ok(DataType::Decimal128(DECIMAL128_MAX_PRECISION, self.scale as i8))
        } else {
            Ok(DataType::Decimal256(DECIMAL256_MAX_PRECISION, self.scale as i8))
        }
    }
}

/// Whether its float prints the same digits, as it does for any number that was printed from one.
fn survives_as_float(unsigned: &str) -> bool {
    let Ok(float) = unsigned.parse::<f64>() else { return true };
    // Most programs print just this, which spares the slow formatting below.
    if ryu::Buffer::new().format(float) == unsigned {
        return true;
    }
    let digits = significant_digits(unsigned);
    if !float.is_finite()
        || digits.is_empty()
        || (digits.len() <= FLOAT_DIGITS && float.is_normal())
    {
        return true;
    }
    // The shortest spelling need not be the nearest of its length.
    significant_digits(&format!("{float:e}")) == digits
        || significant_digits(&format!("{float:.0$e}", (digits.len() - 1).min(u16::MAX.into())))
            == digits
}

/// The digits before any exponent, without the zeros at either end.
pub fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
    mantissa.trim_matches(['-', '+', '0', '.']).replace('.', "")
}
