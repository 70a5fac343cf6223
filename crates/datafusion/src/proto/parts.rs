//! Takes a window node apart and puts it together again, losing nothing.

use std::sync::Arc;

use datafusion::common::{internal_datafusion_err, not_impl_datafusion_err, plan_datafusion_err};
use datafusion::error::Result;
use datafusion::physical_plan::windows::{WindowExpr, create_window_expr};
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};
use windrow::Plan;

use crate::nodes::{Role, WindowNode};
use crate::translate::{DataFusionNode, Invocation, LogicalOnly, Modifiers, Refusal};

/// All of a window node but its input.
#[derive(Debug)]
pub(super) struct Parts {
    /// The windows in the direction that the query gave them. An expression supplies the function,
    /// arguments, keys and frame, and may have lost the rest.
    pub windows: Vec<(Arc<dyn WindowExpr>, Modifiers)>,
    /// Whether the node runs them in the other direction.
    pub reversed: bool,
    /// Whether the input may be split by the partition keys.
    pub can_repartition: bool,
    /// How far the input is sorted by the partition keys.
    pub mode: InputOrderMode,
    /// What it does with them.
    pub role: Role,
}

impl Parts {
    /// Nothing, for a node that this crate didn't make.
    pub fn of(plan: &dyn ExecutionPlan) -> Result<Option<Self>> {
        let Some(WindowNode { original, logical_only, role, .. }) = WindowNode::of(plan) else {
            return Ok(None);
        };
        let unknown = |refusal: Refusal| {
            not_impl_datafusion_err!("this window can't be sent to another process: {refusal}")
        };
        let LogicalOnly { modifiers, reversed } = logical_only.clone().map_err(unknown)?;
        let as_written = original.windows.iter().zip(modifiers).map(|(window, modifiers)| {
            Ok((reverse_if(Arc::clone(window), reversed)?, modifiers.map_err(unknown)?))
        });
        let windows = as_written.collect::<Result<_>>()?;
        let can_repartition = original.can_repartition;
        Ok(Some(Self {
            windows,
            reversed,
            can_repartition,
            mode: original.mode.clone(),
            role: *role,
        }))
    }

    /// What windrow runs for a node, unless it refused the node or the node is another crate's.
    pub fn windrow_plan(plan: &dyn ExecutionPlan) -> Option<&Plan> {
        WindowNode::of(plan)?.compiled.as_ref().ok().map(|compiled| &compiled.plan)
    }

    /// The node again, on windrow or refused as it was before.
    pub fn into_plan(self, input: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
        if self.windows.is_empty() {
            return Err(plan_datafusion_err!("a window node needs at least one window"));
        }
        let restore = |window: &Arc<dyn WindowExpr>, modifiers: &Modifiers| {
            let Invocation { function, args } =
                Invocation::of(window.as_ref()).map_err(|cause| plan_datafusion_err!("{cause}"))?;
            let as_written = create_window_expr(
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
            reverse_if(as_written, self.reversed)
        };
        let windows = self.windows.iter().map(|(window, modifiers)| restore(window, modifiers));
        let windows = windows.collect::<Result<Vec<_>>>()?;
        let original = DataFusionNode::new(windows, input, self.can_repartition, self.mode)?;
        let modifiers = self.windows.into_iter().map(|(_, modifiers)| Ok(modifiers)).collect();
        let logical_only = LogicalOnly { modifiers, reversed: self.reversed };
        Ok(Arc::new(WindowNode::new(original, Ok(logical_only), self.role)?))
    }
}

fn reverse_if(window: Arc<dyn WindowExpr>, reversed: bool) -> Result<Arc<dyn WindowExpr>> {
    if !reversed {
        return Ok(window);
    }
    let name = window.name();
    window.get_reverse_expr().ok_or_else(|| internal_datafusion_err!("{name} has no reverse"))
}
