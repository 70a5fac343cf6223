//! The node that takes the place of DataFusion's.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Statistics, internal_datafusion_err, internal_err};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{ReversedUDAF, ReversedUDWF, WindowFunctionDefinition};
use datafusion::physical_expr::window::WindowExpr;
use datafusion::physical_expr::{Distribution, LexOrdering, OrderingRequirements, PhysicalExpr};
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::execution_plan::{CardinalityEffect, EmissionType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::{
    ChildStats, ChildrenPropertiesMode, DisplayAs, DisplayFormatType, ExecutionPlan,
    InputDistributionRequirements, PlanProperties, ReplaceChildrenOptions, StatisticsArgs,
};

use super::input_order::{arrival, order_to_keep};
use crate::run::{Arrival, Evaluation, FirstRowsJob, Pruning, drive};
use crate::translate::{
    CompiledWindows, DataFusionNode, FirstRows, Invocation, LogicalOnly, Refusal,
};

/// Why this node of a physical plan runs its windows on DataFusion's own operator, if it does.
///
/// EXPLAIN shows the same text as `not_windrow`. A node that runs on windrow has no refusal, and
/// its name is `WindrowExec`.
pub fn refusal(node: &dyn ExecutionPlan) -> Option<&str> {
    WindowNode::of(node)?.compiled.as_ref().err().map(AsRef::as_ref)
}

/// What a node does with its windows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// Requires the order that DataFusion's node does, and keeps their order.
    Streaming,
    /// Takes rows in any order, and promises none.
    Arranging,
    /// Drops rows whose rank, in its one window, must be over this. It adds no column.
    Pruning(usize),
}

