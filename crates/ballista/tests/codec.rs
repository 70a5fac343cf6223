//! Plans as bytes.

use std::sync::Arc;

use ballista_core::execution_plans::UnresolvedShuffleExec;
use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_plan::{ExecutionPlan, Partitioning};
use datafusion::prelude::SessionContext;
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes,
    physical_plan_to_bytes_with_extension_codec,
};
use windrow_ballista::codec;
use windrow_datafusion::{WithWindrow, refusal};

fn session() -> SessionContext {
    let state = SessionStateBuilder::new().with_default_features().with_windrow();
    SessionContext::new_with_state(state.build())
}

async fn plan(session: &SessionContext, call: &str) -> Arc<dyn ExecutionPlan> {
    let sql = format!("SELECT {call} OVER (ORDER BY x) FROM (VALUES (2), (1)) AS t(x)");
    session.sql(&sql).await.unwrap().create_physical_plan().await.unwrap()
}

fn encode(plan: Arc<dyn ExecutionPlan>) -> Vec<u8> {
    physical_plan_to_bytes_with_extension_codec(plan, codec().as_ref()).unwrap().to_vec()
}

fn decode(bytes: &[u8]) -> Result<Arc<dyn ExecutionPlan>> {
    physical_plan_from_bytes_with_extension_codec(bytes, &session().task_ctx(), codec().as_ref())
}

#[tokio::test]
async fn a_plan_in_which_windrow_took_no_node_is_the_same_bytes() {
    let refused = plan(&session(), "approx_distinct(x)").await;
    let mut nodes = std::iter::successors(Some(&refused), |node| node.children().pop());
    assert!(nodes.any(|node| refusal(node.as_ref()).is_some()));
    let stock = plan(&SessionContext::new(), "approx_distinct(x)").await;
    let expected = physical_plan_to_bytes(Arc::clone(&stock)).unwrap();
    assert_eq!(physical_plan_to_bytes(Arc::clone(&refused)).unwrap(), expected);
    assert_eq!(encode(refused), expected);

    let partitioning = Partitioning::UnknownPartitioning(2);
    let shuffle = Arc::new(UnresolvedShuffleExec::new(1, stock.schema(), partitioning));
    let ballista = BallistaPhysicalExtensionCodec::default();
    let expected = physical_plan_to_bytes_with_extension_codec(shuffle.clone(), &ballista).unwrap();
    assert_eq!(encode(shuffle), expected);
    assert_eq!(decode(&expected).unwrap().name(), "UnresolvedShuffleExec");
}

#[tokio::test]
async fn a_node_from_another_release_is_refused() {
    let bytes = encode(plan(&session(), "max(x)").await);
    assert_eq!(encode(decode(&bytes).unwrap()), bytes);
    for (from, to, cause) in [
        ("\0windrow\x01", "\0windrow\x09", "version 9"),
        ("\"version\":1", "\"version\":7", "version 7"),
        ("\"function\":\"max\"", "\"function\":\"min\"", "other windows"),
    ] {
        let mut changed = bytes.clone();
        let start = bytes.windows(from.len()).position(|part| part == from.as_bytes()).unwrap();
        changed[start..start + to.len()].copy_from_slice(to.as_bytes());
        let error = decode(&changed).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
