//! Rows that keep coming.

mod damage;
mod script;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use fastrand::Rng;
use windrow::{Error, ErrorKind, Live, Options, Plan, testing};

use super::batches::evaluate;
use super::judge::Judge;
use super::same_bits::THREADS;
use crate::generate::MAX_ROWS_WITH_WEAK_HASH;
use crate::model::{Value, decode};
use crate::{Arriving, Case};
pub use damage::damaged_states;
use script::{Step, script};

/// What a case came to, so that a test can require each.
#[derive(Clone, Copy, Debug, Default)]
pub struct LiveCoverage {
    /// All rows came out.
    pub finished: bool,
    /// Some came out of a later call than they went into.
    pub waited: bool,
    /// Advancing time freed a key.
    pub freed_keys: bool,
    /// A batch had a late row.
    pub late: bool,
}

/// What a run does between two steps.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Between {
    Nothing,
    /// It peeks, fails a batch, or saves and restores. None of these may change a bit.
    Disturbs,
    /// It splits the state by key, and merges the parts.
    Splits,
}

/// However the rows are cut, they get the oracle's answers, each as soon as it is final. Saving and
/// restoring, peeking, a failed batch, threads and hash collisions change no bit.
pub fn live(arriving: &Arriving) -> LiveCoverage {
    let case = &arriving.case;
    let judge = Judge::new(case);
    let Some(plan) = judge.plan() else { return LiveCoverage::default() };
    if let Err(error) = plan.live() {
        check_refusal(&judge, &error);
        return LiveCoverage::default();
    }
    let mut steps = script(arriving, &judge);
    // A batch with a late row ends the run, and the table is the rows before it.
    let mut case = case.clone();
    if let Some(late) = steps.iter().position(|step| step.has_late_row) {
        steps.truncate(late + 1);
        case.table.rows = steps[late].rows.start;
        case.table.columns.iter_mut().for_each(|column| column.values.truncate(case.table.rows));
    }
    let case = &case;
    let mut judge = Judge::new(case);
    evaluate(&mut judge, &plan, "one batch", &Vec::from_iter(0..case.table.rows));

    let mut options = case.options.clone();
    options.parallel = false;
    let plain = Run::of(&mut judge, &steps, &options, Between::Nothing);
    options.parallel = true;
    if case.table.rows <= MAX_ROWS_WITH_WEAK_HASH {
        options = testing::with_weak_hash(options);
    }
    let disturbed =
        THREADS.install(|| Run::of(&mut Judge::new(case), &steps, &options, Between::Disturbs));
    for (step, outputs) in plain.outputs.iter().zip(&disturbed.outputs).enumerate() {
        assert_eq!(outputs.0, outputs.1, "the bits of step {step}, and those after disturbances");
    }
    assert_eq!(plain.outputs.len(), disturbed.outputs.len(), "the steps before an error");
    Run::of(&mut judge, &steps, &case.options, Between::Splits);
    plain.coverage
}

/// A window is refused only if none of its rows is final before its partition has ended.
fn check_refusal(judge: &Judge, error: &Error) {
    assert_eq!(error.kind(), ErrorKind::InvalidWindow, "{error}");
    let window = judge.windows.iter().find(|it| error.window() == Some(&it.name));
    let oracle = &window.unwrap_or_else(|| panic!("no window is named: {error}")).oracle;
    for place in 0..oracle.rows.len().min(script::MAX_TIMED_ROWS) {
        let needs_end = |needed| needed > oracle.partition(place).end;
        assert!(oracle.rows_needed(place).map_or(true, needs_end), "place {place}: {error}");
    }
}

struct Run {
    /// For each step, the columns of its output.
    outputs: Vec<Vec<Vec<Value>>>,
    coverage: LiveCoverage,
}

