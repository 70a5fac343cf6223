//! The plans that windows get, wherever they are in a query.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::datasource::MemTable;
use datafusion::error::Result;
use datafusion::execution::context::QueryPlanner;
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::functions_window::expr_fn::{lag, row_number};
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::expr::{NullTreatment, WindowFunction};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::{DataFrame, Expr, ExprFunctionExt, SessionContext, col};
use windrow_datafusion::WithWindrow;

use crate::agreement::difference;
use crate::sessions::{Run, Sessions, builder, with_sample};

#[tokio::test]
async fn no_sort_feeds_a_node() {
    let sessions = Sessions::large();
    for (windows, shape) in [
        ("rank() OVER (ORDER BY x DESC)", "Windrow"),
        ("lag(v) OVER (PARTITION BY t % 50 ORDER BY id DESC)", "Windrow Repartition"),
        (
            "sum(i) OVER (PARTITION BY s), rank() OVER (PARTITION BY g ORDER BY k)",
            "Windrow Repartition Windrow Repartition",
        ),
    ] {
        let run = sessions.agree(&format!("SELECT id, {windows} FROM data ORDER BY id")).await;
        let all = run.assert_on_windrow().shape();
        let below = &all[all.find("Windrow").unwrap()..];
        assert!(below.starts_with(shape) && !below.contains("Sort"), "{all}");
    }
}

#[tokio::test]
async fn a_sort_stays_if_it_serves_twice_or_takes_a_limit() {
    let sessions = Sessions::default();
    for (sql, mark) in [
        (
            "SELECT lag(x) OVER (ORDER BY t) AS a, lag(x) OVER (ORDER BY t DESC) AS b FROM data LIMIT 9",
            "reversed=true",
        ),
        ("SELECT lead(x, 2) OVER (ORDER BY t ROWS 1 PRECEDING) FROM data LIMIT 5", "TopK(fetch=7)"),
        (
            "SELECT t AS u, sum(x) OVER (ORDER BY t ROWS 1 PRECEDING) FROM data ORDER BY u LIMIT 5",
            "TopK(fetch=5)",
        ),
        ("SELECT g, t, rank() OVER (PARTITION BY g ORDER BY t) FROM data ORDER BY g, t", "Hash"),
    ] {
        let ours = sessions.agree(sql).await;
        let stock = Run::sql(&sessions.stock, sql).await;
        let others = |run: &Run| -> Vec<String> {
            let is_other = |line: &&str| !line.contains("wdw=");
            run.text().lines().filter(is_other).map(str::to_owned).collect()
        };
        assert_eq!(others(&ours), others(&stock.unwrap()));
        let text = ours.assert_on_windrow().text();
        assert!(text.contains(mark) && text.matches("SortExec").count() == 1, "{text}");
    }
}

#[tokio::test]
async fn a_small_result_comes_in_the_windows_order() {
    let run = Sessions::default().agree("SELECT t, rank() OVER (ORDER BY t DESC) FROM data").await;
    assert!(!run.assert_on_windrow().shape().contains("Sort"));
}

/// Adds `sorted`, which is `data` declared to be in the order of `g DESC, t`.
async fn with_sorted_table(sessions: &Sessions) {
    let order = vec![col("g").sort(false, true), col("t").sort(true, false)];
    for session in [&sessions.ours, &sessions.stock] {
        let rows = session.table("data").await.unwrap().sort(order.clone()).unwrap();
        let batches = rows.collect().await.unwrap();
        let table = MemTable::try_new(batches[0].schema(), vec![batches]).unwrap();
        session
            .register_table("sorted", Arc::new(table.with_sort_order(vec![order.clone()])))
            .unwrap();
    }
}

#[tokio::test]
async fn sorted_input_is_neither_shuffled_nor_sorted_again() {
    let sessions = Sessions::default();
    with_sorted_table(&sessions).await;
    for (windows, shape) in [
        ("lag(x) OVER (PARTITION BY g ORDER BY t)", "Windrow DataSource"),
        ("lag(x) OVER (PARTITION BY g ORDER BY t DESC)", "Windrow DataSource"),
        (
            "rank() OVER (PARTITION BY g ORDER BY t), sum(i) OVER (PARTITION BY g)",
            "Windrow Windrow DataSource",
        ),
    ] {
        let sql = format!("SELECT g, t, {windows} FROM sorted ORDER BY g DESC, t");
        let run = sessions.agree(&sql).await;
        assert_eq!(run.shape(), shape);
        assert!(run.text().contains("partitions=1,"), "{}", run.text());
    }
}

