//! What window joins hold and spill, against the allocator's count.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use windrow::{Budget, ErrorKind, JoinOrder, Metrics, Options, Result};

use crate::allocations::peak_bytes;
use crate::example::{Example, texts};
use crate::joins::Tables;
use crate::memory::slices;

const MEGABYTE: usize = 1 << 20;
const KEYS: &str = "PARTITION BY k ORDER BY t";

/// `key` and `time` give the keys of each row.
fn table(rows: i64, key: impl Fn(i64) -> i64, time: impl Fn(i64) -> i64) -> RecordBatch {
    let keys: ArrayRef =
        Arc::new(StringArray::from_iter_values((0..rows).map(|row| format!("key {}", key(row)))));
    let times = Arc::new(Int64Array::from_iter_values((0..rows).map(time)));
    let values = Arc::new(Int64Array::from_iter_values((0..rows).map(|row| row * 7919 % 10_007)));
    Example::new([("k", keys), ("t", times), ("x", values)]).batch
}

fn shuffled(row: i64) -> i64 {
    row * 104_729 % 200_003
}

/// Asserts that a stream on one thread gives what the tables in memory give, and allocates no more than its budget.
#[track_caller]
fn stream_within(limit: usize, tables: &Tables, sql: &str, order: JoinOrder) -> Result<Metrics> {
    let wanted = tables.evaluate(sql).unwrap();
    let mut options = Options::default();
    options.parallel = false;
    let right = Vec::from_iter(slices(&tables.right, 1000).map(Ok));
    let stream = tables.plan(sql, &options)?.stream(right, order)?;
    let mut stream = stream.with_budget(Budget::new(limit).with_spill());
    let mut rest = &wanted[..];
    let mut run = || -> Result<()> {
        for batch in slices(&tables.left, 1000).map(Some).chain([None]) {
            match batch {
                Some(batch) => stream.push(batch)?,
                None => stream.finish()?,
            }
            while let Some(output) = stream.next_batch()? {
                for part in slices(&output, 100) {
                    let got = texts(part.column(part.num_columns() - 1));
                    assert_eq!(got, rest.split_off(..got.len()).unwrap(), "{sql}");
                }
            }
        }
        Ok(())
    };
    let mut outcome = Ok(());
    let peak = peak_bytes(|| outcome = run());
    assert!(peak <= limit as isize, "{sql} held {peak} bytes, past its budget of {limit}");
    outcome?;
    assert!(rest.is_empty(), "{sql} left out {} rows", rest.len());
    Ok(stream.metrics())
}

/// Windows that reach only some rows, or carry a state of the others.
fn bounded_windows() -> [String; 7] {
    [
        format!(
            "max(x) OVER ({KEYS} RANGE BETWEEN 50 PRECEDING AND 50 FOLLOWING INCLUDE PREVAILING)"
        ),
        format!("last_value(k) OVER ({KEYS})"),
        format!("sum(x) OVER ({KEYS})"),
        format!("median(x) OVER ({KEYS} ROWS 4 PRECEDING)"),
        format!("lead(x, 2) OVER ({KEYS}) - lag(x, 3) OVER ({KEYS})"),
        format!("first_value(x) OVER ({KEYS})"),
        format!("count(*) OVER ({KEYS} GROUPS BETWEEN 2 PRECEDING AND 1 FOLLOWING)"),
    ]
}

#[test]
fn many_keys_spill_by_hash() {
    let tables = Tables {
        left: table(40_000, |row| row % 701, shuffled),
        right: table(100_000, |row| row % 809, shuffled),
    };
    let sql = format!("median(x) OVER ({KEYS}) + count(*) OVER (PARTITION BY x % 97)");
    assert!(
        stream_within(3 * MEGABYTE, &tables, &sql, JoinOrder::Any).unwrap().spilled_rows >= 140_000
    );
}

#[test]
fn a_key_that_is_too_large_alone_is_sorted_on_disk() {
    let key = |row| if row % 10 == 0 { row % 701 } else { 0 };
    let tables =
        Tables { left: table(30_000, key, shuffled), right: table(100_000, key, shuffled) };
    for sql in bounded_windows() {
        assert!(
            stream_within(2 * MEGABYTE, &tables, &sql, JoinOrder::Any).unwrap().spilled_rows
                >= 130_000
        );
    }
    stream_within(2 * MEGABYTE, &tables, "sum(x) OVER (PARTITION BY k)", JoinOrder::Any).unwrap();
    let without_ties = "count(*) OVER (PARTITION BY k RANGE UNBOUNDED PRECEDING EXCLUDE TIES)";
    let few_rows = Tables { left: tables.left.slice(0, 10), right: tables.right.slice(0, 30_000) };
    for megabytes in 1..4 {
        // Its one row is right, if the budget has room for all its peers.
        let outcome = stream_within(megabytes * MEGABYTE, &few_rows, without_ties, JoinOrder::Any);
        assert!(outcome.err().is_none_or(|error| error.kind() == ErrorKind::Limit));
    }
    let error =
        stream_within(2 * MEGABYTE, &tables, "median(x) OVER (PARTITION BY k)", JoinOrder::Any)
            .unwrap_err();
    assert_eq!((error.kind(), error.window()), (ErrorKind::Limit, Some("w")), "{error}");
}

