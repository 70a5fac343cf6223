//! Columns for each role in a query.

use arbitrary::Unstructured;
use arrow_schema::DataType;

use super::{Dice, Draft, Size, seeded_bytes};
use crate::model::{Column, Key, Operand, Value};

impl Draft<'_, '_> {
    /// A column of values: sometimes one that the table has, if its type `fits`.
    pub fn value_column(&mut self, data_type: DataType, fits: fn(&DataType) -> bool) -> usize {
        let columns = &self.table.columns;
        let known = self.dice.up_to(3 * columns.len());
        if columns.get(known).is_some_and(|column| fits(&column.data_type)) {
            return known;
        }
        let rows = self.table.rows;
        let spread = self.dice.pick(&[20, 2, 5, rows / 4, rows, 10 * rows]);
        let style = self.dice.style(spread);
        let nulls = self.null_percent();
        let slope = self.dice.pick(&[0, 0, 0, 0, 0, 1, -1]);
        self.add_column(data_type.clone(), |dice, row| match slope {
            _ if dice.percent(nulls) => Value::Null,
            0 => dice.value(&data_type, style),
            _ => dice.value_at(slope * (row * spread / rows) as i64, &data_type, style),
        })
    }

    pub fn order_key(&mut self, data_type: DataType, fits: fn(&DataType) -> bool) -> Key {
        let column = self.value_column(data_type, fits);
        self.key(column)
    }

    /// A key of a few values or of very many, of which one may fill most of the table.
    pub fn partition_key(&mut self) -> Key {
        let data_type = self.dice.ordered_type();
        let spread = self.dice.pick(&[2, 2, 4, self.table.rows / 5 + 1]);
        let style = self.dice.style(spread);
        let mut pool: Vec<Value> = self.with_ample_dice(spread, |dice| {
            (0..spread).map(|_| dice.value(&data_type, style)).collect()
        });
        pool.extend(self.dice.percent(40).then_some(Value::Null));
        let skew = self.dice.pick(&[0, 0, 60, 95]);
        let column = self.add_column(data_type, |dice, _| match dice.percent(skew) {
            true => pool[0].clone(),
            false => dice.pick(&pool),
        });
        self.key(column)
    }

    /// A literal, or a column, of the values that `draw` gives. Rarely one of them is `bad`.
    pub fn operand(
        &mut self,
        data_type: DataType,
        mut draw: impl FnMut(&mut Dice) -> Value,
        bad: &[Value],
    ) -> Operand {
        let bad = self.dice.percent(3).then(|| self.dice.pick(bad));
        if !self.dice.percent(25) {
            return Operand::Literal(bad.unwrap_or_else(|| draw(&mut self.dice)), data_type);
        }
        let pool: Vec<Value> = (0..5).map(|_| draw(&mut self.dice)).collect();
        let bad_row = self.dice.up_to(self.table.rows);
        Operand::Column(self.add_column(data_type, |dice, row| {
            bad.clone().filter(|_| row == bad_row).unwrap_or_else(|| dice.pick(&pool))
        }))
    }

    fn key(&mut self, column: usize) -> Key {
        let nulls_first = self.dice.pick(&[None, None, Some(true), Some(false)]);
        Key { column, descending: self.dice.percent(40), nulls_first }
    }

    fn null_percent(&mut self) -> usize {
        self.dice.pick(&[0, 0, 0, 0, 0, 0, 2, 2, 15, 15, 15, 15, 50, 50, 90, 99])
    }

    fn add_column(
        &mut self,
        data_type: DataType,
        mut draw: impl FnMut(&mut Dice, usize) -> Value,
    ) -> usize {
        let rows = self.table.rows;
        let stored_as = self.dice.encoding(&data_type, rows);
        let values =
            self.with_ample_dice(rows, |dice| (0..rows).map(|row| draw(dice, row)).collect());
        self.table.columns.push(Column { data_type, stored_as, values });
        self.table.columns.len() - 1
    }

    /// A small table comes straight from the input, for a fuzzer to steer. A longer one would use
    /// the input up, so it comes from a seed.
    fn with_ample_dice<T>(&mut self, values: usize, draw: impl FnOnce(&mut Dice) -> T) -> T {
        if self.size == Size::Small {
            return draw(&mut self.dice);
        }
        let bytes = seeded_bytes(self.dice.bits(), 16 * values);
        draw(&mut Dice(&mut Unstructured::new(&bytes)))
    }
}
