//! Casts between Float64 and decimals or narrower floats. Arrow's own make up digits by scaling with an
//! inexact power of ten, and turn a value that is too large into infinity.

use std::fmt::Write;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, Float64Array};
use arrow_buffer::{BooleanBuffer, i256};
use arrow_schema::DataType;
use half::f16;

use super::exact::{Shift, load, store};
use super::value::Outcome;
use crate::spec::{Result, scale_of};

/// Float64 has all whole numbers up to this one.
pub const MAX_EXACT_INTEGER: u64 = 1 << 53;
/// Float64 has all powers of ten up to this one.
const MAX_EXACT_POWER: u32 = 22;

/// The Float64 that is nearest to each decimal, which Arrow gives only from version 60 on.
pub fn from_decimals(decimals: &ArrayRef) -> ArrayRef {
    let scale = scale_of(decimals.data_type());
    let power = scale.unsigned_abs();
    let factor = (power <= MAX_EXACT_POWER).then(|| 10_i128.pow(power) as f64);
    let mut text = String::new();
    let nearest = |digits: i256| {
        let narrow = digits.to_i128();
        let exact = narrow.filter(|it| it.unsigned_abs() <= MAX_EXACT_INTEGER.into());
        // One operation on two exact floats rounds once. The parser is right for all others.
        if let (Some(digits), Some(factor)) = (exact, factor) {
            let digits = digits as i64 as f64;
            return if scale < 0 { digits * factor } else { digits / factor };
        }
        text.clear();
        let written = match narrow {
            Some(digits) => write!(text, "{digits}e{}", -scale),
            None => write!(text, "{digits}e{}", -scale),
        };
        written.ok().and_then(|()| text.parse().ok()).expect("digits and an exponent")
    };
    let floats = load(decimals).into_iter().map(nearest).collect();
    Arc::new(Float64Array::new(floats, decimals.nulls().cloned()))
}

/// Rounds the number that each float's shortest spelling means, so 1.005 becomes 1.01. `to` is a decimal,
/// or counts whole ticks.
pub fn to_decimals(floats: &ArrayRef, to: &DataType) -> Result<Outcome> {
    let scale = scale_of(to);
    let factor = libm::pow(10.0, scale.into());
    let digits = floats.as_primitive::<Float64Type>().values().iter().map(|&float| {
        let scaled = float * factor;
        // The product's error can't move it across a half here.
        if scaled.abs() < 1e12 && (scaled - scaled.round()).abs() < 0.49 {
            return i256::from(scaled.round() as i64);
        }
        let Some((digits, exponent)) = spelled(float) else { return i256::MAX };
        Shift::by(exponent + scale).saturating(i256::from_i128(digits))
    });
    store(&Vec::from_iter(digits), floats.nulls().cloned(), to)
}

/// A finite float's digits and their power of ten. A whole float of up to 38 digits means itself.
fn spelled(float: f64) -> Option<(i128, i32)> {
    if float.fract() == 0.0 && float.abs() < 1e38 {
        return Some((float as i128, 0));
    }
    let text = format!("{float:e}");
    let (digits, exponent) = text.split_once('e')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let exponent = exponent.parse::<i32>().ok()? - fraction.len() as i32;
    Some(([whole, fraction].concat().parse().ok()?, exponent))
}

/// To Float32 or Float16. A finite value that becomes infinite is a misfit.
pub fn narrow(floats: &ArrayRef, to: &DataType) -> Outcome {
    let wide = floats.as_primitive::<Float64Type>();
    let misfits = |is_infinite: &dyn Fn(usize) -> bool| {
        BooleanBuffer::collect_bool(wide.len(), |row| {
            is_infinite(row) && wide.value(row).is_finite()
        })
    };
    if *to == DataType::Float32 {
        let values = wide.unary::<_, Float32Type>(|float| float as f32);
        let misfits = misfits(&|row| values.value(row).is_infinite());
        return Outcome::new(Arc::new(values), misfits);
    }
    // Unlike `from_f64`, this never takes a CPU's own conversion, which may round twice.
    let values = wide.unary::<_, Float16Type>(f16::from_f64_const);
    let misfits = misfits(&|row| values.value(row).is_infinite());
    Outcome::new(Arc::new(values), misfits)
}
