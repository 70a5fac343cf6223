//! Makes a window node without a logical plan.

use std::sync::Arc;

use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::logical_expr::{WindowFrame, WindowFunctionDefinition};
use datafusion::physical_expr::{PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::windows::create_window_expr;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, InputOrderMode};

use crate::config::WindrowConfig;
use crate::nodes::Role;
use crate::rules::Split;
use crate::translate::{DataFusionNode, LogicalOnly, Modifiers};

/// One call of a window node, with what DataFusion's `create_window_expr` takes for it.
#[derive(Clone, Debug)]
#[must_use]
pub struct WindowCall {
    name: String,
    function: WindowFunctionDefinition,
    args: Vec<Arc<dyn PhysicalExpr>>,
    frame: WindowFrame,
    modifiers: Modifiers,
}

impl WindowCall {
    /// `name` is its result's. The arguments and the frame's offsets must have the types that DataFusion's
    /// analyzer would give them.
    pub fn new(
        name: impl Into<String>,
        function: impl Into<WindowFunctionDefinition>,
        args: Vec<Arc<dyn PhysicalExpr>>,
        frame: WindowFrame,
    ) -> Self {
        let modifiers = Modifiers { distinct: false, ignore_nulls: false, filter: None };
        Self { name: name.into(), function: function.into(), args, frame, modifiers }
    }

    /// `DISTINCT`.
    pub fn distinct(mut self) -> Self {
        self.modifiers.distinct = true;
        self
    }

    /// `IGNORE NULLS`.
    pub fn ignore_nulls(mut self) -> Self {
        self.modifiers.ignore_nulls = true;
        self
    }

    /// `FILTER (WHERE predicate)`.
    pub fn filter(mut self, predicate: Arc<dyn PhysicalExpr>) -> Self {
        self.modifiers.filter = Some(predicate);
        self
    }
}

/// Makes a `WindrowExec`, for an engine that builds its physical plans itself.
///
/// The node gives its input's columns, and then one for each call. As for DataFusion's own, all rows of a
/// window partition must be in one partition of the input. A call that windrow can't take gets a node of
/// DataFusion's, with a [`refusal`](crate::refusal), and a sort if it needs one.
///
/// The node streams if the input declares the window's order, or if `sorted_input` promises it.
///
/// ```
/// use std::sync::Arc;
///
/// use datafusion::error::Result;
/// use datafusion::functions_window::lead_lag::lag_udwf;
/// use datafusion::logical_expr::WindowFrame;
/// use datafusion::physical_expr::{PhysicalSortExpr, expressions::col};
/// use datafusion::physical_plan::ExecutionPlan;
/// use windrow_datafusion::{WindowCall, WindrowExecBuilder};
///
/// fn with_last_sale(input: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
///     let schema = input.schema();
///     let by_day = PhysicalSortExpr::new_default(col("day", &schema)?);
///     let lag = WindowCall::new("before", lag_udwf(), vec![col("sales", &schema)?], WindowFrame::new(Some(true)));
///     WindrowExecBuilder::new(input, vec![col("shop", &schema)?], vec![by_day]).call(lag.ignore_nulls()).build()
/// }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct WindrowExecBuilder {
    input: Arc<dyn ExecutionPlan>,
    partition_by: Vec<Arc<dyn PhysicalExpr>>,
    order_by: Vec<PhysicalSortExpr>,
    calls: Vec<WindowCall>,
    is_sorted: bool,
}

impl WindrowExecBuilder {
    /// For calls that all have these keys.
    pub fn new(
        input: Arc<dyn ExecutionPlan>,
        partition_by: Vec<Arc<dyn PhysicalExpr>>,
        order_by: Vec<PhysicalSortExpr>,
    ) -> Self {
        Self { input, partition_by, order_by, calls: Vec::new(), is_sorted: false }
    }

    /// Adds the next call.
    pub fn call(mut self, call: WindowCall) -> Self {
        self.calls.push(call);
        self
    }

    /// Promises that the input is sorted by the keys, though it doesn't declare that. The node then streams
    /// its rows and keeps their order. Without either, it sorts them itself and promises no order.
    pub fn sorted_input(mut self) -> Self {
        self.is_sorted = true;
        self
    }

    /// The node, or several if a call is refused.
    pub fn build(self) -> Result<Arc<dyn ExecutionPlan>> {
        if self.calls.is_empty() {
            return plan_err!("a window node needs at least one window");
        }
        let mut windows = Vec::new();
        let mut modifiers = Vec::new();
        for call in self.calls {
            windows.push(create_window_expr(
                &call.function,
                call.name,
                &call.args,
                &self.partition_by,
                &self.order_by,
                Arc::new(call.frame),
                self.input.schema(),
                call.modifiers.ignore_nulls,
                call.modifiers.distinct,
                call.modifiers.filter.clone(),
            )?);
            modifiers.push(Ok(call.modifiers));
        }
        let can_repartition = !self.partition_by.is_empty();
        let node =
            DataFusionNode::new(windows, self.input, can_repartition, InputOrderMode::Sorted)?;
        let logical_only = LogicalOnly { modifiers, reversed: false };
        let split = |node| Split::new(node, logical_only.clone(), &WindrowConfig::default());
        let calls = split(node.clone())?;
        let is_sorted = self.is_sorted || node.has_sorted_input()?;
        let Some(order) = node.required_order().filter(|_| !is_sorted) else {
            return calls.into_plan(Role::Streaming);
        };
        if node.input.boundedness().is_unbounded() {
            return plan_err!("the unbounded input of a window node must be sorted by its keys");
        }
        if !calls.has_refusal {
            return calls.into_plan(Role::Arranging);
        }
        let sort =
            SortExec::new(order.into(), Arc::clone(&node.input)).with_preserve_partitioning(true);
        split(node.with_input(Arc::new(sort))?)?.into_plan(Role::Streaming)
    }
}
