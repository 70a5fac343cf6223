//! Holds windrow's answers against the oracle's.

use std::cell::OnceCell;

use arrow_array::ArrayRef;
use fastrand::Rng;
use windrow::{Error, ErrorKind, Plan};

use crate::Case;
use crate::model::{Value, decode};
use crate::naive::{Expected, Oracle, Outcome};

/// The oracle costs rows times frame width, so of a longer table it sees about this many rows.
const SAMPLE: usize = 48;

pub(super) struct Judge<'a> {
    pub case: &'a Case,
    pub windows: Vec<WindowJudge<'a>>,
    pub rng: Rng,
}

/// Checks a sample of rows against the oracle, and every row against the answers before it.
pub(super) struct WindowJudge<'a> {
    pub oracle: Oracle<'a>,
    name: String,
    is_sampled: Vec<bool>,
    outcomes: Vec<OnceCell<Outcome<Expected>>>,
    first_answers: Vec<Option<Value>>,
    /// How many more rows outside the sample the oracle will settle, if floats differ in them.
    appeals: usize,
}

impl<'a> Judge<'a> {
    pub fn new(case: &'a Case) -> Self {
        let (mut rng, rows) = (Rng::with_seed(case.seed), case.table.rows);
        let windows = case.queries.iter().enumerate().map(|(index, query)| WindowJudge {
            oracle: Oracle::new(&case.table, query, &case.options),
            name: format!("w{index}"),
            is_sampled: (0..rows).map(|_| rng.usize(..rows) < SAMPLE).collect(),
            outcomes: vec![OnceCell::new(); rows],
            first_answers: vec![None; rows],
            appeals: SAMPLE / 4,
        });
        Self { case, windows: windows.collect(), rng }
    }

    /// The plan, unless it is rightly refused.
    pub fn plan(&self) -> Option<Plan> {
        let case = self.case;
        let refused = self.windows.iter().find(|window| window.oracle.is_refused());
        match (Plan::new(case.table.schema(), &case.windows(), &case.options), refused) {
            (Ok(plan), None) => {
                let types = self.windows.iter().map(|window| &window.oracle.result_type);
                let planned = plan.fields().iter().map(|field| field.data_type());
                assert_eq!(planned.collect::<Vec<_>>(), types.collect::<Vec<_>>(), "result types");
                return Some(plan);
            }
            (Ok(_), Some(window)) => panic!("{} should have been refused", window.name),
            (Err(error), None) => panic!("refused: {error}"),
            (Err(error), Some(window)) => {
                assert_eq!(error.kind(), ErrorKind::InvalidWindow, "{error}");
                assert_eq!(error.window(), Some(window.name.as_str()), "{error}");
            }
        }
        None
    }

    /// Checks one array a window, which hold the results of these rows.
    pub fn columns(&mut self, how: &str, plan: &Plan, rows: &[usize], columns: &[ArrayRef]) {
        assert_eq!(columns.len(), self.windows.len(), "{how}: the number of columns");
        for ((window, column), field) in self.windows.iter_mut().zip(columns).zip(plan.fields()) {
            assert!(field.is_nullable() || column.null_count() == 0, "{how}: nulls in {field}");
            window.column(how, rows, column);
        }
    }

    pub fn error(&self, how: &str, error: &Error) {
        let window = self.windows.iter().find(|window| error.window() == Some(&window.name));
        window
            .unwrap_or_else(|| panic!("{how}: the error names no window: {error}"))
            .error(how, error);
    }
}

impl WindowJudge<'_> {
    pub fn column(&mut self, how: &str, rows: &[usize], column: &ArrayRef) {
        assert_eq!(
            column.data_type(),
            &self.oracle.result_type,
            "{how}: the type of {}",
            self.name
        );
        assert_eq!(column.len(), rows.len(), "{how}: the length of {}", self.name);
        column.to_data().validate_full().expect("a valid array");
        for (&row, answer) in rows.iter().zip(decode(column)) {
            if self.is_sampled[row] {
                self.answer(how, row, &answer);
            }
            match &self.first_answers[row] {
                None => self.first_answers[row] = Some(answer),
                Some(first) if agree(first, &answer) || self.is_sampled[row] => {}
                Some(Value::Float(_)) if self.appeals == 0 => {}
                Some(first) => {
                    self.answer("the first run", row, first);
                    self.answer(how, row, &answer);
                    self.appeals = self.appeals.saturating_sub(1);
                }
            }
        }
    }

    pub fn error(&self, how: &str, error: &Error) {
        let causes_it = |row| self.outcome(row).as_ref().err() == Some(&error.kind());
        assert!((0..self.outcomes.len()).any(causes_it), "{how}: {:?}: {error}", error.kind());
    }

    pub fn is_sampled(&self, row: usize) -> bool {
        self.is_sampled[row]
    }

    fn answer(&self, how: &str, row: usize, answer: &Value) {
        let outcome = self.outcome(row);
        assert!(
            outcome.as_ref().is_ok_and(|expected| expected.accepts(answer, self.oracle.options)),
            "{how}: {} in row {row} (place {}) is {answer:?}, not {outcome:?}",
            self.name,
            self.oracle.places[row],
        );
    }

    fn outcome(&self, row: usize) -> &Outcome<Expected> {
        self.outcomes[row].get_or_init(|| self.oracle.evaluate(row))
    }
}

fn agree(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Float(x), Value::Float(y)) if x.is_finite() => (x - y).abs() <= 1e-9 * x.abs(),
        _ => a == b,
    }
}
