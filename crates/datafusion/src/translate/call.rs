//! Translates the part of a window before OVER.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::WindowFunctionDefinition;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::window::WindowExpr;
use windrow::{Arg, Call, Column, Function};

use super::columns::Columns;
use super::datafusion_node::Invocation;
use super::functions::recognize;
use super::logical_windows::Modifiers;
use super::refusal::{Refusal, refuse};

/// What DataFusion does when a call's decimal result doesn't fit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DecimalRisk {
    SumWraps,
    AvgFails,
}

/// A call, and what else it takes to give DataFusion's result.
pub(super) struct Translated {
    pub call: Call,
    pub risk: Option<DecimalRisk>,
    /// Whether DataFusion's result is the square of the call's.
    pub is_squared: bool,
}

pub(super) fn translate_call(
    window: &dyn WindowExpr,
    modifiers: &Modifiers,
    reversed: bool,
    columns: &mut Columns,
) -> Result<Translated, Refusal> {
    let Invocation { function: definition, args } = Invocation::of(window)?;
    let function = recognize(&definition)
        .ok_or_else(|| format!("windrow doesn't implement this `{}`", definition.name()))?;
    let result = window.field().map_err(refuse)?.data_type().clone();
    if let WindowFunctionDefinition::AggregateUDF(_) = definition {
        let first = args.first().map(|arg| arg.data_type(&columns.schema));
        let first = first.transpose().map_err(refuse)?.unwrap_or(DataType::Null);
        require_same_rules(function, &first, reversed)?;
        // DataFusion's regr_r2 is null if either column is constant, as the square of corr is.
        let is_squared = function == Function::RegrR2;
        let function = if is_squared { Function::Corr } else { function };
        let call = aggregate(function, &args, modifiers, columns)?;
        let risk = decimal_risk(function, &first, &result);
        let is_fixed = result.is_decimal() && matches!(function, Function::Sum | Function::Avg);
        let call = if is_fixed { call.returning(result) } else { call };
        return Ok(Translated { call, risk, is_squared });
    }
    if modifiers.filter.is_some() {
        return Err(format!("DataFusion defines no FILTER for {function}").into());
    }
    let call = match function {
        Function::Lag | Function::Lead | Function::NthValue => {
            // `expressions()` replaces a value of the null type with a null of the default's type.
            let value = window.expressions().into_iter().next().ok_or("the call has no value")?;
            let value = argument(&value, None, columns)?;
            positional(function, value, &args, modifiers, reversed, &result)?
        }
        _ => with_arguments(Call::new(function), &args, None, columns)?,
    };
    let reads_values = !args.is_empty() && function != Function::Ntile;
    let call = if modifiers.ignore_nulls && reads_values { call.ignore_nulls() } else { call };
    Ok(Translated { call, risk: None, is_squared: false })
}

/// Refuses an aggregate that the two engines define differently.
fn require_same_rules(function: Function, arg: &DataType, reversed: bool) -> Result<(), Refusal> {
    use Function::*;
    match function {
        // These show the order in which DataFusion reads a reversed frame.
        ArrayAgg | StringAgg | AnyValue if reversed => {
            Err(format!("{function} was reversed").into())
        }
        Min | Max if arg.is_nested() => {
            Err("DataFusion has its own order for min and max of nested types".into())
        }
        _ => Ok(()),
    }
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
    if let (Function::StringAgg, [value, separator]) = (function, args) {
        let separator = literal(separator).ok_or("the separator is not a literal")?;
        // DataFusion takes a null separator for an empty one.
        let separator = ScalarValue::from(separator.try_as_str().flatten().unwrap_or_default());
        return Ok(call.arg(argument(value, filter, columns)?).arg(scalar(&separator)?));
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
    modifiers: &Modifiers,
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
    let backwards = (count < 0) != reversed;
    let distance = count.saturating_abs();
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
        Some(_) if distance == 0 && modifiers.ignore_nulls => {
            return Err("DataFusion gives the default for a null at offset 0".into());
        }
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
    mut call: Call,
    args: &[Arc<dyn PhysicalExpr>],
    filter: Option<usize>,
    columns: &mut Columns,
) -> Result<Call, Refusal> {
    for arg in args {
        call = call.arg(argument(arg, filter, columns)?);
    }
    Ok(call)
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
