//! Operands: nodes that the case has, or else new columns and literals.

use arrow_schema::DataType::{self, *};
use arrow_schema::{IntervalUnit, TimeUnit};
use num_traits::Signed;

use super::builder::Builder;
use super::kinds::Kind;
use crate::generate::data_types::is_ordered;
use crate::generate::values::{Shape, Style};
use crate::model::{Column, Term, Value, sql_literal, types};

/// A larger node is no operand, since sharing can double its text at each level.
const MAX_TREE_SIZE: usize = 40;

impl Builder<'_, '_> {
    /// A node of this kind, or rarely of the null type.
    pub fn operand(&mut self, kind: Kind) -> usize {
        if self.draft.dice.percent(3) {
            return self.new_leaf(Null);
        }
        self.known_node(&|it| kind.has(it)).unwrap_or_else(|| {
            let data_type = self.draft.dice.type_of_kind(kind);
            match self.draft.dice.percent(25) {
                true => self.usual_literal(&data_type),
                false => self.new_leaf(data_type),
            }
        })
    }

    pub fn operand_of_type(&mut self, data_type: DataType) -> usize {
        self.known_node(&|it| *it == data_type).unwrap_or_else(|| self.new_leaf(data_type))
    }

    pub fn any_operand(&mut self) -> usize {
        self.known_node(&|_| true).unwrap_or_else(|| {
            let data_type = self.draft.dice.any_type();
            self.new_leaf(data_type)
        })
    }

    pub fn ordered_operand(&mut self) -> usize {
        self.known_node(&is_ordered).unwrap_or_else(|| {
            let data_type = self.draft.dice.ordered_type();
            self.new_leaf(data_type)
        })
    }

    /// Most times, a node whose type fits. The latest are the likeliest, so that expressions grow deep.
    pub fn known_node(&mut self, fits: &dyn Fn(&DataType) -> bool) -> Option<usize> {
        let may_fail = self.draft.dice.percent(25);
        let usable = (0..self.answers.len()).rev().filter(|&node| {
            fits(&self.expressions.nodes[node].data_type)
                && self.answers[node].is_exact
                && (may_fail || !self.answers[node].has_failure())
                && self.expressions.tree_size(node) <= MAX_TREE_SIZE
                && self.expressions.window_depth(node) <= self.max_window_depth
                && node != super::ROW_NUMBERS
        });
        let usable = Vec::from_iter(usable);
        if let Some(wanted) = self.wanted_operand.take_if(|node| usable.contains(node)) {
            return Some(wanted);
        }
        let age = self.draft.dice.pick(&[usable.len(), 0, 0, 0, 1, 1, 2, 4, usable.len()]);
        usable.get(age).copied()
    }

    fn new_leaf(&mut self, data_type: DataType) -> usize {
        if self.draft.dice.percent(15) {
            let value = self.literal_value(&data_type);
            return self.literal(value, data_type);
        }
        let node = self.draft.value_column(data_type, |_| false);
        self.adopt_columns();
        node
    }

    fn literal_value(&mut self, data_type: &DataType) -> Value {
        let dice = &mut self.draft.dice;
        let spread = dice.pick(&[20, 2]);
        let style = dice.style(spread);
        match dice.value(data_type, style) {
            _ if dice.percent(4) => Value::Null,
            Value::Interval(mut fields) if dice.percent(10) => {
                let field = dice.up_to(fields.len() - 1);
                fields[field] = Value::int(dice.pick(&[i32::MIN, i32::MAX]));
                Value::Interval(fields)
            }
            value => value,
        }
    }

    /// A literal in the type that SQL gives those of its kind.
    fn usual_literal(&mut self, like: &DataType) -> usize {
        let data_type = usual_type(like);
        let value = self.literal_value(&data_type);
        let data_type = match (&value, data_type) {
            (Value::Int(digits), Decimal128(_, scale)) => {
                Decimal128(digits.abs().to_string().len().max(scale as usize) as u8, scale)
            }
            (_, data_type) => data_type,
        };
        self.literal(value, data_type)
    }

    /// A timestamp without a zone, near a change of some zone's offset.
    pub fn local_literal(&mut self) -> usize {
        let data_type = Timestamp(TimeUnit::Microsecond, None);
        let style = Style { shape: Shape::NearZero, extremes: 0, ..self.draft.dice.style(20) };
        let value = self.draft.dice.value(&data_type, style);
        self.literal(value, data_type)
    }

    pub fn integer(&mut self, value: i64) -> usize {
        self.literal(Value::int(value), Int64)
    }

    /// One that SQL must spell but can't becomes a constant column.
    pub fn literal(&mut self, value: Value, data_type: DataType) -> usize {
        if self.is_for_sql && sql_literal(&value, &data_type).is_none() {
            return self.input(Column::plain(data_type, vec![value; self.draft.table.rows]));
        }
        self.add(Term::Literal(value), data_type).expect("a literal has values")
    }
}

/// The type of SQL's literals that are like this type's values.
pub(super) fn usual_type(like: &DataType) -> DataType {
    match like {
        _ if like.is_integer() => Int64,
        _ if like.is_floating() => Float64,
        _ if types::digits(like).is_some() => Decimal128(18, 2),
        _ if like.is_string() => Utf8,
        Date64 => Date32,
        Time32(_) | Time64(_) => Time64(TimeUnit::Nanosecond),
        Timestamp(_, zone) => {
            Timestamp(TimeUnit::Microsecond, zone.as_ref().map(|_| "+00:00".into()))
        }
        Duration(_) | Interval(_) => Interval(IntervalUnit::MonthDayNano),
        _ => like.clone(),
    }
}
