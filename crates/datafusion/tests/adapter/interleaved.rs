//! Input in the order of a window's order keys, whose partitions are interleaved.

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::Int64Type;
use datafusion::prelude::SessionContext;

use crate::agreement::difference;
use crate::counter::Engine;
use crate::sessions::{Run, tolerance};

const INTERLEAVED: &str = "rows=[interleaved, a state for each key]";

async fn on_stock_operator(session: &SessionContext, sql: &str) -> Run {
    Run::sql(session, "SET windrow.enabled = false").await.unwrap();
    Run::sql(session, sql).await.unwrap()
}

#[tokio::test]
async fn unbounded_input_gives_rows_in_its_order_as_they_are_ready() {
    type Expected = fn(i64) -> i64;
    let cases: [(&str, Expected); 4] = [
        ("count(*) OVER (PARTITION BY t % 3 ORDER BY t)", |t| t / 3 + 1),
        ("lead(t, 20) OVER (PARTITION BY t % 3 ORDER BY t)", |t| t + 60),
        // No key has a second row, so only time can release the first.
        (
            "max(t) OVER (PARTITION BY t * t ORDER BY t RANGE BETWEEN 3 PRECEDING AND 5 FOLLOWING)",
            |t| t,
        ),
        // The input is sorted by one partition key, whose end ends the partitions.
        ("lead(t, 1, -1) OVER (PARTITION BY random() < 2, t)", |_| -1),
    ];
    for (window, expected) in cases {
        let engine = Engine::new(10_000, true, usize::MAX);
        let sql = format!("SELECT {window} FROM counter LIMIT 1000");
        let run = Run::sql(&engine.session, &sql).await.unwrap();
        let columns = run.batches.iter().map(|batch| batch.column(0).as_primitive::<Int64Type>());
        assert!(columns.flatten().eq((0..1000).map(|t| Some(expected(t)))), "{window}");
        assert!(engine.batches_read() <= 12, "{window} read {}", engine.batches_read());
        assert!(run.assert_on_windrow().text().contains(INTERLEAVED), "{}", run.text());
    }
}

#[tokio::test]
async fn a_table_in_time_order_needs_no_sort_and_no_spill() {
    let engine = Engine::new(2000, false, 1 << 20);
    let sql = "SELECT t, sum(t) OVER w, lag(t) OVER w, rank() OVER w, \
               min(t) OVER (PARTITION BY t % 47 ORDER BY t \
               RANGE BETWEEN 90 PRECEDING AND 90 FOLLOWING) FROM counter \
               WINDOW w AS (PARTITION BY t % 47 ORDER BY t) ORDER BY t";
    let run = Run::sql(&engine.session, sql).await.unwrap();
    assert_eq!(run.shape(), "Windrow StreamingTable", "{}", run.text());
    assert!(run.text().contains(INTERLEAVED));
    assert_eq!(run.metric("WindrowExec", "spill_count"), 0);
    let again = Run::optimized_again(engine.session.sql(sql).await.unwrap()).await.unwrap();
    let stock = on_stock_operator(&Engine::new(2000, false, usize::MAX).session, sql).await;
    assert_eq!(difference(&run.batches, &stock.batches, tolerance(sql)), None);
    assert_eq!(difference(&again.batches, &stock.batches, tolerance(sql)), None);
}

#[tokio::test]
async fn a_window_that_could_hold_all_rows_of_a_table_can_still_spill() {
    for call in ["lead(t)", "median(t)"] {
        let sql = format!("SELECT {call} OVER (PARTITION BY t % 47 ORDER BY t) FROM counter");
        let run = Run::sql(&Engine::new(3, false, usize::MAX).session, &sql).await.unwrap();
        assert!(run.text().contains("rows=[unsorted"), "{}", run.text());
    }
}
