//! The first rows of each partition.

use std::sync::Arc;

use arrow_array::RecordBatch;
use fastrand::Rng;
use windrow::{Budget, ErrorKind, Function, Metrics, TopN, testing};

use super::any_order::batches;
use super::budgets::FilesInMemory;
use crate::Case;
use crate::model::{Callee, Column, Query, Table, Value, decode};
use crate::naive::{Expected, Oracle};

const MAX_ROWS_SPILLED: usize = 600;
/// A rank keeps no rows, so this is enough to spill with blocks of any size.
const ENOUGH_BYTES: usize = 2 << 20;

/// Under the first window's keys, [`TopN`] keeps just the rows to which the oracle gives one of the
/// first ranks: in input order, with all their columns and that rank. That holds under a tiny budget
/// too. Says whether it spilled.
pub fn top_n(case: &Case) -> bool {
    let mut has_spilled = false;
    let rng = &mut Rng::with_seed(case.seed);
    let table = &numbered(&case.table);
    let mut options = case.options.clone();
    // Rows are pruned every few tasks, so tasks must be short for that to happen before the end.
    if rng.u8(..4) > 0 {
        options = testing::with_block_rows(options, 1 + table.rows / 200);
    }
    for function in [Function::RowNumber, Function::Rank, Function::DenseRank] {
        let query = Query {
            partition_by: case.queries[0].partition_by.clone(),
            order_by: case.queries[0].order_by.clone(),
            ..Query::new(Callee::BuiltIn(function))
        };
        let n = [0, 1, 1, 1, 2, 2, 3, 5, 20, usize::MAX][rng.usize(..10)];
        let how = format!("{function} <= {n}");

        let window = query.call().over(query.over());
        let start = || TopN::new(table.schema(), &window, n, &options).expect("a rank");
        let schema = start().schema();
        let inputs = batches(table, rng);
        let first_budget =
            (table.rows <= MAX_ROWS_SPILLED && rng.bool()).then(|| rng.usize(1..20_000));
        let (outputs, metrics) = run(&start, &inputs, first_budget);
        has_spilled |= metrics.spill_files > 0;
        let mut kept = vec![Vec::new(); table.columns.len() + 1];
        for batch in outputs {
            assert_eq!(batch.schema(), schema, "{how}");
            for (kept, column) in kept.iter_mut().zip(batch.columns()) {
                column.to_data().validate_full().expect("a valid array");
                kept.extend(decode(column));
            }
        }

        let oracle = Oracle::new(table, &query, &options);
        let rank = |row| match oracle.evaluate(row) {
            Ok(Expected::Exactly(rank)) => rank,
            other => panic!("{other:?} is no rank"),
        };
        let rows = Vec::from_iter((0..table.rows).filter(|&row| *rank(row).as_int() <= n.into()));
        for (index, column) in table.columns.iter().enumerate().rev() {
            assert_eq!(kept[index], column.pick(&rows), "{how}: column {index}");
        }
        let ranks = Vec::from_iter(rows.into_iter().map(rank));
        assert_eq!(kept[table.columns.len()], ranks, "{how}: the ranks");
    }
    has_spilled
}

/// With a first budget, it takes the smallest of a doubling series that isn't refused.
fn run(
    start: &dyn Fn() -> TopN,
    inputs: &[RecordBatch],
    first_budget: Option<usize>,
) -> (Vec<RecordBatch>, Metrics) {
    let mut top = start();
    if let Some(bytes) = first_budget {
        top = top
            .with_budget(Budget::new(bytes).with_spill_store(Arc::new(FilesInMemory::default())));
    }
    let pushed = inputs.iter().try_for_each(|batch| top.push(batch.clone()));
    let metrics = top.metrics();
    match (pushed.and_then(|()| top.finish()), first_budget) {
        (Ok(outputs), _) => (outputs, metrics),
        (Err(error), Some(bytes)) if error.kind() == ErrorKind::Limit && bytes < ENOUGH_BYTES => {
            run(start, inputs, Some(2 * bytes))
        }
        (Err(error), _) => panic!("under a budget of {first_budget:?}: {error}"),
    }
}

/// The table with a last column of row numbers, which tells rows apart that are otherwise equal.
fn numbered(table: &Table) -> Table {
    let mut table = table.clone();
    let numbers = (0..table.rows).map(Value::int).collect();
    table.columns.push(Column::plain(arrow_schema::DataType::Int64, numbers));
    table
}
