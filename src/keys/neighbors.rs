//! Compares each row of a batch with the row before it, which may be the last of an earlier batch.

use arrow_schema::SortOptions;

use super::sortable::{OwnedRow, Sortable, Test};
use crate::kernels::bitmap::bits::Bits;
use crate::runtime::schedule::Schedule;

pub struct Neighbors<'a> {
    pub keys: &'a [Sortable],
    /// The row that immediately precedes `keys`. `None` at the start of the input.
    pub before: Option<&'a OwnedRow>,
    pub schedule: Schedule,
}

/// A row that sorts before the previous row, and the index of the key that decides it.
#[derive(Clone, Copy)]
pub struct Misplaced {
    pub row: usize,
    pub key: usize,
}

impl Neighbors<'_> {
    /// For each row, whether `test` holds between it and the previous row in the key column `key`.
    pub fn test(&self, key: usize, test: Test) -> Bits {
        let column = &self.keys[key];
        let mut passes = column.test_neighbors(test, column.len(), self.schedule);
        if self.before.is_some_and(|before| test.passes(before.value(key), column.value(0))) {
            passes.set(0);
        }
        passes
    }

    /// The first row that violates `order`. Rows set in `decided` begin a partition and are exempt.
    /// It adds to those the rows that differ from their predecessor in any key but the last.
    pub fn first_misplaced(
        &self,
        order: impl Iterator<Item = (usize, SortOptions)>,
        decided: &mut Bits,
    ) -> Option<Misplaced> {
        let mut first: Option<Misplaced> = None;
        let mut order = order.peekable();
        while let Some((key, direction)) = order.next() {
            let misplaced = self.test(key, Test::OutOfOrder(direction)).without(decided);
            if let Some(row) = misplaced.ones().next()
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
