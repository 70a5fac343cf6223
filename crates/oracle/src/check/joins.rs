//! Window joins: in memory, under budgets, and of inputs in time order.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use fastrand::Rng;
use windrow::{Budget, Error, ErrorKind, JoinOrder, JoinPlan, Metrics, Result, Stream, Window};

use super::any_order::batches;
use super::budgets::{FilesInMemory, in_tiny_blocks};
use super::window_judge::WindowJudge;
use crate::JoinCase;
use crate::model::{Query, decode};
use crate::naive::JoinedTables;

/// About the least that can spill, in tiny blocks.
const FIRST_BUDGET: usize = 24 << 10;

/// Both tables at once, and as streams in any order, give the oracle's answers.
pub fn join(case: &JoinCase) {
    let tables = JoinedTables::new(&case.left, &case.right.table, case.has_exact_matches);
    let mut judge = JoinJudge::new(case, &tables);
    let Some(plan) = judge.plan() else { return };
    let [left, right] = judge.batches();
    match plan.evaluate_batches(&left, &right) {
        Ok(results) => judge.results("in memory", &plan, &left, results),
        Err(error) => judge.error("in memory", &error),
    }
    judge.stream("a stream", &plan, JoinOrder::Any, None);
}

/// The same under the smallest budget that the stream takes of a doubling series. Says whether it spilled
/// and gave results. Some tables are put in time order, which the stream isn't told.
pub fn join_under_budget(case: &JoinCase) -> bool {
    let in_time_order = case.in_time_order().filter(|_| case.right.seed.is_multiple_of(3));
    let case = in_time_order.as_ref().unwrap_or(case);
    let case = &JoinCase { right: in_tiny_blocks(&case.right), ..case.clone() };
    let tables = JoinedTables::new(&case.left, &case.right.table, case.has_exact_matches);
    let mut judge = JoinJudge::new(case, &tables);
    let Some(plan) = judge.plan() else { return false };
    let budget = |doublings: usize| {
        Budget::new(FIRST_BUDGET << doublings).with_spill_store(Arc::new(FilesInMemory::default()))
    };
    let mut outcomes = (0..20)
        .map(|doublings| judge.stream("a budget", &plan, JoinOrder::Any, Some(budget(doublings))));
    let metrics = outcomes.find_map(|outcome| outcome).expect("some budget is enough");
    metrics.spilled_rows > 0 && metrics.output_rows > 0
}

/// The same for both tables in time order. Says whether its windows have such an order.
pub fn join_in_time_order(case: &JoinCase) -> bool {
    let Some(case) = &case.in_time_order() else { return false };
    let tables = JoinedTables::new(&case.left, &case.right.table, case.has_exact_matches);
    let mut judge = JoinJudge::new(case, &tables);
    let Some(plan) = judge.plan() else { return false };
    judge.stream("in time order", &plan, JoinOrder::Time, None);
    true
}

struct JoinJudge<'a> {
    case: &'a JoinCase,
    tables: &'a JoinedTables,
    windows: Vec<WindowJudge<'a>>,
    rng: Rng,
}

impl<'a> JoinJudge<'a> {
    fn new(case: &'a JoinCase, tables: &'a JoinedTables) -> Self {
        let mut rng = Rng::with_seed(case.right.seed);
        let judge = |(index, query)| {
            let oracle = tables.oracle(query, &case.right.options);
            WindowJudge::of_left_rows(format!("w{index}"), oracle, tables, &mut rng)
        };
        let windows = case.right.queries.iter().enumerate().map(judge).collect();
        Self { case, tables, windows, rng }
    }

