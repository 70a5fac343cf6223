//! Leaves a window to Ballista, where a user has turned on its rules that split one partition over executors.
//!
//! Those rules match only DataFusion's own node, and run after windrow's. They also match windows whose
//! results they then get wrong, and those stay on windrow.

use std::sync::Arc;

use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::{WindowFrame, WindowFrameBound, WindowFrameUnits};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{CaseExpr, Column, lit};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use crate::nodes::{has_direction, has_limitable_aggregate};
use crate::translate::{DataFusionNode, Invocation, LogicalOnly, aggregate_of};

/// The rules belong to the adaptive planner.
const SETTINGS: [&str; 2] =
    ["ballista.planner.parallel_window.enabled", "ballista.planner.adaptive.enabled"];

pub(super) fn is_split_by_ballista(
    node: &DataFusionNode,
    logical_only: &LogicalOnly,
    options: &ConfigOptions,
) -> bool {
    let ([window], [Ok(clauses)]) = (&node.windows[..], &logical_only.modifiers[..]) else {
        return false;
    };
    let ([], [key]) = (window.partition_by(), window.order_by()) else { return false };
    let key_type = key.expr.data_type(&node.input.schema());
    let has_range_key = key.expr.is::<Column>()
        && !key.options.descending
        && key_type.is_ok_and(|it| it.is_numeric() || it.is_temporal());

    let WindowFrame { units, start_bound, end_bound, .. } = window.get_window_frame().as_ref();
    let is_aggregate = aggregate_of(window.as_ref()).is_some();
    let picks_value = Invocation::of(window.as_ref())
        .is_ok_and(|it| matches!(it.function.name(), "first_value" | "last_value" | "nth_value"));
    let is_split_rightly = match units {
        // One rule adds row after row to the prefix that it carries, and so knows nothing of peers.
        WindowFrameUnits::Rows => {
            let has_metadata =
                node.input.schema().fields().iter().any(|it| !it.metadata().is_empty());
            let is_running =
                start_bound.is_unbounded() && *end_bound == WindowFrameBound::CurrentRow;
            // The projection of `for_ballista` would lose that.
            is_aggregate && is_running && !has_metadata
        }
        // The other overlaps the rows that a frame reaches.
        WindowFrameUnits::Range => {
            (is_aggregate || picks_value)
                && !start_bound.is_unbounded()
                && !end_bound.is_unbounded()
        }
        WindowFrameUnits::Groups => false,
    };
    // Ballista sends its node without these clauses, and without a reversal.
    let is_sent_whole = clauses.filter.is_none()
        && !clauses.ignore_nulls
        && !(has_direction(window.as_ref()) && may_be_sorted(&node.input));
    has_range_key
        && is_split_rightly
        && is_sent_whole
        && !has_limitable_aggregate(&node.input)
        && are_rules_on(options)
}

/// Whether the optimizer may come to find an order here, for which it would reverse a window above.
fn may_be_sorted(plan: &Arc<dyn ExecutionPlan>) -> bool {
    plan.output_ordering().is_some()
        || plan.name().contains("Window")
        || plan.name().starts_with("Windrow")
        || plan.children().into_iter().any(may_be_sorted)
}

fn are_rules_on(options: &ConfigOptions) -> bool {
    let entries = options.entries();
    SETTINGS.iter().all(|&key| {
        entries.iter().any(|it| {
            it.key == key && it.value.as_ref().is_some_and(|it| it.eq_ignore_ascii_case("true"))
        })
    })
}

/// DataFusion's own node, and if need be a projection that hides columns in a CASE, whose order is unknown.
///
/// It hides a result for which the node claims a false order. It hides all columns of a running aggregate,
/// since a sort by any of them would be pushed in before the rows are added to their prefix.
pub(super) fn for_ballista(node: &DataFusionNode) -> Result<Arc<dyn ExecutionPlan>> {
    let plan = node.unmasked()?;
    let is_running = node.windows[0].get_window_frame().start_bound.is_unbounded();
    if !is_running && !node.has_false_order() {
        return Ok(plan);
    }
    let schema = plan.schema();
    let mut columns = Vec::new();
    for (index, field) in schema.fields().iter().enumerate() {
        let mut column: Arc<dyn PhysicalExpr> = Arc::new(Column::new(field.name(), index));
        if is_running || index + 1 == schema.fields().len() {
            let branches = vec![(lit(true), Arc::clone(&column))];
            column = Arc::new(CaseExpr::try_new(None, branches, Some(column))?);
        }
        columns.push((column, field.name().clone()));
    }
    Ok(Arc::new(ProjectionExec::try_new(columns, plan)?))
}
