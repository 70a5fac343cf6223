//! Evaluates a join whose tables are both in memory.

use std::collections::VecDeque;
use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatch, new_empty_array};

use super::arrange::ArrangedJoin;
use super::definition::{Join, JoinStage};
use super::key_ids::RightRows;
use super::slices::{row_count, slices};
use super::sorted::SortedJoin;
use crate::columns::batches::{self, Batches};
use crate::columns::fit::{Fit, fits, with_context};
use crate::columns::result_batches::ResultBatches;
use crate::columns::source::ResultColumn;
use crate::execute::RewrittenWindow;
use crate::frames::Frames;
use crate::runtime::schedule::chunk_ranges;
use crate::spec::Result;
use crate::{eval, functions};

/// For each left batch, one column for each window.
pub fn evaluate(
    join: &Join,
    left: &[RecordBatch],
    right: &[RecordBatch],
) -> Result<Vec<Vec<ArrayRef>>> {
    let windows = &join.level.stages.windows;
    if row_count(left) == 0 {
        let empty = Vec::from_iter(windows.iter().map(|it| new_empty_array(&it.call.result_type)));
        return Ok(vec![empty; left.len()]);
    }
    let results = evaluate_columns(join, left, right, usize::MAX)?.or_refuse()?;
    let schedule = join.options().schedule().for_rows(row_count(left));
    let by_batch = schedule.map(batch_ranges(left), |rows| {
        let column = |(position, result): (usize, &ResultColumn)| {
            let column = result.rows(rows.clone(), usize::MAX).and_then(Fit::or_refuse);
            column.map_err(|error| {
                windows[position].call.with_column(error).in_window(&windows[position].name)
            })
        };
        results.iter().enumerate().map(column).collect()
    });
    by_batch.into_iter().collect()
}

/// The same results, as batches that are made when they are asked for. Results of a varying size that
/// would take more than `max_bytes` are made for some of the left rows at a time.
pub fn evaluate_in_batches(
    join: &Join,
    left: Vec<RecordBatch>,
    right: Vec<RecordBatch>,
    max_bytes: usize,
) -> Batches {
    let join = join.clone();
    let mut pending =
        VecDeque::from_iter(Some(0..row_count(&left)).filter(|rows| !rows.is_empty()));
    let mut next_results = move || -> Result<Option<Batches>> {
        while let Some(rows) = pending.pop_front() {
            let left = slices(&left, rows.clone());
            match evaluate_columns(&join, &left, &right, bytes_for(&join, rows.len(), max_bytes))? {
                Fit::Fits(columns) => {
                    return Ok(Some(in_batches(&join, columns, &left, max_bytes)));
                }
                Fit::TooLarge(excess) if rows.len() == 1 => return Err(excess.refusal),
                Fit::TooLarge(excess) => {
                    let shorter = Vec::from_iter(chunk_ranges(
                        rows.clone(),
                        excess.rows_that_fit(rows.len()),
                    ));
                    shorter.into_iter().rev().for_each(|rows| pending.push_front(rows));
                }
            }
        }
        Ok(None)
    };
    batches::flatten(std::iter::from_fn(move || next_results().transpose()))
}

/// What each column of results may take. One row's result is no larger than its frame, which is in memory.
pub fn bytes_for(join: &Join, left_rows: usize, max_bytes: usize) -> usize {
    let windows = join.level.stages.windows.iter();
    let varying = windows.filter(|it| it.call.result_type.primitive_width().is_none()).count();
    if left_rows == 1 { usize::MAX } else { max_bytes / varying.max(1) }
}

fn in_batches(
    join: &Join,
    columns: Vec<ResultColumn>,
    left: &[RecordBatch],
    max_bytes: usize,
) -> Batches {
    let results =
        ResultBatches::new(columns, batch_ranges(left), max_bytes, join.options().schedule());
    let stages = join.level.stages.clone();
    let positions = join.positions();
    Box::new(results.with_column_names(Box::new(move |column, error| {
        let position = positions[column];
        stages.with_window_name(position, stages.windows[position].call.with_column(error))
    })))
}

fn batch_ranges(batches: &[RecordBatch]) -> Vec<Range<usize>> {
    let mut end = 0;
    let rows_of = |batch: &RecordBatch| {
        end += batch.num_rows();
        end - batch.num_rows()..end
    };
    batches.iter().map(rows_of).collect()
}

/// There must be a left row.
fn evaluate_columns(
    join: &Join,
    left: &[RecordBatch],
    right: &[RecordBatch],
    max_bytes: usize,
) -> Result<Fit<Vec<ResultColumn>>> {
    let mut results = Vec::new();
    for stage in &join.stages {
        let outcome = evaluate_stage(join, stage, left, right, max_bytes);
        let columns = fits!(with_context(outcome, |error| join.with_window_name(stage, error))?);
        results.extend(stage.windows().zip(columns));
    }
    results.sort_by_key(|(position, _)| *position);
    Ok(Fit::Fits(results.into_iter().map(|(_, column)| column).collect()))
}

fn evaluate_stage(
    join: &Join,
    stage: &JoinStage,
    left: &[RecordBatch],
    right: &[RecordBatch],
    max_bytes: usize,
) -> Result<Fit<Vec<ResultColumn>>> {
    let options = join.options();
    let mut arranged = ArrangedJoin::new(join, stage, left, right, RightRows::Matched)?;
    let rewritten = |position| RewrittenWindow::new(position, join.window(position).clone());
    let mut windows = Vec::from_iter(stage.windows().map(rewritten));
    windows.iter_mut().try_for_each(|it| it.defer_values(&mut arranged.right.table, options))?;

    let mut sorted = SortedJoin::new(&arranged, stage, options)?;
    let rows = sorted.rows.left_len();
    let mut columns = Vec::new();
    for frame in &stage.frames {
        let windows = &windows[columns.len()..][..frame.windows.len()];
        let mut calls = Vec::new();
        for window in windows {
            let mut call =
                functions::unfused(&window.window, options).map_err(|it| window.with_name(it))?;
            sorted.load(&window.window, &mut call)?;
            calls.push(call);
        }
        let resolver =
            sorted.resolver(&frame.frame).map_err(|error| windows[0].with_name(error))?;
        let frames = Frames::of_join(&sorted.rows, &resolver);
        for (window, outcome) in
            windows.iter().zip(eval::evaluate(&mut calls, frames, 0..rows, max_bytes))
        {
            let results = fits!(with_context(outcome, |error| window.with_name(error))?);
            columns.push(
                window.materialized(arranged.left.arranged.permutation.to_input(results), rows)?,
            );
        }
    }
    Ok(Fit::Fits(columns))
}
