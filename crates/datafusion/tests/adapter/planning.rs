//! The swap keeps DataFusion's plan, and finds windows wherever they are.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::error::Result;
use datafusion::execution::context::QueryPlanner;
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::functions_window::expr_fn::lag;
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::expr::{NullTreatment, WindowFunction};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::{DataFrame, Expr, ExprFunctionExt, SessionContext, col};
use windrow_datafusion::WithWindrow;

use crate::agreement::difference;
use crate::sessions::{Run, Sessions, builder, with_sample};

#[tokio::test]
async fn only_the_window_nodes_of_a_plan_change() {
    let sessions = Sessions::default();
    for (sql, mark) in [
        (
            "SELECT lag(x) OVER (ORDER BY t) AS a, lag(x) OVER (ORDER BY t DESC) AS b FROM data",
            "reversed=true",
        ),
        ("SELECT lead(x, 2) OVER (ORDER BY t ROWS 1 PRECEDING) FROM data LIMIT 5", "TopK(fetch=7)"),
        ("SELECT g, t, rank() OVER (PARTITION BY g ORDER BY t) FROM data ORDER BY g, t", "Hash"),
    ] {
        let (ours, stock) = (sessions.agree(sql).await, Run::sql(&sessions.stock, sql).await);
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
async fn windows_are_found_in_every_part_of_a_query() {
    let sessions = Sessions::default();
    for session in [&sessions.ours, &sessions.stock] {
        let view = "CREATE VIEW ranked AS SELECT id, rank() OVER (ORDER BY k) AS r FROM data";
        session.sql(view).await.unwrap();
    }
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
    let ours = Run::frame(make(&ours).await).await.unwrap();
    let stock = Run::frame(make(&stock).await).await.unwrap();
    assert_eq!(difference(&ours.batches, &stock.batches, 0.0), None);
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
