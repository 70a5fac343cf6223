//! Folds each row's frame as the row arrives, in amortized O(1) and without an inverse.
//!
//! A key's queue is two stacks (Tangwongsan, Hirzel and Schneider, "Low-Latency Sliding-Window
//! Aggregation in Worst-Case Constant Time"), and then the rows that no frame has reached yet:
//!
//! ```text
//!   abc  bc  c | d  e | f          the frame a..e is abc + de
//!    suffixes  | back | pending    de is kept in the queue's head
//! ```
//!
//! When a row must leave and no suffix is left, the back is turned into suffixes.

use std::ops::Range;

use super::{Counted, KeyedBlock, QueueWriter, QueuesShard};
use crate::kernels::fold::Fold;

/// Where a queue's two stacks meet.
#[derive(Clone)]
pub struct Pivot<S> {
    pub back: Counted<S>,
    /// The number of items that are suffixes.
    pub suffixes: u32,
    /// The number of items that are suffixes or in the back.
    pub admitted: u32,
}

/// A frame that has no later row than its own, as numbers of its key's latest rows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Lookback {
    /// The rows from the frame's start to the current row, which counts. It is at least `skipped`.
    pub rows: u32,
    /// The latest of those that lie past the frame's end.
    pub skipped: u32,
}

impl Lookback {
    /// The `rows` of a frame that starts unbounded.
    pub const ALL_ROWS: u32 = u32::MAX;
}

/// For frames whose bounds only move forward along their key's rows. There is one for each row.
#[inline(never)]
pub fn slide<F: Fold>(
    fold: &F,
    queues: &mut QueuesShard<Pivot<F::State>, Counted<F::State>>,
    frames: &[Lookback],
    block: KeyedBlock<F>,
) {
    let KeyedBlock { keys, values, flags, states, counts } = block;
    queues.prepare(&keys[..values.len()]);
    let rows = values.iter().zip(flags).zip(keys.iter().zip(frames));
    for (((value, &flag), (&key, frame)), (state, count)) in rows.zip(states.iter_mut().zip(counts))
    {
        let mut writer = queues.open(key);
        writer.push(Counted { state: fold.lift(value), count: flag.into() });
        let queue = &mut *writer.queue;
        let len = queue.len();
        let has_own_row = u32::from(frame.skipped == 0);
        let earlier_end = len.saturating_sub(frame.skipped + has_own_row);
        while queue.head.admitted < earlier_end {
            let pending = queue.get(queue.head.admitted);
            let mut back = queue.head.back.then(fold, pending);
            back.settle(fold, pending.count);
            queue.head.back = back;
            queue.head.admitted += 1;
        }
        if frame.skipped == 0 {
            queue.head.back.append(fold, value, flag);
        }

        let admitted = queue.head.admitted + has_own_row;
        let is_unbounded = frame.rows == Lookback::ALL_ROWS;
        let leaving = if is_unbounded { admitted } else { len.saturating_sub(frame.rows) };
        let leaving = leaving.min(admitted);
        if leaving > queue.head.suffixes && !is_unbounded {
            flip(fold, &mut writer, leaving..admitted);
        }
        writer.pop(leaving);

        let queue = writer.queue;
        queue.head.suffixes = queue.head.suffixes.saturating_sub(leaving);
        queue.head.admitted = admitted - leaving;
        let total = match queue.head.suffixes {
            0 => queue.head.back.clone(),
            _ => queue.get(0).then(fold, &queue.head.back),
        };
        *state = total.state;
        *count = total.count;
    }
}

/// Turns the items of the back that stay into suffixes.
#[inline(always)]
fn flip<F: Fold>(
    fold: &F,
    writer: &mut QueueWriter<Pivot<F::State>, Counted<F::State>>,
    staying: Range<u32>,
) {
    writer.queue.head.back = Counted::empty(fold);
    writer.queue.head.suffixes = staying.end;
    let mut suffix = Counted::empty(fold);
    writer.change_backwards(staying, |item| {
        suffix = item.then(fold, &suffix);
        suffix.settle(fold, item.count);
        item.clone_from(&suffix);
    });
}
