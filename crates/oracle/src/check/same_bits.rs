//! Thread counts and instruction sets.

use std::sync::LazyLock;

use arrow_array::{ArrayRef, RecordBatch};
use fastrand::Rng;
use rayon::{ThreadPool, ThreadPoolBuilder};
use windrow::{ErrorKind, InputOrder, Options, Plan, Result, testing};

use crate::Case;
use crate::generate::batch_sizes;
use crate::model::{Value, decode};

pub(super) static THREADS: LazyLock<ThreadPool> = LazyLock::new(|| pool(|| ()));
static BASELINE_THREADS: LazyLock<ThreadPool> =
    LazyLock::new(|| pool(testing::keep_thread_to_baseline_cpu));

fn pool(on_start: fn()) -> ThreadPool {
    let builder = ThreadPoolBuilder::new().num_threads(3).start_handler(move |_| on_start());
    builder.build().expect("threads")
}

/// All that a caller sees of a run.
struct Transcript {
    /// The result columns of each output batch.
    outputs: Vec<Vec<Value>>,
    /// The kind, window and text of the error that ended it.
    error: Option<(ErrorKind, Option<String>, String)>,
}

enum Input {
    Batch(RecordBatch),
    Stream(InputOrder, Vec<RecordBatch>),
}

/// One thread and three, on this CPU and on the baseline instruction set, all give the same bits
/// and the same errors, in one batch and in streams.
pub fn same_bits(case: &Case) {
    let options = in_several_tasks(case);
    for (how, input) in inputs(case) {
        let run = |parallel| {
            let mut options = options.clone();
            options.parallel = parallel;
            Transcript::of(case, &options, &input)
        };
        let one_thread = run(false);
        let others = [
            ("three threads", THREADS.install(|| run(true))),
            ("the baseline", testing::on_baseline_cpu(|| run(false))),
            ("three threads on the baseline", BASELINE_THREADS.install(|| run(true))),
        ];
        for (machine, other) in others {
            one_thread.assert_same(&other, &format!("{how}, one thread against {machine}"));
        }
    }
}

/// A hash of every bit of the results and the errors, to compare between machines.
pub fn digest(case: &Case) -> u64 {
    let mut text = String::new();
    for (_, input) in inputs(case) {
        let run = Transcript::of(case, &case.options, &input);
        run.outputs.iter().flatten().for_each(|value| write_bits(value, &mut text));
        text.extend(run.error.map(|(_, _, message)| message));
    }
    // Unlike the standard hasher's, this hash doesn't change with the compiler.
    text.bytes().fold(0, |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

fn write_bits(value: &Value, out: &mut String) {
    match value {
        Value::Float(float) => out.push_str(&format!("{:x},", float.to_bits())),
        Value::List(items) => items.iter().for_each(|item| write_bits(item, out)),
        Value::Null | Value::Bool(_) | Value::Int(_) | Value::Bytes(_) | Value::Interval(_) => {
            out.push_str(&format!("{value:?},"))
        }
    }
}

/// The case's options, with blocks so small that there is more than one task. A single task would
/// stay on the calling thread.
pub(super) fn in_several_tasks(case: &Case) -> Options {
    let mut options = case.options.clone();
    while testing::task_rows(&options) >= case.table.rows && testing::block_rows(&options) > 1 {
        let halved = testing::block_rows(&options) / 2;
        options = testing::with_block_rows(options, halved);
    }
    options
}

fn inputs(case: &Case) -> Vec<(&'static str, Input)> {
    let table = &case.table;
    let rng = &mut Rng::with_seed(case.seed);
    let mut shuffled = Vec::from_iter(0..table.rows);
    rng.shuffle(&mut shuffled);
    let shuffled = table.batch(&shuffled, rng);
    let mut inputs = vec![
        ("a stream in any order", Input::Stream(InputOrder::any(), cut(&shuffled, rng))),
        ("a shuffled batch", Input::Batch(shuffled)),
    ];
    if case.has_one_order {
        let sorted = table.batch(&table.sorted_rows(&case.queries[0].keys(), &case.options), rng);
        inputs.push(("a sorted stream", Input::Stream(InputOrder::sorted(), cut(&sorted, rng))));
        inputs.push(("a sorted batch", Input::Batch(sorted)));
    }
    inputs
}

pub(super) fn cut(batch: &RecordBatch, rng: &mut Rng) -> Vec<RecordBatch> {
    let mut start = 0;
    let next_slice = |rows| {
        start += rows;
        batch.slice(start - rows, rows)
    };
    batch_sizes(batch.num_rows(), rng).into_iter().map(next_slice).collect()
}

impl Transcript {
    fn of(case: &Case, options: &Options, input: &Input) -> Self {
        let mut columns = Vec::new();
        let plan = Plan::new(case.table.schema(), &case.windows(), options);
        let error = plan.and_then(|plan| run(&plan, input, &mut columns)).err();
        Self {
            outputs: columns.iter().map(|column| decode(column)).collect(),
            error: error.map(|it| (it.kind(), it.window().map(str::to_owned), it.to_string())),
        }
    }

    fn assert_same(&self, other: &Self, how: &str) {
        assert_eq!(self.error, other.error, "{how}: the error");
        let lengths = |run: &Self| run.outputs.iter().map(Vec::len).collect::<Vec<_>>();
        assert_eq!(lengths(self), lengths(other), "{how}: the lengths of the outputs");
        for (output, (ours, theirs)) in self.outputs.iter().zip(&other.outputs).enumerate() {
            for (row, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
                assert_eq!(ours, theirs, "{how}: row {row} of output {output}");
            }
        }
    }
}

/// Appends the result columns to `out`, until the end or an error.
fn run(plan: &Plan, input: &Input, out: &mut Vec<ArrayRef>) -> Result<()> {
    match input {
        Input::Batch(batch) => out.extend(plan.evaluate(batch)?),
        Input::Stream(order, batches) => {
            let mut stream = plan.stream(order.clone())?;
            let first_result = stream.schema().fields().len() - plan.fields().len();
            for index in 0..=batches.len() {
                match batches.get(index) {
                    Some(batch) => stream.push(batch.clone())?,
                    None => stream.finish()?,
                }
                // The later half of the batches wait, so that together they make several tasks.
                let waits = (batches.len() / 2..batches.len()).contains(&index);
                while !waits && let Some(output) = stream.next_batch()? {
                    out.extend_from_slice(&output.columns()[first_result..]);
                }
            }
        }
    }
    Ok(())
}
