//! row_number, rank, dense_rank, percent_rank, cume_dist and ntile.

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_schema::DataType;

use super::inputs::{Counts, Inputs};
use super::{Evaluator, View};
use crate::columns::output::{self, Writer};
use crate::kernels::run::count_up;
use crate::kernels::simd::vectorized;
use crate::spec::{CheckedCall, Error, ErrorKind, Function, Result};

pub fn evaluator(
    function: Function,
    call: &CheckedCall,
    inputs: &mut Inputs,
) -> Result<Box<dyn Evaluator>> {
    let buckets =
        call.args.first().map(|buckets| inputs.add_counts(buckets, function)).transpose()?;
    Ok(Box::new(Ranking { function, buckets, retired: Retired::default() }))
}

#[derive(Clone, Copy)]
struct Ranking {
    function: Function,
    buckets: Option<Counts>,
    retired: Retired,
}

/// What came before the first row that is held, in its partition.
#[derive(Clone, Copy, Default)]
struct Retired {
    rows: u64,
    groups: u64,
    rows_before_its_group: u64,
}

/// For each row of a block: its partition's start and end, and a place that the function picks.
#[derive(Default)]
struct Edges {
    starts: Vec<u32>,
    ends: Vec<u32>,
    places: Vec<u32>,
}

impl Ranking {
    fn needs_whole_partition(&self) -> bool {
        matches!(self.function, Function::PercentRank | Function::CumeDist | Function::Ntile)
    }

    /// Leaves in `places` each row's number, rank or bucket, counted from 0 among the held rows.
    fn place(&self, view: View, rows: Range<usize>, Edges { starts, ends, places }: &mut Edges) {
        let (partitions, peers) =
            (&view.frames.boundaries.partitions, &view.frames.boundaries.peers);
        partitions.segment_starts(rows.clone(), starts);
        if self.needs_whole_partition() {
            partitions.segment_ends(rows.clone(), ends);
        }
        match self.function {
            Function::Rank | Function::PercentRank => peers.segment_starts(rows.clone(), places),
            Function::CumeDist => peers.segment_ends(rows.clone(), places),
            Function::DenseRank => peers.ranks(rows.start + 1..rows.end + 1, places),
            _ => count_up(rows.clone(), places),
        }
        let pairs = places.iter_mut().zip(starts.iter());
        vectorized!(match self.function {
            Function::DenseRank =>
                pairs.for_each(|(place, &start)| *place -= peers.rank(start as usize) as u32 + 1),
            _ => pairs.for_each(|(place, start)| *place -= start),
        });
        if let Some(buckets) = self.buckets {
            let buckets = view.inputs.counts(buckets);
            for ((place, row), (start, end)) in
                places.iter_mut().zip(rows).zip(starts.iter().zip(ends.iter()))
            {
                *place = bucket(*place, end - start, buckets(row).unwrap_or(1));
            }
        }
    }

    fn write_fractions(&self, edges: &Edges, writer: &mut Writer) {
        let left_out = u32::from(self.function == Function::PercentRank);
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

    fn write_ranks(
        &self,
        view: View,
        rows: Range<usize>,
        places: &[u32],
        writer: &mut Writer,
    ) -> Result<()> {
        let retired = match self.function {
            Function::RowNumber => [self.retired.rows; 2],
            Function::Rank => [self.retired.rows_before_its_group, self.retired.rows],
            _ => [self.retired.groups; 2],
        };
        let (continuing, others) = places.split_at(view.continuing(&rows));
        for (places, [in_first_group, later]) in [(continuing, retired), (others, [0; 2])] {
            let rank = move |&place: &u32| {
                u64::from(place) + 1 + if place == 0 { in_first_group } else { later }
            };
            let values = &mut *writer.values;
            if view.call.result_type != DataType::Int32 {
                vectorized!(values.extend(places.iter().map(rank)));
            } else if later == 0 || places.last().is_none_or(|last| rank(last) <= i32::MAX as u64) {
                vectorized!(values.extend(places.iter().map(|place| rank(place) as i32)));
            } else {
                return Err(Error::new(
                    ErrorKind::Overflow,
                    format!("{} overflows Int32", self.function),
                ));
            }
        }
        if let Some(buckets) = self.buckets.filter(|_| view.call.nullable) {
            rows.for_each(|row| {
                writer.validity.push_word(view.inputs.counts(buckets)(row).is_some().into(), 1)
            });
        }
        Ok(())
    }
}

/// The bucket, from 0, of the row at `place` among `size`. The first buckets hold one row more.
#[inline(always)]
fn bucket(place: u32, size: u32, buckets: i64) -> u32 {
    let buckets = buckets.min(size.into()) as u32;
    let (small, large_buckets) = (size / buckets, size % buckets);
    (place / (small + 1)).max(place.saturating_sub(large_buckets) / small)
}

impl Evaluator for Ranking {
    fn evaluate(&mut self, view: View, rows: Range<usize>) -> Result<ArrayRef> {
        let (pace, ranking) = (view.pace(), *self);
        output::build(pace, &view.call.result_type, &pace.tasks(rows), &|task, writer| {
            let mut edges = Edges::default();
            for rows in pace.blocks(task) {
                ranking.place(view, rows.clone(), &mut edges);
                match view.call.result_type {
                    DataType::Float64 => ranking.write_fractions(&edges, writer),
                    _ => ranking.write_ranks(view, rows, &edges.places, writer)?,
                }
            }
            Ok(())
        })
    }

    fn first_incomplete(&self, _: View, rows: Range<usize>) -> usize {
        if self.needs_whole_partition() { rows.start } else { rows.end }
    }

    fn retire(&mut self, view: View, history: Range<usize>) -> Vec<Range<usize>> {
        let before = if history.start == 0 { self.retired } else { Retired::default() };
        self.retired = Retired { rows: before.rows + history.len() as u64, ..before };
        if view.call.uses_peers() {
            let peers = &view.frames.boundaries.peers;
            self.retired.groups +=
                (peers.rank(history.end + 1) - peers.rank(history.start + 1)) as u64;
            if let group_start @ 1.. = peers.last_one(history.end) - history.start {
                self.retired.rows_before_its_group = before.rows + group_start as u64;
            }
        }
        Vec::new()
    }
}
