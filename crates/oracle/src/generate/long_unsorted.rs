//! Unsorted tables past the thresholds of grouping, folding and selection, in default blocks.

use arbitrary::Unstructured;
use arrow_schema::DataType::{self, Int64, Utf8, Utf8View};
use fastrand::Rng;
use windrow::Function::{self, *};
use windrow::{Options, testing};

use super::key_shapes::{KeyShape, dictionary_of};
use super::unsorted::{Layout, Trend, whole_partition};
use super::{Case, Dice};
use crate::model::{Callee, Column, Operand, Query, Table, Unit, Value};

/// What a long unsorted table is made to reach.
#[derive(Clone, Copy, Debug)]
pub enum Threshold {
    /// Text keys in time order, so many that a task stops coding them in a table of its own.
    ManyTextKeys,
    /// Dictionary keys in time order, but for late rows in every task.
    LateRows,
    /// Two partitions in which time falls.
    FallingRows,
    /// A shuffled order key of text without repeats.
    TextOrder,
    /// Folds of more partitions than a task has rows.
    ManyGroups,
    /// Folds of a hot key's rows, in several stretches.
    FewGroups,
    /// A quantile of a partition that threads share.
    GiantPartition,
}

const VALUE: Operand = Operand::Column(0);
const LABEL: Operand = Operand::Column(1);

impl Case {
    /// A table past this threshold, under a few windows with the same keys.
    pub fn past(input: &mut Unstructured, threshold: Threshold) -> arbitrary::Result<Self> {
        use {KeyShape::*, Layout::*, Threshold::*, Trend::*};
        let seed = Dice(input).bits();
        let rng = &mut Rng::with_seed(seed);
        let options = Options::default();
        let tasks = if matches!(threshold, GiantPartition) { 4 } else { 1 };
        let rows = tasks * testing::task_rows(&options) + 5000 + rng.usize(..1000);

        let lag = call(Lag, &[VALUE]);
        let rank = call(Rank, &[]);
        let sum = whole(call(Sum, &[VALUE]));
        let first_least = whole(call(MinBy, &[VALUE, LABEL]));
        let distinct = whole(Query { distinct: true, ..call(Count, &[LABEL]) });
        let fingerprint = whole(Query { args: vec![VALUE], ..Query::new(Callee::Fingerprint) });
        let (partition, layout, queries): (&[(KeyShape, DataType)], _, _) = match threshold {
            ManyTextKeys => (&[(Pairs, Utf8View), (Two, Int64)], InInput(Rising), vec![lag, rank]),
            LateRows => (&[(Hot, dictionary_of(Utf8))], InInput(Late), vec![lag, rank]),
            FallingRows => (&[(Two, Utf8)], InPartitions(Falling), vec![lag, rank]),
            TextOrder => (&[], Shuffled, vec![lag]),
            ManyGroups => (&[(Unique, Utf8)], InInput(Rising), vec![sum, distinct]),
            FewGroups => {
                (&[(Hot, Int64)], InInput(Rising), vec![first_least, fingerprint, distinct])
            }
            GiantPartition => (&[], Shuffled, vec![whole(call(Median, &[VALUE]))]),
        };

        let values = (0..rows).map(|_| Value::int(rng.i64(..) >> 20)).collect();
        let labels = Tens.column(&Int64, rows, rng);
        let table = Table { rows, columns: vec![Column::plain(Int64, values), labels] };
        let mut case = Self { table, queries, options, has_one_order: true, seed };
        let mut partition_by = Vec::new();
        for (shape, stored_as) in partition {
            partition_by.push(case.add_key(shape.column(stored_as, rows, rng)));
        }
        let order_by = match threshold {
            GiantPartition => vec![],
            TextOrder => vec![case.add_key(Unique.column(&Utf8, rows, rng))],
            ManyTextKeys | LateRows | FallingRows | ManyGroups | FewGroups => {
                vec![case.add_key(Tens.column(&Int64, rows, rng))]
            }
        };
        for query in &mut case.queries {
            query.partition_by = partition_by.clone();
            query.order_by = order_by.clone();
        }
        Ok(case.laid_out(layout, rng))
    }
}

fn call(function: Function, args: &[Operand]) -> Query {
    Query { args: args.to_vec(), ..Query::new(Callee::BuiltIn(function)) }
}

fn whole(query: Query) -> Query {
    Query { frame: Some(whole_partition(Unit::Rows)), ..query }
}
