//! Expressions whose operands needn't fit.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Fields, Schema};
use fastrand::Rng;
use windrow::{ErrorKind, Expr, Op, Plan};

use crate::ExpressionMisuse;
use crate::check::misuse::valid_if_ok;
use crate::generate::ROW_NUMBERS;
use crate::model::Table;

/// An ill-typed expression is refused before any data. Any other gives an error or a valid array, and
/// no error in a branch that no row takes.
pub fn expression_misuse(misuse: &ExpressionMisuse) {
    let case = &misuse.case;
    let inputs = &case.expressions.inputs;
    let batch = inputs.batch(&Vec::from_iter(0..inputs.rows), &mut Rng::with_seed(case.seed));
    let plan = |batch: &RecordBatch, expr: &Expr| {
        Plan::from_exprs(batch.schema(), std::slice::from_ref(expr), &case.options)
    };
    let never = Op::IsNull.apply([Table::column_name(ROW_NUMBERS)]);
    for attempt in &misuse.attempts {
        let expr = &attempt.expr;
        let planned = match plan(&batch, expr) {
            Ok(planned) => planned,
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::InvalidWindow, "{expr}: {error}");
                continue;
            }
        };
        assert!(!attempt.is_ill_typed, "{expr} should have been refused");
        let result = planned.evaluate(&batch).map(|mut columns| columns.remove(0));
        if result.is_err() && planned.windows().is_empty() {
            let guarded = Op::Case.apply([never.clone(), expr.clone()]);
            let outcome = plan(&batch, &guarded).and_then(|plan| plan.evaluate(&batch));
            outcome.unwrap_or_else(|error| panic!("no row takes {expr}, yet: {error}"));
        }
        valid_if_ok(result, inputs.rows);

        let ordered = with_ordered_dictionaries(&batch);
        let result = plan(&ordered, expr).and_then(|plan| plan.evaluate(&ordered));
        valid_if_ok(result.map(|mut columns| columns.remove(0)), inputs.rows);
    }
}

fn with_ordered_dictionaries(batch: &RecordBatch) -> RecordBatch {
    let fields = batch.schema_ref().fields().iter();
    let fields = fields.map(|field| Field::clone(field).with_dict_is_ordered(true));
    let schema = Arc::new(Schema::new(fields.collect::<Fields>()));
    RecordBatch::try_new(schema, batch.columns().to_vec()).expect("the same types")
}
