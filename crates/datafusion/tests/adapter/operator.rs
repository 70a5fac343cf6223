//! The operator as part of a running engine: EXPLAIN, metrics, memory, cancellation, endless input.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use datafusion::arrow::datatypes::{Int64Type, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::error::DataFusionError;
use datafusion::execution::memory_pool::{GreedyMemoryPool, MemoryPool};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::prelude::{SessionContext, col};
use futures::{StreamExt, TryStreamExt};
use windrow_datafusion::WithWindrow;

use crate::sessions::{Run, Sessions, builder};

const BATCH_ROWS: i64 = 100;
const HOLDS_ALL: &str = "SELECT sum(t) OVER () FROM counter";

/// Batches of `t` = 0, 1, 2 and so on, which are always ready.
#[derive(Debug)]
struct Counter {
    schema: SchemaRef,
    batches: i64,
    batches_read: Arc<AtomicI64>,
}

fn counter_batch(index: i64) -> RecordBatch {
    let t = Int64Array::from_iter_values(index * BATCH_ROWS..(index + 1) * BATCH_ROWS);
    RecordBatch::try_from_iter([("t", Arc::new(t) as ArrayRef)]).unwrap()
}

impl PartitionStream for Counter {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let read = Arc::clone(&self.batches_read);
        let batches = futures::stream::iter(0..self.batches).map(move |index| {
            read.fetch_add(1, Ordering::Relaxed);
            Ok(counter_batch(index))
        });
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}

struct Engine {
    session: SessionContext,
    pool: Arc<dyn MemoryPool>,
    batches_read: Arc<AtomicI64>,
}

impl Engine {
    /// A table that is called unbounded still ends, so that a fault fails a test and can't hang it.
    fn new(batches: i64, is_unbounded: bool, pool_bytes: usize) -> Self {
        let pool: Arc<dyn MemoryPool> = Arc::new(GreedyMemoryPool::new(pool_bytes));
        let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::clone(&pool));
        let state = builder(1, 8192).with_runtime_env(runtime.build_arc().unwrap()).with_windrow();
        let session = SessionContext::new_with_state(state.build());
        let (schema, batches_read) = (counter_batch(0).schema(), Arc::default());
        let counter =
            Counter { schema: schema.clone(), batches, batches_read: Arc::clone(&batches_read) };
        let table = StreamingTable::try_new(schema, vec![Arc::new(counter)])
            .unwrap()
            .with_infinite_table(is_unbounded)
            .with_sort_order(vec![col("t").sort(true, false)]);
        session.register_table("counter", Arc::new(table)).unwrap();
        Self { session, pool, batches_read }
    }

    async fn start(&self, sql: &str) -> SendableRecordBatchStream {
        self.session.sql(sql).await.unwrap().execute_stream().await.unwrap()
    }

    fn batches_read(&self) -> i64 {
        self.batches_read.load(Ordering::Relaxed)
    }
}

#[tokio::test]
async fn explain_shows_the_node_or_the_refusal() {
    let session = Sessions::default().ours;
    for (format, call, wanted) in [
        ("", "sum(i)", "WindrowExec: wdw=[sum(data.i) ORDER BY"),
        ("FORMAT TREE", "sum(i)", "WindrowExec"),
        ("", "regr_r2(x, i)", "not_windrow=[windrow doesn't implement this `regr_r2`]"),
        ("FORMAT TREE", "regr_r2(x, i)", "not_windrow"),
        ("ANALYZE", "sum(i)", "reversed=false, metrics=[output_rows=120, elapsed_compute="),
        ("ANALYZE", "sum(i)", "peak_mem_used="),
        ("ANALYZE", "regr_r2(x, i)", "`regr_r2`], metrics=[output_rows=120"),
    ] {
        let sql = format!("EXPLAIN {format} SELECT {call} OVER (ORDER BY t) FROM data");
        let text = session.sql(&sql).await.unwrap().to_string().await.unwrap();
        assert!(text.contains(wanted), "{text}");
    }
}

