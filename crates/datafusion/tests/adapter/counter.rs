//! A sorted table that says how much of it was read.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::memory_pool::{GreedyMemoryPool, MemoryPool};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::prelude::{SessionContext, col};
use futures::StreamExt;
use windrow_datafusion::WithWindrow;

use crate::sessions::builder;

const BATCH_ROWS: i64 = 100;
pub const HOLDS_ALL: &str = "SELECT sum(t) OVER () FROM counter";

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

pub struct Engine {
    pub session: SessionContext,
    pub pool: Arc<dyn MemoryPool>,
    batches_read: Arc<AtomicI64>,
}

impl Engine {
    /// A table that is called unbounded still ends, so that a fault fails a test and can't hang it.
    pub fn new(batches: i64, is_unbounded: bool, pool_bytes: usize) -> Self {
        let pool: Arc<dyn MemoryPool> = Arc::new(GreedyMemoryPool::new(pool_bytes));
        let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::clone(&pool));
        let state = builder(1, 8192).with_runtime_env(runtime.build_arc().unwrap()).with_windrow();
        let session = SessionContext::new_with_state(state.build());
        let schema = counter_batch(0).schema();
        let batches_read = Arc::default();
        let counter =
            Counter { schema: schema.clone(), batches, batches_read: Arc::clone(&batches_read) };
        let table = StreamingTable::try_new(schema, vec![Arc::new(counter)])
            .unwrap()
            .with_infinite_table(is_unbounded)
            .with_sort_order(vec![col("t").sort(true, false)]);
        session.register_table("counter", Arc::new(table)).unwrap();
        Self { session, pool, batches_read }
    }

    pub async fn start(&self, sql: &str) -> SendableRecordBatchStream {
        self.session.sql(sql).await.unwrap().execute_stream().await.unwrap()
    }

    pub fn batches_read(&self) -> i64 {
        self.batches_read.load(Ordering::Relaxed)
    }
}