    /// The plan, unless it is rightly refused.
    fn plan(&self) -> Option<JoinPlan> {
        let JoinCase { right, left, has_exact_matches } = self.case;
        let window = |(query, judge): (&Query, &WindowJudge)| -> Window {
            let over = if *has_exact_matches {
                query.over()
            } else {
                query.over().without_exact_matches()
            };
            query.call().over(over).alias(&judge.name)
        };
        let windows = Vec::from_iter(right.queries.iter().zip(&self.windows).map(window));
        let is_refused =
            |it: &&WindowJudge| it.oracle.query.is_refused_in_joins() || it.oracle.is_refused();
        let refused = self.windows.iter().find(is_refused);
        match (
            JoinPlan::new(left.schema(), right.table.schema(), &windows, &right.options),
            refused,
        ) {
            (Ok(plan), None) => return Some(plan),
            (Ok(_), Some(window)) => panic!("{} should have been refused", window.name),
            (Err(error), None) => panic!("refused: {error}"),
            (Err(error), Some(window)) => {
                assert_eq!(error.kind(), ErrorKind::InvalidWindow, "{error}");
                assert_eq!(error.window(), Some(window.name.as_str()), "{error}");
            }
        }
        None
    }

    fn batches(&mut self) -> [Vec<RecordBatch>; 2] {
        [&self.case.left, &self.case.right.table].map(|table| batches(table, &mut self.rng))
    }

    /// Checks the results of some batches, which together are the left table.
    fn results(
        &mut self,
        how: &str,
        plan: &JoinPlan,
        left: &[RecordBatch],
        results: Vec<Vec<ArrayRef>>,
    ) {
        assert_eq!(results.len(), left.len(), "{how}: the number of batches");
        let mut first = 0;
        for (batch, columns) in left.iter().zip(results) {
            let rows = Vec::from_iter(first..first + batch.num_rows());
            first += rows.len();
            assert_eq!(columns.len(), self.windows.len(), "{how}: the number of columns");
            for ((window, column), field) in
                self.windows.iter_mut().zip(&columns).zip(plan.fields())
            {
                assert!(field.is_nullable() || column.null_count() == 0, "{how}: nulls in {field}");
                window.column(how, &rows, column);
            }
            for (column, given) in self.case.left.columns.iter().zip(batch.columns()) {
                assert_eq!(decode(given), column.pick(&rows), "{how}: a left column");
            }
        }
        assert_eq!(first, self.case.left.rows, "{how}: the number of rows");
    }

    fn error(&self, how: &str, error: &Error) {
        let window = self.windows.iter().find(|window| error.window() == Some(&window.name));
        let window = window.unwrap_or_else(|| panic!("{how}: the error names no window: {error}"));
        let nested = self.tables.nested_outcomes(window.oracle.query, window.oracle.options);
        if !nested.into_iter().any(|outcome| outcome.err() == Some(error.kind())) {
            window.error(how, error);
        }
    }

    /// Gives the stream's metrics, unless it finds its budget too small.
    fn stream(
        &mut self,
        how: &str,
        plan: &JoinPlan,
        order: JoinOrder,
        budget: Option<Budget>,
    ) -> Option<Metrics> {
        let [left, right] = self.batches();
        let has_budget = budget.is_some();
        let stream = plan.stream(right.into_iter().map(Ok), order).expect("a stream");
        let mut stream = budget.into_iter().fold(stream, Stream::with_budget);
        if self.rng.u8(..3) == 0 {
            stream = stream.with_imported_input();
        }
        match drive(&mut stream, left, &mut self.rng) {
            Ok(output) => {
                let width = self.case.left.columns.len();
                let results = output.iter().map(|batch| batch.columns()[width..].to_vec());
                self.results(how, plan, &output, results.collect());
            }
            Err(error) if has_budget && error.kind() == ErrorKind::Limit => return None,
            Err(error) => self.error(how, &error),
        }
        Some(stream.metrics())
    }
}

/// Takes the finished batches after some of the pushes, and at the end.
fn drive(stream: &mut Stream, left: Vec<RecordBatch>, rng: &mut Rng) -> Result<Vec<RecordBatch>> {
    let mut output = Vec::new();
    for batch in left.into_iter().map(Some).chain([None]) {
        let takes_results = batch.is_none() || rng.f64() < 0.8;
        match batch {
            Some(batch) => stream.push(batch)?,
            None => stream.finish()?,
        }
        if rng.f64() < 0.1 {
            stream.spill()?;
        }
        while takes_results && let Some(batch) = stream.next_batch()? {
            output.push(batch);
        }
    }
    Ok(output)
}
