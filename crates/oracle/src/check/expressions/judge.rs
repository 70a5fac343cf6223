//! Holds the output of some expressions against the oracle's.

use arrow_array::ArrayRef;
use windrow::{Error, ErrorKind, Result};

use crate::ExpressionCase;
use crate::model::{Table, decode};
use crate::naive::{Answers, evaluate_expressions};

/// Some rows of a run's output.
pub(super) struct Output {
    /// Their numbers in the input table.
    pub rows: Vec<usize>,
    /// One for each result.
    pub columns: Vec<ArrayRef>,
}

/// Whether a run promises to keep its rows in their input order.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OutputOrder {
    Input,
    Any,
}

pub(super) struct ExpressionJudge<'a> {
    pub case: &'a ExpressionCase,
    pub results: &'a [usize],
    /// The input rows, in the order in which a run gets them.
    pub input_rows: Vec<usize>,
    /// Each node's values in the rows that pass WHERE.
    pub table: Table,
    pub answers: Vec<Answers>,
    /// The input row of each row of `table`.
    passed: Vec<usize>,
    /// The rows of `table` that pass QUALIFY.
    kept: Vec<usize>,
    /// Whether WHERE, a window or QUALIFY fails.
    pub fails_before_results: bool,
    /// The errors of all nodes. Where several operands fail, a run may report any of them.
    error_kinds: Vec<ErrorKind>,
}

impl<'a> ExpressionJudge<'a> {
    /// `None` if the semantics leave the answer open for these rows.
    pub fn new(
        case: &'a ExpressionCase,
        results: &'a [usize],
        input_rows: Vec<usize>,
    ) -> Option<Self> {
        let clauses = case.clauses.unwrap_or_default();
        let evaluate = |roots: &[usize], rows: &[usize]| {
            evaluate_expressions(&case.expressions, roots, rows, &case.options)
        };
        let passing = |condition: Option<usize>, answers: &[Answers], rows: usize| {
            (0..rows).filter(|&row| condition.is_none_or(|it| answers[it].is_true(row))).collect()
        };
        let (_, before) = evaluate(clauses.filter.as_slice(), &input_rows)?;
        let places: Vec<usize> = passing(clauses.filter, &before, input_rows.len());
        let passed = Vec::from_iter(places.into_iter().map(|place| input_rows[place]));
        let (table, answers) = evaluate(&[results, clauses.qualify.as_slice()].concat(), &passed)?;
        let kept = passing(clauses.qualify, &answers, passed.len());

        let fails_before_results = clauses.filter.is_some_and(|it| before[it].has_failure())
            || clauses.qualify.is_some_and(|it| answers[it].has_failure())
            || results.iter().any(|&it| answers[it].has_failed_window);
        let cells = before.iter().chain(&answers).flat_map(|node| &node.rows);
        let error_kinds = cells.filter_map(|cell| cell.as_ref().err().copied()).collect();
        Some(Self {
            case,
            results,
            input_rows,
            table,
            answers,
            passed,
            kept,
            fails_before_results,
            error_kinds,
        })
    }

    /// The results and QUALIFY.
    pub fn roots(&self) -> Vec<usize> {
        [self.results, self.case.clauses.unwrap_or_default().qualify.as_slice()].concat()
    }

    pub fn check(&self, how: &str, order: OutputOrder, outcome: Result<Vec<Output>>) {
        let how = &format!("nodes {:?}, {how}", self.results);
        let limit = self.case.clauses.and_then(|clauses| clauses.limit);
        let count = self.kept.len().min(limit.unwrap_or(usize::MAX));
        let eligible = if order == OutputOrder::Input { &self.kept[..count] } else { &self.kept };
        let outputs = match outcome {
            Ok(outputs) => outputs,
            Err(error) => return self.error(how, eligible, &error),
        };
        if self.fails_before_results {
            // A stream may reach its limit before it comes to the row that fails.
            return assert!(
                limit.is_some(),
                "{how}: no error, though WHERE, a window or QUALIFY fails"
            );
        }
        let mut places = Vec::new();
        for output in &outputs {
            let first = places.len();
            places.extend(output.rows.iter().map(|&row| {
                let place = eligible.iter().find(|&&place| self.passed[place] == row);
                *place.unwrap_or_else(|| panic!("{how}: row {row} should have been dropped"))
            }));
            assert_eq!(output.columns.len(), self.results.len(), "{how}: the number of columns");
            for (&node, column) in self.results.iter().zip(&output.columns) {
                self.column(how, node, &places[first..], column);
            }
        }
        assert!(order == OutputOrder::Any || places.is_sorted(), "{how}: the order of the rows");
        assert_eq!(places.len(), count, "{how}: the number of rows");
        places.sort_unstable();
        assert!(places.is_sorted_by(|a, b| a < b), "{how}: a row came out twice");
    }

    fn column(&self, how: &str, node: usize, places: &[usize], column: &ArrayRef) {
        let data_type = &self.case.expressions.nodes[node].data_type;
        let mut inputs = self.case.expressions.inputs.columns.iter();
        let is_passed_on =
            inputs.any(|it| it.data_type == *data_type && it.stored_as == *column.data_type());
        assert!(
            column.data_type() == data_type || is_passed_on,
            "{how}: node {node} is of the type {}",
            column.data_type()
        );
        assert_eq!(column.len(), places.len(), "{how}: the length of node {node}");
        column.to_data().validate_full().expect("a valid array");
        for (&place, value) in places.iter().zip(decode(column)) {
            let answer = &self.answers[node].rows[place];
            assert!(
                answer.as_ref().is_ok_and(|it| it.accepts(&value, &self.case.options)),
                "{how}: node {node} in row {} is {value:?}, not {answer:?}",
                self.passed[place]
            );
        }
    }

    fn error(&self, how: &str, places: &[usize], error: &Error) {
        let fails = |&node: &usize| places.iter().any(|&it| self.answers[node].rows[it].is_err());
        let is_due = self.fails_before_results || self.results.iter().any(fails);
        assert!(is_due, "{how}: nothing should fail: {error}");
        assert!(self.error_kinds.contains(&error.kind()), "{how}: {:?}: {error}", error.kind());
    }
}
