//! Data on which careless float arithmetic loses its digits.

use arbitrary::Unstructured;
use arrow_schema::DataType;
use windrow::Function::{self, *};
use windrow::{Exclude, Options, testing};

use super::{Case, Dice};
use crate::model::{Callee, Column, Edge, Frame, Key, Operand, Query, Table, Unit, Value};

/// Each gives the value in a row, from noise between 0 and 1.
const SERIES: &[fn(usize, f64) -> f64] = &[
    // Cancellation.
    |row, noise| [1e17, noise, -1e17, noise, noise][row % 5],
    |row, noise| if row % 97 == 0 { 1e200 * (noise - 0.5) } else { noise },
    // Far from zero.
    |_, noise| 1e15 + (noise * 8.0).floor() / 8.0,
    |row, noise| -1e9 + row as f64 * 1e-6 + noise * 1e-3,
    // A lone outlier first.
    |row, noise| if row == 0 { 1e12 } else { noise },
    |row, noise| if row == 0 { 0.0 } else { 1e9 + noise },
    // Equal values that have no short binary form, after unequal ones.
    |row, noise| if row < 20 { noise * 1e10 } else { 0.1 },
    // Near the largest float.
    |_, noise| f64::MAX * (1.0 - noise / 4.0),
    |row, noise| f64::MAX * (1.0 - noise / 4.0) * [1.0, 1.0, -1.0, -1.0][row % 4],
    // Powers that overflow or underflow, from the start or only once a stream is under way.
    |_, noise| 3e180 * (noise - 0.5),
    |_, noise| 1e-200 * noise,
    |_, noise| 1e-70 * (1.0 + noise * 1e-15),
    |row, noise| if row == 90 { 1e-310 } else { noise },
    // A value that is never forgotten, however small its weight.
    |row, noise| if row == 3 { f64::NAN } else { noise },
];

#[rustfmt::skip]
const ONE_COLUMN: &[Function] = &[
    Sum, Avg, VarSamp, VarPop, StddevPop, SkewnessSamp, KurtosisPop, Product, EwmAvg, EwmStddev,
    Fsum, Favg, Geomean, Sem, LinearAvg, MaxDrawdown, EwmSum, TimeWeightedAvg,
];
const TWO_COLUMNS: &[Function] = &[Corr, RegrIntercept, WeightedAvg, EwmCorr];

impl Case {
    /// One long partition of such data, and a sum or a statistic of it over some frame.
    pub fn hostile_floats(input: &mut Unstructured) -> arbitrary::Result<Self> {
        let mut dice = Dice(input);
        let rows = dice.pick(&[100, 100, 400, 400, 400, 5000]);
        let series = dice.pick(SERIES);
        let seed = dice.bits();
        let mut rng = fastrand::Rng::with_seed(seed);
        let columns = vec![
            Column::plain(DataType::Int64, (0..rows).map(Value::int).collect()),
            Column::plain(
                DataType::Float64,
                (0..rows).map(|row| Value::Float(series(row, rng.f64()))).collect(),
            ),
        ];
        let mut width = || Operand::Literal(Value::int(dice.count(rows)), DataType::UInt64);
        let before = Edge::Preceding(width());
        let after = Edge::Following(width());
        let frame = Frame {
            unit: dice.pick(&[Unit::Rows, Unit::Range]),
            start: dice.pick(&[Edge::Unbounded, before]),
            end: dice.pick(&[Edge::Current, Edge::Current, after, Edge::Unbounded]),
            exclude: dice.pick(&[Exclude::NoOthers, Exclude::NoOthers, Exclude::CurrentRow]),
        };
        let function = dice.pick(&[ONE_COLUMN, TWO_COLUMNS].concat());
        let mut args = vec![Operand::Column(1)];
        if TWO_COLUMNS.contains(&function) {
            args.insert(dice.up_to(1), Operand::Column(0));
        }
        let query = Query {
            args,
            alpha: matches!(function, EwmAvg | EwmStddev | EwmCorr | EwmSum)
                .then(|| dice.pick(&[0.01, 0.95])),
            order_by: vec![Key { column: 0, descending: false, nulls_first: None }],
            frame: Some(frame),
            ..Query::new(Callee::BuiltIn(function))
        };
        let options = match dice.percent(50) {
            true => testing::with_block_rows(Options::default(), 16),
            false => Options::default(),
        };
        Ok(Self {
            table: Table { rows, columns },
            queries: vec![query],
            options,
            has_one_order: true,
            seed,
        })
    }
}
