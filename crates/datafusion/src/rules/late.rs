//! Takes the window nodes that are left, with the sorts that DataFusion planned for them.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;

use super::ballista::{for_ballista, is_split_by_ballista};
use super::first_rows::push_top_n;
use super::split::Split;
use crate::config::WindrowConfig;
use crate::nodes::{Role, WindowNode};
use crate::translate::LogicalWindows;

#[derive(Debug)]
pub(super) struct TakeLate(pub Arc<LogicalWindows>);

impl TakeLate {
    pub const NAME: &str = "windrow";
}

impl PhysicalOptimizerRule for TakeLate {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        options: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let settings = WindrowConfig::of(options);
        plan.transform_up(|node| {
            let Some(original) = WindowNode::untaken(&node) else {
                return if settings.top_n { push_top_n(node) } else { Ok(Transformed::no(node)) };
            };
            Ok(Transformed::yes(match self.0.logical_only_for(&original) {
                Ok(known) if is_split_by_ballista(&original, &known, options) => {
                    for_ballista(&original)?
                }
                Ok(known) => Split::new(original, known, &settings)?.into_plan(Role::Streaming)?,
                unknown => Arc::new(WindowNode::new(original, unknown, Role::Streaming)?),
            }))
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
