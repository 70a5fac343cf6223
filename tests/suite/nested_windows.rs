//! Nested windows and the clauses of a statement: what they share, hold and spill.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use windrow::sql::Query;
use windrow::{Budget, ErrorKind, InputOrder, Plan, Result, Stream};

use crate::allocations::peak_bytes;
use crate::example::{Example, texts};
use crate::memory::{drain, slices};

const MEGABYTE: usize = 1 << 20;
const W: &str = "WINDOW w AS (PARTITION BY g ORDER BY n)";
const THREE_LEVELS: &str = "sum(rank() OVER (PARTITION BY n % 5 ORDER BY x - lag(x) OVER w)) OVER (w ROWS 3 PRECEDING) + x";

/// `group` gives each row's `g`.
fn example(rows: i64, group: fn(i64) -> i64) -> Example {
    let column = |value: fn(i64) -> i64| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values((0..rows).map(value)))
    };
    Example::new([("g", column(group)), ("x", column(|row| row * 7919 % 10_007))])
}

fn stream(example: &Example, items: &str, clauses: &str, order: InputOrder) -> Stream {
    let schema = example.batch.schema();
    let query = Query::parse(&format!("SELECT {items} FROM 'in' {clauses}")).unwrap();
    query.prepare(&schema).unwrap().stream(schema, order, &example.options).unwrap()
}

fn last_column(stream: Stream, batch: &RecordBatch) -> Result<Vec<String>> {
    let mut values = Vec::new();
    drain(stream, slices(batch, 1000), |column| values.extend(texts(column)))?;
    Ok(values)
}

#[test]
fn a_later_level_reuses_the_order_of_an_earlier_one() {
    let example = example(100, |row| row % 7);
    // Only the outer window needs the peer groups.
    let expr = example.expr(&format!("count(rank() OVER (ORDER BY lag(x) OVER w)) OVER w {W}"));
    let plan = Plan::from_exprs(example.batch.schema(), &[expr], &example.options).unwrap();
    let lines = plan.explain(&example.batch).unwrap();
    let is_reused = Vec::from_iter(
        lines.lines().map(|line| line.contains("in the order of an earlier window")),
    );
    assert_eq!(is_reused, [false, false, true], "{lines}");
    let counts = Vec::from_iter((0..100).map(|row| (row / 7 + 1).to_string()));
    assert_eq!(texts(&plan.evaluate(&example.batch).unwrap()[0]), counts);
}

#[test]
fn levels_keep_to_one_budget_and_spill() {
    let example = example(150_000, |row| row % 701);
    let wanted = texts(&example.evaluate(&format!("{THREE_LEVELS} {W}")).unwrap());
    let start = |budget| stream(&example, THREE_LEVELS, W, InputOrder::any()).with_budget(budget);
    let limit = 6 * MEGABYTE;
    assert_eq!(
        last_column(start(Budget::new(limit).with_spill()), &example.batch).unwrap(),
        wanted
    );
    assert_eq!(
        last_column(start(Budget::new(limit)), &example.batch).unwrap_err().kind(),
        ErrorKind::Limit
    );

    let mut serial = Example { batch: example.batch.clone(), options: example.options.clone() };
    serial.options.parallel = false;
    let budgeted = stream(&serial, THREE_LEVELS, W, InputOrder::any())
        .with_budget(Budget::new(limit).with_spill());
    let peak = peak_bytes(|| {
        assert_eq!(drain(budgeted, slices(&example.batch, 1000), |_| {}).unwrap(), 150_000);
    });
    assert!(peak <= limit as isize, "{peak}");
}

