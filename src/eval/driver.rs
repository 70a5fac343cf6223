//! The evaluation loop that all functions share: over parallel tasks, then cache-sized blocks.

use std::ops::Range;

use arrow_array::{ArrayRef, new_empty_array};

use super::context::EvalContext;
use super::evaluation::Evaluation;
use super::kernel::Layout;
use crate::columns::fit::{Fit, with_context};
use crate::columns::output::{self, Writer, Written, with_nans_if_asked};
use crate::frames::{BlockFrames, Frames};
use crate::runtime::schedule::{Schedule, chunk_ranges};
use crate::spec::Result;

/// The length in blocks of a task that builds an index over its frames' rows, when the frames are
/// narrow.
const SHORT_TASK_BLOCKS: usize = 8;

/// Evaluates calls that share their frames over `rows`, and returns one result per call. A
/// variable-size result may take up to `max_bytes`.
pub fn evaluate(
    calls: &mut [Evaluation],
    frames: Frames,
    rows: Range<usize>,
    max_bytes: usize,
) -> Vec<Result<Fit<ArrayRef>>> {
    let before_any_row = |call: &Evaluation| {
        let checked = call.context(frames).call;
        let fit = call.kernel().fit_rows(rows.len());
        let is_pending = !rows.is_empty() && matches!(fit, Fit::Fits(()));
        let empty = || fit.and_then(|()| Fit::Fits(new_empty_array(&checked.result_type)));
        (!is_pending).then(|| with_context(Ok(empty()), |error| checked.with_column(error)))
    };
    let mut results: Vec<_> = calls.iter().map(before_any_row).collect();
    let mut pending: Vec<usize> =
        (0..calls.len()).filter(|&call| results[call].is_none()).collect();
    while !pending.is_empty() {
        let layouts: Vec<_> =
            pending.iter().map(|&call| calls[call].prepare(frames, &rows)).collect();
        for group in group_by(0..pending.len(), |at| layouts[at]) {
            let members: Vec<_> = group.iter().map(|&at| &calls[pending[at]]).collect();
            let outcomes = run(&members, layouts[group[0]], frames, rows.clone(), max_bytes);
            for (at, outcome) in group.into_iter().zip(outcomes) {
                results[pending[at]] = Some(outcome);
            }
        }
        pending.retain(|&call| calls[call].widen(frames));
    }
    results.into_iter().flatten().collect()
}

/// Runs all calls on one block before the next, so that they share its frames while those are in
/// cache.
fn run(
    calls: &[&Evaluation],
    layout: Layout,
    frames: Frames,
    rows: Range<usize>,
    max_bytes: usize,
) -> Vec<Result<Fit<ArrayRef>>> {
    let schedule = calls[0].context(frames).schedule();
    let listed = match layout {
        Layout::Blocks(_) | Layout::ShortTasks => None,
        Layout::Spans => frames.list_for_spans(rows.clone(), schedule),
    };
    let frames = frames.reading(listed.as_ref());
    let short_task = SHORT_TASK_BLOCKS * schedule.block;
    let (tasks, block_rows) = match layout {
        Layout::Blocks(block_rows) => (frames.even_tasks(rows, schedule), block_rows),
        Layout::ShortTasks => (chunk_ranges(rows, short_task).collect(), schedule.block),
        Layout::Spans => (frames.tasks_for_spans(rows, short_task), schedule.block),
    };
    let kernels: Vec<_> = calls.iter().map(|call| (call.kernel(), call.context(frames))).collect();
    let outputs: Vec<_> = kernels.iter().map(|(kernel, context)| kernel.output(*context)).collect();
    let widths: Vec<_> = outputs.iter().map(|output| output.width).collect();

    let run_task = |task: Range<usize>, writers: &mut [Writer]| {
        for (writer, (_, context)) in writers.iter_mut().zip(&kernels) {
            writer.may_write_nan_for_null = context.call.null_as_nan;
        }
        let start = |call: usize| (call, kernels[call].0.start_task(kernels[call].1, task.clone()));
        let mut running: Vec<_> = (0..kernels.len()).map(start).collect();
        let mut outcomes = vec![Ok(()); kernels.len()];
        let mut block = BlockFrames::new(frames);
        for rows in (Schedule { block: block_rows, ..schedule }).blocks(task.clone()) {
            block.move_to(rows);
            running.retain_mut(|(call, fill)| {
                let (kernel, context) = kernels[*call];
                outcomes[*call] = fill(&mut block, &mut writers[*call]);
                let starts_over = kernel.is_too_narrow(context);
                if starts_over {
                    writers[*call].values.abandon();
                }
                outcomes[*call].is_ok() && !starts_over
            });
        }
        outcomes
    };
    let written = output::build_several(schedule, &widths, &tasks, &run_task);

    let mut results = Vec::new();
    for ((written, output), (kernel, context)) in written.into_iter().zip(outputs).zip(&kernels) {
        let EvalContext { call, .. } = context;
        results.push(match kernel.is_too_narrow(*context) {
            // The kernel's type proved too narrow. The caller widens it and replaces this result.
            true => Ok(Fit::Fits(new_empty_array(&call.result_type))),
            false => {
                let written = written.map(|written| Written { max_bytes, ..written });
                let results = written.and_then(output.finish);
                let with_nans = |results| Fit::Fits(with_nans_if_asked(call, results));
                with_context(results.map(|fit| fit.and_then(with_nans)), |error| {
                    call.with_column(error)
                })
            }
        });
    }
    results
}

/// Groups positions by equal `key`, in order of first appearance. Members keep their order.
fn group_by<K: PartialEq>(
    positions: impl IntoIterator<Item = usize>,
    key: impl Fn(usize) -> K,
) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for position in positions {
        match groups.iter_mut().find(|group| key(group[0]) == key(position)) {
            Some(group) => group.push(position),
            None => groups.push(vec![position]),
        }
    }
    groups
}
