//! Holds one window's answers against the oracle's, and against each other.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use arrow_array::ArrayRef;
use fastrand::Rng;
use windrow::Error;

use super::sample;
use crate::model::{Value, decode};
use crate::naive::{Expected, JoinedTables, Oracle, Outcome};

/// Two runs may add floats in different orders. This close, relative to their size, they agree.
const ROUNDING: f64 = 1e-12;
/// Long columns are compared this many rows at a time, and decoded only where their bytes differ.
const CHUNK_ROWS: usize = 1024;

/// Checks a sample of rows against the oracle, and every row against its first answer. Wherever
/// two answers disagree, the oracle must accept both.
pub(super) struct WindowJudge<'a> {
    pub oracle: Oracle<'a>,
    pub name: String,
    pub sample: BTreeSet<usize>,
    asked: Asked<'a>,
    outcomes: RefCell<HashMap<usize, Outcome<Expected>>>,
    first_answers: Vec<Option<Value>>,
}

/// What has an answer. Each counts as a row.
#[derive(Clone, Copy)]
enum Asked<'a> {
    Rows,
    /// A caller's ranges, which take the place of the window's frames.
    Ranges(&'a [Range<usize>]),
    LeftRows(&'a JoinedTables),
}

impl<'a> WindowJudge<'a> {
    /// For one answer in each row of the table.
    pub fn of_rows(name: String, oracle: Oracle<'a>, rng: &mut Rng) -> Self {
        let frame_rows = |place| match oracle.query.uses_frame() {
            true => oracle.frame_places(place).map_or(0, |frame| frame.len()),
            false => 0,
        };
        let partition_start = |place| oracle.partition(place).start;
        let places =
            sample::places(oracle.rows.len(), oracle.options, partition_start, frame_rows, rng);
        let sample = places.into_iter().map(|place| oracle.rows[place]).collect();
        Self::new(name, oracle, sample, Asked::Rows)
    }

    /// For one answer for each of these ranges of the table.
    pub fn of_ranges(oracle: Oracle<'a>, ranges: &'a [Range<usize>], rng: &mut Rng) -> Self {
        let frame_rows = |index: usize| ranges[index].len();
        let sample = sample::places(ranges.len(), oracle.options, |_| 0, frame_rows, rng);
        Self::new(oracle.query.call().to_string(), oracle, sample, Asked::Ranges(ranges))
    }

    /// For one answer in each left row of a window join. `oracle` is that of the right rows.
    pub fn of_left_rows(
        name: String,
        oracle: Oracle<'a>,
        tables: &'a JoinedTables,
        rng: &mut Rng,
    ) -> Self {
        let frame_rows = |_| oracle.rows.len() / 4;
        let sample = sample::places(tables.left_rows(), oracle.options, |_| 0, frame_rows, rng);
        Self::new(name, oracle, sample, Asked::LeftRows(tables))
    }

    fn new(name: String, oracle: Oracle<'a>, sample: BTreeSet<usize>, asked: Asked<'a>) -> Self {
        let outcomes = RefCell::default();
        Self { oracle, name, sample, asked, outcomes, first_answers: Vec::new() }
    }

    /// Checks an array that holds the answers of these rows.
    pub fn column(&mut self, how: &str, rows: &[usize], column: &ArrayRef) {
        self.shape(how, column, rows.len());
        self.first_answers.resize(self.len(), None);
        for (&row, answer) in rows.iter().zip(decode(column)) {
            if self.sample.contains(&row) {
                self.answer(how, row, &answer);
            }
            match &self.first_answers[row] {
                Some(first) => self.compare(how, row, first, &answer),
                None => self.first_answers[row] = Some(answer),
            }
        }
    }

    /// The same for an array of all rows that is too long to decode. `first` is the first run's.
    pub fn long_column(&self, how: &str, first: &ArrayRef, column: &ArrayRef) {
        self.shape(how, column, self.len());
        for &row in &self.sample {
            self.answer(how, row, &decode(&column.slice(row, 1))[0]);
        }
        for start in (0..self.len()).step_by(CHUNK_ROWS) {
            let rows = CHUNK_ROWS.min(self.len() - start);
            let [first, column] = [first, column].map(|array| array.slice(start, rows));
            if first.as_ref() != column.as_ref() {
                for (row, (first, answer)) in
                    (start..).zip(decode(&first).iter().zip(decode(&column)))
                {
                    self.compare(how, row, first, &answer);
                }
            }
        }
    }

    /// Checks that some row gives this kind of error.
    pub fn error(&self, how: &str, error: &Error) {
        let causes_it = |row| self.outcome(row).err() == Some(error.kind());
        assert!((0..self.len()).any(causes_it), "{how}: {:?}: {error}", error.kind());
    }

    fn len(&self) -> usize {
        match self.asked {
            Asked::Rows => self.oracle.rows.len(),
            Asked::Ranges(ranges) => ranges.len(),
            Asked::LeftRows(tables) => tables.left_rows(),
        }
    }

    fn shape(&self, how: &str, column: &ArrayRef, rows: usize) {
        let name = &self.name;
        assert_eq!(column.data_type(), &self.oracle.result_type, "{how}: the type of {name}");
        assert_eq!(column.len(), rows, "{how}: the length of {name}");
        column.to_data().validate_full().expect("a valid array");
    }

    fn compare(&self, how: &str, row: usize, first: &Value, answer: &Value) {
        if !agree(first, answer) {
            self.answer("the first run", row, first);
            self.answer(how, row, answer);
        }
    }

    fn answer(&self, how: &str, row: usize, answer: &Value) {
        let outcome = self.outcome(row);
        if !outcome.as_ref().is_ok_and(|expected| expected.accepts(answer, self.oracle.options)) {
            let position = match self.asked {
                Asked::Rows => format!("row {row} (place {})", self.oracle.places[row]),
                Asked::Ranges(ranges) => format!("range {row} (rows {:?})", ranges[row]),
                Asked::LeftRows(_) => format!("left row {row}"),
            };
            panic!("{how}: {} in {position} is {answer:?}, not {outcome:?}", self.name);
        }
    }

    fn outcome(&self, row: usize) -> Outcome<Expected> {
        let evaluate = || match self.asked {
            Asked::Ranges(ranges) => {
                let result = self.oracle.over_rows(ranges[row].clone().collect(), 0);
                result.map(|result| self.oracle.as_given(result))
            }
            Asked::Rows => self.oracle.evaluate(row),
            Asked::LeftRows(tables) => tables.evaluate(&self.oracle, row),
        };
        self.outcomes.borrow_mut().entry(row).or_insert_with(evaluate).clone()
    }
}

fn agree(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Float(x), Value::Float(y)) if x.is_normal() => (x - y).abs() <= ROUNDING * x.abs(),
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::sync::Arc;

    use arrow_array::Float64Array;
    use arrow_schema::DataType;
    use windrow::{Function, Options};

    use super::*;
    use crate::model::{Callee, Column, Operand, Query, Table};

    const ROWS: usize = 300;
    /// The sum of the table. Its values cancel, so the bound allows an error of about 0.02.
    const SUM: f64 = 150.0;

    /// Judges two runs of `sum(x) OVER ()` that disagree in every row, within the bound. The second
    /// has `planted` in the last row outside the sample. Gives the judge's complaint, if any.
    fn complaint(planted: Option<f64>, is_long: bool) -> Option<String> {
        let values = (0..ROWS).map(|row| Value::Float([1e9 + 1.0, -1e9][row % 2])).collect();
        let table = Table { rows: ROWS, columns: vec![Column::plain(DataType::Float64, values)] };
        let query =
            Query { args: vec![Operand::Column(0)], ..Query::new(Callee::BuiltIn(Function::Sum)) };
        let options = Options::default();
        let oracle = Oracle::new(&table, &query, &options);
        let mut judge = WindowJudge::of_rows("w".to_owned(), oracle, &mut Rng::with_seed(0));

        let unsampled = (0..ROWS).rfind(|row| !judge.sample.contains(row)).unwrap();
        let mut answers = vec![Some(SUM + 1e-3); ROWS];
        answers[unsampled] = planted;
        let first: ArrayRef = Arc::new(Float64Array::from(vec![SUM; ROWS]));
        let second: ArrayRef = Arc::new(Float64Array::from(answers));
        let rows = Vec::from_iter(0..ROWS);
        let verdict = catch_unwind(AssertUnwindSafe(|| {
            if is_long {
                judge.long_column("second", &first, &second);
            } else {
                judge.column("first", &rows, &first);
                judge.column("second", &rows, &second);
            }
        }));
        let complaint = *verdict.err()?.downcast::<String>().unwrap();
        assert!(complaint.starts_with(&format!("second: w in row {unsampled} ")), "{complaint}");
        Some(complaint)
    }

    #[test]
    fn a_wrong_answer_outside_the_sample_fails_after_many_disagreements() {
        for is_long in [false, true] {
            assert_eq!(complaint(Some(SUM - 1e-3), is_long), None);
            for wrong in [Some(SUM + 1.0), Some(f64::NAN), Some(f64::INFINITY), None] {
                assert!(complaint(wrong, is_long).is_some(), "{wrong:?} passed");
            }
        }
    }
}
