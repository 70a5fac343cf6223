//! Takes a window node apart and puts it together again, losing nothing.

use std::sync::Arc;

use datafusion::common::{internal_datafusion_err, not_impl_datafusion_err, plan_datafusion_err};
use datafusion::error::Result;
use datafusion::physical_plan::windows::{
    BoundedWindowAggExec, WindowAggExec, WindowExpr, create_window_expr,
};
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};

use crate::exec::WindowNode;
use crate::stock::Invocation;
use crate::written::{Hidden, Modifiers};

/// All of a window node but its input.
#[derive(Debug)]
pub struct Parts {
    /// The windows in the direction that the query gave them. An expression supplies the function,
    /// arguments, keys and frame, and may have lost the rest.
    pub windows: Vec<(Arc<dyn WindowExpr>, Modifiers)>,
    /// Whether the node runs them in the other direction.
    pub reversed: bool,
    /// Whether the input may be split by the partition keys.
    pub can_repartition: bool,
}

impl Parts {
    /// Fails for any node that this crate didn't make.
    pub fn of(plan: &dyn ExecutionPlan) -> Result<Self> {
        let unknown = || not_impl_datafusion_err!("no codec knows {}", plan.name());
        let WindowNode { stock, hidden, .. } = plan.downcast_ref().ok_or_else(unknown)?;
        let Hidden { modifiers, reversed } = hidden.clone().map_err(|refusal| {
            not_impl_datafusion_err!("this window can't be sent to another process: {refusal}")
        })?;
        let written = stock.windows.iter().map(|window| turn(Arc::clone(window), reversed));
        let windows = written.collect::<Result<Vec<_>>>()?.into_iter().zip(modifiers).collect();
        Ok(Self { windows, reversed, can_repartition: stock.can_repartition })
    }

    /// The node again, on windrow or refused as it was before.
    pub fn into_plan(self, input: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
        if self.windows.is_empty() {
            return Err(plan_datafusion_err!("a window node needs at least one window"));
        }
        let restore = |(window, modifiers): &(Arc<dyn WindowExpr>, Modifiers)| {
            let Invocation { function, args } =
                Invocation::of(window.as_ref()).map_err(|cause| plan_datafusion_err!("{cause}"))?;
            let written = create_window_expr(
                &function,
                window.name().to_owned(),
                &args,
                window.partition_by(),
                window.order_by(),
                Arc::clone(window.get_window_frame()),
                input.schema(),
                modifiers.ignore_nulls,
                modifiers.distinct,
                modifiers.filter.clone(),
            )?;
            turn(written, self.reversed)
        };
        let windows = self.windows.iter().map(restore).collect::<Result<Vec<_>>>()?;
        let node: Arc<dyn ExecutionPlan> = if windows.iter().all(|w| w.uses_bounded_memory()) {
            let mode = InputOrderMode::Sorted;
            Arc::new(BoundedWindowAggExec::try_new(windows, input, mode, self.can_repartition)?)
        } else {
            Arc::new(WindowAggExec::try_new(windows, input, self.can_repartition)?)
        };
        let modifiers = self.windows.into_iter().map(|(_, modifiers)| modifiers).collect();
        WindowNode::around(&node, Ok(Hidden { modifiers, reversed: self.reversed }))
    }
}

fn turn(window: Arc<dyn WindowExpr>, reversed: bool) -> Result<Arc<dyn WindowExpr>> {
    if !reversed {
        return Ok(window);
    }
    let name = window.name();
    window.get_reverse_expr().ok_or_else(|| internal_datafusion_err!("{name} has no reverse"))
}
