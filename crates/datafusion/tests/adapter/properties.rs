//! What the optimizer may conclude about a window's rows. The stock engine concludes wrongly, so the
//! right answer is that of the outer query over a table of the inner one's results.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, DictionaryArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Int32Type, Int64Type, Schema, UInt64Type};
use datafusion::datasource::MemTable;
use datafusion::prelude::SessionContext;
use windrow_datafusion::WithWindrow;

use crate::agreement::difference;
use crate::sessions::{Run, builder, with_sample};

/// With windrow's own sort and without, on one partition and on several.
async fn sessions() -> Vec<SessionContext> {
    let mut sessions = Vec::new();
    for (partitions, sorts) in [(1, true), (3, true), (3, false)] {
        let session = with_sample(builder(partitions, 16).with_windrow(), 120, 1);
        Run::sql(&session, &format!("SET windrow.sort = {sorts}")).await.unwrap();
        sessions.push(session);
    }
    sessions
}

/// Each of `outers` selects from `q`.
async fn assert_steps_agree(session: &SessionContext, inner: &str, outers: &[&str]) {
    let results = Run::sql(session, inner).await.unwrap();
    let table = MemTable::try_new(results.plan.schema(), vec![results.batches]).unwrap();
    let second_step = SessionContext::new();
    second_step.register_table("q", Arc::new(table)).unwrap();
    for outer in outers {
        let right = Run::sql(&second_step, outer).await.unwrap();
        let sql = format!("WITH q AS ({inner}) {outer}");
        let once = Run::sql(session, &sql).await.unwrap();
        let again = Run::optimized_again(session.sql(&sql).await.unwrap()).await.unwrap();
        for run in [once, again] {
            let fault = difference(&run.batches, &right.batches, 0.0);
            assert_eq!(fault, None, "{sql}\n{}", run.text());
        }
    }
}

#[tokio::test]
async fn a_window_above_group_by_sees_all_groups_under_a_limit() {
    let groups = "(SELECT id, max(id * 7 % 127) AS m FROM data GROUP BY id)";
    for session in sessions().await {
        let sql = format!("SELECT count(*) OVER (), m FROM {groups} ORDER BY m DESC LIMIT 3");
        let run = Run::sql(&session, &sql).await.unwrap();
        assert_eq!(run.batches[0].column(0).as_primitive::<Int64Type>().values(), &[120; 3]);
        for window in [
            "count(*) OVER ()",
            "rank() OVER (ORDER BY m)",
            "sum(m) OVER (PARTITION BY id % 2)",
            "lead(m, 9) OVER (ORDER BY m DESC)",
            "approx_distinct(m) OVER ()",
        ] {
            let inner = format!("SELECT id, m, {window} AS w FROM {groups}");
            let outers =
                ["SELECT * FROM q ORDER BY m DESC LIMIT 3", "SELECT * FROM q ORDER BY id LIMIT 3"];
            assert_steps_agree(&session, &inner, &outers).await;
        }
    }
}

#[tokio::test]
async fn a_limit_still_reaches_an_aggregate_that_is_above_or_below_a_window() {
    let session = &sessions().await[0];
    for sql in [
        "SELECT id, max(w) AS m FROM (SELECT id, sum(i) OVER () AS w FROM data)
            GROUP BY id ORDER BY m DESC NULLS LAST LIMIT 3",
        "SELECT sum(m) OVER () FROM
            (SELECT id, max(i) AS m FROM data GROUP BY id ORDER BY m DESC NULLS LAST LIMIT 3)",
    ] {
        let plan = Run::sql(session, sql).await.unwrap().text();
        assert!(plan.contains("lim=[3]"), "{plan}");
    }
}

