//! Compares two results of a query.

use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::compute::{cast, concat_batches};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::arrow::util::display::array_value_to_string;

/// The first difference in columns or rows. Floats may differ by `tolerance`, which is relative
/// for large ones and absolute for small ones.
pub fn difference(ours: &[RecordBatch], stock: &[RecordBatch], tolerance: f64) -> Option<String> {
    let whole = |batches: &[RecordBatch]| {
        batches.first().map(|first| concat_batches(&first.schema(), batches).unwrap())
    };
    let (Some(ours), Some(stock)) = (whole(ours), whole(stock)) else {
        return Some("a result is empty".to_owned());
    };
    if ours.schema() != stock.schema() || ours.num_rows() != stock.num_rows() {
        let shape =
            |batch: &RecordBatch| format!("{} rows of {}", batch.num_rows(), batch.schema());
        return Some(format!("{}, not {}", shape(&ours), shape(&stock)));
    }
    ours.columns().iter().zip(stock.columns()).enumerate().find_map(|(column, (a, b))| {
        let row = first_unequal_row(a, b, tolerance)?;
        let [a, b] = [a, b].map(|values| array_value_to_string(values, row).unwrap());
        Some(format!("column {column}, row {row}: `{a}`, not `{b}`"))
    })
}

fn first_unequal_row(a: &dyn Array, b: &dyn Array, tolerance: f64) -> Option<usize> {
    if a == b {
        return None;
    }
    let plain = match a.data_type() {
        DataType::Dictionary(_, values) => values,
        float if float.is_floating() => &DataType::Float64,
        other => other,
    };
    let [a, b] = [a, b].map(|values| cast(values, plain).unwrap());
    let [Some(a), Some(b)] = [&a, &b].map(|values| values.as_primitive_opt::<Float64Type>()) else {
        return (0..a.len()).find(|&row| *a.slice(row, 1) != *b.slice(row, 1));
    };
    a.iter().zip(b).position(|pair| match pair {
        (Some(a), Some(b)) => {
            let is_close = b.is_finite() && (a - b).abs() <= tolerance * b.abs().max(1.0);
            !(is_close || a == b || (a.is_nan() && b.is_nan()))
        }
        (a, b) => a.is_some() != b.is_some(),
    })
}
