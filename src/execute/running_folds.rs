//! Running folds over a whole table whose keys are interleaved, with a state for each key.

use arrow_array::ArrayRef;

use crate::arrange::{MAX_STATE_BYTES_PER_ROW, Table};
use crate::eval::{Evaluation, KeyedRows};
use crate::frames::TrailingFrame;
use crate::functions::keyed::in_place;
use crate::kernels::keyed::Shard;
use crate::keys::ids::Ids;
use crate::runtime::schedule::{Schedule, chunk_ranges};
use crate::spec::{CheckedWindow, Options, Result};

/// Each shard has a state for every key, and those are joined on one thread.
const MAX_SHARDS: usize = 16;
/// Joining them costs little if a shard has so many rows for each key.
const MIN_ROWS_PER_KEY: usize = 8;

pub struct RunningFold {
    call: Evaluation,
    frame: TrailingFrame,
}

/// `None` unless all windows are such folds. A frame that slides is as fast on rows that were moved.
pub fn running_folds<'a>(
    windows: impl Iterator<Item = &'a CheckedWindow>,
    options: &Options,
) -> Result<Option<Vec<RunningFold>>> {
    let fold = |window: &CheckedWindow| {
        let found = in_place(window, options).map_err(|error| error.in_window(&window.name))?;
        Ok(found.filter(|it| it.1.is_running()).map(|(call, frame)| RunningFold { call, frame }))
    };
    windows.map(fold).map(Result::transpose).collect::<Option<Result<_>>>().transpose()
}

impl RunningFold {
    pub fn state_bytes(&self) -> usize {
        self.call.state_bytes().unwrap_or(0)
    }

    /// Each key's rows must be in the window's order.
    pub fn evaluate(mut self, table: &Table, ids: &Ids, schedule: Schedule) -> Result<ArrayRef> {
        table.for_each_batch(|read, rows| self.call.append(read, rows))?;
        let rows = table.rows();
        // Float results depend on where the rows are cut, so that doesn't depend on the threads.
        let rows_per_key = MIN_ROWS_PER_KEY.max(self.state_bytes() / MAX_STATE_BYTES_PER_ROW);
        let least_rows = (rows_per_key * ids.count).max(schedule.task_rows());
        let count = (rows / least_rows).clamp(1, MAX_SHARDS);
        let ranges = chunk_ranges(0..rows, rows.div_ceil(count).next_multiple_of(schedule.block));
        let shards = Vec::from_iter(ranges.map(|rows| Shard { keys: 0..ids.count, rows }));
        self.call.fold_in_place(&KeyedRows {
            keys: &ids.of_row,
            shards: &shards,
            shares_keys: true,
            frame: self.frame,
            by_row: &[],
        })
    }
}
