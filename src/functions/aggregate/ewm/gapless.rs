//! The running exponentially weighted mean of floats without gaps, for a fused kernel.

use super::clock::{ByRows, WeightStep};
use super::span::LIMITS;
use super::steady::SteadyMean;
use super::weighted::Weighted;
use crate::runtime::buffers::Sink;

/// The total weight is tested for being steady after so many values.
const WARM_UP_ROWS: usize = 32;

#[derive(Clone, Copy)]
pub struct GaplessMean {
    step: WeightStep,
    moments: Weighted<f64, 1, 0>,
}

impl GaplessMean {
    /// Before the first value.
    pub fn new(alpha: f64, adjusts: bool) -> Self {
        Self { step: ByRows::new(alpha, adjusts).next, moments: Weighted::empty() }
    }

    pub fn rows_to_forget(&self) -> usize {
        SteadyMean::rows_to_forget(self.step)
    }

    /// Whether [`Self::scan`] can take a value.
    pub fn takes(value: f64) -> bool {
        !LIMITS.refuse_or_meet_nan([value].into_iter())
    }

    /// Takes this value for all earlier ones, which [`Self::rows_to_forget`] more make negligible.
    pub fn assume_history(&mut self, value: f64) {
        self.moments = Weighted::of_steady(&SteadyMean::of_constant(value, self.step));
    }

    /// As [`SteadyMean::scan`], but it may have written some means when it fails.
    pub fn scan(
        &mut self,
        mut values: &[f64],
        scratch: &mut Vec<f64>,
        mut sink: Option<&mut Sink>,
    ) -> Option<()> {
        while !values.is_empty() {
            if let Some(mut mean) = self.moments.steady(self.step) {
                mean.scan(values, scratch, sink)?;
                self.moments = Weighted::of_steady(&mean);
                break;
            }
            let first;
            (first, values) = values.split_at(values.len().min(WARM_UP_ROWS));
            if LIMITS.refuse_or_meet_nan(first.iter().copied()) {
                return None;
            }
            let mut moments = self.moments;
            let means = first.iter().map(|&value| {
                let step = if moments.total == 0.0 { WeightStep::FIRST } else { self.step };
                moments = moments.push(step, &[value]);
                moments.mean()
            });
            match sink.as_deref_mut() {
                Some(sink) => sink.extend(means),
                None => means.for_each(drop),
            }
            self.moments = moments;
        }
        Some(())
    }
}
