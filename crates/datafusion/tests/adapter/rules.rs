//! DataFusion's rules at the edges, and the windows that stay on its operator.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::error::DataFusionError;
use datafusion::functions_aggregate::min_max::MaxAccumulator;
use datafusion::logical_expr::{Volatility, create_udaf};

use crate::sessions::{Run, Sessions};

#[tokio::test]
async fn edge_cases_agree() {
    let sessions = Sessions::default();
    for window in [
        "count(*) OVER ()",
        "count(NULL) OVER (ORDER BY id)",
        "count(DISTINCT 1) OVER (ORDER BY id)",
        "sum(2) OVER (ORDER BY id)",
        "sum(x) OVER (PARTITION BY 1 ORDER BY 'a')",
        "sum(x) OVER (PARTITION BY g RANGE BETWEEN CURRENT ROW AND CURRENT ROW)",
        "rank() OVER (PARTITION BY g)",
        "sum(id + 9223372036854775000) OVER (ORDER BY id)",
        "sum(CAST(m AS DECIMAL(50, 3))) OVER (ORDER BY id)",
        "avg(CAST(m AS DECIMAL(38, 2))) OVER (ORDER BY id ROWS 2 PRECEDING)",
        "avg(ts - TIMESTAMP '1970-01-02') OVER (ORDER BY id)",
        "sum(i) OVER (ORDER BY id ROWS 18446744073709551615 PRECEDING)",
        "count(*) OVER (ORDER BY d RANGE INTERVAL '1' MONTH PRECEDING)",
        "lag(i, NULL) OVER (ORDER BY id)",
        "lag(i, 0, 5) OVER (ORDER BY id)",
        "lag(i, 1, 2.75) OVER (ORDER BY id)",
        "lag(NULL, 1, 'x') OVER (ORDER BY id)",
        "lag(e, 1, 'x') OVER (ORDER BY id)",
        "lead(7) OVER (ORDER BY id)",
        "nth_value(i, NULL) OVER (ORDER BY id)",
        "first_value(NULL) OVER (ORDER BY id)",
        "row_number() IGNORE NULLS OVER (ORDER BY id)",
        "array_agg(i) IGNORE NULLS OVER (ORDER BY id ROWS 1 PRECEDING)",
        "array_sort(array_agg(DISTINCT i) OVER (ORDER BY id ROWS 5 PRECEDING))",
        "string_agg(s, ', ') FILTER (WHERE b) OVER (PARTITION BY g ORDER BY id)",
        "string_agg(v, NULL) OVER (PARTITION BY k ORDER BY id)",
        "array_sort(string_to_array(string_agg(DISTINCT s, '/') OVER (ORDER BY id), '/'))",
        "any_value(i) OVER (PARTITION BY k ORDER BY id)",
        "regr_count(x, i) OVER (ORDER BY id ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING)",
        "regr_r2(g, id) OVER (PARTITION BY g ORDER BY id)",
        "sum(arrow_cast(i || ' days', 'Interval(MonthDayNano)')) OVER (ORDER BY id ROWS 3 PRECEDING)",
        "rank() OVER (ORDER BY CASE WHEN b THEN INTERVAL '1 month' ELSE INTERVAL '40 days' END
            ROWS CURRENT ROW)",
        "max(DISTINCT i) OVER (ORDER BY id)",
        "median(DISTINCT x) OVER (PARTITION BY g)",
        "median(DISTINCT i) OVER (ORDER BY id)",
        "percentile_cont(DISTINCT x, 0.25) OVER (ORDER BY id)",
        "count(*) FILTER (WHERE false) OVER (ORDER BY id)",
        "dense_rank() OVER (ORDER BY CASE WHEN b THEN 0.0 * x ELSE 'NaN'::DOUBLE END)",
        "sum(i + (SELECT max(k) FROM data)) OVER (ORDER BY id)",
    ] {
        let sql = format!("SELECT {window} AS w, id FROM data ORDER BY id");
        sessions.agree(&sql).await.assert_on_windrow();
    }
    sessions.agree("SELECT count(*) OVER () FROM data").await.assert_on_windrow();
}

