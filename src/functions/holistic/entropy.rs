//! entropy.
//!
//! Of `n` values with the counts `c`, the entropy is (n log n - Σ c log c) / n. The terms are
//! fixed-point integers, so a value that leaves the frame leaves no rounding error, and equal
//! values give exactly 0.

use std::ops::Range;

use crate::columns::output::Writer;
use crate::eval::{EvalContext, Form, GrowingState, Holistic, Inputs, Kernel, SlidingKernel};
use crate::functions::aggregate::moments::scaled::power_of_two;
use crate::kernels::logarithm::log2_parts;
use crate::kernels::mo::in_mo_order;
use crate::kernels::sides::all_sides;
use crate::kernels::slide::{Piece, SlidingState};
use crate::keys::comparable::{ComparableColumn, RowCodes};
use crate::spec::{CheckedCall, Result};

/// The logarithm of a count is below 2^5, so with this many bits of fraction it fits an i64.
const FRACTION_BITS: i32 = 56;

pub fn kernel(call: &CheckedCall, inputs: &mut Inputs) -> Box<dyn Kernel> {
    inputs.require(&call.args[0], Form::Comparable);
    SlidingKernel::boxed(Entropy)
}

struct Entropy;

#[derive(Default)]
struct Frequencies {
    coder: RowCodes,
    /// The frame's count of each value, by dictionary code.
    counts: Vec<u32>,
    /// The sum of the counts' terms.
    terms: i128,
    /// The logarithm of each count that has been needed so far.
    logarithms: Vec<i64>,
}

impl Frequencies {
    /// `count` times its logarithm.
    #[inline(always)]
    fn term(&mut self, count: usize) -> i128 {
        if count >= self.logarithms.len() {
            self.extend_logarithms(count);
        }
        i128::from(self.logarithms[count]) * count as i128
    }

    #[inline(never)]
    fn extend_logarithms(&mut self, last: usize) {
        let logarithm = |count: usize| {
            let (whole, rest) = log2_parts(count.max(1) as f64);
            (whole << FRACTION_BITS) + (rest * power_of_two(FRACTION_BITS)) as i64
        };
        self.logarithms.extend((self.logarithms.len()..=last).map(logarithm));
    }

    #[inline(always)]
    fn change(&mut self, item: usize, by: i32) {
        let code = self.coder.codes[item] as usize;
        let old = self.counts[code];
        let new = old.wrapping_add_signed(by);
        self.counts[code] = new;
        self.terms += self.term(new as usize) - self.term(old as usize);
    }
}

impl SlidingState for Frequencies {
    type Answer = f64;

    fn insert(&mut self, item: usize) {
        self.change(item, 1);
    }

    fn remove(&mut self, item: usize) {
        self.change(item, -1);
    }

    fn answer(&mut self, count: usize) -> f64 {
        let total = self.term(count) - self.terms;
        // Two conversions from 64 bits are faster than one from 128.
        let total = (total >> 32) as i64 as f64 * power_of_two(32) + f64::from(total as u32);
        total * power_of_two(-FRACTION_BITS) / count.max(1) as f64
    }
}

impl GrowingState for Frequencies {
    fn admit(&mut self, context: EvalContext, rows: &[u32]) {
        self.coder.extend(ComparableColumn::of(context.inputs.column(0)), rows, context.options);
        self.counts.resize(self.coder.examples.len(), 0);
    }

    fn bytes(&self) -> usize {
        self.coder.bytes() + 4 * self.counts.capacity() + 8 * self.logarithms.capacity()
    }
}

impl Holistic for Entropy {
    type Answer = f64;
    type Fixed = Frequencies;
    type Growing = Frequencies;

    fn fixed(&self, context: EvalContext, _: Range<usize>, rows: Vec<u32>) -> Frequencies {
        self.growing().admitting(context, &rows)
    }

    fn growing(&self) -> Frequencies {
        Frequencies::default()
    }

    fn offline(
        &self,
        context: EvalContext,
        task: Range<usize>,
        rows: Vec<u32>,
        pieces: &[Piece],
    ) -> Vec<f64> {
        in_mo_order(&mut self.fixed(context, task, rows), &all_sides(pieces), context.schedule())
    }

    fn write(
        &self,
        _: EvalContext,
        _: Range<usize>,
        entropies: &[f64],
        writer: &mut Writer,
    ) -> Result<()> {
        writer.values.copy(entropies);
        Ok(())
    }
}
