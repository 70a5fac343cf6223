//! The rows at which a window's keys change.

use std::ops::Range;

use crate::kernels::bitmap::bits::Bits;

/// Bitmaps of the rows that start a partition and, if a window needs it, a peer group.
#[derive(Clone, Debug, Default)]
pub struct Starts {
    pub partitions: Bits,
    pub peers: Option<Bits>,
}

impl Starts {
    pub fn len(&self) -> usize {
        self.partitions.len()
    }

    /// Appends those of some of another's rows.
    pub fn extend_from(&mut self, other: &Self, rows: Range<usize>) {
        self.partitions.extend_from(&other.partitions, rows.clone());
        if let Some(peers) = &other.peers {
            self.peers.get_or_insert_default().extend_from(peers, rows);
        }
    }
}
