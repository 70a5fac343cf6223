//! Streams under budgets so small that they spill.

use std::io::{self, Cursor};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, RecordBatch, UInt64Array};
use arrow_schema::{DataType, Field, Schema};
use windrow::{
    Budget, ErrorKind, Exclude, Function, InputOrder, Plan, Result, SpillFile, SpillStore, testing,
};

use super::batches::evaluate;
use super::judge::Judge;
use super::same_bits::{THREADS, cut, in_several_tasks};
use super::streams::{batch_sizes, grouped_input};
use crate::Case;
use crate::model::{Edge, Query, Unit, Value, decode};

/// The threads' scratch grows with a block, and must leave room in a tiny budget.
const MAX_BLOCK_ROWS: usize = 8;
/// The documented scratch of one thread, for each row of a block.
const SCRATCH_BYTES: usize = 512;
/// What a stream may need however few rows it holds, besides scratch and a sorted batch.
const FIXED_BYTES: usize = 48 << 10;

/// How the rows of a stream under a budget come in and go out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    /// In any order, and out in the same.
    Unsorted,
    /// In any order, and out in any.
    AnyOutputOrder,
    /// Grouped by some of the partition keys.
    Grouped,
    /// Sorted for all windows.
    Sorted,
}

impl Flow {
    /// Each of them.
    pub const ALL: [Self; 4] = [Self::Unsorted, Self::AnyOutputOrder, Self::Grouped, Self::Sorted];
}

#[derive(Default)]
struct FilesInMemory {
    was_used: AtomicBool,
}

impl SpillStore for FilesInMemory {
    fn create(&self) -> io::Result<Box<dyn SpillFile>> {
        self.was_used.store(true, Relaxed);
        Ok(Box::new(Cursor::new(Vec::new())))
    }
}

/// A stream gives the oracle's answers, and its input's values, under the smallest budget that it
/// takes of a doubling series. Says whether it spilled and gave a result.
pub fn tiny_budget(case: &Case, flow: Flow) -> bool {
    let options = in_several_tasks(case);
    let block_rows = testing::block_rows(&options).min(MAX_BLOCK_ROWS);
    let case = Case { options: testing::with_block_rows(options, block_rows), ..case.clone() };
    THREADS.install(|| check(&case, flow))
}

fn check(case: &Case, flow: Flow) -> bool {
    let mut judge = Judge::new(case);
    let Some(plan) = judge.plan() else { return false };
    let (order, rows) = match flow {
        Flow::Unsorted | Flow::AnyOutputOrder => {
            (InputOrder::any(), Vec::from_iter(0..case.table.rows))
        }
        Flow::Grouped => {
            let (order, rows, _) = grouped_input(&mut judge);
            (order, rows)
        }
        Flow::Sorted if case.has_one_order => {
            (InputOrder::sorted(), judge.windows[0].oracle.rows.to_vec())
        }
        Flow::Sorted => return false,
    };
    evaluate(&mut judge, &plan, "one batch", &rows);
    let inputs = numbered_batches(&mut judge, &rows);
    let Some(first) = inputs.first() else { return false };
    let plan = Plan::new(first.schema(), &case.windows(), &case.options).expect("valid windows");

    let threads = if case.options.parallel { rayon::current_num_threads() } else { 1 };
    let scratch = SCRATCH_BYTES * testing::block_rows(&case.options) * threads;
    let largest_batch = inputs.iter().map(RecordBatch::get_array_memory_size).max().unwrap_or(0);
    let batch_bytes = if flow == Flow::Sorted { 2 * largest_batch } else { 0 };
    // One push may end a group, hold others and begin one, each in half of what is left.
    let enough = 8 * scratch + FIXED_BYTES + batch_bytes;
    let mut bytes = 2 * scratch + judge.rng.usize(..=1000 + 100 * rows.len());
    loop {
        let how = format!("{flow:?}, {order:?}, {} batches, {bytes} bytes", inputs.len());
        let store = Arc::new(FilesInMemory::default());
        let mut budget = Budget::new(bytes).with_spill_store(store.clone());
        if flow == Flow::AnyOutputOrder {
            budget = budget.with_any_output_order();
        }
        match run(&plan, &order, budget, &inputs) {
            Ok(outputs) => {
                let places = places(&how, &inputs, &outputs);
                assert!(flow == Flow::AnyOutputOrder || places.is_sorted(), "{how}: the order");
                let mut rows = places.into_iter().map(|place| rows[place]);
                for output in outputs {
                    let rows = Vec::from_iter(rows.by_ref().take(output.num_rows()));
                    judge.columns(&how, &plan, &rows, &output.columns()[first.num_columns()..]);
                }
                return store.was_used.load(Relaxed);
            }
            Err(error) if error.kind() == ErrorKind::Limit => {
                let is_excused = must_hold_rows(case, flow)
                    && error.to_string().contains("must fit in memory")
                    && bytes < 1 << 30;
                assert!(bytes < enough || is_excused, "{how}: {error}");
                assert!(error.window().is_some(), "{how}: no window is named: {error}");
                bytes *= 2;
            }
            Err(error) => {
                judge.error(&how, &error);
                return false;
            }
        }
    }
}

