//! Windows whose arguments, keys, offsets and filters are nodes.

use windrow::Function::{self, *};
use windrow::Op;

use super::MAX_WINDOW_DEPTH;
use super::builder::Builder;
use super::kinds::Kind;
use crate::model::{Callee, Edge, Frame, Key, Operand, Query, Term, Unit};
use crate::naive::Oracle;

/// Most give exact results, which other nodes can read.
#[rustfmt::skip]
const FUNCTIONS: &[Function] = &[
    Sum, Sum, Sum, Count, Count, Min, Max, MaxBy, Lag, Lag, Lead, FirstValue, LastValue, NthValue,
    RowNumber, Rank, DenseRank, PercentRank, CumeDist, Ntile, BoolOr, Mode, ArrayAgg, Avg, Median,
];

impl Builder<'_, '_> {
    /// A window, and at times others around it.
    pub fn any_window(&mut self) -> Option<usize> {
        let function = self.draft.dice.pick(FUNCTIONS);
        let window = self.window(function)?;
        if self.draft.dice.percent(35) { self.window_around(window) } else { Some(window) }
    }

    /// It reads `inner` unless that fits none of its operands.
    pub fn window_around(&mut self, inner: usize) -> Option<usize> {
        self.wanted_operand = Some(inner);
        self.any_window()
    }

    pub fn window(&mut self, function: Function) -> Option<usize> {
        self.max_window_depth = MAX_WINDOW_DEPTH - 1;
        let query = self.query(function);
        self.max_window_depth = MAX_WINDOW_DEPTH;
        self.add_window(query?)
    }

    /// `first_value(value) FILTER (WHERE filter)`, unless that would nest too deep.
    pub fn filtered_window(&mut self, value: usize, filter: usize) -> Option<usize> {
        if self.expressions.window_depth(value) == MAX_WINDOW_DEPTH {
            return None;
        }
        let call = Query::new(Callee::BuiltIn(FirstValue));
        self.add_window(Query { args: vec![Operand::Column(value)], filter: Some(filter), ..call })
    }

    fn add_window(&mut self, query: Query) -> Option<usize> {
        let oracle = Oracle::new(&self.draft.table, &query, &self.options);
        let data_type = (!oracle.is_refused()).then_some(oracle.result_type)?;
        self.add(Term::Window(Box::new(query)), data_type)
    }

    fn query(&mut self, function: Function) -> Option<Query> {
        let args = self.arguments(function)?.into_iter().map(Operand::Column).collect();
        let [partition_by, order_by] = self.keys();
        let mut query =
            Query { args, partition_by, order_by, ..Query::new(Callee::BuiltIn(function)) };
        if query.uses_frame() {
            query.filter = self.draft.dice.percent(25).then(|| self.operand(Kind::Flag));
            if self.draft.dice.percent(80) {
                query.frame = Some(self.frame(&query.order_by)?);
            }
        }
        if query.is_any_of(&[FirstValue, ArrayAgg]) && self.draft.dice.percent(30) {
            query.call_order_by.extend(self.key());
        }
        let takes_distinct = query.is_any_of(&[Count, Sum]) && !query.args.is_empty();
        query.distinct = takes_distinct && self.draft.dice.percent(20);
        let may_keep_nulls = query.is_any_of(&[Lag, Lead, FirstValue, LastValue, NthValue]);
        query.ignore_nulls = may_keep_nulls && self.draft.dice.percent(40);
        Some(query)
    }

    fn arguments(&mut self, function: Function) -> Option<Vec<usize>> {
        Some(match function {
            RowNumber | Rank | DenseRank | PercentRank | CumeDist => vec![],
            Count if self.draft.dice.percent(25) => vec![],
            Ntile => vec![self.small_count(1)?],
            Lag | Lead if self.draft.dice.percent(50) => {
                let value = self.any_operand();
                vec![value, self.small_count(0)?, self.operand_of_type(self.type_of(value))]
            }
            Lag | Lead | FirstValue | LastValue => vec![self.any_operand()],
            NthValue => vec![self.any_operand(), self.small_count(1)?],
            Count | Min | Max | Mode | ArrayAgg => vec![self.ordered_operand()],
            MaxBy => vec![self.any_operand(), self.ordered_operand()],
            BoolOr => vec![self.operand(Kind::Flag)],
            _ => vec![self.operand(Kind::Number)],
        })
    }

