//! Calls with arguments that fit.

use arrow_schema::DataType;
use num_bigint::BigInt;
use windrow::Function::{self, *};
use windrow::RankTies;

use super::changes::CHANGES;
use super::data_types::is_ordered;
use super::ordered::ORDERED;
use super::statistics::STATISTICS;
use super::{Dice, Draft, Size};
use crate::model::{Callee, Key, Operand, Query, Value, types};

/// The functions with the most code behind them appear more than once.
#[rustfmt::skip]
const FUNCTIONS: &[Function] = &[
    Sum, Sum, Sum, Sum, Sum, Avg, Avg, Avg, Count, Count, Count, Min, Min, Max, Max, MinBy, MaxBy,
    RowNumber, Rank, Rank, DenseRank, PercentRank, CumeDist, Ntile, Lag, Lag, Lead, Lead,
    FirstValue, FirstValue, LastValue, LastValue, NthValue, NthValue,
    VarSamp, VarPop, Variance, StddevSamp, StddevPop, Stddev, CovarSamp, CovarPop, Corr,
    BoolAnd, BoolOr, BitAnd, BitOr, BitXor, Median, QuantileCont, QuantileDisc, Mode, Mode,
    ArrayAgg, CollectList, RegrSlope,
];

impl Draft<'_, '_> {
    /// A query that has no keys or frame yet.
    pub fn call(&mut self, order_by: &[Key]) -> Query {
        let mut choice =
            self.dice.up_to(FUNCTIONS.len() + CHANGES.len() + STATISTICS.len() + ORDERED.len() - 1);
        let mut next = |functions: &[Function]| {
            let function = functions.get(choice).copied();
            choice = choice.saturating_sub(functions.len());
            function
        };
        let mut query = if let Some(function) = next(FUNCTIONS) {
            self.common_call(function)
        } else if let Some(function) = next(CHANGES) {
            self.change_call(function, order_by)
        } else if let Some(function) = next(STATISTICS) {
            self.statistic_call(function, order_by)
        } else {
            self.ordered_call(ORDERED[choice], order_by)
        };
        if query.uses_frame() && self.dice.percent(25) {
            let is_boolean = |it: &DataType| matches!(it, DataType::Boolean | DataType::Null);
            query.filter = Some(self.value_column(DataType::Boolean, is_boolean));
        }
        if query.uses_frame() && self.dice.percent(12) {
            query.min_count = 1 + self.dice.count(self.table.rows / 2).min(1 << 32) as usize;
        }
        query.nan_as_null = self.dice.percent(15);
        query.non_finite_as_null = self.dice.percent(5);
        query.null_as_nan = self.dice.percent(10);
        query
    }

    fn common_call(&mut self, function: Function) -> Query {
        // Lists of wide frames would be most of the test's time.
        let is_too_large = self.size == Size::Large && matches!(function, ArrayAgg | CollectList);
        let mut query = if self.dice.percent(6) || is_too_large {
            let args = (0..=self.dice.up_to(1)).map(|_| {
                Operand::Column(self.value_column(DataType::Int64, |it| *it == DataType::Int64))
            });
            Query { args: args.collect(), ..Query::new(Callee::Fingerprint) }
        } else {
            Query { args: self.args(function), ..Query::new(Callee::BuiltIn(function)) }
        };
        if query.is_any_of(&[Rank]) {
            query.ties = self.dice.pick(&[RankTies::Min, RankTies::Average, RankTies::Max]);
        }
        let takes_distinct = query.is_any_of(&[Count, Sum, Avg, Max, BitOr])
            || query.is_any_of(&[Median, QuantileCont, QuantileDisc, Mode]);
        let takes_distinct = takes_distinct && !query.args.is_empty();
        query.distinct = takes_distinct && self.dice.percent(25);
        let may_keep_nulls =
            query.is_any_of(&[Lag, Lead, FirstValue, LastValue, NthValue, ArrayAgg]);
        query.ignore_nulls = may_keep_nulls && self.dice.percent(45);
        query.from_last = query.is_any_of(&[NthValue]) && self.dice.percent(40);
        let scale = query.args.first().and_then(|arg| types::digits(arg.data_type(&self.table)));
        if let Some((_, scale @ ..30)) = scale
            && query.is_any_of(&[Sum, Avg])
            && self.dice.percent(20)
        {
            let more = if query.is_any_of(&[Avg]) { self.dice.up_to(6) as i8 } else { 0 };
            query.returning = Some(self.dice.decimal_type(Some(scale + more)));
        }
        query
    }

