//! Cases that are longer than a task of the default size.
//!
//! Chance would seldom take so few cases past every threshold, so their calls and frames come from
//! lists: a new function needs a line in `calls`, and a new threshold one in `shapes`.

mod calls;
mod shapes;
mod table;

use arbitrary::Unstructured;
use windrow::{Options, testing};

use super::{Case, Dice};
use crate::model::Query;
pub use calls::Family;
use table::LongTable;

impl Case {
    /// More than a task of rows, under every call of a family and each of its shapes. Chance
    /// decides which call meets which shape.
    pub fn past_a_task(input: &mut Unstructured, family: Family) -> arbitrary::Result<Self> {
        let mut dice = Dice(input);
        let seed = dice.bits() ^ family as u64;
        let rows = testing::task_rows(&Options::default()) + 6000 + dice.up_to(2000);
        let mut table = LongTable::new(rows, seed);
        let queries = family.queries(&mut dice, &mut table);
        Ok(Self::long(table, queries, seed))
    }

    /// Several blocks of rows, under the windows of enough families to reach every strategy.
    pub fn for_every_strategy(input: &mut Unstructured) -> arbitrary::Result<Self> {
        let mut dice = Dice(input);
        let seed = dice.bits();
        let mut table = LongTable::new(9000 + dice.up_to(1000), seed);
        let mut queries = Vec::new();
        for family in [Family::Sums, Family::Extremes, Family::Moments, Family::Quantiles] {
            // A family's first call is a plain one, which the most strategies can run.
            let call = family.calls()[0].query(&mut table);
            queries
                .extend(family.shapes().iter().map(|shape| shape.apply(call.clone(), &mut table)));
        }
        queries.extend(Family::Bits.queries(&mut dice, &mut table));
        Ok(Self::long(table, queries, seed))
    }

    /// One call of each family, over a partition of more than 2^20 rows. Its outputs are written
    /// past the cache, its sort has a bucket that threads share, and its running frames climb five
    /// levels of the tree of totals.
    pub fn past_a_million(input: &mut Unstructured) -> arbitrary::Result<Self> {
        Ok(Self::of_every_family(Dice(input), 1_110_000))
    }

    /// One call of each family, over just more than a task of rows.
    pub fn every_family(input: &mut Unstructured) -> arbitrary::Result<Self> {
        Ok(Self::of_every_family(Dice(input), testing::task_rows(&Options::default()) + 1))
    }

    fn of_every_family(mut dice: Dice, fewest_rows: usize) -> Self {
        let seed = dice.bits();
        let mut table = LongTable::new(fewest_rows + dice.up_to(2000), seed);
        let query = |family: Family| {
            family.longest_shape().apply(family.calls()[0].query(&mut table), &mut table)
        };
        let queries = Family::ALL.map(query).into();
        Self::long(table, queries, seed)
    }

    fn long(table: LongTable, queries: Vec<Query>, seed: u64) -> Self {
        Self { table: table.table, queries, options: Options::default(), has_one_order: true, seed }
    }
}

impl Family {
    /// Each of its calls and each of its shapes, in at least one query.
    fn queries(self, dice: &mut Dice, table: &mut LongTable) -> Vec<Query> {
        let calls = self.calls();
        let shapes = self.shapes();
        let first_call = dice.up_to(calls.len() - 1);
        let query = |index: usize| {
            let call = calls[(first_call + index) % calls.len()].query(table);
            shapes[index % shapes.len()].apply(call, table)
        };
        (0..calls.len().max(shapes.len())).map(query).collect()
    }
}
