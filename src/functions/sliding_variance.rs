//! The variance of sliding frames, four at a time.
//!
//! Each result is finished in the loop that makes its sums, so the square roots and divisions run
//! beside the additions.

use std::array::from_fn;
use std::ops::Range;

use super::View;
use crate::columns::output::Writer;
use crate::frames::Block;
use crate::kernels::fold::{Fold, Four, Load, rows_in_stripes, slide, stripe, unstripe};
use crate::kernels::pace::{cut, room};
use crate::kernels::run::Edge;
use crate::kernels::simd::vectorized;
use crate::spec::Result;

/// Shorter runs don't repay leaving the general way and coming back to it.
const FEWEST_ROWS: usize = 128;

type WriteRows<'a> = dyn Fn(Range<usize>, &mut Writer) -> Result<()> + 'a;

/// Writes a task's results: for sliding frames of more than `fewest` values, what `finish` makes of
/// their sums, and for all other rows what `write_rows` does.
pub fn write_sliding(
    (view, load, fewest): (View, &Load<[f64; 1]>, f64),
    (task, writer, write_rows): (Range<usize>, &mut Writer, &WriteRows),
    finish: impl Fn([f64; 3]) -> f64 + Copy,
) -> Result<()> {
    let (mut block, mut stripes, mut values) = (Block::default(), Stripes::default(), Vec::new());
    let (block_rows, mut written) = (view.pace().block, task.start);
    let candidates = if view.inputs.mask.bitmap().is_some() { 16 } else { 1 };
    // Stripes need several frames' width of rows. The error bound allows one anchor for 4 blocks.
    let at_once = match view.frames.widest() {
        width if width <= 4 * block_rows => (4 * width).clamp(block_rows, 8 * block_rows),
        _ => block_rows,
    };
    for rows in cut(task.clone(), at_once) {
        if !view.frames.fill_arithmetic(rows.clone(), &mut block) {
            continue;
        }
        let mut next = rows.start;
        for run in block.runs() {
            let first = next;
            next += run.len;
            let (Edge::Moving(start), Edge::Moving(end)) = (run.start, run.end) else { continue };
            let (width, count) = (end - start, rows_in_stripes(run.len, end - start));
            if count <= FEWEST_ROWS.min(block_rows / 4) {
                continue;
            }
            let values = room(&mut values, count + width - 1, || [0.0]);
            load(start, values);
            let shape = (width, width.div_ceil(8).min(candidates));
            if let Some(results) = stripes.results(values.as_flattened(), shape, fewest, finish) {
                write_rows(written..first, writer)?;
                writer.values.copy(results);
                writer.validity.extend_with(true, count);
                written = first + count;
            }
        }
    }
    write_rows(written..task.end, writer)
}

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
struct Stripes {
    striped: Vec<f64>,
    suffixes: Vec<Sums>,
    results: [Vec<f64>; 2],
}

impl Stripes {
    /// What `finish` makes of the sums of each frame of `width` values. The frames must be a
    /// multiple of four. It gives up if one has no more than `fewest` values, or if the `core_rows`
    /// that a group shares are all null, and so give no anchor.
    fn results(
        &mut self,
        values: &[f64],
        (width, core_rows): (usize, usize),
        fewest: f64,
        finish: impl Fn([f64; 3]) -> f64,
    ) -> Option<&[f64]> {
        let rows = values.len() + 1 - width;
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
