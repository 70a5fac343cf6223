//! Worked examples of functions that order their frames.

use std::sync::Arc;

use arrow_array::*;
use arrow_schema::{DataType, IntervalUnit, TimeUnit};
use windrow::ErrorKind;

use crate::example::{Example, array, floats, ints};

const AROUND: &str = "OVER (ORDER BY n ROWS BETWEEN 2 PRECEDING AND 2 FOLLOWING)";
const PAIR: &str = "OVER (ORDER BY n ROWS 1 PRECEDING)";

fn scores() -> Example {
    Example::new([
        ("u", ints("30, 10, 20, 20, null, 5, 20, 40")),
        ("s", array(DataType::Utf8, "a, null, c, d, e, null, g, h")),
    ])
}

/// The results are DuckDB 2.0's.
#[test]
fn a_row_is_placed_among_its_frames_rows() {
    scores()
        .gives(&format!("row_number(ORDER BY u) {AROUND}"), "3, 1, 2, 4, 5, 1, 2, 3")
        .gives(&format!("rank(ORDER BY u) {AROUND}"), "3, 1, 2, 3, 5, 1, 2, 3")
        .gives(&format!("cume_dist(ORDER BY u) {AROUND}"), "1, 0.25, 0.6, 0.8, 1, 0.2, 0.5, 1")
        .gives(&format!("ntile(2 ORDER BY u) {AROUND}"), "2, 1, 1, 2, 2, 1, 1, 2")
        .gives(&format!("lag(n ORDER BY u) {AROUND}"), "3, null, 2, 3, 7, null, 6, 7")
        .gives(&format!("lead(n, 1, -1 ORDER BY u) {AROUND}"), "-1, 3, 4, 5, -1, 4, 8, -1")
        .gives(&format!("last_value(n ORDER BY u) {AROUND}"), "1, 1, 5, 5, 5, 5, 5, 8")
        .gives(
            &format!("first_value(s ORDER BY u) IGNORE NULLS {AROUND}"),
            "c, c, c, c, c, d, g, g",
        );
}

/// The results are DuckDB 2.0's.
#[test]
fn a_row_outside_its_frame_is_placed_where_it_would_be() {
    let before = "OVER (ORDER BY n ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING)";
    scores()
        .gives(&format!("row_number(ORDER BY u) {before}"), "1, 1, 2, 3, 4, 1, 3, 3")
        .gives(&format!("percent_rank(ORDER BY u) {before}"), "0, 0, 1, 0.5, 1.5, 0, 0.5, 1")
        .gives(&format!("ntile(2 ORDER BY u) {before}"), "null, 1, 2, 2, 2, 1, 2, 2")
        .gives(&format!("lag(n ORDER BY u) {before}"), "null, null, 2, 3, 4, null, 4, 7")
        .gives(&format!("lead(n ORDER BY u) {before}"), "null, 1, 1, 1, null, 3, 5, 5");
}

/// The results are those of pandas' `rolling(4, min_periods=1).rank()`.
#[test]
fn rolling_ranks_resolve_ties() {
    let rank = |settings: &str| {
        format!("rank({settings} ORDER BY u) IGNORE NULLS OVER (ORDER BY n ROWS 3 PRECEDING)")
    };
    scores()
        .gives(&rank("ties => 'min'"), "1, 1, 2, 2, null, 1, 2, 3")
        .gives(&rank("ties => 'max'"), "1, 1, 2, 3, null, 1, 3, 3")
        .gives(&rank("ties => 'average'"), "1, 1, 2, 2.5, null, 1, 2.5, 3")
        .gives(
            &rank("ties => 'max', as_fraction => true"),
            "1, 0.5, 0.6666666667, 0.75, null, 0.3333333333, 1, 1",
        );
}

#[test]
fn mad_keeps_its_digits_and_its_range() {
    let far = "1750000000000000001, 1750000000000000002, 1750000000000000004, 1750000000000000009";
    Example::new([
        ("far", ints(far)),
        ("huge", floats("-1.7e308, 1.7e308, 1.7e308, -1.7e308")),
        ("odd", floats("1, inf, 2, NaN")),
    ])
    .gives("mad(far) OVER (ORDER BY n)", "0, 0.5, 1, 1.5")
    .gives("mad(huge) OVER (ORDER BY n)", "0, 1.7e308, 0, 1.7e308")
    .gives("mad(odd) OVER (ORDER BY n)", "0, NaN, 1, NaN");
}

