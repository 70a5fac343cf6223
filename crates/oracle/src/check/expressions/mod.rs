//! Expressions and nested windows, through a plan or a statement.

mod judge;
mod live;
mod misuse;
mod orders;
mod text;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, RecordBatch};
use fastrand::Rng;
use windrow::sql::{Query, Statement};
use windrow::{Budget, ErrorKind, InputOrder, Options, Plan, Result, Stream, testing};

use super::any_order::batches;
use super::budgets::FilesInMemory;
use super::same_bits::THREADS;
use crate::ExpressionCase;
use crate::generate::{Clauses, ROW_NUMBERS};
use crate::model::{Column, Table};
use judge::{ExpressionJudge, Output, OutputOrder};
pub use live::live_expressions;
pub use misuse::expression_misuse;
pub use text::text_round_trip;

/// No case needs a larger budget.
const AMPLE_BYTES: usize = 64 << 20;
/// The threads' scratch grows with a block, and must leave room in a tiny budget.
const MAX_BLOCK_ROWS: usize = 8;

/// Which runs of a case gave results, so that a test can require each.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reached {
    /// A stream that is grouped or partly sorted.
    pub grouped: bool,
    /// A stream that is sorted for every window.
    pub sorted: bool,
    /// A stream that wrote rows to its spill store.
    pub spilled: bool,
}

/// One batch gives the oracle's values and errors. This is the quickest way to try operators and types.
pub fn expression_values(case: &ExpressionCase) {
    let rng = &mut Rng::with_seed(case.seed);
    for_each_group(case, |judge| in_one_batch(judge, rng));
}

/// So do many batches and streams, in every order whose promise holds and under tiny budgets.
pub fn expressions(case: &ExpressionCase) -> Reached {
    let rng = &mut Rng::with_seed(case.seed);
    let mut reached = Reached::default();
    for_each_group(case, |judge| match judge.answers[judge.results[0]].has_failure() {
        true => THREADS.install(|| in_any_order(judge, rng)),
        false => reached = THREADS.install(|| in_every_order(judge, rng)),
    });
    reached
}

/// An error would hide the values of all other results, so each result that fails is a group of its own.
fn for_each_group(case: &ExpressionCase, mut check: impl FnMut(&ExpressionJudge)) {
    let all_rows = Vec::from_iter(0..case.expressions.inputs.rows);
    let Some(whole) = ExpressionJudge::new(case, &case.results, all_rows.clone()) else { return };
    let (failing, sound): (Vec<usize>, Vec<usize>) =
        case.results.iter().partition(|&&node| whole.answers[node].has_failure());
    if failing.is_empty() {
        return check(&whole);
    }
    for results in failing.chunks(1).chain([&sound[..]]).filter(|results| !results.is_empty()) {
        check(&ExpressionJudge::new(case, results, all_rows.clone()).expect("a part of the whole"));
    }
}

fn in_every_order(judge: &ExpressionJudge, rng: &mut Rng) -> Reached {
    in_any_order(judge, rng);
    // Inner levels must keep the input's order even where the output needn't.
    let output_order = if judge.case.window_depth() < 2 && rng.bool() {
        OutputOrder::Input
    } else {
        OutputOrder::Any
    };
    let mut spilled = under_tiny_budget(judge, &InputOrder::any(), output_order, rng);
    let promises = [orders::grouped(judge, rng), orders::sorted(judge)];
    let [grouped, sorted] = promises.map(|promise| {
        let has_windows = !judge.case.expressions.windows(&judge.roots()).is_empty();
        let Some((order, judge)) = promise.filter(|_| has_windows) else { return false };
        if rng.bool() {
            spilled |= under_tiny_budget(&judge, &order, OutputOrder::Input, rng);
        } else {
            in_stream(&judge, &order, rng);
        }
        !judge.fails_before_results
    });
    Reached { grouped, sorted, spilled }
}

fn in_one_batch(judge: &ExpressionJudge, rng: &mut Rng) {
    let options = &judge.case.options;
    let batch = judge.case.expressions.inputs.batch(&judge.input_rows, rng);
    let outcome = if judge.case.clauses.is_some() {
        let (mut stream, columns) = open_stream(judge, &InputOrder::any(), options);
        run(&mut stream, &columns, &[batch], rng)
    } else {
        plan(judge, options).evaluate(&batch).map(|columns| vec![output(&batch, columns)])
    };
    judge.check("one batch", OutputOrder::Input, outcome);
}

fn in_any_order(judge: &ExpressionJudge, rng: &mut Rng) {
    in_one_batch(judge, rng);
    if judge.case.clauses.is_some() || rng.bool() {
        return in_stream(judge, &InputOrder::any(), rng);
    }
    let plan = plan(judge, &judge.case.options);
    let inputs = input_batches(judge, rng);
    let outcome = plan.evaluate_batches(&inputs).map(|results| {
        assert_eq!(results.len(), inputs.len(), "the number of results");
        inputs.iter().zip(results).map(|pair| output(pair.0, pair.1)).collect()
    });
    judge.check(&format!("batches of {:?}", sizes(&inputs)), OutputOrder::Input, outcome);
}

