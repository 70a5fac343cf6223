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
        let changes = |keys: &[Operand], last: &mut Option<_>| -> Result<Bits> {
            let (mut changes, mut first_row, mut last_row) = (None::<Bits>, Vec::new(), Vec::new());
            for key in keys.iter().filter(|_| rows > 0) {
                let column = Sortable::of(key, columns, options)?;
                let differs = column.test_neighbors(Test::Differs, rows, options.pace());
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
        let partitions = changes(&self.partition, &mut self.last[0])?;
        let mut peers =
            self.order.as_ref().map(|keys| changes(keys, &mut self.last[1])).transpose()?;
        peers.iter_mut().for_each(|peers| peers.union(&partitions));
        Ok(Starts { partitions, peers })
    }
}
