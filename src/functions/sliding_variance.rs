//! The variance of sliding frames, four at a time.
//!
//! Each result is finished in the loop that makes its sums, so the square roots and divisions run
//! beside the additions.

use std::array::from_fn;

use crate::kernels::fold::{Fold, Four, slide, stripe, unstripe};
use crate::kernels::pace::room;
use crate::kernels::simd::vectorized;

/// The count, the sum of deviations and the sum of their squares, each for all stripes.
type Sums = [Four<f64>; 3];

/// Adds up deviations from one anchor in each stripe. A NaN marks a row that doesn't count.
struct AtAnchors(Four<f64>);

impl Fold for AtAnchors {
    type Value = Four<f64>;
    type State = Sums;

    #[inline(always)]
    fn blank(&self) -> Four<f64> {
        [f64::NAN; 4]
    }

    #[inline(always)]
    fn lift(&self, values: &Four<f64>) -> Sums {
        let if_counted = |stripe: usize, value: f64| {
            f64::from_bits(value.to_bits() & u64::from(!values[stripe].is_nan()).wrapping_neg())
        };
        let deviations: Four<f64> = from_fn(|at| if_counted(at, values[at] - self.0[at]));
        [
            from_fn(|at| if_counted(at, 1.0)),
            deviations,
            from_fn(|at| deviations[at] * deviations[at]),
        ]
    }

    #[inline(always)]
    fn combine(&self, a: &Sums, b: &Sums) -> Sums {
        let add = |sum: usize| from_fn(|stripe| a[sum][stripe] + b[sum][stripe]);
        [add(0), add(1), add(2)]
    }
}

#[derive(Default)]
pub struct SlidingVariance {
    striped: Vec<f64>,
    suffixes: Vec<Sums>,
    results: [Vec<f64>; 2],
}

impl SlidingVariance {
    /// What `finish` makes of the sums of each frame of `width` values. The frames must be a
    /// multiple of four. It gives up if one has no more than `fewest` values, or if those that a
    /// group shares have no anchor among them.
    pub fn results(
        &mut self,
        values: &[f64],
        (width, fewest): (usize, f64),
        finish: impl Fn([f64; 3]) -> f64,
    ) -> Option<&[f64]> {
        let (rows, core_rows) = (values.len() + 1 - width, width.div_ceil(8).min(4));
        let Self { striped, suffixes, results: [by_stripe, by_row] } = self;
        let (by_stripe, by_row) = (room(by_stripe, rows, || 0.0), room(by_row, rows, || 0.0));
        let striped = vectorized!(stripe(values, (rows, width), striped));
        vectorized!({
            let mut least = [f64::INFINITY; 4];
            slide(
                (striped, width, core_rows),
                #[inline(always)]
                |core: &[Four<f64>]| anchored(&core[..core_rows]),
                room(suffixes, width, Sums::default),
                by_stripe.as_chunks_mut().0,
                #[inline(always)]
                |[counts, sums, squares]: Sums| {
                    least =
                        from_fn(|at| if counts[at] < least[at] { counts[at] } else { least[at] });
                    let result = |at: usize| finish([counts[at], sums[at], squares[at]]);
                    [result(0), result(1), result(2), result(3)]
                },
            )?;
            unstripe(by_stripe.as_chunks().0, by_row);
            least.iter().all(|&count| count > fewest).then_some(&*by_row)
        })
    }
}

#[inline(always)]
fn anchored(core: &[Four<f64>]) -> Option<AtAnchors> {
    let mut anchors = core[0];
    for values in &core[1..] {
        anchors = from_fn(|at| if anchors[at].is_nan() { values[at] } else { anchors[at] });
    }
    anchors.iter().all(|anchor| !anchor.is_nan()).then_some(AtAnchors(anchors))
}
