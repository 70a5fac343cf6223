//! Finds which of a key's rows have results that no later row can change.

use std::ops::Range;

use crate::eval::Evaluation;
use crate::frames::{Frames, OpenFrames, Time};
use crate::functions::keyed::{can_close_by_time, looks_ahead};
use crate::spec::{CheckedWindow, Options};

/// What is known of the rows that one key may still get.
#[derive(Clone, Copy)]
pub enum LaterRows {
    /// None is earlier than the key's `last` row, or than the `watermark`.
    NoEarlier {
        last: Time,
        watermark: Time,
    },
    None,
}

/// How the windows of one buffer wait.
#[derive(Clone, Copy)]
pub struct Readiness {
    pub looks_ahead: bool,
    closes_by_time: bool,
    /// Whether the kernel waits for rows that aren't in the frame, as `lead` does.
    reads_past_frame: bool,
}

pub struct Ready {
    /// The rows before this one are final.
    pub end: usize,
    /// The watermark at which the next is.
    pub due: Time,
}

impl Readiness {
    pub fn of(windows: &[CheckedWindow], options: &Options) -> Self {
        Self {
            looks_ahead: windows.iter().any(|window| looks_ahead(window, options)),
            closes_by_time: windows.iter().all(can_close_by_time),
            reads_past_frame: windows
                .iter()
                .any(|it| !it.call.uses_frame() && !it.call.uses_peers()),
        }
    }

    /// `pending` are the rows without results, which are the last of their partition.
    pub fn ready(
        self,
        calls: &[Evaluation],
        frames: Frames,
        open: OpenFrames,
        pending: Range<usize>,
        later: LaterRows,
    ) -> Ready {
        let (LaterRows::NoEarlier { last, watermark }, true) = (later, self.looks_ahead) else {
            return Ready { end: pending.end, due: Time::NEVER };
        };
        if self.reads_past_frame {
            let ends = calls.iter().map(|call| call.first_incomplete(frames, pending.clone()));
            return Ready { end: ends.fold(pending.end, usize::min), due: Time::NEVER };
        }
        let due_of = |row: usize| match row < pending.end && self.closes_by_time {
            true => open.closing_time(row, last),
            false => Time::NEVER,
        };
        let mut end = pending.start;
        loop {
            let incomplete = open.first_incomplete(end..pending.end);
            let undecided =
                calls.iter().map(|it| it.first_undecided(frames, incomplete..pending.end));
            let undecided = undecided.fold(pending.end, usize::min);
            end = undecided;
            while due_of(end) <= watermark {
                end += 1;
            }
            if end == undecided {
                return Ready { end, due: due_of(end) };
            }
        }
    }
}
