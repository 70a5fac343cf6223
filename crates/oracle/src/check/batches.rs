//! The batch level.

use windrow::Plan;

use super::judge::Judge;
use crate::Case;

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
