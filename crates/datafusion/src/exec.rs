//! The plan node.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Statistics, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{OrderingRequirements, PhysicalExpr};
use datafusion::physical_plan::execution_plan::CardinalityEffect;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::{
    ChildStats, ChildrenPropertiesMode, DisplayAs, DisplayFormatType, ExecutionPlan,
    InputDistributionRequirements, PlanProperties, ReplaceChildrenOptions, StatisticsArgs,
};

use crate::program::{Program, Refusal};
use crate::stock::Stock;
use crate::stream;
use crate::written::Hidden;

pub(crate) const NAME: &str = "WindrowExec";

/// Why this node of a physical plan runs its windows on DataFusion's own operator, if it does.
///
/// EXPLAIN shows the same text as `not_windrow`. A node that runs on windrow has no refusal, and
/// its name is `WindrowExec`.
pub fn refusal(node: &dyn ExecutionPlan) -> Option<&str> {
    node.downcast_ref::<WindowNode>()?.program.as_ref().err().map(AsRef::as_ref)
}

/// Stands in for a stock node, which still answers for its properties. If windrow refuses the
/// windows, the stock node also runs them, and this one only adds the reason.
#[derive(Debug)]
pub(crate) struct WindowNode {
    pub stock: Stock,
    pub hidden: Result<Hidden, Refusal>,
    program: Result<Arc<Program>, Refusal>,
    metrics: ExecutionPlanMetricsSet,
}

impl WindowNode {
    pub fn new(stock: Stock, hidden: Result<Hidden, Refusal>) -> Self {
        let known = hidden.as_ref().map_err(Refusal::clone);
        let program = known.and_then(|hidden| Program::new(&stock, hidden)).map(Arc::new);
        Self { stock, hidden, program, metrics: ExecutionPlanMetricsSet::new() }
    }

    pub fn around(
        node: &Arc<dyn ExecutionPlan>,
        hidden: Result<Hidden, Refusal>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let other = || internal_datafusion_err!("{} is not a window node", node.name());
        Ok(Arc::new(Self::new(Stock::of(node).ok_or_else(other)?, hidden)))
    }
}

impl DisplayAs for WindowNode {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_tree = matches!(format, DisplayFormatType::TreeRender);
        if let Err(refusal) = &self.program {
            self.stock.node.fmt_as(format, f)?;
            return match is_tree {
                true => writeln!(f, "not_windrow={refusal}"),
                false => write!(f, ", not_windrow=[{refusal}]"),
            };
        }
        let names: Vec<_> = self.stock.windows.iter().map(|window| window.name()).collect();
        let names = names.join(", ");
        let reversed = self.hidden.as_ref().is_ok_and(|hidden| hidden.reversed);
        match is_tree {
            true => writeln!(f, "select_list={names}\nreversed={reversed}"),
            false => write!(f, "{NAME}: wdw=[{names}], reversed={reversed}"),
        }
    }
}

impl ExecutionPlan for WindowNode {
    fn name(&self) -> &str {
        if self.program.is_ok() { NAME } else { self.stock.node.name() }
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.stock.node.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.stock.input]
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.stock.node.apply_expressions(f)
    }

    // The stock node also offers ORDER BY alone, counting on the optimizer to change its mode.
    fn required_input_ordering(&self) -> Vec<Option<OrderingRequirements>> {
        let full = |choices: OrderingRequirements| OrderingRequirements::new(choices.into_single());
        self.stock.node.required_input_ordering().into_iter().map(|all| all.map(full)).collect()
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        self.stock.node.input_distribution_requirements()
    }

    // Rows do keep their order, and `properties` says so. But an optimizer that runs after the swap,
    // as Ballista's does, takes `true` from an unknown node as leave to push sorts through it.
    fn maintains_input_order(&self) -> Vec<bool> {
        vec![false]
    }

    fn replace_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
        options: ReplaceChildrenOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let node = Arc::clone(&self.stock.node).replace_children(children, options)?;
        Self::around(&node, self.hidden.clone())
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
        let Ok(program) = &self.program else { return self.stock.node.execute(partition, context) };
        let input = self.stock.input.execute(partition, Arc::clone(&context))?;
        stream::evaluate(Arc::clone(program), input, partition, &context, &self.metrics)
    }

    fn metrics(&self) -> Option<MetricsSet> {
        match self.program {
            Ok(_) => Some(self.metrics.clone_inner()),
            Err(_) => self.stock.node.metrics(),
        }
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        self.stock.node.child_stats_requests(partition)
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        self.stock.node.statistics_from_inputs(inputs, args)
    }

    fn cardinality_effect(&self) -> CardinalityEffect {
        CardinalityEffect::Equal
    }
}