fn in_stream(judge: &ExpressionJudge, order: &InputOrder, rng: &mut Rng) {
    let inputs = input_batches(judge, rng);
    let (mut stream, columns) = open_stream(judge, order, &judge.case.options);
    let outcome = run(&mut stream, &columns, &inputs, rng);
    judge.check(&format!("{order:?} in {:?}", sizes(&inputs)), OutputOrder::Input, outcome);
}

/// Doubles the budget until the stream takes it. Says whether it spilled and gave a result.
fn under_tiny_budget(
    judge: &ExpressionJudge,
    order: &InputOrder,
    output_order: OutputOrder,
    rng: &mut Rng,
) -> bool {
    let inputs = input_batches(judge, rng);
    let block_rows = testing::block_rows(&judge.case.options).min(MAX_BLOCK_ROWS);
    let options = testing::with_block_rows(judge.case.options.clone(), block_rows);
    let mut bytes = 8192 + rng.usize(..16_384);
    loop {
        let mut budget = Budget::new(bytes).with_spill_store(Arc::new(FilesInMemory::default()));
        if output_order == OutputOrder::Any {
            budget = budget.with_any_output_order();
        }
        let (stream, columns) = open_stream(judge, order, &options);
        let mut stream = stream.with_budget(budget);
        match run(&mut stream, &columns, &inputs, rng) {
            Err(error) if error.kind() == ErrorKind::Limit && bytes < AMPLE_BYTES => bytes *= 2,
            outcome => {
                let has_spilled = outcome.is_ok() && stream.metrics().spilled_rows > 0;
                let how = format!("{order:?} in {:?} under {bytes} bytes", sizes(&inputs));
                judge.check(&how, output_order, outcome);
                return has_spilled;
            }
        }
    }
}

fn plan(judge: &ExpressionJudge, options: &Options) -> Plan {
    let expressions = &judge.case.expressions;
    let exprs = expressions.to_exprs();
    let results = Vec::from_iter(judge.results.iter().map(|&node| exprs[node].clone()));
    let plan = Plan::from_exprs(expressions.inputs.schema(), &results, options);
    plan.unwrap_or_else(|error| panic!("refused: {error}"))
}

/// A stream, and the position of each result in its batches.
fn open_stream(
    judge: &ExpressionJudge,
    order: &InputOrder,
    options: &Options,
) -> (Stream, Vec<usize>) {
    let schema = judge.case.expressions.inputs.schema();
    let Some(clauses) = judge.case.clauses else {
        let stream = plan(judge, options).stream(order.clone()).expect("an order that fits");
        return (stream, (schema.fields().len()..).take(judge.results.len()).collect());
    };
    let statement = prepare(judge, clauses);
    let stream = statement.stream(schema, order.clone(), options);
    let stream = stream.unwrap_or_else(|error| panic!("refused: {error}"));
    (stream, statement.items.iter().map(|item| item.column).collect())
}

fn prepare(judge: &ExpressionJudge, clauses: Clauses) -> Statement {
    let schema = judge.case.expressions.inputs.schema();
    let text = judge.case.statement(judge.results, clauses);
    let statement = Query::parse(&text).and_then(|query| query.prepare(&schema));
    statement.unwrap_or_else(|error| panic!("not parsed: {error}"))
}

fn run(
    stream: &mut Stream,
    columns: &[usize],
    inputs: &[RecordBatch],
    rng: &mut Rng,
) -> Result<Vec<Output>> {
    let mut outputs = Vec::new();
    for input in inputs.iter().map(Some).chain([None]) {
        match input {
            Some(batch) => stream.push(batch.clone())?,
            None => stream.finish()?,
        }
        let waits = input.is_some() && rng.u8(..5) == 0;
        while !waits && let Some(batch) = stream.next_batch()? {
            assert_eq!(batch.schema(), stream.schema());
            let results = columns.iter().map(|&column| batch.column(column).clone());
            outputs.push(output(&batch, results.collect()));
        }
    }
    Ok(outputs)
}

fn input_batches(judge: &ExpressionJudge, rng: &mut Rng) -> Vec<RecordBatch> {
    let inputs = &judge.case.expressions.inputs;
    let reordered = |it: &Column| Column { values: it.pick(&judge.input_rows), ..it.clone() };
    batches(
        &Table { rows: inputs.rows, columns: inputs.columns.iter().map(reordered).collect() },
        rng,
    )
}

fn sizes(batches: &[RecordBatch]) -> Vec<usize> {
    batches.iter().map(RecordBatch::num_rows).collect()
}

/// `batch` begins with the input's columns.
fn output(batch: &RecordBatch, columns: Vec<ArrayRef>) -> Output {
    let numbers = batch.column(ROW_NUMBERS).as_primitive::<Int64Type>().values();
    Output { rows: numbers.iter().map(|&row| row as usize).collect(), columns }
}