/// Takes what it can from one of DataFusion's window nodes: the schema, the distribution and the
/// statistics. If windrow refuses the windows, that original runs them, and this adds the reason.
#[derive(Clone, Debug)]
pub(crate) struct WindowNode {
    pub original: DataFusionNode,
    pub logical_only: Result<LogicalOnly, Refusal>,
    pub role: Role,
    pub compiled: Result<Arc<CompiledWindows>, Refusal>,
    /// Present if it gives only the rows that a sort above it keeps.
    pub first_rows: Option<Arc<FirstRows>>,
    arrival: Arrival,
    /// The order that a streaming node has once seen in its input, and requires from then on.
    kept_order: Option<LexOrdering>,
    /// Whether other code is to take this for the original.
    is_transparent: bool,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl WindowNode {
    pub fn new(
        original: DataFusionNode,
        logical_only: Result<LogicalOnly, Refusal>,
        role: Role,
    ) -> Result<Self> {
        let known = logical_only.as_ref().map_err(Refusal::clone);
        let compiled = known.and_then(|known| CompiledWindows::new(&original, known)).map(Arc::new);
        let (arrival, kept_order) = match (role, &compiled) {
            (Role::Streaming, _) => {
                let interleaved = compiled.as_ref().ok().and_then(|it| it.interleaved.clone());
                let arrival = interleaved.map_or(Arrival::Sorted, Arrival::Interleaved);
                (arrival, order_to_keep(&original)?)
            }
            (Role::Arranging, Ok(_)) => (arrival(&original)?, None),
            (Role::Pruning(_), Ok(_)) => (Arrival::Unsorted, None),
            (Role::Arranging | Role::Pruning(_), Err(refusal)) => {
                return internal_err!("only windrow can take unsorted rows, but {refusal}");
            }
        };
        let properties = match role {
            Role::Streaming => Arc::clone(original.masked()?.properties()),
            Role::Arranging => without_order(original.node.properties()),
            Role::Pruning(_) => without_order(original.input.properties()),
        };
        let is_transparent = compiled.is_err() && serializes_whole(&original, &logical_only)?;
        Ok(Self {
            original,
            logical_only,
            role,
            compiled,
            first_rows: None,
            arrival,
            kept_order,
            is_transparent,
            properties,
            metrics: ExecutionPlanMetricsSet::new(),
        })
    }

    /// Unlike `downcast_ref`, this also finds a transparent node.
    pub fn of(node: &dyn ExecutionPlan) -> Option<&Self> {
        (node as &dyn Any).downcast_ref()
    }

    /// One of DataFusion's window nodes that no rule has taken yet.
    pub fn untaken(node: &Arc<dyn ExecutionPlan>) -> Option<DataFusionNode> {
        DataFusionNode::of(node).filter(|_| Self::of(node.as_ref()).is_none())
    }
}

fn without_order(properties: &PlanProperties) -> Arc<PlanProperties> {
    let mut equivalences = properties.eq_properties.clone();
    equivalences.clear_orderings();
    let partitioning = properties.partitioning.clone();
    let boundedness = properties.boundedness;
    Arc::new(PlanProperties::new(equivalences, partitioning, EmissionType::Final, boundedness))
}

/// Whether DataFusion's own message for the node loses nothing, now or after another pass of the
/// optimizer. It has no place for FILTER, for IGNORE NULLS, or for a function's direction, and the
/// node that is read from it would again claim false orders, and let a limit through.
fn serializes_whole(
    original: &DataFusionNode,
    logical_only: &Result<LogicalOnly, Refusal>,
) -> Result<bool> {
    // What wasn't read can't be sent by any codec, so nothing is gained by hiding the original.
    if original.require_plain().is_err() {
        return Ok(true);
    }
    let Ok(LogicalOnly { modifiers, reversed }) = logical_only else { return Ok(false) };
    if original.has_false_order() || has_limitable_aggregate(&original.input) {
        return Ok(false);
    }
    let has_no_clauses = modifiers.iter().all(|modifiers| {
        modifiers.as_ref().is_ok_and(|clauses| clauses.filter.is_none() && !clauses.ignore_nulls)
    });
    let may_be_reversed = *reversed || !original.has_sorted_input()?;
    let has_direction = original.windows.iter().any(|window| has_direction(window.as_ref()));
    Ok(has_no_clauses && !(may_be_reversed && has_direction))
}

/// Whether a limit that got this far would make an aggregate keep only a few of its groups.
pub(crate) fn has_limitable_aggregate(plan: &Arc<dyn ExecutionPlan>) -> bool {
    if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() {
        let has_bound = aggregate.aggr_expr().is_empty() || aggregate.get_minmax_desc().is_some();
        return has_bound && !aggregate.group_expr().is_empty();
    }
    let lets_limit_through = matches!(
        plan.cardinality_effect(),
        CardinalityEffect::Equal | CardinalityEffect::GreaterEqual
    );
    (lets_limit_through || WindowNode::of(plan.as_ref()).is_some())
        && plan.children().into_iter().any(has_limitable_aggregate)
}

/// Whether the function is another once the window is reversed.
pub(crate) fn has_direction(window: &dyn WindowExpr) -> bool {
    Invocation::of(window).is_ok_and(|invocation| match invocation.function {
        WindowFunctionDefinition::AggregateUDF(function) => {
            matches!(function.reverse_udf(), ReversedUDAF::Reversed(_))
        }
        WindowFunctionDefinition::WindowUDF(function) => {
            matches!(function.reverse_expr(), ReversedUDWF::Reversed(_))
        }
    })
}

impl DisplayAs for WindowNode {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_tree = matches!(format, DisplayFormatType::TreeRender);
        if let Err(refusal) = &self.compiled {
            self.original.node.fmt_as(format, f)?;
            return match is_tree {
                true => writeln!(f, "not_windrow={refusal}"),
                false => write!(f, ", not_windrow=[{refusal}]"),
            };
        }
        let name = self.name();
        let names: Vec<_> = self.original.windows.iter().map(|window| window.name()).collect();
        let names = names.join(", ");
        let rows = &self.arrival;
        let reversed = self.logical_only.as_ref().is_ok_and(|logical_only| logical_only.reversed);
        match (self.role, is_tree) {
            (Role::Pruning(n), true) => writeln!(f, "by={names}\nn={n}"),
            (Role::Pruning(n), false) => write!(f, "{name}: by=[{names}], n={n}"),
            (Role::Streaming | Role::Arranging, true) => {
                writeln!(f, "select_list={names}\nrows={rows}\nreversed={reversed}")
            }
            (Role::Streaming | Role::Arranging, false) => {
                write!(f, "{name}: wdw=[{names}], rows=[{rows}], reversed={reversed}")?;
                self.first_rows.iter().try_for_each(|first| write!(f, ", keeps={}", first.count))
            }
        }
    }
}

