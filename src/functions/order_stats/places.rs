//! The ranking functions with an ORDER BY of their own, which rank a row among its frame's rows.
//!
//! The current row needn't be in its frame. It then gets the rank that it would have, but doesn't
//! add to the frame's size.

use std::ops::Range;

use arrow_schema::DataType;

use super::call_order::CallOrder;
use super::sorted_frame::{Cut, SortedFrame};
use super::statistic::OrderStatistic;
use crate::columns::output::Writer;
use crate::eval::{BlockItems, EvalContext, Form, Inputs, IntegerArg, Kernel, WriteItems};
use crate::functions::ranking::bucket;
use crate::kernels::bitmap::bits::{low_bits, pack};
use crate::kernels::order_stats::comparisons::count_around;
use crate::runtime::simd::vectorized;
use crate::spec::catalog::Ranking;
use crate::spec::{CheckedCall, Function, RankTies, Result};

pub fn kernel(
    member: Ranking,
    function: Function,
    call: &CheckedCall,
    inputs: &mut Inputs,
) -> Result<Box<dyn Kernel>> {
    let order = CallOrder::declare(&call.order_by, inputs);
    if call.ignore_nulls {
        call.order_by.iter().for_each(|key| inputs.require(&key.operand, Form::Presence));
    }
    let measure = match member {
        Ranking::RowNumber => Measure::RowNumber,
        Ranking::Rank => Measure::Rank(call.ties),
        Ranking::PercentRank => Measure::PercentRank,
        Ranking::CumeDist => Measure::CumeDist,
        Ranking::Ntile => Measure::Ntile(inputs.add_counts(&call.args[0], function)?),
        Ranking::DenseRank => unreachable!("the catalog gives dense_rank no ORDER BY"),
    };
    Ok(Places { measure }.in_order(order))
}

#[derive(Clone, Copy)]
enum Measure {
    RowNumber,
    Rank(RankTies),
    PercentRank,
    CumeDist,
    Ntile(IntegerArg),
}

/// The call's ORDER BY keys are the first inputs.
#[derive(Clone)]
struct Places {
    measure: Measure,
}

/// Doubled, so that the average of two ranks is whole.
#[derive(Clone, Copy, Default)]
struct DoubledRank {
    twice_rank: u64,
    /// The number of rows in the frame.
    len: u32,
}

impl DoubledRank {
    #[inline(always)]
    fn rank(self) -> u64 {
        self.twice_rank / 2
    }
}

/// From how many of a frame's rows sort before a row, and how many don't sort after it.
#[inline(always)]
fn twice_rank(ties: RankTies, before: usize, not_after: usize) -> usize {
    let least = before + 1;
    let greatest = not_after.max(least);
    match ties {
        RankTies::Min => 2 * least,
        RankTies::Average => least + greatest,
        RankTies::Max => 2 * greatest,
    }
}

impl Places {
    fn write_validity(
        &self,
        context: EvalContext,
        rows: Range<usize>,
        places: &[DoubledRank],
        writer: &mut Writer,
    ) {
        let call = context.call;
        let keys = (0..call.order_by.len()).filter(|_| call.ignore_nulls);
        let keys = Vec::from_iter(keys.filter_map(|key| context.inputs.column(key).valid.bitmap()));
        let buckets = if let Measure::Ntile(buckets) = self.measure { Some(buckets) } else { None };
        let needs_rows = call.as_fraction || buckets.is_some();
        if keys.is_empty() && !needs_rows {
            return;
        }
        for (places, first) in places.chunks(64).zip(rows.step_by(64)) {
            let mut word =
                keys.iter().fold(u64::MAX, |all, valid| all & valid.bits().word_at(first));
            if needs_rows {
                word &= pack(places.iter().map(|place| place.len > 0));
            }
            if let Some(buckets) = buckets.map(|buckets| context.inputs.counts(buckets)) {
                word &= pack((first..first + places.len()).map(|row| buckets(row).is_some()));
            }
            writer.validity.push_word(word & low_bits(places.len()), places.len());
        }
    }
}

