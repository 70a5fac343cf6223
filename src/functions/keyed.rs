//! What a window needs of earlier and of later rows, for an operator that keeps a state for each key.

use super::family_kernel;
use super::navigation::picked;
use super::whole_partition::{NeedsPartitionSize, count_as_fold, is_holistic};
use crate::columns::number::is_narrow;
use crate::eval::{Evaluation, Inputs};
use crate::frames::{FrameResolver, TrailingFrame};
use crate::kernels::keyed::Lookback;
use crate::spec::catalog::{Direction, Family, Ranking, RunCount};
use crate::spec::{
    self, CheckedBound, CheckedCall, CheckedFrame, CheckedWindow, Distance, Exclude, FrameUnit,
    Function, Operand, Options, RankTies, Result, Side,
};

/// The evaluation that folds a window in place, and the frames that it folds, if there is one.
pub fn in_place(
    window: &CheckedWindow,
    options: &Options,
) -> Result<Option<(Evaluation, TrailingFrame)>> {
    let call = &window.call;
    let frame = match call.family() {
        _ if is_holistic(call) => None,
        Some(Family::Ranking(Ranking::RowNumber) | Family::Run(RunCount::TrueEvents)) => {
            Some(TrailingFrame::RUNNING)
        }
        Some(Family::Shift(_)) => lag_frame(call),
        _ if call.uses_frame() => TrailingFrame::of(&FrameResolver::new(&window.frame, options)?),
        _ => None,
    };
    let Some(frame) = frame else { return Ok(None) };
    if let Some(count) = count_as_fold(call, options) {
        return Ok(Some((count.in_place(frame), frame)));
    }
    let mut inputs = Inputs::new(call);
    // A fold in place has the counts anyway, and applies the minimum count itself.
    let kernel = match wants_last_number(call) {
        Some(wants_last) => picked::kernel(wants_last, call, options, &mut inputs)?,
        None => family_kernel(call, Some(&window.frame), options, &mut inputs)?,
    };
    let evaluation = Evaluation::new(call, options, inputs, kernel);
    Ok(evaluation.state_bytes().map(|_| (evaluation.in_place(frame), frame)))
}

/// The frame whose last value `lag` gives.
fn lag_frame(call: &CheckedCall) -> Option<TrailingFrame> {
    let has_constant_default = call.args.get(2).is_none_or(|default| default.literal().is_some());
    let back = u32::try_from(rows_ahead(call)?.checked_neg()?).ok();
    let back = back.filter(|&back| has_constant_default && back < i32::MAX as u32)?;
    let rows = match back {
        1 => Lookback::ALL_ROWS,
        2.. if !call.ignore_nulls => back + 1,
        _ => return None,
    };
    Some(TrailingFrame::Rows(Lookback { rows, skipped: back }))
}

/// If the call picks its frame's first or last value, and that is a plain number: which of the two.
fn wants_last_number(call: &CheckedCall) -> Option<bool> {
    let wants_last = match call.family()? {
        Family::Shift(_) => true,
        Family::Nth(direction) if call.args.len() == 1 => direction == Direction::Backward,
        _ => return None,
    };
    (is_narrow(&call.result_type) && call.args[0].data_type == call.result_type)
        .then_some(wants_last)
}

/// For a function that reads the row at an offset: how far ahead that lies, if it is constant.
fn rows_ahead(call: &CheckedCall) -> Option<i64> {
    let offset = literal_count(&call.args[1])?;
    Some(match call.family() {
        Some(Family::Shift(Direction::Forward)) => offset,
        _ => offset.saturating_neg(),
    })
}

/// A null counts as 0.
fn literal_count(operand: &Operand) -> Option<i64> {
    Some(spec::counts(operand.literal()?).ok()?.iter().next()?.unwrap_or(0))
}

fn reads_offset_row(call: &CheckedCall) -> bool {
    !call.uses_frame() && matches!(call.family(), Some(Family::Shift(_) | Family::Change(_)))
}

/// Whether it is a rank that counts its row's later peers.
pub fn counts_later_peers(call: &CheckedCall) -> bool {
    call.uses_peers() && call.ties != RankTies::Min
}

/// Whether no row has its result before its partition has ended.
pub fn needs_partition_end(window: &CheckedWindow) -> bool {
    let call = &window.call;
    let is_decided_early = call.family() == Some(Family::Nth(Direction::Forward))
        && !call.from_last
        && call.order_by.is_empty()
        && call.args.get(1).is_none_or(|n| n.literal().is_some())
        && window.frame.exclude == Exclude::NoOthers
        && window.frame.start.offset().is_none_or(|offset| offset.literal().is_some());
    NeedsPartitionSize::of(call).is_some()
        || (counts_later_peers(call) && window.keys.order.is_empty())
        || call.measures_own_key()
        || (call.uses_frame() && window.frame.end == CheckedBound::Unbounded && !is_decided_early)
}

