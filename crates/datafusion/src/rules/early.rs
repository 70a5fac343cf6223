//! Takes window nodes before DataFusion plans a sort for them.
//!
//! It then sorts after such a node for whatever needs an order. A node is left for later if its
//! sort would serve twice, or if a limit may be pushed into it.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalSortRequirement;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::windows::get_best_fitting_window;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, InputOrderMode};
use windrow::Function;

use super::above::{Above, Order, UpperBound};
use super::ballista::is_split_by_ballista;
use super::split::Split;
use crate::config::WindrowConfig;
use crate::nodes::{Role, Sealed, WindowNode};
use crate::translate::{CompiledWindows, DataFusionNode, LogicalOnly, LogicalWindows};

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub(super) struct TakeEarly {
    pub logical: Arc<LogicalWindows>,
    /// Whether [`Unseal`] follows.
    pub may_seal: bool,
}

impl TakeEarly {
    pub const NAME: &str = "windrow_early";

    fn rewrite(&self, plan: Plan, above: &Above, options: &ConfigOptions) -> Result<Plan> {
        if let Some(original) = WindowNode::untaken(&plan)
            && let Some(taken) = self.take(&original, above, options)?
        {
            return Ok(taken);
        }
        let below: Vec<_> =
            (0..plan.children().len()).map(|child| above.through(plan.as_ref(), child)).collect();
        let mut below = below.iter();
        plan.map_children(|child| {
            let above = below.next().expect("one for each child");
            self.rewrite(child, above, options).map(Transformed::yes)
        })
        .data()
    }

    /// Nothing, if the node is left for later.
    fn take(
        &self,
        original: &DataFusionNode,
        above: &Above,
        options: &ConfigOptions,
    ) -> Result<Option<Plan>> {
        let settings = WindrowConfig::of(options);
        let Ok(logical_only) = self.logical.logical_only_for(original) else { return Ok(None) };
        if !original.has_keys()
            || original.input.boundedness().is_unbounded()
            || is_split_by_ballista(original, &logical_only, options)
        {
            return Ok(None);
        }
        let split = |node, logical_only| Split::new(node, logical_only, &settings);
        // DataFusion's operator needs its sort, which the other calls then share.
        if split(original.clone(), logical_only.clone())?.has_refusal {
            return Ok(None);
        }
        let sorted = for_sorted_input(original)?;
        let top = top_n(original, &logical_only, &above.bounds).filter(|_| settings.top_n);
        if self.may_seal
            && settings.stream_sorted
            && is_one_sorted_scan(&original.input)
            && let Some(streamed) = match &sorted {
                Some(sorted) => Some(sorted.clone()),
                None => for_time_order(original, &logical_only)?.filter(|_| top.is_none()),
            }
            && let Ok(logical_only) = self.logical.logical_only_for(&streamed)
            // Reversal can be a reason to refuse.
            && !split(streamed.clone(), logical_only.clone())?.has_refusal
        {
            let input = self.rewrite(Arc::clone(&original.input), &Above::default(), options)?;
            let node = DataFusionNode::new(
                streamed.windows,
                Arc::new(Sealed(input)),
                false,
                streamed.mode,
            )?;
            return split(node, logical_only)?.into_plan(Role::Streaming).map(Some);
        }
        // A shuffle loses the order, unless DataFusion is told to keep it.
        let is_shuffled = original.can_repartition
            && original.input.output_partitioning().partition_count() > 1
            && !options.optimizer.prefer_existing_sort;
        if !settings.sort
            || (sorted.is_some() && !is_shuffled)
            || (top.is_none() && shares_sort(original, &above.order)?)
        {
            return Ok(None);
        }

        let mut input = self.rewrite(Arc::clone(&original.input), &Above::default(), options)?;
        if let Some(UpperBound { column, most }) = top {
            let rank = original.select(&[column], input)?;
            let logical_only = Ok(logical_only.select(&[column]));
            input = Arc::new(WindowNode::new(rank, logical_only, Role::Pruning(most))?);
        }
        split(original.with_input(input)?, logical_only)?.into_plan(Role::Arranging).map(Some)
    }
}

/// The node, reversed if need be, if its input is in its order already.
fn for_sorted_input(original: &DataFusionNode) -> Result<Option<DataFusionNode>> {
    let fitting = get_best_fitting_window(&original.windows, &original.input, &[], None)?;
    Ok(fitting.as_ref().and_then(DataFusionNode::of))
}