#[tokio::test]
async fn sorted_input_serves_refused_and_reversed_windows_too() {
    let sessions = Sessions::default();
    with_sorted_table(&sessions).await;
    for [first, second] in [["t", "t DESC"], ["t DESC", "t"], ["t", "t"]] {
        let sql = format!(
            "SELECT id, lag(n) OVER (PARTITION BY g ORDER BY {second}) FROM (SELECT *,
             approx_distinct(i) OVER (PARTITION BY g ORDER BY {first}) + 1 AS n FROM sorted) ORDER BY id"
        );
        assert_eq!(sessions.agree(&sql).await.refusals().len(), 1);
    }
}

#[tokio::test]
async fn input_in_the_order_of_its_partitions_is_taken_a_group_at_a_time() {
    let sessions = Sessions::with_rows(9000, 1, 1024, 1);
    with_sorted_table(&sessions).await;
    let sql = "SELECT id, rank() OVER (PARTITION BY b, g ORDER BY x) FROM sorted ORDER BY id";
    let text = sessions.agree(sql).await.text();
    assert!(text.contains("rows=[grouped by g, each group sorted here]"), "{text}");
}

#[tokio::test]
async fn a_second_pass_loses_no_sort() {
    let numbered = async |session: &SessionContext| {
        let sorted = session.table("data").await.unwrap().sort_by(vec![col("t")]).unwrap();
        sorted.window(vec![row_number()]).unwrap()
    };
    frames_agree(numbered).await.assert_on_windrow();
    let sessions = Sessions::default();
    for keys in ["g, t", "g, id", "id"] {
        let sql = format!(
            "SELECT g, t, rank() OVER (PARTITION BY g ORDER BY t), count(*) OVER ()
             FROM data ORDER BY {keys}"
        );
        let all = sessions.agree(&sql).await;
        // DataFusion's own plan counts only the rows within the limit.
        let first = [all.assert_on_windrow().batches[0].slice(0, 5)];
        let frame = sessions.ours.sql(&format!("{sql} LIMIT 5")).await.unwrap();
        for run in [Run::frame(frame.clone()).await, Run::optimized_again(frame).await] {
            assert_eq!(difference(&run.unwrap().batches, &first, 0.0), None, "{keys}");
        }
    }
}

#[tokio::test]
async fn settings_turn_each_choice_off() {
    let rank = "SELECT id, rank() OVER (PARTITION BY g ORDER BY t) AS r";
    for (setting, sql, mark) in [
        ("enabled", format!("{rank} FROM data"), "BoundedWindowAgg Sort"),
        ("sort", format!("{rank} FROM data"), "Windrow Sort"),
        ("stream_sorted", format!("{rank} FROM sorted"), "Repartition"),
        ("top_n", format!("{rank} FROM data QUALIFY r = 1"), "Windrow Repartition DataSource"),
        (
            "split",
            format!("{rank}, approx_distinct(i) OVER (PARTITION BY g ORDER BY t) FROM data"),
            "Sort BoundedWindowAgg",
        ),
    ] {
        let sessions = Sessions::default();
        with_sorted_table(&sessions).await;
        let sql = format!("{sql} ORDER BY id");
        assert!(!sessions.agree(&sql).await.shape().contains(mark), "{setting}");
        Run::sql(&sessions.ours, &format!("SET windrow.{setting} = false")).await.unwrap();
        let shape = sessions.agree(&sql).await.shape();
        assert!(shape.contains(mark), "{setting}: {shape}");
        let entries = sessions.ours.copied_config().options().entries();
        let entry = entries.iter().find(|entry| entry.key == format!("windrow.{setting}"));
        assert_eq!(entry.unwrap().value.as_deref(), Some("false"));
    }
}

