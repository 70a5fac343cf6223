//! Checks that a stream's rows come in the order that was promised.
//!
//! The check compares each row with the one before it, and so does the search for partition and
//! peer group starts. So the check gives those starts, and the keys are read only once.

use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SortOptions;

use super::neighbors::{Misplaced, Neighbors};
use super::seen_groups::{NewGroups, SeenGroups};
use super::sortable::{OwnedRow, Sortable, Test};
use super::starts::Starts;
use crate::kernels::bitmap::bits::Bits;
use crate::spec::{Error, ErrorKind, Operand, Options, Result, WindowKeys};

/// Checks one set of partition and order keys across a sequence of batches.
pub struct OrderCheck {
    keys: WindowKeys,
    finds_peers: bool,
    /// The window that errors name, if the keys are a window's.
    window: Option<String>,
    rows_before: u64,
    /// The partition keys and then the order keys of the last row so far.
    last_row: Option<OwnedRow>,
    groups: SeenGroups,
}

/// The starts that a check has found in a batch.
pub struct CheckedStarts<'a> {
    pub keys: &'a WindowKeys,
    pub starts: Starts,
}

/// What comparing neighbors has shown of one task's rows, which it counts from 0.
struct Inspected {
    starts: Starts,
    misplaced: Option<Misplaced>,
    /// The keys of the partitions that start, if any does.
    groups: Option<NewGroups>,
    last_row: OwnedRow,
}

impl OrderCheck {
    pub fn new(keys: WindowKeys, finds_peers: bool, window: Option<String>) -> Self {
        Self {
            keys,
            finds_peers,
            window,
            rows_before: 0,
            last_row: None,
            groups: SeenGroups::default(),
        }
    }

    pub fn keys(&self) -> &WindowKeys {
        &self.keys
    }

    /// Without keys, any order passes.
    pub fn has_keys(&self) -> bool {
        !(self.keys.partition.is_empty() && self.keys.order.is_empty())
    }

    /// Whether its memory grows with the number of partitions.
    pub fn keeps_partitions(&self) -> bool {
        !self.keys.partition.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.groups.bytes()
    }

    /// Checks the next batch, which must not be empty. `max_bytes` limits the memory for the
    /// partition keys seen so far.
    pub fn push(
        &mut self,
        batch: &RecordBatch,
        max_bytes: usize,
        options: &Options,
    ) -> Result<Starts> {
        self.check(batch, max_bytes, options).map_err(|error| match &self.window {
            Some(name) => error.in_window(name),
            None => error,
        })
    }

    fn check(
        &mut self,
        batch: &RecordBatch,
        max_bytes: usize,
        options: &Options,
    ) -> Result<Starts> {
        let schedule = options.schedule();
        let tasks = schedule.tasks(0..batch.num_rows());
        let mut starts = Starts::default();
        starts.partitions.reserve(batch.num_rows());
        for task in schedule.map(tasks, |rows| self.inspect(batch, rows, options)) {
            let Inspected { starts: own, misplaced, groups, last_row } = task?;
            let repeated =
                groups.map(|groups| self.groups.first_repeat(groups, max_bytes, options));
            let repeated = repeated.transpose()?.flatten();
            self.refuse(repeated.and_then(|group| own.partitions.ones().nth(group)), misplaced)?;
            starts.extend_from(&own, 0..own.len());
            self.rows_before += own.len() as u64;
            self.last_row = Some(last_row);
        }
        Ok(starts)
    }

    fn inspect(
        &self,
        batch: &RecordBatch,
        rows: Range<usize>,
        options: &Options,
    ) -> Result<Inspected> {
        let WindowKeys { partition, order } = &self.keys;
        let column = |key: &Operand, rows: &Range<usize>| -> ArrayRef {
            batch.column(key.index().unwrap_or(0)).slice(rows.start, rows.len())
        };
        let keys_of = |rows: Range<usize>| -> Result<Vec<Sortable>> {
            let operands = partition.iter().chain(order.iter().map(|key| &key.operand));
            let sortable = |key| {
                Sortable::new(&column(key, &rows), options).map_err(|error| key.with_column(error))
            };
            operands.map(sortable).collect()
        };
        let before = rows.start.checked_sub(1).map(|row| keys_of(row..rows.start)).transpose()?;
        let before = before.map(|keys| OwnedRow::of(&keys, 0));
        let keys = keys_of(rows.clone())?;
        let neighbors = Neighbors {
            keys: &keys,
            before: before.as_ref().or(self.last_row.as_ref()),
            schedule: options.schedule(),
        };

        let mut partitions = Bits::filled(false, rows.len());
        if neighbors.before.is_none() {
            partitions.set(0);
        }
        (0..partition.len()).for_each(|key| partitions.union(&neighbors.test(key, Test::Differs)));
        let mut groups = None;
        let first_rows = if partition.is_empty() { Vec::new() } else { partitions.positions() };
        if !first_rows.is_empty() {
            let copy = |key: &Operand| {
                let copy = Sortable::of_rows(&column(key, &rows), &first_rows, options);
                copy.map_err(|error| key.with_column(error))
            };
            groups = Some(
                self.groups.inspect(partition.iter().map(copy).collect::<Result<_>>()?, options),
            );
        }

        let directions = order.iter().map(|key| SortOptions::new(key.descending, key.nulls_first));
        let mut peers = partitions.clone();
        let misplaced = neighbors.first_misplaced((partition.len()..).zip(directions), &mut peers);
        if self.finds_peers && !order.is_empty() {
            peers.union(&neighbors.test(keys.len() - 1, Test::Differs));
        }
        let starts = Starts { partitions, peers: self.finds_peers.then_some(peers) };
        Ok(Inspected { starts, misplaced, groups, last_row: OwnedRow::of(&keys, rows.len() - 1) })
    }

    /// Fails for the earlier of a row whose partition had ended and a row that is out of order.
    fn refuse(&self, repeated: Option<usize>, misplaced: Option<Misplaced>) -> Result<()> {
        let WindowKeys { partition, order } = &self.keys;
        let number = |row: usize| self.rows_before + row as u64 + 1;
        if let Some(row) = repeated.filter(|&row| misplaced.is_none_or(|it| row < it.row)) {
            let cause = format!(
                "the rows are not grouped: row {} belongs to a partition that had ended",
                number(row)
            );
            let error = Error::new(ErrorKind::Unsorted, cause);
            return Err(match &partition[..] {
                [key] => key.with_column(error),
                _ => error,
            });
        }
        let Some(Misplaced { row, key }) = misplaced else { return Ok(()) };
        let cause = format!(
            "the rows are not in order: row {} belongs before row {}",
            number(row),
            number(row) - 1
        );
        let error = Error::new(ErrorKind::Unsorted, cause);
        Err(order[key - partition.len()].operand.with_column(error))
    }
}
