//! A stock node's windows as a windrow plan, with the conversions on both sides of it.

use std::borrow::Cow;
use std::sync::Arc;

use datafusion::arrow::compute::{CastOptions, can_cast_types, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::arrow::record_batch::{RecordBatch, RecordBatchOptions};
use datafusion::common::cast::as_boolean_array;
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use windrow::{FloatOrder, Options, Overflow, Plan, RankType, Rounding};

use crate::call::{DecimalRisk, translate_call};
use crate::over::translate_over;
use crate::stock::Stock;
use crate::written::Hidden;

/// Why a node stays on the stock operator.
pub(crate) type Refusal = Cow<'static, str>;

pub(crate) fn refuse(error: impl ToString) -> Refusal {
    error.to_string().into()
}

#[derive(Debug)]
pub(crate) struct Program {
    pub plan: Plan,
    pub output: SchemaRef,
    /// The node's input columns, then the computed ones.
    input: SchemaRef,
    computed: Vec<Computed>,
}

/// An expression that windrow needs as a column.
#[derive(Debug)]
struct Computed {
    expr: Arc<dyn PhysicalExpr>,
    /// The FILTER column that picks the rows to compute it for. It might fail on the others.
    only_where: Option<usize>,
}

/// Gives each expression a place among the columns that windrow sees.
pub(crate) struct Columns {
    pub schema: SchemaRef,
    computed: Vec<Computed>,
}

impl Columns {
    pub fn place(&mut self, expr: &Arc<dyn PhysicalExpr>, only_where: Option<usize>) -> usize {
        if let Some(column) = expr.downcast_ref::<Column>() {
            return column.index();
        }
        // Two calls of `random()` are equal as expressions, but are two columns.
        let is_same = |known: &Computed| known.expr.eq(expr) && known.only_where == only_where;
        let known = self.computed.iter().position(is_same).filter(|_| !is_volatile(expr));
        let place = known.unwrap_or_else(|| {
            self.computed.push(Computed { expr: Arc::clone(expr), only_where });
            self.computed.len() - 1
        });
        self.schema.fields().len() + place
    }

    /// All nullable, since DataFusion's batches don't always keep to their declared nullability.
    fn schema_with_computed(&self) -> Result<SchemaRef> {
        let given = self.schema.fields().iter().map(|f| Ok(f.as_ref().clone().with_nullable(true)));
        let computed = self.computed.iter().map(|Computed { expr, .. }| {
            Ok(Field::new(expr.to_string(), expr.data_type(&self.schema)?, true))
        });
        Ok(Arc::new(Schema::new(given.chain(computed).collect::<Result<Vec<_>>>()?)))
    }
}

impl Program {
    pub fn new(stock: &Stock, hidden: &Hidden) -> Result<Self, Refusal> {
        let mut columns = Columns { schema: stock.input.schema(), computed: Vec::new() };
        let (mut windows, mut risks) = (Vec::new(), Vec::new());
        for (window, modifiers) in stock.windows.iter().zip(&hidden.modifiers) {
            let window = window.as_ref();
            let (call, risk) = translate_call(window, modifiers, hidden.reversed, &mut columns)?;
            windows.push(call.over(translate_over(window, &mut columns)?).alias(window.name()));
            risks.extend(risk);
        }
        let input = columns.schema_with_computed().map_err(refuse)?;
        let plan = Plan::new(Arc::clone(&input), &windows, &options(&risks)?).map_err(refuse)?;
        let output = stock.node.schema();
        let wanted = &output.fields()[columns.schema.fields().len()..];
        for (ours, theirs) in plan.fields().iter().zip(wanted) {
            require_castable(ours.data_type(), theirs.data_type())?;
        }
        Ok(Self { plan, output, input, computed: columns.computed })
    }

    /// One of the node's input batches, as windrow takes it.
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

    /// One of windrow's batches, as the node gives it.
    pub fn to_output(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let (inputs, results) = batch.columns().split_at(self.input.fields().len());
        let mut columns = inputs[..inputs.len() - self.computed.len()].to_vec();
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        for result in results {
            let wanted = self.output.field(columns.len()).data_type();
            columns.push(match result.data_type() == wanted {
                true => Arc::clone(result),
                false => cast_with_options(result, wanted, &strictly)?,
            });
        }
        let options = shape_of(batch);
        Ok(RecordBatch::try_new_with_options(Arc::clone(&self.output), columns, &options)?)
    }
}

fn shape_of(batch: &RecordBatch) -> RecordBatchOptions {
    RecordBatchOptions::new().with_row_count(Some(batch.num_rows()))
}

/// DataFusion's rules.
fn options(risks: &[DecimalRisk]) -> Result<Options, Refusal> {
    let mut options = Options::default();
    options.float_order = FloatOrder::Total;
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
    // Waiting for a thread pool would block the async runtime.
    options.parallel = false;
    Ok(options)
}

/// Allows the casts that change a result's encoding or a float's width, and no others.
fn require_castable(ours: &DataType, theirs: &DataType) -> Result<(), Refusal> {
    use DataType::*;
    let keeps_values = matches!(theirs, Dictionary(..) | RunEndEncoded(..) | List(_))
        || (ours.is_floating() && theirs.is_floating());
    if ours == theirs || (keeps_values && can_cast_types(ours, theirs)) {
        return Ok(());
    }
    Err(format!("DataFusion's result is {theirs}, and windrow's is {ours}").into())
}