#[tokio::test]
async fn windows_are_found_in_every_part_of_a_query() {
    let sessions = Sessions::default();
    let view = "CREATE VIEW ranked AS SELECT id, rank() OVER (ORDER BY k) AS r FROM data";
    sessions.run_in_both(view).await;
    for sql in [
        "SELECT id, sum(r) FILTER (WHERE id > 9) OVER (ORDER BY id) FROM ranked",
        "SELECT id FROM data WHERE id < (SELECT max(r) FROM ranked) ORDER BY id",
        "SELECT g, sum(sum(i)) FILTER (WHERE g > 0) OVER (ORDER BY g) FROM data GROUP BY g",
        "SELECT a.id, lag(b.i) IGNORE NULLS OVER (ORDER BY a.id) FROM data a JOIN data b USING (t)",
        "SELECT id FROM data QUALIFY lag(i) OVER (ORDER BY t) > 0 ORDER BY id",
        // The same name twice, with FILTER's column in two places.
        "SELECT id, count(*) FILTER (WHERE b) OVER (ORDER BY id) AS n FROM data UNION ALL
         SELECT t, count(*) FILTER (WHERE b) OVER (ORDER BY id) AS n FROM data ORDER BY 1, 2",
    ] {
        sessions.agree(sql).await.assert_on_windrow();
    }
}

async fn lag_frame(session: &SessionContext, nulls: NullTreatment) -> DataFrame {
    let lag = lag(col("i"), None, None).order_by(vec![col("id").sort(true, true)]);
    let window = lag.null_treatment(nulls).build().unwrap().alias("w");
    let frame = session.table("data").await.unwrap().window(vec![window]).unwrap();
    frame.select_columns(&["id", "w"]).unwrap()
}

async fn frames_agree(make: impl AsyncFn(&SessionContext) -> DataFrame) -> Run {
    let Sessions { ours, stock } = Sessions::default();
    let again = Run::optimized_again(make(&ours).await).await.unwrap();
    let ours = Run::frame(make(&ours).await).await.unwrap();
    let stock = Run::frame(make(&stock).await).await.unwrap();
    assert_eq!(difference(&ours.batches, &stock.batches, 0.0), None);
    assert_eq!(difference(&again.batches, &stock.batches, 0.0), None, "{}", again.text());
    ours
}

#[tokio::test]
async fn data_frames_run_on_windrow() {
    frames_agree(async |session| lag_frame(session, NullTreatment::IgnoreNulls).await)
        .await
        .assert_on_windrow();
    let aggregate_as_window = async |session: &SessionContext| {
        let first = Expr::from(WindowFunction::new(first_value_udaf(), vec![col("i")]));
        let window = first.order_by(vec![col("id").sort(true, true)]).filter(col("b"));
        session.table("data").await.unwrap().window(vec![window.build().unwrap()]).unwrap()
    };
    frames_agree(aggregate_as_window).await.assert_on_windrow();
}

#[tokio::test]
async fn different_windows_of_one_name_are_not_confused() {
    let run = frames_agree(async |session| {
        let skipping = lag_frame(session, NullTreatment::IgnoreNulls).await;
        let both = skipping.union(lag_frame(session, NullTreatment::RespectNulls).await).unwrap();
        both.sort_by(vec![col("id"), col("w")]).unwrap()
    });
    assert_eq!(run.await.refusals(), ["the query has different windows of the same name"; 2]);
}

#[derive(Debug, Default)]
struct OwnPlanner {
    was_called: AtomicBool,
}

#[async_trait]
impl QueryPlanner for OwnPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.was_called.store(true, Ordering::Relaxed);
        DefaultPhysicalPlanner::default().create_physical_plan(plan, session).await
    }
}

#[tokio::test]
async fn a_users_query_planner_is_kept() {
    let planner = Arc::new(OwnPlanner::default());
    let builder = builder(1, 16).with_query_planner(planner.clone()).with_windrow().with_windrow();
    let run = Run::sql(&with_sample(builder, 10, 1), "SELECT sum(i) OVER () FROM data").await;
    run.unwrap().assert_on_windrow();
    assert!(planner.was_called.load(Ordering::Relaxed));
}
