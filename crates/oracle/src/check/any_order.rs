//! Rows in any order, in many batches.

use arrow_array::{ArrayRef, RecordBatch};
use fastrand::Rng;
use windrow::{InputOrder, Options, Plan, testing};

use super::batches::evaluate;
use super::judge::Judge;
use super::same_bits::{THREADS, cut, in_several_tasks};
use super::strategies::windows_that_run;
use super::streams;
use crate::Case;
use crate::generate::MAX_ROWS_WITH_WEAK_HASH;
use crate::generate::batch_sizes;
use crate::model::{Table, Value, decode};

/// [`many_batches`], and the same of one batch and of a stream in any order.
pub fn any_order(case: &Case) {
    let mut judge = Judge::new(case);
    let Some(plan) = judge.plan() else { return };
    evaluate_batches(&mut judge, &plan);
    streams::run(&mut judge, &plan, InputOrder::any(), &Vec::from_iter(0..case.table.rows), |_| 0);
}

/// [`Plan::evaluate_batches`] gives the oracle's answers however the rows are cut.
pub fn many_batches(case: &Case) {
    let mut judge = Judge::new(case);
    let plan = judge.plan().expect("valid windows");
    evaluate_batches(&mut judge, &plan);
}

/// Whether [`Plan::explain`] says that a window's rows were arranged in this way.
pub fn is_arranged(case: &Case, arrangement: &str) -> bool {
    !windows_that_run(case, arrangement).is_empty()
}

fn evaluate_batches(judge: &mut Judge, plan: &Plan) {
    // Sorted rows need no arranging, so they vouch for the rows that the oracle doesn't see.
    if judge.case.has_one_order {
        let sorted = judge.windows[0].oracle.rows.clone();
        evaluate(judge, plan, "sorted", &sorted);
    }
    let batches = batches(&judge.case.table, &mut judge.rng);
    let how = format!("batches of {:?}", Vec::from_iter(batches.iter().map(RecordBatch::num_rows)));
    let results = match plan.evaluate_batches(&batches) {
        Ok(results) => results,
        Err(error) => return judge.error(&how, &error),
    };
    assert_eq!(results.len(), batches.len(), "{how}: the number of results");
    let mut first = 0;
    for (batch, columns) in batches.iter().zip(results) {
        judge.columns(&how, plan, &Vec::from_iter(first..first + batch.num_rows()), &columns);
        first += batch.num_rows();
    }
}

/// The table in batches of any size, of which some neighbors share their dictionaries.
pub(super) fn batches(table: &Table, rng: &mut Rng) -> Vec<RecordBatch> {
    let sizes = batch_sizes(table.rows, rng);
    let most_sharing = [1, 3, sizes.len().max(1)][rng.usize(..3)];
    let mut batches = Vec::new();
    let mut first = 0;
    for sizes in sizes.chunks(most_sharing) {
        let rows: usize = sizes.iter().sum();
        let shared = table.batch(&Vec::from_iter(first..first + rows), rng);
        let mut offset = 0;
        for &size in sizes {
            batches.push(shared.slice(offset, size));
            offset += size;
        }
        first += rows;
    }
    batches
}

/// No bit of a result depends on the hash's seed, on collisions, on the number of threads or on
/// where the batches are cut. Each run draws a new seed.
pub fn same_bits_in_any_batches(case: &Case) {
    let rng = &mut Rng::with_seed(case.seed);
    let whole = [case.table.batch(&Vec::from_iter(0..case.table.rows), rng)];
    let run = |options: &Options, batches: &[RecordBatch]| {
        let plan = Plan::new(case.table.schema(), &case.windows(), options);
        let results = plan.and_then(|plan| plan.evaluate_batches(batches));
        let column = |results: &[Vec<ArrayRef>], window: usize| -> Vec<Value> {
            results.iter().flat_map(|columns| decode(&columns[window])).collect()
        };
        let windows = 0..case.queries.len();
        results.map(|it| Vec::from_iter(windows.map(|window| column(&it, window)))).ok()
    };
    let mut options = in_several_tasks(case);
    options.parallel = false;
    let first = run(&options, &whole);
    assert_eq!(first, run(&options, &cut(&whole[0], rng)), "one batch against many");
    options.parallel = true;
    if case.table.rows <= MAX_ROWS_WITH_WEAK_HASH {
        options = testing::with_weak_hash(options);
    }
    let batches = cut(&whole[0], rng);
    assert_eq!(first, THREADS.install(|| run(&options, &batches)), "one thread against three");
}
