//! The plain data and frames that most queries have, and for which the fastest kernels exist.
//! Cases drawn from all types and frames seldom stay that plain for long enough to reach them.

use arbitrary::Unstructured;
use arrow_schema::DataType;
use windrow::Function::*;
use windrow::{Exclude, Options, testing};

use super::{Case, Dice};
use crate::model::{Callee, Column, Edge, Frame, Key, Operand, Query, Table, Unit, Value};

impl Case {
    /// Partitions of numbers or text, a rising key, and one column of numbers with a frame over it.
    pub fn common_shape(input: &mut Unstructured) -> arbitrary::Result<Self> {
        let mut dice = Dice(input);
        let block_rows = dice.pick(&[32, 64, 64, 128, 512]);
        let rows = block_rows + dice.up_to(2 * block_rows);
        Ok(Self::common_shape_of(dice, rows, block_rows))
    }

    /// The same over several tasks, and at times so many that outputs are written past the cache.
    pub fn common_shape_in_tasks(input: &mut Unstructured) -> arbitrary::Result<Self> {
        let mut dice = Dice(input);
        let (block_rows, tasks) = dice.pick(&[(32, 4), (64, 2), (64, 3), (64, 8), (128, 1)]);
        let task_rows =
            testing::task_rows(&testing::with_block_rows(Options::default(), block_rows));
        let rows = tasks * task_rows + 1 + dice.up_to(task_rows);
        Ok(Self::common_shape_of(dice, rows, block_rows))
    }

    fn common_shape_of(mut dice: Dice, rows: usize, block_rows: usize) -> Self {
        let seed = dice.bits();
        let mut rng = fastrand::Rng::with_seed(seed);
        let partition_rows = dice.pick(&[usize::MAX, 200, 40, 5]);
        let text_len = dice.up_to(80);
        let (least_step, most_step) = dice.pick(&[(1, 20), (1, 1), (0, 1), (0, 20)]);
        let unit: i64 = dice.pick(&[1, 1, 1 << 22, 1 << 40]);
        let is_float = dice.percent(50);
        let null_percent = dice.pick(&[0, 0, 10, 60]);
        let slope = dice.pick(&[0, 0, 0, 3, -3]);

        let mut partition = 0;
        let mut key = -500 * unit;
        let mut values = [const { Vec::new() }; 4];
        for row in 0..rows as i64 {
            partition += usize::from(rng.usize(..partition_rows) == 0);
            key += unit * rng.i64(least_step..=most_step);
            let number = slope * row + rng.i64(-99..99);
            let cells = [
                if text_len <= 40 { text(partition, text_len) } else { Value::int(partition) },
                Value::int(key),
                match is_float {
                    _ if rng.u8(..100) < null_percent => Value::Null,
                    true => Value::Float(number as f64 / 8.0),
                    false => Value::int(number),
                },
                Value::int(rng.usize(..block_rows / 2)),
            ];
            values.iter_mut().zip(cells).for_each(|(values, cell)| values.push(cell));
        }
        let types = [
            if text_len <= 40 { DataType::Utf8 } else { DataType::Int64 },
            DataType::Int64,
            if is_float { DataType::Float64 } else { DataType::Int64 },
            DataType::Int64,
        ];
        let columns = types
            .into_iter()
            .zip(values)
            .map(|(data_type, values)| Column::plain(data_type, values));

        let frame_unit = dice.pick(&[Unit::Rows, Unit::Rows, Unit::Range, Unit::Groups]);
        let mut offset = || {
            let count = dice.pick(&[1, 2, 9, 15, 30, 60, 300, 900]) + dice.up_to(3) as i64;
            match frame_unit {
                Unit::Range => Operand::Literal(Value::int(count * unit), DataType::Int64),
                _ if dice.percent(10) => Operand::Column(3),
                _ => Operand::Literal(Value::int(count), DataType::Int64),
            }
        };
        let before = Edge::Preceding(offset());
        let after = Edge::Following(offset());
        let frame = Frame {
            unit: frame_unit,
            start: dice.pick(&[before.clone(), before.clone(), before, Edge::Unbounded]),
            end: dice.pick(&[Edge::Current, Edge::Current, Edge::Current, after, Edge::Unbounded]),
            exclude: Exclude::NoOthers,
        };
        let function =
            dice.pick(&[Sum, Avg, Min, Max, Max, StddevSamp, VarPop, Count, LastValue, Median]);
        let by = |column| vec![Key { column, descending: false, nulls_first: None }];
        let query = Query {
            args: vec![Operand::Column(2)],
            distinct: function == Count && dice.percent(50),
            ignore_nulls: function == LastValue,
            partition_by: by(0),
            order_by: by(1),
            frame: Some(frame),
            ..Query::new(Callee::BuiltIn(function))
        };
        Self {
            table: Table { rows, columns: columns.collect() },
            queries: vec![query],
            options: dice
                .sometimes_forcing(testing::with_block_rows(Options::default(), block_rows)),
            has_one_order: true,
            seed,
        }
    }
}

/// Texts of about one length, which differ in one place.
fn text(number: usize, len: usize) -> Value {
    let mut bytes = vec![b'-'; len + number % 3 / 2];
    if let Some(byte) = bytes.get_mut(7 * (number / 3) % len.max(1)) {
        *byte = b'a' + (number % 26) as u8;
    }
    Value::Bytes(bytes)
}
