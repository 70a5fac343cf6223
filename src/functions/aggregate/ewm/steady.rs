//! The exponentially weighted mean of values without gaps, four rows at a time.
//!
//! Once the total weight has stopped growing, each value `x` multiplies the share of the earlier
//! ones by the same `keep`. The mean's offset from the latest value then follows a linear
//! recurrence:
//!
//! ```text
//! offset[t] = keep × (x[t-1] - x[t] + offset[t-1])
//!           = keep⁴ × offset[t-4] + Σ keepʲ × (x[t-j] - x[t-j+1])    for j from 1 to 4
//! ```
//!
//! In the second form, four consecutive offsets don't depend on each other, and so are one vector.

use std::array::from_fn;
use std::f64::consts::LN_2;
use std::hint::black_box;

use super::clock::WeightStep;
use super::span::{FORGOTTEN_BITS, LIMITS};
use crate::kernels::fold::Four;
use crate::runtime::arch::prefetch;
use crate::runtime::buffers::Sink;
use crate::runtime::schedule::aligned_scratch;
use crate::runtime::simd::vectorized;

/// A cache line of values, for each of which one more is prefetched.
const CHUNK: usize = 8;

#[derive(Clone, Copy)]
pub struct SteadyMean {
    pub keep: f64,
    pub total: f64,
    pub latest: f64,
    /// The mean minus the latest value.
    pub offset: f64,
}

impl SteadyMean {
    /// As if an endless series had held this value.
    pub fn of_constant(value: f64, step: WeightStep) -> Self {
        Self { keep: step.keep, total: step.weight / (1.0 - step.keep), latest: value, offset: 0.0 }
    }

    /// How many values make all before them negligible, since `keep` is below `e^(keep - 1)`.
    pub fn rows_to_forget(step: WeightStep) -> usize {
        (f64::from(FORGOTTEN_BITS) * LN_2 / (1.0 - step.keep)).ceil() as usize
    }

    fn push(&mut self, value: f64) -> f64 {
        self.offset = self.keep * (self.latest - value + self.offset);
        self.latest = value;
        value + self.offset
    }

    /// Adds values, and writes the mean after each if there is a sink. Gives `None`, and does
    /// nothing, if a value is NaN or outside [`LIMITS`].
    pub fn scan(
        &mut self,
        values: &[f64],
        scratch: &mut Vec<f64>,
        mut sink: Option<&mut Sink>,
    ) -> Option<()> {
        let pairs = aligned_scratch(scratch, values.len().saturating_sub(2));
        sum_pairs(self.keep, values, pairs)?;
        let rows = values.len().saturating_sub(4) / CHUNK * CHUNK;
        let mut rest = values;
        if rows > 0 {
            // The first four are added one at a time, which gives the offsets to start from.
            let mut offsets = [0.0; 4];
            let means: Four<f64> = from_fn(|row| {
                let mean = self.push(values[row]);
                offsets[row] = self.offset;
                mean
            });
            sink.iter_mut().for_each(|sink| sink.copy(&means));
            let scanned;
            (scanned, rest) = values[4..].split_at(rows);
            self.offset = scan_chunks(self.keep, offsets, scanned, pairs, sink.as_deref_mut())[3];
            self.latest = scanned[rows - 1];
        }
        let means = rest.iter().map(|&value| self.push(value));
        match sink {
            Some(sink) => sink.extend(means),
            None => means.for_each(drop),
        }
        Some(())
    }
}

/// For each value from the third on, the first two terms of its sum. The other two are the pair of
/// two rows earlier, times `keep²`. Fails if a value is NaN or outside [`LIMITS`].
fn sum_pairs(keep: f64, values: &[f64], pairs: &mut [f64]) -> Option<()> {
    let (head, rest) = values.split_at(values.len().min(2));
    // If the compiler saw that these overlap, it would load each value once and shuffle the
    // vectors.
    let [earlier, previous] = black_box([values, &values[head.len() / 2..]]);
    let is_refused = vectorized!({
        let rows = pairs.iter_mut().zip(earlier.iter().zip(previous).zip(rest));
        LIMITS.refuse_or_meet_nan(rows.map(|(pair, ((earlier, previous), &value))| {
            *pair = keep * (previous - value) + keep * keep * (earlier - previous);
            value
        }))
    });
    (!is_refused && !LIMITS.refuse_or_meet_nan(head.iter().copied())).then_some(())
}

/// `offsets` are those of the four rows before `values`, which are whole chunks. `pairs` start two
/// rows before them. Returns the offsets of the last four.
fn scan_chunks(
    keep: f64,
    offsets: Four<f64>,
    values: &[f64],
    pairs: &[f64],
    sink: Option<&mut Sink>,
) -> Four<f64> {
    let upcoming = values.as_ptr_range().end;
    let columns = black_box([values, &pairs[2..], pairs]);
    vectorized!({
        let chunks = values.len() / CHUNK;
        let columns = columns.map(|column| &column.as_chunks::<CHUNK>().0[..chunks]);
        let mut offsets = offsets;
        let state = &mut offsets;
        match sink {
            Some(sink) => sink.extend_chunks(
                chunks,
                #[inline(always)]
                |chunk| {
                    prefetch(upcoming, chunk * CHUNK);
                    scan_chunk(keep, state, from_fn(|column| &columns[column][chunk]))
                },
            ),
            None => {
                for (chunk, values) in columns[0].iter().enumerate() {
                    scan_chunk(keep, state, [values, &columns[1][chunk], &columns[2][chunk]]);
                }
            }
        }
        offsets
    })
}

/// Two steps of four rows. The second doesn't wait for the first, since `keep⁸` spans both.
#[inline(always)]
fn scan_chunk(keep: f64, offsets: &mut Four<f64>, columns: [&[f64; CHUNK]; 3]) -> [f64; CHUNK] {
    let [values, pairs, earlier_pairs] = columns;
    let square = keep * keep;
    let fourth_power = square * square;
    let eighth_power = fourth_power * fourth_power;
    let sum = |row: usize| pairs[row] + square * earlier_pairs[row];
    let mut means = [0.0; CHUNK];
    for (at, offset) in offsets.iter_mut().enumerate() {
        means[at] = values[at] + (fourth_power * *offset + sum(at));
        *offset = eighth_power * *offset + (fourth_power * sum(at) + sum(at + 4));
        means[at + 4] = values[at + 4] + *offset;
    }
    means
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_of_any_length_ends_where_single_steps_do() {
        let values = Vec::from_iter((0..200_u32).map(|row| f64::from(row * row % 17)));
        let start = SteadyMean::of_constant(3.0, WeightStep { keep: 0.9, weight: 1.0 });
        let mut stepped = start;
        for (row, &value) in values.iter().enumerate() {
            stepped.push(value);
            let mut scanned = start;
            scanned.scan(&values[..=row], &mut Vec::new(), None).unwrap();
            assert_eq!(scanned.latest, value);
            assert!((scanned.offset - stepped.offset).abs() < 1e-13, "row {row}");
        }
    }
}
