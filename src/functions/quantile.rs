//! median, quantile_cont and quantile_disc.

use arrow_array::ArrayRef;

use super::answers::Answers;
use super::holistic::{Holistic, OpenBag, Sliding};
use super::{Evaluator, View};
use crate::columns::keys::{Keys, OwnedKey};
use crate::columns::number::{Number, unit_of, with_number};
use crate::columns::stored::NO_ROW;
use crate::kernels::memory::prefetch;
use crate::kernels::rank_set::RankSet;
use crate::kernels::simd::vectorized;
use crate::kernels::slide::{Bag, Piece, frame_of, size};
use crate::kernels::two_heaps::TwoHeaps;
use crate::kernels::wavelet::Wavelet;
use crate::spec::{Fraction, Result};

pub fn evaluator(fraction: Fraction, interpolates: bool) -> Box<dyn Evaluator> {
    Sliding::boxed(Quantile { fraction, interpolates, recent: (0, 0, 0.0) })
}

#[derive(Clone, Copy)]
struct Quantile {
    fraction: Fraction,
    interpolates: bool,
    /// The last count that was asked about, and its place. Most frames repeat it.
    recent: (usize, usize, f64),
}

/// The result lies `rest` of the way from the value in one row to that in another.
#[derive(Clone, Copy)]
struct Between {
    rows: [u32; 2],
    rest: f64,
}

impl Default for Between {
    fn default() -> Self {
        Self { rows: [NO_ROW; 2], rest: 0.0 }
    }
}

impl Quantile {
    /// Asks `rows_at` for the row of the k-th smallest of `count` values and, if told, the next.
    #[inline(always)]
    fn between(&mut self, count: usize, rows_at: impl FnOnce(usize, bool) -> [u32; 2]) -> Between {
        if count == 0 {
            return Between::default();
        }
        if self.recent.0 != count {
            let (k, rest) = self.fraction.of(count - usize::from(self.interpolates));
            self.recent = if self.interpolates {
                (count, k, rest)
            } else {
                (count, (k + usize::from(rest > 0.0)).max(1) - 1, 0.0)
            };
        }
        let (_, k, rest) = self.recent;
        Between { rows: rows_at(k, rest > 0.0), rest }
    }
}

/// Each item's rank among a span's values, and the row at each rank.
fn ranked(view: View, rows: &[u32]) -> (Vec<u32>, Vec<u32>) {
    let sorted = Keys::of(view.inputs.column(0)).sort(rows, view.pace());
    let mut ranks = vec![0; rows.len()];
    sorted.iter().zip(0..).for_each(|(item, rank)| ranks[item.row as usize] = rank);
    (ranks, sorted.iter().map(|item| rows[item.row as usize]).collect())
}

/// With all values sorted once, a frame is a set of ranks, and its quantile moves a step a row.
struct ByRank {
    quantile: Quantile,
    ranks: Vec<u32>,
    rows: Vec<u32>,
    set: RankSet,
}

impl Bag for ByRank {
    type Answer = Between;

    #[inline(always)]
    fn insert(&mut self, item: usize) {
        self.set.insert(self.ranks[item] as usize);
    }

    #[inline(always)]
    fn remove(&mut self, item: usize) {
        self.set.remove(self.ranks[item] as usize);
    }

    #[inline(always)]
    fn answer(&mut self, count: usize) -> Between {
        self.quantile.between(
            count,
            #[inline(always)]
            |k, with_next| {
                let rank = self.set.nth(k);
                [
                    self.rows[rank],
                    self.rows[if with_next { self.set.nearest::<true>(rank + 1) } else { rank }],
                ]
            },
        )
    }
}

struct ByHeaps {
    quantile: Quantile,
    items: Vec<(OwnedKey, u32)>,
    heaps: TwoHeaps<OwnedKey>,
}

impl Bag for ByHeaps {
    type Answer = Between;

    fn insert(&mut self, item: usize) {
        self.heaps.insert(item, self.items[item].0.clone());
    }

    fn remove(&mut self, item: usize) {
        self.heaps.remove(item);
    }