impl Run {
    fn of(judge: &mut Judge, steps: &[Step], options: &Options, between: Between) -> Self {
        let case = judge.case;
        let plan = Plan::new(case.table.schema(), &case.windows(), options).expect("a plan");
        let rng = &mut Rng::with_seed(case.seed);
        let mut live = plan.live().expect("it has been made before");
        let mut run = Self { outputs: Vec::new(), coverage: LiveCoverage::default() };
        let mut is_out = vec![false; case.table.rows];
        for (number, step) in steps.iter().enumerate() {
            let how = &format!("{between:?}, step {number} of {steps:?}");
            match between {
                Between::Nothing => {}
                Between::Disturbs => disturb(&plan, &mut live, &steps[number..], rng),
                Between::Splits => split_and_merge(&plan, &mut live, rng),
            }
            let key_count = |live: &Live| live.keys().map_or(0, |keys| keys.num_rows());
            let keys_before = key_count(&live);
            let output = match step.run(&mut live) {
                Ok(output) => output,
                // Not all windows have a time that can advance.
                Err(error) if step.is_advance() && error.kind() == ErrorKind::InvalidWindow => {
                    continue;
                }
                Err(error) => {
                    run.coverage.late = error.kind() == ErrorKind::Unsorted;
                    if !step.has_late_row {
                        judge.error(how, &error);
                    }
                    return run;
                }
            };
            assert!(!step.has_late_row, "{how}: a late row was taken");
            assert_eq!(output.schema(), live.schema(), "{how}");
            let rows = row_numbers(case, &output);
            let (passed, results) = output.columns().split_at(case.table.columns.len());
            judge.columns(how, &plan, &rows, results);
            for (passed, column) in passed.iter().zip(&case.table.columns) {
                assert_eq!(decode(passed), column.pick(&rows), "{how}: an input column");
            }
            for &row in &rows {
                assert!(!std::mem::replace(&mut is_out[row], true), "{how}: row {row} came twice");
            }
            assert!(between == Between::Splits || rows.is_sorted(), "{how}: the order of {rows:?}");
            assert!(live.looks_ahead() || rows.iter().copied().eq(step.rows.clone()), "{how}");
            let overdue = step.due.iter().find(|&&row| !is_out[row]);
            assert_eq!(overdue, None, "{how}: a row is final, but waits");
            let waiting = is_out[..step.rows.end].iter().filter(|&&is_out| !is_out).count();
            assert_eq!(live.waiting_rows(), waiting, "{how}: the rows that wait");

            run.coverage.waited |= waiting > 0;
            run.coverage.freed_keys |= step.is_advance() && key_count(&live) < keys_before;
            run.outputs.push(output.columns().iter().map(|column| decode(column)).collect());
        }
        assert!(!is_out.contains(&false), "{between:?}: rows are lost");
        run.coverage.finished = true;
        run
    }
}

fn row_numbers(case: &Case, output: &RecordBatch) -> Vec<usize> {
    let numbers = output.column(case.table.columns.len() - 1).as_primitive::<Int64Type>();
    numbers.values().iter().map(|&row| row as usize).collect()
}

/// `later` are the steps that have yet to run.
fn disturb(plan: &Plan, live: &mut Live, later: &[Step], rng: &mut Rng) {
    if rng.u8(..3) == 0 {
        return;
    }
    let saved = live.save().expect("a saved state");
    if rng.bool() {
        *live = plan.live().expect("it has been made before");
        live.restore(&saved).expect("a restored state");
    } else if let Some(batch) = later[rng.usize(..later.len())].batch() {
        // An update is known to fail if its peek has.
        if live.peek(batch).is_err() {
            live.update(batch).expect_err("the error of its peek");
        }
    }
    assert!(live.save().expect("a saved state") == saved, "the state has changed");
}

fn split_and_merge(plan: &Plan, live: &mut Live, rng: &mut Rng) {
    let Some(keys) = live.keys().ok().filter(|_| rng.u8(..3) == 0) else { return };
    let is_first = Vec::from_iter((0..keys.num_rows()).map(|_| rng.bool()));
    let is_second = Vec::from_iter(is_first.iter().map(|&is_first| !is_first));
    let parts = [is_first, is_second].map(|it| live.save_keys(&it).expect("a part"));
    *live = plan.live().expect("it has been made before");
    parts.iter().for_each(|part| live.merge(part).expect("a merged state"));
}
