//! The rows of a frame, found by looking at every row of the partition.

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

/// Says whether a place is before a bound's target, at it or past it.
type Target<'a> = Box<dyn Fn(usize) -> Ordering + 'a>;

impl Oracle<'_> {
    /// The places of a frame, before EXCLUDE. The end of an empty one may be before its start.
    pub fn frame_places(&self, place: usize) -> Outcome<Range<usize>> {
        let (frame, partition) = (self.query.frame_or_default(), self.partition(place));
        let first = |target: Target, wanted: fn(Ordering) -> bool| {
            partition.clone().find(|&at| wanted(target(at))).unwrap_or(partition.end)
        };
        let (start, end) = (self.target(&frame.start, place)?, self.target(&frame.end, place)?);
        Ok(first(start, Ordering::is_ge)..first(end, Ordering::is_gt))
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

    pub(super) fn target(&self, edge: &Edge, place: usize) -> Outcome<Target<'_>> {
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
            Unit::Range => self.range_target(sign, offset, place),
        })
    }

    fn range_target(&self, sign: i128, offset: Offset, place: usize) -> Target<'_> {
        let own_peers = move |at: usize| self.groups[at].cmp(&self.groups[place]);
        let is_zero = match &offset {
            Offset::Number(number) => number.is_zero(),
            Offset::Infinite => false,
            Offset::Span(span) => *span == Span::default(),
        };
        if is_zero {
            return Box::new(own_peers);
        }
        let key = self.query.order_by[0];
        let column = &self.table.columns[key.column];
        let own = &column.values[self.rows[place]];
        if own.is_null() || own.is_nan() {
            return Box::new(own_peers);
        }
        let sign = if key.descending { -sign } else { sign };
        let (target, if_equal) = self.moved(own, &column.data_type, sign, offset);
        Box::new(move |at| match &column.values[self.rows[at]] {
            Value::Null => own_peers(at),
            value => {
                let order = value.compare(&target, self.options).then(if_equal);
                if key.descending { order.reverse() } else { order }
            }
        })
    }

    /// A key plus or minus an offset, rounded down to a stored value, and how that stored value
    /// compares with the true one.
    fn moved(&self, key: &Value, key_type: &DataType, sign: i128, by: Offset) -> (Value, Ordering) {
        let tick = types::tick_nanos(key_type);
        let exact = match (key, by) {
            (Value::Float(key), Offset::Number(by)) => {
                return (Value::Float(key + sign as f64 * numbers::nearest(&by)), Ordering::Equal);
            }
            (Value::Float(_), _) => {
                return (Value::Float(sign as f64 * f64::INFINITY), Ordering::Equal);
            }
            (_, Offset::Infinite) => BigRational::from(BigInt::from(sign) << 300),
            (_, Offset::Number(by)) => {
                let ticks = match tick {
                    Some(tick) => by * BigInt::from(types::NANOS_PER_DAY / tick),
                    None => by / types::unit(key_type),
                };
                ticks * BigInt::from(sign) + key.as_int()
            }
            (_, Offset::Span(span)) => {
                let tick = tick.expect("a temporal key");
                let zone = match key_type {
                    DataType::Timestamp(_, Some(zone)) => Some(zone.parse().expect("a zone")),
                    _ => None,
                };
                let instant = key.as_int().to_i128().expect("at most 64 bits") * tick;
                let nanos = span.apply(sign, instant, zone, self.options.calendar_days);
                BigRational::new(nanos.into(), tick.into())
            }
        };
        let if_equal = if exact.is_integer() { Ordering::Equal } else { Ordering::Less };
        (Value::Int(exact.floor().to_integer()), if_equal)
    }
}
