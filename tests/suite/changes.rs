//! Worked examples of changes, runs and the options for time series.

use std::sync::Arc;

use arrow_array::{ArrayRef, IntervalMonthDayNanoArray, StructArray};
use arrow_buffer::IntervalMonthDayNano;
use arrow_schema::{DataType, TimeUnit};
use windrow::ErrorKind::{InvalidWindow, Overflow};
use windrow::{Dialect, IntervalOrder};

use crate::example::{Example, array, floats, ints};

#[test]
fn differences_growth_and_shares() {
    Example::new([("v", ints("4, 5, null, 1"))])
        .gives("diff(v) OVER (ORDER BY n)", "null, 1, null, null")
        .gives("diff(v) IGNORE NULLS OVER (ORDER BY n)", "null, 1, null, -4")
        .gives("diff(v, -2) OVER (ORDER BY n)", "null, 4, null, null")
        .gives("pct_change(v, 2) OVER (ORDER BY n)", "null, null, null, -0.8")
        .gives("ratio_to_report(v) OVER ()", "0.4, 0.5, null, 0.1")
        .gives("drawdown(v) OVER (ORDER BY n)", "0, 0, null, -0.8");
    Example::new([("v", ints("1, -1"))]).gives("ratio_to_report(v) OVER ()", "null, null");
}

#[test]
fn a_difference_is_signed_and_overflows_as_a_sum_does() {
    let example = Example::new([
        ("u", array(DataType::UInt64, "18446744073709551615, 18446744073709551613")),
        ("far", ints("-2, 9223372036854775807")),
        ("day", array(DataType::Date32, "2024-02-28, 2024-03-01")),
    ]);
    example
        .gives("diff(u) OVER (ORDER BY n)", "null, -2")
        .has_type("diff(day) OVER (ORDER BY n)", DataType::Duration(TimeUnit::Second))
        .gives("diff(day) OVER (ORDER BY n)", "null, PT172800S")
        .fails("diff(far) OVER (ORDER BY n)", Overflow, Some("far"), "overflows BIGINT");
    example
        .dialect(Dialect::Hive)
        .gives("diff(far) OVER (ORDER BY n)", "null, -9223372036854775807");
}

#[test]
fn sessions_events_and_streaks() {
    Example::new([
        ("t", ints("0, 10, 21, 22, null, null")),
        ("s", array(DataType::Utf8, "a, a, null, null, b, a")),
        ("b", array(DataType::Boolean, "true, false, null, true, true, false")),
    ])
    .gives("session_number(10) OVER (ORDER BY t)", "1, 1, 2, 2, 3, 3")
    .gives("conditional_true_event(b) OVER (ORDER BY n)", "1, 1, 1, 2, 3, 3")
    .gives("conditional_change_event(s) OVER (ORDER BY n)", "0, 0, 0, 0, 0, 1")
    .gives("streak(s) OVER (ORDER BY n)", "1, 2, 1, 2, 1, 1")
    .gives("count_if(b) OVER (ORDER BY n ROWS 1 PRECEDING)", "1, 1, 0, 1, 2, 1")
    .gives("any_value(s) OVER (ORDER BY n ROWS 1 PRECEDING)", "a, a, a, null, b, b")
    .gives("approx_distinct(s) OVER (ORDER BY n)", "1, 1, 1, 1, 2, 2");
}

/// The values with extrapolation are DuckDB's.
#[test]
fn fill_follows_the_line_between_the_nearest_values() {
    let sql = "fill(v) OVER (ORDER BY n)";
    let example = Example::new([("v", ints("null, 0, null, null, 2, null, null, -9, null"))]);
    example.gives(sql, "-1, 0, 0, 1, 2, -1, -5, -9, -13");
    example
        .with(|it| it.fill_extrapolates = false)
        .gives(sql, "null, 0, 0, 1, 2, -1, -5, -9, null");
    Example::new([("v", array(DataType::Int8, "null, 100, 120, null"))])
        .gives(sql, "80, 100, 120, null");
    Example::new([("v", floats("1, null, inf, NaN, 5"))])
        .gives(sql, "1, 2, inf, NaN, 5")
        .gives("fill(v, nan_as_null => true) OVER (ORDER BY n)", "1, 2, inf, 4, 5");
}

/// The values are those of pandas' `rolling(3, min_periods=2)`, `ffill` and `shift`.
#[test]
fn minimum_count_and_nan_as_null() {
    Example::new([("v", floats("1, NaN, 3, 4, NaN, NaN"))])
        .gives(
            "avg(v, min_count => 2, nan_as_null => true) OVER (ORDER BY n ROWS 2 PRECEDING)",
            "null, null, 2, 3.5, 3.5, null",
        )
        .gives(
            "last_value(v, nan_as_null => true) IGNORE NULLS OVER (ORDER BY n)",
            "1, 1, 3, 4, 4, 4",
        )
        .gives("lag(v, nan_as_null => true) OVER (ORDER BY n)", "null, 1, null, 3, 4, null");
}

#[test]
fn infinities_as_null_and_nan_for_null() {
    Example::new([("v", floats("1, inf, 3, NaN, -inf, null")), ("i", ints("1, 2, 3, 4, 5, 6"))])
        .gives(
            "sum(v, non_finite_as_null => true) OVER (ORDER BY n ROWS 1 PRECEDING)",
            "1, 1, 3, 3, null, null",
        )
        .gives(
            "sum(v, non_finite_as_null => true, null_as_nan => true) OVER (ROWS 1 PRECEDING)",
            "1, 1, 3, 3, NaN, NaN",
        )
        .gives("lead(v, null_as_nan => true) OVER ()", "inf, 3, NaN, -inf, NaN, NaN")
        .gives("lag(i, null_as_nan => true) OVER ()", "null, 1, 2, 3, 4, 5");
}