    /// A literal, or `coalesce(abs(n % 4), 0) + least`.
    fn small_count(&mut self, least: i64) -> Option<usize> {
        if self.draft.dice.percent(40) {
            let count = self.draft.dice.up_to(3) as i64;
            return Some(self.integer(least + count));
        }
        let operands = [self.operand(Kind::Integer), self.integer(4)];
        let remainder = self.apply(Op::Remainder, &operands)?;
        let operands = [self.apply(Op::Abs, &[remainder])?, self.integer(0)];
        let operands = [self.apply(Op::Coalesce, &operands)?, self.integer(least)];
        self.apply(Op::Add, &operands)
    }

    /// Often an earlier window's, whole or in part, so that levels share their arrangements.
    fn keys(&mut self) -> [Vec<Key>; 2] {
        let dice = &mut self.draft.dice;
        let earlier = (!self.known_keys.is_empty()).then(|| dice.pick(&self.known_keys));
        let keys = match (earlier, dice.up_to(9)) {
            (Some(earlier), 0..=3) => earlier,
            (Some([partition_by, _]), 4) => [partition_by, self.order_keys()],
            (Some([partition_by, mut order_by]), 5..=7) => {
                if let Some(key) = order_by.last_mut() {
                    match dice.percent(50) {
                        true => key.descending = !key.descending,
                        false => key.nulls_first = Some(key.nulls_first != Some(true)),
                    }
                }
                [partition_by, order_by]
            }
            _ => [self.partition_keys(), self.order_keys()],
        };
        self.known_keys.push(keys.clone());
        keys
    }

    fn partition_keys(&mut self) -> Vec<Key> {
        let mut keys = Vec::new();
        for _ in 0..self.draft.dice.pick(&[0, 1, 1, 1, 2]) {
            if self.draft.dice.percent(50) {
                keys.extend(self.key());
            } else {
                keys.push(self.draft.partition_key());
                self.adopt_columns();
            }
        }
        keys
    }

    fn order_keys(&mut self) -> Vec<Key> {
        let count = self.draft.dice.pick(&[1, 1, 1, 0, 2]);
        (0..count).filter_map(|_| self.key()).collect()
    }

    /// SQL drops a key that is a literal.
    fn key(&mut self) -> Option<Key> {
        let column = self.ordered_operand();
        let is_dropped = self.is_for_sql && self.expressions.nodes[column].term.is_literal();
        let nulls_first = self.draft.dice.pick(&[None, None, Some(true), Some(false)]);
        let descending = self.draft.dice.percent(40);
        (!is_dropped).then_some(Key { column, descending, nulls_first })
    }

    fn frame(&mut self, order_by: &[Key]) -> Option<Frame> {
        let mut frame = self.draft.frame(order_by);
        self.adopt_columns();
        for edge in [&mut frame.start, &mut frame.end] {
            let (Edge::Preceding(offset) | Edge::Following(offset)) = edge else { continue };
            let is_computed = self.draft.dice.percent(50);
            *offset = match offset.clone() {
                _ if is_computed && frame.unit != Unit::Range => {
                    Operand::Column(self.small_count(0)?)
                }
                Operand::Column(node) if is_computed => {
                    Operand::Column(self.apply(Op::Add, &[node, node])?)
                }
                Operand::Literal(value, data_type) if self.is_for_sql => {
                    match self.literal(value.clone(), data_type.clone()) {
                        node if self.expressions.nodes[node].term.is_literal() => {
                            Operand::Literal(value, data_type)
                        }
                        column => Operand::Column(column),
                    }
                }
                drawn => drawn,
            };
        }
        Some(frame)
    }
}
