//! Streams under budgets so small that they spill.

use std::io::{self, Cursor};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, RecordBatch, UInt64Array};
use arrow_schema::{DataType, Field, Schema};
use fastrand::Rng;
use windrow::{
    Budget, ErrorKind, Function, InputOrder, Plan, Result, SpillFile, SpillStore, Stream, testing,
};

use super::batches::evaluate;
use super::judge::Judge;
use super::same_bits::{THREADS, cut, in_several_tasks};
use super::streams::grouped_input;
use crate::Case;
use crate::generate::batch_sizes;
use crate::model::{Column, Query, Table, Value, decode};
use crate::naive::Oracle;

/// The threads' scratch grows with a block, and must leave room in a tiny budget.
const MAX_BLOCK_ROWS: usize = 8;
/// The documented scratch of one thread, for each row of a block.
const SCRATCH_BYTES: usize = 512;
/// What a stream may need however few rows it holds, besides scratch and a sorted batch.
const FIXED_BYTES: usize = 48 << 10;
/// What each row that a window keeps may add: so many bytes, and so many times its own size.
const BYTES_PER_HELD_ROW: usize = 1024;
const COPIES_OF_HELD_ROW: usize = 16;
/// Four bytes for each of these rows is more than the budget of a window that keeps [`FEW_ROWS`].
const LONG_PARTITION_ROWS: usize = 40_000;
const FEW_ROWS: usize = 12;
const SHORT_BATCH_ROWS: usize = 100;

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
pub(super) struct FilesInMemory {
    was_used: AtomicBool,
}

impl SpillStore for FilesInMemory {
    fn create(&self) -> io::Result<Box<dyn SpillFile>> {
        self.was_used.store(true, Relaxed);
        Ok(Box::new(Cursor::new(Vec::new())))
    }
}

/// How a check cuts its rows, and which budget it tries first.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    /// Batches of any size, and about the least budget that can spill.
    AnyBatches,
    /// Short batches, and the budget that must be enough.
    ShortBatches,
}

/// A stream gives the oracle's answers, and its input's values, under the smallest budget that it
/// takes of a doubling series. Says whether it spilled and gave a result.
pub fn tiny_budget(case: &Case, flow: Flow) -> bool {
    THREADS.install(|| check(&in_tiny_blocks(case), flow, Start::AnyBatches))
}

/// If the case's first window is one of these functions and keeps few rows, it is made to run over one long
/// partition, under a budget that has no room for that. Says whether it applied.
pub fn long_partition(case: &Case, functions: &[Function], flow: Flow) -> bool {
    let keeps_few_rows = |case: &Case| {
        let oracle = Oracle::new(&case.table, &case.queries[0], &case.options);
        let has_results = (0..case.table.rows).step_by(37).all(|row| oracle.evaluate(row).is_ok());
        !oracle.is_refused() && oracle.max_rows_held() <= FEW_ROWS && has_results
    };
    let applies = case.table.rows > 0
        && case.queries[0].is_any_of(functions)
        && keeps_few_rows(&as_one_partition(case, 20 * FEW_ROWS));
    if applies {
        let mut case = in_tiny_blocks(&as_one_partition(case, LONG_PARTITION_ROWS));
        case.options.parallel = false;
        check(&case, flow, Start::ShortBatches);
    }
    applies
}

/// The first window alone, over so many rows that repeat the table's.
fn as_one_partition(case: &Case, rows: usize) -> Case {
    let repeated = Vec::from_iter((0..rows).map(|row| row % case.table.rows));
    // Narrow dictionary keys and run ends can't number so many rows.
    let plain = |column: &Column| Column::plain(column.data_type.clone(), column.pick(&repeated));
    let table = Table { rows, columns: case.table.columns.iter().map(plain).collect() };
    let query = Query { partition_by: Vec::new(), ..case.queries[0].clone() };
    Case { table, queries: vec![query], has_one_order: true, ..case.clone() }
}

pub(super) fn in_tiny_blocks(case: &Case) -> Case {
    let options = in_several_tasks(case);
    let block_rows = testing::block_rows(&options).min(MAX_BLOCK_ROWS);
    Case { options: testing::with_block_rows(options, block_rows), ..case.clone() }
}

