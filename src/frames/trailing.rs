//! Frames that are complete as soon as their row arrives, and whose bounds only move forward.
//!
//! Such a frame is a number of its key's latest rows, and so needs no rows side by side. For ROWS that
//! number is constant. For RANGE it comes from a queue of each key's times.

use std::ops::Range;

use super::bound_kind::BoundKind;
use super::resolver::FrameResolver;
use super::rule::{RowOffset, Rule};
use super::targets::Targets;
use super::time::{Time, Times};
use crate::kernels::keyed::{
    Decoder, Encoder, FieldCodec, KeyStates, Lookback, MAX_RING_ROWS, PREPARED_ROWS, QueueWriter,
    Queues, Shard,
};
use crate::runtime::interrupt::checkpoint;
use crate::runtime::schedule::{Schedule, chunk_ranges};
use crate::spec::{Exclude, MAX_ROWS, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TrailingFrame {
    Rows(Lookback),
    Range(TrailingRange),
}

/// An absent start is unbounded, and an absent end is just past the current row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TrailingRange {
    start: Option<TimeBound>,
    end: Option<TimeBound>,
}

/// The first row whose time is at least the current row's plus `shift`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct TimeBound {
    shift: i64,
    /// That of a null key, whose bound is an edge of its peer group.
    null_shift: i64,
}

impl TimeBound {
    #[inline(always)]
    fn target(self, time: Time) -> Time {
        time.plus(if time.is_null() { self.null_shift } else { self.shift })
    }
}

impl TrailingFrame {
    /// From the partition's start to the current row.
    pub const RUNNING: Self = Self::Rows(Lookback { rows: Lookback::ALL_ROWS, skipped: 0 });

    /// `None` if the resolver's frames are of another kind.
    pub fn of(resolver: &FrameResolver) -> Option<Self> {
        if resolver.exclude != Exclude::NoOthers || resolver.past_start.is_some() {
            return None;
        }
        let rows_back =
            |offset: i64| u32::try_from(1 - offset).ok().filter(|&it| it < MAX_ROWS as u32);
        let by_time = |kind: BoundKind| match *resolver.rule(kind) {
            Rule::Range(Targets::Shifted(shift)) => {
                Some(TimeBound { shift, null_shift: resolver.resolved_as(kind).past() })
            }
            Rule::Rows(_) | Rule::Groups(_) | Rule::Range(_) => None,
        };
        let is_unbounded = resolver.starts_unbounded();
        let end = match (resolver.rule(BoundKind::Start), resolver.rule(BoundKind::End)) {
            (&Rule::Rows(RowOffset::Constant(start)), &Rule::Rows(RowOffset::Constant(end))) => {
                let skipped = rows_back(end)?;
                let rows = if is_unbounded { Lookback::ALL_ROWS } else { rows_back(start)? };
                return Some(Self::Rows(Lookback { rows: rows.max(skipped), skipped }));
            }
            (_, Rule::Rows(end)) if end.is_current(BoundKind::End) => None,
            // A null key's frame would otherwise wait for its peers.
            _ => Some(by_time(BoundKind::End).filter(|end| end.shift <= 0 && end.null_shift == 0)?),
        };
        let start = if is_unbounded { None } else { Some(by_time(BoundKind::Start)?) };
        Some(Self::Range(TrailingRange { start, end }))
    }

    /// Its number of rows, if that is small enough for a ring, and the last is the current row.
    pub fn ring_rows(self) -> Option<usize> {
        match self {
            Self::Rows(Lookback { rows: rows @ 1..=MAX_RING_ROWS, skipped: 0 }) => {
                Some(rows as usize)
            }
            Self::Rows(_) | Self::Range(_) => None,
        }
    }

    /// Whether one total is all that a key needs: the frame is its key's rows so far, with or without
    /// the current one.
    pub fn is_running(self) -> bool {
        matches!(self, Self::Rows(Lookback { rows: Lookback::ALL_ROWS, skipped: 0 | 1 }))
    }
}

/// For each key, the times of the rows from its last frame's start on, or from its end if it starts
/// unbounded. A queue's head is the number of those that lie before the end.
pub struct TimeQueues {
    pub range: TrailingRange,
    queues: Queues<u32, Time>,
}

impl TimeQueues {
    pub fn new(range: TrailingRange) -> Self {
        Self { range, queues: Queues::new(0) }
    }

    /// The frame of each of a batch's rows. A key's times must ascend.
    pub fn frames(
        &mut self,
        keys: &[u32],
        shards: &[Shard],
        times: &Times,
        schedule: Schedule,
    ) -> Vec<Lookback> {
        let range = self.range;
        let mut frames = vec![Lookback::default(); keys.len()];
        let mut rest = &mut frames[..];
        let parts = shards.iter().filter_map(|it| Some((it, rest.split_off_mut(..it.rows.len())?)));
        let parts = parts.zip(self.queues.for_writing(shards)).collect();
        schedule.map(parts, |((shard, frames), mut queues)| {
            for rows in chunk_ranges(shard.rows.clone(), PREPARED_ROWS) {
                checkpoint();
                queues.prepare(&keys[rows.clone()]);
                for row in rows {
                    let frame = range.next_frame(queues.open(keys[row]), times.get(row));
                    frames[row - shard.rows.start] = frame;
                }
            }
        });
        frames
    }
}

impl TrailingRange {
    /// The frame of a key's next row.
    #[inline(always)]
    fn next_frame(self, mut writer: QueueWriter<u32, Time>, time: Time) -> Lookback {
        writer.push(time);
        let len = writer.queue.len();
        let first_from = |from: u32, limit: u32, bound: TimeBound| {
            let target = bound.target(time);
            (from..limit).find(|&index| *writer.queue.get(index) >= target).unwrap_or(limit)
        };
        let end = self.end.map_or(len, |bound| first_from(writer.queue.head, len, bound));
        let leaving = self.start.map_or(end, |bound| first_from(0, end, bound));
        writer.pop(leaving);
        writer.queue.head = end - leaving;
        let rows = if self.start.is_some() { len - leaving } else { Lookback::ALL_ROWS };
        Lookback { rows, skipped: len - end }
    }
}

impl KeyStates for TimeQueues {
    fn commit(&mut self) {
        self.queues.commit();
    }

    fn roll_back(&mut self) {
        self.queues.roll_back();
    }

    fn retain(&mut self, keys: &[u32]) {
        self.queues.retain(keys);
    }

    fn save(&self, keys: &[u32], out: &mut Encoder) -> Result<()> {
        self.queues.save_with(&FieldCodec, &FieldCodec, keys, out)
    }

    fn load(&mut self, keys: Range<usize>, input: &mut Decoder) -> Result<()> {
        self.queues.load_with(&FieldCodec, &FieldCodec, |it| it.head <= it.len(), keys, input)
    }

    fn bytes(&self) -> usize {
        self.queues.bytes()
    }
}
