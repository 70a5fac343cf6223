//! Second moments of sliding frames, four at a time.
//!
//! The frames that share an anchor are summed in one loop, and finished in another while their sums
//! are in cache. A single loop is too long for a CPU to overlap its square roots and divisions.

use std::array::from_fn;
use std::hint::{black_box, select_unpredictable};
use std::ops::Range;

use super::fold::{Finisher, Moments, PAIRS, as_call, counts};
use super::loader::Loader;
use super::real::Real;
use crate::columns::number::Number;
use crate::columns::output::Writer;
use crate::eval::EvalContext;
use crate::kernels::fold::{Fold, Four, interleave, slide_group, unstripe};
use crate::kernels::run::Run;
use crate::runtime::read_ahead;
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
    totals: Vec<StripeSums<R, D, P>>,
    by_stripe: Vec<Four<f64>>,
    by_row: Vec<f64>,
}

/// Writes the results of a run of sliding frames, whose length is a multiple of four. It gives up
/// if it finds no non-null anchor among the rows that a group of frames shares.
pub struct StripedRun<'s, 'a, 'w, 'o, R: Real, const D: usize, const P: usize> {
    pub stripes: &'s mut Stripes<'a, R, D, P>,
    pub run: Run<'s>,
    /// As in [`WriteStripes`](crate::eval::WriteStripes).
    pub core: Option<&'s Moments<R, D, P>>,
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
            totals: Vec::new(),
            by_stripe: Vec::new(),
            by_row: Vec::new(),
        }
    }

    /// Fills in `slots` of `striped`, for so many frames over the rows of `span`. Returns whether
    /// any row is null or filtered.
    fn load(&mut self, span: Range<usize>, frames: usize, slots: Range<usize>) -> bool {
        let mut has_nulls = false;
        let striped =
            &mut scratch_slice(&mut self.striped, slots.end, [[R::exact(0.0); 4]; D])[slots];
        let column = scratch_slice(&mut self.column, span.len(), R::exact(0.0));
        for input in 0..D {
            has_nulls |=
                self.loader.load_column::<R>(self.context, input, span.start, f64::NAN, column);
            let column = &*column;
            let striped = &mut *striped;
            vectorized!(only_if !R::IS_WIDE => interleave(column, frames, striped, |rows| &mut rows[input]));
        }
        if const { D > 1 && !R::IS_WIDE } && has_nulls && self.context.inputs.defers_nans() {
            vectorized!(striped.iter_mut().for_each(blank_incomplete_rows::<R, D>));
        }
        has_nulls
    }

    /// Sums the frames of a run around the core that they share, into `totals`. Each frame is a
    /// suffix of the rows before the core, the core, and a prefix of the rows after it.
    fn sum_around_core(&mut self, run: Run, core: &Moments<R, D, P>) -> Rows<R, D> {
        let steps = run.len / 4;
        let Range { start, end } = run.span();
        self.load(start..start + run.len, run.len, 0..steps);
        self.load(end - run.len..end, run.len, steps..2 * steps);
        let anchors = core.anchors.map(|anchor| [anchor; 4]);
        let fold = R::compiled(AtAnchors::<R, D, P>(anchors));
        let (before, after) = self.striped[..2 * steps].split_at(steps);
        let totals = scratch_slice(&mut self.totals, steps, fold.identity());
        vectorized!(only_if !R::IS_WIDE => {
            let mut suffix = fold.identity();
            for (slot, rows) in totals.iter_mut().zip(before).rev() {
                suffix = fold.append(&suffix, rows);
                *slot = suffix;
            }
            let whole_prefix =
                after.iter().fold(fold.identity(), |sums, rows| fold.append(&sums, rows));
            // A stripe's frames also hold all of the later stripes' rows before the core, and all
            // of the earlier stripes' rows after it.
            let mut prefix = StripeSums::of_each(core);
            for distance in 1..4 {
                prefix = fold.combine(&prefix, &suffix.moved(distance));
                prefix = fold.combine(&prefix, &whole_prefix.moved(-distance));
            }
            for (slot, rows) in totals.iter_mut().zip(after) {
                prefix = fold.append(&prefix, rows);
                *slot = fold.combine(slot, &prefix);
            }
        });
        anchors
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
        let Self { stripes, run, core, writer } = self;
        let width = run.width(0);
        let steps = run.len / 4;
        let zeros = [[R::exact(0.0); 4]; D];
        let mut core_anchors = None;
        let mut core_rows = 1;
        let mut group_rows = steps;
        match core {
            Some(core) if core.count == 0.0 => return false,
            Some(core) => core_anchors = Some(stripes.sum_around_core(run, core)),
            None => {
                if stripes.load(run.span(), run.len, 0..steps + width - 1) {
                    core_rows = width.div_ceil(8).min(ANCHOR_CANDIDATES);
                }
                group_rows = width + 1 - core_rows;
            }
        }
        let null = if writer.may_write_nan_for_null { f64::NAN } else { f64::from_bits(NULL_BITS) };
        let striped = &stripes.striped;
        let identity = AtAnchors(zeros).identity();
        let suffixes = scratch_slice(&mut stripes.suffixes, group_rows.min(steps), identity);
        let totals = scratch_slice(&mut stripes.totals, group_rows.min(steps), identity);
        let by_stripe = scratch_slice(&mut stripes.by_stripe, steps, [0.0; 4]);
        let by_row = scratch_slice(&mut stripes.by_row, run.len, 0.0);
        let results = vectorized!(only_if !R::IS_WIDE => {
            let mut unfetched = 0;
            for (group, results) in by_stripe.chunks_mut(group_rows).enumerate() {
                let anchors = match core_anchors {
                    Some(anchors) => anchors,
                    None => {
                        let rows = &striped[group * group_rows..][..results.len() + width - 1];
                        let anchors = first_values::<R, D>(&rows[results.len() - 1..][..core_rows])?;
                        let fold = R::compiled(AtAnchors::<R, D, P>(anchors));
                        slide_group(&fold, rows, suffixes, &mut totals[..results.len()]);
                        anchors
                    }
                };
                for (results, sums) in results.iter_mut().zip(&*totals) {
                    let mut finished = [0.0; 4];
                    for (at, result) in finished.iter_mut().enumerate() {
                        let moments = sums.of_stripe(at, &anchors);
                        let value = value(&moments).with_one_nan();
                        *result = select_unpredictable(is_defined(&moments), value, null);
                    }
                    *results = finished;
                    // Keeps the stripes in the lanes. Else the compiler gathers four frames' sums.
                    black_box(());
                }
                read_ahead::fetch_in_batches(2 * results.len(), &mut unfetched);
            }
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
    if writer.may_write_nan_for_null {
        return writer.validity.extend_with(true, results.len());
    }
    vectorized!(writer.validity.extend_where(results, |result| result.to_bits() != NULL_BITS));
}

impl<R: Real, const D: usize, const P: usize> StripeSums<R, D, P> {
    /// The same sums in each stripe.
    fn of_each(moments: &Moments<R, D, P>) -> Self {
        Self {
            counts: [moments.count; 4],
            sums: moments.sums.map(|sum| [sum; 4]),
            products: moments.products.map(|product| [product; 4]),
        }
    }

    /// Each stripe gets the sums of the one so many after it, or none.
    #[inline(never)]
    fn moved(self, distance: isize) -> Self {
        fn moved<T: Copy + From<f64>>(lanes: Four<T>, distance: isize) -> Four<T> {
            from_fn(|at| {
                lanes.get(at.wrapping_add_signed(distance)).map_or(0.0.into(), |lane| *lane)
            })
        }
        Self {
            counts: moved(self.counts, distance),
            sums: self.sums.map(|sums| moved(sums, distance)),
            products: self.products.map(|products| moved(products, distance)),
        }
    }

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

/// A row that lacks one of its values has none.
#[inline(always)]
fn blank_incomplete_rows<R: Real, const D: usize>(rows: &mut Rows<R, D>) {
    let is_complete: Four<bool> =
        from_fn(|at| rows.iter().fold(true, |all, column| all & counts::<R>(&column[at])));
    for column in rows {
        *column = from_fn(|at| if is_complete[at] { column[at] } else { R::exact(f64::NAN) });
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
