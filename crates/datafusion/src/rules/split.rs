//! Deals the calls of one node to as few nodes as can run them.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;

use crate::config::WindrowConfig;
use crate::nodes::{Role, WindowNode};
use crate::translate::{CompiledWindows, DataFusionNode, DecimalRisk, LogicalOnly};

pub(crate) struct Split {
    original: DataFusionNode,
    logical_only: LogicalOnly,
    /// The positions of each node's calls, from the lowest node up.
    groups: Vec<Vec<usize>>,
    pub has_refusal: bool,
}

impl Split {
    pub fn new(
        original: DataFusionNode,
        logical_only: LogicalOnly,
        settings: &WindrowConfig,
    ) -> Result<Self> {
        let all = 0..original.windows.len();
        let has_refusal = CompiledWindows::new(&original, &logical_only).is_err();
        if !has_refusal || !settings.split {
            return Ok(Self { original, logical_only, groups: vec![all.collect()], has_refusal });
        }
        let mut refused = Vec::new();
        let mut taken = Vec::new();
        // A plan has one rule for decimal overflow, and these need another than sums do.
        let mut checked = Vec::new();
        for position in all {
            let alone = original.select(&[position], Arc::clone(&original.input))?;
            match CompiledWindows::new(&alone, &logical_only.select(&[position])) {
                Err(_) => refused.push(position),
                Ok(call) if call.risks.contains(&DecimalRisk::AvgFails) => checked.push(position),
                Ok(_) => taken.push(position),
            }
        }
        let has_refusal = !refused.is_empty();
        // DataFusion's operator slices every column for every partition, so it gets the fewest.
        let groups = [refused, taken, checked].into_iter().filter(|it| !it.is_empty()).collect();
        Ok(Self { original, logical_only, groups, has_refusal })
    }

    pub fn into_plan(self, role: Role) -> Result<Arc<dyn ExecutionPlan>> {
        let Self { original, logical_only, groups, .. } = self;
        let mut plan = Arc::clone(&original.input);
        for group in &groups {
            let part = original.select(group, plan)?;
            plan = Arc::new(WindowNode::new(part, Ok(logical_only.select(group)), role)?);
        }
        let made = groups.concat();
        if made.is_sorted() {
            return Ok(plan);
        }
        let width = original.input.schema().fields().len();
        let mut results = Vec::from_iter(width..width + made.len());
        results.sort_by_key(|&index| made[index - width]);
        let schema = plan.schema();
        let columns = (0..width).chain(results).map(|index| {
            let name = schema.field(index).name();
            (Arc::new(Column::new(name, index)) as Arc<dyn PhysicalExpr>, name.clone())
        });
        Ok(Arc::new(ProjectionExec::try_new(columns, plan)?))
    }
}
