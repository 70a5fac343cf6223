//! Picks the least work that brings rows into a window's order.

use std::cell::OnceCell;
use std::hash::BuildHasher;

use arrow_buffer::BooleanBuffer;
use arrow_schema::SortOptions;

use super::packing::Packing;
use super::permutation::Permutation;
use super::presorted::{SortColumn, seems_monotonic, starts_if_sorted};
use super::repair::{Grouped, Repaired};
use super::sort::sort;
use super::table::Table;
use super::top_n::{Candidates, Wanted, candidates};
use crate::frames::Starts;
use crate::kernels::bitmap::Bitmap;
use crate::kernels::bitmap::bits::Bits;
use crate::keys::ids::Ids;
use crate::keys::key_column::seem_distinct;
use crate::keys::sortable::KeyValues;
use crate::runtime::buffers;
use crate::runtime::simd::vectorized;
use crate::spec::{Operand, Options, OrderKey, Result};

/// The hash table of fewer rows stays in cache.
const MIN_TASKS_SORTED: usize = 4;

/// Arranges a table's rows for all windows that have one set of partition keys.
pub struct Arranger<'a> {
    partition: Vec<SortColumn>,
    rows: usize,
    options: &'a Options,
    ids: OnceCell<Ids>,
}

pub struct Arrangement {
    pub permutation: Permutation,
    pub starts: Starts,
    /// What it took, for people to read.
    pub method: &'static str,
}

fn order_columns(
    table: &mut Table,
    order: &[OrderKey],
    options: &Options,
) -> Result<Vec<SortColumn>> {
    let column = |key: &OrderKey| {
        let order = Some(SortOptions::new(key.descending, key.nulls_first));
        Ok(SortColumn { column: table.key_column(&key.operand, options)?, order })
    };
    order.iter().map(column).collect()
}

impl<'a> Arranger<'a> {
    /// The table must have a row.
    pub fn new(table: &mut Table, partition: &[Operand], options: &'a Options) -> Result<Self> {
        let column = |key| Ok(SortColumn { column: table.key_column(key, options)?, order: None });
        let partition = partition.iter().map(column).collect::<Result<_>>()?;
        Ok(Self { partition, rows: table.rows(), options, ids: OnceCell::new() })
    }

    fn pack<'b>(&'b self, keys: &'b [SortColumn]) -> Packing<'b> {
        let mut packing = Packing::new(self.rows, self.options);
        keys.iter().for_each(|key| packing.push(&key.column, key.order));
        packing
    }

    /// Each row's partition.
    pub fn ids(&self) -> &Ids {
        self.ids.get_or_init(|| match &self.partition[..] {
            [key]
                if matches!(
                    key.column.chunks.parts()[0].view(),
                    KeyValues::Bytes(_) | KeyValues::Dictionary(..)
                ) =>
            {
                key.column.text_ids(self.options).clone()
            }
            keys => self.pack(keys).ids(),
        })
    }

