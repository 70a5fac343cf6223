//! What the nodes around a window gain or lose by it.

use std::sync::Arc;

use datafusion::execution::memory_pool::GreedyMemoryPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::SessionContext;
use windrow_datafusion::WithWindrow;

use crate::agreement::difference;
use crate::sessions::{Run, Sessions, builder, with_sample};

fn under_a_pool(bytes: usize, rows: usize) -> SessionContext {
    let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(GreedyMemoryPool::new(bytes)));
    with_sample(
        builder(1, 1024).with_runtime_env(runtime.build_arc().unwrap()).with_windrow(),
        rows,
        1,
    )
}

#[tokio::test]
async fn an_ordered_aggregate_shares_the_windows_sort() {
    let sessions = Sessions::default();
    for (aggregate, shares) in [
        ("array_agg(a ORDER BY t)", true),
        ("string_agg(a, '>' ORDER BY t)", true),
        ("array_agg(a ORDER BY id)", false),
        ("last_value(a ORDER BY t)", false),
    ] {
        let sql = format!(
            "SELECT b, g, {aggregate} FROM (SELECT g, b, t, id,
             lag(s) OVER (PARTITION BY g, b ORDER BY t) AS a FROM data) GROUP BY b, g ORDER BY g, b"
        );
        let text = sessions.agree(&sql).await.assert_on_windrow().text();
        assert_eq!(text.contains("sorted, streamed"), shares, "{text}");
    }
}

#[tokio::test]
async fn datafusions_top_n_leaves_windrow_its_own() {
    let sessions = Sessions::default();
    sessions.run_in_both("SET datafusion.optimizer.enable_window_topn = true").await;
    let sql =
        "SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY g ORDER BY t) AS r FROM data)
        WHERE r <= 2 ORDER BY id";
    let text = sessions.agree(sql).await.assert_on_windrow().text();
    assert!(text.contains("WindrowTopNExec") && !text.contains("PartitionedTopK"), "{text}");
}

#[tokio::test]
async fn each_iteration_of_a_recursive_query_has_its_own_rows() {
    let sql = "WITH RECURSIVE r AS (SELECT id, 0 AS depth, id AS n FROM data WHERE id < 9 UNION ALL
        SELECT id, depth + 1, sum(n) OVER (PARTITION BY id % 3 ORDER BY id) FROM r WHERE depth < 5)
        SELECT * FROM r ORDER BY depth, id";
    assert!(Sessions::default().agree(sql).await.text().contains("WindrowExec"));
}

#[tokio::test]
async fn totals_under_a_limit_keep_only_the_first_rows() {
    let sessions = Sessions::default();
    for (calls, tail, keeps) in [
        ("count(*) OVER () AS w", "ORDER BY t DESC LIMIT 7", true),
        (
            "x / sum(x + 1) OVER () AS w, max(v) FILTER (WHERE b) OVER ()",
            "ORDER BY e NULLS FIRST, t LIMIT 5 OFFSET 3",
            true,
        ),
        ("median(x) OVER () AS w", "ORDER BY t LIMIT 500", true),
        ("x / sum(x) OVER () AS w", "ORDER BY w, t LIMIT 5", false),
        ("count(*) OVER (PARTITION BY g) AS w", "ORDER BY t LIMIT 5", false),
    ] {
        let run = sessions.agree(&format!("SELECT t, e, v, {calls} FROM data {tail}")).await;
        assert_eq!(run.assert_on_windrow().text().contains("keeps="), keeps, "{}", run.text());
    }
    // This pool is so small that the top-N and the count take memory from each other, and spill.
    let sql = "SELECT *, count(*) OVER () FROM data ORDER BY t, id LIMIT 5";
    let run = Run::sql(&under_a_pool(6 << 20, 60_000), sql).await.unwrap();
    let stock = Run::sql(&with_sample(builder(1, 1024), 60_000, 1), sql).await.unwrap();
    assert_eq!(difference(&run.batches, &stock.batches, 0.0), None);
    assert_eq!(run.metric("WindrowExec", "output_rows"), 5);
}

#[tokio::test]
async fn a_window_against_its_inputs_order_spills() {
    let sql = "SELECT sum(w * id) FROM (SELECT id, sum(id) OVER (ORDER BY id DESC) AS w
        FROM (SELECT value AS id FROM range(200000)))";
    let run = Run::sql(&under_a_pool(4 << 20, 1), sql).await.unwrap();
    let roomy = Run::sql(&under_a_pool(1 << 30, 1), sql).await.unwrap();
    assert_eq!(difference(&run.batches, &roomy.batches, 0.0), None);
    assert!(run.text().contains("reversed=true"), "{}", run.text());
    assert!(run.metric("WindrowExec", "spilled_rows") > 0);
}
