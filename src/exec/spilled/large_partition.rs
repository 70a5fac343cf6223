//! Evaluates partitions that may be too large for memory: sorts them on disk, and streams them.
//!
//! No row waits in memory for its result. The rows and each window's results go to runs of their
//! own, which are replayed side by side. So a window over whole partitions needs only its total, and
//! those of [`NeedsPartitionSize`] only a rank and a count.

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::Schema;

use crate::columns::decode::read;
use crate::columns::source::{Indirect, ResultColumn};
use crate::exec::account::Account;
use crate::exec::sorted::Sorted;
use crate::functions::{NeedsPartitionSize, Shortcut, shortcut};
use crate::spec::{
    Call, CheckedCall, CheckedFrame, CheckedWindow, Function, Operand, OrderKey, RankType, Result,
    Source,
};
use crate::spill::{Batches, External, Pieces, Run, RunWriter, batch_of, zip};

/// The first `carried` columns of each row and then its results, in the windows' order. The windows
/// have the same keys, and either all or none of them are `cume_dist`.
pub fn evaluate(
    windows: &[CheckedWindow],
    rows: Batches,
    carried: usize,
    external: &External,
    account: &mut Account,
) -> Result<Batches> {
    let mut keys = windows[0].keys.clone();
    if NeedsPartitionSize::of(&windows[0].call) == Some(NeedsPartitionSize::CumeDist) {
        for key in &mut keys.order {
            key.descending = !key.descending;
            key.nulls_first = !key.nulls_first;
        }
    }
    let ascending = |operand: &Operand| OrderKey {
        operand: operand.clone(),
        descending: false,
        nulls_first: false,
    };
    let sort_keys: Vec<_> =
        keys.partition.iter().map(ascending).chain(keys.order.iter().cloned()).collect();
    let half = external.with_memory(external.memory / 2);
    let sorted = match &sort_keys[..] {
        [] => rows,
        keys => half.merge(external.sorted_runs(rows, keys, &half)?, keys)?,
    };

    let mut streamed = Vec::new();
    let mut arguments = Vec::new();
    for window in windows {
        let window = CheckedWindow { keys: keys.clone(), ..window.clone() };
        match NeedsPartitionSize::of(&window.call) {
            Some(needs_size) => {
                arguments.extend(window.call.args.iter().filter_map(Operand::index));
                streamed.push(plain(
                    needs_size.rank(),
                    CheckedFrame::CURRENT_ROW,
                    &window,
                    external,
                )?);
                streamed.push(plain(Function::Count, CheckedFrame::PARTITION, &window, external)?);
            }
            None => streamed.push(window),
        }
    }
    let kept: Vec<usize> = (0..carried).chain(arguments).collect();
    let runs = stream(&streamed, half.in_small_batches(sorted), &kept, external, account)?;

    let windows = windows.to_vec();
    let options = external.options.clone();
    let finish = move |batch: RecordBatch| {
        let rows = batch.num_rows();
        let mut columns = batch.columns()[..carried].to_vec();
        let mut arguments = carried..kept.len();
        let mut results = batch.columns()[kept.len()..].iter();
        let mut next_result = || results.next().expect("each window has its runs");
        for CheckedWindow { call, name, .. } in &windows {
            let Some(needs_size) = NeedsPartitionSize::of(call) else {
                columns.push(next_result().clone());
                continue;
            };
            let argument = call.args.first().map(|arg| {
                match (&arg.source, arg.index().and_then(|_| arguments.next())) {
                    (Source::Column { .. }, Some(position)) => Ok(batch.column(position).clone()),
                    _ => read(arg, &[], rows),
                }
            });
            let finished = needs_size.finish(
                call,
                next_result(),
                next_result(),
                argument.transpose()?,
                &options,
            );
            columns.push(finished.map_err(|error| call.with_column(error).in_window(name))?);
        }
        batch_of(columns, rows)
    };
    let replayed = zip(runs.iter().map(|run| run.batches(external.schedule())).collect());
    Ok(Box::new(replayed.map(move |batch| finish(batch?))))
}

