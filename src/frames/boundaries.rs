//! Where partitions and peer groups start.

use std::ops::Range;

use arrow_array::ArrayRef;

use crate::kernels::bitmap::Bitmap;
use crate::kernels::bitmap::bits::Bits;
use crate::keys::order_check::CheckedStarts;
use crate::keys::sortable::{OwnedRow, Sortable, Test};
use crate::keys::starts::Starts;
use crate::spec::{Operand, Options, Result, WindowKeys};

/// Partition and peer group starts of all retained rows, indexed for rank and select.
#[derive(Clone, Debug, Default)]
pub struct Boundaries {
    pub partitions: Bitmap,
    /// Empty unless a window needs peers. Invariant: every partition's start is marked here too.
    pub peers: Bitmap,
}

impl From<Starts> for Boundaries {
    fn from(starts: Starts) -> Self {
        Self {
            partitions: Bitmap::new(starts.partitions),
            peers: Bitmap::new(starts.peers.unwrap_or_default()),
        }
    }
}

impl Boundaries {
    pub fn len(&self) -> usize {
        self.partitions.len()
    }

    /// Whether each of `rows` is a peer group of its own.
    pub fn has_no_ties(&self, rows: &Range<usize>) -> bool {
        let end = self.len().min(rows.end + 1);
        self.peers.rank(end) - self.peers.rank(rows.start) == end - rows.start
    }

    pub fn of_rows(&self, rows: Range<usize>) -> Starts {
        let rows = std::slice::from_ref(&rows);
        Starts {
            partitions: self.partitions.pick(rows),
            peers: (self.peers.len() > 0).then(|| self.peers.pick(rows)),
        }
    }

    pub fn append(&mut self, starts: &Starts) {
        self.partitions.append(&starts.partitions);
        if let Some(peers) = &starts.peers {
            debug_assert_eq!(peers.len(), starts.partitions.len());
            self.peers.append(peers);
        }
    }