#[test]
fn ties_of_an_outer_window_keep_the_input_order_when_any_output_order_will_do() {
    let example = example(150_000, |row| row % 701);
    let item = "row_number() OVER (ORDER BY sign(lag(x) OVER w)) * 1000000 + n";
    let budget = Budget::new(4 * MEGABYTE).with_spill().with_any_output_order();
    let spilling = stream(&example, item, W, InputOrder::any()).with_budget(budget);
    let mut values = last_column(spilling, &example.batch).unwrap();
    let mut wanted = texts(&example.evaluate(&format!("{item} {W}")).unwrap());
    values.sort();
    wanted.sort();
    assert!(values == wanted);
}

#[test]
fn the_budget_that_an_error_names_is_enough_for_all_levels() {
    let example = example(100_000, |_| 0);
    let start = |bytes| {
        stream(&example, "median(x - lag(x) OVER w) OVER ()", W, InputOrder::any())
            .with_budget(Budget::new(bytes).with_spill())
    };
    let needed =
        last_column(start(3 * MEGABYTE), &example.batch).unwrap_err().needed_budget().unwrap();
    assert_eq!(last_column(start(needed), &example.batch).unwrap().len(), 100_000);
}

#[test]
fn sorted_input_streams_through_all_levels() {
    let example = example(50_000, |row| row / 20_000);
    let item = "max(x - lag(x) OVER w) OVER (w ROWS 9 PRECEDING)";
    let mut stream = stream(&example, item, W, InputOrder::sorted());
    let mut values = Vec::new();
    for batch in slices(&example.batch, 500) {
        stream.push(batch).unwrap();
        while let Some(output) = stream.next_batch().unwrap() {
            values.extend(texts(output.column(3)));
        }
        assert_eq!(stream.metrics().output_rows, stream.metrics().input_rows);
        assert!(stream.retained_bytes() < 50_000, "{}", stream.retained_bytes());
    }
    assert_eq!(values, texts(&example.evaluate(&format!("{item} {W}")).unwrap()));
}

#[test]
fn a_promised_order_is_checked_on_computed_keys() {
    let example = example(10, |_| 0);
    let sorted = stream(&example, "rank() OVER (ORDER BY -n)", "", InputOrder::sorted());
    assert_eq!(last_column(sorted, &example.batch).unwrap_err().kind(), ErrorKind::Unsorted);
}

#[test]
fn a_filter_on_a_rank_is_a_top_n_beside_expressions() {
    let example = example(400_000, |row| row % 3);
    let rank = "row_number() OVER (PARTITION BY g + 1 ORDER BY -x, n)";
    for (clauses, rows) in [
        ("WHERE x > 5 QUALIFY place <= 2", 6),
        ("QUALIFY 3 > place AND g <> 0", 4),
        ("QUALIFY place BETWEEN 2 AND 4", 9),
    ] {
        // The budget is far below the input's size, and allows no spill.
        let items = format!("{rank} AS place, place * x");
        let top = stream(&example, &items, clauses, InputOrder::any())
            .with_budget(Budget::new(4 * MEGABYTE));
        assert_eq!(last_column(top, &example.batch).unwrap().len(), rows, "{clauses}");
    }
}

#[test]
fn where_comes_first_and_items_last() {
    let example = example(6, |_| 0);
    for (items, clauses, wanted) in [
        ("count(*) OVER ()", "WHERE n > 4", &["2", "2"][..]),
        ("count(*) OVER ()", "QUALIFY n > 4", &["6", "6"]),
        ("n * 2 AS twice, twice + 1", "WHERE twice = 4", &["5"]),
        ("lag(n) OVER (ORDER BY n) AS last", "QUALIFY last > 4 OR last IS NULL", &["null", "5"]),
        ("12 % (n - 2)", "QUALIFY rank() OVER (ORDER BY n) > 4", &["0", "0"]),
        ("12 % (n - 2)", "LIMIT 1", &["0"]),
        ("1", "WHERE NULL", &[]),
    ] {
        let values =
            last_column(stream(&example, items, clauses, InputOrder::any()), &example.batch);
        assert_eq!(values.unwrap(), wanted, "{items} {clauses}");
    }
}
