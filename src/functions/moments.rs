//! Variance, standard deviation, covariance and correlation.

use std::ops::Range;

use arrow_array::ArrayRef;
use wide::f64x2;

use super::folding::{Counting, Folding};
use super::sliding_variance::write_sliding;
use super::{Evaluator, View};
use crate::columns::number::{Number, unit_of};
use crate::columns::output::{self, Writer};
use crate::kernels::fold::{Fold, Folded, Parts, around_core};
use crate::kernels::run::Run;
use crate::kernels::simd::vectorized;
use crate::spec::{Function, Options, Result};

pub fn evaluator(function: Function, options: &Options) -> Box<dyn Evaluator> {
    match function {
        Function::CovarSamp | Function::CovarPop | Function::Corr => {
            Box::new(Spread::<2, 3> { function, folding: Folding::new(options) })
        }
        _ => Box::new(Spread::<1, 1> { function, folding: Folding::new(options) }),
    }
}

/// The columns whose deviations are multiplied: xx, then yy and xy if there is a y.
const PAIRS: [(usize, usize); 3] = [(0, 0), (1, 1), (0, 1)];

/// Sums of deviations from an anchor, and of their products, for `D` columns.
///
/// The anchor is one of the values or their mean, so it is never far from them: data far from zero
/// loses nothing, equal values give exactly 0, and unlike Welford's update no step divides.
#[derive(Clone, Copy)]
#[repr(C)]
struct Moments<const D: usize, const P: usize> {
    count: f64,
    anchors: [f64; D],
    sums: [f64; D],
    products: [f64; P],
}

impl<const D: usize, const P: usize> Moments<D, P> {
    #[inline(always)]
    fn anchored_at(&self, anchors: [f64; D]) -> Self {
        let shifts: [f64; D] = std::array::from_fn(|d| self.anchors[d] - anchors[d]);
        let sums: [f64; D] = std::array::from_fn(|d| self.sums[d] + self.count * shifts[d]);
        let products = std::array::from_fn(|p| {
            let (a, b) = PAIRS[p];
            self.products[p] + (shifts[a] * sums[b] + shifts[b] * self.sums[a])
        });
        Self { count: self.count, anchors, sums, products }
    }

    /// The count times the sum of a pair's products about their means.
    #[inline(always)]
    fn scaled_comoment(&self, pair: usize) -> f64 {
        let (a, b) = PAIRS[pair];
        let value = self.count * self.products[pair] - self.sums[a] * self.sums[b];
        // An infinite value or deviation makes a sum infinite, and this term NaN.
        let poison = self.sums[a] * 0.0 + self.sums[b] * 0.0;
        let below_infinity = if value < f64::INFINITY { value } else { f64::INFINITY };
        let not_negative = if below_infinity > 0.0 { below_infinity } else { 0.0 };
        poison + if a == b { not_negative } else { value }
    }

    /// The last pair's covariance, with `lost` degrees of freedom fewer than there are values.
    #[inline(always)]
    fn covariance(&self, lost: f64, unit: f64) -> f64 {
        self.scaled_comoment(P - 1) / (self.count * (self.count - lost) * unit)
    }
}

/// Moments that all have one anchor, and so simply add up.
struct AtAnchor<const D: usize, const P: usize>([f64; D]);

impl<const D: usize, const P: usize> Fold for AtAnchor<D, P> {
    type Value = [f64; D];
    type State = Moments<D, P>;

    #[inline(always)]
    fn blank(&self) -> [f64; D] {
        [f64::NAN; D]
    }

    #[inline(always)]
    fn lift(&self, value: &[f64; D]) -> Self::State {
        // One of the two terms is the deviation, and both are 0 for NaN. A test would be a branch.
        let sums: [f64; D] = std::array::from_fn(|d| {
            let deviation = value[d] - self.0[d];
            (if deviation > 0.0 { deviation } else { 0.0 })
                + if deviation < 0.0 { deviation } else { 0.0 }
        });
        let products = std::array::from_fn(|p| sums[PAIRS[p].0] * sums[PAIRS[p].1]);
        Moments {
            count: if value[0].is_nan() { 0.0 } else { 1.0 },
            anchors: self.0,
            sums,
            products,
        }
    }

