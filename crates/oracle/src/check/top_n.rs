//! The first rows of each partition.

use fastrand::Rng;
use windrow::{Function, TopN, testing};

use super::any_order::batches;
use crate::Case;
use crate::model::{Callee, Column, Query, Table, Value, decode};
use crate::naive::{Expected, Oracle};

/// Under the first window's keys, [`TopN`] keeps just the rows to which the oracle gives one of the
/// first ranks: in input order, with all their columns and that rank.
pub fn top_n(case: &Case) {
    let rng = &mut Rng::with_seed(case.seed);
    let table = &numbered(&case.table);
    let mut options = case.options.clone();
    // Rows are sifted every few tasks, so tasks must be short for that to happen before the end.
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
        let mut top = TopN::new(table.schema(), &window, n, &options).expect("a rank");
        let schema = top.schema();
        batches(table, rng).into_iter().for_each(|batch| top.push(batch).expect("rows"));
        let mut kept = vec![Vec::new(); table.columns.len() + 1];
        for batch in top.finish().expect("ranks") {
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
}

/// The table with a last column of row numbers, which tells rows apart that are otherwise equal.
fn numbered(table: &Table) -> Table {
    let mut table = table.clone();
    let numbers = (0..table.rows).map(Value::int).collect();
    table.columns.push(Column::plain(arrow_schema::DataType::Int64, numbers));
    table
}
