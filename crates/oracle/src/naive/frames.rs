//! The rows of a frame, found by comparing the rows of the partition with each bound.

use std::cmp::Ordering;
use std::ops::Range;

use arrow_schema::DataType;
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{ToPrimitive, Zero};
use windrow::Exclude;

use super::calendar::Span;
use super::offsets::Offset;
use super::{Oracle, Outcome, numbers};
use crate::model::{Edge, Unit, Value, types};

/// In a partition of up to this many rows, every row is compared with a bound.
const LONGEST_SCAN: usize = 600;

/// Says whether a place is before a bound's target, at it or past it.
pub(super) type Target<'a> = Box<dyn Fn(usize) -> Ordering + 'a>;

/// Which of a frame's two bounds an edge is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Limit {
    Start,
    End,
}

impl Oracle<'_> {
    /// The places of a frame, before EXCLUDE. The end of an empty one may be before its start.
    pub fn frame_places(&self, place: usize) -> Outcome<Range<usize>> {
        let frame = self.query.frame_or_default();
        let partition = self.partition(place);
        let first = |target: &Target, wanted: fn(Ordering) -> bool| {
            first_place(partition.clone(), |at| wanted(target(at)))
        };
        let start = self.target(&frame.start, Limit::Start, place)?;
        let end = self.target(&frame.end, Limit::End, place)?;
        let is_open = |open: bool, edge: &Edge| open && !matches!(edge, Edge::Unbounded);
        let on_start = first(&start, Ordering::is_ge)..first(&start, Ordering::is_gt);
        let end = match is_open(self.query.open_end, &frame.end) {
            _ if self.query.end_at_row => place + 1,
            true => first(&end, Ordering::is_ge),
            false => first(&end, Ordering::is_gt),
        };
        let is_start_open = is_open(self.query.open_start, &frame.start);
        let start = if is_start_open { on_start.end } else { on_start.start };
        let adds_prevailing = self.query.adds_prevailing()
            && on_start.is_empty()
            && start > partition.start
            && !self.first_key(self.rows[start - 1]).is_null();
        Ok(if adds_prevailing { start - 1..end.max(start) } else { start..end })
    }

    /// The rows of a frame, in order, after EXCLUDE.
    pub(super) fn frame_rows(&self, place: usize) -> Outcome<Vec<usize>> {
        let stays = |&at: &usize| {
            let is_peer = self.groups[at] == self.groups[place];
            match self.query.frame_or_default().exclude {
                Exclude::CurrentRow => at != place,
                Exclude::Group => !is_peer,
                Exclude::Ties => !is_peer || at == place,
                _ => true,
            }
        };
        Ok(self.frame_places(place)?.filter(stays).map(|at| self.rows[at]).collect())
    }

    pub(super) fn target(&self, edge: &Edge, limit: Limit, place: usize) -> Outcome<Target<'_>> {
        let (sign, offset) = match edge {
            Edge::Unbounded => return Ok(Box::new(|_| Ordering::Equal)),
            Edge::Current => (1, Offset::Number(BigRational::zero())),
            Edge::Preceding(offset) => (-1, self.offset(offset, self.rows[place])?),
            Edge::Following(offset) => (1, self.offset(offset, self.rows[place])?),
        };
        let steps = match &offset {
            Offset::Number(count) => count.to_integer().to_u64().unwrap_or(u64::MAX),
            _ => u64::MAX,
        };
        let at_step = move |at: usize, own: usize| {
            (at as i128 - own as i128).cmp(&(sign * i128::from(steps)))
        };
        Ok(match self.query.frame_or_default().unit {
            Unit::Rows => Box::new(move |at| at_step(at, place)),
            Unit::Groups => Box::new(move |at| at_step(self.groups[at], self.groups[place])),
            Unit::Range if matches!(edge, Edge::Current) => {
                Box::new(move |at| self.groups[at].cmp(&self.groups[place]))
            }
            Unit::Range => self.range_target(sign, offset, limit, self.rows[place]),
        })
    }

    pub(super) fn range_target(
        &self,
        sign: i128,
        offset: Offset,
        limit: Limit,
        row: usize,
    ) -> Target<'_> {
        // An offset is along the first key, so further keys don't tell rows apart for it.
        let own_ties = move |at: usize| {
            let first_key = &self.query.order_by[..1];
            self.table.compare_rows(self.rows[at], row, first_key, self.options)
        };
        let is_zero = match &offset {
            Offset::Number(number) => number.is_zero(),
            Offset::Infinite => false,
            Offset::Span(span) => *span == Span::default(),
        };
        if is_zero {
            return Box::new(own_ties);
        }
        let key = self.query.order_by[0];
        let column = &self.table.columns[key.column];
        let own = &column.values[row];
        if own.is_null() || own.is_nan() {
            return Box::new(own_ties);
        }
        let sign = if key.descending { -sign } else { sign };
        if let (DataType::Interval(_), Offset::Span(span)) = (&column.data_type, &offset) {
            let by = Value::Interval([span.months, span.days, span.nanos].map(Value::int).into());
            let target = own.length() + sign * by.length();
            return Box::new(move |at| match &column.values[self.rows[at]] {
                Value::Null => own_ties(at),
                value if key.descending => target.cmp(&value.length()),
                value => value.length().cmp(&target),
            });
        }
        let (mut target, if_equal) = self.moved(own, &column.data_type, sign, offset);
        if target.is_nan() {
            // Infinity minus infinity lets every key pass.
            let is_lower = (limit == Limit::Start) != key.descending;
            target = Value::Float(if is_lower { f64::NEG_INFINITY } else { f64::INFINITY });
        }
        Box::new(move |at| match &column.values[self.rows[at]] {
            Value::Null => own_ties(at),
            value => {
                let order = value.compare(&target, self.options).then(if_equal);
                if key.descending { order.reverse() } else { order }
            }
        })
    }

    /// A key plus or minus an offset, rounded down to a stored value, and how that stored value
    /// compares with the true one.
    pub(super) fn moved(
        &self,
        key: &Value,
        key_type: &DataType,
        sign: i128,
        by: Offset,
    ) -> (Value, Ordering) {
        let exact = match (key, by) {
            (Value::Float(key), Offset::Number(by)) => {
                return (Value::Float(key + sign as f64 * numbers::nearest(&by)), Ordering::Equal);
            }
            (Value::Float(key), _) => {
                return (Value::Float(key + sign as f64 * f64::INFINITY), Ordering::Equal);
            }
            (_, by) => self.moved_exactly(key, key_type, sign, by),
        };
        let if_equal = if exact.is_integer() { Ordering::Equal } else { Ordering::Less };
        (Value::Int(exact.floor().to_integer()), if_equal)
    }

    /// A key that is no float plus or minus an offset, in the units that the key is stored in.
    pub(super) fn moved_exactly(
        &self,
        key: &Value,
        key_type: &DataType,
        sign: i128,
        by: Offset,
    ) -> BigRational {
        let tick = types::tick_nanos(key_type);
        match by {
            Offset::Infinite => BigRational::from(BigInt::from(sign) << 300),
            Offset::Number(by) => {
                let ticks = match tick {
                    Some(tick) => by * BigInt::from(types::NANOS_PER_DAY / tick),
                    None => by / types::unit(key_type),
                };
                ticks * BigInt::from(sign) + key.as_int()
            }
            Offset::Span(span) => {
                let tick = tick.expect("a temporal key");
                let zone = match key_type {
                    DataType::Timestamp(_, Some(zone)) => Some(zone.parse().expect("a zone")),
                    _ => None,
                };
                let instant = key.as_int().to_i128().expect("at most 64 bits") * tick;
                let span = if self.options.hours_carry_to_days { span.carried() } else { span };
                let nanos = span.apply(sign, instant, zone, self.options.calendar_days);
                BigRational::new(nanos.into(), tick.into())
            }
        }
    }
}

/// The first place that is wanted, or the end.
///
/// The definition is a scan. Long partitions need a binary search, which is right only if no
/// unwanted place follows a wanted one, so each short partition checks the search against the scan.
pub(super) fn first_place(mut places: Range<usize>, is_wanted: impl Fn(usize) -> bool) -> usize {
    let mut unknown = places.clone();
    while !unknown.is_empty() {
        let middle = unknown.start.midpoint(unknown.end);
        if is_wanted(middle) {
            unknown.end = middle;
        } else {
            unknown.start = middle + 1;
        }
    }
    if places.len() <= LONGEST_SCAN {
        let end = places.end;
        let scanned = places.find(|&at| is_wanted(at)).unwrap_or(end);
        assert_eq!(unknown.start, scanned, "the oracle's search against its scan");
    }
    unknown.start
}
