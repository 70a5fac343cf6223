//! The batch level.

use windrow::Plan;

use super::judge::Judge;
use crate::Case;
use crate::model::Query;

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

/// If [`Plan::evaluate_matrix`] takes a [`Case::float_matrix`], it gives the oracle's values. Says
/// whether it does.
pub fn matrix(case: &Case) -> bool {
    let mut judge = Judge::new(case);
    let query = Query { partition_by: Vec::new(), ..case.queries[0].clone() };
    let windows = Case { queries: vec![query], ..case.clone() }.windows();
    let rows = Vec::from_iter(0..case.table.rows);
    let batch = case.table.batch(&rows, &mut judge.rng);
    let keys = &case.table.columns[1].values;
    let columns = 1 + keys[1..].iter().take_while(|&key| *key != keys[0]).count();
    let plan = Plan::new(batch.schema(), &windows, &case.options).expect("a valid window");
    let results = plan.evaluate_matrix(&batch, columns).expect("whole rows");
    results.map(|results| judge.columns("as a matrix", &plan, &rows, &[results])).is_some()
}

pub(super) fn evaluate(judge: &mut Judge, plan: &Plan, how: &str, rows: &[usize]) {
    match plan.evaluate(&judge.case.table.batch(rows, &mut judge.rng)) {
        Ok(columns) => judge.columns(how, plan, rows, &columns),
        Err(error) => judge.error(how, &error),
    }
}