impl ExecutionPlan for WindowNode {
    fn name(&self) -> &str {
        match (&self.compiled, self.role) {
            (Err(_), _) => self.original.node.name(),
            (Ok(_), Role::Streaming | Role::Arranging) => "WindrowExec",
            (Ok(_), Role::Pruning(_)) => "WindrowTopNExec",
        }
    }

    fn downcast_delegate(&self) -> Option<&dyn ExecutionPlan> {
        self.is_transparent.then_some(self.original.node.as_ref())
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.original.input]
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.original.node.apply_expressions(f)
    }

    fn required_input_ordering(&self) -> Vec<Option<OrderingRequirements>> {
        let required = match self.role {
            Role::Streaming => {
                self.kept_order.clone().map(Into::into).or_else(|| self.original.required_order())
            }
            Role::Arranging | Role::Pruning(_) => None,
        };
        vec![required.map(OrderingRequirements::new)]
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        match self.role {
            Role::Streaming | Role::Arranging => {
                self.original.node.input_distribution_requirements()
            }
            Role::Pruning(_) => {
                InputDistributionRequirements::new(vec![Distribution::UnspecifiedDistribution])
            }
        }
    }

    // A streaming node does keep its rows' order, and its properties and its requirement say so.
    // But the optimizer pushes sorts, and their limits, through an unknown node that answers `true`.
    fn maintains_input_order(&self) -> Vec<bool> {
        vec![self.is_transparent]
    }

    fn replace_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
        options: ReplaceChildrenOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        // A recursive query does this twice in each iteration, and its windows needn't be planned again.
        if let ([input], Ok(_), ChildrenPropertiesMode::Keep) =
            (&children[..], &self.compiled, &options.children_properties)
        {
            let mut kept = Self { metrics: ExecutionPlanMetricsSet::new(), ..Self::clone(&self) };
            kept.original.input = Arc::clone(input);
            kept.original.node = kept.original.node.replace_children(children, options)?;
            return Ok(Arc::new(kept));
        }
        let original = match (&children[..], self.original.require_plain()) {
            // `WindowAggExec` would forget that it may not be repartitioned.
            ([input], Ok(())) => self.original.with_input(Arc::clone(input))?,
            _ => {
                let node = Arc::clone(&self.original.node).replace_children(children, options)?;
                let other = || internal_datafusion_err!("{} is not a window node", node.name());
                DataFusionNode::of(&node).ok_or_else(other)?
            }
        };
        let mut node = Self::new(original, self.logical_only.clone(), self.role)?;
        node.kept_order = self.kept_order.clone().or(node.kept_order);
        Ok(Arc::new(node))
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let recompute = ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute);
        self.replace_children(children, recompute)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let Ok(compiled) = self.compiled.clone() else {
            return self.original.node.execute(partition, context);
        };
        if let Role::Pruning(n) = self.role {
            let pruning = Pruning { compiled, n, schema: self.schema() };
            return drive(self, &self.metrics, pruning, partition, context);
        }
        if let Some(first_rows) = self.first_rows.clone() {
            return drive(self, &self.metrics, FirstRowsJob(first_rows), partition, context);
        }
        let evaluation = Evaluation {
            compiled,
            arrival: self.arrival.clone(),
            order: self.original.required_order().map(Into::into),
            has_bounded_frames: self.original.has_bounded_frames(),
            keeps_order: self.role == Role::Streaming,
        };
        drive(self, &self.metrics, evaluation, partition, context)
    }

    fn metrics(&self) -> Option<MetricsSet> {
        match self.compiled {
            Ok(_) => Some(self.metrics.clone_inner()),
            Err(_) => self.original.node.metrics(),
        }
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        self.original.node.child_stats_requests(partition)
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        match self.role {
            Role::Streaming | Role::Arranging => {
                let of_all_rows = self.original.node.statistics_from_inputs(inputs, args)?;
                Ok(match self.first_rows {
                    Some(_) => Arc::new(Arc::unwrap_or_clone(of_all_rows).to_inexact()),
                    None => of_all_rows,
                })
            }
            Role::Pruning(_) => Ok(Arc::new(inputs[0].as_ref().clone().to_inexact())),
        }
    }

    // A window does keep its number of rows, and its statistics say so. But the optimizer takes a
    // limit through a node that answers `Equal`, into an aggregate below it.
    fn cardinality_effect(&self) -> CardinalityEffect {
        CardinalityEffect::LowerEqual
    }
}