    /// Deals the partitions to buckets by a hash that is the same for every table with this `seed`,
    /// and brings each bucket's rows together, in input order. Gives the rows in each bucket too.
    pub fn deal(&self, buckets: usize, seed: u64) -> (Permutation, Vec<usize>) {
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
    pub fn is_sorted(&self) -> bool {
        starts_if_sorted(&self.partition, self.rows, false, self.options.schedule()).is_some()
    }

    /// Whether the partition keys are numbers that hardly repeat, so that a radix sort groups them
    /// sooner than a hash table would.
    pub fn is_better_sorted(&self) -> bool {
        let is_number =
            |key: &SortColumn| matches!(key.column.chunks.parts()[0].view(), KeyValues::Narrow(_));
        let columns = Vec::from_iter(self.partition.iter().map(|key| &*key.column));
        self.ids.get().is_none()
            && self.rows > MIN_TASKS_SORTED * self.options.schedule().task_rows()
            && self.partition.iter().all(is_number)
            && seem_distinct(&columns, self.rows)
    }

    /// Whether the input's order is the window's, partitions aside.
    pub fn keeps_order(&self, table: &mut Table, order: &[OrderKey]) -> Result<bool> {
        let order = order_columns(table, order, self.options)?;
        Ok(starts_if_sorted(&order, self.rows, false, self.options.schedule()).is_some())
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

    /// Some rows, among which are all whose rank is at most `wanted.n`.
    pub fn top_candidates(
        &self,
        table: &mut Table,
        order: &[OrderKey],
        wanted: Wanted,
    ) -> Result<Candidates> {
        let order = order_columns(table, order, self.options)?;
        Ok(candidates(self.ids(), &self.pack(&order), wanted))
    }

    pub fn arrange(
        &self,
        table: &mut Table,
        order: &[OrderKey],
        with_peers: bool,
    ) -> Result<Arrangement> {
        let schedule = self.options.schedule();
        let order = order_columns(table, order, self.options)?;
        let keys = [&self.partition[..], &order].concat();
        if let Some(starts) = starts_if_sorted(&keys, self.rows, with_peers, schedule) {
            let permutation = Permutation::identity(self.rows, schedule);
            return Ok(Arrangement { permutation, starts, method: "in order already" });
        }
        if let Some(in_input) = starts_if_sorted(&order, self.rows, with_peers, schedule) {
            let (permutation, partitions) = self.group();
            let peers =
                in_input.peers.map(|peers| self.grouped_peers(peers, &permutation, &partitions));
            return Ok(Arrangement {
                permutation,
                starts: Starts { partitions, peers },
                method: "grouped",
            });
        }
        if seems_monotonic(&self.partition, &order, self.rows, schedule)
            && let Some(arrangement) = self.group_and_repair(&order, with_peers)
        {
            return Ok(arrangement);
        }
        let mut packing = self.pack(&self.partition);
        let partition_bits = packing.bits();
        order.iter().for_each(|key| packing.push(&key.column, key.order));
        let (permutation, starts) = sort(&packing, partition_bits, with_peers);
        Ok(Arrangement { permutation, starts, method: "sorted" })
    }

    /// Brings each partition's rows together, in input order, and marks where each starts.
    fn group(&self) -> (Permutation, Bits) {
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
        // Ids by first appearance never fall if each partition's rows are together already.
        if ids.of_row.is_sorted() {
            return (unmoved, self.changes(&ids.of_row));
        }
        let mut packing = Packing::new(self.rows, self.options);
        packing.push_ids(ids.clone(), false);
        let (permutation, starts) = sort(&packing, packing.bits(), false);
        (permutation, starts.partitions)
    }

    /// The peer groups of grouped rows, from those that the order keys have in the input.
    fn grouped_peers(&self, in_input: Bits, permutation: &Permutation, partitions: &Bits) -> Bits {
        let schedule = self.options.schedule();
        let in_input = Bitmap::new(in_input);
        match in_input.ones() {
            1 => return partitions.clone(),
            groups if groups == self.rows => return Bits::filled(true, self.rows),
            _ => {}
        }
        let numbers = buffers::collect::<u32>(schedule, 0..self.rows, &|task, sink| {
            let mut numbers = Vec::new();
            for rows in schedule.blocks(task) {
                in_input.ranks(rows.start + 1..rows.end + 1, &mut numbers);
                sink.copy(&numbers);
            }
        });
        let mut peers = self.changes(&permutation.numbers_to_sorted(&numbers));
        peers.union(partitions);
        peers
    }

    /// Marks the first number, and each that differs from the one before it.
    fn changes(&self, numbers: &[u32]) -> Bits {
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

    fn group_and_repair(&self, order: &[SortColumn], with_peers: bool) -> Option<Arrangement> {
        let (permutation, partitions) = self.group();
        let packing = self.pack(order);
        let words = (0..packing.bits()).step_by(64).map(|bit| packing.words(bit));
        let words = words.map(|words| {
            if permutation.moves_rows() { permutation.numbers_to_sorted(&words) } else { words }
        });
        let grouped =
            Grouped { partitions: &partitions, words: words.collect(), schedule: packing.schedule };
        let Repaired { sources, peers } = grouped.repair(with_peers)?;
        let starts = Starts { partitions, peers: peers.filter(|_| with_peers) };
        Some(match sources {
            Some(sources) => Arrangement {
                permutation: permutation.then(sources),
                starts,
                method: "grouped and repaired",
            },
            None => Arrangement { permutation, starts, method: "grouped" },
        })
    }
}
