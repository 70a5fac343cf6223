//! Reads DataFusion's own window nodes.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::logical_expr::WindowFunctionDefinition;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::window::{StandardWindowExpr, WindowExpr};
use datafusion::physical_expr::{LexRequirement, OrderingRequirements, PhysicalExpr};
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec, WindowUDFExpr};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, InputOrderMode};

use super::masked_window::{aggregate_of, has_false_order, mask, unmask};
use super::refusal::Refusal;

/// A `BoundedWindowAggExec` or a `WindowAggExec`.
#[derive(Clone, Debug)]
pub(crate) struct DataFusionNode {
    pub node: Arc<dyn ExecutionPlan>,
    pub input: Arc<dyn ExecutionPlan>,
    /// Never masked, even if the node's are.
    pub windows: Vec<Arc<dyn WindowExpr>>,
    pub can_repartition: bool,
    /// Unless it is `Sorted`, the input's partitions are interleaved, and each is in order.
    pub mode: InputOrderMode,
}

impl DataFusionNode {
    /// The node that DataFusion would plan for input in this mode.
    pub fn new(
        windows: Vec<Arc<dyn WindowExpr>>,
        input: Arc<dyn ExecutionPlan>,
        can_repartition: bool,
        mode: InputOrderMode,
    ) -> Result<Self> {
        let exprs = windows.clone();
        let child = Arc::clone(&input);
        let node: Arc<dyn ExecutionPlan> = if exprs.iter().all(|it| it.uses_bounded_memory()) {
            Arc::new(BoundedWindowAggExec::try_new(exprs, child, mode.clone(), can_repartition)?)
        } else {
            Arc::new(WindowAggExec::try_new(exprs, child, can_repartition)?)
        };
        Ok(Self { node, input, windows, can_repartition, mode })
    }

    pub fn with_input(&self, input: Arc<dyn ExecutionPlan>) -> Result<Self> {
        Self::new(self.windows.clone(), input, self.can_repartition, self.mode.clone())
    }

    /// A node for some of the windows.
    pub fn select(&self, positions: &[usize], input: Arc<dyn ExecutionPlan>) -> Result<Self> {
        let windows = positions.iter().map(|&position| Arc::clone(&self.windows[position]));
        Self::new(windows.collect(), input, self.can_repartition, self.mode.clone())
    }

    pub fn of(node: &Arc<dyn ExecutionPlan>) -> Option<Self> {
        let bounded = node.downcast_ref::<BoundedWindowAggExec>();
        let (input, windows, keys) = match bounded {
            Some(bounded) => (bounded.input(), bounded.window_expr(), bounded.partition_keys()),
            None => {
                let whole = node.downcast_ref::<WindowAggExec>()?;
                (whole.input(), whole.window_expr(), whole.partition_keys())
            }
        };
        Some(Self {
            node: Arc::clone(node),
            input: Arc::clone(input),
            windows: windows.iter().map(unmask).collect(),
            can_repartition: !keys.is_empty(),
            mode: bounded.map_or(InputOrderMode::Sorted, |it| it.input_order_mode.clone()),
        })
    }

    /// Whether the node, unless it is masked, may claim an order that its results don't have.
    pub fn has_false_order(&self) -> bool {
        self.windows.iter().any(|window| has_false_order(window.as_ref()))
    }

    /// The same node, with only true properties. It can be planned with, but not run.
    pub fn masked(&self) -> Result<Arc<dyn ExecutionPlan>> {
        match self.has_false_order() {
            true => self.with_windows(self.windows.iter().map(mask).collect()),
            false => Ok(Arc::clone(&self.node)),
        }
    }

    pub fn unmasked(&self) -> Result<Arc<dyn ExecutionPlan>> {
        self.with_windows(self.windows.clone())
    }

    fn with_windows(&self, windows: Vec<Arc<dyn WindowExpr>>) -> Result<Arc<dyn ExecutionPlan>> {
        let input = Arc::clone(&self.input);
        let Some(bounded) = self.node.downcast_ref::<BoundedWindowAggExec>() else {
            return Ok(Arc::new(WindowAggExec::try_new(windows, input, self.can_repartition)?));
        };
        let mode = self.mode.clone();
        let node = BoundedWindowAggExec::try_new(windows, input, mode, self.can_repartition)?;
        Ok(Arc::new(node.with_state_observer(bounded.state_observer().cloned())?))
    }

    /// The partition keys that its mode has sorted, and then the order keys. The node also accepts input
    /// that is sorted by the latter alone, because the optimizer can change its mode, but windrow doesn't.
    pub fn required_order(&self) -> Option<LexRequirement> {
        self.node.required_input_ordering().swap_remove(0).map(OrderingRequirements::into_single)
    }

    pub fn has_sorted_input(&self) -> Result<bool> {
        let Some(required) = self.required_order() else { return Ok(true) };
        self.input.equivalence_properties().ordering_satisfy_requirement(required)
    }

    /// Whether any key can tell rows apart.
    pub fn has_keys(&self) -> bool {
        let mut keys = self.required_order().into_iter().flatten();
        keys.any(|key| !key.expr.is::<Literal>())
    }

    /// Whether all windows have the same PARTITION BY and ORDER BY.
    pub fn has_same_keys(&self) -> bool {
        let first = &self.windows[0];
        self.windows.iter().all(|window| {
            window.partition_by() == first.partition_by() && window.order_by() == first.order_by()
        })
    }

    /// Whether no window waits for the end of its partition.
    pub fn has_bounded_frames(&self) -> bool {
        self.node.is::<BoundedWindowAggExec>()
    }

    /// Refuses a node that does more than evaluate its windows.
    pub fn require_plain(&self) -> Result<(), Refusal> {
        match self.node.downcast_ref::<BoundedWindowAggExec>() {
            Some(node) if node.state_observer().is_some() => {
                Err("the node has a state observer".into())
            }
            _ => Ok(()),
        }
    }
}

/// The function that a window calls, with all of its arguments.
pub(crate) struct Invocation {
    pub function: WindowFunctionDefinition,
    pub args: Vec<Arc<dyn PhysicalExpr>>,
}

impl Invocation {
    pub fn of(window: &dyn WindowExpr) -> Result<Self, Refusal> {
        if let Some(aggregate) = aggregate_of(window) {
            let function = Arc::new(aggregate.fun().clone()).into();
            return Ok(Self { function, args: aggregate.expressions() });
        }
        let standard =
            window.as_any().downcast_ref().map(StandardWindowExpr::get_standard_func_expr);
        let udf = standard.and_then(|standard| standard.as_any().downcast_ref::<WindowUDFExpr>());
        let udf = udf.ok_or("the window is a custom WindowExpr")?;
        // `expressions()` would drop the offset and the default of lag and lead.
        Ok(Self { function: Arc::clone(udf.fun()).into(), args: udf.args().to_vec() })
    }
}
