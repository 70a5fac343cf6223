//! Evaluates a fold over rows whose keys are interleaved, and moves none of them. Each row updates its
//! key's state, and gets its result from that.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use arrow_array::ArrayRef;

use super::carry::Carry;
use super::context::EvalContext;
use super::fold_aggregate::{FoldAggregate, input};
use super::kernel::Output;
use super::min_count::null_where;
use crate::columns::output::{self, Writer};
use crate::frames::TrailingFrame;
use crate::kernels::bitmap::bits::Bits;
use crate::kernels::fold::Fold;
use crate::kernels::keyed::{
    Counted, KeyedBlock, Lookback, PREPARED_ROWS, Pivot, QueuesShard, RingsShard, Shard,
    TotalsShard, slide,
};
use crate::runtime::schedule::{Schedule, scratch_slice};
use crate::spec::Result;

/// A block has a whole state for each row, and those should stay in the first level of the cache.
const BLOCK_BYTES: usize = 8 << 10;
/// The work for each block weighs too much on fewer rows.
const MIN_BLOCK_ROWS: usize = 256;

/// The buffered rows of a call. Each key's rows are in the window's order.
pub struct KeyedRows<'a> {
    /// The id of each row's key.
    pub keys: &'a [u32],
    /// They cover all rows, in order.
    pub shards: &'a [Shard],
    /// Whether every shard has all keys, and not its own range of them. The rows must then be their keys'
    /// only ones, and the frames running.
    pub shares_keys: bool,
    pub frame: TrailingFrame,
    /// Each row's frame, if that is a RANGE frame.
    pub by_row: &'a [Lookback],
}

/// The states of one shard's keys.
enum ShardStates<'a, S> {
    Totals(TotalsShard<'a, S>),
    Rings(RingsShard<'a, S>),
    Queues(QueuesShard<'a, Pivot<S>, Counted<S>>),
}

/// The part of a block's work that is the same for every fold.
struct InPlaceBlock<'a> {
    rows: Range<usize>,
    flags: &'a [u8],
    frames: &'a [Lookback],
    counts: &'a mut [u64],
}

/// Writes the results of one shard's next block. It owns that shard's states.
type FillShard<'a> = Box<dyn FnMut(InPlaceBlock, &mut Writer) -> Result<()> + 'a>;
type StartShard<'a> = Box<dyn FnOnce() -> FillShard<'a> + Send + 'a>;

pub fn fold_in_place<A: FoldAggregate>(
    aggregate: &A,
    carry: &mut Carry<A::State>,
    context: EvalContext,
    rows: &KeyedRows,
) -> Result<ArrayRef> {
    let mut earlier = rows.shares_keys.then(|| earlier_totals(aggregate, context, rows));
    let states = match &mut earlier {
        Some(tables) => {
            let shards = tables.iter_mut().map(|totals| TotalsShard { totals, first_key: 0 });
            shards.map(ShardStates::Totals).collect()
        }
        None => shard_states(carry, rows),
    };
    let starts = states.into_iter().zip(rows.shards).map(|(mut states, shard)| {
        Box::new(move || {
            let column = input(aggregate, context);
            let mut values = Vec::new();
            let mut folded = Vec::new();
            Box::new(move |block: InPlaceBlock, writer: &mut Writer| {
                let fold = &column.fold;
                let keys = &rows.keys[block.rows.start..shard.rows.end];
                let values = column.values(block.rows, &mut values);
                let InPlaceBlock { flags, counts, .. } = block;
                let has_current_row = rows.frame == TrailingFrame::RUNNING;
                if let ShardStates::Totals(totals) = &mut states
                    && has_current_row
                    && aggregate.write_running(totals, keys, values, flags, counts, writer)
                {
                    return Ok(());
                }
                let folded = scratch_slice(&mut folded, values.len(), fold.identity());
                let keyed = KeyedBlock { keys, values, flags, states: folded, counts };
                match &mut states {
                    ShardStates::Totals(totals) => totals.accumulate(fold, has_current_row, keyed),
                    ShardStates::Rings(rings) => rings.slide(fold, keyed),
                    ShardStates::Queues(queues) => slide(fold, queues, block.frames, keyed),
                }
                aggregate.write(context, folded, Some(counts), writer)
            }) as FillShard
        }) as StartShard
    });
    let block_rows = (BLOCK_BYTES / size_of::<Counted<A::State>>()).next_power_of_two();
    let block_rows = block_rows.max(MIN_BLOCK_ROWS);
    let block_rows = if rows.frame.is_running() { block_rows } else { PREPARED_ROWS };
    run_shards(starts.collect(), aggregate.output(context), block_rows, context, rows)
}

/// For each shard, the total of each key's rows in the shards before it: a parallel prefix scan.
fn earlier_totals<A: FoldAggregate>(
    aggregate: &A,
    context: EvalContext,
    rows: &KeyedRows,
) -> Vec<Vec<Counted<A::State>>> {
    let schedule = context.schedule();
    let key_count = rows.shards[0].keys.end;
    let before = std::iter::once(0..0).chain(rows.shards.iter().map(|shard| shard.rows.clone()));
    let mut tables = schedule.map(before.take(rows.shards.len()).collect(), |task| {
        let column = input(aggregate, context);
        let mut totals = vec![Counted::empty(&column.fold); key_count];
        let mut values = Vec::new();
        let mut flags = vec![0; schedule.block];
        for block in schedule.blocks(task) {
            let flags = &mut flags[..block.len()];
            context.inputs.mask.flags(block.start, flags);
            let keys = &rows.keys[block.start..];
            let mut shard = TotalsShard { totals: &mut totals, first_key: 0 };
            shard.add(&column.fold, keys, column.values(block, &mut values), flags);
        }
        totals
    });
    let fold = aggregate.fold(context);
    for shard in 2..tables.len() {
        let (earlier, later) = tables.split_at_mut(shard);
        for (total, earlier) in later[0].iter_mut().zip(&earlier[shard - 1]) {
            *total = earlier.then(&fold, total);
            total.state = fold.settle(total.state.clone());
        }
    }
    tables
}

#[inline(never)]
fn shard_states<'a, S: Clone>(
    carry: &'a mut Carry<S>,
    rows: &KeyedRows,
) -> Vec<ShardStates<'a, S>> {
    if let Some(queues) = &mut carry.queues {
        return queues.for_writing(rows.shards).into_iter().map(ShardStates::Queues).collect();
    }
    if let Some(rings) = &mut carry.rings {
        return rings.for_writing(rows.shards).into_iter().map(ShardStates::Rings).collect();
    }
    let key_count = rows.shards.last().map_or(0, |shard| shard.keys.end);
    let totals = carry.totals.as_mut().expect("it keeps states by key");
    let mut rest = totals.for_writing(rows.keys, key_count);
    let totals = rows.shards.iter().filter_map(|shard| {
        let totals = rest.split_off_mut(..shard.keys.len())?;
        Some(TotalsShard { totals, first_key: shard.keys.start as u32 })
    });
    totals.map(ShardStates::Totals).collect()
}

