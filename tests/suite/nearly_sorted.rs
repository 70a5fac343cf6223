//! Rows that are in order but for one flaw, or by their partitions alone.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Float64Array, Int64Array};
use windrow::testing;

use crate::example::Example;

const ROWS: usize = 100;

/// Compares the ranks in two interleaved partitions with a count of the rows that are ahead.
fn assert_repaired(times: Vec<i64>) {
    let ahead =
        |row: usize| (row % 2..ROWS).step_by(2).filter(|&it| times[it] < times[row]).count();
    let wanted = Vec::from_iter((0..ROWS).map(|row| 1 + ahead(row) as i64));
    let partitions = Int64Array::from_iter_values((0..ROWS as i64).map(|row| row % 2));
    let columns: [(_, ArrayRef); 2] =
        [("g", Arc::new(partitions)), ("t", Arc::new(Int64Array::from(times.clone())))];
    let mut table = Example::new(columns);
    table.options = testing::with_block_rows(table.options, 4);
    let plan = table.plan(table.window("rank() OVER (PARTITION BY g ORDER BY t)")).unwrap();
    assert_eq!(plan.explain(&table.batch).unwrap(), "w: grouped and repaired\n", "{times:?}");
    let ranks = plan.evaluate(&table.batch).unwrap().remove(0);
    assert_eq!(ranks.as_primitive::<Int64Type>().values(), &wanted[..], "{times:?}");
}

#[test]
fn a_burst_of_late_rows_goes_to_its_place() {
    // These places put the burst at each distance from the edge of a task.
    for first in 10..40 {
        let mut times = Vec::from_iter(0..ROWS as i64);
        times[first..first + 6].iter_mut().for_each(|time| *time -= 9);
        assert_repaired(times);
    }
}

#[test]
fn a_single_tie_makes_peers() {
    let times = Int64Array::from(vec![1, 2, 2, 3, 4]);
    let partitions = Int64Array::from(vec![1, 0, 0, 1, 0]);
    Example::new([("g", Arc::new(partitions) as ArrayRef), ("t", Arc::new(times))])
        .gives("rank() OVER (PARTITION BY g ORDER BY t)", "1, 1, 1, 2, 3");
}

#[test]
fn floats_of_both_signs_are_ranked_in_partitions_that_come_in_order() {
    // The last two differ only in their lowest bit.
    let values =
        [Some(-2.5), None, Some(0.0), Some(3.0), Some(-0.5), Some(1.0), Some(1.0 + f64::EPSILON)];
    let value = |row: usize| values[row * 3 % values.len()];
    let partitions = Int64Array::from_iter_values((0..ROWS as i64).map(|row| row / 20));
    let floats = Float64Array::from_iter((0..ROWS).map(value));
    let mut table =
        Example::new([("g", Arc::new(partitions) as ArrayRef), ("x", Arc::new(floats))]);
    table.options = testing::with_block_rows(table.options, 4);
    for (order, sign, null) in [("NULLS FIRST", 1.0, -9.0), ("DESC NULLS LAST", -1.0, 9.0)] {
        let key = |row: usize| value(row).map_or(null, |x| sign * x);
        let ahead =
            |row: usize| (0..ROWS).filter(|&it| it / 20 == row / 20 && key(it) < key(row)).count();
        let wanted = Vec::from_iter((0..ROWS).map(|row| (1 + ahead(row)).to_string()));
        table
            .gives(&format!("rank() OVER (PARTITION BY g ORDER BY x {order})"), &wanted.join(", "));
    }
}
