//! row_number, rank, dense_rank, percent_rank, cume_dist and ntile.

use std::ops::Range;

use arrow_schema::DataType;

use crate::columns::output::Writer;
use crate::eval::{EvalContext, FillBlock, Inputs, IntegerArg, Kernel};
use crate::kernels::keyed::{KeyStates, KeyedColumn, persist_fields};
use crate::kernels::run::count_up;
use crate::runtime::simd::vectorized;
use crate::spec::catalog::Ranking;
use crate::spec::{CheckedCall, Error, Function, RankTies, Result};

pub fn kernel(
    member: Ranking,
    function: Function,
    call: &CheckedCall,
    inputs: &mut Inputs,
) -> Result<Box<dyn Kernel>> {
    let buckets =
        call.args.first().map(|buckets| inputs.add_counts(buckets, function)).transpose()?;
    Ok(Box::new(RankKernel { member, ties: call.ties, buckets, evicted: KeyedColumn::default() }))
}

struct RankKernel {
    member: Ranking,
    ties: RankTies,
    buckets: Option<IntegerArg>,
    evicted: KeyedColumn<Evicted>,
}

/// Counts of the evicted rows and peer groups that precede a key's first buffered row.
#[derive(Clone, Copy, Default)]
struct Evicted {
    rows: u64,
    groups: u64,
    rows_before_its_group: u64,
}

persist_fields!([] Evicted { rows, groups, rows_before_its_group });

/// For each row of a block: its partition's start and end, and its result from `RankKernel::place`.
#[derive(Default)]
struct Edges {
    starts: Vec<u32>,
    ends: Vec<u32>,
    places: Vec<u32>,
}

impl RankKernel {
    fn evicted_of(&self, key: Option<u32>) -> Evicted {
        key.map_or_else(Evicted::default, |key| *self.evicted.get(key))
    }

    fn needs_whole_partition(&self) -> bool {
        matches!(self.member, Ranking::PercentRank | Ranking::CumeDist | Ranking::Ntile)
    }

    /// Writes each row's 0-based row number, rank or bucket to `places`, ignoring evicted rows. For
    /// cume_dist it writes the number of rows up to the end of the row's peer group.
    fn place(&self, context: EvalContext, rows: Range<usize>, edges: &mut Edges) {
        let Edges { starts, ends, places } = edges;
        let partitions = &context.frames.boundaries.partitions;
        let peers = &context.frames.boundaries.peers;
        partitions.segment_starts(rows.clone(), starts);
        if self.needs_whole_partition() {
            partitions.segment_ends(rows.clone(), ends);
        }
        match self.member {
            Ranking::Rank if self.ties == RankTies::Max => {
                peers.segment_ends(rows.clone(), places);
                places.iter_mut().for_each(|end| *end -= 1);
            }
            Ranking::Rank | Ranking::PercentRank => peers.segment_starts(rows.clone(), places),
            Ranking::CumeDist => peers.segment_ends(rows.clone(), places),
            Ranking::DenseRank => peers.ranks(rows.start + 1..rows.end + 1, places),
            Ranking::RowNumber | Ranking::Ntile => count_up(rows.clone(), places),
        }
        let pairs = places.iter_mut().zip(starts.iter());
        vectorized!(if self.member == Ranking::DenseRank {
            pairs.for_each(|(place, &start)| *place -= peers.rank(start as usize) as u32 + 1)
        } else {
            pairs.for_each(|(place, start)| *place -= start)
        });
        if let Some(buckets) = self.buckets {
            let buckets = context.inputs.counts(buckets);
            for ((place, row), (start, end)) in
                places.iter_mut().zip(rows).zip(starts.iter().zip(ends.iter()))
            {
                *place = bucket(*place, end - start, buckets(row).unwrap_or(1));
            }
        }
    }

    fn write_fractions(&self, edges: &Edges, writer: &mut Writer) {
        let left_out = u32::from(self.member == Ranking::PercentRank);
        let sizes = edges
            .starts
            .iter()
            .zip(&edges.ends)
            .map(move |(start, end)| (end - start - left_out).max(1));
        let values = &mut *writer.values;
        vectorized!(
            values.extend(edges.places.iter().zip(sizes).map(|(&place, size)| f64::from(
                place as i32
            ) / f64::from(
                size as i32
            )))
        );
    }

