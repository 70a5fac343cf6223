//! Strategies that are forced, wherever they can run.

use fastrand::Rng;
use windrow::Plan;

use super::{batch_level, caller_made_ranges, long_input, sorted_stream};
use crate::Case;

/// If a window of the case runs this strategy, its batches, streams and ranges give the oracle's
/// answers. Says whether one does.
pub fn strategy(case: &Case, strategy: &str) -> bool {
    let runs = !windows_that_run(case, strategy).is_empty();
    if runs {
        batch_level(case);
        sorted_stream(case);
        caller_made_ranges(case);
    }
    runs
}

/// The same for a case that [`long_input`] takes. Only a few of the windows that run the strategy
/// are checked, and there must be one.
pub fn strategy_on_long_input(case: &Case, strategy: &str) {
    let windows = windows_that_run(case, strategy);
    assert!(!windows.is_empty(), "no window ran `{strategy}`");
    let chosen = Rng::with_seed(case.seed).choose_multiple(windows, 4);
    let queries = chosen.into_iter().map(|index| case.queries[index].clone()).collect();
    long_input(&Case { queries, ..case.clone() });
}

/// The windows for which [`Plan::explain`] names the strategy. A case that ends in an error has none.
pub(super) fn windows_that_run(case: &Case, strategy: &str) -> Vec<usize> {
    let rows = Vec::from_iter(0..case.table.rows);
    let batch = case.table.batch(&rows, &mut Rng::with_seed(case.seed));
    let plan = Plan::new(batch.schema(), &case.windows(), &case.options);
    let Ok(explanation) = plan.and_then(|plan| plan.explain(&batch)) else { return Vec::new() };
    let lines: Vec<&str> = explanation.lines().collect();
    assert_eq!(lines.len(), case.queries.len(), "one line for each window:\n{explanation}");
    let runs_it = |index: &usize| {
        let names = lines[*index].strip_prefix(&format!("w{index}:")).expect("the window's name");
        names.split(',').any(|name| name.trim() == strategy)
    };
    (0..lines.len()).filter(runs_it).collect()
}
