//! The calls of each family of functions, over a long table.

use arrow_schema::DataType;
use windrow::Function::{self, *};

use super::table::LongTable;
use super::table::Role::{self, *};
use crate::model::{Callee, Key, Operand, Query, Value};

/// Functions that share their kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Ranks,
    Shifts,
    Values,
    Counts,
    Sums,
    Extremes,
    Moments,
    Bits,
    Distinct,
    Quantiles,
    Modes,
    Lists,
    UserDefined,
}

/// A call whose columns are yet to be made.
pub(super) struct LongCall {
    query: Query,
    columns: &'static [Role],
    filter: Option<Role>,
    order_by: Option<Role>,
}

impl Family {
    /// Every family. On a million rows, the first two are also streamed and shuffled.
    pub const ALL: [Self; 13] = [
        Self::Sums,
        Self::Shifts,
        Self::Ranks,
        Self::Values,
        Self::Counts,
        Self::Extremes,
        Self::Moments,
        Self::Bits,
        Self::Distinct,
        Self::Quantiles,
        Self::Modes,
        Self::Lists,
        Self::UserDefined,
    ];

    /// The first call is the one that runs on a million rows.
    pub(super) fn calls(self) -> Vec<LongCall> {
        match self {
            Self::Ranks => vec![
                call(Rank, &[]),
                call(RowNumber, &[]),
                call(DenseRank, &[]),
                call(PercentRank, &[]),
                call(CumeDist, &[]),
                call(Ntile, &[]).int(1000),
                call(Streak, &[Flag]),
                call(ConditionalChangeEvent, &[Label]),
            ],
            Self::Shifts => vec![
                call(Lag, &[GappyFloat]),
                call(Lead, &[Text]).int(1500),
                call(Lag, &[Int]).int(66_000).int(-1),
                call(Lead, &[Int, ShortOffset]),
                call(Lag, &[Sparse]).int(2).ignore_nulls(),
                call(Lead, &[GappyFloat]).ignore_nulls(),
                call(Diff, &[Sparse]).ignore_nulls(),
                call(Fill, &[GappyFloat]),
            ],
            Self::Values => vec![
                call(LastValue, &[GappyFloat]).ignore_nulls(),
                call(FirstValue, &[Text]),
                call(NthValue, &[Int]).int(3).filter(Flag),
                call(FirstValue, &[Sparse]).ignore_nulls(),
            ],
            Self::Counts => vec![
                call(Count, &[GappyFloat]),
                call(Count, &[]),
                call(Count, &[Sparse]).filter(Flag),
            ],
            Self::Sums => vec![
                call(Sum, &[GappyFloat]),
                call(Sum, &[Int]),
                call(Avg, &[Float]),
                call(Sum, &[Decimal]).filter(Flag),
                call(Avg, &[LateLarge]),
                call(Sum, &[LateNaN]),
            ],
            Self::Extremes => vec![
                call(Max, &[Int]),
                call(Min, &[GappyFloat]),
                call(Max, &[LateNaN]),
                call(Max, &[Rising]),
                call(Drawdown, &[LateNaN]),
                call(Max, &[LateLarge]),
                call(Min, &[Text]),
                call(MinBy, &[Int, Label]),
                call(MaxBy, &[Text, Float]),
            ],
            Self::Moments => vec![
                call(StddevSamp, &[GappyFloat]),
                call(VarSamp, &[Float]),
                call(VarPop, &[Int]),
                call(StddevPop, &[GappyFloat]),
                call(Variance, &[Rising]),
                call(Stddev, &[LateNaN]),
                call(CovarSamp, &[Float, Float]),
                call(CovarPop, &[Rising, Time]),
                call(Corr, &[Rising, Time]).filter(Flag),
                call(RegrSlope, &[Rising, Time]),
            ],
            Self::Bits => vec![
                call(BitXor, &[Int]),
                call(BitOr, &[Sparse]),
                call(BitAnd, &[Rising]),
                call(BoolAnd, &[Flag]),
                call(BoolOr, &[Flag]),
            ],
            Self::Distinct => vec![
                call(Count, &[Label]).distinct(),
                call(Count, &[Text]).distinct(),
                call(Sum, &[Int]).distinct(),
            ],
            Self::Quantiles => vec![
                call(Median, &[Int]),
                call(QuantileCont, &[GappyFloat]).float(0.9),
                call(QuantileDisc, &[Text]).float(0.25),
                call(Mad, &[GappyFloat]),
                call(Rank, &[]).order_by(Label),
                call(Lag, &[Int]).order_by(GappyFloat).filter(Flag),
            ],
            Self::Modes => vec![call(Mode, &[Label]), call(Mode, &[Text])],
            Self::Lists => vec![
                call(ArrayAgg, &[Int]),
                call(CollectList, &[Text]),
                call(CollectSet, &[Label]),
                call(StringAgg, &[Text]).order_by(Label),
            ],
            Self::UserDefined => vec![LongCall::new(Callee::Fingerprint, &[Int])],
        }
    }
}

fn call(function: Function, columns: &'static [Role]) -> LongCall {
    LongCall::new(Callee::BuiltIn(function), columns)
}

impl LongCall {
    fn new(callee: Callee, columns: &'static [Role]) -> Self {
        Self { query: Query::new(callee), columns, filter: None, order_by: None }
    }

    /// A query without keys or a frame. Its columns come before its literals.
    pub fn query(&self, table: &mut LongTable) -> Query {
        let columns = self.columns.iter().map(|&role| Operand::Column(table.column(role)));
        Query {
            args: columns.chain(self.query.args.clone()).collect(),
            filter: self.filter.map(|role| table.column(role)),
            call_order_by: Vec::from_iter(self.order_by.map(|role| Key {
                column: table.column(role),
                descending: true,
                nulls_first: None,
            })),
            ..self.query.clone()
        }
    }

    fn int(mut self, value: i64) -> Self {
        self.query.args.push(Operand::Literal(Value::int(value), DataType::Int64));
        self
    }

    fn float(mut self, value: f64) -> Self {
        self.query.args.push(Operand::Literal(Value::Float(value), DataType::Float64));
        self
    }

    fn filter(mut self, role: Role) -> Self {
        self.filter = Some(role);
        self
    }

    fn order_by(mut self, role: Role) -> Self {
        self.order_by = Some(role);
        self
    }

    fn distinct(mut self) -> Self {
        self.query.distinct = true;
        self
    }

    fn ignore_nulls(mut self) -> Self {
        self.query.ignore_nulls = true;
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generate::calls::FUNCTIONS;

    #[test]
    fn every_function_is_in_a_family() {
        let calls: Vec<LongCall> = Family::ALL.into_iter().flat_map(Family::calls).collect();
        for function in FUNCTIONS {
            assert!(calls.iter().any(|call| call.query.is_any_of(&[*function])), "{function:?}");
        }
    }
}