    /// Evicts all rows outside `ranges`. The first retained row becomes the start of a partition.
    pub fn keep(&mut self, ranges: &[Range<usize>]) {
        for bitmap in [&mut self.partitions, &mut self.peers] {
            if bitmap.len() > 0 {
                let mut bits = bitmap.pick(ranges);
                bits.set(0);
                *bitmap = Bitmap::new(bits);
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.partitions.bytes() + self.peers.bytes()
    }
}

/// The rows of one batch at which any of a list of keys changes value.
struct KeyChanges {
    /// Whether each row differs from the one before. The first row's bit is not set yet.
    bits: Bits,
    /// The keys of the first and the last row, unless the batch is empty.
    ends: Option<[OwnedRow; 2]>,
}

impl KeyChanges {
    /// Sets the first row's bit if it differs from the `previous` row, and then stores the batch's
    /// last row there.
    fn follow(mut self, previous: &mut Option<OwnedRow>) -> Bits {
        if let Some([first, last]) = self.ends {
            if previous.as_ref() != Some(&first) {
                self.bits.set(0);
            }
            *previous = Some(last);
        }
        self.bits
    }
}

/// The starts in a batch after its first row. Whether the first row is a start depends on the
/// batch before, and [`BoundaryFinder::follow`] decides it.
pub struct InnerStarts {
    partitions: KeyChanges,
    order: Option<KeyChanges>,
}

/// Finds partition and peer group starts in a sequence of sorted batches.
#[derive(Debug)]
pub struct BoundaryFinder {
    keys: WindowKeys,
    with_peers: bool,
    /// The partition keys of the last row so far.
    last_partition: Option<OwnedRow>,
    /// The order keys of the last row so far.
    last_order: Option<OwnedRow>,
}

impl BoundaryFinder {
    pub fn new(keys: &WindowKeys, with_peers: bool) -> Self {
        Self { keys: keys.clone(), with_peers, last_partition: None, last_order: None }
    }

    /// A batch's starts, if a check of its order has found them. Then it finds those of every
    /// batch.
    pub fn among(&self, checked: &[CheckedStarts]) -> Option<Starts> {
        let WindowKeys { partition, order } = &self.keys;
        let mut same_partitions = checked.iter().filter(|it| it.keys.partition == *partition);
        if self.with_peers && !order.is_empty() {
            let has_peers =
                |it: &&CheckedStarts| it.keys.order == *order && it.starts.peers.is_some();
            return same_partitions.find(has_peers).map(|it| it.starts.clone());
        }
        let partitions = same_partitions.next()?.starts.partitions.clone();
        Some(Starts { peers: self.with_peers.then(|| partitions.clone()), partitions })
    }

    /// The starts in the next batch.
    pub fn next(&mut self, columns: &[ArrayRef], rows: usize, options: &Options) -> Result<Starts> {
        self.search(columns, rows, options).map(|inner| self.follow(inner))
    }

    /// Compares neighboring rows within a batch. It needs no other batch, so batches can run in
    /// parallel.
    pub fn search(
        &self,
        columns: &[ArrayRef],
        rows: usize,
        options: &Options,
    ) -> Result<InnerStarts> {
        let changes = |keys: &mut dyn Iterator<Item = &Operand>,
                       are_groups: bool|
         -> Result<KeyChanges> {
            let Some(last) = rows.checked_sub(1) else {
                return Ok(KeyChanges { bits: Bits::default(), ends: None });
            };
            let keys: Vec<_> =
                keys.map(|key| Sortable::of(key, columns, options)).collect::<Result<_>>()?;
            let test = if are_groups { Test::DiffersAmongGroups(&keys) } else { Test::Differs };
            let each = keys.iter().map(|key| key.test_neighbors(test, rows, options.schedule()));
            let any = each.reduce(|mut any, more| {
                any.union(&more);
                any
            });
            let ends = [0, last].map(|row| OwnedRow::of(&keys, row));
            Ok(KeyChanges {
                bits: any.unwrap_or_else(|| Bits::filled(false, rows)),
                ends: Some(ends),
            })
        };
        let partitions = changes(&mut self.keys.partition.iter(), true)?;
        let mut order = self.keys.order.iter().map(|key| &key.operand);
        let order = self.with_peers.then(|| changes(&mut order, false)).transpose()?;
        Ok(InnerStarts { partitions, order })
    }

    /// Completes the starts of the next batch, by comparing its first row with the row before.
    pub fn follow(&mut self, inner: InnerStarts) -> Starts {
        let partitions = inner.partitions.follow(&mut self.last_partition);
        let mut peers = inner.order.map(|order| order.follow(&mut self.last_order));
        if let Some(peers) = &mut peers {
            peers.union(&partitions);
        }
        Starts { partitions, peers }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::Int32Array;
    use arrow_schema::DataType;
    use rand::prelude::*;

    use super::*;
    use crate::kernels::bitmap::bits::samples::{self, to_flags};
    use crate::spec::{OrderKey, Source};

    #[test]
    fn starts_match_comparing_neighbors_however_batches_are_cut() {
        let mut rng = StdRng::seed_from_u64(14);
        let column = |index| Operand {
            source: Source::Column { index, name: "c".into() },
            data_type: DataType::Int32,
        };
        let order = vec![OrderKey { operand: column(2), descending: false, nulls_first: false }];
        let keys = WindowKeys { partition: vec![column(0), column(1)], order };
        let mut rows: Vec<[Option<i32>; 3]> = (0..300)
            .map(|_| [3, 3, 30].map(|most| Some(rng.random_range(0..most)).filter(|&key| key > 0)))
            .collect();
        rows.sort();
        let starts = |width: usize| -> Vec<bool> {
            (0..300).map(|row| row == 0 || rows[row - 1][..width] != rows[row][..width]).collect()
        };
        let peers = starts(3);
        for batch_rows in [1, 7, 65, 300] {
            let mut finder = BoundaryFinder::new(&keys, true);
            let mut boundaries = Boundaries::default();
            for batch in rows.chunks(batch_rows).flat_map(|batch| [&[], batch]) {
                let columns = [0, 1, 2].map(|key| {
                    Arc::new(Int32Array::from_iter(batch.iter().map(|row| row[key]))) as ArrayRef
                });
                boundaries
                    .append(&finder.next(&columns, batch.len(), &Options::default()).unwrap());
            }
            assert_eq!(to_flags(boundaries.partitions.bits()), starts(2));
            assert_eq!(to_flags(boundaries.peers.bits()), peers);
            let is_alone = |row: usize| peers[row] && peers.get(row + 1) != Some(&false);
            for range in (0..299).map(|row| row..row + 2).chain(samples::ranges(300)) {
                if !range.is_empty() {
                    assert_eq!(boundaries.has_no_ties(&range), range.clone().all(is_alone));
                }
            }
            boundaries.keep(std::slice::from_ref(&(100..300)));
            assert_eq!(
                to_flags(boundaries.partitions.bits()),
                [&[true], &starts(2)[101..]].concat()
            );
        }
    }
}
