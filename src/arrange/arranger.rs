//! Hashing and grouping by partition keys, shared by all windows with the same PARTITION BY.

use std::cell::OnceCell;
use std::hash::BuildHasher;

use arrow_buffer::BooleanBuffer;
use arrow_schema::SortOptions;

use super::packing::Packing;
use super::permutation::Permutation;
use super::presorted::{SortColumn, starts_if_sorted};
use super::sort::sort;
use super::table::Table;
use super::top_n::{Candidates, Wanted, candidates};
use crate::kernels::bitmap::bits::Bits;
use crate::keys::ids::Ids;
use crate::keys::key_column::{KeyColumn, seem_distinct};
use crate::keys::sortable::KeyValues;
use crate::runtime::buffers;
use crate::runtime::simd::vectorized;
use crate::spec::{Operand, Options, OrderKey, Result};

/// Up to this many tasks' worth of rows, the hash table stays in cache and beats a sort.
const MIN_TASKS_SORTED: usize = 4;

/// Arranges a table's rows for all windows that have one set of partition keys.
pub struct Arranger<'a> {
    pub(super) partition: Vec<SortColumn>,
    pub(super) rows: usize,
    pub(super) options: &'a Options,
    ids: OnceCell<Ids>,
}

impl<'a> Arranger<'a> {
    /// The table must have a row.
    pub fn new(table: &mut Table, partition: &[Operand], options: &'a Options) -> Result<Self> {
        let column = |key| Ok(SortColumn { column: table.key_column(key, options)?, order: None });
        let partition = partition.iter().map(column).collect::<Result<_>>()?;
        Ok(Self { partition, rows: table.rows(), options, ids: OnceCell::new() })
    }

    pub(super) fn pack<'b>(&'b self, keys: &'b [SortColumn]) -> Packing<'b> {
        let mut packing = Packing::new(self.rows, self.options);
        keys.iter().for_each(|key| packing.push(&key.column, key.order));
        packing
    }

    pub fn has_one_partition(&self) -> bool {
        self.partition.is_empty()
    }

    /// Each row's partition id.
    pub fn ids(&self) -> &Ids {
        self.ids.get_or_init(|| match self.only_text_key() {
            Some(key) => key.text_ids(self.options).clone(),
            None => self.pack(&self.partition).ids(),
        })
    }

    /// The ids, if they have been needed.
    pub fn known_ids(&self) -> Option<Ids> {
        self.ids.get().or_else(|| self.only_text_key()?.known_text_ids()).cloned()
    }

    /// Takes the ids that an earlier arranger found for the same keys and rows.
    pub fn reuse_ids(&self, ids: Ids) {
        if let Some(key) = self.only_text_key() {
            key.reuse_text_ids(ids.clone());
        }
        self.ids.get_or_init(|| ids);
    }

    /// The key, if there is one and it is text. Its own ids are then those of the partitions.
    fn only_text_key(&self) -> Option<&KeyColumn> {
        let [key] = &self.partition[..] else { return None };
        let values = key.column.chunks.parts()[0].view();
        matches!(values, KeyValues::Bytes(_) | KeyValues::Dictionary(..)).then_some(&key.column)
    }

    /// Hash partitions the rows. Returns the permutation that makes each bucket contiguous, in
    /// input order, and the buckets' sizes. With the same `seed`, a key hashes alike in every
    /// table.
    pub fn hash_partition(&self, buckets: usize, seed: u64) -> (Permutation, Vec<usize>) {
        let schedule = self.options.schedule();
        let keys: Vec<_> = self.partition.iter().map(|key| &key.column.chunks).collect();
        let of_row = buffers::collect::<u32>(schedule, 0..self.rows, &|task, sink| {
            let hasher = foldhash::quality::FixedState::with_seed(seed);
            let mut hashes = Vec::new();
            for rows in schedule.blocks(task) {
                hashes.clear();
                hashes.resize(rows.len(), 0);
                for key in &keys {
                    key.load(rows.start, &mut hashes, |chunk, first, hashes| {
                        hashes.iter_mut().zip(first..).for_each(|(hash, row)| {
                            *hash = hasher.hash_one((*hash, chunk.value(row)))
                        });
                    });
                }
                sink.extend(
                    hashes.iter().map(|hash| (((hash >> 32) * buckets as u64) >> 32) as u32),
                );
            }
        });
        let mut sizes = vec![0; buckets];
        of_row.iter().for_each(|&bucket| sizes[bucket as usize] += 1);
        let mut packing = Packing::new(self.rows, self.options);
        packing.push_ids(Ids { of_row, count: buckets }, false);
        (sort(&packing, packing.bits(), false).0, sizes)
    }

