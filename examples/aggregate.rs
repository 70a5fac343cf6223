//! A user-defined aggregate: the largest fall from an earlier price to a later one.
//!
//! It has no inverse, and the order of rows matters to it. It still costs O(1) a row.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, Float64Array, record_batch};
use arrow_schema::{ArrowError, DataType};
use windrow::{Aggregate, Bound, Call, Frame, Options, Over, Plan};

struct Drawdown;

#[derive(Clone)]
struct Stretch {
    high: f64,
    low: f64,
    fall: f64,
}

impl Aggregate for Drawdown {
    type State = Stretch;

    fn name(&self) -> &str {
        "drawdown"
    }

    fn result_type(&self, args: &[DataType]) -> Result<DataType, ArrowError> {
        match args {
            [DataType::Float64] => Ok(DataType::Float64),
            _ => Err(ArrowError::InvalidArgumentError("drawdown takes one Float64".into())),
        }
    }

    fn identity(&self) -> Stretch {
        Stretch { high: f64::NEG_INFINITY, low: f64::INFINITY, fall: 0.0 }
    }

    fn lift(&self, args: &[ArrayRef], row: usize) -> Stretch {
        let price = args[0].as_primitive::<Float64Type>().value(row);
        Stretch { high: price, low: price, fall: 0.0 }
    }

    fn combine(&self, earlier: &Stretch, later: &Stretch) -> Stretch {
        Stretch {
            high: earlier.high.max(later.high),
            low: earlier.low.min(later.low),
            fall: earlier.fall.max(later.fall).max(earlier.high - later.low),
        }
    }

    fn finish(&self, states: &[Stretch]) -> Result<ArrayRef, ArrowError> {
        let falls = states.iter().map(|state| (state.low <= state.high).then_some(state.fall));
        Ok(Arc::new(falls.collect::<Float64Array>()))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let batch = record_batch!(
        ("day", Int32, [1, 2, 3, 4, 5]),
        ("price", Float64, [10.0, 14.0, 9.0, 12.0, 11.0])
    )?;
    let three_days = Frame::rows(Bound::preceding(2), Bound::CurrentRow);
    let window =
        Call::aggregate(Drawdown).arg("price").over(Over::new().order_by("day").frame(three_days));

    let columns = Plan::new(batch.schema(), &[window], &Options::default())?.evaluate(&batch)?;
    println!("{:?}", &columns[0].as_primitive::<Float64Type>().values()[..]);
    Ok(())
}
