//! sum and avg.
//!
//! They are added in the fastest type first. Loading notes the largest magnitude that it meets,
//! and if a frame of such values could overflow, the work starts over in a wider type. So overflow
//! is judged on each frame's true sum.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use arrow_array::ArrayRef;
use arrow_schema::DataType;

use super::folding::{Counting, Folding};
use super::sum_result::SumResult;
use super::totals::{Add, Total};
use super::{Evaluator, View};
use crate::kernels::fold::Folded;
use crate::kernels::simd::vectorized;
use crate::spec::{Error, Options, Result};

pub fn evaluator(input: &DataType, options: &Options) -> Box<dyn Evaluator> {
    fn tier<T: Total>(options: &Options) -> Box<dyn Tier> {
        Box::new(InTotal::<T> { folding: Folding::new(options), magnitude: AtomicU32::new(0) })
    }
    Box::new(Sum(if input.is_floating() { tier::<f64>(options) } else { tier::<i64>(options) }))
}

struct Sum(Box<dyn Tier>);

/// A sum in one type. Its attempts give nothing, and change nothing, if that type is too narrow.
trait Tier: Send {
    fn try_evaluate(&mut self, view: View, rows: Range<usize>) -> Option<Result<ArrayRef>>;
    fn try_retire(&mut self, view: View, history: Range<usize>) -> Option<Vec<Range<usize>>>;
    fn widen(&self, options: &Options) -> Box<dyn Tier>;
    fn bytes(&self) -> usize;
}

impl Sum {
    fn until_wide_enough<R>(
        &mut self,
        options: &Options,
        attempt: impl Fn(&mut dyn Tier) -> Option<R>,
    ) -> R {
        loop {
            match attempt(self.0.as_mut()) {
                Some(result) => return result,
                None => self.0 = self.0.widen(options),
            }
        }
    }
}

impl Evaluator for Sum {
    fn evaluate(&mut self, view: View, rows: Range<usize>) -> Result<ArrayRef> {
        self.until_wide_enough(view.options, |tier| tier.try_evaluate(view, rows.clone()))
    }

    fn retire(&mut self, view: View, history: Range<usize>) -> Vec<Range<usize>> {
        self.until_wide_enough(view.options, |tier| tier.try_retire(view, history.clone()))
    }

    fn bytes(&self) -> usize {
        self.0.bytes()
    }
}

struct InTotal<T> {
    folding: Folding<T>,
    /// The bits in the largest magnitude loaded so far.
    magnitude: AtomicU32,
}

impl<T: Total> InTotal<T> {
    /// The most bits that values may have for no frame's sum to overflow.
    fn safe_magnitude(&self, view: View) -> u32 {
        let values =
            view.frames.widest().min(view.inputs.mask.len()) as u64 + self.folding.counter.carried;
        (T::BITS - 1).saturating_sub(u64::BITS - values.leading_zeros())
    }
}

fn loader<'a, T: Total>(
    view: View<'a>,
    magnitude: &'a AtomicU32,
) -> impl Fn(usize, &mut [T]) + Sync + 'a {
    move |first, out| {
        let mut bits = 0;
        view.inputs
            .column(0)
            .load(first, out, |numbers, first, out| bits = bits.max(T::load(numbers, first, out)));
        if bits > magnitude.load(Relaxed) {
            magnitude.fetch_max(bits, Relaxed);
        }
        vectorized!(T::blank(&view.inputs.mask, first, out));
    }
}

impl<T: Total> Tier for InTotal<T> {
    fn try_evaluate(&mut self, view: View, rows: Range<usize>) -> Option<Result<ArrayRef>> {
        let (safe, magnitude, result) =
            (self.safe_magnitude(view), &self.magnitude, SumResult::new(view));
        let column = Folded { fold: &Add::<T>::default(), load: &loader(view, magnitude) };
        let counting = if result.is_mean { Counting::Always } else { Counting::ForNulls };
        let answers = self.folding.answers(&column, view, rows, counting);
        let array = answers.into_numbers(&view.call.result_type, &|totals, counts, writer| {
            if magnitude.load(Relaxed) > safe {
                return Err(Error::invalid_data("the total's type is too narrow"));
            }
            result.write(totals, counts, writer)
        });
        (magnitude.load(Relaxed) <= safe).then_some(array)
    }

    fn try_retire(&mut self, view: View, history: Range<usize>) -> Option<Vec<Range<usize>>> {
        let column = Folded { fold: &Add::<T>::default(), load: &loader(view, &self.magnitude) };
        let total = self.folding.history(&column, view, history.clone());
        let is_right = total.is_none() || self.magnitude.load(Relaxed) <= self.safe_magnitude(view);
        is_right.then(|| self.folding.carry(total, view, history))
    }

    fn widen(&self, options: &Options) -> Box<dyn Tier> {
        let mut folding = Folding::new(options);
        (folding.carried, folding.counter) =
            (self.folding.carried.map(T::widen), self.folding.counter);
        Box::new(InTotal { folding, magnitude: AtomicU32::new(self.magnitude.load(Relaxed)) })
    }

    fn bytes(&self) -> usize {
        self.folding.bytes()
    }
}
