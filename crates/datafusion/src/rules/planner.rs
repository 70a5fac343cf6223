//! Puts windrow into a session's planning.
//!
//! The rules have to see the logical plan, because DataFusion's physical nodes hide FILTER, IGNORE
//! NULLS and reversal. So a query planner reads it, and adds rules for that one query:
//!
//! 1. [`TakeEarly`], before sorts and shuffles are planned, takes windows that need no `SortExec`.
//! 2. [`TakeLate`], last of all, takes the rest. Sort reuse and limit push-down know only
//!    DataFusion's own nodes, and have done their work by then.
//!
//! Until then, [`Masking`] and [`StopAtWindows`] keep those rules from drawing false conclusions.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::error::Result;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::ensure_requirements::EnsureRequirements;
use datafusion::physical_optimizer::limit_pushdown_past_window::LimitPushPastWindows;
use datafusion::physical_optimizer::topk_aggregation::TopKAggregation;
use datafusion::physical_optimizer::window_topn::WindowTopN;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};

use super::early::{TakeEarly, Unseal};
use super::guards::{Masking, StopAtWindows};
use super::late::TakeLate;
use crate::config::WindrowConfig;
use crate::translate::LogicalWindows;

/// Adds [`with_windrow`](Self::with_windrow) to DataFusion's [`SessionStateBuilder`].
pub trait WithWindrow {
    /// Makes the session's SQL and DataFrame windows run on windrow.
    ///
    /// This wraps the builder's query planner and adds [`WindrowConfig`] to its configuration, so
    /// call it after `with_query_planner` and `with_config`.
    #[must_use]
    fn with_windrow(self) -> Self;
}

impl WithWindrow for SessionStateBuilder {
    fn with_windrow(mut self) -> Self {
        let options = self.config().get_or_insert_default().options_mut();
        let settings = WindrowConfig::of(options);
        options.extensions.insert(settings);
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
        let logical = LogicalWindows::read(plan, session.execution_props())?;
        let has_work = !logical.is_empty() && WindrowConfig::of(session.config_options()).enabled;
        let state = session.as_any().downcast_ref::<SessionState>().filter(|_| has_work);
        let state = state.map(|state| with_rules(state, Arc::new(logical)));
        let session = state.as_ref().map_or(session, |state| state);
        match &self.inner {
            Some(inner) => inner.create_physical_plan(plan, session).await,
            None => DefaultPhysicalPlanner::default().create_physical_plan(plan, session).await,
        }
    }
}

fn with_rules(state: &SessionState, logical: Arc<LogicalWindows>) -> SessionState {
    let mut rules = state.physical_optimizers().to_vec();
    // A table provider may plan a query of its own, under the rules made for the outer one.
    let ours = [Masking::NAME, TakeEarly::NAME, Unseal::NAME, TakeLate::NAME];
    rules.retain(|rule| !ours.contains(&rule.name()));
    for rule in rules.iter_mut().filter(|rule| rule.name() == TopKAggregation::new().name()) {
        *rule = Arc::new(StopAtWindows(Arc::clone(rule)));
    }
    // This rule must recognize an aggregate to know how far it looks ahead, and reads no order.
    let limiter = rules.iter().position(|rule| rule.name() == LimitPushPastWindows::new().name());
    if let Some(limiter) = limiter {
        rules.insert(limiter + 1, Arc::new(Masking::On));
        rules.insert(limiter, Arc::new(Masking::Off));
    }
    // Ballista's adaptive planner has no such rule here, and applies it afterwards.
    let enforcer = rules.iter().position(|rule| rule.name() == EnsureRequirements::new().name());
    if let Some(enforcer) = enforcer {
        rules.insert(enforcer + 1, Arc::new(Unseal));
    }
    let early = TakeEarly { logical: Arc::clone(&logical), may_seal: enforcer.is_some() };
    // DataFusion's own top-N is the slower one, so it gets only the windows that are left.
    let top_n = rules.iter().position(|rule| rule.name() == WindowTopN::new().name());
    rules.insert(enforcer.into_iter().chain(top_n).min().unwrap_or(rules.len()), Arc::new(early));
    rules.insert(0, Arc::new(Masking::On));
    rules.push(Arc::new(Masking::Off));
    rules.push(Arc::new(TakeLate(logical)));
    SessionStateBuilder::new_from_existing(state.clone())
        .with_session_id(state.session_id().to_owned())
        .with_physical_optimizer_rules(rules)
        .build()
}
