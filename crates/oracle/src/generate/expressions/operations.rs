//! Operators and casts, with operands that fit.

use arrow_schema::{DataType, IntervalUnit};
use windrow::Op;

use super::builder::Builder;
use super::kinds::{COMPARABLE, Kind, signatures};
use super::operands::usual_type;
use crate::model::{Column, Term, Value, sql_type, types};

/// A product may have no larger scale.
const MAX_SCALE: i32 = 76;

impl Builder<'_, '_> {
    pub fn operation(&mut self, op: Op) -> Option<usize> {
        let count = 2 + self.draft.dice.pick(&[0, 0, 1, 2]);
        let operands = match (signatures(op), op) {
            (Some(signatures), _) => self.operands_by_signature(op, signatures)?,
            (None, Op::And | Op::Or) => (0..count).map(|_| self.operand(Kind::Flag)).collect(),
            (None, Op::IsNull) => vec![self.any_operand()],
            (None, Op::Round) => {
                let mut operands = vec![self.operand(Kind::Number)];
                let decimals = self.draft.dice.pick(&[1, 0, 2, 5, -1, -2, -3, -18, 400, -400]);
                operands.extend(self.draft.dice.percent(80).then(|| self.integer(decimals)));
                operands
            }
            (None, Op::Coalesce) => {
                let count = count - usize::from(self.draft.dice.percent(10));
                self.alike_operands(count, Self::any_operand)
            }
            (None, Op::Case) => {
                let mut operands = Vec::new();
                for value in self.alike_operands(count, Self::any_operand) {
                    operands.extend([self.operand(Kind::Flag), value]);
                }
                if self.draft.dice.percent(70) {
                    // The last value becomes the default.
                    operands.remove(operands.len() - 2);
                }
                operands
            }
            (None, Op::In) => self.compared_operands(count)?,
            (None, _) => self.compared_operands(2)?,
        };
        self.apply(op, &operands)
    }

    fn operands_by_signature(&mut self, op: Op, signatures: &[&[Kind]]) -> Option<Vec<usize>> {
        let dice = &mut self.draft.dice;
        let kinds = if dice.percent(50) { dice.pick(signatures) } else { signatures[0] };
        let operands = Vec::from_iter(kinds.iter().map(|&kind| self.operand(kind)));
        self.has_scale_for(op, &operands).then_some(operands)
    }

    pub fn has_scale_for(&self, op: Op, operands: &[usize]) -> bool {
        let scales = operands.iter().filter_map(|&it| types::digits(&self.type_of(it)));
        let scale: i32 = scales.map(|digits| i32::from(digits.1)).sum();
        op != Op::Multiply || scale.abs() <= MAX_SCALE
    }

    /// Nodes of one kind, or else of the very type of one that `first` gives.
    fn alike_operands(&mut self, count: usize, first: fn(&mut Self) -> usize) -> Vec<usize> {
        if self.draft.dice.percent(70) {
            let kind = self.draft.dice.pick(COMPARABLE);
            return (0..count).map(|_| self.operand(kind)).collect();
        }
        let first = first(self);
        let rest = (1..count).map(|_| self.operand_of_type(self.type_of(first)));
        [first].into_iter().chain(rest).collect()
    }

    fn compared_operands(&mut self, count: usize) -> Option<Vec<usize>> {
        if self.draft.dice.percent(5) {
            return Some(vec![self.operand(Kind::Zoned), self.local_literal()]);
        }
        let operands = self.alike_operands(count, Self::ordered_operand);
        // A literal has a rule of its own beside Float32, and a plan may fold a node into one.
        let has_float32 = operands.iter().any(|&it| self.type_of(it) == DataType::Float32);
        let may_fold = |&node: &usize| {
            let values = &self.draft.table.columns[node].values;
            matches!(self.expressions.nodes[node].term, Term::Apply(..) | Term::Cast(_))
                && values.iter().all(|value| *value == values[0])
        };
        (!(has_float32 && operands.iter().any(may_fold))).then_some(operands)
    }

    pub fn cast(&mut self) -> Option<usize> {
        use Kind::*;
        let [from, to] = self.draft.dice.pick(&[
            [Number, Number],
            [Number, Number],
            [Number, Number],
            [Number, Number],
            [Number, Flag],
            [Flag, Number],
            [Number, Text],
            [Flag, Text],
            [Text, Integer],
            [Text, Text],
            [Bytes, Bytes],
            [Local, Local],
            [Local, Zoned],
            [Zoned, Local],
            [Zoned, Zoned],
            [Zoned, TimeOfDay],
            [TimeOfDay, TimeOfDay],
            [Length, Length],
        ]);
        let value = self.operand(from);
        let source = self.type_of(value);
        let target = match self.draft.dice.type_of_kind(to) {
            DataType::Interval(_) => DataType::Interval(IntervalUnit::MonthDayNano),
            target if self.is_for_sql && sql_type(&target).is_none() => usual_type(&target),
            target => target,
        };
        let has_plain_text =
            !source.is_floating() && types::digits(&source).is_none_or(|digits| digits.1 >= 0);
        let is_defined = (to != Text || has_plain_text)
            && !(to == TimeOfDay && Date.has(&source))
            && (!self.is_for_sql || sql_type(&target).is_some());
        is_defined.then(|| self.add(Term::Cast(value), target))?
    }

    /// A node that reads one that fails, most times only in its other rows.
    pub fn guard(&mut self, failing: usize) -> Option<usize> {
        let answers = self.answers[failing].rows.iter();
        let is_safe = answers.map(|it| Value::Bool(it.is_ok() && !self.draft.dice.percent(20)));
        let is_safe = Column::plain(DataType::Boolean, is_safe.collect());
        let is_safe = self.input(is_safe);
        match self.draft.dice.up_to(5) {
            0 => self.apply(Op::Case, &[is_safe, failing]),
            1 => {
                let is_unsafe = self.apply(Op::Not, &[is_safe])?;
                let other = self.operand_of_type(self.type_of(failing));
                self.apply(Op::Case, &[is_unsafe, other, failing])
            }
            2 => {
                let is_null = self.apply(Op::IsNull, &[failing])?;
                self.apply(Op::And, &[is_null, is_safe])
            }
            3 => self.filtered_window(failing, is_safe),
            // Both operands fail in the same rows, so neither may excuse the other.
            4 => {
                let is_null = self.apply(Op::IsNull, &[failing])?;
                let is_value = self.apply(Op::Not, &[is_null])?;
                let (op, test) = self.draft.dice.pick(&[(Op::Or, is_null), (Op::And, is_value)]);
                self.apply(op, &[test, test])
            }
            _ => {
                let is_null = self.apply(Op::IsNull, &[failing])?;
                let is_unsafe = self.apply(Op::Not, &[is_safe])?;
                let op = self.draft.dice.pick(&[Op::Or, Op::Coalesce]);
                let null_where_safe = self.apply(Op::Case, &[is_unsafe, is_unsafe])?;
                self.apply(op, &[null_where_safe, is_null])
            }
        }
    }
}
