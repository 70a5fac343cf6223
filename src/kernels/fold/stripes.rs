//! Sliding frames of one width, with a quarter of the rows in each lane of a vector.
//!
//! A scan can't be vectorized along its rows, but four scans can be side by side:
//!
//! ```text
//! values   a b c d e f g h i       frames of 2: ab bc | cd de | ef fg | gh hi
//! striped  [a c e g] [b d f h] [c e g i]
//! ```

use std::array::from_fn;

use super::operation::Fold;
use crate::runtime::read_ahead;
use crate::runtime::schedule::scratch_slice;

/// One value for each stripe.
pub type Four<T> = [T; 4];

/// The same operation in each stripe.
struct Each<'a, F>(&'a F);

impl<F: Fold> Fold for Each<'_, F> {
    type Value = Four<F::Value>;
    type State = Four<F::State>;

    #[inline(always)]
    fn blank(&self) -> Self::Value {
        from_fn(|_| self.0.blank())
    }

    #[inline(always)]
    fn lift(&self, values: &Self::Value) -> Self::State {
        from_fn(|stripe| self.0.lift(&values[stripe]))
    }

    #[inline(always)]
    fn combine(&self, earlier: &Self::State, later: &Self::State) -> Self::State {
        from_fn(|stripe| self.0.combine(&earlier[stripe], &later[stripe]))
    }
}

/// The values of `rows` frames of `width`, as stripes.
#[inline(always)]
pub fn stripe<'a, V: Clone>(
    values: &[V],
    rows: usize,
    width: usize,
    scratch: &'a mut Vec<V>,
) -> &'a [Four<V>] {
    debug_assert!(rows.is_multiple_of(4) && width > 0 && values.len() + 1 >= rows + width);
    let len = rows / 4 + width - 1;
    let striped = scratch_slice(scratch, 4 * len, values[0].clone()).as_chunks_mut().0;
    interleave(values, rows, striped, |slot| slot);
    striped
}

/// Transposes the values of `rows` frames into four stripes. `part` selects the field of each `out`
/// element to write.
#[inline(always)]
pub fn interleave<V: Clone, S>(
    values: &[V],
    rows: usize,
    out: &mut [S],
    part: impl Fn(&mut S) -> &mut Four<V>,
) {
    let [a, b, c, d] = from_fn(|stripe| &values[stripe * (rows / 4)..][..out.len()]);
    for (slot, ((a, b), (c, d))) in out.iter_mut().zip(a.iter().zip(b).zip(c.iter().zip(d))) {
        *part(slot) = [a.clone(), b.clone(), c.clone(), d.clone()];
    }
}

/// Puts the stripes' results back in the order of their rows.
#[inline(always)]
pub fn unstripe<T: Clone>(striped: &[Four<T>], out: &mut [T]) {
    let (front, back) = out.split_at_mut(2 * striped.len());
    let (a, b) = front.split_at_mut(striped.len());
    let (c, d) = back.split_at_mut(striped.len());
    for (results, ((a, b), (c, d))) in
        striped.iter().zip(a.iter_mut().zip(b).zip(c.iter_mut().zip(d)))
    {
        [*a, *b, *c, *d] = results.clone();
    }
}

/// `out[i]` is the fold of the `i`-th range of `values`, which is a suffix and a prefix around a
/// pivot.
///
/// The ranges are as wide as fits, and there must be no more of them than that width. `suffixes`
/// must be as long as `out`.
#[inline(always)]
pub fn slide_group<F: Fold>(
    fold: &F,
    values: &[F::Value],
    suffixes: &mut [F::State],
    out: &mut [F::State],
) {
    let last = out.len() - 1;
    let (before, after) = values.split_at(values.len() - last);
    let (before, core) = before.split_at(last);
    let mut suffix = fold.lift(&core[0]);
    for value in &core[1..] {
        suffix = fold.append(&suffix, value);
    }
    for (slot, value) in suffixes[..last].iter_mut().zip(before).rev() {
        *slot = suffix.clone();
        suffix = fold.prepend(value, &suffix);
    }
    out[0] = suffix;
    let mut prefix = fold.identity();
    for ((slot, suffix), value) in out[1..].iter_mut().zip(&suffixes[..last]).zip(after) {
        prefix = fold.append(&prefix, value);
        *slot = fold.combine(suffix, &prefix);
    }
}

/// Folds sliding frames of this width. `out.len()` must be a multiple of four.
#[inline(always)]
pub fn in_stripes<F: Fold>(
    fold: &F,
    striped: &[Four<F::Value>],
    width: usize,
    scratch: &mut [Vec<F::State>; 2],
    out: &mut [F::State],
) {
    let [suffixes, states] = scratch;
    let suffixes = scratch_slice(suffixes, 4 * width, fold.identity()).as_chunks_mut().0;
    let states = scratch_slice(states, out.len(), fold.identity()).as_chunks_mut().0;
    let mut unfetched = 0;
    for (group, states) in states.chunks_mut(width).enumerate() {
        read_ahead::fetch_in_batches(2 * states.len(), &mut unfetched);
        let values = &striped[group * width..][..states.len() + width - 1];
        slide_group(&Each(fold), values, suffixes, states);
    }
    unstripe(states, out);
}

#[cfg(test)]
mod tests {
    use super::super::naive::{check_runs, for_each_fold};
    use super::*;

    fn check<F: Fold<Value = i64, State: PartialEq + std::fmt::Debug>>(fold: F) {
        use crate::kernels::run::Edge;
        check_runs(&fold, |run, values, out| {
            let slides = matches!((run.start, run.end), (Edge::Moving(start), Edge::Moving(end)) if start < end);
            if !slides || !run.len.is_multiple_of(4) {
                return false;
            }
            let mut scratch = Vec::new();
            let striped = stripe(&values[run.span()], run.len, run.width(0), &mut scratch);
            in_stripes(&fold, striped, run.width(0), &mut Default::default(), out);
            true
        });
    }

    #[test]
    fn stripes_match_a_plain_loop() {
        for_each_fold!(check);
    }
}
