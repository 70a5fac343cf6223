//! The type of a window's result.

use std::sync::Arc;

use arrow_schema::{DataType, Field};
use windrow::{DecimalAvg, DecimalSum, Function, Options, RankType};

use super::{changes, ordered, statistics};
use crate::model::{Callee, Query, Table, types};

pub(super) fn of(query: &Query, table: &Table, options: &Options) -> DataType {
    use Function::*;
    let Callee::BuiltIn(function) = query.callee else { return DataType::Int64 };
    if let Some(wanted) = &query.returning {
        return wanted.clone();
    }
    let known =
        statistics::result_type(query, table).or_else(|| ordered::result_type(query, table));
    if let Some(data_type) = known {
        return data_type;
    }
    let input = query.args.first().map_or(DataType::Null, |arg| arg.data_type(table).clone());
    match function {
        RowNumber | Rank | DenseRank | Ntile => match options.rank_type {
            RankType::Int32 => DataType::Int32,
            RankType::UInt64 => DataType::UInt64,
            _ => DataType::Int64,
        },
        Count | CountIf | RegrCount | ApproxCountDistinct => DataType::Int64,
        RowsSinceMax | RowsSinceMin => DataType::Int64,
        Min | Max if query.lists_extremes() => DataType::new_list(input, true),
        Histogram => {
            let fields =
                vec![Field::new("key", input, false), Field::new("value", DataType::UInt64, true)];
            DataType::Map(Arc::new(Field::new_struct("entries", fields, false)), false)
        }
        Sum | Avg if matches!(input, DataType::Duration(_)) => input,
        Sum | Avg if types::digits(&input).is_some() => of_decimals(function, input, options),
        Sum | Avg if input == DataType::Float32 && options.float32_sum => input,
        Sum if input.is_unsigned_integer() && options.unsigned_sum => DataType::UInt64,
        Sum if !input.is_floating() => DataType::Int64,
        Lag | Lead | FirstValue | LastValue | NthValue | Min | Max | MinBy | MaxBy | Mode
        | AnyValue | QuantileDisc | BitAnd | BitOr | BitXor => input,
        SessionNumber | ConditionalTrueEvent | ConditionalChangeEvent | Streak => DataType::Int64,
        Fill => input,
        Diff => changes::difference_type(input),
        BoolAnd | BoolOr => DataType::Boolean,
        ArrayAgg | CollectList | CollectSet => DataType::new_list(input, true),
        _ => DataType::Float64,
    }
}

fn of_decimals(function: Function, input: DataType, options: &Options) -> DataType {
    let (p, s) = types::digits(&input).expect("a decimal");
    let (most, decimal): (u8, fn(u8, i8) -> DataType) = match input {
        DataType::Decimal256(..) => (76, DataType::Decimal256),
        _ => (38, DataType::Decimal128),
    };
    match (function, options.decimal_sum, options.decimal_avg) {
        (Function::Sum, DecimalSum::MaxPrecision, _) => decimal(most, s),
        (Function::Sum, ..) => decimal(most.min(p + 10), s),
        (.., DecimalAvg::SameType) => input,
        (.., DecimalAvg::FourMoreDigits) => decimal(most.min(p + 4), (most as i8).min(s + 4)),
        (.., DecimalAvg::KeepWholeDigits) => {
            let whole = p as i8 - s;
            let scale = (s + 4).min(most as i8 - whole);
            decimal((whole + scale) as u8, scale)
        }
        _ => DataType::Float64,
    }
}
