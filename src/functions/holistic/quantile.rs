//! median, quantile_cont and quantile_disc.

use std::ops::Range;

use arrow_schema::DataType;

use super::ordinals::{self, Ordinal, interpolate};
use crate::columns::buffer::NO_ROW;
use crate::columns::number::{Number, is_narrow, unit_of, with_number};
use crate::columns::output::Writer;
use crate::eval::{
    BlockItems, EvalContext, Form, GrowingState, Holistic, Inputs, Kernel, Output, Picker,
    SlidingKernel, WriteItems,
};
use crate::kernels::order_stats::rank_set::RankSet;
use crate::kernels::order_stats::sorted_lanes::SortedLanes;
use crate::kernels::order_stats::two_heaps::TwoHeaps;
use crate::kernels::order_stats::wavelet::Wavelet;
use crate::kernels::slide::{Piece, SlidingState, frame_of, size};
use crate::keys::comparable::{ComparableColumn, OwnedKey};
use crate::runtime::arch::prefetch;
use crate::runtime::interrupt::{checkpoint_at_query, checkpointed_chunks};
use crate::runtime::simd::vectorized;
use crate::spec::{CheckedCall, Fraction, Result, catalog};

pub fn kernel(
    member: catalog::Quantile,
    call: &CheckedCall,
    inputs: &mut Inputs,
) -> Result<Box<dyn Kernel>> {
    let arg = &call.args[0];
    let interpolates = match member {
        catalog::Quantile::Continuous => true,
        catalog::Quantile::Discrete => false,
    };
    inputs.require(arg, Form::Comparable);
    inputs.add(arg, if interpolates { Form::Numbers } else { Form::Values });
    let fraction = call.quantiles()?[0];
    let unit = unit_of(&arg.data_type);
    Ok(SlidingKernel::boxed(QuantileAggregate {
        fraction,
        interpolates,
        unit,
        recent: (0, 0, 0.0),
    }))
}

#[derive(Clone, Copy)]
struct QuantileAggregate {
    fraction: Fraction,
    interpolates: bool,
    /// 10^scale for a decimal argument, and otherwise 1.
    unit: f64,
    /// Caches the last value count and its `rank_of`. Most frames have the same count.
    recent: (usize, usize, f64),
}

/// The result lies `rest` of the way from the value in one row to that in another.
#[derive(Clone, Copy)]
struct QuantileRows {
    rows: [u32; 2],
    rest: f64,
}

impl Default for QuantileRows {
    fn default() -> Self {
        Self { rows: [NO_ROW; 2], rest: 0.0 }
    }
}

impl QuantileAggregate {
    /// Locates the quantile of `count` values. `rows_at(k, with_next)` returns the row of the k-th
    /// smallest value and, if `with_next` is set, the row of the next.
    #[inline(always)]
    fn between(
        &mut self,
        count: usize,
        rows_at: impl FnOnce(usize, bool) -> [u32; 2],
    ) -> QuantileRows {
        if count == 0 {
            return QuantileRows::default();
        }
        let (k, rest) = self.rank_in(count);
        QuantileRows { rows: rows_at(k, rest > 0.0), rest }
    }

    /// As [`rank_of`], and 0 for no values.
    #[inline(always)]
    fn rank_in(&mut self, count: usize) -> (usize, f64) {
        if self.recent.0 != count {
            let (k, rest) = rank_of(self.fraction, count.max(1), self.interpolates);
            self.recent = (count, k, rest);
        }
        (self.recent.1, self.recent.2)
    }

    /// Writes each frame's result from the ordinals at its rank and the next.
    fn write_pairs(
        mut self,
        data_type: &DataType,
        pairs: &[[i64; 2]],
        counts: &[usize],
        writer: &mut Writer,
    ) {
        if self.interpolates {
            let unit = self.unit;
            with_number!(data_type, T => {
                writer.values.extend(pairs.iter().zip(counts).map(|(pair, &count)| {
                    let low = T::from_ordinal(pair[0]);
                    match self.rank_in(count).1 {
                        0.0 if unit == 1.0 => Number::to_f64(low),
                        0.0 => Number::to_f64(low) / unit,
                        rest => interpolate(low, T::from_ordinal(pair[1]), rest) / unit,
                    }
                }))
            });
        } else {
            i64::write(pairs.iter().map(|pair| pair[0]), data_type, writer);
        }
        writer.validity.extend_where(counts, |&count| count > 0);
    }
}

/// The 0-based rank of a quantile among `count` values, and the interpolation weight of the next
/// value. `count` must be positive.
pub fn rank_of(fraction: Fraction, count: usize, interpolates: bool) -> (usize, f64) {
    if interpolates {
        return fraction.of(count - 1);
    }
    let (whole, rest) = fraction.of(count);
    ((whole + usize::from(rest > 0.0)).max(1) - 1, 0.0)
}

/// Sorts `rows` by value. Returns the rank of each element of `rows`, and the row at each rank.
fn ranked(context: EvalContext, rows: &[u32]) -> (Vec<u32>, Vec<u32>) {
    let sorted = ComparableColumn::of(context.inputs.column(0)).sort(rows, context.schedule());
    let mut ranks = vec![0; rows.len()];
    let mut row_of_rank = Vec::with_capacity(rows.len());
    for chunk in checkpointed_chunks(&sorted) {
        let first_rank = row_of_rank.len() as u32;
        chunk.iter().zip(first_rank..).for_each(|(item, rank)| ranks[item.row as usize] = rank);
        row_of_rank.extend(chunk.iter().map(|item| rows[item.row as usize]));
    }
    (ranks, row_of_rank)
}

