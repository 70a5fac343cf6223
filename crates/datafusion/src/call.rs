//! Translates the part of a window before OVER.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::functions_aggregate as aggregates;
use datafusion::functions_window as windows;
use datafusion::logical_expr::WindowFunctionDefinition;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::window::WindowExpr;
use windrow::{Arg, Call, Column, Function};

use crate::program::{Columns, Refusal, refuse};
use crate::stock::Invocation;
use crate::written::Modifiers;

/// What DataFusion does when a call's decimal result doesn't fit.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DecimalRisk {
    SumWraps,
    AvgFails,
}

pub(crate) fn translate_call(
    window: &dyn WindowExpr,
    modifiers: &Modifiers,
    reversed: bool,
    columns: &mut Columns,
) -> Result<(Call, Option<DecimalRisk>), Refusal> {
    let Invocation { function: definition, args } = Invocation::of(window)?;
    let function = recognize(&definition)
        .ok_or_else(|| format!("windrow doesn't implement this `{}`", definition.name()))?;
    let result = window.field().map_err(refuse)?.data_type().clone();
    if let WindowFunctionDefinition::AggregateUDF(_) = definition {
        let first = args.first().map(|arg| arg.data_type(&columns.schema));
        let first = first.transpose().map_err(refuse)?.unwrap_or(DataType::Null);
        let call = match function {
            // A reversed array_agg lists its frame backwards, which is DataFusion's answer to give.
            Function::ArrayAgg if reversed => return Err("array_agg was reversed".into()),
            Function::Min | Function::Max if first.is_nested() => {
                return Err("DataFusion has its own order for min and max of nested types".into());
            }
            _ => aggregate(function, &args, modifiers, columns)?,
        };
        let risk = decimal_risk(function, &first, &result);
        let is_fixed = result.is_decimal() && matches!(function, Function::Sum | Function::Avg);
        return Ok((if is_fixed { call.returning(result) } else { call }, risk));
    }
    if modifiers.filter.is_some() {
        return Err(format!("DataFusion defines no FILTER for {function}").into());
    }
    let call = match function {
        Function::Lag | Function::Lead | Function::NthValue => {
            // For a value of the null type, this has the default's type.
            let value = window.expressions().into_iter().next().ok_or("the call has no value")?;
            let value = argument(&value, None, columns)?;
            positional(function, value, &args, reversed, &result)?
        }
        _ => with_arguments(Call::new(function), &args, None, columns)?,
    };
    let reads_values = !args.is_empty() && function != Function::Ntile;
    Ok((if modifiers.ignore_nulls && reads_values { call.ignore_nulls() } else { call }, None))
}

/// Compares implementations, not names: a user can register another `sum`.
fn recognize(definition: &WindowFunctionDefinition) -> Option<Function> {
    use Function::*;
    use aggregates::{bit_and_or_xor as bits, bool_and_or as bools};
    let known: [(WindowFunctionDefinition, Function); _] = [
        (windows::row_number::row_number_udwf().into(), RowNumber),
        (windows::rank::rank_udwf().into(), Rank),
        (windows::rank::dense_rank_udwf().into(), DenseRank),
        (windows::rank::percent_rank_udwf().into(), PercentRank),
        (windows::cume_dist::cume_dist_udwf().into(), CumeDist),
        (windows::ntile::ntile_udwf().into(), Ntile),
        (windows::lead_lag::lag_udwf().into(), Lag),
        (windows::lead_lag::lead_udwf().into(), Lead),
        (windows::nth_value::first_value_udwf().into(), FirstValue),
        (windows::nth_value::last_value_udwf().into(), LastValue),
        (windows::nth_value::nth_value_udwf().into(), NthValue),
        (aggregates::count::count_udaf().into(), Count),
        (aggregates::sum::sum_udaf().into(), Sum),
        (aggregates::average::avg_udaf().into(), Avg),
        (aggregates::min_max::min_udaf().into(), Min),
        (aggregates::min_max::max_udaf().into(), Max),
        (aggregates::variance::var_samp_udaf().into(), VarSamp),
        (aggregates::variance::var_pop_udaf().into(), VarPop),
        (aggregates::stddev::stddev_udaf().into(), StddevSamp),
        (aggregates::stddev::stddev_pop_udaf().into(), StddevPop),
        (aggregates::covariance::covar_samp_udaf().into(), CovarSamp),
        (aggregates::covariance::covar_pop_udaf().into(), CovarPop),
        (aggregates::correlation::corr_udaf().into(), Corr),
        (bools::bool_and_udaf().into(), BoolAnd),
        (bools::bool_or_udaf().into(), BoolOr),
        (bits::bit_and_udaf().into(), BitAnd),
        (bits::bit_or_udaf().into(), BitOr),
        (bits::bit_xor_udaf().into(), BitXor),
        (aggregates::median::median_udaf().into(), Median),
        (aggregates::percentile_cont::percentile_cont_udaf().into(), QuantileCont),
        (aggregates::array_agg::array_agg_udaf().into(), ArrayAgg),
        (aggregates::first_last::first_value_udaf().into(), FirstValue),
        (aggregates::first_last::last_value_udaf().into(), LastValue),
    ];
    known.into_iter().find(|(known, _)| known == definition).map(|(_, function)| function)
}

