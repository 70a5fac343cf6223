//! Keeps DataFusion's own rules from giving wrong answers around the window nodes that are still its own.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;

use super::early::Unseal;
use crate::nodes::{Sealed, WindowNode};

type Plan = Arc<dyn ExecutionPlan>;

/// Hides the false orders that DataFusion claims for some results, or shows the windows as they are.
#[derive(Debug)]
pub(super) enum Masking {
    On,
    Off,
}

impl Masking {
    pub const NAME: &str = "windrow_masking";
}

impl PhysicalOptimizerRule for Masking {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        plan.transform_up(|node| {
            let stock = WindowNode::untaken(&node).filter(|stock| stock.has_false_order());
            Ok(match (stock, self) {
                (None, _) => Transformed::no(node),
                (Some(stock), Self::On) => Transformed::yes(stock.masked()?),
                (Some(stock), Self::Off) => Transformed::yes(stock.unmasked()?),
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

/// Applies a rule above and below each window node, but never through one.
///
/// `TopKAggregation` takes a limit through any node that keeps its number of rows, and a window
/// would then see only a few of an aggregate's groups.
#[derive(Debug)]
pub(super) struct StopAtWindows(pub Arc<dyn PhysicalOptimizerRule + Send + Sync>);

impl PhysicalOptimizerRule for StopAtWindows {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        let sealed = plan.transform_up(|node| {
            Ok(match WindowNode::untaken(&node) {
                Some(_) => Transformed::yes(Arc::new(Sealed(self.0.optimize(node, options)?))),
                None => Transformed::no(node),
            })
        });
        Unseal.optimize(self.0.optimize(sealed.data()?, options)?, options)
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        self.0.schema_check()
    }
}
