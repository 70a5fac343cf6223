//! Expressions and nested windows over rows that keep coming.

use arrow_array::RecordBatch;
use fastrand::Rng;
use windrow::{ErrorKind, Live, Result};

use super::judge::{ExpressionJudge, Output, OutputOrder};
use super::{for_each_group, input_batches, orders, output, plan, prepare, sizes};
use crate::ExpressionCase;

/// They get the oracle's values, with a save and a restore between batches. Says whether a run gave
/// the results of a window from more than one batch.
pub fn live_expressions(case: &ExpressionCase) -> bool {
    let rng = &mut Rng::with_seed(case.seed);
    let mut was_cut = false;
    for_each_group(case, |unsorted| {
        let in_order = orders::in_time_order(unsorted);
        let judge = in_order.as_ref().unwrap_or(unsorted);
        let columns = match open(judge) {
            Ok((_, columns)) => columns,
            Err(error) => {
                let text = error.to_string();
                return assert!(text.contains("last row") || text.contains("LIMIT"), "{error}");
            }
        };
        // Rows out of order aren't late if they come in one batch.
        let inputs = match in_order {
            Some(_) => input_batches(judge, rng),
            None => vec![case.expressions.inputs.batch(&judge.input_rows, rng)],
        };
        let outcome = run(judge, &columns, &inputs, rng);
        assert!(!outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unsorted));
        let has_windows = !case.expressions.windows(&judge.roots()).is_empty();
        was_cut |= has_windows && outcome.is_ok() && inputs.len() > 1;
        judge.check(&format!("live in {:?}", sizes(&inputs)), OutputOrder::Any, outcome);
    });
    was_cut
}

/// A state, and the position of each result in its batches.
fn open(judge: &ExpressionJudge) -> Result<(Live, Vec<usize>)> {
    let schema = judge.case.expressions.inputs.schema();
    let options = &judge.case.options;
    let Some(clauses) = judge.case.clauses else {
        let columns = (schema.fields().len()..).take(judge.results.len()).collect();
        return Ok((plan(judge, options).live()?, columns));
    };
    let statement = prepare(judge, clauses);
    Ok((statement.live(schema, options)?, statement.items.iter().map(|it| it.column).collect()))
}

fn run(
    judge: &ExpressionJudge,
    columns: &[usize],
    inputs: &[RecordBatch],
    rng: &mut Rng,
) -> Result<Vec<Output>> {
    let (mut live, _) = open(judge)?;
    let mut batches = Vec::new();
    for input in inputs {
        if rng.u8(..4) == 0 {
            _ = live.peek(&inputs[rng.usize(..inputs.len())]);
        }
        batches.push(live.update(input)?);
        if rng.u8(..3) == 0 {
            let saved = live.save().expect("a saved state");
            (live, _) = open(judge)?;
            live.restore(&saved).expect("a restored state");
        }
    }
    batches.push(live.finish()?);
    let results =
        |batch: &RecordBatch| columns.iter().map(|&it| batch.column(it).clone()).collect();
    Ok(batches.iter().map(|batch| output(batch, results(batch))).collect())
}
