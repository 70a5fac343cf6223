//! Calls that are stopped, or run in steps. A user's aggregate says when, so no test needs a clock.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_schema::{ArrowError, DataType};
use windrow::{
    Aggregate, Bound, Budget, Call, Cancellation, ErrorKind, Frame, InputOrder, Options, Over,
    Plan, Result, Steps, testing,
};

use crate::memory::drain;

const ROWS: usize = 2000;

/// Counts a frame's rows, and calls its hook for each row that it reads.
struct Hooked(Box<dyn Fn() + Send + Sync>);

impl Aggregate for Hooked {
    type State = i64;

    fn name(&self) -> &str {
        "hooked"
    }
    fn result_type(&self, _: &[DataType]) -> Result<DataType, ArrowError> {
        Ok(DataType::Int64)
    }
    fn identity(&self) -> i64 {
        0
    }
    fn lift(&self, _: &[ArrayRef], _: usize) -> i64 {
        self.0();
        1
    }
    fn combine(&self, a: &i64, b: &i64) -> i64 {
        a + b
    }
    fn finish(&self, counts: &[i64]) -> Result<ArrayRef, ArrowError> {
        Ok(Arc::new(Int64Array::from_iter_values(counts.iter().copied())))
    }
}

fn batch() -> RecordBatch {
    let t: ArrayRef = Arc::new(Int64Array::from_iter_values(0..ROWS as i64));
    RecordBatch::try_from_iter([("t", t)]).unwrap()
}

/// The results of so many rows from `first` on.
fn counts(first: usize, rows: usize) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values((first..first + rows).map(|row| row.min(2) as i64 + 1)))
}

fn plan(parallel: bool, hook: impl Fn() + Send + Sync + 'static) -> Plan {
    let mut options = testing::with_block_rows(Options::default(), 16);
    options.parallel = parallel;
    let over = Over::new().order_by("t").frame(Frame::rows(Bound::preceding(2), Bound::CurrentRow));
    let window = Call::aggregate(Hooked(Box::new(hook))).arg("t").over(over);
    Plan::new(batch().schema(), &[window], &options).unwrap()
}

/// Cancels once `work` has read so many rows. It must fail, and on one thread soon.
#[track_caller]
fn assert_stops(work: impl Fn(&Plan) -> Result<()>) {
    for (parallel, at) in [(false, 0), (false, ROWS / 2), (true, 0), (true, ROWS / 2)] {
        let cancellation = Cancellation::new();
        let reads = Arc::new(AtomicUsize::new(0));
        let hook = {
            let cancellation = cancellation.clone();
            let reads = reads.clone();
            move || {
                if reads.fetch_add(1, Relaxed) >= at {
                    cancellation.cancel();
                }
            }
        };
        let plan = plan(parallel, hook);
        assert_eq!(cancellation.watch(|| work(&plan)).unwrap_err().kind(), ErrorKind::Cancelled);
        let reads = reads.load(Relaxed);
        assert!(parallel || reads < at + 200, "{reads} rows were read, cancelled at {at}");
        assert_eq!(
            plan.evaluate(&batch()).unwrap(),
            [counts(0, ROWS)],
            "a call that isn't watched"
        );
    }
}

#[test]
fn a_cancelled_batch_gives_no_column() {
    assert_stops(|plan| plan.evaluate(&batch()).map(drop));
}

#[test]
fn a_cancelled_stream_gives_only_whole_results() {
    let spilling = 60_000 + 20_000 * rayon::current_num_threads();
    for order in [InputOrder::sorted(), InputOrder::any()] {
        for bytes in [usize::MAX, spilling] {
            assert_stops(|plan| {
                let stream =
                    plan.stream(order.clone())?.with_budget(Budget::new(bytes).with_spill());
                let inputs = (0..ROWS).step_by(250).map(|first| batch().slice(first, 250));
                let mut taken = 0;
                let check = |column: &ArrayRef| {
                    assert_eq!(column, &counts(taken, column.len()));
                    taken += column.len();
                };
                drain(stream, inputs, check).map(drop)
            });
        }
    }
}

#[test]
fn a_cancelled_stream_stays_so() {
    let mut stream = plan(false, || ()).stream(InputOrder::any()).unwrap();
    stream.push(batch()).unwrap();
    let cancellation = Cancellation::new();
    cancellation.cancel();
    assert_eq!(cancellation.watch(|| stream.finish()).unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(stream.next_batch().unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(stream.retained_bytes(), 0);
}

#[test]
fn steps_come_back_while_the_work_is_held_up_and_then_give_its_result() {
    let (release, gate) = mpsc::channel();
    let plan = plan(false, || ());
    let mut steps = Steps::new(move || gate.recv().map(|()| plan.evaluate(&batch()))).unwrap();
    assert!(steps.step(Duration::from_millis(1)).is_none());
    release.send(()).unwrap();
    let columns = std::iter::repeat_with(|| steps.step(Duration::from_millis(1))).flatten().next();
    assert_eq!(columns.unwrap().unwrap().unwrap(), [counts(0, ROWS)]);
    assert!(steps.step(Duration::ZERO).is_none());
}

#[test]
fn the_work_pauses_between_steps() {
    let (report, reads) = mpsc::channel();
    let (release, gate) = mpsc::channel::<()>();
    let gate = Mutex::new(gate);
    // The first read waits until its step has ended. Once the gate is dropped, no read waits.
    let plan = plan(false, move || {
        report.send(()).unwrap();
        gate.lock().unwrap().recv().ok();
    });
    let mut steps = Steps::new(move || plan.evaluate(&batch())).unwrap();
    while reads.try_recv().is_err() {
        assert!(steps.step(Duration::from_millis(1)).is_none());
    }
    drop(release);
    // A slow machine can only lower this count.
    let unpaused =
        std::iter::from_fn(|| reads.recv_timeout(Duration::from_millis(200)).ok()).count();
    assert!(unpaused < 200, "{unpaused} rows were read outside a step");
    let columns = std::iter::repeat_with(|| steps.step(Duration::from_millis(10))).flatten().next();
    assert_eq!(columns.unwrap().unwrap(), [counts(0, ROWS)]);
}

#[test]
fn dropped_steps_cancel_their_work() {
    let (report, outcome) = mpsc::channel();
    let plan = plan(false, || ());
    drop(Steps::new(move || report.send(plan.evaluate(&batch()))).unwrap());
    assert_eq!(outcome.recv().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn a_panic_in_a_step_reaches_the_caller() {
    let plan = plan(false, || std::panic::panic_any("the hook broke"));
    let mut steps = Steps::new(move || plan.evaluate(&batch())).unwrap();
    let run = AssertUnwindSafe(|| while steps.step(Duration::from_millis(10)).is_none() {});
    assert_eq!(catch_unwind(run).unwrap_err().downcast_ref(), Some(&"the hook broke"));
}
