//! Narrow frames of one width, from sparse-table levels built by doubling.

use super::Fold;
use crate::kernels::pace::room;

/// `out[i]` = `values[i..i + width]`, in O(log width) passes that are all vector instructions.
///
/// Level k holds the fold of 2^k values from each position. A frame is the levels of its width's
/// binary digits laid end to end or, if overlap is harmless, the top level twice.
#[inline(always)]
pub fn slide<F: Fold>(
    fold: &F,
    values: &[F::Value],
    width: usize,
    [level, next]: &mut [Vec<F::State>; 2],
    out: &mut [F::State],
) {
    let mut level = room(level, values.len(), || fold.identity());
    let mut next = room(next, values.len(), || fold.identity());
    level.iter_mut().zip(values).for_each(|(slot, value)| *slot = fold.lift(value));
    let (mut size, mut covered) = (1, 0);
    loop {
        if !F::IDEMPOTENT && width & size != 0 {
            if covered == 0 {
                out.clone_from_slice(&level[..out.len()]);
            } else {
                for (slot, part) in out.iter_mut().zip(&level[covered..]) {
                    *slot = fold.combine(slot, part);
                }
            }
            covered += size;
        }
        if 2 * size > width || (F::IDEMPOTENT && 2 * size == width) {
            break;
        }
        join_shifted(fold, level, size, &mut next[..values.len() + 1 - 2 * size]);
        std::mem::swap(&mut level, &mut next);
        size *= 2;
    }
    if F::IDEMPOTENT {
        join_shifted(fold, level, width - size, out);
    }
}

#[inline(always)]
fn join_shifted<F: Fold>(fold: &F, level: &[F::State], shift: usize, out: &mut [F::State]) {
    for (slot, (left, right)) in out.iter_mut().zip(level.iter().zip(&level[shift..])) {
        *slot = fold.combine(left, right);
    }
}
