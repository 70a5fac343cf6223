//! The ways to bring rows into a window's order, and the one function that chooses among them.

use std::cell::OnceCell;

use super::arranger::Arranger;
use super::permutation::Permutation;
use super::presorted::{SortColumn, ascends_by_id, seems_monotonic, starts_if_sorted};
use super::repair::{GroupedRows, Repaired};
use super::running_states::RunningStates;
use super::sort::sort;
use super::table::Table;
use crate::kernels::bitmap::Bitmap;
use crate::kernels::bitmap::bits::Bits;
use crate::keys::ids::Ids;
use crate::keys::starts::Starts;
use crate::runtime::buffers;
use crate::spec::{OrderKey, Result};

/// The variants are listed from cheapest to most expensive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrangement {
    /// A hash aggregation, for a fold over whole partitions. No row moves.
    InPlace,
    /// The rows are in the window's order.
    Presorted,
    /// Each partition's rows are in order, so each row can update its key's running total. No row moves.
    ByKey,
    /// The order keys are in order, so a stable sort by partition is enough.
    Grouped,
    /// Like `Grouped`, then merges in a few late rows or reverses descending partitions.
    NearlySorted,
    /// A radix sort by all keys.
    Sorted,
}

impl Arrangement {
    pub const ALL: [Self; 6] = [
        Self::InPlace,
        Self::Presorted,
        Self::ByKey,
        Self::Grouped,
        Self::NearlySorted,
        Self::Sorted,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::InPlace => "folded in place",
            Self::Presorted => "in order already",
            Self::ByKey => "a state for each key",
            Self::Grouped => "grouped",
            Self::NearlySorted => "grouped and repaired",
            Self::Sorted => "sorted",
        }
    }
}

/// What a stage's calls can do without their partitions' rows side by side.
#[derive(Clone, Copy, PartialEq)]
pub enum Calls {
    WholePartitionFolds,
    RunningFolds(RunningStates),
    Other,
}

pub struct Arranged {
    pub permutation: Permutation,
    pub starts: Starts,
    /// The arrangement that was actually used, which can differ from the one first chosen.
    pub arrangement: Arrangement,
}

/// A table's rows, with the window order to sort them into.
pub struct RowsToOrder<'a> {
    arranger: &'a Arranger<'a>,
    order: Vec<SortColumn>,
    needs_peers: bool,
    /// Partition and peer group starts, if the input is sorted by all keys. Cached, since the check
    /// takes a pass over the keys.
    by_all_keys: OnceCell<Option<Starts>>,
    /// Like `by_all_keys`, for the order keys alone.
    by_order_keys: OnceCell<Option<Starts>>,
    within_partitions: OnceCell<bool>,
}

impl Arranger<'_> {
    pub fn ordered_by(
        &self,
        table: &mut Table,
        order: &[OrderKey],
        needs_peers: bool,
    ) -> Result<RowsToOrder<'_>> {
        Ok(RowsToOrder {
            arranger: self,
            order: self.order_columns(table, order)?,
            needs_peers,
            by_all_keys: OnceCell::new(),
            by_order_keys: OnceCell::new(),
            within_partitions: OnceCell::new(),
        })
    }
}

