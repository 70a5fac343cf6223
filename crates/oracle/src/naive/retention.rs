//! How many rows a window may keep in memory, by docs/streaming.md, when its partition is sorted on disk.

use windrow::Function::*;
use windrow::{Exclude, RankTies};

use super::{Oracle, Outcome};
use crate::model::{Callee, Edge, Unit};

impl Oracle<'_> {
    /// The most that any row makes it keep: the rows that wait, and those that frames can reach.
    pub fn max_rows_held(&self) -> usize {
        let held = |place| self.rows_held(place).unwrap_or(self.partition(place).len());
        (0..self.table.rows).map(held).max().unwrap_or(0)
    }

    fn rows_held(&self, place: usize) -> Outcome<usize> {
        let query = self.query;
        if query.is_any_of(&[Fill]) && !query.call_order_by.is_empty() {
            return Ok(self.partition(place).len());
        }
        let is_plain_rank = query.is_ranking() && !query.uses_frame();
        if (is_plain_rank && query.ties == RankTies::Min) || self.is_fold_of_partition() {
            return Ok(0);
        }
        let waiting = self.rows_needed(place)?.min(self.table.rows) - place;
        Ok(waiting + if is_plain_rank { 0 } else { self.rows_behind(place)? })
    }

    fn rows_behind(&self, place: usize) -> Outcome<usize> {
        let query = self.query;
        let frame = query.frame_or_default();
        let whole_history = place - self.partition(place).start;
        if query.is_any_of(&[Streak, ConditionalTrueEvent, ConditionalChangeEvent, Fill]) {
            return Ok(0);
        }
        if query.is_any_of(&[SessionNumber]) {
            return Ok(whole_history);
        }
        if !query.uses_frame() {
            let is_constant = self.count_operand().is_none_or(|offset| offset.is_literal());
            let back = self.rows_ahead(place)?.map_or(0, |ahead| (-ahead).max(0) as usize);
            return Ok(if is_constant { back.min(whole_history) } else { whole_history });
        }
        let has_calendar = frame.unit == Unit::Range
            && frame.offsets().any(|offset| !offset.data_type(self.table).is_numeric());
        if has_calendar || frame.offsets().any(|offset| !offset.is_literal()) {
            return Ok(whole_history);
        }
        let places = self.frame_places(place)?;
        let peers = self.peers(place);
        let has_peer_bounds = frame.unit != Unit::Rows || frame.exclude != Exclude::NoOthers;
        let first_kept = match frame.start {
            Edge::Unbounded if self.has_fixed_size_state() => places.end,
            Edge::Unbounded | Edge::Preceding(_) | Edge::Current | Edge::Following(_) => {
                places.start
            }
        };
        Ok(place.saturating_sub(first_kept.min(if has_peer_bounds { peers.start } else { place })))
    }

    /// Whether one state, or a few rows, can replace any number of earlier rows.
    fn has_fixed_size_state(&self) -> bool {
        let query = self.query;
        !(query.distinct
            || !query.call_order_by.is_empty()
            || query.gives_lists()
            || query.lists_extremes()
            || query.is_any_of(&[Median, QuantileCont, QuantileDisc, Mode, Mad, Entropy])
            || query.is_any_of(&[ApproxCountDistinct, NthValue]))
    }

    fn is_fold_of_partition(&self) -> bool {
        let query = self.query;
        let frame = query.frame_or_default();
        let is_fold = query.callee == Callee::Fingerprint
            || query.is_any_of(&[Count, CountIf, Sum, Avg, Product, Min, Max, MinBy, MaxBy])
            || query.is_any_of(&[BitAnd, BitOr, BitXor, VarSamp, VarPop, StddevSamp, StddevPop])
            || query.is_any_of(&[Geomean, Sem, Fsum, Favg, LinearAvg, MaxDrawdown, EwmSum]);
        let is_distinct_interval = query.distinct
            && matches!(query.args[0].data_type(self.table), arrow_schema::DataType::Interval(_));
        let is_plain_distinct =
            query.is_any_of(&[Count, Sum, Avg]) && query.args.iter().all(|arg| !arg.is_literal());
        is_fold
            && !query.lists_extremes()
            && (!query.distinct || (is_plain_distinct && !is_distinct_interval))
            && query.call_order_by.is_empty()
            && query.min_count == 0
            && !query.end_at_row
            && matches!((&frame.start, &frame.end), (Edge::Unbounded, Edge::Unbounded))
            && frame.exclude == Exclude::NoOthers
    }
}
