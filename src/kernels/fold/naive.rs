//! The plain loop that each fold kernel is tested against, and operations to test them with.

use std::fmt::Debug;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::operation::{Fold, FoldInput};
use crate::kernels::run::Run;
use crate::kernels::run::tests::{forward_frames, with_each_edge};

/// Calls a generic function with an operation of each kind: one that isn't commutative, an
/// idempotent one and an invertible one.
macro_rules! for_each_fold {
    ($check:ident) => {
        $check($crate::kernels::fold::naive::Polynomial);
        $check($crate::kernels::fold::Greatest::<i64>::default());
        $check($crate::kernels::fold::Xor::default());
    };
}
pub(super) use for_each_fold;

/// A hash that changes if a value is lost, repeated or out of order.
pub struct Polynomial;

impl Fold for Polynomial {
    type Value = i64;
    /// The hash, and the base to the power of the number of values.
    type State = (i64, i64);

    fn blank(&self) -> i64 {
        0
    }

    fn lift(&self, value: &i64) -> (i64, i64) {
        (*value, if *value == 0 { 1 } else { 1_000_003 })
    }

    fn combine(&self, a: &(i64, i64), b: &(i64, i64)) -> (i64, i64) {
        (a.0.wrapping_mul(b.1).wrapping_add(b.0), a.1.wrapping_mul(b.1))
    }
}

pub fn column(len: usize) -> Vec<i64> {
    let mut rng = StdRng::seed_from_u64(len as u64);
    (0..len).map(|_| rng.random()).collect()
}

pub fn input<F: Fold<Value = i64>>(fold: F, values: &[i64]) -> FoldInput<'_, F> {
    let load = |first: usize, out: &mut [i64]| out.copy_from_slice(&values[first..][..out.len()]);
    FoldInput { fold, load: Box::new(load) }
}

pub fn total<F: Fold>(fold: &F, values: &[F::Value]) -> F::State {
    values.iter().fold(fold.identity(), |state, value| fold.combine(&state, &fold.lift(value)))
}

/// Runs `kernel` on forward runs of many shapes, passing it the whole column, and checks the states
/// that it writes. `kernel` returns false to skip a run, but must accept at least ten.
pub fn check_runs<F: Fold<Value = i64, State: PartialEq + Debug>>(
    fold: &F,
    mut kernel: impl FnMut(Run, &[i64], &mut [F::State]) -> bool,
) {
    let mut rng = StdRng::seed_from_u64(7);
    let values = column(ROWS);
    let mut taken = 0;
    for len in [1, 2, 4, 9, 12, 40, 100, 280].repeat(3) {
        let (starts, ends) = forward_frames(&mut rng, len);
        for run in with_each_edge(&starts, &ends) {
            let mut out = vec![fold.identity(); len];
            if kernel(run, &values, &mut out) {
                let frame = |row| total(fold, &values[run.start.at(row)..run.end.at(row)]);
                assert_eq!(out, Vec::from_iter((0..len).map(frame)), "{run:?}");
                taken += 1;
            }
        }
    }
    assert!(taken >= 10, "only {taken} runs were tried");
}

/// The length of the column in [`check_runs`].
pub const ROWS: usize = 1500;
