//! The calls of each family of functions, over a long table.

use arrow_schema::DataType;
use windrow::Function::{self, *};
use windrow::RankTies;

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
    Regressions,
    HigherMoments,
    Products,
    Exponentials,
    Sequences,
    TimeWeighted,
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
    pub const ALL: [Self; 19] = [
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
        Self::Regressions,
        Self::HigherMoments,
        Self::Products,
        Self::Exponentials,
        Self::Sequences,
        Self::TimeWeighted,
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
                call(ConditionalTrueEvent, &[Flag]),
                call(SessionNumber, &[]).int(2),
                call(Rank, &[]).ties(RankTies::Average),
                call(Rank, &[]).ties(RankTies::Max),
            ],
            Self::Shifts => vec![
                call(Lag, &[GappyFloat]),
                call(Lead, &[Text]).int(1500),
                call(Lag, &[Int]).int(66_000).int(-1),
                call(Lead, &[Int, ShortOffset]),
                call(Lag, &[Sparse]).int(2).ignore_nulls(),
                call(Lead, &[GappyFloat]).ignore_nulls(),
                call(Diff, &[Sparse]).ignore_nulls(),
                call(PctChange, &[GappyFloat]).int(3),
                call(Fill, &[GappyFloat]),
                call(Fill, &[GappyFloat]).order_by(Label),
            ],
            Self::Values => vec![
                call(LastValue, &[GappyFloat]).ignore_nulls(),
                call(FirstValue, &[Text]),
                call(NthValue, &[Int]).int(3).filter(Flag),
                call(FirstValue, &[Sparse]).ignore_nulls(),
                call(AnyValue, &[GappyFloat]),
                call(Mode, &[Label]).distinct(),
            ],
            Self::Counts => vec![
                call(Count, &[GappyFloat]),
                call(Count, &[]),
                call(Count, &[Sparse]).filter(Flag),
                call(CountIf, &[Flag]),
                call(RegrCount, &[GappyFloat, Label]),
            ],
            Self::Sums => vec![
                call(Sum, &[GappyFloat]),
                call(Sum, &[Int]),
                call(Avg, &[Float]),
                call(Sum, &[Decimal]).filter(Flag),
                call(Avg, &[LateLarge]),
                call(Sum, &[LateNaN]),
                call(Fsum, &[LateNaN]),
                call(Favg, &[GappyFloat]),
                call(RatioToReport, &[Price]),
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
                call(RowsSinceMax, &[Label]),
                call(RowsSinceMin, &[Text]).filter(Flag),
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
                call(Sem, &[GappyFloat]),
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
                call(ApproxCountDistinct, &[Int]),
                call(Median, &[Label]).distinct(),
                call(Entropy, &[Label]),
            ],
            Self::Quantiles => vec![
                call(Median, &[Int]),
                call(QuantileCont, &[GappyFloat]).float(0.9),
                call(QuantileDisc, &[Text]).float(0.25),
                call(Mad, &[GappyFloat]),
                call(Rank, &[]).order_by(Label),
                call(Lag, &[Int]).order_by(GappyFloat).filter(Flag),
                call(Max, &[GappyFloat]).int(3),
                call(Min, &[Text]).int(2),
            ],
            Self::Modes => vec![
                call(Mode, &[Label]),
                call(Mode, &[Text]),
                call(Mode, &[Label]).order_by(GappyFloat),
            ],
            Self::Lists => vec![
                call(ArrayAgg, &[Int]),
                call(CollectList, &[Text]),
                call(CollectSet, &[Label]),
                call(StringAgg, &[Text]).order_by(Label),
                call(Histogram, &[Label]),
            ],
            Self::UserDefined => vec![LongCall::new(Callee::Fingerprint, &[Int])],
            Self::Regressions => vec![
                call(RegrIntercept, &[GappyFloat, Int]),
                call(RegrAvgx, &[GappyFloat, Int]),
                call(RegrAvgy, &[GappyFloat, Label]),
                call(RegrSxx, &[Float, Rising]),
                call(RegrSyy, &[LateNaN, Int]),
                call(RegrSxy, &[Rising, Time]),
                call(RegrR2, &[Rising, Time]).filter(Flag),
            ],
            Self::HigherMoments => vec![
                call(SkewnessSamp, &[GappyFloat]),
                call(SkewnessPop, &[Int]),
                call(Skewness, &[Price]).filter(Flag),
                call(KurtosisSamp, &[Float]),
                call(KurtosisPop, &[Rising]),
                call(Kurtosis, &[LateNaN]),
            ],
            Self::Products => vec![
                call(Geomean, &[Price]),
                call(Product, &[GappyFloat]),
                call(WeightedAvg, &[GappyFloat, Label]),
                call(WeightedAvg, &[Int, Price]).filter(Flag),
            ],
            Self::Exponentials => vec![
                call(EwmAvg, &[Price]).alpha(0.1),
                call(EwmVar, &[GappyFloat]).alpha(0.002),
                call(EwmStddev, &[Int]).half_life(4000),
                call(EwmCovar, &[Rising, Time]).alpha(0.01).filter(Flag),
                call(EwmCorr, &[Rising, Time]).alpha(0.01),
                call(EwmSum, &[Price]).alpha(0.002),
            ],
            Self::Sequences => vec![
                call(LinearAvg, &[Price]),
                call(LinearAvg, &[LateNaN]).filter(Flag),
                call(MaxDrawdown, &[Price]),
            ],
            Self::TimeWeighted => vec![
                call(TimeWeightedAvg, &[GappyFloat]),
                call(TimeWeightedAvg, &[Sparse]),
                call(TimeWeightedAvg, &[Int]).filter(Flag),
            ],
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

    fn alpha(mut self, alpha: f64) -> Self {
        self.query.alpha = Some(alpha);
        self
    }

    fn half_life(mut self, distance: i64) -> Self {
        self.query.half_life = Some(Operand::Literal(Value::int(distance), DataType::Int64));
        self
    }

    fn ties(mut self, ties: RankTies) -> Self {
        self.query.ties = ties;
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

    #[test]
    fn every_function_is_in_a_family() {
        let calls: Vec<LongCall> = Family::ALL.into_iter().flat_map(Family::calls).collect();
        for function in Function::all() {
            assert!(calls.iter().any(|call| call.query.is_any_of(&[function])), "{function:?}");
        }
    }
}
