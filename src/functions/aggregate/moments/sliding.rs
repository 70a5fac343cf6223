//! Second moments of sliding frames, four at a time.
//!
//! Each result is finished in the loop that computes its sums, so the latency of square roots and
//! divisions overlaps with the additions.

use std::array::from_fn;
use std::cell::Cell;

use super::fold::{Finisher, Moments, PAIRS, as_call, counts};
use super::loader::Loader;
use super::real::Real;
use crate::columns::number::Number;
use crate::columns::output::Writer;
use crate::eval::EvalContext;
use crate::kernels::fold::{Fold, Four, interleave, slide, unstripe};
use crate::kernels::run::Run;
use crate::runtime::schedule::scratch_slice;
use crate::runtime::simd::vectorized;

/// Marks a null result. It is a NaN, but differs from the canonical NaN that results use.
const NULL_BITS: u64 = u64::MAX;
/// The most rows that are searched for a non-null anchor.
const ANCHOR_CANDIDATES: usize = 16;

/// One row from each stripe, column by column. NaN marks a null or filtered row.
type Rows<R, const D: usize> = [Four<<R as Real>::Exact>; D];

/// The count, the sums of deviations and the sums of their products, each for all stripes.
#[derive(Clone, Copy)]
struct StripeSums<R, const D: usize, const P: usize> {
    counts: Four<f64>,
    sums: [Four<R>; D],
    products: [Four<R>; P],
}

/// Adds up deviations from one anchor in each stripe.
struct AtAnchors<R: Real, const D: usize, const P: usize>(Rows<R, D>);

impl<R: Real, const D: usize, const P: usize> Fold for AtAnchors<R, D, P> {
    type Value = Rows<R, D>;
    type State = StripeSums<R, D, P>;

    #[inline(always)]
    fn blank(&self) -> Self::Value {
        [[R::exact(f64::NAN); 4]; D]
    }

    #[inline(always)]
    fn lift(&self, rows: &Self::Value) -> Self::State {
        let mut sums = [[R::from(0.0); 4]; D];
        for (column, sums) in sums.iter_mut().enumerate() {
            *sums = from_fn(|at| {
                let deviation = R::difference(&rows[column][at], &self.0[column][at]);
                deviation.kept_if(counts::<R>(&rows[0][at]))
            });
        }
        let mut products = [[R::from(0.0); 4]; P];
        for (products, (a, b)) in products.iter_mut().zip(PAIRS) {
            *products = from_fn(|at| sums[a][at] * sums[b][at]);
        }
        StripeSums { counts: from_fn(|at| 1.0.kept_if(counts::<R>(&rows[0][at]))), sums, products }
    }

    #[inline(always)]
    fn combine(&self, a: &Self::State, b: &Self::State) -> Self::State {
        let mut total = *a;
        total.counts = from_fn(|at| a.counts[at] + b.counts[at]);
        for column in 0..D {
            total.sums[column] = from_fn(|at| a.sums[column][at] + b.sums[column][at]);
        }
        for pair in 0..P {
            total.products[pair] = from_fn(|at| a.products[pair][at] + b.products[pair][at]);
        }
        total
    }
}

/// One task's scratch, for the first `D` inputs and `P` of their products.
pub struct Stripes<'a, R: Real, const D: usize, const P: usize> {
    context: EvalContext<'a>,
    loader: &'a Loader,
    column: Vec<R::Exact>,
    striped: Vec<Rows<R, D>>,
    suffixes: Vec<StripeSums<R, D, P>>,
    by_stripe: Vec<Four<f64>>,
    by_row: Vec<f64>,
}

/// Writes the results of a run of sliding frames, whose length is a multiple of four. It gives up
/// if it finds no non-null anchor among the rows that a group of frames shares.
pub struct StripedRun<'s, 'a, 'w, 'o, R: Real, const D: usize, const P: usize> {
    pub stripes: &'s mut Stripes<'a, R, D, P>,
    pub run: Run<'s>,
    pub writer: &'s mut Writer<'w, 'o>,
}

impl<'a, R: Real, const D: usize, const P: usize> Stripes<'a, R, D, P> {
    pub fn new(context: EvalContext<'a>, loader: &'a Loader) -> Self {
        Self {
            context,
            loader,
            column: Vec::new(),
            striped: Vec::new(),
            suffixes: Vec::new(),
            by_stripe: Vec::new(),
            by_row: Vec::new(),
        }
    }

