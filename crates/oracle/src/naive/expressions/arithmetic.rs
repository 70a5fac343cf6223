//! Arithmetic and functions of numbers that aren't null.

use arrow_schema::DataType;
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};
use windrow::{ErrorKind, Op, Options, Overflow};

use super::Scalar;
use crate::model::{Value, types};
use crate::naive::{Expected, Outcome, numbers};

impl Scalar<'_> {
    /// An integer or a decimal.
    pub(super) fn exact(self) -> BigRational {
        types::unit(self.data_type) * self.value.as_int()
    }

    /// The nearest Float64.
    pub(super) fn float(self) -> f64 {
        if let Value::Float(float) = self.value { *float } else { numbers::nearest(&self.exact()) }
    }
}

pub(super) fn apply(
    op: Op,
    operands: &[Scalar],
    to: &DataType,
    options: &Options,
) -> Outcome<Expected> {
    let a = operands[0];
    let b = operands[operands.len() - 1];
    let decimals = operands
        .get(1)
        .filter(|_| op == Op::Round)
        .map_or(0, |it| it.value.as_int().to_i32().expect("a small number of decimals"));
    let is_in_floats = match op {
        Op::Ln | Op::Exp | Op::Sqrt | Op::Power => true,
        Op::Divide => {
            !(options.integer_division && a.data_type.is_integer() && b.data_type.is_integer())
        }
        _ => a.data_type.is_floating() || b.data_type.is_floating(),
    };
    if is_in_floats {
        assert_eq!(*to, DataType::Float64, "the type of {op}");
        return Ok(of_floats(op, a.float(), b.float(), decimals));
    }
    let overflow = match types::digits(to) {
        Some(_) => options.decimal_overflow,
        None => options.integer_overflow,
    };
    let x = a.exact();
    let y = b.exact();
    let result = match op {
        Op::Add => x + y,
        Op::Subtract => x - y,
        Op::Multiply => x * y,
        Op::Divide | Op::Remainder if y.is_zero() => {
            return by_zero(overflow).map(Expected::Exactly);
        }
        Op::Divide => (x / y).trunc(),
        Op::Remainder => &x - (&x / &y).trunc() * y,
        Op::Negate => -x,
        Op::Abs => x.abs(),
        Op::Sign => x.signum(),
        Op::Round => (x * types::power_of_ten(decimals)).round() * types::power_of_ten(-decimals),
        other => panic!("{other} has no definition"),
    };
    let digits = result / types::unit(to);
    assert!(digits.is_integer(), "{to} lacks digits for the result of {op}");
    let digits = digits.to_integer();
    let is_widest = match types::digits(to) {
        Some((precision, _)) => precision == 38 || precision == 76,
        None => types::width(to) == 8,
    };
    assert!(is_widest || fits(&digits, to), "{op} overflows {to}, though there are wider types");
    fit(digits, to, overflow).map(Expected::Exactly)
}

fn of_floats(op: Op, x: f64, y: f64, decimals: i32) -> Expected {
    Expected::Exactly(computed_float(match op {
        Op::Add => x + y,
        Op::Subtract => x - y,
        Op::Multiply => x * y,
        Op::Divide => x / y,
        Op::Remainder => x % y,
        Op::Negate => -x,
        Op::Abs => x.abs(),
        Op::Sign if x == 0.0 => 0.0,
        Op::Sign => x.signum(),
        Op::Sqrt => x.sqrt(),
        Op::Round => round(x, decimals),
        Op::Ln => return within_a_step(x.ln()),
        Op::Exp => return within_a_step(x.exp()),
        Op::Power => return within_a_step(x.powf(y)),
        other => panic!("{other} has no definition"),
    }))
}

/// CPUs differ in the sign of the NaNs that they make, so every computed one is the positive one.
pub(super) fn computed_float(float: f64) -> Value {
    Value::Float(if float.is_nan() { f64::NAN } else { float })
}

/// Two math libraries each give one of the two floats around the true result.
fn within_a_step(float: f64) -> Expected {
    match float.is_finite() {
        true => Expected::Between(float.next_down(), float.next_up()),
        false => Expected::Exactly(computed_float(float)),
    }
}

/// Scales, rounds and scales back in Float64. A float with no digits to lose stays as it is.
fn round(x: f64, decimals: i32) -> f64 {
    let factor = numbers::nearest(&types::power_of_ten(decimals.abs()));
    let scaled = if decimals < 0 { x / factor } else { x * factor };
    if scaled.is_nan() || scaled.abs() >= 1.0 / f64::EPSILON {
        x
    } else if scaled.abs() < 0.5 {
        0.0_f64.copysign(x)
    } else if decimals < 0 {
        scaled.round() * factor
    } else {
        scaled.round() / factor
    }
}

pub(super) fn by_zero(overflow: Overflow) -> Outcome<Value> {
    if overflow == Overflow::Error { Err(ErrorKind::InvalidData) } else { Ok(Value::Null) }
}

fn fits(stored: &BigInt, to: &DataType) -> bool {
    let (least, greatest) = types::limits(to);
    (least..=greatest).contains(stored)
}

/// The integer that a type stores, or what the options make of one that it can't.
pub(super) fn fit(stored: BigInt, to: &DataType, overflow: Overflow) -> Outcome<Value> {
    match overflow {
        _ if fits(&stored, to) => Ok(Value::Int(stored)),
        Overflow::Null => Ok(Value::Null),
        Overflow::Wrap => {
            Ok(Value::Int(types::from_bytes(&types::low_bytes(&stored, types::width(to)), to)))
        }
        _ => Err(ErrorKind::Overflow),
    }
}
