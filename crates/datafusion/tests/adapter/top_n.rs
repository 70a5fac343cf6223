//! A filter on a rank drops rows before the shuffle.

use std::sync::Arc;

use datafusion::execution::memory_pool::GreedyMemoryPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use windrow_datafusion::WithWindrow;

use crate::agreement::difference;
use crate::sessions::{Run, Sessions, builder, with_sample};

const TOP_N: &str = "WindrowTopNExec";

fn query(calls: &str, over: &str, condition: &str) -> String {
    format!(
        "SELECT * FROM (SELECT id, {calls} FROM data WINDOW w AS ({over})) WHERE {condition} ORDER BY id"
    )
}

#[tokio::test]
async fn bounds_on_ranks_prune() {
    let sessions = Sessions::with_rows(2000, 2, 64, 1);
    for (calls, over, condition) in [
        ("row_number() OVER w AS r", "PARTITION BY g ORDER BY x DESC, id", "r = 1"),
        ("row_number() OVER w AS r", "PARTITION BY id % 5 ORDER BY t", "r BETWEEN 2 AND 4"),
        ("rank() OVER w AS r", "PARTITION BY e ORDER BY k NULLS FIRST", "3 > r AND id > 7"),
        ("dense_rank() OVER w AS r, rank() OVER w", "PARTITION BY v, b ORDER BY u", "r <= 2"),
        ("row_number() OVER w AS r", "ORDER BY t", "r <= 10"),
    ] {
        let run = sessions.agree(&query(calls, over, condition)).await;
        let shape = run.assert_on_windrow().shape();
        assert!(
            shape.ends_with("WindrowTopN DataSource")
                || shape.ends_with("WindrowTopN Repartition DataSource"),
            "{shape}"
        );
        assert!((1..1000).contains(&run.metric(TOP_N, "output_rows")), "{over}");
    }
}

#[tokio::test]
async fn rows_that_anything_needs_are_not_pruned() {
    let sessions = Sessions::default();
    for (calls, condition) in [
        ("rank() OVER w AS r", "r >= 2"),
        ("rank() OVER w AS r", "r <= 2 OR id > 100"),
        ("rank() OVER w AS r, lead(i) OVER w", "r <= 2"),
        ("rank() OVER w AS r, count(*) OVER ()", "r <= 2"),
        ("ntile(3) OVER w AS r", "r <= 2"),
    ] {
        let run = sessions.agree(&query(calls, "PARTITION BY g ORDER BY t", condition)).await;
        assert!(!run.text().contains(TOP_N), "{}", run.text());
    }
    let limited = "SELECT * FROM (SELECT id, rank() OVER (PARTITION BY g ORDER BY t) AS r FROM data
        ORDER BY id LIMIT 60) WHERE r <= 9 ORDER BY id";
    assert!(!sessions.agree(limited).await.text().contains(TOP_N));
}

#[tokio::test]
async fn long_inputs_are_pruned_as_far_as_that_pays_and_memory_lasts() {
    const ROWS: usize = 80_000;
    let whole = with_sample(builder(1, 4096).with_windrow(), ROWS, 1);
    Run::sql(&whole, "SET windrow.top_n = false").await.unwrap();
    for (keys, pool_bytes, max_rows) in [
        ("k", usize::MAX, 26),
        ("k", 1 << 20, 1000),
        ("id / 2, id % 100 = 0", 1 << 30, ROWS),
        ("id", 1 << 30, ROWS),
    ] {
        let sql = format!(
            "SELECT count(*), sum(id) FROM (SELECT id, row_number() OVER
             (PARTITION BY {keys} ORDER BY t, id) AS r FROM data) WHERE r = 1"
        );
        let pool = Arc::new(GreedyMemoryPool::new(pool_bytes));
        let runtime = RuntimeEnvBuilder::new().with_memory_pool(pool).build_arc().unwrap();
        let session =
            with_sample(builder(1, 4096).with_runtime_env(runtime).with_windrow(), ROWS, 1);
        let pruned = Run::sql(&session, &sql).await.unwrap();
        let expected = Run::sql(&whole, &sql).await.unwrap();
        assert_eq!(difference(&pruned.batches, &expected.batches, 0.0), None, "{keys}");
        assert!((1..=max_rows).contains(&pruned.metric(TOP_N, "output_rows")), "{keys}");
        assert!(!expected.text().contains(TOP_N));
    }
}
