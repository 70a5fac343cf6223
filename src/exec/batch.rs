//! Evaluates windows over one batch whose rows are in any order.

use std::cell::OnceCell;

use arrow_array::ArrayRef;
use arrow_schema::SortOptions;

use crate::columns::decode::{Read, read};
use crate::columns::sortable::Sortable;
use crate::frames::{Boundaries, Bounds, Frames};
use crate::functions::Evaluation;
use crate::order::{Key, Permutation, sort};
use crate::spec::{CheckedCall, CheckedWindow, Keys, Operand, Options, Result};

/// The positions of the windows, grouped by what they have in common.
pub fn group_by<K: PartialEq>(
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

pub fn evaluate(
    windows: &[CheckedWindow],
    columns: &[ArrayRef],
    rows: usize,
    options: &Options,
) -> Result<Vec<ArrayRef>> {
    let mut results: Vec<_> = windows
        .iter()
        .map(|window| arrow_array::new_empty_array(&window.call.result_type))
        .collect();
    for same_keys in group_by((0..windows.len()).filter(|_| rows > 0), |index| &windows[index].keys)
    {
        let (first, with_peers) =
            (&windows[same_keys[0]], same_keys.iter().any(|&index| windows[index].uses_peers()));
        let keys = sort_keys(&first.keys, columns, options)
            .map_err(|error| error.in_window(&first.name))?;
        let (permutation, starts) = sort(&keys, rows, with_peers, options.pace());
        let (boundaries, read) =
            (Boundaries::from(starts), reader(columns, rows, permutation.as_ref()));

        for same_frame in group_by(same_keys, |index| &windows[index].frame) {
            let first = &windows[same_frame[0]];
            let bounds = Bounds::over(&first.frame, &read, options)
                .map_err(|error| error.in_window(&first.name))?;
            let frames = Frames::new(&boundaries, &bounds);
            let shared = (same_frame.len() > 1 && bounds.searches_keys())
                .then(|| frames.list(0..rows, options.pace()));
            for index in same_frame {
                let sorted = evaluate_call(
                    &windows[index].call,
                    frames.reading(shared.as_ref()),
                    &read,
                    (rows, rows),
                    options,
                );
                let result = permutation
                    .iter()
                    .fold(sorted, |sorted, permutation| permutation.to_input(&sorted?));
                results[index] = result.map_err(|error| error.in_window(&windows[index].name))?;
            }
        }
    }
    Ok(results)
}

/// One call over a number of rows, with a number of frames.
pub fn evaluate_call(
    call: &CheckedCall,
    frames: Frames,
    read: &Read,
    (rows, count): (usize, usize),
    options: &Options,
) -> Result<ArrayRef> {
    let mut evaluation = Evaluation::new(call, options)?;
    evaluation.append(read, rows)?;
    evaluation.evaluate(frames, 0..count)
}

/// Reads operands in the window's order, and each column only once.
pub fn reader<'a>(
    columns: &'a [ArrayRef],
    rows: usize,
    permutation: Option<&'a Permutation>,
) -> impl Fn(&Operand) -> Result<ArrayRef> + 'a {
    let sorted = vec![OnceCell::new(); columns.len()];
    move |operand| {
        let Some(index) = operand.index() else { return read(operand, columns, rows) };
        let in_order = || {
            permutation.iter().fold(read(operand, columns, rows), |array, it| it.to_sorted(&array?))
        };
        sorted[index].get_or_init(in_order).clone()
    }
}

fn sort_keys(keys: &Keys, columns: &[ArrayRef], options: &Options) -> Result<Vec<Key>> {
    let partition = keys.partition.iter().map(|operand| (operand, None));
    let order = keys
        .order
        .iter()
        .map(|key| (&key.operand, Some(SortOptions::new(key.descending, key.nulls_first))));
    partition
        .chain(order)
        .map(|(operand, order)| Ok(Key { column: Sortable::of(operand, columns, options)?, order }))
        .collect()
}