/// Whether the documentation lets these windows need a frame or a partition in memory.
fn must_hold_rows(case: &Case, flow: Flow) -> bool {
    let keys = &case.queries[0].partition_by;
    let has_one_partitioning = case.queries.iter().all(|query| query.partition_by == *keys);
    (flow == Flow::Sorted && !has_one_partitioning) || !case.queries.iter().all(holds_no_rows)
}

fn holds_no_rows(query: &Query) -> bool {
    use Function::*;
    let frame = query.frame_or_default();
    let ends_with_row_or_partition = match frame.end {
        Edge::Unbounded => true,
        Edge::Current => frame.unit == Unit::Rows,
        Edge::Preceding(_) | Edge::Following(_) => false,
    };
    let is_fold = query.is_any_of(&[Count, Sum, Avg, Min, Max, VarSamp, VarPop])
        && !query.distinct
        && query.call_order_by.is_empty()
        && query.min_count == 0
        && !query.nan_as_null
        && matches!(frame.start, Edge::Unbounded)
        && frame.exclude == Exclude::NoOthers;
    (query.is_ranking() && !query.uses_frame()) || (is_fold && ends_with_row_or_partition)
}

/// The rows in batches, with one more column for each row's place among them.
fn numbered_batches(judge: &mut Judge, rows: &[usize]) -> Vec<RecordBatch> {
    let Judge { case, rng, .. } = judge;
    let mut fields = case.table.schema().fields().to_vec();
    fields.push(Arc::new(Field::new("place", DataType::UInt64, false)));
    let schema = Arc::new(Schema::new(fields));
    let numbered = |batch: RecordBatch, first: usize| {
        let places = (first..first + batch.num_rows()).map(|place| place as u64);
        let places: ArrayRef = Arc::new(UInt64Array::from_iter_values(places));
        RecordBatch::try_new(schema.clone(), [batch.columns(), &[places]].concat())
            .expect("arrays of the schema's types")
    };
    if rng.u8(..3) == 0 {
        return cut(&numbered(case.table.batch(rows, rng), 0), rng);
    }
    let mut batches = Vec::new();
    let mut first = 0;
    for size in batch_sizes(rows.len(), rng) {
        batches.push(numbered(case.table.batch(&rows[first..][..size], rng), first));
        first += size;
    }
    batches
}

fn run(
    plan: &Plan,
    order: &InputOrder,
    budget: Budget,
    inputs: &[RecordBatch],
) -> Result<Vec<RecordBatch>> {
    let mut stream = plan.stream(order.clone())?.with_budget(budget);
    let mut outputs = Vec::new();
    for input in inputs.iter().map(Some).chain([None]) {
        match input {
            Some(batch) => stream.push(batch.clone())?,
            None => stream.finish()?,
        }
        while let Some(output) = stream.next_batch()? {
            assert_eq!(output.schema(), stream.schema());
            outputs.push(output);
        }
    }
    Ok(outputs)
}

/// The input place of each output row. Each row must come out once, with the values that went in.
fn places(how: &str, inputs: &[RecordBatch], outputs: &[RecordBatch]) -> Vec<usize> {
    let last = inputs[0].num_columns() - 1;
    let places =
        outputs.iter().flat_map(|it| it.column(last).as_primitive::<UInt64Type>().values());
    let places: Vec<usize> = places.map(|&place| place as usize).collect();
    let mut sorted = places.clone();
    sorted.sort_unstable();
    let rows = inputs.iter().map(RecordBatch::num_rows).sum();
    assert_eq!(sorted, Vec::from_iter(0..rows), "{how}: the rows that came out");
    for column in 0..last {
        let values = |batches: &[RecordBatch]| -> Vec<Value> {
            batches.iter().flat_map(|batch| decode(batch.column(column))).collect()
        };
        let pushed = values(inputs);
        for (&place, value) in places.iter().zip(values(outputs)) {
            assert_eq!(value, pushed[place], "{how}: column {column} at place {place}");
        }
    }
    places
}