#[inline(never)]
fn run_shards(
    starts: Vec<StartShard>,
    output: Output,
    block_rows: usize,
    context: EvalContext,
    rows: &KeyedRows,
) -> Result<ArrayRef> {
    let schedule = context.schedule();
    let schedule = Schedule { block: schedule.block.min(block_rows), ..schedule };
    let least = (context.call.min_count as u64).min(i64::MAX as u64);
    let starts = starts.into_iter().zip(rows.shards).filter(|(_, shard)| !shard.rows.is_empty());
    let (starts, tasks): (Vec<_>, Vec<_>) =
        starts.map(|(start, shard)| (Mutex::new(Some(start)), shard.rows.clone())).unzip();
    let too_few = Mutex::new(Vec::new());
    let run_task = |task: Range<usize>, writer: &mut Writer| {
        let start = &starts[tasks.partition_point(|it| it.start < task.start)];
        let start = start.lock().unwrap_or_else(PoisonError::into_inner).take();
        let mut fill = start.expect("each task runs once")();
        writer.may_write_nan_for_null = context.call.null_as_nan;
        let block_rows = schedule.block.min(task.len());
        let mut flags = vec![0; block_rows];
        let mut counts = vec![0; block_rows];
        let constant = match rows.frame {
            TrailingFrame::Rows(frame) if !rows.frame.is_running() => vec![frame; block_rows],
            TrailingFrame::Rows(_) | TrailingFrame::Range(_) => Vec::new(),
        };
        for block in schedule.blocks(task) {
            let flags = &mut flags[..block.len()];
            let counts = &mut counts[..block.len()];
            context.inputs.mask.flags(block.start, flags);
            let frames = rows.by_row.get(block.clone()).unwrap_or(&constant);
            fill(InPlaceBlock { rows: block.clone(), flags, frames, counts }, writer)?;
            if least > 0
                && counts.iter().fold(0, |any, count| any | count.wrapping_sub(least)) >> 63 == 1
            {
                let nulls = Bits::passing(counts, |&count| count < least);
                too_few.lock().unwrap_or_else(PoisonError::into_inner).push((block.start, nulls));
            }
        }
        Ok(())
    };
    let mut written = output::build_several(schedule, &[output.width], &tasks, &|task, writers| {
        vec![run_task(task, &mut writers[0])]
    });
    let results = written.remove(0).and_then(output.finish)?.or_refuse()?;
    null_where(results, 0, too_few.into_inner().unwrap_or_else(PoisonError::into_inner))
}
