//! A small table, and what SQL over it must give.

use std::sync::Arc;

use arrow_array::*;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;
use windrow::{Dialect, Error, ErrorKind, Expr, Options, Plan, Window};

pub struct Example {
    pub batch: RecordBatch,
    pub options: Options,
}

/// An array from its values, as in `"1, null, 3"`.
pub fn array(data_type: DataType, values: &str) -> ArrayRef {
    let texts = values.split_terminator(", ").map(|value| Some(value).filter(|&it| it != "null"));
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(&texts.collect::<StringArray>(), &data_type, &strict).unwrap()
}

pub fn ints(values: &str) -> ArrayRef {
    array(DataType::Int64, values)
}

pub fn floats(values: &str) -> ArrayRef {
    array(DataType::Float64, values)
}

/// Each value as text, with `null` for a null.
pub fn texts(column: &dyn Array) -> Vec<String> {
    let formatter =
        ArrayFormatter::try_new(column, &FormatOptions::new().with_null("null")).unwrap();
    (0..column.len()).map(|row| formatter.value(row).to_string()).collect()
}

/// Whether two numbers are equal but for rounding, or two other texts are the same.
pub fn is_close(got: &str, want: &str, absolute: f64) -> bool {
    let (Ok(a), Ok(b)) = (got.parse::<f64>(), want.parse::<f64>()) else { return got == want };
    got == want || (b.is_finite() && (a - b).abs() <= absolute.max(1e-9 * b.abs()))
}

impl Example {
    /// These columns, after a column `n` of 1, 2, 3 and so on.
    pub fn new<const N: usize>(columns: [(&str, ArrayRef); N]) -> Self {
        let n: ArrayRef = Arc::new(Int64Array::from_iter_values(1..=columns[0].1.len() as i64));
        let batch = RecordBatch::try_from_iter([("n", n)].into_iter().chain(columns)).unwrap();
        Self { batch, options: Options::default() }
    }

    pub fn dialect(&self, dialect: Dialect) -> Self {
        Self { batch: self.batch.clone(), options: Options::new(dialect) }
    }

    pub fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    /// The window, under the name `w`.
    #[track_caller]
    pub fn window(&self, sql: &str) -> Window {
        windrow::sql::parse_window(sql, &self.batch.schema()).unwrap().alias("w")
    }

    /// The expression, under the name `w`.
    #[track_caller]
    pub fn expr(&self, sql: &str) -> Expr {
        windrow::sql::parse_expr(sql, &self.batch.schema()).unwrap().alias("w")
    }

    pub fn plan(&self, window: Window) -> Result<Plan, Error> {
        Plan::new(self.batch.schema(), &[window], &self.options)
    }

    #[track_caller]
    pub fn evaluate(&self, sql: &str) -> Result<ArrayRef, Error> {
        let plan = Plan::from_exprs(self.batch.schema(), &[self.expr(sql)], &self.options)?;
        Ok(plan.evaluate(&self.batch)?.remove(0))
    }

    #[track_caller]
    pub fn gives(&self, sql: &str, want: &str) -> &Self {
        let column = self.evaluate(sql).unwrap();
        let got = texts(&column);
        let is_rounded = column.data_type().is_floating()
            && got.len() == want.split(", ").count()
            && got.iter().zip(want.split(", ")).all(|(got, want)| is_close(got, want, 0.0));
        if !is_rounded {
            assert_eq!(got.join(", "), want, "{sql}");
        }
        self
    }

    #[track_caller]
    pub fn has_type(&self, sql: &str, want: DataType) -> &Self {
        assert_eq!(self.evaluate(sql).unwrap().data_type(), &want, "{sql}");
        self
    }

    #[track_caller]
    pub fn fails(&self, sql: &str, kind: ErrorKind, column: Option<&str>, cause: &str) -> &Self {
        let Err(error) = self.evaluate(sql) else { panic!("{sql} gave a result") };
        assert_names(&error, kind, column, cause);
        self
    }
}

/// The error is of this kind, and names the window `w`, the column and the cause.
#[track_caller]
pub fn assert_names(error: &Error, kind: ErrorKind, column: Option<&str>, cause: &str) {
    assert_eq!(
        (error.kind(), error.window(), error.column()),
        (kind, Some("w"), column),
        "{error}"
    );
    let message = error.to_string();
    for part in ["`w`", column.unwrap_or(""), cause] {
        assert!(message.contains(part), "{message} doesn't say {part}");
    }
}
