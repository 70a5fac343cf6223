//! A DataFusion node's windows as a windrow plan, with the conversions on both sides of it.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::kernels::numeric::mul;
use datafusion::arrow::compute::{CastOptions, can_cast_types, cast_with_options};
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::arrow::record_batch::{RecordBatch, RecordBatchOptions};
use datafusion::common::cast::as_boolean_array;
use datafusion::error::Result;
use windrow::{FloatOrder, InputOrder, Options, Overflow, Plan, RankType, Rounding};

use super::call::{DecimalRisk, Translated, translate_call};
use super::columns::{Columns, Computed};
use super::datafusion_node::DataFusionNode;
use super::logical_windows::LogicalOnly;
use super::over::{interleaved_order, translate_over};
use super::refusal::{Refusal, refuse};

#[derive(Debug)]
pub(crate) struct CompiledWindows {
    /// It stays on the calling thread.
    pub plan: Plan,
    pub risks: Vec<DecimalRisk>,
    pub output: SchemaRef,
    /// Present if the input's partitions are interleaved.
    pub interleaved: Option<InputOrder>,
    /// The node's input columns, then the computed ones.
    input: SchemaRef,
    computed: Vec<Computed>,
    /// For each window, whether DataFusion's result is the square of windrow's.
    squared: Vec<bool>,
}

impl CompiledWindows {
    pub fn new(original: &DataFusionNode, logical_only: &LogicalOnly) -> Result<Self, Refusal> {
        let mut columns = Columns { schema: original.input.schema(), computed: Vec::new() };
        let mut windows = Vec::new();
        let mut risks = Vec::new();
        let mut squared = Vec::new();
        for (window, modifiers) in original.windows.iter().zip(&logical_only.modifiers) {
            let window = window.as_ref();
            let modifiers = modifiers.as_ref().map_err(Refusal::clone)?;
            let Translated { call, risk, is_squared } =
                translate_call(window, modifiers, logical_only.reversed, &mut columns)?;
            windows.push(call.over(translate_over(window, &mut columns)?).alias(window.name()));
            risks.extend(risk);
            squared.push(is_squared);
        }
        let interleaved = interleaved_order(original, &mut columns);
        let input = columns.schema_with_computed().map_err(refuse)?;
        let plan = Plan::new(Arc::clone(&input), &windows, &options(&risks)?).map_err(refuse)?;
        if let Some(order) = &interleaved {
            plan.stream(order.clone()).map_err(refuse)?;
        }
        let output = original.node.schema();
        let wanted = &output.fields()[columns.schema.fields().len()..];
        for (ours, theirs) in plan.fields().iter().zip(wanted) {
            require_castable(ours.data_type(), theirs.data_type())?;
        }
        Ok(Self { plan, risks, output, interleaved, input, computed: columns.computed, squared })
    }

    /// Appends the computed columns to one of the node's input batches.
    pub fn to_input(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut columns = batch.columns().to_vec();
        for Computed { expr, only_where } in &self.computed {
            let values = match *only_where {
                Some(filter) => expr.evaluate_selection(batch, as_boolean_array(&columns[filter])?),
                None => expr.evaluate(batch),
            };
            columns.push(values?.into_array(batch.num_rows())?);
        }
        let options = shape_of(batch);
        Ok(RecordBatch::try_new_with_options(Arc::clone(&self.input), columns, &options)?)
    }

    /// Drops the computed columns, and casts the results to the types that DataFusion planned.
    pub fn to_output(&self, columns: &[ArrayRef], rows: usize) -> Result<RecordBatch> {
        let (inputs, results) = columns.split_at(self.input.fields().len());
        let mut columns = inputs[..inputs.len() - self.computed.len()].to_vec();
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        for (result, &is_squared) in results.iter().zip(&self.squared) {
            let result = if is_squared { mul(result, result)? } else { Arc::clone(result) };
            let wanted = self.output.field(columns.len()).data_type();
            columns.push(match result.data_type() == wanted {
                true => result,
                false => cast_with_options(&result, wanted, &strictly)?,
            });
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(Arc::clone(&self.output), columns, &options)?)
    }
}

/// A plan that stays on the calling thread or, if `parallel`, the same for the current thread pool.
pub(crate) fn plan_for(plan: &Plan, parallel: bool) -> windrow::Result<Plan> {
    if !parallel {
        return Ok(plan.clone());
    }
    let mut options = plan.options().clone();
    options.parallel = true;
    Plan::new(Arc::clone(plan.input_schema()), plan.windows(), &options)
}

pub(super) fn shape_of(batch: &RecordBatch) -> RecordBatchOptions {
    RecordBatchOptions::new().with_row_count(Some(batch.num_rows()))
}

/// The options under which windrow gives DataFusion's results.
fn options(risks: &[DecimalRisk]) -> Result<Options, Refusal> {
    let mut options = Options::default();
    options.float_order = FloatOrder::Total;
    options.interval_order = windrow::IntervalOrder::Fields;
    options.rank_type = RankType::UInt64;
    options.decimal_rounding = Rounding::Truncate;
    options.integer_overflow = Overflow::Wrap;
    options.decimal_overflow =
        match (risks.contains(&DecimalRisk::SumWraps), risks.contains(&DecimalRisk::AvgFails)) {
            (true, true) => {
                return Err("a decimal sum that wraps is beside a decimal avg that may fail".into());
            }
            (true, false) => Overflow::Wrap,
            (false, _) => Overflow::Error,
        };
    options.parallel = false;
    Ok(options)
}

/// Allows the casts that change a result's encoding, a float's width or a count's sign, and no others.
fn require_castable(ours: &DataType, theirs: &DataType) -> Result<(), Refusal> {
    use DataType::*;
    let keeps_values = matches!(theirs, Dictionary(..) | RunEndEncoded(..) | List(_))
        || (ours.is_floating() && theirs.is_floating())
        || (ours.is_string() && theirs.is_string())
        || (ours == &Int64 && theirs == &UInt64);
    if ours == theirs || (keeps_values && can_cast_types(ours, theirs)) {
        return Ok(());
    }
    Err(format!("DataFusion's result is {theirs}, and windrow's is {ours}").into())
}
