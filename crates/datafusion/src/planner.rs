//! Puts windrow into a session's planning.
//!
//! Two things are needed that no single extension point gives. The swap has to follow every other
//! physical rule, because sort reuse and limit push-down know only the stock nodes. And it has to
//! see the logical plan, because the stock nodes hide FILTER, IGNORE NULLS and reversal. So a query
//! planner reads the logical plan, and adds a last rule for that one query.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};

use crate::exec::WindowNode;
use crate::stock::Stock;
use crate::written::WrittenWindows;

const RULE_NAME: &str = "windrow";

/// Adds [`with_windrow`](Self::with_windrow) to DataFusion's [`SessionStateBuilder`].
pub trait WithWindrow {
    /// Makes the session's SQL and DataFrame windows run on windrow.
    ///
    /// This wraps the builder's query planner, so call it after `with_query_planner`.
    #[must_use]
    fn with_windrow(self) -> Self;
}

impl WithWindrow for SessionStateBuilder {
    fn with_windrow(mut self) -> Self {
        let inner = self.query_planner().take();
        self.with_query_planner(Arc::new(Planner { inner }))
    }
}

#[derive(Debug)]
struct Planner {
    inner: Option<Arc<dyn QueryPlanner + Send + Sync>>,
}

#[async_trait]
impl QueryPlanner for Planner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let written = WrittenWindows::read(plan, session.execution_props())?;
        let state = session.as_any().downcast_ref::<SessionState>().filter(|_| !written.is_empty());
        let state = state.map(|state| with_last_rule(state, Swap(written)));
        let session = state.as_ref().map_or(session, |state| state);
        match &self.inner {
            Some(inner) => inner.create_physical_plan(plan, session).await,
            None => DefaultPhysicalPlanner::default().create_physical_plan(plan, session).await,
        }
    }
}

fn with_last_rule(state: &SessionState, swap: Swap) -> SessionState {
    let mut rules = state.physical_optimizers().to_vec();
    // A table provider may plan a query of its own, under the rule made for the outer one.
    rules.retain(|rule| rule.name() != RULE_NAME);
    rules.push(Arc::new(swap));
    SessionStateBuilder::new_from_existing(state.clone())
        .with_session_id(state.session_id().to_owned())
        .with_physical_optimizer_rules(rules)
        .build()
}

#[derive(Debug)]
struct Swap(WrittenWindows);

impl PhysicalOptimizerRule for Swap {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| {
            let Some(stock) = Stock::of(&node) else { return Ok(Transformed::no(node)) };
            let hidden = stock.require_plain().and_then(|()| self.0.hidden_in(&stock));
            Ok(Transformed::yes(Arc::new(WindowNode::new(stock, hidden)) as _))
        })
        .data()
    }

    fn name(&self) -> &str {
        RULE_NAME
    }

    fn schema_check(&self) -> bool {
        true
    }
}
