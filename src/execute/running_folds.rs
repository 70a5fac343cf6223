//! Running folds over a whole table whose keys are interleaved, with a state for each key.

use arrow_array::ArrayRef;

use crate::arrange::{RunningStates, Table};
use crate::eval::{Evaluation, KeyedRows};
use crate::frames::TrailingFrame;
use crate::functions::keyed::in_place;
use crate::kernels::keyed::Shard;
use crate::keys::ids::Ids;
use crate::runtime::schedule::{Schedule, chunk_ranges};
use crate::spec::catalog::{Family, Summation};
use crate::spec::{CheckedCall, CheckedWindow, Options, Result};

pub struct RunningFold {
    call: Evaluation,
    frame: TrailingFrame,
    pub states: RunningStates,
}

/// `None` unless all windows are such folds. A frame that slides is as fast on rows that were moved.
pub fn running_folds<'a>(
    windows: impl Iterator<Item = &'a CheckedWindow>,
    options: &Options,
) -> Result<Option<Vec<RunningFold>>> {
    let fold = |window: &CheckedWindow| {
        let found = in_place(window, options).map_err(|error| error.in_window(&window.name))?;
        Ok(found.filter(|it| it.1.is_running()).map(|(call, frame)| {
            let bytes = call.state_bytes().unwrap_or(0);
            let states = RunningStates { bytes, are_exact: is_exact(&window.call) };
            RunningFold { call, frame, states }
        }))
    };
    windows.map(fold).map(Result::transpose).collect::<Option<Result<_>>>().transpose()
}

/// Whether it only counts, copies values or works on integers.
fn is_exact(call: &CheckedCall) -> bool {
    use Family::{Count, Extreme, Nth, Ranking, Shift, Sum};
    matches!(call.family(), Some(Ranking(_) | Count | Shift(_) | Nth(_)))
        || (matches!(call.family(), Some(Sum(Summation::Total) | Extreme(_)))
            && !call.result_type.is_floating())
}

impl RunningFold {
    /// Each key's rows must be in the window's order.
    pub fn evaluate(mut self, table: &Table, ids: &Ids, schedule: Schedule) -> Result<ArrayRef> {
        table.for_each_batch(|read, rows| self.call.append(read, rows))?;
        let rows = table.rows();
        let count = self.states.shards(rows, ids.count, schedule);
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
