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

/// `out[i]` = `finish` of `values[i..i + width]`, which is a suffix and a prefix around a pivot.
///
/// Each group of frames shares a core of at least `core_rows` values, from which `fold_around`
/// makes the group's operation. If that fails, this stops and returns `None`. `suffixes` must have
/// `width` elements.
#[inline(always)]
pub fn slide<F: Fold, R>(
    mut values: &[F::Value],
    width: usize,
    core_rows: usize,
    fold_around: impl Fn(&[F::Value]) -> Option<F>,
    suffixes: &mut [F::State],
    out: &mut [R],
    mut finish: impl FnMut(F::State) -> R,
) -> Option<()> {
    debug_assert!((1..=width).contains(&core_rows) && values.len() + 1 == out.len() + width);
    let mut unfetched = 0;
    for group in out.chunks_mut(width + 1 - core_rows) {
        let last = group.len() - 1;
        let core = &values[last..width];
        let after = &values[width..][..last];
        let fold = fold_around(core)?;
        let mut suffix = fold.lift(&core[0]);
        for value in &core[1..] {
            suffix = fold.append(&suffix, value);
        }
        unfetched += 2 * group.len();
        if unfetched >= 64 {
            read_ahead::fetch(std::mem::take(&mut unfetched));
        }
        for (slot, value) in suffixes[..last].iter_mut().zip(&values[..last]).rev() {
            *slot = suffix.clone();
            suffix = fold.prepend(value, &suffix);
        }
        group[0] = finish(suffix);
        let mut prefix = fold.identity();
        for ((slot, suffix), value) in group[1..].iter_mut().zip(&suffixes[..last]).zip(after) {
            prefix = fold.append(&prefix, value);
            *slot = finish(fold.combine(suffix, &prefix));
        }
        values = &values[last + 1..];
    }
    Some(())
}

/// [`slide`] with one operation for all groups. `out.len()` must be a multiple of four.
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
    slide(striped, width, 1, |_| Some(Each(fold)), suffixes, states, |state| state);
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
