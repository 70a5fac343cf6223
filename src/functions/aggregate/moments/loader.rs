//! Loads columns for moments, and notes when Float64 is too narrow for them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wide::bytemuck::cast_slice_mut;

use super::fold::counts;
use super::real::{LIMB_BITS, Limbs, Real, limbs_of};
use super::scaled::power_of_two;
use crate::columns::buffer::ColumnBuffer;
use crate::columns::number::{Number, Numbers, with_number};
use crate::eval::EvalContext;
use crate::runtime::simd::vectorized;

/// The number of rows loaded at a time from columns that are then interleaved.
pub const CHUNK_ROWS: usize = 128;

/// The magnitudes that Float64 arithmetic can take, besides 0.
#[derive(Clone, Copy)]
pub struct Limits {
    least: f64,
    /// The exclusive upper limit.
    end: f64,
    /// Magnitudes above this are accepted again. `f64::MAX` lets infinities through, for kernels
    /// that handle them in Float64.
    greatest_refused: f64,
}

impl Limits {
    /// Leaves room for sums of products of two values or deviations.
    pub const SQUARES: Self = Self::exponents_within(400);
    pub const FOURTH_POWERS: Self = Self::exponents_within(160);
    const INTEGERS: Self = Self::exponents_within(LIMB_BITS);

    const fn exponents_within(most: i32) -> Self {
        Self { least: power_of_two(-most), end: power_of_two(most), greatest_refused: f64::MAX }
    }

    pub const fn only_finite(self) -> Self {
        Self { greatest_refused: f64::INFINITY, ..self }
    }

    /// Whether any value is outside them. A NaN never is.
    #[inline(always)]
    fn refuse(self, values: impl Iterator<Item = f64>) -> bool {
        // Magnitudes order as their bits do, so each test is the sign of a difference. Unlike
        // comparisons of floats, those vectorize.
        let least = self.least.to_bits() as i64;
        let end = self.end.to_bits() as i64;
        let greatest = self.greatest_refused.to_bits() as i64;
        let negative_if_outside = move |value: f64| {
            let bits = value.abs().to_bits() as i64;
            (-bits & (bits - least)) | ((end - 1 - bits) & (bits - greatest - 1))
        };
        values.fold(0, |any, value| any | negative_if_outside(value)) < 0
    }

    /// A quicker test, which every infinity and NaN fails too.
    #[inline(always)]
    pub fn refuse_or_meet_nan(self, values: impl Iterator<Item = f64>) -> bool {
        let least = self.least.to_bits() as i64;
        let end = self.end.to_bits() as i64;
        let negative_if_outside = move |value: f64| {
            let bits = value.abs().to_bits() as i64;
            (-bits & (bits - least)) | (end - 1 - bits)
        };
        values.fold(0, |any, value| any | negative_if_outside(value)) < 0
    }
}

pub struct Loader {
    limits: Limits,
    needs_wide_arithmetic: AtomicBool,
}

impl Loader {
    pub fn new(limits: Limits) -> Self {
        Self { limits, needs_wide_arithmetic: AtomicBool::new(false) }
    }

    /// Whether it has met a value that needs the wide arithmetic.
    pub fn needs_wide_arithmetic(&self) -> bool {
        self.needs_wide_arithmetic.load(Relaxed)
    }

    pub fn reset(&mut self) {
        *self.needs_wide_arithmetic.get_mut() = false;
    }

    /// Checks values that were loaded elsewhere against the limits, and records if any is outside.
    pub fn check(&self, values: &[f64]) {
        self.check_within(self.limits, values);
    }

    fn check_within(&self, limits: Limits, values: &[f64]) {
        if vectorized!(limits.refuse(values.iter().copied())) {
            self.needs_wide_arithmetic.store(true, Relaxed);
        }
    }