/// The node for input that is in the order of its order keys, if it is, and if a state for each key then
/// holds little more than the frames.
fn for_time_order(
    original: &DataFusionNode,
    logical_only: &LogicalOnly,
) -> Result<Option<DataFusionNode>> {
    let first = &original.windows[0];
    if !original.has_same_keys() || !original.has_bounded_frames() || first.order_by().is_empty() {
        return Ok(None);
    }
    let input = Arc::clone(&original.input);
    let node = DataFusionNode::new(original.windows.clone(), input, false, InputOrderMode::Linear)?;
    let streams = |compiled: CompiledWindows| compiled.plan.streams_in_time_order();
    let fits =
        node.has_sorted_input()? && CompiledWindows::new(&node, logical_only).is_ok_and(streams);
    Ok(fits.then_some(node))
}

/// Whether this is one partition of a sorted source, below nodes that need no sort or shuffle.
fn is_one_sorted_scan(plan: &Plan) -> bool {
    let keeps_rows_in_place = plan.is::<ProjectionExec>()
        || plan.is::<FilterExec>()
        || DataFusionNode::of(plan).is_some_and(|it| matches!(it.has_sorted_input(), Ok(true)));
    match plan.children()[..] {
        [] => plan.output_partitioning().partition_count() == 1 && plan.output_ordering().is_some(),
        [input] => keeps_rows_in_place && is_one_sorted_scan(input),
        _ => false,
    }
}

/// Whether the nodes above have a use for the order that a sort below this one would give.
fn shares_sort(original: &DataFusionNode, above: &Order) -> Result<bool> {
    let (groups, wanted) = match above {
        Order::Ignored => return Ok(false),
        Order::Limited => return Ok(true),
        Order::Wanted { groups, within } => (groups, within),
    };
    let Some(order) = original.required_order() else { return Ok(false) };
    let sort = SortExec::new(order.into(), Arc::clone(&original.input));
    let sorted = original.with_input(Arc::new(sort))?.masked()?;
    let properties = sorted.equivalence_properties();
    let (by_groups, _) = properties.find_longest_permutation(groups)?;
    if by_groups.len() < groups.len() {
        return Ok(false);
    }
    let by_groups = by_groups.into_iter().map(PhysicalSortRequirement::from);
    properties.ordering_satisfy_requirement(by_groups.chain(wanted.clone()))
}

/// The tightest bound on one of the node's calls, by that call's position, if rows past it can be
/// dropped first. All calls must be ranks, which no later row changes.
fn top_n(
    original: &DataFusionNode,
    logical_only: &LogicalOnly,
    bounds: &[UpperBound],
) -> Option<UpperBound> {
    let width = original.input.schema().fields().len();
    let on_calls = bounds.iter().filter_map(|bound| {
        Some(UpperBound { column: bound.column.checked_sub(width)?, ..*bound })
    });
    let tightest = on_calls.min_by_key(|bound| bound.most)?;
    let compiled = CompiledWindows::new(original, logical_only).ok()?;
    let are_ranks = compiled.plan.windows().iter().all(|window| {
        let function = window.get_call().get_function();
        matches!(function, Some(Function::RowNumber | Function::Rank | Function::DenseRank))
    });
    let first = &original.windows[0];
    // Keys are computed once to prune, and again to rank.
    let mut keys = first.partition_by().iter().chain(first.order_by().iter().map(|key| &key.expr));
    (are_ranks && original.has_same_keys() && !keys.any(is_volatile)).then_some(tightest)
}

impl PhysicalOptimizerRule for TakeEarly {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        self.rewrite(plan, &Above::default(), options)
    }

    fn name(&self) -> &str {
        Self::NAME
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Puts back what was sealed.
#[derive(Debug)]
pub(super) struct Unseal;

impl Unseal {
    pub const NAME: &str = "windrow_unseal";
}

impl PhysicalOptimizerRule for Unseal {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        plan.transform_down(|node| {
            Ok(match node.downcast_ref() {
                Some(Sealed(hidden)) => Transformed::yes(Arc::clone(hidden)),
                None => Transformed::no(node),
            })
        })
        .data()
    }

    fn name(&self) -> &str {
        Self::NAME
    }

    fn schema_check(&self) -> bool {
        true
    }
}
