//! Worked examples of the functions that come from DuckDB, pandas and Bottleneck, with their
//! values.

use arrow_schema::{DataType, TimeUnit};
use windrow::ErrorKind::InvalidWindow;

use crate::example::{Example, array, floats, ints};

const LAST_3: &str = "OVER (ORDER BY n ROWS 2 PRECEDING)";
const PREVIOUS_3: &str = "OVER (ORDER BY n ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING)";

#[test]
fn rows_since_an_extreme_count_nulls_and_start_at_the_latest_tie() {
    Example::new([
        ("x", floats("1, null, 1, null, null, null, 0")),
        ("keep", array(DataType::Boolean, "true, false, true, false, true, true, true")),
    ])
    .gives(&format!("rows_since_max(x) {LAST_3}"), "0, 1, 0, 1, 2, null, 0")
    .gives("rows_since_min(x) OVER (ORDER BY n)", "0, 1, 0, 1, 2, 3, 0")
    .gives("rows_since_max(x) FILTER (WHERE keep) OVER (ORDER BY n)", "0, 0, 0, 0, 1, 2, 3")
    .has_type("rows_since_max(x) OVER ()", DataType::Int64);
}

#[test]
fn weights_by_position() {
    Example::new([("x", floats("null, 1, null, 2, 4"))])
        .gives(&format!("linear_avg(x) {LAST_3}"), "null, 1, 1, 1.75, 3.2")
        .gives("ewm_sum(x, alpha => 0.5) OVER (ORDER BY n)", "null, 1, 0.5, 2.25, 5.125")
        .gives("ewm_sum(x, alpha => 0.5) IGNORE NULLS OVER (ORDER BY n)", "null, 1, 1, 2.5, 5.25");
}

#[test]
fn the_worst_drawdown_is_from_a_peak_in_the_frame() {
    Example::new([("x", ints("10, 8, 12, 6, 9, 0, -1"))])
        .gives(&format!("max_drawdown(x) {LAST_3}"), "0, -0.2, -0.2, -0.5, -0.5, -1, NaN");
}

#[test]
fn a_value_holds_until_the_next() {
    let mean = |over: &str| format!("time_weighted_avg(x) OVER (ORDER BY {over})");
    Example::new([("t", ints("0, 10, 14, 20")), ("x", floats("1, 3, 5, 100"))])
        .gives(&mean("t RANGE 8 PRECEDING"), "null, 1, 2, 4.5")
        .gives(&mean("t RANGE 0.5 PRECEDING"), "null, 1, 3, 5")
        .gives(&mean("t ROWS 1 PRECEDING"), "null, 1, 3, 5")
        .gives(&mean("t DESC RANGE 8 PRECEDING"), "3, 52.5, 100, null")
        .gives(&mean("t RANGE BETWEEN CURRENT ROW AND 8 FOLLOWING"), "1, 4, 5, null");
    Example::new([
        ("day", array(DataType::Date32, "2024-01-01, 2024-02-20, 2024-02-25, 2024-03-01")),
        ("x", ints("0, 29, null, 7")),
    ])
    .gives(&mean("day RANGE INTERVAL 1 MONTH PRECEDING"), "null, 0, 4.677419354839, 10");
}

#[test]
fn frequencies_and_lists_of_extremes() {
    Example::new([("x", ints("3, null, 1, 3, 1, 2"))])
        .gives(&format!("entropy(x) {PREVIOUS_3}"), "0, 0, 0, 1, 1, 0.9182958340544893")
        .gives(
            &format!("histogram(x) {PREVIOUS_3}"),
            "null, {3: 1}, {3: 1}, {1: 1, 3: 1}, {1: 1, 3: 1}, {1: 2, 3: 1}",
        )
        .gives(&format!("max(x, 2) {PREVIOUS_3}"), "null, [3], [3], [3, 1], [3, 1], [3, 1]")
        .gives(&format!("min(x, 2) {PREVIOUS_3}"), "null, [3], [3], [1, 3], [1, 3], [1, 1]")
        .gives(&format!("median(DISTINCT x) {PREVIOUS_3}"), "null, 3, 3, 2, 2, 2")
        .gives(&format!("mode(DISTINCT x) {PREVIOUS_3}"), "null, 3, 3, 3, 1, 1")
        .gives(&format!("mode(x ORDER BY n DESC) {PREVIOUS_3}"), "null, 3, 3, 1, 3, 1");
}