    /// Loads an input's values from row `first` on. Decimals stay unscaled, and NaN becomes
    /// infinity. Null and filtered rows get `blank`, which is a NaN, and so do the floats that the
    /// call reads as null. Returns whether any row has got it.
    pub fn load_column<R: Real>(
        &self,
        context: EvalContext,
        input: usize,
        first: usize,
        blank: f64,
        out: &mut [R::Exact],
    ) -> bool {
        let column = context.inputs.column(input);
        let mask = &context.inputs.mask;
        let has_nulls = !mask.selects_all(&(first..first + out.len()));
        if R::IS_WIDE {
            load_limbs(column, first, cast_slice_mut(out));
            mask.blank(first, out, R::exact(blank));
            return has_nulls;
        }
        let out: &mut [f64] = cast_slice_mut(out);
        let limits = if column.data_type().is_floating() { self.limits } else { Limits::INTEGERS };
        let mut is_suspect = false;
        column.load(first, out, |numbers, first, out| {
            is_suspect |= load_floats(numbers, first, limits, out);
        });
        if !is_suspect && !has_nulls {
            return false;
        }
        let (max_magnitude, replacement) = match context.call.max_magnitude {
            Some(magnitude) => (magnitude, blank),
            None => (f64::INFINITY, f64::INFINITY),
        };
        let slots = &mut *out;
        vectorized!({
            if is_suspect {
                let kept =
                    |value: f64| if value.abs() <= max_magnitude { value } else { replacement };
                slots.iter_mut().for_each(|slot| *slot = kept(*slot));
            }
            mask.blank_numbers(first, slots, blank)
        });
        // The out-of-range value may have been in a null or filtered row, so check again.
        if is_suspect {
            self.check_within(limits, out);
        }
        has_nulls || out.iter().any(|value| value.is_nan())
    }

    /// Like [`Self::load_column`], for the first `D` inputs. `part` selects the field of each
    /// output element to fill.
    pub fn load_columns<R: Real, V, const D: usize>(
        &self,
        context: EvalContext,
        first: usize,
        blank: f64,
        out: &mut [V],
        part: impl Fn(&mut V) -> &mut [R::Exact; D],
    ) {
        let mut values = [R::exact(0.0); CHUNK_ROWS];
        for (chunk, out) in out.chunks_mut(CHUNK_ROWS).enumerate() {
            let mut has_blanks = false;
            for input in 0..D {
                let values = &mut values[..out.len()];
                has_blanks |= self.load_column::<R>(
                    context,
                    input,
                    first + chunk * CHUNK_ROWS,
                    blank,
                    values,
                );
                out.iter_mut().zip(values).for_each(|(slot, value)| part(slot)[input] = *value);
            }
            if D > 1 && has_blanks && context.inputs.defers_nans() {
                // A row that lacks one of its values has none.
                let incomplete =
                    out.iter_mut().map(&part).filter(|row| !row.iter().all(counts::<R>));
                incomplete.for_each(|row| *row = [R::exact(blank); D]);
            }
        }
    }

    /// Loads the values of the first `D` inputs, with NaN in null and filtered rows.
    pub fn load<R: Real, const D: usize>(
        &self,
        context: EvalContext,
        first: usize,
        out: &mut [[R::Exact; D]],
    ) {
        if D == 1 {
            self.load_column::<R>(context, 0, first, f64::NAN, out.as_flattened_mut());
        } else {
            self.load_columns::<R, _, D>(context, first, f64::NAN, out, |slot| slot);
        }
    }
}

/// Writes a column's values from row `first` on, with NaN as infinity.
pub fn load_limbs(column: &ColumnBuffer, first: usize, out: &mut [Limbs]) {
    column.load(first, out, |numbers, first, out| {
        with_number!(numbers.data_type, T => {
            let pairs = out.iter_mut().zip(&numbers.typed::<T>()[first..]);
            pairs.for_each(|(slot, value)| *slot = limbs_of(*value));
        });
    });
}

/// Loads values as floats, and returns whether any is outside `limits` or isn't finite.
fn load_floats(numbers: Numbers, first: usize, limits: Limits, out: &mut [f64]) -> bool {
    with_number!(numbers.data_type, T => {
        let pairs = out.iter_mut().zip(&numbers.typed::<T>()[first..]);
        vectorized!(limits.refuse_or_meet_nan(pairs.map(|(slot, value)| {
            *slot = Number::to_f64(*value);
            *slot
        })))
    })
}
