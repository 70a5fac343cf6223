//! How the weights of earlier values shrink when a value arrives.

use crate::columns::buffer::ColumnBuffer;
use crate::kernels::keyed::{Persist, persist_fields};

/// What a new value does to the weights.
#[derive(Clone, Copy, Default)]
pub struct WeightStep {
    /// What all earlier weights are multiplied by.
    pub keep: f64,
    /// The new value's own weight.
    pub weight: f64,
}

persist_fields!([] WeightStep { keep, weight });

impl WeightStep {
    /// The step for a frame's first value.
    pub const FIRST: Self = Self { keep: 0.0, weight: 1.0 };
}

pub trait Clock: Copy + Send + Sync + 'static {
    /// The per-row data that the decay depends on.
    type Key: Copy + Default + Persist + Send + Sync;
    /// A summary of the rows between two values.
    type Gap: Copy + Default + Persist + Send + Sync;

    const READS_KEYS: bool;

    /// Loads the keys of `out.len()` rows, starting at row `first`.
    fn load_keys(&self, column: &ColumnBuffer, first: usize, out: &mut [Self::Key]);
    /// The gap that begins after a value.
    fn after_value(key: &Self::Key) -> Self::Gap;
    /// A gap of one missing value.
    fn missing(key: &Self::Key) -> Self::Gap;
    fn join(earlier: &Self::Gap, later: &Self::Gap) -> Self::Gap;
    /// The step of the value that ends a gap.
    fn step(&self, gap: &Self::Gap, key: &Self::Key) -> WeightStep;
}

/// Each row multiplies the earlier weights by 1 - alpha.
#[derive(Clone, Copy)]
pub struct ByRows {
    /// The step between adjacent rows, with no missing value between them.
    pub next: WeightStep,
    adjusts: bool,
}

impl ByRows {
    pub fn new(alpha: f64, adjusts: bool) -> Self {
        Self {
            next: WeightStep { keep: 1.0 - alpha, weight: if adjusts { 1.0 } else { alpha } },
            adjusts,
        }
    }
}

impl Clock for ByRows {
    type Key = ();
    /// How many values are missing.
    type Gap = u64;

    const READS_KEYS: bool = false;

    fn load_keys(&self, _: &ColumnBuffer, _: usize, _: &mut [()]) {}

    #[inline(always)]
    fn after_value(_: &()) -> u64 {
        0
    }

    #[inline(always)]
    fn missing(_: &()) -> u64 {
        1
    }

    #[inline(always)]
    fn join(earlier: &u64, later: &u64) -> u64 {
        earlier + later
    }

    #[inline(always)]
    fn step(&self, missing: &u64, _: &()) -> WeightStep {
        if *missing == 0 {
            return self.next;
        }
        // By squaring, since `powi` may round differently from one platform to the next.
        let WeightStep { mut keep, weight } = self.next;
        let mut square = keep;
        let mut exponent = *missing;
        while exponent > 0 {
            keep *= if exponent % 2 == 1 { square } else { 1.0 };
            square *= square;
            exponent /= 2;
        }
        let total = if self.adjusts { 1.0 } else { keep + weight };
        WeightStep { keep: keep / total, weight: weight / total }
    }
}