    /// Fills in the first rows of `striped`, and gives their number.
    fn load(&mut self, run: Run) -> usize {
        let len = run.len / 4 + run.width(0) - 1;
        let striped = scratch_slice(&mut self.striped, len, [[R::exact(0.0); 4]; D]);
        let column = scratch_slice(&mut self.column, run.span().len(), R::exact(0.0));
        for input in 0..D {
            self.loader.load_column::<R>(self.context, input, run.span().start, f64::NAN, column);
            let column = &*column;
            let striped = &mut *striped;
            vectorized!(only_if !R::IS_WIDE => interleave(column, run.len, striped, |rows| &mut rows[input]));
        }
        len
    }
}

impl<R: Real, const D: usize, const P: usize> Finisher<Moments<R, D, P>>
    for StripedRun<'_, '_, '_, '_, R, D, P>
{
    /// Whether it has written the run.
    type Output = bool;

    fn finish(
        self,
        value: impl Fn(&Moments<R, D, P>) -> f64,
        is_defined: impl Fn(&Moments<R, D, P>) -> bool,
    ) -> bool {
        if const { R::IS_WIDE } {
            // All formulas share one loop.
            let value: &dyn Fn(&_) -> f64 = &as_call(value);
            let is_defined: &dyn Fn(&_) -> bool = &as_call(is_defined);
            return self.write(value, is_defined);
        }
        self.write(value, is_defined)
    }
}

impl<R: Real, const D: usize, const P: usize> StripedRun<'_, '_, '_, '_, R, D, P> {
    fn write(
        self,
        value: impl Fn(&Moments<R, D, P>) -> f64,
        is_defined: impl Fn(&Moments<R, D, P>) -> bool,
    ) -> bool {
        let Self { stripes, run, writer } = self;
        let len = stripes.load(run);
        let width = run.width(0);
        let has_nulls = stripes.context.inputs.mask.bitmap().is_some();
        let core_rows = if has_nulls { width.div_ceil(8).min(ANCHOR_CANDIDATES) } else { 1 };
        let striped = &stripes.striped[..len];
        let zeros = [[R::exact(0.0); 4]; D];
        let suffixes = scratch_slice(&mut stripes.suffixes, width, AtAnchors(zeros).identity());
        let by_stripe = scratch_slice(&mut stripes.by_stripe, run.len / 4, [0.0; 4]);
        let by_row = scratch_slice(&mut stripes.by_row, run.len, 0.0);
        let results = vectorized!(only_if !R::IS_WIDE => {
            let anchors = Cell::new(zeros);
            slide(
                striped,
                width,
                core_rows,
                #[inline(always)]
                |core: &[Rows<R, D>]| {
                    anchors.set(first_values::<R, D>(&core[..core_rows])?);
                    Some(R::compiled(AtAnchors::<R, D, P>(anchors.get())))
                },
                suffixes,
                by_stripe,
                #[inline(always)]
                |sums| {
                    let anchors = anchors.get();
                    let mut results = [0.0; 4];
                    for (at, result) in results.iter_mut().enumerate() {
                        let moments = sums.of_stripe(at, &anchors);
                        let nulls = u64::from(!is_defined(&moments)).wrapping_neg() & NULL_BITS;
                        *result = f64::from_bits(value(&moments).with_one_nan().to_bits() | nulls);
                    }
                    results
                },
            )?;
            unstripe(by_stripe, by_row);
            Some(&*by_row)
        });
        let Some(results) = results else { return false };
        write_with_nulls(results, writer);
        true
    }
}

fn write_with_nulls(results: &[f64], writer: &mut Writer) {
    writer.values.copy(results);
    vectorized!(writer.validity.extend_where(results, |result| result.to_bits() != NULL_BITS));
}

impl<R: Real, const D: usize, const P: usize> StripeSums<R, D, P> {
    #[inline(always)]
    fn of_stripe(&self, at: usize, anchors: &Rows<R, D>) -> Moments<R, D, P> {
        Moments {
            count: self.counts[at],
            anchors: from_fn(|column| anchors[column][at]),
            sums: from_fn(|column| self.sums[column][at]),
            products: from_fn(|pair| self.products[pair][at]),
        }
    }
}

/// The first non-null, unfiltered row of each stripe, or `None` if a stripe has none.
#[inline(always)]
fn first_values<R: Real, const D: usize>(core: &[Rows<R, D>]) -> Option<Rows<R, D>> {
    let mut firsts = core[0];
    for rows in &core[1..] {
        for (firsts, values) in firsts.iter_mut().zip(rows) {
            *firsts = from_fn(|at| if counts::<R>(&firsts[at]) { firsts[at] } else { values[at] });
        }
    }
    firsts[0].iter().all(counts::<R>).then_some(firsts)
}
