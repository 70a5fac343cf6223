//! A state for each key, for rows whose keys are interleaved. Keys are dense ids, so the states are
//! columns that are indexed by them.
//!
//! A batch of rows is a transaction. States change where they lie, and an undo log keeps what they
//! held before, so a batch that fails costs no more than one that succeeds, and leaves no trace.

mod column;
mod encoding;
mod queues;
mod rings;
mod totals;
mod two_stacks;

use std::ops::Range;

pub use column::KeyedColumn;
pub(crate) use encoding::persist_fields;
pub use encoding::{Codec, Decoder, Encoder, FieldCodec, Persist, damaged};
pub use queues::{Queue, QueueWriter, Queues, QueuesShard};
pub use rings::{MAX_RING_ROWS, Rings, RingsShard};
pub use totals::{Counted, KeyedBlock, TotalsShard, VALUES_BETWEEN_SETTLING};
pub use two_stacks::{Lookback, Pivot, slide};

use crate::runtime::arch::prefetch;
use crate::spec::Result;

/// So many rows are evaluated at a time, so that their states stay in the first level of the cache.
pub const PREPARED_ROWS: usize = 128;
/// The prefetch distance for states, in rows.
pub const ROWS_AHEAD: usize = 24;
/// States of up to so many bytes stay in cache, and need no prefetching.
pub const MAX_CACHED_BYTES: usize = 256 << 10;
/// Copying all states takes less time than logging one for each of half as many rows.
const MAX_COPIED_STATES_PER_ROW: usize = 2;

/// Anything that keeps state by key id.
pub trait KeyStates {
    /// Keeps the changes since the last commit.
    fn commit(&mut self);

    /// Undoes the changes since the last commit.
    fn roll_back(&mut self);

    /// Drops all keys but these, which ascend, and numbers them from 0. Nothing may be uncommitted.
    fn retain(&mut self, keys: &[u32]);

    fn save(&self, keys: &[u32], out: &mut Encoder) -> Result<()>;

    /// Reads what [`Self::save`] wrote, as the states of these new keys.
    fn load(&mut self, keys: Range<usize>, input: &mut Decoder) -> Result<()>;

    /// An estimate of its memory. It follows from the states alone, so a rollback restores it.
    fn bytes(&self) -> usize;
}

/// Some consecutive rows, and the range that their keys' ids lie in. Each shard has states of its own, and
/// so can run on its own thread.
#[derive(Clone, Debug)]
pub struct Shard {
    pub keys: Range<usize>,
    pub rows: Range<usize>,
}

/// Prefetches both ends of an item, which may lie in two cache lines.
#[inline(always)]
fn prefetch_whole<T>(items: &[T], index: usize) {
    prefetch(items.as_ptr(), index);
    if const { size_of::<T>() > 16 } {
        prefetch(items.as_ptr().cast::<u8>(), ((index + 1) * size_of::<T>()) - 1);
    }
}

/// Keeps the items at these ascending positions, as far as they exist.
fn retain_at<T>(items: &mut Vec<T>, positions: &[u32]) {
    let mut wanted = positions.iter().peekable();
    let mut next = 0..;
    items.retain(|_| {
        let position = next.next();
        wanted.next_if(|&&it| Some(it) == position).is_some()
    });
    items.shrink_to(2 * items.len());
}