#[tokio::test]
async fn metrics_count_rows_time_and_memory() {
    let engine = Engine::new(50, false, usize::MAX);
    let run = Run::sql(&engine.session, HOLDS_ALL).await.unwrap();
    let node = run.nodes().into_iter().find(|node| node.name() == "WindrowExec").unwrap();
    let metrics = node.metrics().unwrap();
    assert_eq!(metrics.output_rows(), Some(5000));
    assert!(metrics.elapsed_compute() > Some(0));
    assert!(metrics.sum_by_name("peak_mem_used").unwrap().as_usize() >= 5000 * 8);
    assert_eq!(engine.pool.reserved(), 0);
}

#[tokio::test]
async fn a_partition_too_large_for_the_pool_fails_early() {
    let engine = Engine::new(5000, false, 200_000);
    let error = Run::sql(&engine.session, HOLDS_ALL).await.err().unwrap();
    assert!(matches!(error.find_root(), DataFusionError::ResourcesExhausted(_)), "{error}");
    assert!(error.to_string().contains("WindrowExec[0]"), "{error}");
    assert!(engine.batches_read() <= 251);
    assert_eq!(engine.pool.reserved(), 0);
}

#[tokio::test]
async fn narrow_and_running_frames_fit_a_pool_far_smaller_than_the_input() {
    let engine = Engine::new(5000, false, 400_000);
    let sql = "SELECT max(t) OVER (ORDER BY t ROWS 9 PRECEDING), sum(t) OVER (ORDER BY t)
        FROM counter";
    Run::sql(&engine.session, sql).await.unwrap().assert_on_windrow();
    assert_eq!(engine.batches_read(), 5000);
}

#[tokio::test]
async fn a_query_that_has_given_no_rows_can_be_cancelled() {
    let engine = Engine::new(100_000, false, usize::MAX);
    // On this one-thread runtime, the loop below runs only when the query yields.
    let query = tokio::spawn(engine.start(HOLDS_ALL).await.try_collect::<Vec<_>>());
    while engine.batches_read() == 0 {
        tokio::task::yield_now().await;
    }
    assert!(engine.pool.reserved() > 0);
    query.abort();
    assert!(query.await.unwrap_err().is_cancelled());
    assert!(engine.batches_read() < 100_000);
    assert_eq!(engine.pool.reserved(), 0);
}

#[tokio::test]
async fn unbounded_input_gives_rows_as_they_are_ready() {
    type Expected = fn(i64) -> i64;
    let cases: [(&str, Expected); 4] = [
        ("sum(t) OVER (ORDER BY t)", |t| t * (t + 1) / 2),
        ("lead(t, 150) OVER (ORDER BY t)", |t| t + 150),
        ("max(t) OVER (ORDER BY t RANGE BETWEEN 3 PRECEDING AND 5 FOLLOWING)", |t| t + 5),
        ("count(*) OVER (PARTITION BY t ORDER BY t)", |_| 1),
    ];
    for (window, expected) in cases {
        let engine = Engine::new(10_000, true, usize::MAX);
        let sql = format!("SELECT {window} FROM counter LIMIT 1000");
        let run = Run::sql(&engine.session, &sql).await.unwrap();
        let columns = run.batches.iter().map(|batch| batch.column(0).as_primitive::<Int64Type>());
        assert!(columns.flatten().eq((0..1000).map(|t| Some(expected(t)))), "{window}");
        assert!(engine.batches_read() <= 12, "{window} read {}", engine.batches_read());
        run.assert_on_windrow();
    }
}

#[tokio::test]
async fn unbounded_input_with_interleaved_partitions_is_refused() {
    let sql = "SELECT sum(t) OVER (PARTITION BY t % 3 ORDER BY t) FROM counter LIMIT 5";
    let run = Run::sql(&Engine::new(10, true, usize::MAX).session, sql).await.unwrap();
    assert_eq!(run.refusals(), ["the input is unbounded and not sorted by PARTITION BY"]);
}