/// A call without arguments and with an Int64 result, in a window's place.
fn plain(
    function: Function,
    frame: CheckedFrame,
    window: &CheckedWindow,
    external: &External,
) -> Result<CheckedWindow> {
    let mut options = external.options.clone();
    options.rank_type = RankType::Int64;
    let call = CheckedCall::new(&Call::new(function), &Schema::empty(), &options)?;
    Ok(CheckedWindow { call, frame, ..window.clone() })
}

/// Streams sorted rows. Gives a run of their `kept` columns, and then one for each window.
fn stream(
    windows: &[CheckedWindow],
    mut rows: Batches,
    kept: &[usize],
    external: &External,
    account: &mut Account,
) -> Result<Vec<Run>> {
    let mut sorted = Sorted::new(windows, &external.options)?;
    // All of these runs are read at once.
    let mut writer =
        external.with_memory(external.memory / (1 + windows.len())).sequential_writer()?;
    let piece_bytes = external.memory / 32 / windows.len();
    let is_total = |window: usize| {
        matches!(shortcut(&windows[window]), Some(Shortcut::Fold | Shortcut::OrderedFold))
    };
    // For each buffer, the rows that were skipped and so have the same result as its next row.
    let mut skipped = vec![0; sorted.buffers.len()];
    let mut is_end = false;
    while !is_end || sorted.pending_rows > 0 {
        if !is_end && sorted.pending_rows == 0 {
            match rows.next().transpose()? {
                Some(batch) => {
                    let columns = kept.iter().map(|&index| batch.column(index).clone()).collect();
                    writer.write(0, batch_of(columns, batch.num_rows())?)?;
                    sorted.push(batch);
                }
                None => is_end = true,
            }
        }
        check_memory(&sorted, windows, external, account)?;
        sorted.advance(usize::MAX, usize::MAX, is_end)?;
        for (buffer, skipped) in skipped.iter_mut().enumerate() {
            while sorted.buffers[buffer].has_backlog() {
                for (window, result) in sorted.evaluate(buffer, piece_bytes)? {
                    write_repeated(
                        &result,
                        std::mem::take(skipped),
                        1 + window,
                        &mut writer,
                        external,
                    )?;
                    writer.write(1 + window, batch_of(vec![result.clone()], result.len())?)?;
                }
            }
            if matches!(sorted.buffers[buffer].windows[..], [only] if is_total(only)) {
                *skipped += sorted.buffers[buffer].skip_open_partition();
            }
        }
        if !is_end {
            sorted.evict()?;
        }
    }
    writer.finish(1 + windows.len())
}

/// Writes the first of `values` so many times.
fn write_repeated(
    values: &ArrayRef,
    mut times: usize,
    run: usize,
    writer: &mut RunWriter,
    external: &External,
) -> Result<()> {
    let max_bytes = external.memory / 32;
    while times > 0 {
        let rows = times.min(max_bytes / 16).max(1);
        let column =
            ResultColumn::Indirect(Indirect::of_array(values.slice(0, 1), vec![0; rows].into()));
        let pieces = Pieces::new(
            vec![column],
            external.schedule().tasks(0..rows),
            max_bytes,
            external.schedule(),
        );
        pieces.into_batches().try_for_each(|batch| writer.write(run, batch?))?;
        times -= rows;
    }
    Ok(())
}

/// The windows have the half of the memory that the merge leaves, and whatever more the pool gives.
fn check_memory(
    sorted: &Sorted,
    windows: &[CheckedWindow],
    external: &External,
    account: &mut Account,
) -> Result<()> {
    let held: Vec<_> = sorted.bytes_by_window(&|_| false).collect();
    let needed =
        held.iter().map(|(_, bytes)| bytes).sum::<usize>() + sorted.work_bytes(sorted.pending_rows);
    let total = external.memory / 2 + needed;
    if total <= external.memory || account.reserve(total + account.scratch_bytes(usize::MAX)) {
        return Ok(());
    }
    let error = account
        .exceeded(total, "the rows that one frame or one peer group holds must fit in memory");
    let (window, _) = held.into_iter().max_by_key(|&(_, bytes)| bytes).unwrap_or_default();
    Err(error.in_window(&windows[window].name))
}
