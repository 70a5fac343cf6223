//! Compares each row of a batch with the row before it, which may be the last of an earlier batch.

use arrow_buffer::BooleanBuffer;
use arrow_schema::SortOptions;

use super::sortable::{Sortable, Test};
use crate::kernels::bitmap::bits::Bits;
use crate::runtime::schedule::Schedule;

pub struct Neighbors<'a> {
    pub keys: &'a [Sortable],
    /// Keys whose last row comes just before these, unless no row does.
    pub before: Option<&'a [Sortable]>,
    pub schedule: Schedule,
}

/// A row that belongs before its neighbor, and the key that says so.
#[derive(Clone, Copy)]
pub struct Misplaced {
    pub row: usize,
    pub key: usize,
}

impl Neighbors<'_> {
    /// For each row, whether it passes the test in one key.
    pub fn test(&self, key: usize, test: Test) -> Bits {
        let column = &self.keys[key];
        let mut passes = column.test_neighbors(test, column.len(), self.schedule);
        if let Some(before) = self.before.map(|keys| &keys[key])
            && test.passes(before.value(before.len() - 1), column.value(0))
        {
            passes.set(0);
        }
        passes
    }

    /// The first row that is out of the order of these keys. Those in `starts` may have any keys.
    pub fn first_misplaced(
        &self,
        order: impl Iterator<Item = (usize, SortOptions)>,
        starts: &Bits,
    ) -> Option<Misplaced> {
        // The rows whose place an earlier key has decided.
        let mut decided = starts.clone();
        let mut first: Option<Misplaced> = None;
        let mut order = order.peekable();
        while let Some((key, direction)) = order.next() {
            let misplaced = self.test(key, Test::OutOfOrder(direction)).without(&decided);
            if let Some(row) = BooleanBuffer::from(misplaced).set_indices().next()
                && first.is_none_or(|first| row < first.row)
            {
                first = Some(Misplaced { row, key });
            }
            if order.peek().is_some() {
                decided.union(&self.test(key, Test::Differs));
            }
        }
        first
    }
}
