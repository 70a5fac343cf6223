//! Calls to the functions of `naive/statistics.rs`.

use arrow_schema::{DataType, IntervalUnit, TimeUnit};
use num_traits::Signed;
use windrow::Function::{self, *};

use super::Draft;
use super::frames::is_range_key;
use crate::model::{Callee, Column, Key, Operand, Query, Value, types};

/// `Sum`, `Avg` and the deviations stand here for their calls on booleans and times.
#[rustfmt::skip]
pub(super) const STATISTICS: &[Function] = &[
    RegrCount, RegrAvgx, RegrAvgy, RegrSxx, RegrSyy, RegrSxy, RegrIntercept, RegrR2,
    SkewnessSamp, SkewnessPop, Skewness, KurtosisSamp, KurtosisPop, Kurtosis, Product, WeightedAvg,
    Sum, Avg, Avg, StddevSamp, StddevPop, EwmAvg, EwmAvg, EwmVar, EwmStddev, EwmCovar, EwmCorr,
    RowsSinceMax, RowsSinceMin, LinearAvg, MaxDrawdown, EwmSum, Geomean, Sem, Fsum, Favg,
    TimeWeightedAvg, TimeWeightedAvg, TimeWeightedAvg,
];

impl Draft<'_, '_> {
    /// A call to one of [`STATISTICS`], for a window that has these order keys.
    pub fn statistic_call(&mut self, function: Function, order_by: &[Key]) -> Query {
        let key_type = order_by.first().map(|key| &self.table.columns[key.column].data_type);
        let lacks_time = function == TimeWeightedAvg && !key_type.is_some_and(is_range_key);
        let function = if lacks_time { LinearAvg } else { function };
        let mut query = Query::new(Callee::BuiltIn(function));
        query.args = match function {
            Sum | Avg | StddevSamp | StddevPop => {
                let data_type = self.type_of_times(function);
                let is_interval = matches!(data_type, DataType::Interval(_));
                query.distinct =
                    matches!(function, Sum | Avg) && !is_interval && self.dice.percent(15);
                vec![self.arg(data_type, |_| false, 3)]
            }
            SkewnessSamp | SkewnessPop | Skewness | KurtosisSamp | KurtosisPop | Kurtosis
            | Product | EwmAvg | EwmVar | EwmStddev => vec![self.number()],
            LinearAvg | EwmSum | Sem | Fsum | Favg | TimeWeightedAvg => vec![self.number()],
            MaxDrawdown | Geomean => vec![self.mostly_without_sign()],
            RowsSinceMax | RowsSinceMin => vec![self.ordered()],
            _ => vec![self.number(), self.number()],
        };
        if function == EwmSum {
            query.alpha = Some(self.alpha());
            query.ignore_nulls = self.dice.percent(40);
        }
        if matches!(function, EwmAvg | EwmVar | EwmStddev | EwmCovar | EwmCorr) {
            query.half_life = self.half_life(order_by).filter(|_| self.dice.percent(60));
            let alpha = self.alpha();
            query.alpha = query.half_life.is_none().then_some(alpha);
            query.adjust = self.dice.percent(50);
            query.ignore_nulls = self.dice.percent(40);
            query.bias = !matches!(function, EwmAvg | EwmCorr) && self.dice.percent(40);
        }
        query
    }

    fn alpha(&mut self) -> f64 {
        self.dice.pick(&[0.5, 0.1, 0.1, 0.3, 0.9, 1.0, 0.002, 1e-9])
    }

    /// Numbers for a function that is NaN over a negative one.
    fn mostly_without_sign(&mut self) -> Operand {
        let numbers = self.number();
        let Operand::Column(index) = numbers else { return numbers };
        if self.dice.percent(20) {
            return numbers;
        }
        let column = &self.table.columns[index];
        let without_sign = |value: &Value| match value {
            Value::Float(value) => Value::Float(value.abs()),
            Value::Int(value) if value.is_negative() => Value::Int(-value - 1),
            other => other.clone(),
        };
        let values = column.values.iter().map(without_sign).collect();
        self.table.columns.push(Column::plain(column.data_type.clone(), values));
        Operand::Column(self.table.columns.len() - 1)
    }

    fn type_of_times(&mut self, function: Function) -> DataType {
        use DataType::*;
        let unit = self.dice.time_unit();
        let units = [IntervalUnit::YearMonth, IntervalUnit::DayTime, IntervalUnit::MonthDayNano];
        let interval = Interval(self.dice.pick(&units));
        match function {
            Sum => self.dice.pick(&[Boolean, interval]),
            Avg => self.dice.pick(&[
                interval.clone(),
                interval,
                Timestamp(unit, None),
                Timestamp(unit, Some("Europe/Berlin".into())),
                Date32,
                Date64,
                Time32(TimeUnit::Second),
                Time64(TimeUnit::Nanosecond),
            ]),
            _ => Duration(unit),
        }
    }

    /// A half-life along the window's key, if it has one that can be measured.
    fn half_life(&mut self, order_by: &[Key]) -> Option<Operand> {
        let key = order_by.first()?;
        let key_type = self.table.columns[key.column].data_type.clone();
        if key_type.is_numeric() {
            let length = self.dice.pick(&[1.0, 0.3, 2.5, 40.0, 1e9]);
            return Some(Operand::Literal(Value::Float(length), DataType::Float64));
        }
        types::tick_nanos(&key_type)?;
        let nanos = self.dice.pick(&[3, 1_500_000_000, 3_600_000_000_000, 500_000_000_000_000_i64]);
        Some(Operand::Literal(Value::int(nanos), DataType::Duration(TimeUnit::Nanosecond)))
    }
}
