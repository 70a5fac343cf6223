//! Which left rows of a join in time order must wait for right rows that are yet to come.

use std::cell::OnceCell;

use crate::eval::Evaluation;
use crate::frames::{FrameResolver, Frames, JoinedRows};
use crate::functions::keyed::looks_ahead;
use crate::spec::catalog::Family;
use crate::spec::{CheckedBound, CheckedWindow, FrameUnit, Options, Side};

/// For the windows over one frame.
pub struct Lookahead<'a> {
    rows: &'a JoinedRows,
    resolver: &'a FrameResolver,
    /// No later right row has a lower key on the axis.
    watermark: Option<i128>,
    options: &'a Options,
    /// For each left row, whether its frame may still grow: by the watermark, and by the rows alone.
    incomplete_frames: [OnceCell<Vec<bool>>; 2],
}

impl<'a> Lookahead<'a> {
    pub fn new(
        rows: &'a JoinedRows,
        resolver: &'a FrameResolver,
        watermark: Option<i128>,
        options: &'a Options,
    ) -> Self {
        Self { rows, resolver, watermark, options, incomplete_frames: Default::default() }
    }

    /// Sets the flag of each left row whose result a right row later than it could still change. The flags
    /// stay empty for as long as no window looks ahead.
    pub fn mark_incomplete(
        &self,
        window: &CheckedWindow,
        call: &Evaluation,
        flags: &mut Vec<bool>,
    ) {
        let CheckedWindow { frame, .. } = window;
        let frames = Frames::of_join(self.rows, self.resolver);
        let all = 0..self.rows.left_len();
        if !window.call.uses_frame() && looks_ahead(window, self.options) {
            flags.resize(all.len(), false);
            for (left, _) in self.rows.partitions(all) {
                flags[call.first_incomplete(frames, left.clone())..left.end].fill(true);
            }
        } else if frame.end == CheckedBound::Unbounded || frame.end.side() == Some(Side::Following)
        {
            // The last value of a time-weighted average holds only if another row follows it.
            let needs_next_row = window.call.family() == Some(Family::TimeWeightedAvg)
                && frame.unit == FrameUnit::Range;
            let incomplete =
                self.incomplete_frames[usize::from(needs_next_row)].get_or_init(|| {
                    let watermark = self.watermark.filter(|_| !needs_next_row);
                    self.rows.incomplete_frames(self.resolver, watermark, self.options.schedule())
                });
            flags.resize(all.len(), false);
            for (left, _) in self.rows.partitions(all) {
                let Some(first) = first_set(&incomplete[left.clone()]) else { continue };
                let undecided =
                    call.first_undecided(frames, left.start + first..left.end)..left.end;
                undecided.for_each(|row| flags[row] |= incomplete[row]);
            }
        }
    }
}

/// Nearly all flags are clear, so they are tested many at a time.
fn first_set(flags: &[bool]) -> Option<usize> {
    const LANES: usize = 64;
    let first = LANES
        * flags.chunks(LANES).position(|chunk| chunk.iter().fold(false, |any, flag| any | flag))?;
    Some(first + flags[first..].iter().position(|&flag| flag)?)
}
