//! Running totals: each key's fold of all its rows so far.

use super::{MAX_CACHED_BYTES, ROWS_AHEAD, prefetch_whole};
use crate::kernels::fold::Fold;

/// A state is renormalized after so many values, as it is once a block on sorted rows.
pub const VALUES_BETWEEN_SETTLING: u64 = 1024;

/// The fold of some rows, and how many of them are neither null nor filtered.
#[derive(Clone)]
pub struct Counted<S> {
    pub state: S,
    pub count: u64,
}

impl<S: Clone> Counted<S> {
    #[inline(always)]
    pub fn empty(fold: &impl Fold<State = S>) -> Self {
        Self { state: fold.identity(), count: 0 }
    }

    #[inline(always)]
    pub(super) fn append<F: Fold<State = S>>(&mut self, fold: &F, value: &F::Value, counts: u8) {
        *self = self.appended(fold, value, counts);
    }

    #[inline(always)]
    pub(super) fn appended<F: Fold<State = S>>(
        &self,
        fold: &F,
        value: &F::Value,
        counts: u8,
    ) -> Self {
        let state = fold.append(&self.state, value);
        let mut later = Self { state, count: self.count + u64::from(counts) };
        later.settle(fold, counts.into());
        later
    }

    #[inline(always)]
    pub fn then(&self, fold: &impl Fold<State = S>, later: &Self) -> Self {
        Self { state: fold.combine(&self.state, &later.state), count: self.count + later.count }
    }

    #[inline(always)]
    pub(super) fn settle(&mut self, fold: &impl Fold<State = S>, added: u64) {
        if self.count.is_multiple_of(VALUES_BETWEEN_SETTLING) && added > 0 {
            self.state = fold.settle(self.state.clone());
        }
    }
}

/// A block of rows, and where the folds of their frames go.
pub struct KeyedBlock<'a, F: Fold> {
    /// They go on past the block, for prefetching.
    pub keys: &'a [u32],
    pub values: &'a [F::Value],
    /// 1 for a row that is neither null nor filtered, and else 0.
    pub flags: &'a [u8],
    pub states: &'a mut [F::State],
    pub counts: &'a mut [u64],
}

/// The totals of one shard's keys.
pub struct TotalsShard<'a, S> {
    pub totals: &'a mut [Counted<S>],
    pub first_key: u32,
}

impl<S: Clone> TotalsShard<'_, S> {
    /// Visits each row with its key's total. `keys` go on past the rows, for prefetching.
    #[inline(always)]
    pub fn for_each<R>(
        &mut self,
        keys: &[u32],
        rows: impl Iterator<Item = R>,
        mut visit: impl FnMut(&mut Counted<S>, R),
    ) {
        let first_key = self.first_key;
        let totals = &mut *self.totals;
        let is_cached = size_of_val(totals) <= MAX_CACHED_BYTES;
        for (index, (key, row)) in keys.iter().zip(rows).enumerate() {
            if !is_cached && let Some(later) = keys.get(index + ROWS_AHEAD) {
                prefetch_whole(totals, (later - first_key) as usize);
            }
            visit(&mut totals[(key - first_key) as usize], row);
        }
    }

    /// For frames that start unbounded, and end at the current row or else just before it.
    #[inline(never)]
    pub fn accumulate<F: Fold<State = S>>(
        &mut self,
        fold: &F,
        has_current_row: bool,
        block: KeyedBlock<F>,
    ) {
        let KeyedBlock { keys, values, flags, states, counts } = block;
        let rows = values.iter().zip(flags).zip(states.iter_mut().zip(counts));
        self.for_each(
            keys,
            rows,
            #[inline(always)]
            |total, ((value, &flag), (state, count))| {
                if !has_current_row {
                    state.clone_from(&total.state);
                    *count = total.count;
                }
                // A load of what was just stored in smaller pieces would stall, so both copies come from
                // here.
                let later = total.appended(fold, value, flag);
                if has_current_row {
                    state.clone_from(&later.state);
                    *count = later.count;
                }
                *total = later;
            },
        );
    }

    /// The same without results.
    #[inline(never)]
    pub fn add<F: Fold<State = S>>(
        &mut self,
        fold: &F,
        keys: &[u32],
        values: &[F::Value],
        flags: &[u8],
    ) {
        self.for_each(
            keys,
            values.iter().zip(flags),
            #[inline(always)]
            |total, (value, &flag)| total.append(fold, value, flag),
        );
    }
}