    /// Writes the mean of the row numbers in each row's peer group.
    fn write_average_ranks(
        &self,
        context: EvalContext,
        rows: Range<usize>,
        edges: &mut Edges,
        writer: &mut Writer,
    ) {
        let Edges { starts, ends: peer_ends, places: peer_starts } = edges;
        let boundaries = context.frames.boundaries;
        boundaries.partitions.segment_starts(rows.clone(), starts);
        boundaries.peers.segment_starts(rows.clone(), peer_starts);
        boundaries.peers.segment_ends(rows.clone(), peer_ends);
        for (places, key) in context.carried_parts(rows) {
            let base = self.evicted_of(key).rows as f64 + 0.5;
            let peers = peer_starts[places.clone()].iter().zip(&peer_ends[places.clone()]);
            let ranks = peers.zip(&starts[places]).map(move |((first, end), start)| {
                f64::from((first - start) as i32) + f64::from((end - first) as i32) * 0.5 + base
            });
            let values = &mut *writer.values;
            vectorized!(values.extend(ranks));
        }
    }

    fn write_ranks(
        &self,
        context: EvalContext,
        rows: Range<usize>,
        places: &[u32],
        writer: &mut Writer,
    ) -> Result<()> {
        for (part, key) in context.carried_parts(rows.clone()) {
            let places = &places[part];
            let evicted = self.evicted_of(key);
            let [in_first_group, later] = match self.member {
                Ranking::RowNumber => [evicted.rows; 2],
                // These wait for their whole peer group, so none of its rows is ever evicted.
                Ranking::Rank if self.ties != RankTies::Min => [evicted.rows; 2],
                Ranking::Rank => [evicted.rows_before_its_group, evicted.rows],
                Ranking::DenseRank => [evicted.groups; 2],
                // These wait for their whole partition, so none of its rows is ever evicted.
                Ranking::PercentRank | Ranking::CumeDist | Ranking::Ntile => [0; 2],
            };
            let rank = move |&place: &u32| {
                u64::from(place) + 1 + if place == 0 { in_first_group } else { later }
            };
            let values = &mut *writer.values;
            if context.call.result_type != DataType::Int32 {
                vectorized!(values.extend(places.iter().map(rank)));
            } else if later == 0 || places.last().is_none_or(|last| rank(last) <= i32::MAX as u64) {
                vectorized!(values.extend(places.iter().map(|place| rank(place) as i32)));
            } else {
                return Err(Error::overflow(&context.call.callee, &DataType::Int32));
            }
        }
        if let Some(buckets) = self.buckets.filter(|_| context.call.nullable) {
            rows.for_each(|row| {
                writer.validity.push_word(context.inputs.counts(buckets)(row).is_some().into(), 1)
            });
        }
        Ok(())
    }
}

/// The 0-based ntile bucket of the row at position `place` in a partition of `size` rows. If the
/// rows don't divide evenly, the first buckets get one extra row.
#[inline(always)]
pub fn bucket(place: u32, size: u32, buckets: i64) -> u32 {
    let buckets = buckets.min(size.into()) as u32;
    let small = size / buckets;
    let large_buckets = size % buckets;
    (place / (small + 1)).max(place.saturating_sub(large_buckets) / small)
}

impl Kernel for RankKernel {
    fn start_task<'a>(&'a self, context: EvalContext<'a>, _: Range<usize>) -> FillBlock<'a> {
        let mut edges = Edges::default();
        Box::new(move |block, writer| {
            if self.ties == RankTies::Average {
                self.write_average_ranks(context, block.rows(), &mut edges, writer);
                return Ok(());
            }
            self.place(context, block.rows(), &mut edges);
            if context.call.result_type == DataType::Float64 {
                self.write_fractions(&edges, writer);
                return Ok(());
            }
            self.write_ranks(context, block.rows(), &edges.places, writer)
        })
    }

    fn first_incomplete(&self, context: EvalContext, rows: Range<usize>) -> usize {
        let boundaries = context.frames.boundaries;
        match self.ties {
            _ if self.needs_whole_partition() => rows.start,
            RankTies::Min => rows.end,
            RankTies::Average | RankTies::Max => {
                boundaries.peers.last_one(boundaries.len() - 1).max(rows.start).min(rows.end)
            }
        }
    }

    fn evict(&mut self, context: EvalContext, history: Range<usize>) -> Vec<Range<usize>> {
        let before = self.evicted_of(context.key_at(history.start));
        let mut evicted = Evicted { rows: before.rows + history.len() as u64, ..before };
        if context.call.uses_peers() {
            let peers = &context.frames.boundaries.peers;
            evicted.groups += (peers.rank(history.end + 1) - peers.rank(history.start + 1)) as u64;
            if let group_start @ 1.. = peers.last_one(history.end) - history.start {
                evicted.rows_before_its_group = before.rows + group_start as u64;
            }
        }
        self.evicted.set(context.key_for(&history), evicted);
        Vec::new()
    }

    fn key_states(&mut self) -> Vec<&mut dyn KeyStates> {
        vec![&mut self.evicted]
    }
}