#[test]
fn few_left_rows_keep_only_the_right_rows_of_their_keys() {
    let tables = Tables {
        left: table(20, |row| row, shuffled),
        right: table(200_000, |row| row % 5003, shuffled),
    };
    let metrics =
        stream_within(2 * MEGABYTE, &tables, &format!("median(x) OVER ({KEYS})"), JoinOrder::Any);
    assert_eq!(metrics.unwrap().spilled_rows, 0);
}

#[test]
fn tables_that_turn_out_to_be_in_time_order_need_no_room_for_a_sort() {
    let in_order = |rows: i64| table(rows, |row| row % 5, move |row| row * 100_000 / rows);
    let tables = Tables { left: in_order(30_000), right: in_order(100_000) };
    let spilled = |megabytes, sql: &str| {
        stream_within(megabytes * MEGABYTE, &tables, sql, JoinOrder::Any).unwrap().spilled_rows
    };
    let narrow = format!("max(x) OVER ({KEYS} RANGE BETWEEN 50 PRECEDING AND 50 FOLLOWING)");
    assert_eq!(spilled(8, &narrow), 0);
    assert!(spilled(2, &narrow) >= 130_000);
    // These frames outgrow the budget once some results have come out.
    assert!((100_000..130_000).contains(&spilled(8, &format!("median(x) OVER ({KEYS})"))));
}

#[test]
fn a_late_row_at_the_end_of_spilled_tables_is_in_its_frames() {
    let right = table(100_000, |row| row % 5, |row| if row == 99_999 { 0 } else { row });
    let tables = Tables { left: table(30_000, |row| row % 5, |row| 3 * row), right };
    for megabytes in [2, 8] {
        stream_within(
            megabytes * MEGABYTE,
            &tables,
            &format!("count(*) OVER ({KEYS})"),
            JoinOrder::Any,
        )
        .unwrap();
    }
}

#[test]
fn inputs_in_time_order_hold_only_what_frames_reach() {
    let nested = format!("max(x - lag(x) OVER ({KEYS})) OVER ({KEYS} ROWS 3 PRECEDING)");
    // Either table may be the far denser one.
    for (left_rows, right_rows) in [(50, 100_000), (100_000, 2000), (50_000, 100_000)] {
        let evenly = |rows: i64| table(rows, |row| row % 5, move |row| row * 100_000 / rows);
        let tables = Tables { left: evenly(left_rows), right: evenly(right_rows) };
        for sql in bounded_windows().iter().chain([&nested]) {
            let outcome = stream_within(2 * MEGABYTE, &tables, sql, JoinOrder::Time);
            assert!(
                outcome.as_ref().is_ok_and(|it| it.spilled_rows == 0),
                "{sql} at {left_rows} rows: {outcome:?}"
            );
        }
    }
}

#[test]
fn a_bad_offset_in_a_row_that_is_no_current_row_is_no_error() {
    const ROWS: i64 = 100_000;
    let offsets = (0..ROWS).map(|row| if row == ROWS - 1 { 1 } else { -1 });
    let offsets: ArrayRef = Arc::new(Int64Array::from_iter_values(offsets));
    let times = Arc::new(Int64Array::from_iter_values(0..ROWS));
    let right = Example::new([("d", offsets), ("t", times)]).batch;
    let tables = Tables { left: right.slice(ROWS as usize - 1, 1), right };
    for sql in [
        "sum(t) OVER (ORDER BY t ROWS BETWEEN CURRENT ROW AND d FOLLOWING)",
        "sum(t) OVER (ORDER BY t RANGE BETWEEN CURRENT ROW AND d FOLLOWING)",
        "nth_value(t, d) OVER (ORDER BY t RANGE CURRENT ROW)",
    ] {
        assert_eq!(tables.evaluate(sql).unwrap(), ["99999"], "{sql}");
        for order in [JoinOrder::Time, JoinOrder::Any] {
            stream_within(2 * MEGABYTE, &tables, sql, order).unwrap();
        }
    }
}