    /// One column's state is two vectors, which halves the stores of a scan.
    #[inline(always)]
    fn append(&self, state: &Self::State, value: &[f64; D]) -> Self::State {
        if D > 1 {
            return self.combine(state, &self.lift(value));
        }
        let value = f64x2::splat(value[0]);
        let counts = value.simd_eq(value);
        let deviation = (value - f64x2::splat(self.0[0])) & counts;
        let powers = deviation * f64x2::from([1.0, deviation.to_array()[1]]);
        let [count, anchor] = (f64x2::from([state.count, state.anchors[0]])
            + (f64x2::from([1.0, 0.0]) & counts))
            .to_array();
        let [sum, squares] = (f64x2::from([state.sums[0], state.products[0]]) + powers).to_array();
        Moments { count, anchors: [anchor; D], sums: [sum; D], products: [squares; P] }
    }

    #[inline(always)]
    fn prepend(&self, value: &[f64; D], state: &Self::State) -> Self::State {
        self.append(state, value)
    }

    #[inline(always)]
    fn combine(&self, a: &Self::State, b: &Self::State) -> Self::State {
        Moments {
            count: a.count + b.count,
            anchors: self.0,
            sums: std::array::from_fn(|d| a.sums[d] + b.sums[d]),
            products: std::array::from_fn(|p| a.products[p] + b.products[p]),
        }
    }
}

/// A NaN marks a row that doesn't count. A real one is loaded as infinity, and so gives NaN too.
struct Accumulate<const D: usize, const P: usize>;

impl<const D: usize, const P: usize> Fold for Accumulate<D, P> {
    type Value = [f64; D];
    type State = Moments<D, P>;

    #[inline(always)]
    fn blank(&self) -> [f64; D] {
        [f64::NAN; D]
    }

    #[inline(always)]
    fn identity(&self) -> Self::State {
        AtAnchor([0.0; D]).identity()
    }

    #[inline(always)]
    fn lift(&self, value: &[f64; D]) -> Self::State {
        self.append(&self.identity(), value)
    }

    #[inline(always)]
    fn append(&self, state: &Self::State, value: &[f64; D]) -> Self::State {
        // The anchor is finite, so that an infinite value has an infinite deviation.
        let finite = |value: f64| {
            if value > f64::MIN {
                if value < f64::MAX { value } else { f64::MAX }
            } else {
                f64::MIN
            }
        };
        let first = value.map(|value| if value.is_nan() { 0.0 } else { finite(value) });
        let anchors = if state.count == 0.0 { first } else { state.anchors };
        AtAnchor(anchors).append(&Moments { anchors, ..*state }, value)
    }

    #[inline(always)]
    fn prepend(&self, value: &[f64; D], state: &Self::State) -> Self::State {
        self.append(state, value)
    }

    /// The larger side's anchor stays, since a lone outlier would be a poor one.
    #[inline(always)]
    fn combine(&self, earlier: &Self::State, later: &Self::State) -> Self::State {
        let anchors = std::array::from_fn(|d| {
            if earlier.count >= later.count { earlier.anchors[d] } else { later.anchors[d] }
        });
        AtAnchor(anchors).combine(&earlier.anchored_at(anchors), &later.anchored_at(anchors))
    }

    #[inline(always)]
    fn around_core(
        &self,
        run: Run,
        parts: Parts<Self>,
        scratch: &mut [Vec<Self::State>; 2],
        out: &mut [Self::State],
    ) {
        if parts.1.count > 0.0 {
            around_core(&AtAnchor::<D, P>(parts.1.anchors), run, parts, scratch, out);
        } else {
            around_core(self, run, parts, scratch, out);
        }
    }

    #[inline(always)]
    fn settle(&self, state: Self::State) -> Self::State {
        state.anchored_at(std::array::from_fn(|d| {
            state.anchors[d] + state.sums[d] / state.count.max(1.0)
        }))
    }
}

struct Spread<const D: usize, const P: usize> {
    function: Function,
    folding: Folding<Moments<D, P>>,
}

