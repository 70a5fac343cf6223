//! Streams pre-grouped input: holds one group, and sorts it by the keys that are left.

use std::sync::Arc;

use arrow_array::{ArrayRef, NullArray, RecordBatch, UInt32Array};
use arrow_schema::DataType;

use super::queue::Queue;
use super::{Plan, batch};
use crate::columns::decode::decode;
use crate::columns::take::concat;
use crate::frames::{Boundaries, BoundaryFinder};
use crate::spec::{
    CheckedWindow, Column, Error, Keys, Operand, OrderKey, Result, SortKey, Source, check_row_limit,
};

pub struct Grouped {
    /// The plan's windows. In place of the keys that the input is already arranged by, they have
    /// two more columns: the number of each row's group, and of its run of equal sorted keys.
    windows: Vec<CheckedWindow>,
    finder: BoundaryFinder,
    /// The rows of the last group. The queue holds the same arrays, and counts their bytes.
    held: Vec<RecordBatch>,
    starts: Boundaries,
}

impl Grouped {
    pub fn new(plan: &Plan, grouped_by: &[Column], sorted_by: &[SortKey]) -> Result<Self> {
        let arranged = Keys {
            partition: grouped_by
                .iter()
                .map(|column| column.resolve(&plan.schema))
                .collect::<Result<_>>()?,
            order: sorted_by
                .iter()
                .map(|key| OrderKey::new(key, &plan.schema, &plan.options))
                .collect::<Result<_>>()?,
        };
        let windows = plan.windows.iter().map(|window| {
            let keys = remaining_keys(&window.keys, &arranged, plan.schema.fields().len());
            Ok(CheckedWindow {
                keys: keys.map_err(|error| error.in_window(&window.name))?,
                ..window.clone()
            })
        });
        let finder = BoundaryFinder::new(&arranged, !sorted_by.is_empty());
        Ok(Self {
            windows: windows.collect::<Result<_>>()?,
            finder,
            held: Vec::new(),
            starts: Boundaries::default(),
        })
    }

    pub fn push(&mut self, plan: &Plan, batch: &RecordBatch, queue: &mut Queue) -> Result<()> {
        let (before, rows) = (self.starts.len(), batch.num_rows());
        check_row_limit(before + rows)?;
        self.starts.append(&self.finder.next(batch.columns(), rows, &plan.options)?);
        let last_group = self.starts.partitions.last_one(before + rows - 1);
        if last_group == 0 {
            self.held.push(batch.clone());
            return Ok(());
        }
        let complete = last_group - before;
        self.held.extend((complete > 0).then(|| batch.slice(0, complete)));
        self.finish(plan, queue)?;
        self.held.push(batch.slice(complete, rows - complete));
        self.starts.keep(std::slice::from_ref(&(last_group..before + rows)));
        Ok(())
    }

    /// Evaluates the held rows, which are whole groups.
    pub fn finish(&mut self, plan: &Plan, queue: &mut Queue) -> Result<()> {
        let held = std::mem::take(&mut self.held);
        let (rows, width) =
            (held.iter().map(RecordBatch::num_rows).sum(), plan.schema.fields().len());
        let unread: ArrayRef = Arc::new(NullArray::new(0));
        let mut columns = vec![unread; width + 2];
        for window in &self.windows {
            for (operand, index) in
                window.operands().filter_map(|operand| Some((operand, operand.index()?)))
            {
                if columns[index].len() == rows {
                    continue;
                }
                let column = match (index.checked_sub(width), &held[..]) {
                    (Some(extra), _) => {
                        let mut numbers = Vec::new();
                        [&self.starts.partitions, &self.starts.peers][extra]
                            .ranks(1..rows + 1, &mut numbers);
                        Ok(Arc::new(UInt32Array::from(numbers)) as ArrayRef)
                    }
                    (None, [only]) => Ok(only.column(index).clone()),
                    (None, _) => held
                        .iter()
                        .map(|batch| decode(batch.column(index)))
                        .collect::<Result<Vec<_>>>()
                        .and_then(|parts| concat(&parts)),
                };
                columns[index] =
                    column.map_err(|error| operand.blame(error).in_window(&window.name))?;
            }
        }
        let results = batch::evaluate(&self.windows, &columns, rows, &plan.options)?;
        results
            .into_iter()
            .enumerate()
            .for_each(|(index, result)| queue.push_result(index, result));
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.starts.bytes()
    }
}

/// A window's keys, with a column of numbers in place of those that the input is arranged by.
fn remaining_keys(keys: &Keys, arranged: &Keys, width: usize) -> Result<Keys> {
    if let Some(stray) = arranged.partition.iter().find(|key| !keys.partition.contains(key)) {
        return Err(stray.blame(Error::invalid_window(
            "the input is grouped by this column, but it is no partition key",
        )));
    }
    let numbers = |index| Operand {
        source: Source::Column { index, name: String::new() },
        data_type: DataType::UInt32,
    };
    let group = (!arranged.partition.is_empty()).then(|| numbers(width));
    let others = keys.partition.iter().filter(|key| !arranged.partition.contains(key));
    let order = match keys.order.strip_prefix(&arranged.order[..]) {
        Some(rest) if !arranged.order.is_empty() => {
            let run =
                OrderKey { operand: numbers(width + 1), descending: false, nulls_first: false };
            [&[run], rest].concat()
        }
        _ => keys.order.clone(),
    };
    Ok(Keys { partition: group.into_iter().chain(others.cloned()).collect(), order })
}