#[test]
fn means_and_their_errors() {
    Example::new([("x", ints("5, 4, 4, 0, -2"))])
        .gives(&format!("geomean(x) {LAST_3}"), "5, 4.472135954999579, 4.308869380063767, 0, NaN")
        .gives(
            &format!("sem(x) {PREVIOUS_3}"),
            "null, 0, 0.353553390593, 0.272165526976, 1.0886621079",
        );
}

#[test]
fn compensated_sums_keep_small_terms() {
    Example::new([
        ("x", floats("1e16, 1, 1, -1e16")),
        ("price", array(DataType::Decimal128(5, 2), "0.25, 1, null, 2")),
    ])
    .gives("fsum(x) OVER ()", "2, 2, 2, 2")
    .gives("favg(x) OVER ()", "0.5, 0.5, 0.5, 0.5")
    .gives("kahan_sum(price) OVER (ORDER BY n)", "0.25, 1.25, 1.25, 3.25");
}

#[test]
fn fill_runs_along_its_own_key() {
    Example::new([
        ("x", floats("null, 10, null, 3, 1, null, null, 20, null, null, 7")),
        ("k", floats("5, 4, 4, null, 2, NaN, 1, 4, inf, 3, -inf")),
    ])
    .gives("fill(x ORDER BY k) OVER ()", "10, 10, 10, 3, 1, null, -3.5, 20, null, 5.5, 7")
    .gives(
        "fill(x ORDER BY k) OVER (ORDER BY n DESC)",
        "20, 10, 20, 3, 1, null, -8.5, 20, null, 10.5, 7",
    )
    .gives(
        "fill(x ORDER BY k DESC NULLS FIRST) OVER ()",
        "10, 10, 10, 3, 1, null, -8.5, 20, null, 10.5, 7",
    );
    Example::new([
        ("day", array(DataType::Date32, "2024-01-05, null, 2024-01-01")),
        (
            "wait",
            array(
                DataType::Timestamp(TimeUnit::Second, None),
                "2024-01-09, 2024-01-03, 2024-01-01",
            ),
        ),
    ])
    .gives("fill(day ORDER BY wait) OVER ()", "2024-01-05, 2024-01-02, 2024-01-01");
}

#[test]
fn peers_share_their_average_or_highest_rank() {
    Example::new([("x", ints("20, 10, 20, 30, 20, 10"))])
        .gives("rank(ties => 'average') OVER (ORDER BY x)", "4, 1.5, 4, 6, 4, 1.5")
        .gives("rank(ties => 'max') OVER (ORDER BY x)", "5, 2, 5, 6, 5, 2");
}

#[test]
fn calls_that_make_no_sense_are_refused() {
    let example = Example::new([("s", array(DataType::Utf8, "p, q"))]);
    for (sql, column, cause) in [
        ("max(s, 0) OVER ()", None, "at least 1"),
        ("max(s, n) OVER ()", Some("n"), "a literal that isn't null"),
        ("max(DISTINCT s, 2) OVER ()", None, "doesn't take DISTINCT"),
        ("ewm_sum(n) OVER ()", None, "needs alpha"),
        ("ewm_sum(n, half_life => 2) OVER (ORDER BY n)", None, "doesn't take half_life"),
        ("time_weighted_avg(n) OVER ()", None, "needs an ORDER BY key"),
        ("time_weighted_avg(n) OVER (ORDER BY s)", Some("s"), "a key of numbers"),
        ("fill(n ORDER BY s) OVER ()", Some("s"), "a key of numbers"),
        ("fill(n ORDER BY n, s) OVER ()", None, "exactly one ORDER BY key"),
    ] {
        example.fails(sql, InvalidWindow, column, cause);
    }
}
