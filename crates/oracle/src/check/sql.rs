//! The SQL parser.

use std::sync::Arc;

use arrow_array::*;
use windrow::sql::{Query, Statement};
use windrow::{InputOrder, Options, Plan, Result, TopN};

use super::misuse::valid_if_ok;
use crate::SqlText;

/// Any text gives an error, or a window, an expression or a statement that can be planned
/// and run without a panic.
pub fn sql(SqlText(text): &SqlText) {
    let decimals = Decimal128Array::from(vec![250, -1, 0]).with_precision_and_scale(9, 2);
    let instants = TimestampSecondArray::from(vec![0, 86_400, 0]).with_timezone("Europe/Berlin");
    let columns: [(&str, ArrayRef); 6] = [
        ("i", Arc::new(Int64Array::from(vec![2, 1, i64::MAX]))),
        ("x", Arc::new(Float64Array::from(vec![Some(0.5), None, Some(f64::NAN)]))),
        ("m", Arc::new(decimals.expect("a decimal type"))),
        ("s", Arc::new(StringArray::from(vec![Some("a"), Some("a"), None]))),
        ("b", Arc::new(BooleanArray::from(vec![true, false, true]))),
        ("t", Arc::new(instants)),
    ];
    let batch = RecordBatch::try_from_iter(columns).expect("columns of one length");
    statement(text, &batch);
    expression(text, &batch);
    let window = match windrow::sql::parse_window(text, &batch.schema()) {
        Ok(window) => window,
        Err(error) => return assert!(!error.to_string().is_empty(), "an error without a cause"),
    };
    let plan = Plan::new(batch.schema(), &[window], &Options::default());
    let column = plan.and_then(|plan| plan.evaluate(&batch)).map(|mut columns| columns.remove(0));
    valid_if_ok(column, batch.num_rows());
}

fn expression(text: &str, batch: &RecordBatch) {
    let expr = match windrow::sql::parse_expr(text, batch.schema_ref()) {
        Ok(expr) => expr,
        Err(error) => {
            return assert!(text.get(error.span()).is_some(), "an error outside the text: {error}");
        }
    };
    let plan = Plan::from_exprs(batch.schema(), &[expr], &Options::default());
    let column = plan.and_then(|plan| plan.evaluate(batch)).map(|mut columns| columns.remove(0));
    valid_if_ok(column, batch.num_rows());
}

/// The rows that a statement gives, each of whose columns must be valid.
fn run(statement: &Statement, batch: &RecordBatch) -> Result<usize> {
    let mut stream = statement.stream(batch.schema(), InputOrder::any(), &Options::default())?;
    stream.push(batch.clone())?;
    stream.finish()?;
    let mut rows = 0;
    while let Some(output) = stream.next_batch()? {
        for item in &statement.items {
            valid_if_ok(Ok(output.column(item.column).clone()), output.num_rows());
        }
        rows += output.num_rows();
    }
    Ok(rows)
}

/// The same for the text as a whole statement, as what QUALIFY tests, and as a statement's clauses.
fn statement(text: &str, batch: &RecordBatch) {
    let start = "SELECT i, rank() OVER (ORDER BY x) AS r FROM 'f'";
    for text in [text.to_owned(), format!("{start} QUALIFY {text} <= 2"), format!("{start} {text}")]
    {
        if let Ok(statement) = Query::parse(&text).and_then(|it| it.prepare(batch.schema_ref()))
            && let Ok(rows) = run(&statement, batch)
        {
            let most = statement.limit.unwrap_or(u64::MAX).min(batch.num_rows() as u64);
            let least = if statement.filters_rows() { 0 } else { most };
            assert!((least..=most).contains(&(rows as u64)), "{rows} rows from {text}");
        }
        let query = match Query::parse(&text).and_then(|query| query.bind(batch.schema_ref())) {
            Ok(query) => query,
            Err(error) => {
                assert!(text.get(error.span()).is_some(), "an error outside the text: {error}");
                continue;
            }
        };
        if let Some(qualify) = query.qualify {
            let n = usize::try_from(*qualify.ranks.end()).unwrap_or(usize::MAX);
            let rank = &query.select.windows[qualify.window];
            if let Ok(mut top) = TopN::new(batch.schema(), rank, n, &Options::default()) {
                top.push(batch.clone()).expect("a batch of the schema");
                assert_eq!(
                    top.finish().expect("ranks").is_empty(),
                    n == 0,
                    "the first row is kept"
                );
            }
        }
    }
}