#[tokio::test]
async fn a_sort_by_a_result_is_never_dropped_wrongly() {
    let late = "CASE WHEN id > 5 THEN id END";
    let windows = [
        "max(id) OVER (ORDER BY id DESC ROWS 2 PRECEDING)".to_owned(),
        "min(id) OVER (ORDER BY id ROWS 2 PRECEDING)".to_owned(),
        "count(i) OVER (ORDER BY i, id ROWS 2 PRECEDING)".to_owned(),
        "count(i) OVER (ORDER BY id)".to_owned(),
        "count(i) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)".to_owned(),
        "max(id) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)".to_owned(),
        "max(id) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)".to_owned(),
        "sum(CAST(id AS BIGINT UNSIGNED) << 56) OVER (ORDER BY id)".to_owned(),
        "max([id]) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)".to_owned(),
        "rank() OVER (PARTITION BY g ORDER BY i)".to_owned(),
        format!("max({late}) OVER (ORDER BY id)"),
        format!("min({late}) OVER (ORDER BY id)"),
        format!("max({late}) OVER (PARTITION BY g ORDER BY id)"),
    ];
    let outers = [
        "SELECT w FROM q ORDER BY w",
        "SELECT w FROM q ORDER BY w DESC NULLS LAST LIMIT 9",
        "SELECT w FROM q ORDER BY w DESC",
        "SELECT g, w FROM q ORDER BY g, w",
        "SELECT w, count(*) FROM q GROUP BY w ORDER BY w",
        "SELECT id, rank() OVER (ORDER BY w) AS r FROM q ORDER BY id",
    ];
    for session in sessions().await {
        for window in &windows {
            let inner = format!("SELECT id, g, {window} AS w FROM data");
            assert_steps_agree(&session, &inner, &outers).await;
        }
    }
}

#[tokio::test]
async fn a_limit_takes_no_row_from_a_window() {
    let outers = [
        "SELECT * FROM q ORDER BY id LIMIT 4",
        "SELECT * FROM q ORDER BY id DESC LIMIT 4 OFFSET 2",
        "SELECT * FROM q ORDER BY g, id LIMIT 4",
    ];
    for session in sessions().await {
        for windows in [
            "count(*) OVER () AS a, sum(i) OVER (ORDER BY id ROWS 1 PRECEDING) AS b",
            "count(*) OVER (PARTITION BY g) AS a, row_number() OVER (PARTITION BY g ORDER BY id) AS b",
            "lead(i, 3) OVER (ORDER BY id) AS a",
            "lag(i, -3) OVER (ORDER BY id) AS a",
            "lag(i, 3) OVER (ORDER BY id DESC) AS a, row_number() OVER (ORDER BY id) AS b",
            "lead(CASE WHEN id % 30 = 0 THEN id END) IGNORE NULLS OVER (ORDER BY id) AS a",
            "cume_dist() OVER (ORDER BY id) AS a, ntile(3) OVER (ORDER BY id) AS b",
            "percent_rank() OVER (ORDER BY id ROWS CURRENT ROW) AS a",
            "max(id) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND 5 FOLLOWING) AS a",
            "max(id) OVER (PARTITION BY g ORDER BY id ROWS BETWEEN CURRENT ROW AND 5 FOLLOWING) AS a",
            "nth_value(id, 9) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 20 FOLLOWING) AS a",
        ] {
            let inner = format!("SELECT id, g, {windows} FROM data");
            assert_steps_agree(&session, &inner, &outers).await;
        }
    }
}

/// DataFusion's sorts feed the node, and they order a dictionary by its values.
#[tokio::test]
async fn an_ordered_dictionary_compares_as_in_the_rest_of_the_query() {
    let sizes = DictionaryArray::<Int32Type>::from_iter(["small", "medium", "large"]);
    let field = Field::new_dictionary("size", DataType::Int32, DataType::Utf8, true);
    let schema = Arc::new(Schema::new(vec![field.with_dict_is_ordered(true)]));
    let batch = RecordBatch::try_new(schema, vec![Arc::new(sizes)]).unwrap();
    for session in sessions().await {
        session.register_batch("sizes", batch.clone()).unwrap();
        let sql = "SELECT rank() OVER (ORDER BY size), size FROM sizes ORDER BY size";
        let run = Run::sql(&session, sql).await.unwrap();
        assert_eq!(run.batches[0].column(0).as_primitive::<UInt64Type>().values(), &[1, 2, 3]);
    }
}
