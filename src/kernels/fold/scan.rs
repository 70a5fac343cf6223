//! A slice's total, and the totals of all its prefixes or suffixes.

use super::operation::Fold;
use crate::runtime::arch::on_best_cpu;
use crate::runtime::read_ahead;
use crate::runtime::simd::inlined_only_if;

/// The values that a scan takes at a time.
const CHUNK_ROWS: usize = 128;

/// The total of `values`. An operation that vectorizes keeps sixteen totals side by side.
#[inline(always)]
pub fn reduce<F: Fold>(fold: &F, values: &[F::Value]) -> F::State {
    inlined_only_if!(F::GAINS_FROM_AVX2 => {
        let mut state = fold.identity();
        let mut rest = values;
        if const { F::VECTORIZES } && values.len() >= 32 {
            let (chunks, tail) = values.as_chunks::<16>();
            let mut lanes: [F::State; 16] = std::array::from_fn(|_| fold.identity());
            for chunk in chunks {
                for lane in 0..16 {
                    lanes[lane] = fold.append(&lanes[lane], &chunk[lane]);
                }
            }
            for lane in &lanes {
                state = fold.combine(&state, lane);
            }
            rest = tail;
        }
        for value in rest {
            state = fold.append(&state, value);
        }
        state
    })
}

/// Whether a scan of this length should test for chunks that leave its state unchanged. Most do,
/// once a running maximum is high.
#[inline(always)]
pub fn scan_skips<F: Fold>(values: usize) -> bool {
    F::IDEMPOTENT && F::VECTORIZES && values >= 2 * CHUNK_ROWS
}

/// If folding `values` leaves `state` unchanged, fills `out` with it and returns true.
#[inline(never)]
fn skip<F: Fold>(fold: &F, state: &F::State, values: &[F::Value], out: &mut [F::State]) -> bool {
    on_best_cpu(
        #[inline(always)]
        || {
            let is_same = fold.same(state, &fold.combine(state, &reduce(fold, values)));
            if is_same {
                out.fill(state.clone());
            }
            is_same
        },
    )
}

/// Inclusive prefix scan: `out[i]` is the fold of `state` followed by `values[..=i]`.
#[inline(always)]
pub fn scan_forward<F: Fold>(
    fold: &F,
    mut state: F::State,
    values: &[F::Value],
    out: &mut [F::State],
) {
    inlined_only_if!(F::GAINS_FROM_AVX2 => {
        let may_skip = scan_skips::<F>(values.len());
        let len = values.len().min(out.len());
        let mut start = 0;
        while start < len {
            let values = &values[start..len.min(start + CHUNK_ROWS)];
            let out = &mut out[start..][..values.len()];
            read_ahead::fetch_out_of_line(values.len());
            if !(const { F::IDEMPOTENT && F::VECTORIZES } && may_skip && skip(fold, &state.clone(), values, out)) {
                for at in 0..values.len() {
                    state = fold.append(&state, &values[at]);
                    out[at] = state.clone();
                }
            }
            start += CHUNK_ROWS;
        }
    })
}

/// Inclusive suffix scan: `out[i]` is the fold of `values[i..]` followed by `state`.
#[inline(always)]
pub fn scan_backward<F: Fold>(
    fold: &F,
    mut state: F::State,
    values: &[F::Value],
    out: &mut [F::State],
) {
    inlined_only_if!(F::GAINS_FROM_AVX2 => {
        let may_skip = scan_skips::<F>(values.len());
        let mut end = values.len();
        while end > 0 {
            let start = end.saturating_sub(CHUNK_ROWS);
            let values = &values[start..end];
            let out = &mut out[start..end];
            if !(const { F::IDEMPOTENT && F::VECTORIZES } && may_skip && skip(fold, &state.clone(), values, out)) {
                for at in (0..values.len()).rev() {
                    state = fold.prepend(&values[at], &state);
                    out[at] = state.clone();
                }
            }
            end = start;
        }
    })
}

#[cfg(test)]
mod tests {
    use super::super::naive::{column, for_each_fold, total};
    use super::*;

    fn check<F: Fold<Value = i64, State: PartialEq + std::fmt::Debug>>(fold: F) {
        for len in [0, 1, 31, 32, 49, 255, 256, 700] {
            let values = column(len);
            let mut out = vec![fold.identity(); len];
            assert_eq!(reduce(&fold, &values), total(&fold, &values));
            scan_forward(&fold, fold.identity(), &values, &mut out);
            (0..len).for_each(|at| assert_eq!(out[at], total(&fold, &values[..=at])));
            scan_backward(&fold, fold.identity(), &values, &mut out);
            (0..len).for_each(|at| assert_eq!(out[at], total(&fold, &values[at..])));
        }
    }

    #[test]
    fn scans_match_a_plain_loop() {
        for_each_fold!(check);
    }
}
