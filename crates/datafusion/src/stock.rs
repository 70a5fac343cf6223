//! Reads DataFusion's own window nodes.

use std::sync::Arc;

use datafusion::logical_expr::WindowFunctionDefinition;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::window::{
    PlainAggregateWindowExpr, SlidingAggregateWindowExpr, StandardWindowExpr, WindowExpr,
};
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec, WindowUDFExpr};
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};

use crate::program::Refusal;

/// A `BoundedWindowAggExec` or a `WindowAggExec`.
#[derive(Clone, Debug)]
pub(crate) struct Stock {
    pub node: Arc<dyn ExecutionPlan>,
    pub input: Arc<dyn ExecutionPlan>,
    pub windows: Vec<Arc<dyn WindowExpr>>,
    pub can_repartition: bool,
}

impl Stock {
    pub fn of(node: &Arc<dyn ExecutionPlan>) -> Option<Self> {
        let (input, windows, keys) = match node.downcast_ref::<BoundedWindowAggExec>() {
            Some(bounded) => (bounded.input(), bounded.window_expr(), bounded.partition_keys()),
            None => {
                let whole = node.downcast_ref::<WindowAggExec>()?;
                (whole.input(), whole.window_expr(), whole.partition_keys())
            }
        };
        Some(Self {
            node: Arc::clone(node),
            input: Arc::clone(input),
            windows: windows.to_vec(),
            can_repartition: !keys.is_empty(),
        })
    }

    /// Refuses a node that does more than evaluate its windows over sorted rows.
    pub fn require_plain(&self) -> Result<(), Refusal> {
        match self.node.downcast_ref::<BoundedWindowAggExec>() {
            Some(node) if node.input_order_mode != InputOrderMode::Sorted => {
                Err("the input is unbounded and not sorted by PARTITION BY".into())
            }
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
        let any = window.as_any();
        let plain = any.downcast_ref().map(PlainAggregateWindowExpr::get_aggregate_expr);
        let sliding = any.downcast_ref().map(SlidingAggregateWindowExpr::get_aggregate_expr);
        if let Some(aggregate) = plain.or(sliding) {
            let function = Arc::new(aggregate.fun().clone()).into();
            return Ok(Self { function, args: aggregate.expressions() });
        }
        let standard = any.downcast_ref().map(StandardWindowExpr::get_standard_func_expr);
        let udf = standard.and_then(|standard| standard.as_any().downcast_ref::<WindowUDFExpr>());
        let udf = udf.ok_or("the window is a custom WindowExpr")?;
        // `expressions()` would drop the offset and the default of lag and lead.
        Ok(Self { function: Arc::clone(udf.fun()).into(), args: udf.args().to_vec() })
    }
}