#[tokio::test]
async fn arguments_are_not_computed_for_filtered_rows() {
    let sessions = Sessions::default();
    let query = |call| format!("SELECT {call} OVER (ORDER BY id) AS w FROM data");
    let ours =
        Run::sql(&sessions.ours, &query("sum(100 / i) FILTER (WHERE i <> 0)")).await.unwrap();
    let stock = Run::sql(&sessions.stock, &query("sum(CASE WHEN i <> 0 THEN 100 / i END)")).await;
    let fault = crate::agreement::difference(&ours.batches, &stock.unwrap().batches, 0.0);
    assert_eq!(fault, None);
    ours.assert_on_windrow();
    assert!(Run::sql(&sessions.ours, &query("sum(100 / i)")).await.is_err(), "no row has i = 0");
}

#[tokio::test]
async fn a_sliding_float_sum_does_not_drift() {
    let sql = "SELECT sum(x) OVER (ORDER BY t ROWS 1 PRECEDING)
        FROM (VALUES (1, 1e20), (2, 1), (3, 2), (4, 3)) AS data(t, x)";
    let run = Run::sql(&Sessions::default().ours, sql).await.unwrap();
    let columns = run.batches.iter().map(|batch| batch.column(0).as_primitive::<Float64Type>());
    let sums: Vec<f64> = columns.flatten().flatten().collect();
    assert_eq!(sums, [1e20, 1e20, 3.0, 5.0]);
}

#[tokio::test]
async fn a_decimal_avg_that_does_not_fit_is_an_error() {
    let large = "CAST('99999999999999999999999999999999999999' AS DECIMAL(38, 0))";
    let sql = format!("SELECT avg(m) OVER () FROM (VALUES ({large})) AS data(m)");
    let sessions = Sessions::default();
    match Run::sql(&sessions.stock, &sql).await {
        // DataFusion 56 widens the result.
        Ok(_) => drop(sessions.agree(&sql).await),
        Err(_) => {
            let error = Run::sql(&sessions.ours, &sql).await.err().unwrap();
            assert!(matches!(error.find_root(), DataFusionError::Execution(_)), "{error}");
        }
    }
}

#[tokio::test]
async fn refused_windows_run_on_the_stock_operator_and_say_why() {
    let sessions = Sessions::default();
    for (windows, reason) in [
        ("approx_distinct(i) OVER (ORDER BY id)", "doesn't implement this `approx_distinct`"),
        ("lag(i, 0, -1) IGNORE NULLS OVER (ORDER BY id)", "at offset 0"),
        ("bit_xor(DISTINCT i) OVER (ORDER BY id)", "doesn't take DISTINCT"),
        ("median(m) OVER (ORDER BY id)", "DataFusion's result is Decimal128"),
        ("count(*) OVER (ORDER BY y RANGE 0.1 PRECEDING)", "rounds RANGE bounds to Float32"),
        ("count(*) OVER (ORDER BY d RANGE INTERVAL '36' HOUR PRECEDING)", "finer than Date32"),
        ("count(*) FILTER (WHERE k < (SELECT avg(k) FROM data)) OVER ()", "subquery"),
    ] {
        let run = sessions.agree(&format!("SELECT {windows} AS w FROM data ORDER BY id")).await;
        assert!(matches!(run.refusals()[..], [only] if only.contains(reason)), "{}", run.text());
        assert!(run.text().contains(&format!("not_windrow=[{}]", run.refusals()[0])));
    }
}

#[tokio::test]
async fn a_refused_call_takes_no_other_with_it() {
    let sessions = Sessions::default();
    for refused in ["approx_distinct(i)", "count(*) FILTER (WHERE k < (SELECT avg(k) FROM data))"] {
        let sql = format!(
            "SELECT sum(i) FILTER (WHERE b) OVER w AS a, {refused} OVER w AS b, lag(s) OVER w AS c
             FROM data WINDOW w AS (PARTITION BY g ORDER BY t) ORDER BY id"
        );
        let run = sessions.agree(&sql).await;
        assert_eq!(run.refusals().len(), 1);
        assert_eq!(run.metric("WindrowExec", "output_rows"), 120, "{}", run.text());
    }
}

