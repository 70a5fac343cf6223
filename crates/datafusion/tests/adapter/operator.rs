//! The operator as part of a running engine: EXPLAIN, metrics, batches, cancellation, endless input.

use std::sync::{Arc, Barrier, Mutex};

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;

use crate::counter::{Engine, HOLDS_ALL};
use crate::sessions::{Run, Sessions};

#[tokio::test]
async fn explain_shows_the_node_or_the_refusal() {
    let session = Sessions::default().ours;
    for (format, call, wanted) in [
        ("", "sum(i)", "WindrowExec: wdw=[sum(data.i) ORDER BY"),
        ("FORMAT TREE", "sum(i)", "WindrowExec"),
        ("", "sum(i)", "rows=[unsorted, grouped and sorted here]"),
        (
            "",
            "approx_distinct(i)",
            "not_windrow=[windrow doesn't implement this `approx_distinct`]",
        ),
        ("FORMAT TREE", "approx_distinct(i)", "not_windrow"),
        ("ANALYZE", "sum(i)", "reversed=false, metrics=[output_rows=120, elapsed_compute="),
        ("ANALYZE", "sum(i)", "peak_mem_used="),
        ("ANALYZE", "sum(i)", "spill_count=0"),
        ("ANALYZE", "approx_distinct(i)", "`approx_distinct`], metrics=[output_rows=120"),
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
async fn batches_have_the_sessions_size() {
    let engine = Engine::new(200, false, usize::MAX);
    for window in ["lead(t) OVER (ORDER BY t)", "rank() OVER (ORDER BY t % 7)", "sum(t) OVER ()"] {
        let run = Run::sql(&engine.session, &format!("SELECT {window} FROM counter")).await;
        let sizes: Vec<_> = run.unwrap().batches.iter().map(RecordBatch::num_rows).collect();
        assert_eq!(sizes, [8192, 8192, 3616], "{window}");
    }
}

/// Registers `watched(t)`, which is `t`, and calls `watch` for each batch.
fn register_watched(session: &SessionContext, watch: impl Fn() + Send + Sync + 'static) {
    let identity = Arc::new(move |args: &[ColumnarValue]| {
        watch();
        Ok(args[0].clone())
    });
    let types = vec![DataType::Int64];
    session.register_udf(create_udf(
        "watched",
        types,
        DataType::Int64,
        Volatility::Stable,
        identity,
    ));
}

#[tokio::test]
async fn large_inputs_are_handled_on_as_many_threads_as_the_session_allows() {
    let session = Sessions::large().ours;
    let threads = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&threads);
    register_watched(&session, move || seen.lock().unwrap().push(std::thread::current()));
    Run::sql(&session, "SET windrow.threads = 1").await.unwrap();
    let sql = "SELECT sum(watched(k)) OVER (PARTITION BY t % 100 ORDER BY id) FROM data";
    Run::sql(&session, sql).await.unwrap().assert_on_windrow();
    let mut threads = threads.lock().unwrap();
    threads.dedup_by_key(|thread| thread.id());
    assert_eq!(Vec::from_iter(threads.iter().map(|it| it.name())), [Some("windrow-0")]);
}

#[tokio::test]
async fn dropping_the_stream_stops_work_that_has_begun() {
    let engine = Engine::new(1000, false, usize::MAX);
    let (calls, mut begun) = tokio::sync::mpsc::unbounded_channel();
    let barrier = Arc::new(Barrier::new(2));
    let dropped = Mutex::new(Some(Arc::clone(&barrier)));
    register_watched(&engine.session, move || {
        calls.send(()).unwrap();
        dropped.lock().unwrap().take().map(|barrier| barrier.wait());
    });
    let stream = engine.start("SELECT sum(watched(t)) OVER (ORDER BY t % 7) FROM counter").await;
    let query = tokio::spawn(stream.try_collect::<Vec<_>>());
    // The work is now held in its first batch, and the runtime's only thread is still free.
    begun.recv().await.unwrap();
    query.abort();
    assert!(query.await.unwrap_err().is_cancelled());
    assert_eq!(engine.pool.reserved(), 0);
    barrier.wait();
    drop(engine);
    assert_eq!(begun.recv().await, None, "the work went on to another batch");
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