    /// Whether the rows are sorted by the partition keys.
    pub(super) fn is_sorted(&self) -> bool {
        starts_if_sorted(&self.partition, self.rows, false, self.options.schedule()).is_some()
    }

    /// Whether the partition keys are nearly unique numbers, which a radix sort groups faster than
    /// a hash table does.
    pub(super) fn is_better_sorted(&self) -> bool {
        let is_number =
            |key: &SortColumn| matches!(key.column.chunks.parts()[0].view(), KeyValues::Narrow(_));
        let columns = Vec::from_iter(self.partition.iter().map(|key| &*key.column));
        self.ids.get().is_none()
            && self.rows > MIN_TASKS_SORTED * self.options.schedule().task_rows()
            && self.partition.iter().all(is_number)
            && seem_distinct(&columns, self.rows)
    }

    /// Marks the first row of each partition that has each combination of values in `columns`.
    pub fn first_occurrences(
        &self,
        table: &mut Table,
        columns: &[&Operand],
    ) -> Result<BooleanBuffer> {
        let columns = columns.iter().map(|column| table.key_column(column, self.options));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let mut packing = Packing::new(self.rows, self.options);
        packing.push_ids(self.ids().clone(), false);
        columns.iter().for_each(|column| packing.push(column, None));
        let mut marks = Bits::filled(false, self.rows);
        // An unused id's first row is past the end, and sets no bit.
        packing
            .ids()
            .first_rows(packing.schedule)
            .into_iter()
            .for_each(|row| marks.set(row as usize));
        Ok(marks.into())
    }

    /// A superset of the rows whose rank in their partition is at most `wanted.n`.
    pub fn top_candidates(
        &self,
        table: &mut Table,
        order: &[OrderKey],
        wanted: Wanted,
    ) -> Result<Candidates> {
        let order = self.order_columns(table, order)?;
        Ok(candidates(self.ids(), &self.pack(&order), wanted))
    }

    pub(super) fn order_columns(
        &self,
        table: &mut Table,
        order: &[OrderKey],
    ) -> Result<Vec<SortColumn>> {
        let column = |key: &OrderKey| {
            let order = Some(SortOptions::new(key.descending, key.nulls_first));
            Ok(SortColumn { column: table.key_column(&key.operand, self.options)?, order })
        };
        order.iter().map(column).collect()
    }

    /// Brings each partition's rows together, in input order, and marks where each starts.
    pub(super) fn group(&self) -> (Permutation, Bits) {
        let schedule = self.options.schedule();
        let unmoved = Permutation::identity(self.rows, schedule);
        let mut first_row = Bits::filled(false, self.rows);
        first_row.set(0);
        if self.partition.is_empty() {
            return (unmoved, first_row);
        }
        if self.is_better_sorted() {
            let packing = self.pack(&self.partition);
            let (permutation, starts) = sort(&packing, packing.bits(), false);
            return (permutation, starts.partitions);
        }
        let ids = self.ids();
        // Hashed ids are assigned in order of first appearance, so they are sorted if the
        // partitions are contiguous already.
        if ids.of_row.is_sorted() {
            return (unmoved, self.changes(&ids.of_row));
        }
        let mut packing = Packing::new(self.rows, self.options);
        packing.push_ids(ids.clone(), false);
        let (permutation, starts) = sort(&packing, packing.bits(), false);
        (permutation, starts.partitions)
    }

    /// Marks the first number, and each that differs from the one before it.
    pub(super) fn changes(&self, numbers: &[u32]) -> Bits {
        let schedule = self.options.schedule();
        let parts = schedule.map(schedule.tasks(0..numbers.len()), |rows| {
            let mut bits = Bits::filled(true, usize::from(rows.start == 0));
            let numbers = &numbers[rows.start.saturating_sub(1)..rows.end];
            vectorized!({
                bits.extend_pairs(numbers, |a, b| a != b);
                bits
            })
        });
        Bits::concat(&parts)
    }
}