impl OrderStatistic for Places {
    type Answer = DoubledRank;

    fn counts(&self) -> bool {
        true
    }

    #[inline(always)]
    fn answer(
        &mut self,
        context: EvalContext,
        frame: &impl SortedFrame,
        len: usize,
        row: usize,
        out: &mut Vec<DoubledRank>,
    ) {
        let twice_rank = match self.measure {
            Measure::RowNumber => 2 * (frame.count(Cut::BeforeRow, row) + 1),
            Measure::Rank(RankTies::Min) | Measure::PercentRank => {
                2 * (frame.count(Cut::BeforeTies, row) + 1)
            }
            Measure::Rank(ties @ (RankTies::Average | RankTies::Max)) => twice_rank(
                ties,
                frame.count(Cut::BeforeTies, row),
                frame.count(Cut::AfterTies, row),
            ),
            Measure::CumeDist => 2 * frame.count(Cut::AfterTies, row),
            Measure::Ntile(_) if len == 0 => 0,
            Measure::Ntile(buckets) => {
                let place = frame.count(Cut::BeforeRow, row).min(len - 1);
                let buckets = context.inputs.counts(buckets)(row).unwrap_or(1);
                2 * (bucket(place as u32, len as u32, buckets) as usize + 1)
            }
        };
        out.push(DoubledRank { twice_rank: twice_rank as u64, len: len as u32 });
    }

    fn in_lanes<'a>(
        &'a self,
        context: EvalContext<'a>,
        order: &CallOrder,
    ) -> Option<WriteItems<'a>> {
        let Measure::Rank(ties) = self.measure else { return None };
        let (ordinals, flip) = order.only_ordinals(context)?;
        let mask = &context.inputs.mask;
        let mut items = Vec::new();
        let mut own = Vec::new();
        let mut counts = Vec::new();
        let mut places = Vec::new();
        Some(Box::new(move |BlockItems { rows, span, frames }, writer| {
            items.clear();
            if mask.selects_all(&span) {
                items.extend(ordinals[span].iter().map(|ordinal| ordinal ^ flip));
            } else {
                items.extend(span.filter(|&row| mask.get(row)).map(|row| ordinals[row] ^ flip));
            }
            own.clear();
            own.extend(ordinals[rows.clone()].iter().map(|ordinal| ordinal ^ flip));
            count_around(&items, frames, &own, &mut counts);
            places.clear();
            let lens = frames.0.iter().zip(&frames.1).map(|(start, end)| end - start);
            places.extend(counts.iter().zip(lens).map(|(counts, len)| {
                let not_after = len - counts.above;
                let twice_rank = twice_rank(ties, counts.below as usize, not_after as usize) as u64;
                DoubledRank { twice_rank, len }
            }));
            self.write(context, rows, &places, writer)
        }))
    }

    fn write(
        &self,
        context: EvalContext,
        rows: Range<usize>,
        places: &[DoubledRank],
        writer: &mut Writer,
    ) -> Result<()> {
        self.write_validity(context, rows, places, writer);
        let call = context.call;
        let values = &mut *writer.values;
        let places = places.iter();
        let rank = |place: &DoubledRank| place.twice_rank as i64 as f64 / 2.0;
        let share = |part: f64, of: u32| if of == 0 { 0.0 } else { part / f64::from(of) };
        vectorized!(match (self.measure, &call.result_type) {
            (Measure::PercentRank, _) => {
                values.extend(places.map(|it| share(rank(it) - 1.0, it.len.saturating_sub(1))))
            }
            (Measure::CumeDist, _) => values.extend(places.map(|it| share(rank(it), it.len))),
            _ if call.as_fraction => values.extend(places.map(|it| share(rank(it), it.len))),
            (_, DataType::Float64) => values.extend(places.map(rank)),
            // A frame of 2^31 - 1 rows holds every row, so no rank is greater than that.
            (_, DataType::Int32) => values.extend(places.map(|it| it.rank() as i32)),
            _ => values.extend(places.map(|it| it.rank())),
        });
        Ok(())
    }
}