#[tokio::test]
async fn each_call_has_its_own_rule_for_overflow() {
    let sql = "SELECT avg(n) OVER (ORDER BY id) AS a, sum(n) OVER (ORDER BY id) AS b
        FROM (SELECT id, CAST(m AS DECIMAL(76, 2)) AS n FROM data) ORDER BY id";
    let run = Sessions::default().agree(sql).await;
    assert!(run.assert_on_windrow().shape().contains("Windrow Windrow"), "{}", run.text());
}

#[tokio::test]
async fn datafusions_faults_are_not_copied() {
    let session = Sessions::default().ours;
    let berlin = "arrow_cast(k::timestamp, 'Timestamp(Nanosecond, Some(\"Europe/Berlin\"))')";
    for (window, keys, expected) in [
        (
            "count(*) OVER (ORDER BY k::timestamp RANGE INTERVAL '1 month' PRECEDING)",
            "('2026-02-28 12:00:00'), ('2026-03-30 23:00:00'), ('2026-03-31 01:00:00')",
            "1 1 3",
        ),
        (
            &format!("count(*) OVER (ORDER BY {berlin} RANGE INTERVAL '1 day' PRECEDING)"),
            "('2026-03-29 00:30:00'), ('2026-03-30 02:30:00')",
            "1 1",
        ),
        (
            "count(*) OVER (ORDER BY k RANGE BETWEEN 0 PRECEDING AND 0 FOLLOWING)",
            "(-0.0), (0.0)",
            "1 1",
        ),
        (
            "count(*) OVER (ORDER BY k RANGE BETWEEN CURRENT ROW AND 9223372036854775807 FOLLOWING)",
            "(0), (1), (NULL)",
            "2 1 1",
        ),
        (
            "var_pop(k) OVER (ORDER BY k DESC ROWS 1 PRECEDING)",
            "('NaN'::double), (2), (1)",
            "NaN NaN 0.25",
        ),
        ("corr(k, 1 / k) OVER ()", "('Inf'::double), (2), (1)", "NaN NaN NaN"),
        ("avg(DISTINCT k) OVER (ORDER BY k ROWS 2 PRECEDING)", "(1), (1), (4)", "1.0 1.0 2.5"),
    ] {
        let run =
            Run::sql(&session, &format!("SELECT {window} FROM (VALUES {keys}) AS data(k)")).await;
        let column = Arc::clone(run.unwrap().assert_on_windrow().batches[0].column(0));
        let values = (0..column.len()).map(|row| array_value_to_string(&column, row).unwrap());
        assert_eq!(Vec::from_iter(values).join(" "), expected, "{window}");
    }
}

#[tokio::test]
async fn a_reversed_array_agg_is_refused() {
    let sql = "SELECT array_agg(i) OVER (ORDER BY id ROWS 1 PRECEDING) AS w
        FROM (SELECT * FROM data ORDER BY id DESC LIMIT 50) ORDER BY id";
    assert_eq!(Sessions::default().agree(sql).await.refusals(), ["array_agg was reversed"]);
}

#[tokio::test]
async fn a_users_own_sum_is_not_mistaken_for_the_built_in() {
    let sessions = Sessions::default();
    let really_max = create_udaf(
        "sum",
        vec![DataType::Int64],
        Arc::new(DataType::Int64),
        Volatility::Immutable,
        Arc::new(|_| Ok(Box::new(MaxAccumulator::try_new(&DataType::Int64)?))),
        Arc::new(vec![DataType::Int64]),
    );
    sessions.ours.register_udaf(really_max.clone());
    sessions.stock.register_udaf(really_max);
    let run = sessions.agree("SELECT sum(k) OVER (ORDER BY id) FROM data").await;
    assert_eq!(run.refusals(), ["windrow doesn't implement this `sum`"]);
}