/// With all values sorted once, a frame is a set of ranks, and the quantile's position in that set
/// moves about one step per row.
struct ByRank {
    quantile: QuantileAggregate,
    ranks: Vec<u32>,
    rows: Vec<u32>,
    set: RankSet,
}

impl SlidingState for ByRank {
    type Answer = QuantileRows;

    #[inline(always)]
    fn insert(&mut self, item: usize) {
        self.set.insert(self.ranks[item] as usize);
    }

    #[inline(always)]
    fn remove(&mut self, item: usize) {
        self.set.remove(self.ranks[item] as usize);
    }

    #[inline(always)]
    fn answer(&mut self, count: usize) -> QuantileRows {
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
    quantile: QuantileAggregate,
    items: Vec<(OwnedKey, u32)>,
    heaps: TwoHeaps<OwnedKey>,
}

impl SlidingState for ByHeaps {
    type Answer = QuantileRows;

    fn insert(&mut self, item: usize) {
        self.heaps.insert(item, self.items[item].0.clone());
    }

    fn remove(&mut self, item: usize) {
        self.heaps.remove(item);
    }

    fn answer(&mut self, count: usize) -> QuantileRows {
        self.quantile.between(count, |k, _| {
            let (item, next) = self.heaps.nth(k);
            [item, next.or(item)].map(|item| item.map_or(NO_ROW, |item| self.items[item].1))
        })
    }
}

impl GrowingState for ByHeaps {
    fn admit(&mut self, context: EvalContext, rows: &[u32]) {
        let keys = ComparableColumn::of(context.inputs.column(0));
        self.items.extend(rows.iter().map(|&row| (keys.owned(row as usize), row)));
    }

    fn bytes(&self) -> usize {
        self.heaps.bytes() + size_of::<(OwnedKey, u32)>() * self.items.capacity()
    }
}

impl Holistic for QuantileAggregate {
    type Answer = QuantileRows;
    type Fixed = ByRank;
    type Growing = ByHeaps;

    fn fixed(&self, context: EvalContext, _: Range<usize>, rows: Vec<u32>) -> ByRank {
        // Prefetch the values: they are gathered in an order that the hardware can't predict.
        let values = context.inputs.column(1);
        if let ([first, .., last], Some(width)) = (&rows[..], values.data_type().primitive_width())
        {
            let bytes = (width * *first as usize..width * *last as usize).step_by(64);
            bytes.take(4096).for_each(|byte| prefetch(values.numbers().bytes.as_ptr(), byte));
        }
        let (ranks, rows) = ranked(context, &rows);
        ByRank { quantile: *self, set: RankSet::new(ranks.len()), ranks, rows }
    }

    fn growing(&self) -> ByHeaps {
        ByHeaps { quantile: *self, items: Vec::new(), heaps: TwoHeaps::default() }
    }

    fn offline(
        &self,
        context: EvalContext,
        _: Range<usize>,
        rows: Vec<u32>,
        pieces: &[Piece],
    ) -> Vec<QuantileRows> {
        let (ranks, rows) = ranked(context, &rows);
        let wavelet = Wavelet::new(ranks);
        let mut quantile = *self;
        let mut answers = Vec::with_capacity(pieces[0].0.len());
        vectorized!({
            for row in 0..pieces[0].0.len() {
                checkpoint_at_query(row);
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

    fn write(
        &self,
        context: EvalContext,
        _: Range<usize>,
        answers: &[QuantileRows],
        writer: &mut Writer,
    ) -> Result<()> {
        let values = context.inputs.column(1);
        if !self.interpolates {
            Picker::new(values).write_each(answers, |between| between.rows[0], writer);
            return Ok(());
        }
        let unit = self.unit;
        with_number!(values.data_type(), T => {
            let values = values.typed::<T>();
            let value = |row: u32| values.get(row as usize).copied().unwrap_or_default();
            writer.values.extend(answers.iter().map(|it| match it.rest {
                0.0 if unit == 1.0 => Number::to_f64(value(it.rows[0])),
                rest => interpolate(value(it.rows[0]), value(it.rows[1]), rest) / unit,
            }));
        });
        writer.validity.extend_where(answers, |between| between.rows[0] != NO_ROW);
        Ok(())
    }

    fn in_lanes<'a>(&'a self, context: EvalContext<'a>) -> Option<WriteItems<'a>> {
        let data_type = context.inputs.column(1).data_type();
        if !is_narrow(data_type) {
            return None;
        }
        let mut quantile = *self;
        let mut lanes = SortedLanes::default();
        let mut values = Vec::new();
        let mut counts = Vec::new();
        Some(Box::new(move |BlockItems { span, frames, .. }, writer| {
            values.clear();
            ordinals::load(context, 1, span, &mut values);
            counts.clear();
            counts
                .extend(frames.0.iter().zip(&frames.1).map(|(start, end)| (end - start) as usize));
            let pairs = lanes.select(&values, frames, |count| quantile.rank_in(count).0);
            quantile.write_pairs(data_type, pairs, &counts, writer);
            Ok(())
        }))
    }

    fn output<'a>(&self, context: EvalContext<'a>) -> Output<'a> {
        if self.interpolates {
            Output::values(context)
        } else {
            Picker::new(context.inputs.column(1)).output()
        }
    }
}