fn aggregate(
    function: Function,
    args: &[Arc<dyn PhysicalExpr>],
    modifiers: &Modifiers,
    columns: &mut Columns,
) -> Result<Call, Refusal> {
    let mut call = Call::new(function);
    let filter = modifiers.filter.as_ref().map(|filter| columns.place(filter, None));
    if let Some(filter) = filter {
        call = call.filter(Column::at(filter));
    }
    if modifiers.ignore_nulls {
        call = call.ignore_nulls();
    }
    if modifiers.distinct {
        call = call.distinct();
    }
    // `count(*)` arrives as `count(1)`.
    let counts_rows = function == Function::Count
        && !modifiers.distinct
        && args.iter().all(|arg| literal(arg).is_some_and(|value| !value.is_null()));
    with_arguments(call, if counts_rows { &[] } else { args }, filter, columns)
}

/// `lag`, `lead` or `nth_value`. These keep their names when reversed, and count the other way.
fn positional(
    function: Function,
    value: Arg,
    args: &[Arc<dyn PhysicalExpr>],
    reversed: bool,
    result: &DataType,
) -> Result<Call, Refusal> {
    let constant = |index: usize, data_type: &DataType| {
        let Some(arg) = args.get(index) else { return Ok(None) };
        let value = literal(arg).ok_or("an offset or a default is not a literal")?;
        let value = if value.is_null() { data_type.try_into() } else { value.cast_to(data_type) };
        value.map(Some).map_err(refuse)
    };
    let count = match constant(1, &DataType::Int64)? {
        Some(ScalarValue::Int64(count)) => count.unwrap_or(0),
        _ => 1,
    };
    let (backwards, distance) = ((count < 0) != reversed, count.saturating_abs());
    if function == Function::NthValue {
        // windrow refuses an n of 0, and gives null for a null n, as DataFusion does for 0.
        let n = scalar(&ScalarValue::Int64((distance > 0).then_some(distance)))?;
        let call = Call::new(function).arg(value).arg(n);
        return Ok(if backwards { call.from_last() } else { call });
    }
    let looks_back = (function == Function::Lag) != backwards;
    let call = Call::new(if looks_back { Function::Lag } else { Function::Lead });
    let call = call.arg(value).arg(distance);
    Ok(match constant(2, result)?.filter(|default| !default.is_null()) {
        Some(default) => call.arg(scalar(&default)?),
        None => call,
    })
}

fn decimal_risk(function: Function, arg: &DataType, result: &DataType) -> Option<DecimalRisk> {
    use DataType::*;
    let whole_digits = |data_type: &DataType| match *data_type {
        Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) | Decimal256(p, s) => {
            Some(i32::from(p) - i32::from(s))
        }
        _ => None,
    };
    let has_less_room = whole_digits(result)? < whole_digits(arg)?;
    match function {
        Function::Sum => Some(DecimalRisk::SumWraps),
        Function::Avg if has_less_room => Some(DecimalRisk::AvgFails),
        _ => None,
    }
}

fn with_arguments(
    call: Call,
    args: &[Arc<dyn PhysicalExpr>],
    filter: Option<usize>,
    columns: &mut Columns,
) -> Result<Call, Refusal> {
    args.iter().try_fold(call, |call, arg| Ok(call.arg(argument(arg, filter, columns)?)))
}

fn argument(
    expr: &Arc<dyn PhysicalExpr>,
    filter: Option<usize>,
    columns: &mut Columns,
) -> Result<Arg, Refusal> {
    match literal(expr) {
        Some(value) => scalar(value),
        None => Ok(Column::at(columns.place(expr, filter)).into()),
    }
}

pub(crate) fn literal(expr: &Arc<dyn PhysicalExpr>) -> Option<&ScalarValue> {
    expr.downcast_ref().map(Literal::value)
}

pub(crate) fn scalar(value: &ScalarValue) -> Result<Arg, Refusal> {
    value.to_array().map(Arg::Literal).map_err(refuse)
}
