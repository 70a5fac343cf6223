//! Every pair of the values at the edges of two types, under each operator that takes them.

use arrow_schema::DataType;
use num_bigint::BigInt;
use windrow::Op;

use super::builder::Builder;
use super::kinds::{Kind, signatures};
use crate::model::{Column, Term, Value, types};

/// The values of each operand.
const VALUES: usize = 7;
pub(super) const EDGE_ROWS: usize = VALUES * VALUES;

/// Float64 has no room for the whole number after this one.
const LAST_EXACT: i64 = 1 << 53;

impl Builder<'_, '_> {
    pub fn edges(&mut self) {
        let dice = &mut self.draft.dice;
        let op = dice.pick(&[Op::Add, Op::Subtract, Op::Multiply, Op::Divide, Op::Remainder]);
        let kinds = match dice.percent(50) {
            true => dice.pick(signatures(op).expect("arithmetic has signatures")),
            false => &[Kind::Number, Kind::Number],
        };
        let a = self.edge_column(kinds[0], |row| row / VALUES);
        let b = self.edge_column(kinds[1], |row| row % VALUES);
        self.apply_and_guard(op, &[a, b]);
        if kinds[0] != kinds[1] {
            return;
        }
        self.apply_and_guard(Op::Coalesce, &[a, b]);
        self.apply_and_guard(Op::Less, &[a, b]);
        // A literal must compare as a column of its value does.
        for row in 0..VALUES {
            let value = self.draft.table.columns[b].values[row].clone();
            let literal = self.literal(value, self.type_of(b));
            let test = self.draft.dice.pick(&[Op::Equal, Op::LessOrEqual]);
            self.apply_and_guard(test, &[a, literal]);
        }
        if kinds[0] == Kind::Number {
            let cast = self.add(Term::Cast(a), self.type_of(b));
            self.guard_if_failing(cast);
        }
    }

    fn apply_and_guard(&mut self, op: Op, operands: &[usize]) {
        let node = self.has_scale_for(op, operands).then(|| self.apply(op, operands)).flatten();
        self.guard_if_failing(node);
    }

    /// The rows that fail would hide the values of the others.
    fn guard_if_failing(&mut self, node: Option<usize>) {
        let Some(failing) = node.filter(|&node| self.answers[node].has_failure()) else { return };
        let is_safe = self.answers[failing].rows.iter().map(|it| Value::Bool(it.is_ok()));
        let is_safe = self.input(Column::plain(DataType::Boolean, is_safe.collect()));
        self.apply(Op::Case, &[is_safe, failing]);
    }

    fn edge_column(&mut self, kind: Kind, position: fn(usize) -> usize) -> usize {
        let dice = &mut self.draft.dice;
        let data_type = match kind == Kind::Number && dice.percent(40) {
            true => dice.pick(&[
                DataType::Int64,
                DataType::UInt64,
                DataType::Float64,
                DataType::Decimal256(76, 0),
                DataType::Decimal256(76, 2),
                DataType::Decimal256(76, 76),
            ]),
            false => dice.type_of_kind(kind),
        };
        let mut pool = edge_values(&data_type);
        while pool.len() > VALUES {
            pool.remove(dice.up_to(pool.len() - 1));
        }
        let values = (0..EDGE_ROWS).map(|row| pool[position(row)].clone()).collect();
        self.input(Column::plain(data_type, values))
    }
}

fn edge_values(data_type: &DataType) -> Vec<Value> {
    if data_type.is_floating() {
        let floats =
            [-0.0, 0.1, 1.005, -2.5, LAST_EXACT as f64, 1e23, 1e300, f64::INFINITY, f64::NAN];
        return floats.map(|it| Value::Float(types::round_float(it, data_type))).to_vec();
    }
    if let Some(widths) = types::interval_parts(data_type) {
        let only = |field: usize, value: i32| {
            let fields =
                (0..widths.len()).map(|it| Value::int(if it == field { value } else { 0 }));
            Value::Interval(fields.collect())
        };
        let with_each_value = |field| [i32::MIN, -1, 30, i32::MAX].map(|value| only(field, value));
        return (0..widths.len()).flat_map(with_each_value).collect();
    }
    let (least, greatest) = types::limits(data_type);
    let small = [-1, 0, 1, 15, LAST_EXACT + 1].map(BigInt::from);
    let large = [least.clone(), greatest.clone(), &greatest / 2 + 1, &greatest / 100 + 1];
    let clamped = |value: BigInt| Value::Int(value.clamp(least.clone(), greatest.clone()));
    small.into_iter().chain(large).map(clamped).collect()
}
