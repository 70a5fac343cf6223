//! One column of floats as NumPy has it, under the windows that have fused kernels. Most values are
//! plain, so that those kernels run for a while before they meet one that they must refuse.

use arbitrary::Unstructured;
use arrow_schema::DataType;
use windrow::Function::*;
use windrow::{Exclude, Options, testing};

use super::{Case, Dice};
use crate::model::{Callee, Column, Edge, Frame, Key, Operand, Query, Table, Unit, Value};

const RARE_VALUES: [f64; 6] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 1.5e308, 1e-300];

impl Case {
    /// One series without keys, or a few end to end.
    pub fn float_series(input: &mut Unstructured) -> arbitrary::Result<Self> {
        let mut dice = Dice(input);
        let block_rows = dice.pick(&[16, 32, 64, 1024]);
        let rows = 1 + dice.up_to(300);
        let series_rows = dice.pick(&[None, None, Some(130)]);
        let key = series_rows.map(|series_rows| move |row| row / series_rows);
        Ok(Self::floats(dice, rows, block_rows, key))
    }

    /// One series of several tasks, in which an exponential mean forgets its first rows.
    pub fn long_float_series(input: &mut Unstructured) -> arbitrary::Result<Self> {
        let mut dice = Dice(input);
        let rows = 2500 + dice.up_to(9000);
        Ok(Self::floats(dice, rows, 256, None::<fn(usize) -> usize>))
    }

    /// A matrix that lies row after row. The partition key is each value's column.
    pub fn float_matrix(input: &mut Unstructured) -> arbitrary::Result<Self> {
        let mut dice = Dice(input);
        let columns = 4 + dice.up_to(7);
        let rows = columns * (1 + dice.up_to(45));
        Ok(Self::floats(dice, rows, 4, Some(|row| row % columns)))
    }

    fn floats(
        mut dice: Dice,
        rows: usize,
        block_rows: usize,
        key: Option<impl Fn(usize) -> usize>,
    ) -> Self {
        let seed = dice.bits();
        let mut rng = fastrand::Rng::with_seed(seed);
        let data_type = dice.pick(&[DataType::Float64, DataType::Float64, DataType::Float32]);
        let gap = dice.pick(&[Value::Float(f64::NAN), Value::Float(f64::NAN), Value::Null]);
        let gap_percent = dice.pick(&[0, 0, 0, 1, 30, 97]);
        let level = dice.pick(&[0.0, 100.0, -1e6]);
        let float = |value: f64| match data_type {
            DataType::Float32 => Value::Float((value as f32).into()),
            _ => Value::Float(value),
        };
        let value = |_| {
            if rng.u8(..100) < gap_percent { gap.clone() } else { float(level + rng.f64() - 0.5) }
        };
        let mut values = Vec::from_iter((0..rows).map(value));
        if dice.percent(25) {
            let first = rng.usize(..rows);
            values[first..]
                .iter_mut()
                .take(2)
                .for_each(|slot| *slot = float(dice.pick(&RARE_VALUES)));
        }

        let mut query = query(&mut dice, rows.min(260) as i64);
        let mut columns = vec![Column::plain(data_type, values)];
        if let Some(key) = key {
            columns
                .push(Column::plain(DataType::Int64, (0..rows).map(key).map(Value::int).collect()));
            query.partition_by = vec![Key { column: 1, descending: false, nulls_first: None }];
        }
        let mut options = testing::with_block_rows(Options::default(), block_rows);
        options.float32_sum = dice.percent(50);
        Self {
            table: Table { rows, columns },
            queries: vec![query],
            options,
            has_one_order: true,
            seed,
        }
    }
}

fn query(dice: &mut Dice, max_offset: i64) -> Query {
    let function = dice
        .pick(&[Sum, Avg, Avg, Min, Max, LastValue, Lag, Lead, EwmAvg, EwmAvg, StddevSamp, Rank]);
    let mut offset = || {
        let count = dice.pick(&[0, 1, 2, 5, 19, 27, 111, 253]) + dice.up_to(2) as i64;
        Operand::Literal(Value::int(count.min(max_offset)), DataType::Int64)
    };
    let first = offset();
    let second = offset();
    let (start, end) = match (function, dice.up_to(7)) {
        (LastValue | EwmAvg, _) => (Edge::Unbounded, Edge::Current),
        (_, 0) => (Edge::Preceding(first.clone()), Edge::Following(second)),
        (_, 1) => (Edge::Preceding(first.clone()), Edge::Preceding(second)),
        (_, 2) => (Edge::Following(first.clone()), Edge::Following(second)),
        _ => (Edge::Preceding(first.clone()), Edge::Current),
    };
    let mut query = Query {
        args: vec![Operand::Column(0)],
        frame: Some(Frame { unit: Unit::Rows, start, end, exclude: Exclude::NoOthers }),
        min_count: dice.pick(&[0, 0, 1, 2, 6, 20]),
        nan_as_null: dice.percent(60),
        non_finite_as_null: dice.percent(20),
        null_as_nan: dice.percent(50),
        ..Query::new(Callee::BuiltIn(function))
    };
    match function {
        LastValue => query.ignore_nulls = true,
        Lag | Lead => {
            query.args.push(first);
            query.min_count = 0;
        }
        EwmAvg => {
            query.alpha = Some(dice.pick(&[1.0, 0.9, 0.9, 0.5, 0.1]));
            query.adjust = dice.percent(50);
            query.min_count %= 6;
        }
        Rank => {
            query.args.clear();
            query.ignore_nulls = true;
            query.call_order_by =
                vec![Key { column: 0, descending: dice.percent(50), nulls_first: None }];
        }
        _ => {}
    }
    query
}