impl RowsToOrder<'_> {
    /// The cheapest arrangement that is valid and worthwhile, unless a test forces a valid one.
    pub fn choose(&self, calls: Calls) -> Arrangement {
        let can_run = |arrangement: &Arrangement| match arrangement {
            Arrangement::InPlace => {
                calls == Calls::WholePartitionFolds && self.by_order_keys().is_some()
            }
            Arrangement::ByKey => {
                matches!(calls, Calls::RunningFolds(_)) && self.is_in_order_within_partitions()
            }
            Arrangement::Presorted => self.by_all_keys().is_some(),
            Arrangement::Grouped => self.by_order_keys().is_some(),
            Arrangement::NearlySorted | Arrangement::Sorted => true,
        };
        let Arranger { partition, rows, options, .. } = self.arranger;
        let pays = |arrangement: &Arrangement| match arrangement {
            // If the partitions are contiguous already, or cheap to sort, folding them as frames
            // beats a hash aggregation.
            Arrangement::InPlace => !self.arranger.is_sorted() && !self.arranger.is_better_sorted(),
            Arrangement::ByKey => {
                let Calls::RunningFolds(states) = calls else { return false };
                let has_few_keys =
                    |ids: &Ids| states.beat_grouping(*rows, ids.count, options.schedule());
                !self.arranger.is_sorted()
                    && !self.arranger.is_better_sorted()
                    && has_few_keys(self.arranger.ids())
                    && !self.arranger.ids().of_row.is_sorted()
            }
            Arrangement::NearlySorted => {
                seems_monotonic(partition, &self.order, *rows, options.schedule())
            }
            Arrangement::Presorted | Arrangement::Grouped | Arrangement::Sorted => true,
        };
        let all = || Arrangement::ALL.into_iter();
        let forced = all().find(|it| Some(it.name()) == options.forced_arrangement).filter(can_run);
        forced.or_else(|| all().filter(can_run).find(pays)).expect("a sort can always run")
    }

    /// Arranges the rows for calls that need frames.
    pub fn arrange(mut self) -> Arranged {
        let arranger = self.arranger;
        let arrangement = self.choose(Calls::Other);
        let found = "the chooser has found the boundaries";
        match arrangement {
            Arrangement::InPlace | Arrangement::ByKey => unreachable!("only a fold moves no rows"),
            Arrangement::Presorted => Arranged {
                permutation: Permutation::identity(arranger.rows, arranger.options.schedule()),
                starts: self.by_all_keys.take().flatten().expect(found),
                arrangement,
            },
            Arrangement::Grouped => {
                let in_input = self.by_order_keys.take().flatten().expect(found);
                let (permutation, partitions) = arranger.group();
                let peers = in_input
                    .peers
                    .map(|peers| self.grouped_peers(peers, &permutation, &partitions));
                Arranged { permutation, starts: Starts { partitions, peers }, arrangement }
            }
            // The choice was based on a sample, so the repair can fail and fall back to a sort.
            Arrangement::NearlySorted => self.group_and_repair().unwrap_or_else(|| self.sort()),
            Arrangement::Sorted => self.sort(),
        }
    }

    fn by_all_keys(&self) -> Option<&Starts> {
        let find = || self.starts_if_sorted(&[&self.arranger.partition[..], &self.order].concat());
        self.by_all_keys.get_or_init(find).as_ref()
    }

    fn by_order_keys(&self) -> Option<&Starts> {
        self.by_order_keys.get_or_init(|| self.starts_if_sorted(&self.order)).as_ref()
    }

    /// Unless the whole input is in order, this compares each row with its partition's last one.
    fn is_in_order_within_partitions(&self) -> bool {
        let arranger = self.arranger;
        let Arranger { partition, rows, options, .. } = arranger;
        let compare_rows = || {
            if !seems_monotonic(partition, &self.order, *rows, options.schedule())
                || arranger.is_better_sorted()
            {
                return false;
            }
            let packing = arranger.pack(&self.order);
            packing.bits() <= 64 && ascends_by_id(arranger.ids(), &packing)
        };
        self.by_order_keys().is_some() || *self.within_partitions.get_or_init(compare_rows)
    }

    fn starts_if_sorted(&self, keys: &[SortColumn]) -> Option<Starts> {
        starts_if_sorted(
            keys,
            self.arranger.rows,
            self.needs_peers,
            self.arranger.options.schedule(),
        )
    }

    fn sort(&self) -> Arranged {
        let mut packing = self.arranger.pack(&self.arranger.partition);
        let partition_bits = packing.bits();
        self.order.iter().for_each(|key| packing.push(&key.column, key.order));
        let (permutation, starts) = sort(&packing, partition_bits, self.needs_peers);
        Arranged { permutation, starts, arrangement: Arrangement::Sorted }
    }

    /// Peer group starts after grouping by partition, derived from the positions where the order
    /// keys change in the input.
    fn grouped_peers(&self, in_input: Bits, permutation: &Permutation, partitions: &Bits) -> Bits {
        let schedule = self.arranger.options.schedule();
        let in_input = Bitmap::new(in_input);
        match in_input.ones() {
            1 => return partitions.clone(),
            groups if groups == self.arranger.rows => {
                return Bits::filled(true, self.arranger.rows);
            }
            _ => {}
        }
        let numbers = buffers::collect::<u32>(schedule, 0..self.arranger.rows, &|task, sink| {
            let mut numbers = Vec::new();
            for rows in schedule.blocks(task) {
                in_input.ranks(rows.start + 1..rows.end + 1, &mut numbers);
                sink.copy(&numbers);
            }
        });
        let mut peers = self.arranger.changes(&permutation.numbers_to_sorted(&numbers));
        peers.union(partitions);
        peers
    }

    fn group_and_repair(&self) -> Option<Arranged> {
        let (permutation, partitions) = self.arranger.group();
        let packing = self.arranger.pack(&self.order);
        let words = (0..packing.bits()).step_by(64).map(|bit| packing.words(bit));
        let words = words.map(|words| {
            if permutation.moves_rows() { permutation.numbers_to_sorted(&words) } else { words }
        });
        let schedule = packing.schedule;
        let grouped = GroupedRows { partitions: &partitions, words: words.collect(), schedule };
        let Repaired { sources, peers } = grouped.repair(self.needs_peers)?;
        let starts = Starts { partitions, peers: peers.filter(|_| self.needs_peers) };
        Some(match sources {
            Some(sources) => {
                let permutation = permutation.then(sources);
                Arranged { permutation, starts, arrangement: Arrangement::NearlySorted }
            }
            None => Arranged { permutation, starts, arrangement: Arrangement::Grouped },
        })
    }
}
