//! ntile, percent_rank and cume_dist of a partition that doesn't fit in memory.
//!
//! Each is computed from the partition's size and from a rank that can be streamed, because it
//! depends on no later row.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Float64Array, Int64Array};

use crate::spec::catalog::{Family, Ranking};
use crate::spec::{self, CheckedCall, Function, Options, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum NeedsPartitionSize {
    Ntile,
    PercentRank,
    /// From the rank in the reverse order, which counts the rows after a row's last peer.
    CumeDist,
}

impl NeedsPartitionSize {
    pub fn of(call: &CheckedCall) -> Option<Self> {
        let Family::Ranking(member) = call.family()? else { return None };
        match member {
            _ if call.uses_frame() => None,
            Ranking::Ntile => Some(Self::Ntile),
            Ranking::PercentRank => Some(Self::PercentRank),
            Ranking::CumeDist => Some(Self::CumeDist),
            Ranking::RowNumber | Ranking::Rank | Ranking::DenseRank => None,
        }
    }

    /// The ranking function whose results `finish` takes.
    pub fn rank(self) -> Function {
        match self {
            Self::Ntile => Function::RowNumber,
            Self::PercentRank | Self::CumeDist => Function::Rank,
        }
    }

    /// The results from Int64 ranks and sizes, and from the call's argument, if it has one.
    pub fn finish(
        self,
        call: &CheckedCall,
        ranks: &ArrayRef,
        sizes: &ArrayRef,
        argument: Option<ArrayRef>,
        options: &Options,
    ) -> Result<ArrayRef> {
        let ranks = ranks.as_primitive::<Int64Type>().values().iter().copied();
        let rows = ranks.zip(sizes.as_primitive::<Int64Type>().values().iter().copied());
        Ok(match (self, argument) {
            (Self::PercentRank, _) => Arc::new(Float64Array::from_iter_values(
                rows.map(|(rank, size)| (rank - 1) as f64 / (size - 1).max(1) as f64),
            )),
            (Self::CumeDist, _) => Arc::new(Float64Array::from_iter_values(
                rows.map(|(rank, size)| (size - rank + 1) as f64 / size as f64),
            )),
            (Self::Ntile, buckets) => {
                let buckets = spec::counts(&buckets.expect("ntile has an argument"))?;
                let least = buckets.iter().flatten().min().unwrap_or(1);
                spec::check_least_count(Function::Ntile, least, options)?;
                let numbers = rows
                    .zip(&buckets)
                    .map(|((rank, size), buckets)| Some(bucket(rank - 1, size, buckets?) + 1));
                spec::cast_strictly(
                    &(Arc::new(Int64Array::from_iter(numbers)) as ArrayRef),
                    &call.result_type,
                )?
            }
        })
    }
}

/// The 0-based ntile bucket of the row at position `place` in a partition of `size` rows. If the
/// rows don't divide evenly, the first buckets get one extra row.
fn bucket(place: i64, size: i64, buckets: i64) -> i64 {
    let buckets = buckets.min(size);
    let small = size / buckets;
    (place / (small + 1)).max((place - size % buckets) / small)
}
