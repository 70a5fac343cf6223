//! Checks that a stream's rows come in the order that was promised.

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::SortOptions;

use super::neighbors::{Misplaced, Neighbors};
use super::seen_groups::SeenGroups;
use super::sortable::{Sortable, Test};
use crate::kernels::bitmap::bits::Bits;
use crate::spec::{Error, ErrorKind, Operand, Options, Result, WindowKeys};

/// Checks one set of partition and order keys across a sequence of batches.
pub struct OrderCheck {
    keys: WindowKeys,
    /// The window that errors name, if the keys are a window's.
    window: Option<String>,
    rows_before: u64,
    /// The partition keys and then the order keys of the last row so far.
    last_row: Option<Vec<Sortable>>,
    groups: SeenGroups,
}

impl OrderCheck {
    pub fn new(keys: WindowKeys, window: Option<String>) -> Self {
        Self { keys, window, rows_before: 0, last_row: None, groups: SeenGroups::default() }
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
    pub fn push(&mut self, batch: &RecordBatch, max_bytes: usize, options: &Options) -> Result<()> {
        self.check(batch, max_bytes, options).map_err(|error| match &self.window {
            Some(name) => error.in_window(name),
            None => error,
        })
    }

    fn check(&mut self, batch: &RecordBatch, max_bytes: usize, options: &Options) -> Result<()> {
        let WindowKeys { partition, order } = &self.keys;
        let rows = batch.num_rows();
        let columns = batch.columns();
        let operands = || partition.iter().chain(order.iter().map(|key| &key.operand));
        let keys = operands().map(|key| Sortable::of(key, columns, options));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let neighbors = Neighbors {
            keys: &keys,
            before: self.last_row.as_deref(),
            schedule: options.schedule(),
        };

        let mut starts = Bits::filled(false, rows);
        if self.last_row.is_none() {
            starts.set(0);
        }
        (0..partition.len()).for_each(|key| starts.union(&neighbors.test(key, Test::Differs)));
        let directions = order
            .iter()
            .map(|key| SortOptions { descending: key.descending, nulls_first: key.nulls_first });
        let misplaced = neighbors.first_misplaced((partition.len()..).zip(directions), &starts);

        let starts: Vec<u32> = BooleanBuffer::from(starts).set_indices_u32().collect();
        let mut repeated = None;
        if !partition.is_empty() && !starts.is_empty() {
            let groups = pick(partition.iter(), columns, &starts, options)?;
            let group = self.groups.first_repeat(groups, max_bytes, options)?;
            repeated = group.map(|group| starts[group] as usize);
        }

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
        if let Some(Misplaced { row, key }) = misplaced {
            let cause = format!(
                "the rows are not in order: row {} belongs before row {}",
                number(row),
                number(row) - 1
            );
            let error = Error::new(ErrorKind::Unsorted, cause);
            return Err(order[key - partition.len()].operand.with_column(error));
        }
        self.last_row = Some(pick(operands(), columns, &[rows as u32 - 1], options)?);
        self.rows_before += rows as u64;
        Ok(())
    }
}

fn pick<'a>(
    keys: impl Iterator<Item = &'a Operand>,
    columns: &[ArrayRef],
    rows: &[u32],
    options: &Options,
) -> Result<Vec<Sortable>> {
    keys.map(|key| Sortable::of_rows(key, columns, rows, options)).collect()
}
