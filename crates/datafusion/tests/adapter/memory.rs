//! Queries under a memory pool.

use std::sync::Arc;

use datafusion::error::DataFusionError;
use datafusion::execution::memory_pool::{FairSpillPool, GreedyMemoryPool, MemoryPool};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use windrow_datafusion::WithWindrow;

use crate::agreement::difference;
use crate::counter::{Engine, HOLDS_ALL};
use crate::sessions::{Run, builder, with_sample};

const ROWS: usize = 60_000;
const POOL_BYTES: usize = 6 << 20;

#[tokio::test]
async fn rows_that_outgrow_the_pool_spill() {
    let roomy = with_sample(builder(2, 1024).with_windrow(), ROWS, 1);
    for window in [
        "lag(v) OVER (PARTITION BY k ORDER BY t, id)",
        "ntile(10) OVER (ORDER BY x, id)",
        "sum(i) OVER ()",
    ] {
        // A sort of the rows would need more than the pool has, so this ties results to their rows.
        let sql = format!(
            "SELECT count(*), count(w), sum(id * ascii(w::text)), sum(id * length(w::text || s || v))
             FROM (SELECT *, {window} AS w FROM data)"
        );
        let expected = Run::sql(&roomy, &sql).await.unwrap();
        assert_eq!(expected.metric("WindrowExec", "spill_count"), 0);
        let pools: [Arc<dyn MemoryPool>; 2] =
            [Arc::new(FairSpillPool::new(POOL_BYTES)), Arc::new(GreedyMemoryPool::new(POOL_BYTES))];
        for pool in pools {
            let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::clone(&pool));
            let runtime = runtime.build_arc().unwrap();
            let state = builder(2, 1024).with_runtime_env(Arc::clone(&runtime)).with_windrow();
            let run = Run::sql(&with_sample(state, ROWS, 1), &sql).await.unwrap();
            assert_eq!(difference(&run.batches, &expected.batches, 0.0), None, "{window}");
            for metric in ["spill_count", "spilled_bytes", "spilled_rows"] {
                assert!(run.metric("WindrowExec", metric) > 0, "{metric} of {window}");
            }
            assert!(run.metric("WindrowExec", "spilled_rows") <= ROWS);
            assert!(run.metric("WindrowExec", "peak_mem_used") <= POOL_BYTES);
            drop(run);
            assert_eq!(pool.reserved(), 0);
            assert_eq!(runtime.disk_manager.used_disk_space(), 0);
        }
    }
}

#[tokio::test]
async fn without_spill_a_partition_too_large_for_the_pool_fails_early() {
    let engine = Engine::new(5000, false, 200_000);
    Run::sql(&engine.session, "SET windrow.spill = false").await.unwrap();
    let error = Run::sql(&engine.session, HOLDS_ALL).await.err().unwrap();
    assert!(matches!(error.find_root(), DataFusionError::ResourcesExhausted(_)), "{error}");
    assert!(error.to_string().contains("WindrowExec[0]"), "{error}");
    assert!(engine.batches_read() <= 251);
    assert_eq!(engine.pool.reserved(), 0);
}

#[tokio::test]
async fn the_disk_managers_limit_holds() {
    let engine = Engine::new(5000, false, 200_000);
    let disk = Arc::clone(&engine.session.runtime_env().disk_manager);
    disk.set_max_temp_directory_size(100_000).unwrap();
    let error = Run::sql(&engine.session, HOLDS_ALL).await.err().unwrap();
    assert!(error.to_string().contains("max_temp_directory_size"), "{error}");
    assert_eq!(disk.used_disk_space(), 0);
}

#[tokio::test]
async fn narrow_and_running_frames_fit_a_pool_far_smaller_than_the_input() {
    let engine = Engine::new(5000, false, 400_000);
    let sql = "SELECT max(t) OVER (ORDER BY t ROWS 9 PRECEDING), sum(t) OVER (ORDER BY t)
        FROM counter";
    let run = Run::sql(&engine.session, sql).await.unwrap();
    assert!(run.assert_on_windrow().metric("WindrowExec", "peak_mem_used") < 1 << 20);
    assert_eq!(engine.batches_read(), 5000);
}
