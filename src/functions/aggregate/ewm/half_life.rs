//! Time-based decay: weights halve each time the order key advances by one half-life.

use std::marker::PhantomData;

use arrow_schema::DataType;

use super::clock::{Clock, WeightStep};
use crate::columns::buffer::ColumnBuffer;
use crate::columns::number::{Number, with_number};
use crate::functions::aggregate::moments::loader::{CHUNK_ROWS, load_limbs};
use crate::functions::aggregate::moments::real::{Limbs, upper_difference};
use crate::functions::aggregate::moments::scaled::power_of_two;
use crate::kernels::keyed::{Persist, persist_fields};
use crate::kernels::logarithm::exp2_minus_one;
use crate::runtime::simd::vectorized;

/// An order key value in an exact form, so that differences are taken before rounding to Float64.
pub trait TimePosition: Copy + Default + Persist + PartialEq + Send + Sync + 'static {
    fn load_positions(column: &ColumnBuffer, first: usize, out: &mut [Self]);
    fn distance(&self, other: &Self, is_float: bool) -> f64;
}

/// An integer's ordinal, or the bits of a Float64.
impl TimePosition for i64 {
    fn load_positions(column: &ColumnBuffer, first: usize, out: &mut [i64]) {
        column.load(first, out, |numbers, first, out| {
            with_number!(numbers.data_type, T => {
                let pairs = out.iter_mut().zip(&numbers.typed::<T>()[first..]);
                vectorized!(pairs.for_each(|(slot, &key)| {
                    let bits = || Number::to_f64(key).min(f64::INFINITY).to_bits() as i64;
                    *slot = if T::IS_FLOAT { bits() } else { key.ordinal() };
                }));
            });
        });
    }

    #[inline(always)]
    fn distance(&self, other: &i64, is_float: bool) -> f64 {
        if is_float {
            (f64::from_bits(*self as u64) - f64::from_bits(*other as u64)).abs()
        } else {
            self.abs_diff(*other) as f64
        }
    }
}

/// The unscaled integer of a wide decimal.
impl TimePosition for Limbs {
    fn load_positions(column: &ColumnBuffer, first: usize, out: &mut [Limbs]) {
        load_limbs(column, first, out);
    }

    #[inline(always)]
    fn distance(&self, other: &Limbs, _: bool) -> f64 {
        (upper_difference(self, other) + (self[0] - other[0])).abs()
    }
}

/// A row's key, with the weight step from the previous row precomputed by a vectorized loop. Unless
/// rows are skipped, that is the step that the fold needs.
#[derive(Clone, Copy, Default)]
pub struct TimeKey<T> {
    own: T,
    previous: T,
    step: WeightStep,
}

persist_fields!([T: TimePosition] TimeKey<T> { own, previous, step });

#[derive(Clone, Copy)]
pub struct ByKey<T> {
    /// In the units that keys are stored in.
    half_life: f64,
    is_float: bool,
    adjusts: bool,
    position: PhantomData<T>,
}

impl<T: TimePosition> ByKey<T> {
    pub fn new(half_life: f64, key_type: &DataType, adjusts: bool) -> Self {
        Self { half_life, is_float: key_type.is_floating(), adjusts, position: PhantomData }
    }

    #[inline(always)]
    fn step_over(&self, distance: f64) -> WeightStep {
        let WeightStep { keep, weight } = halved(distance / self.half_life);
        WeightStep { keep, weight: if self.adjusts { 1.0 } else { weight } }
    }
}

impl<T: TimePosition> Clock for ByKey<T> {
    type Key = TimeKey<T>;
    /// The key that the next step is measured from.
    type Gap = Option<T>;

    const READS_KEYS: bool = true;

    fn load_keys(&self, column: &ColumnBuffer, first: usize, out: &mut [TimeKey<T>]) {
        // The previous key isn't loaded for the first row, which uses its own.
        let mut positions = [T::default(); CHUNK_ROWS + 1];
        T::load_positions(column, first, &mut positions[1..=out.len()]);
        positions[0] = positions[1];
        let clock = *self;
        let previous = &positions[..out.len()];
        let own = &positions[1..=out.len()];
        vectorized!({
            let mut distances = [0.0; CHUNK_ROWS];
            for (slot, (previous, own)) in distances.iter_mut().zip(previous.iter().zip(own)) {
                *slot = own.distance(previous, clock.is_float);
            }
            let mut keeps = [0.0; CHUNK_ROWS];
            let mut weights = [0.0; CHUNK_ROWS];
            for row in 0..out.len().min(CHUNK_ROWS) {
                WeightStep { keep: keeps[row], weight: weights[row] } =
                    clock.step_over(distances[row]);
            }
            for (row, slot) in out.iter_mut().enumerate() {
                let step = WeightStep { keep: keeps[row], weight: weights[row] };
                *slot = TimeKey { own: own[row], previous: previous[row], step };
            }
        });
    }

    #[inline(always)]
    fn after_value(key: &TimeKey<T>) -> Option<T> {
        Some(key.own)
    }

    #[inline(always)]
    fn missing(key: &TimeKey<T>) -> Option<T> {
        Some(key.own)
    }

    #[inline(always)]
    fn join(earlier: &Option<T>, later: &Option<T>) -> Option<T> {
        later.or(*earlier)
    }

    #[inline(always)]
    fn step(&self, gap: &Option<T>, key: &TimeKey<T>) -> WeightStep {
        match gap {
            Some(last) if *last == key.previous => key.step,
            Some(last) => self.step_over(key.own.distance(last, self.is_float)),
            None => WeightStep::FIRST,
        }
    }
}

/// The step that multiplies earlier weights by 2^-`times`, and gives the new value a weight of one
/// minus that.
///
/// The system's `exp2` doesn't vectorize, and its last bit depends on the CPU.
#[inline(always)]
fn halved(times: f64) -> WeightStep {
    // Adding 2^52 rounds a small number to an integer, and leaves that in the low mantissa bits.
    const ROUNDER: f64 = power_of_two(52);
    // 2^-1023 has a biased exponent of 0, so `coarse` becomes 0.0.
    const ALL_GONE: f64 = 1023.0;
    // Equal infinite keys have a distance of NaN, which counts as 0.
    let times = if times > 0.0 { times } else { 0.0 };
    let times = if times < ALL_GONE { times } else { ALL_GONE };
    let rounded = times + ROUNDER;
    let coarse = f64::from_bits(1.0_f64.to_bits() - (rounded.to_bits() << 52));
    let fraction = (rounded - ROUNDER) - times;
    let fine = coarse * exp2_minus_one(fraction);
    WeightStep { keep: coarse + fine, weight: (1.0 - coarse) - fine }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::LN_2;

    use super::*;

    #[test]
    fn halving_agrees_with_the_standard_library() {
        let is_close = |got: f64, wanted: f64| (got - wanted).abs() <= 3.0 * f64::EPSILON * wanted;
        let tiny = (1..300).map(|power| 0.5_f64.powi(power));
        let usual = (0..20_000).map(|index| f64::from(index) * 0.013);
        for times in usual.chain(tiny).chain([1e4, f64::INFINITY]) {
            let WeightStep { keep, weight } = halved(times);
            assert!(is_close(keep, (-times).exp2()), "{times}");
            assert!(is_close(weight, -(-times * LN_2).exp_m1()), "{times}");
        }
    }
}