#[test]
fn a_matrix_must_have_whole_rows() {
    let example = Example::new([("v", floats("1, 2, 3, 4, 5, 6"))]);
    let plan = example.plan(example.window("sum(v) OVER (ROWS 1 PRECEDING)")).unwrap();
    for columns in [0, 4, usize::MAX] {
        let error = plan.evaluate_matrix(&example.batch, columns).unwrap_err();
        assert!(error.to_string().contains("6 values don't fill rows"), "{error}");
    }
    assert!(plan.evaluate_matrix(&example.batch, 3).unwrap().is_none());
    assert!(plan.evaluate_matrix(&example.batch.slice(0, 0), 0).unwrap().is_none());
}

#[test]
fn open_ends_and_frames_that_end_at_the_row() {
    let example = Example::new([("t", ints("0, 1, 2, 2, 4"))]);
    for (bounds, counts) in [
        ("2 PRECEDING AND CURRENT ROW", "1, 2, 4, 4, 3"),
        ("2 PRECEDING AND CURRENT ROW ONLY", "1, 2, 3, 4, 3"),
        ("2 PRECEDING EXCLUSIVE AND CURRENT ROW ONLY", "1, 2, 2, 3, 1"),
        ("2 PRECEDING AND CURRENT ROW EXCLUSIVE", "0, 1, 2, 2, 2"),
        ("CURRENT ROW EXCLUSIVE AND 2 FOLLOWING EXCLUSIVE", "1, 2, 0, 0, 0"),
        ("UNBOUNDED PRECEDING AND CURRENT ROW EXCLUSIVE", "0, 1, 2, 2, 4"),
    ] {
        example.gives(&format!("count(*) OVER (ORDER BY t RANGE BETWEEN {bounds})"), counts);
    }
}

#[test]
fn intervals_order_by_their_length() {
    const HOUR: i64 = 3_600_000_000_000;
    let lengths = [(0, 0, 30 * HOUR), (0, 1, 0), (1, 0, 0), (0, 29, 24 * HOUR), (0, 62, 0)];
    let values =
        lengths.map(|(months, days, nanos)| IntervalMonthDayNano::new(months, days, nanos));
    let plain: ArrayRef = Arc::new(IntervalMonthDayNanoArray::from(values.to_vec()));
    let nested = Arc::new(StructArray::try_from(vec![("inner", plain.clone())]).unwrap());
    let example = Example::new([("v", plain), ("nested", nested)]);
    let by_range = "count(*) OVER (ORDER BY v RANGE INTERVAL 1 MONTH PRECEDING)";
    example
        .gives("rank() OVER (ORDER BY v)", "2, 1, 3, 3, 5")
        .gives("rank() OVER (ORDER BY nested)", "2, 1, 3, 3, 5")
        .gives(by_range, "2, 1, 4, 4, 1");
    example
        .with(|options| options.interval_order = IntervalOrder::Fields)
        .gives("rank() OVER (ORDER BY v)", "1, 2, 5, 3, 4")
        .fails(by_range, InvalidWindow, Some("v"), "order by their length");
}

#[test]
fn duckdb_puts_nulls_last_in_both_directions() {
    Example::new([("k", ints("null, 1"))])
        .dialect(Dialect::DuckDb)
        .gives("rank() OVER (ORDER BY k)", "2, 1")
        .gives("rank() OVER (ORDER BY k DESC)", "2, 1");
}

#[test]
fn settings_that_make_no_sense_are_refused() {
    let example = Example::new([("s", array(DataType::Utf8, "p, q"))]);
    for (sql, column, cause) in [
        ("lag(n, min_count => 2) OVER ()", None, "doesn't take min_count"),
        ("sum(n, alpha => 0.5) OVER ()", None, "doesn't take alpha"),
        ("ewm_avg(n) OVER ()", None, "either alpha or half_life"),
        ("ewm_avg(n, alpha => 1.5) OVER ()", None, "at most 1"),
        ("ewm_avg(n, half_life => 0) OVER (ORDER BY n)", None, "above 0"),
        ("ewm_avg(n, half_life => 2) OVER (ORDER BY s)", Some("s"), "a key of numbers"),
        ("rank(as_fraction => true) OVER ()", None, "rank(ORDER BY x) does"),
        ("dense_rank(ORDER BY n) OVER ()", None, "doesn't take ORDER BY"),
        ("array_agg(DISTINCT s ORDER BY n) OVER ()", Some("s"), "only by those values"),
        ("string_agg(s, s) OVER ()", Some("s"), "a literal of text"),
        ("quantile(n, [0.5, 2]) OVER ()", None, "from 0 to 1"),
        ("fill(n) OVER ()", None, "exactly one ORDER BY key"),
        ("fill(s) OVER (ORDER BY n)", Some("s"), "takes numbers"),
        ("session_number(-1) OVER (ORDER BY n)", None, "negative"),
        (
            "session_number(INTERVAL 1 DAY) OVER (ORDER BY n)",
            Some("n"),
            "a gap on BIGINT is a number",
        ),
        ("sum(n) OVER (ORDER BY n ROWS 1 PRECEDING EXCLUSIVE)", None, "need a RANGE frame"),
        (
            "sum(n) OVER (ORDER BY n RANGE BETWEEN CURRENT ROW AND 1 FOLLOWING ONLY)",
            None,
            "ONLY needs",
        ),
    ] {
        example.fails(sql, InvalidWindow, column, cause);
    }
}
