//! Calls to the changes and runs, to `fill`, and to the counts that have names of their own.

use arrow_schema::DataType;
use windrow::Function::{self, *};

use super::Draft;
use super::frames::is_range_key;
use crate::model::{Callee, Key, Operand, Query};

#[rustfmt::skip]
pub(super) const CHANGES: &[Function] = &[
    Diff, Diff, PctChange, RatioToReport, Drawdown, SessionNumber, SessionNumber,
    ConditionalTrueEvent, ConditionalChangeEvent, Streak, Fill, Fill, Fill, Fill, Fill,
    CountIf, AnyValue, ApproxCountDistinct, RegrCount,
];

impl Draft<'_, '_> {
    /// A call to one of [`CHANGES`], for a window that has these order keys.
    pub fn change_call(&mut self, function: Function, order_by: &[Key]) -> Query {
        if function == Fill && self.dice.percent(40) {
            return self.fill_in_own_order();
        }
        let key = self.range_key(order_by).filter(|_| order_by.len() == 1);
        let is_interval =
            |key: usize| matches!(self.table.columns[key].data_type, DataType::Interval(_));
        let function = match (function, key) {
            (SessionNumber | Fill, None) => Streak,
            (Fill, Some(key)) if is_interval(key) => Streak,
            _ => function,
        };
        let mut args = match function {
            Diff | Fill => vec![self.number_or_time()],
            SessionNumber => vec![self.offset(key)],
            ConditionalTrueEvent | CountIf => {
                vec![self.arg(DataType::Boolean, DataType::is_null, 3)]
            }
            ConditionalChangeEvent | Streak | ApproxCountDistinct => vec![self.ordered()],
            AnyValue => vec![self.anything()],
            RegrCount => vec![self.number(), self.number()],
            _ => vec![self.number()],
        };
        let takes_offset = matches!(function, Diff | PctChange);
        if takes_offset && self.dice.percent(60) {
            let least = self.dice.pick(&[0, 0, -2]);
            args.push(self.count(least));
        }
        let ignore_nulls = takes_offset && self.dice.percent(30);
        Query { args, ignore_nulls, ..Query::new(Callee::BuiltIn(function)) }
    }

    fn fill_in_own_order(&mut self) -> Query {
        let is_number = self.dice.percent(70);
        let key_type = if is_number { self.dice.number_type() } else { self.dice.temporal_type() };
        let call_order_by = vec![self.order_key(key_type, is_range_key)];
        Query {
            args: vec![self.number_or_time()],
            call_order_by,
            ..Query::new(Callee::BuiltIn(Fill))
        }
    }

    fn number_or_time(&mut self) -> Operand {
        if self.dice.percent(70) {
            return self.number();
        }
        let data_type = self.dice.temporal_type();
        self.arg(data_type, |_| false, 3)
    }
}