    pub fn args(&mut self, function: Function) -> Vec<Operand> {
        match function {
            RowNumber | Rank | DenseRank | PercentRank | CumeDist => vec![],
            Count if self.dice.percent(25) => vec![],
            Ntile => vec![self.count(1)],
            Lag | Lead => {
                let value = self.anything();
                let default = match value.data_type(&self.table).clone() {
                    _ if self.dice.percent(10) => Operand::Literal(Value::Null, DataType::Null),
                    data_type => self.arg(data_type, |_| false, 50),
                };
                let least = self.dice.pick(&[0, 0, 0, 0, -2]);
                let mut args = vec![value, self.count(least), default];
                args.truncate(1 + self.dice.up_to(2));
                args
            }
            FirstValue | LastValue | ArrayAgg | CollectList => vec![self.anything()],
            NthValue => vec![self.anything(), self.count(1)],
            Count | Min | Max | Mode => vec![self.ordered()],
            MinBy | MaxBy => vec![self.anything(), self.ordered()],
            Sum | Avg if self.dice.percent(8) => {
                let duration = DataType::Duration(self.dice.time_unit());
                vec![self.arg(duration, |_| false, 3)]
            }
            CovarSamp | CovarPop | Corr | RegrSlope => vec![self.number(), self.number()],
            BoolAnd | BoolOr => vec![self.arg(DataType::Boolean, DataType::is_null, 3)],
            BitAnd | BitOr | BitXor => {
                let integer = self.dice.integer_type();
                vec![self.arg(integer, DataType::is_integer, 3)]
            }
            QuantileCont => vec![self.number(), self.fraction()],
            QuantileDisc => vec![self.ordered(), self.fraction()],
            _ => vec![self.number()],
        }
    }

    pub fn anything(&mut self) -> Operand {
        let data_type = self.dice.any_type();
        self.arg(data_type, |_| true, 3)
    }

    pub fn ordered(&mut self) -> Operand {
        let data_type = self.dice.ordered_type();
        self.arg(data_type, is_ordered, 3)
    }

    pub fn number(&mut self) -> Operand {
        let data_type = if self.dice.percent(2) { DataType::Null } else { self.dice.number_type() };
        self.arg(data_type, DataType::is_numeric, 3)
    }

    pub fn arg(
        &mut self,
        data_type: DataType,
        fits: fn(&DataType) -> bool,
        literals: usize,
    ) -> Operand {
        if self.dice.percent(literals) {
            let style = self.dice.style(20);
            return Operand::Literal(self.dice.value(&data_type, style), data_type);
        }
        Operand::Column(self.value_column(data_type, fits))
    }

    pub fn count(&mut self, least: i64) -> Operand {
        let data_type = self.dice.integer_type();
        let rows = self.table.rows;
        let (lowest, highest) = types::limits(&data_type);
        let fitted = |count: BigInt| Value::Int(count.clamp(lowest.clone(), highest.clone()));
        let draw = |dice: &mut Dice| match BigInt::from(dice.count(rows)) {
            _ if dice.percent(4) => Value::Null,
            count if least < 0 && dice.percent(50) => fitted(-count - 1),
            count => fitted(count + least),
        };
        self.operand(data_type, draw, &[fitted((least - 1).into())])
    }

    pub fn fraction(&mut self) -> Operand {
        if self.dice.percent(30) {
            return Operand::Literal(Value::int(self.dice.up_to(100)), DataType::Decimal128(3, 2));
        }
        let fraction = self.dice.pick(&[0.5, 0.0, 1.0, 0.1, 0.25, 0.3, 0.9, 0.999, 1.0 / 3.0]);
        Operand::Literal(Value::Float(fraction), DataType::Float64)
    }
}
