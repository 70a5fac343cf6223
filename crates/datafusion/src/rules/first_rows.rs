//! Finds the nodes that need to keep only their [`FirstRows`].

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::window::WindowExpr;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use crate::nodes::WindowNode;
use crate::translate::{FirstRows, aggregate_of};

type Plan = Arc<dyn ExecutionPlan>;

/// A top-N of more rows may drop too few to pay.
const MAX_FIRST_ROWS: usize = 1 << 16;

/// Tells the window node below a sort with a limit of that sort, if this is one and the node gains by it.
pub(super) fn push_top_n(plan: Plan) -> Result<Transformed<Plan>> {
    // Over several partitions, a sort of each is followed by a merge.
    let merge = plan.downcast_ref::<SortPreservingMergeExec>();
    let sort = merge.map_or(&plan, SortPreservingMergeExec::input).downcast_ref::<SortExec>();
    let is_whole = |sort: &&SortExec| match merge {
        Some(merge) => merge.expr() == sort.expr() && merge.fetch() == sort.fetch(),
        None => plan.output_partitioning().partition_count() == 1,
    };
    let Some(sort) = sort.filter(is_whole) else { return Ok(Transformed::no(plan)) };
    let keys = sort
        .expr()
        .iter()
        .map(|key| Some((key.expr.downcast_ref::<Column>()?.index(), key.options)));
    let count = sort.fetch().filter(|count| (1..=MAX_FIRST_ROWS).contains(count));
    let Some((keys, count)) = keys.collect::<Option<Vec<_>>>().zip(count) else {
        return Ok(Transformed::no(plan));
    };
    let below_sort = |sort: Plan| sort.map_children(|input| keep_first(input, &keys, count));
    if merge.is_some() { plan.map_children(below_sort) } else { below_sort(plan) }
}

/// `keys` are by their positions in the plan's output.
fn keep_first(
    plan: Plan,
    keys: &[(usize, SortOptions)],
    count: usize,
) -> Result<Transformed<Plan>> {
    if plan.is::<RepartitionExec>() {
        return plan.map_children(|input| keep_first(input, keys, count));
    }
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        let below = keys.iter().map(|&(position, options)| {
            Some((projection.expr()[position].expr.downcast_ref::<Column>()?.index(), options))
        });
        return match below.collect::<Option<Vec<_>>>() {
            Some(keys) => plan.map_children(|input| keep_first(input, &keys, count)),
            None => Ok(Transformed::no(plan)),
        };
    }
    if let Some(node @ WindowNode { compiled: Ok(compiled), original, .. }) = WindowNode::of(plan.as_ref())
        && original.windows.iter().all(|window| aggregates_all_rows(window.as_ref()))
        && keys.iter().all(|&(position, _)| position < original.input.schema().fields().len())
        // A key that windrow can't order leaves the node as it is.
        && let Ok(first_rows) = FirstRows::new(compiled, keys, count)
    {
        let mut node = node.clone();
        node.first_rows = Some(Arc::new(first_rows));
        return Ok(Transformed::yes(Arc::new(node)));
    }
    Ok(Transformed::no(plan))
}

fn aggregates_all_rows(window: &dyn WindowExpr) -> bool {
    let frame = window.get_window_frame();
    aggregate_of(window).is_some()
        && window.partition_by().is_empty()
        && window.order_by().is_empty()
        && frame.start_bound.is_unbounded()
        && frame.end_bound.is_unbounded()
}