/// Whether a row's result may depend on a later row.
pub fn looks_ahead(window: &CheckedWindow, options: &Options) -> bool {
    let CheckedWindow { call, frame, .. } = window;
    if reads_offset_row(call) {
        let is_lead = call.family() == Some(Family::Shift(Direction::Forward));
        return rows_ahead(call).map_or(is_lead || options.negative_offsets, |ahead| ahead > 0);
    }
    if !call.uses_frame() {
        return call.family() == Some(Family::Fill) || counts_later_peers(call);
    }
    let is_zero = |offset: &Operand| {
        let count = offset.literal().map(|literal| Distance::read(literal, 0)?.count());
        matches!(count, Some(Ok(0)))
    };
    match (&frame.end, frame.unit) {
        (CheckedBound::Unbounded, _) => true,
        (CheckedBound::Offset(Side::Following, offset), FrameUnit::Rows) => !is_zero(offset),
        (CheckedBound::Offset(Side::Following, _), FrameUnit::Range | FrameUnit::Groups) => true,
        (_, FrameUnit::Rows) => false,
        (CheckedBound::Offset(Side::Preceding, offset), FrameUnit::Groups) => {
            offset.literal().is_none() || is_zero(offset)
        }
        // Even a RANGE frame that ends before its row takes in the later peers of a null key.
        (_, FrameUnit::Range | FrameUnit::Groups) => !frame.ends.end_at_row && !frame.ends.open_end,
    }
}

/// Whether a frame's end that no row lies beyond can be known from a watermark. The last value of a
/// time-weighted average holds only if another row follows it.
pub fn can_close_by_time(window: &CheckedWindow) -> bool {
    window.call.family() != Some(Family::TimeWeightedAvg)
        || window.frame.unit != FrameUnit::Range
        || window.frame.end == CheckedBound::Current
}

/// For a window that looks ahead: whether a watermark alone makes every row final in the end.
pub fn waits_only_for_time(window: &CheckedWindow) -> bool {
    let CheckedWindow { call, frame, .. } = window;
    let ends_at_time = match (&frame.end, frame.unit) {
        (CheckedBound::Unbounded, _) | (_, FrameUnit::Rows) => false,
        (CheckedBound::Offset(Side::Following, _), FrameUnit::Groups) => false,
        (_, FrameUnit::Range | FrameUnit::Groups) => can_close_by_time(window),
    };
    if call.uses_frame() { ends_at_time } else { counts_later_peers(call) }
}

/// Whether a key's state may grow with all the rows that it has had.
pub fn keeps_history(window: &CheckedWindow) -> bool {
    let CheckedWindow { call, frame, .. } = window;
    if reads_offset_row(call) {
        return rows_ahead(call).is_none();
    }
    let keeps_rows = is_holistic(call) || call.lists_results() || gives_all_values(call);
    call.uses_frame()
        && (has_column_offset(frame) || (frame.start == CheckedBound::Unbounded && keeps_rows))
}

/// Whether each result has all of its frame's values, as a list or as text.
fn gives_all_values(call: &CheckedCall) -> bool {
    call.function().is_some_and(|it| matches!(it, Function::ArrayAgg | Function::StringAgg))
}

fn has_column_offset(frame: &CheckedFrame) -> bool {
    let mut offsets = [&frame.start, &frame.end].into_iter().filter_map(CheckedBound::offset);
    offsets.any(|offset| offset.index().is_some())
}

/// How far back the rows lie that a later row's result may depend on.
#[derive(Clone, Copy)]
pub enum Reach {
    /// They may be of any age.
    Unlimited,
    /// So far before its own first order key.
    Within(Distance),
}

pub fn reach(window: &CheckedWindow) -> Reach {
    let CheckedWindow { call, frame, .. } = window;
    let own_time = Reach::Within(Distance::ZERO);
    if reads_offset_row(call) {
        let is_forward = rows_ahead(call).is_some_and(|ahead| ahead >= 0);
        return if is_forward { own_time } else { Reach::Unlimited };
    }
    let is_range = frame.unit == FrameUnit::Range;
    match &frame.start {
        _ if !call.uses_frame() => Reach::Unlimited,
        // The value that held at a frame's start may be of any age.
        _ if is_range && call.family() == Some(Family::TimeWeightedAvg) => Reach::Unlimited,
        _ if frame.ends.include_prevailing => Reach::Unlimited,
        CheckedBound::Current | CheckedBound::Offset(Side::Following, _) => own_time,
        CheckedBound::Offset(Side::Preceding, offset) if is_range => {
            let distance = offset.literal().and_then(|literal| Distance::read(literal, 0).ok());
            distance.map_or(Reach::Unlimited, Reach::Within)
        }
        CheckedBound::Offset(Side::Preceding, _) | CheckedBound::Unbounded => Reach::Unlimited,
    }
}

/// Whether its results follow from a key's kept rows alone, to the bit, whichever of them the same
/// evaluation has seen before.
pub fn follows_from_kept_rows(window: &CheckedWindow) -> bool {
    let CheckedWindow { call, frame, .. } = window;
    match call.family() {
        _ if reads_offset_row(call) => true,
        Some(Family::Fill) => true,
        _ if !call.uses_frame() => false,
        // The order in which it adds the distinct values is that of their first appearance.
        Some(Family::Sum(_)) if call.distinct && call.args[0].data_type.is_floating() => false,
        // An index over scattered frames is built anew for each batch in any case.
        _ if has_column_offset(frame) => false,
        _ => frame.start != CheckedBound::Unbounded || is_holistic(call),
    }
}