    fn answer(&mut self, count: usize) -> Between {
        self.quantile.between(count, |k, _| {
            let (item, next) = self.heaps.nth(k);
            [item, next.or(item)].map(|item| item.map_or(NO_ROW, |item| self.items[item].1))
        })
    }
}

impl OpenBag for ByHeaps {
    fn admit(&mut self, view: View, rows: &[u32]) {
        let keys = Keys::of(view.inputs.column(0));
        self.items.extend(rows.iter().map(|&row| (keys.owned(row as usize), row)));
    }

    fn bytes(&self) -> usize {
        self.heaps.bytes() + size_of::<(OwnedKey, u32)>() * self.items.capacity()
    }
}

impl Holistic for Quantile {
    type Answer = Between;
    type Closed = ByRank;
    type Open = ByHeaps;

    fn closed(&self, view: View, rows: Vec<u32>) -> ByRank {
        // The values are picked in no order that the hardware could foresee.
        let values = view.inputs.column(1);
        if let ([first, .., last], Some(width)) = (&rows[..], values.data_type().primitive_width())
        {
            let bytes = (width * *first as usize..width * *last as usize).step_by(64);
            bytes.take(4096).for_each(|byte| prefetch(values.numbers().bytes.as_ptr(), byte));
        }
        let (ranks, rows) = ranked(view, &rows);
        ByRank { quantile: *self, set: RankSet::new(ranks.len()), ranks, rows }
    }

    fn open(&self) -> ByHeaps {
        ByHeaps { quantile: *self, items: Vec::new(), heaps: TwoHeaps::default() }
    }

    fn scattered(&self, view: View, rows: Vec<u32>, pieces: &[Piece]) -> Vec<Between> {
        let (ranks, rows) = ranked(view, &rows);
        let (wavelet, mut quantile, mut answers) = (Wavelet::new(ranks), *self, Vec::new());
        vectorized!({
            for row in 0..pieces[0].0.len() {
                let frame = frame_of(pieces, row);
                answers.push(quantile.between(
                    size(&frame),
                    #[inline(always)]
                    |k, with_next| {
                        let row = rows[wavelet.nth(&mut { frame }[..pieces.len()], k)];
                        [
                            row,
                            if with_next {
                                rows[wavelet.nth(&mut { frame }[..pieces.len()], k + 1)]
                            } else {
                                row
                            },
                        ]
                    },
                ));
            }
            answers
        })
    }

    fn finish(&self, view: View, answers: Answers<Between>) -> Result<ArrayRef> {
        let values = view.inputs.column(1);
        if !self.interpolates {
            return answers.rows(|between| between.rows[0]).pick(values, None);
        }
        let unit = unit_of(values.data_type());
        answers.into_numbers(&view.call.result_type, &|answers, _, writer| {
            with_number!(values.data_type(), T => {
                let values = values.typed::<T>();
                let value = |row: u32| values.get(row as usize).copied().unwrap_or_default();
                writer.values.extend(answers.iter().map(|it| match it.rest {
                    0.0 if unit == 1.0 => Number::to_f64(value(it.rows[0])),
                    rest => interpolate(it.rows.map(value), rest) / unit,
                }));
            });
            writer.validity.extend_where(answers, |between| between.rows[0] != NO_ROW);
            Ok(())
        })
    }
}

fn interpolate<T: Number>([low, high]: [T; 2], rest: f64) -> f64 {
    // Integers of opposite signs cancel before they are rounded.
    if !T::IS_FLOAT
        && rest == 0.5
        && let Some(sum) = low.to_i256().checked_add(high.to_i256())
    {
        return i64::try_from(sum.to_i128().unwrap_or(i128::MAX))
            .map_or_else(|_| Number::to_f64(sum), |sum| sum as f64)
            / 2.0;
    }
    let (low, high) = (Number::to_f64(low), Number::to_f64(high));
    match high - low {
        _ if rest == 0.0 || low == high => low,
        gap if gap.is_finite() => low + gap * rest,
        _ => (low * (1.0 - rest) + high * rest).with_one_nan(),
    }
}
