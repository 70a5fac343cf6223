//! When a stream of sorted rows must give a row's result.

use windrow::Function::*;
use windrow::RankTies;

use super::frames::Limit;
use super::{Oracle, Outcome};
use crate::model::{Edge, Unit};

impl Oracle<'_> {
    /// How many rows must have arrived. More than the table has means the end of the input.
    pub fn rows_needed(&self, place: usize) -> Outcome<usize> {
        let query = self.query;
        let frame = self.query.frame_or_default();
        let partition_end = self.partition(place).end;
        let is_holistic = query.distinct
            || query.is_any_of(&[Median, QuantileCont, QuantileDisc, Mode, Mad])
            || query.is_any_of(&[ApproxCountDistinct, CollectSet, Entropy])
            || !query.call_order_by.is_empty();
        let last_needed = if !query.uses_frame() && query.is_any_of(&[RowNumber, Rank, DenseRank]) {
            if query.ties == RankTies::Min { place } else { self.peers(place).end }
        } else if query.is_any_of(&[Fill]) {
            self.last_needed_to_fill(place)
        } else if query.follows_partition() && !query.is_any_of(&[Diff, PctChange]) {
            place
        } else if !query.uses_frame() && !query.is_ranking() {
            match self.rows_ahead(place)? {
                Some(ahead @ 1..) => self.shifted_place(place, ahead).unwrap_or(partition_end),
                _ => place,
            }
        } else if !query.uses_frame()
            || matches!(frame.end, Edge::Unbounded)
            || (is_holistic && frame.offsets().any(|offset| !offset.is_literal()))
        {
            partition_end
        } else if query.end_at_row {
            place
        } else if frame.unit == Unit::Rows {
            let end = self.target(&frame.end, Limit::End, place)?;
            (place..partition_end).find(|&at| end(at).is_ge()).unwrap_or(partition_end)
        } else {
            let places = self.frame_places(place)?;
            // Which row prevails is known only once a row has reached the start.
            let start = if query.adds_prevailing() { places.start } else { 0 };
            places.end.max(start).max(place)
        };
        Ok(last_needed + 1)
    }
}
