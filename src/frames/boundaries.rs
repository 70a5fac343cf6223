//! Where partitions and peer groups start.

use std::ops::Range;

use arrow_array::ArrayRef;

use crate::columns::sortable::{Sortable, Test};
use crate::kernels::bitmap::Bitmap;
use crate::kernels::bits::Bits;
use crate::spec::{Keys, Operand, Options, Result};

/// The rows of one batch that start a partition and, if any window asks, a peer group.
#[derive(Clone, Debug)]
pub struct Starts {
    pub partitions: Bits,
    pub peers: Option<Bits>,
}

/// The starts among all rows that are held, ready for rank and select.
#[derive(Clone, Debug, Default)]
pub struct Boundaries {
    pub partitions: Bitmap,
    /// Empty unless asked for. A partition's start is a peer group's too.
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

    pub fn append(&mut self, starts: &Starts) {
        self.partitions.append(&starts.partitions);
        starts.peers.iter().for_each(|peers| self.peers.append(peers));
    }

    /// Drops all rows but those of some ranges, of which the first starts a partition from now on.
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

/// Finds the starts in one sorted batch after another.
#[derive(Debug)]
pub struct BoundaryFinder {
    partition: Vec<Operand>,
    order: Option<Vec<Operand>>,
    /// The last row's keys: those of its partition, and those of its order.
    last: [Option<Vec<Option<Vec<u8>>>>; 2],
}

impl BoundaryFinder {
    pub fn new(keys: &Keys, with_peers: bool) -> Self {
        let order = with_peers.then(|| keys.order.iter().map(|key| key.operand.clone()).collect());
        Self { partition: keys.partition.clone(), order, last: [None, None] }
    }

    pub fn next(&mut self, columns: &[ArrayRef], rows: usize, options: &Options) -> Result<Starts> {
        let changes = |keys: &[Operand], are_groups: bool, last: &mut Option<_>| -> Result<Bits> {
            let keys = keys.iter().filter(|_| rows > 0);
            let keys: Vec<_> =
                keys.map(|key| Sortable::of(key, columns, options)).collect::<Result<_>>()?;
            let test = if are_groups { Test::DiffersAmongGroups(&keys) } else { Test::Differs };
            let (mut changes, mut first_row, mut last_row) = (None::<Bits>, Vec::new(), Vec::new());
            for column in &keys {
                let differs = column.test_neighbors(test, rows, options.pace());
                match &mut changes {
                    Some(changes) => changes.union(&differs),
                    None => changes = Some(differs),
                }
                first_row.push(column.fingerprint(0));
                last_row.push(column.fingerprint(rows - 1));
            }
            let mut changes = changes.unwrap_or_else(|| Bits::filled(false, rows));
            if rows > 0 && last.replace(last_row) != Some(first_row) {
                changes.set(0);
            }
            Ok(changes)
        };
        let partitions = changes(&self.partition, true, &mut self.last[0])?;
        let mut peers =
            self.order.as_ref().map(|keys| changes(keys, false, &mut self.last[1])).transpose()?;
        peers.iter_mut().for_each(|peers| peers.union(&partitions));
        Ok(Starts { partitions, peers })
    }
}
