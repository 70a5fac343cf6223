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

/// One row's keys, as bytes that are equal for equal keys.
type Fingerprints = Vec<Option<Vec<u8>>>;

/// Where some keys change within one batch, and what they are in its first and last rows.
struct Changes {
    bits: Bits,
    ends: Option<[Fingerprints; 2]>,
}

/// A batch's starts, but for whether its first row is one.
pub struct InnerStarts {
    partitions: Changes,
    order: Option<Changes>,
}

/// Finds the starts in one sorted batch after another.
#[derive(Debug)]
pub struct BoundaryFinder {
    partition: Vec<Operand>,
    order: Option<Vec<Operand>>,
    /// The last row's keys: those of its partition, and those of its order.
    last: [Option<Fingerprints>; 2],
}

impl BoundaryFinder {
    pub fn new(keys: &Keys, with_peers: bool) -> Self {
        let order = with_peers.then(|| keys.order.iter().map(|key| key.operand.clone()).collect());
        Self { partition: keys.partition.clone(), order, last: [None, None] }
    }

    pub fn next(&mut self, columns: &[ArrayRef], rows: usize, options: &Options) -> Result<Starts> {
        self.search(columns, rows, options).map(|inner| self.follow(inner))
    }

    /// The part of the work that needs no earlier batch.
    pub fn search(
        &self,
        columns: &[ArrayRef],
        rows: usize,
        options: &Options,
    ) -> Result<InnerStarts> {
        let changes = |keys: &[Operand], are_groups: bool| -> Result<Changes> {
            let Some(last) = rows.checked_sub(1) else {
                return Ok(Changes { bits: Bits::default(), ends: None });
            };
            let keys: Vec<_> = keys
                .iter()
                .map(|key| Sortable::of(key, columns, options))
                .collect::<Result<_>>()?;
            let test = if are_groups { Test::DiffersAmongGroups(&keys) } else { Test::Differs };
            let each = keys.iter().map(|key| key.test_neighbors(test, rows, options.pace()));
            let any = each.reduce(|mut any, more| {
                any.union(&more);
                any
            });
            let ends = [0, last].map(|row| keys.iter().map(|key| key.fingerprint(row)).collect());
            Ok(Changes { bits: any.unwrap_or_else(|| Bits::filled(false, rows)), ends: Some(ends) })
        };
        let partitions = changes(&self.partition, true)?;
        let order = self.order.as_ref().map(|keys| changes(keys, false)).transpose()?;
        Ok(InnerStarts { partitions, order })
    }

    /// Takes a batch as the one that follows the last.
    pub fn follow(&mut self, inner: InnerStarts) -> Starts {
        let join = |Changes { mut bits, ends }, before: &mut Option<Fingerprints>| {
            if ends.is_some_and(|[first, last]| before.replace(last) != Some(first)) {
                bits.set(0);
            }
            bits
        };
        let partitions = join(inner.partitions, &mut self.last[0]);
        let mut peers = inner.order.map(|order| join(order, &mut self.last[1]));
        peers.iter_mut().for_each(|peers| peers.union(&partitions));
        Starts { partitions, peers }
    }
}
