//! A stream after a panic in a user's aggregate.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_schema::{ArrowError, DataType};
use windrow::{Aggregate, Bound, Call, Frame, InputOrder, Options, Over, Plan, Stream};

const PANIC: &str = "the aggregate broke";

/// Counts rows, and panics once. Only the stream's own memory of that can fail later calls.
#[derive(Default)]
pub struct Fragile {
    has_panicked: AtomicBool,
}

impl Aggregate for Fragile {
    type State = i64;

    fn name(&self) -> &str {
        "fragile"
    }
    fn result_type(&self, _: &[DataType]) -> Result<DataType, ArrowError> {
        Ok(DataType::Int64)
    }
    fn identity(&self) -> i64 {
        0
    }
    fn lift(&self, _: &[ArrayRef], _: usize) -> i64 {
        if !self.has_panicked.swap(true, Ordering::Relaxed) {
            std::panic::panic_any(PANIC);
        }
        1
    }
    fn combine(&self, earlier: &i64, later: &i64) -> i64 {
        earlier + later
    }
    fn finish(&self, states: &[i64]) -> Result<ArrayRef, ArrowError> {
        Ok(Arc::new(Int64Array::from(states.to_vec())))
    }
}

/// Two sorted partitions, with enough rows to be split over threads.
fn batch() -> RecordBatch {
    let rows = 0..140_000;
    let p: ArrayRef = Arc::new(rows.clone().map(|row| row / 139_000).collect::<Int64Array>());
    let t: ArrayRef = Arc::new(rows.collect::<Int64Array>());
    RecordBatch::try_from_iter([("p", p), ("t", t)]).unwrap()
}

/// `prepare` must not reach the aggregate, and `trigger` must.
#[track_caller]
fn assert_poisons(
    order: InputOrder,
    prepare: impl Fn(Stream, RecordBatch) -> Stream,
    trigger: impl Fn(&mut Stream, RecordBatch) -> windrow::Result<()>,
) {
    let batch = batch();
    for parallel in [false, true] {
        let mut options = Options::default();
        options.parallel = parallel;
        let frame = Frame::rows(Bound::preceding(2), Bound::CurrentRow);
        let over = Over::new().partition_by("p").order_by("t").frame(frame);
        let window = Call::aggregate(Fragile::default()).arg("t").over(over);
        assert_eq!(window.get_call().get_function(), None);
        let plan = Plan::new(batch.schema(), &[window], &options).unwrap();
        let mut stream = prepare(plan.stream(order.clone()).unwrap(), batch.clone());

        let outcome = catch_unwind(AssertUnwindSafe(|| trigger(&mut stream, batch.clone())));
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&PANIC));
        assert_eq!(stream.retained_bytes(), 0);
        for later in [stream.next_batch().map(drop), stream.push(batch.clone()), stream.finish()] {
            assert!(later.unwrap_err().to_string().contains("panicked"));
        }
    }
}

fn pushed(mut stream: Stream, batch: RecordBatch) -> Stream {
    stream.push(batch).unwrap();
    stream
}

#[test]
fn a_panic_in_push_poisons() {
    assert_poisons(InputOrder::grouped_by(["p"]), |stream, _| stream, Stream::push);
}

#[test]
fn a_panic_in_next_batch_poisons() {
    assert_poisons(InputOrder::sorted(), pushed, |stream, _| stream.next_batch().map(drop));
}

#[test]
fn a_panic_in_finish_poisons() {
    for order in [InputOrder::sorted(), InputOrder::any()] {
        assert_poisons(order, pushed, |stream, _| stream.finish());
    }
}
