//! A frame that runs to its partition's end runs from the start if the rows are read backwards. It then
//! needs one state in place of all rows.
//!
//! ```text
//! sum(x) OVER (ORDER BY t      ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)
//! sum(x) OVER (ORDER BY t DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
//! ```

use super::{Shortcut, shortcut};
use crate::spec::catalog::Family;
use crate::spec::{CheckedBound, CheckedFrame, CheckedWindow, FrameEnds, Side};

/// The window that gives the same results on rows in exactly the reverse order, if this one's frames end
/// with the partition and its function can be turned round.
pub fn mirrored(window: &CheckedWindow) -> Option<CheckedWindow> {
    let CheckedWindow { call, frame, .. } = window;
    let is_suffix = frame.end == CheckedBound::Unbounded && frame.ends == FrameEnds::CLOSED;
    let end = match &frame.start {
        _ if !is_suffix || !call.order_by.is_empty() => return None,
        CheckedBound::Unbounded => return None,
        CheckedBound::Current => CheckedBound::Current,
        CheckedBound::Offset(Side::Preceding, by) => {
            CheckedBound::Offset(Side::Following, by.clone())
        }
        CheckedBound::Offset(Side::Following, by) => {
            CheckedBound::Offset(Side::Preceding, by.clone())
        }
    };
    let mut mirrored = CheckedWindow { frame: CheckedFrame::PARTITION, ..window.clone() };
    if let Some(Family::Nth(_)) = call.family() {
        mirrored.call.count_from_other_end();
    } else if shortcut(&mirrored) != Some(Shortcut::Fold) {
        return None;
    }
    mirrored.frame = CheckedFrame { start: CheckedBound::Unbounded, end, ..frame.clone() };
    mirrored
        .keys
        .order
        .iter_mut()
        .chain(&mut mirrored.frame.range_key)
        .for_each(|key| key.reverse());
    Some(mirrored)
}
