//! Nodes that an engine builds itself, and sends to another process.

use std::sync::Arc;

use datafusion::arrow::compute::concat_batches;
use datafusion::functions_aggregate::approx_distinct::approx_distinct_udaf;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_window::lead_lag::lag_udwf;
use datafusion::logical_expr::WindowFrame;
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::expressions::col;
use datafusion::physical_plan::sorts::sort::sort_batch;
use datafusion::physical_plan::{collect, displayable};
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use windrow_datafusion::{WindowCall, WindrowCodec, WindrowExecBuilder};

use crate::agreement::difference;
use crate::sessions::{Run, Sessions};

#[tokio::test]
async fn a_node_keeps_its_clauses_also_through_the_codec() {
    let session = Sessions::new(1, 16, 1).stock;
    for (order, has_refused_call, rows) in [
        ("", false, "unsorted"),
        ("ORDER BY g NULLS FIRST, t NULLS FIRST", false, "sorted, streamed"),
        ("", true, "not_windrow"),
    ] {
        let input = session.sql(&format!("SELECT id, g, t, i, b FROM data {order}")).await.unwrap();
        let input = input.create_physical_plan().await.unwrap();
        let schema = input.schema();
        let column = |name| col(name, &schema).unwrap();
        let call = |name, function| {
            WindowCall::new(name, function, vec![column("i")], WindowFrame::new(Some(true)))
        };
        let by_time = vec![PhysicalSortExpr::new_default(column("t"))];
        let mut builder = WindrowExecBuilder::new(input, vec![column("g")], by_time)
            .call(call("c", count_udaf()).distinct().filter(column("b")))
            .call(
                WindowCall::new("l", lag_udwf(), vec![column("i")], WindowFrame::new(Some(true)))
                    .ignore_nulls(),
            );
        let mut calls =
            "count(DISTINCT i) FILTER (WHERE b) OVER w AS c, lag(i) IGNORE NULLS OVER w AS l"
                .to_owned();
        if has_refused_call {
            builder = builder.call(call("a", approx_distinct_udaf()).filter(column("b")));
            calls += ", approx_distinct(i) FILTER (WHERE b) OVER w AS a";
        }
        let sql = format!(
            "SELECT id, g, t, i, b, {calls} FROM data WINDOW w AS (PARTITION BY g ORDER BY t) ORDER BY id"
        );
        let stock = Run::sql(&session, &sql).await.unwrap();

        let built = builder.build().unwrap();
        let codec = WindrowCodec::default();
        let bytes =
            physical_plan_to_bytes_with_extension_codec(Arc::clone(&built), &codec).unwrap();
        let sent =
            physical_plan_from_bytes_with_extension_codec(&bytes, &session.task_ctx(), &codec)
                .unwrap();
        for plan in [built, sent] {
            let text = displayable(plan.as_ref()).indent(false).to_string();
            assert!(text.contains("WindrowExec") && text.contains(rows), "{text}");
            let batches = collect(Arc::clone(&plan), session.task_ctx()).await.unwrap();
            let by_id = [PhysicalSortExpr::new_default(column("id"))].into();
            let ours = sort_batch(&concat_batches(&plan.schema(), &batches).unwrap(), &by_id, None)
                .unwrap();
            assert_eq!(difference(&[ours], &stock.batches, 0.0), None, "{text}");
        }
    }
}