fn loader<const D: usize>(view: View) -> impl Fn(usize, &mut [[f64; D]]) + Sync {
    move |first, out| {
        let load = |column: usize, first, out: &mut [f64]| {
            let values = view.inputs.column(column);
            values.load(first, out, |numbers, first, out| numbers.load_floats(first, out));
            vectorized!(view.inputs.mask.blank_numbers(first, out, f64::NAN));
        };
        if D == 1 {
            return load(0, first, out.as_flattened_mut());
        }
        let mut floats = [0.0; 128];
        for (chunk, out) in out.chunks_mut(floats.len()).enumerate() {
            for column in 0..D {
                let floats = &mut floats[..out.len()];
                load(column, first + chunk * 128, floats);
                out.iter_mut().zip(floats).for_each(|(slot, value)| slot[column] = *value);
            }
        }
    }
}

fn lost_freedom(function: Function) -> f64 {
    f64::from(matches!(function, Function::VarSamp | Function::StddevSamp | Function::CovarSamp))
}

/// `unit` is what the product of the two columns' digits is divided by.
fn write<const D: usize, const P: usize>(
    function: Function,
    unit: f64,
    states: &[Moments<D, P>],
    writer: &mut Writer,
) {
    use Function::*;
    let lost = lost_freedom(function);
    vectorized!({
        if D == 2 && function == Corr {
            let spreads =
                |state: &Moments<D, P>| [0, 1].map(|pair| state.scaled_comoment(pair % P));
            writer.values.extend(states.iter().map(|state| {
                let [x, y] = spreads(state);
                (state.scaled_comoment(P - 1) / (x.sqrt() * y.sqrt()))
                    .clamp(-1.0, 1.0)
                    .with_one_nan()
            }));
            return writer.validity.extend_where(states, |state| !spreads(state).contains(&0.0));
        }
        let variances = states.iter().map(|state| state.covariance(lost, unit));
        match function {
            StddevSamp | StddevPop => {
                writer.values.extend(variances.map(|variance| variance.sqrt().with_one_nan()))
            }
            _ => writer.values.extend(variances.map(f64::with_one_nan)),
        }
        writer.validity.extend_where(states, |state| state.count > lost);
    });
}

impl<const D: usize, const P: usize> Evaluator for Spread<D, P> {
    fn evaluate(&mut self, view: View, rows: Range<usize>) -> Result<ArrayRef> {
        let (function, args) = (self.function, &view.call.args);
        let unit = unit_of(&args[0].data_type) * unit_of(&args[D - 1].data_type);
        let column = Folded { fold: &Accumulate::<D, P>, load: &loader(view) };
        let answers = self.folding.answers(&column, view, rows, Counting::Never);
        let write_rows = |rows, writer: &mut Writer| {
            answers.write(
                rows,
                &|states, _, writer| {
                    write(function, unit, states, writer);
                    Ok(())
                },
                writer,
            )
        };
        let (lost, load) = (lost_freedom(function), &loader(view));
        let variance = move |[count, sum, squares]: [f64; 3]| {
            Moments { count, anchors: [0.0], sums: [sum], products: [squares] }
                .covariance(lost, unit)
        };
        output::build(view.pace(), &view.call.result_type, answers.tasks(), &|task, writer| {
            let task = (task, writer, &write_rows as _);
            match function {
                _ if D > 1 => write_rows(task.0, task.1),
                Function::StddevSamp | Function::StddevPop => write_sliding(
                    (view, load, lost),
                    task,
                    #[inline(always)]
                    move |sums| variance(sums).sqrt().with_one_nan(),
                ),
                _ => write_sliding(
                    (view, load, lost),
                    task,
                    #[inline(always)]
                    move |sums| variance(sums).with_one_nan(),
                ),
            }
        })
    }

    fn retire(&mut self, view: View, history: Range<usize>) -> Vec<Range<usize>> {
        self.folding.retire(
            &Folded { fold: &Accumulate::<D, P>, load: &loader(view) },
            view,
            history,
        )
    }

    fn bytes(&self) -> usize {
        self.folding.bytes()
    }
}
