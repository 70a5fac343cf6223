//! The SQL parser.

use std::sync::Arc;

use arrow_array::*;
use windrow::{Options, Plan};

use super::misuse::valid_if_ok;
use crate::SqlText;

/// Any text gives an error, or a window that can be planned and run without a panic.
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
    let window = match windrow::sql::parse_window(text, &batch.schema()) {
        Ok(window) => window,
        Err(error) => return assert!(!error.to_string().is_empty(), "an error without a cause"),
    };
    let plan = Plan::new(batch.schema(), &[window], &Options::default());
    let column = plan.and_then(|plan| plan.evaluate(&batch)).map(|mut columns| columns.remove(0));
    valid_if_ok(column, batch.num_rows());
}
