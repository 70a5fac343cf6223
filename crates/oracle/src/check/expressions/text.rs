//! Casts to text and back, for the types whose spelling the oracle doesn't know.

use std::ops::Range;

use arrow_schema::{DataType, IntervalUnit};
use fastrand::Rng;
use num_traits::ToPrimitive;
use windrow::{Expr, Options, Plan};

use crate::ExpressionCase;
use crate::model::types::{self, NANOS_PER_DAY};
use crate::model::{Column, Table, Value, decode};

/// In these days since 1970, years have four digits and zones are whole minutes from UTC.
const PLAIN_DAYS: Range<i128> = 800..2_900_000;

/// Each number, boolean and time of a case's input is the same after a cast to text and back.
pub fn text_round_trip(case: &ExpressionCase) {
    let rng = &mut Rng::with_seed(case.seed);
    let options = Options::default();
    let inputs = &case.expressions.inputs;
    for column in &inputs.columns {
        let data_type = &column.data_type;
        if !(data_type.is_primitive() || *data_type == DataType::Boolean) {
            continue;
        }
        let values = column.values.iter().filter(|value| is_plain(value, data_type));
        let values = Vec::from_iter(values.cloned());
        let columns = vec![Column { values: values.clone(), ..column.clone() }];
        let table = Table { rows: values.len(), columns };
        let batch = table.batch(&Vec::from_iter(0..table.rows), rng);

        let text_type =
            [DataType::Utf8, DataType::LargeUtf8, DataType::Utf8View][rng.usize(..3)].clone();
        let text = Expr::from(Table::column_name(0)).cast(text_type);
        let exprs = [text.clone(), text.cast(data_type.clone())];
        let results = Plan::from_exprs(batch.schema(), &exprs, &options)
            .and_then(|plan| plan.evaluate(&batch))
            .unwrap_or_else(|error| panic!("{data_type}: {error}"));
        let texts = decode(&results[0]);
        for (row, read) in decode(&results[1]).iter().enumerate() {
            let value = &values[row];
            assert!(
                value.compare(read, &options).is_eq(),
                "{value:?} of {data_type} is written as {:?}, and read as {read:?}",
                texts[row]
            );
        }
    }
}

/// Whether its text says all about it, and fits the interval by way of which a duration is read.
fn is_plain(value: &Value, data_type: &DataType) -> bool {
    // Arrow writes the least months as a number of years that overflows on its own.
    if *data_type == DataType::Interval(IntervalUnit::YearMonth) {
        return value.is_null() || *value.as_int() > (i32::MIN + 12).into();
    }
    let (Value::Int(ticks), Some(tick)) = (value, types::tick_nanos(data_type)) else {
        return true;
    };
    let nanos = ticks.to_i128().expect("at most 64 bits") * tick;
    let days = nanos / NANOS_PER_DAY;
    match data_type {
        DataType::Date32 | DataType::Date64 => {
            PLAIN_DAYS.contains(&days) && nanos % NANOS_PER_DAY == 0
        }
        DataType::Timestamp(..) => PLAIN_DAYS.contains(&days),
        _ => i32::try_from(days).is_ok(),
    }
}
