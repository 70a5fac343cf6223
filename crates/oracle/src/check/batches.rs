//! The batch level.

use std::sync::LazyLock;

use fastrand::Rng;
use rayon::{ThreadPool, ThreadPoolBuilder};
use windrow::{Plan, testing};

use super::judge::Judge;
use crate::Case;
use crate::model::decode;

/// [`Plan::evaluate`] gives the oracle's types, values and errors, on shuffled and on sorted rows.
pub fn batch_level(case: &Case) {
    let mut judge = Judge::new(case);
    let Some(plan) = judge.plan() else { return };
    evaluate(&mut judge, &plan, "shuffled", &Vec::from_iter(0..case.table.rows));
    if case.has_one_order {
        let sorted = judge.windows[0].oracle.rows.clone();
        evaluate(&mut judge, &plan, "sorted", &sorted);
    }
}

pub(super) fn evaluate(judge: &mut Judge, plan: &Plan, how: &str, rows: &[usize]) {
    match plan.evaluate(&judge.case.table.batch(rows, &mut judge.rng)) {
        Ok(columns) => judge.columns(how, plan, rows, &columns),
        Err(error) => judge.error(how, &error),
    }
}

/// One thread, several threads and the baseline instruction set all give the same bits.
pub fn same_bits(case: &Case) {
    static POOL: LazyLock<ThreadPool> =
        LazyLock::new(|| ThreadPoolBuilder::new().num_threads(3).build().expect("threads"));
    let rows = Vec::from_iter(0..case.table.rows);
    let batch = case.table.batch(&rows, &mut Rng::with_seed(case.seed));
    let run = |parallel| {
        let mut options = case.options.clone();
        options.parallel = parallel;
        let columns = Plan::new(batch.schema(), &case.windows(), &options).ok()?.evaluate(&batch);
        Some(columns.ok()?.iter().map(|column| decode(column)).collect::<Vec<_>>())
    };
    let one_thread = run(false);
    assert_eq!(one_thread, POOL.install(|| run(true)), "one thread against three");
    assert_eq!(
        one_thread,
        testing::on_baseline_cpu(|| run(false)),
        "this CPU against the baseline"
    );
}
