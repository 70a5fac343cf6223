//! Calls to the functions of `naive/ordered.rs`, and calls with an ORDER BY of their own.

use arrow_schema::DataType;
use windrow::Function::{self, *};
use windrow::RankTies;

use super::data_types::is_ordered;
use super::{Draft, Size};
use crate::model::{Callee, Key, Operand, Query, Value};

#[rustfmt::skip]
pub(super) const ORDERED: &[Function] = &[
    RowNumber, Rank, Rank, PercentRank, CumeDist, Ntile, Lag, Lead, FirstValue, LastValue, NthValue,
    Median, QuantileCont, QuantileDisc, Mad, Mad, ArrayAgg, ArrayAgg, CollectSet, StringAgg, StringAgg,
    Min, Max, Mode, Mode, Entropy, Histogram, Histogram,
];

impl Draft<'_, '_> {
    /// A call to one of [`ORDERED`], for a window that has these order keys.
    pub fn ordered_call(&mut self, function: Function, _order_by: &[Key]) -> Query {
        let query = Query::new(Callee::BuiltIn(function));
        let mut query = match function {
            // Lists of wide frames would be most of the test's time.
            _ if query.gives_lists() && self.size == Size::Large => self.placed_call(Rank),
            Entropy | Histogram => Query { args: vec![self.ordered()], ..query },
            Min | Max => {
                let longest = if self.size == Size::Large { 9 } else { i64::MAX };
                let length = Value::int(self.dice.pick(&[2, 1, 3, 7, longest]));
                let length = Operand::Literal(length, DataType::Int64);
                Query { args: vec![self.ordered(), length], ..query }
            }
            _ if query.gives_lists() => self.list_call(query),
            Median => Query { args: vec![self.time()], ..query },
            QuantileCont if self.dice.percent(50) => {
                let fractions =
                    if self.dice.percent(50) { self.fractions() } else { self.fraction() };
                Query { args: vec![self.time(), fractions], ..query }
            }
            QuantileCont => Query { args: vec![self.number(), self.fractions()], ..query },
            QuantileDisc => Query { args: vec![self.ordered(), self.fractions()], ..query },
            Mad if self.dice.percent(25) => {
                let data_type = self.dice.temporal_type();
                Query { args: vec![self.arg(data_type, |_| false, 3)], ..query }
            }
            Mad => Query { args: vec![self.number()], ..query },
            _ => self.placed_call(function),
        };
        if query.is_any_of(&[Median, QuantileCont, QuantileDisc, Mode]) {
            // Any of the intervals that have one length may stand for them all.
            let is_interval = matches!(query.args[0].data_type(&self.table), DataType::Interval(_));
            query.distinct = !is_interval && self.dice.percent(25);
        }
        query
    }

    /// A rank, a value function or a mode.
    fn placed_call(&mut self, function: Function) -> Query {
        let mut query = Query::new(Callee::BuiltIn(function));
        query.args = self.args(function);
        query.call_order_by = self.call_keys();
        query.ignore_nulls = self.dice.percent(35);
        query.from_last = function == NthValue && self.dice.percent(40);
        if function == Rank {
            query.ties = self.dice.pick(&[RankTies::Min, RankTies::Average, RankTies::Max]);
            query.as_fraction = self.dice.percent(30);
        }
        query
    }

    fn list_call(&mut self, mut query: Query) -> Query {
        query.distinct = self.dice.percent(50);
        query.ignore_nulls = self.dice.percent(25);
        let is_distinct = query.distinct || query.is_any_of(&[CollectSet]);
        query.args = match query.is_any_of(&[StringAgg]) {
            true => self.text_and_separator(),
            false if is_distinct => vec![self.ordered()],
            false => vec![self.anything()],
        };
        if self.dice.percent(60) {
            query.call_order_by = self.call_keys();
        }
        if is_distinct {
            let Operand::Column(column) = query.args[0] else {
                return Query { call_order_by: Vec::new(), ..query };
            };
            query.call_order_by.iter_mut().for_each(|key| key.column = column);
        }
        query
    }

    fn call_keys(&mut self) -> Vec<Key> {
        let count = self.dice.pick(&[1, 1, 1, 2, 3]);
        let key = |_| {
            let data_type = self.dice.ordered_type();
            self.order_key(data_type, is_ordered)
        };
        (0..count).map(key).collect()
    }

    fn text_and_separator(&mut self) -> Vec<Operand> {
        use DataType::*;
        let data_type = match self.dice.up_to(9) {
            7 => self.dice.integer_type(),
            8 => self.dice.decimal_type(Some(2)),
            9 => self.dice.pick(&[Boolean, Null]),
            _ => self.dice.pick(&[Utf8, Utf8, LargeUtf8, Utf8View]),
        };
        let mut args = vec![self.arg(data_type, |it| *it == Utf8, 3)];
        if self.dice.percent(70) {
            let separator = self.dice.pick(&[" > ", "", ";", "→"]);
            args.push(Operand::Literal(Value::Bytes(separator.into()), Utf8));
        }
        args
    }

    fn time(&mut self) -> Operand {
        let is_interval = self.dice.percent(35);
        let data_type =
            if is_interval { self.dice.interval_type() } else { self.dice.temporal_type() };
        self.arg(data_type, DataType::is_temporal, 3)
    }

    fn fractions(&mut self) -> Operand {
        let count = 1 + self.dice.up_to(3);
        let fraction = |_| Value::Float(self.dice.pick(&[0.5, 0.0, 1.0, 0.25, 0.9, 1.0 / 3.0]));
        let fractions = Value::List((0..count).map(fraction).collect());
        Operand::Literal(fractions, DataType::new_list(DataType::Float64, true))
    }
}