fn check(case: &Case, flow: Flow, start: Start) -> bool {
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
    let inputs = numbered_batches(&mut judge, &rows, start);
    let Some(first) = inputs.first() else { return false };
    let plan = Plan::new(first.schema(), &case.windows(), &case.options).expect("valid windows");

    let threads = if case.options.parallel { rayon::current_num_threads() } else { 1 };
    let scratch = SCRATCH_BYTES * testing::block_rows(&case.options) * threads;
    let largest_batch = inputs.iter().map(RecordBatch::get_array_memory_size).max().unwrap_or(0);
    let batch_bytes = if flow == Flow::Sorted { 2 * largest_batch } else { 0 };
    // One push may end a group, hold others and begin one, each in half of what is left.
    let enough = 8 * scratch + FIXED_BYTES + batch_bytes;
    let input_bytes: usize = inputs.iter().map(RecordBatch::get_array_memory_size).sum();
    let bytes_per_held_row =
        BYTES_PER_HELD_ROW + COPIES_OF_HELD_ROW * input_bytes / rows.len().max(1);
    let enough_with_rows = |judge: &Judge| enough + bytes_per_held_row * rows_held(judge, flow);
    let mut bytes = match start {
        Start::AnyBatches => 2 * scratch + judge.rng.usize(..=1000 + 100 * rows.len()),
        Start::ShortBatches => enough_with_rows(&judge),
    };
    loop {
        let how = format!("{flow:?}, {order:?}, {} batches, {bytes} bytes", inputs.len());
        let store = Arc::new(FilesInMemory::default());
        let mut budget = Budget::new(bytes).with_spill_store(store.clone());
        if flow == Flow::AnyOutputOrder {
            budget = budget.with_any_output_order();
        }
        match run(&plan, &order, budget, &inputs, &mut judge.rng) {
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
                let is_for_rows = error.to_string().contains("must fit in memory");
                let is_excused =
                    bytes < enough || (is_for_rows && bytes < enough_with_rows(&judge));
                assert!(is_excused, "{how}: {error}");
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

/// The most rows that the documentation lets all windows keep in memory together.
fn rows_held(judge: &Judge, flow: Flow) -> usize {
    let queries = &judge.case.queries;
    let has_one_partitioning = queries.iter().all(|it| it.partition_by == queries[0].partition_by);
    if flow == Flow::Sorted && !has_one_partitioning {
        return queries.len() * judge.case.table.rows;
    }
    judge.windows.iter().map(|window| window.oracle.max_rows_held()).sum()
}

/// The rows in batches, with one more column for each row's place among them.
fn numbered_batches(judge: &mut Judge, rows: &[usize], start: Start) -> Vec<RecordBatch> {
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
    if start == Start::AnyBatches && rng.u8(..3) == 0 {
        return cut(&numbered(case.table.batch(rows, rng), 0), rng);
    }
    let mut batches = Vec::new();
    let mut first = 0;
    let sizes = match start {
        Start::AnyBatches => batch_sizes(rows.len(), rng),
        Start::ShortBatches => rows.chunks(SHORT_BATCH_ROWS).map(<[_]>::len).collect(),
    };
    for size in sizes {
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
    rng: &mut Rng,
) -> Result<Vec<RecordBatch>> {
    let mut stream = plan.stream(order.clone())?.with_budget(budget);
    if rng.u8(..3) == 0 {
        stream = stream.with_imported_input();
    }
    let spill_chance = [0.0, 0.0, 0.05, 0.5][rng.usize(..4)];
    let mut may_spill =
        |stream: &mut Stream| if rng.f64() < spill_chance { stream.spill() } else { Ok(0) };
    let mut outputs = Vec::new();
    for input in inputs.iter().map(Some).chain([None]) {
        match input {
            Some(batch) => stream.push(batch.clone())?,
            None => stream.finish()?,
        }
        may_spill(&mut stream)?;
        while let Some(output) = stream.next_batch()? {
            may_spill(&mut stream)?;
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