#[test]
fn quantiles_of_times_are_times() {
    let ticks = |values| arrow_cast::cast(&ints(values), &DataType::Duration(TimeUnit::Second));
    Example::new([
        ("day", array(DataType::Date32, "2020-01-01, 2020-01-04")),
        ("wait", ticks("-2, -1").unwrap()),
        ("span", array(DataType::Interval(IntervalUnit::MonthDayNano), "1 month, 2 months 1 day")),
    ])
    .gives(&format!("median(day) {PAIR}"), "2020-01-01T00:00:00, 2020-01-02T12:00:00")
    .gives(&format!("quantile_cont(day, 0.3) {PAIR}"), "2020-01-01T00:00:00, 2020-01-01T21:36:00")
    .gives(&format!("mad(day) {PAIR}"), "P0D, PT129600S")
    .gives(&format!("median(wait) {PAIR}"), "-PT2S, -PT1S")
    .gives(&format!("median(span) {PAIR}"), "1 mons, 45 days 12 hours");
}

#[test]
fn a_list_of_fractions_gives_a_list() {
    Example::new([("v", ints("null, 1, 2, 9"))])
        .gives(
            &format!("quantile_cont(v, [0.75, 0]) {PAIR}"),
            "null, [1.0, 1.0], [1.75, 1.0], [7.25, 2.0]",
        )
        .gives(&format!("quantile_disc(v, [0.5, 1]) {PAIR}"), "null, [1, 1], [1, 2], [2, 9]")
        .gives(&format!("approx_median(v) {PAIR}"), "null, 1, 1.5, 5.5")
        .gives(&format!("approx_percentile(v, 0.5) {PAIR}"), "null, 1, 1, 2");
}

#[test]
fn lists_take_distinct_and_an_order() {
    let running = "OVER (ORDER BY n)";
    Example::new([
        ("s", array(DataType::Utf8, "null, b, a, b")),
        ("v", ints("10, 9, 10, 2")),
        ("day", array(DataType::Date32, "2020-01-04, null, null, 1999-12-31")),
    ])
    .gives(&format!("string_agg(s) {running}"), "null, b, b,a, b,a,b")
    .gives(&format!("listagg(s, '>' ORDER BY v) {running}"), "null, b, b>a, b>b>a")
    .gives(&format!("group_concat(DISTINCT v, '|') {running}"), "10, 9|10, 9|10, 2|9|10")
    .gives(
        "string_agg(day, '/') OVER (ORDER BY n ROWS 1 PRECEDING)",
        "2020-01-04, 2020-01-04, null, 1999-12-31",
    )
    .gives(&format!("collect_set(s) {running}"), "[], [b], [a, b], [a, b]")
    .gives(
        &format!("array_agg(DISTINCT s ORDER BY s DESC NULLS LAST) {running}"),
        "[null], [b, null], [b, a, null], [b, a, null]",
    );
}

#[test]
fn lists_are_refused_by_their_own_size() {
    let rows = 50_000;
    let digits = StringArray::from_iter_values((0..rows).map(|row| (row % 2).to_string()));
    let example = Example::new([("s", Arc::new(digits))]);
    for call in ["collect_set(n)", "array_agg(n ORDER BY s)", "string_agg(DISTINCT n)"] {
        example.fails(&format!("{call} OVER ()"), ErrorKind::Limit, Some("n"), "offsets end at");
    }
    example.fails("string_agg(s) OVER ()", ErrorKind::Limit, Some("s"), "4999950000 bytes");
    // The frames hold more items than a column of lists can, but few are distinct.
    let joined = example.evaluate("string_agg(DISTINCT s) OVER ()").unwrap();
    assert_eq!(joined.as_ref(), &StringArray::from(vec!["0,1"; rows]) as &dyn Array);
}

#[test]
fn too_many_quantiles_are_refused() {
    let fractions = vec!["0.5"; 4000].join(", ");
    let sql = format!("quantile_cont(v, [{fractions}]) OVER ()");
    Example::new([("v", Arc::new(Int8Array::from(vec![0; 600_000])))]).fails(
        &sql,
        ErrorKind::Limit,
        Some("v"),
        "2400000000",
    );
}
