//! What a query says about its windows that DataFusion's physical nodes keep private.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::context::ExecutionProps;
use datafusion::logical_expr::expr::NullTreatment;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Expr, LogicalPlan, Window};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};

use super::datafusion_node::DataFusionNode;
use super::refusal::Refusal;

/// The clauses of a call besides its arguments.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Modifiers {
    /// `DISTINCT`.
    pub distinct: bool,
    /// `IGNORE NULLS`.
    pub ignore_nulls: bool,
    /// The predicate of `FILTER`, over the node's input.
    pub filter: Option<Arc<dyn PhysicalExpr>>,
}

/// What only the logical plan says about a window node.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LogicalOnly {
    /// One for each window.
    pub modifiers: Vec<Result<Modifiers, Refusal>>,
    /// Whether the optimizer reversed the windows, to reuse a sort in the other direction.
    pub reversed: bool,
}

impl LogicalOnly {
    /// The same for some of the windows.
    pub fn select(&self, positions: &[usize]) -> Self {
        let modifiers = positions.iter().map(|&position| self.modifiers[position].clone());
        Self { modifiers: modifiers.collect(), reversed: self.reversed }
    }
}

/// The window nodes of a logical plan.
#[derive(Debug)]
pub(crate) struct LogicalWindows(Vec<LogicalNode>);

#[derive(Debug)]
struct LogicalNode {
    names: Vec<String>,
    input_names: Vec<String>,
    windows: Result<Vec<LogicalWindow>, Refusal>,
}

#[derive(Debug)]
struct LogicalWindow {
    modifiers: Result<Modifiers, Refusal>,
    first_order: Option<SortOptions>,
}

impl LogicalWindows {
    pub fn read(plan: &LogicalPlan, props: &ExecutionProps) -> Result<Self> {
        let mut nodes = Vec::new();
        plan.apply_with_subqueries(|node| {
            if let LogicalPlan::Window(node) = node {
                nodes.push(LogicalNode::read(node, props));
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(Self(nodes))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Finds the node that `original` was planned from. No rule changes the names of its results,
    /// but two subqueries may use the same names, so the answer counts only if they all agree.
    pub fn logical_only_for(&self, original: &DataFusionNode) -> Result<LogicalOnly, Refusal> {
        original.require_plain()?;
        let names = || original.windows.iter().map(|window| window.name());
        let mut sources: Vec<_> = self.0.iter().filter(|node| names().eq(&node.names)).collect();
        let input = original.input.schema();
        let has_same_input = |node: &&LogicalNode| {
            input.fields().iter().map(|field| field.name()).eq(&node.input_names)
        };
        if sources.iter().any(has_same_input) {
            sources.retain(has_same_input);
        }
        let mut answers = sources.iter().map(|node| node.logical_only_for(original));
        let answer = answers.next().ok_or("the window is not in the logical plan")?;
        if answers.any(|other| other != answer) {
            return Err("the query has different windows of the same name".into());
        }
        answer
    }
}

impl LogicalNode {
    fn read(node: &Window, props: &ExecutionProps) -> Self {
        let name = |expr: &Expr| match expr {
            Expr::Alias(alias) => alias.name.clone(),
            _ => expr.schema_name().to_string(),
        };
        let window = |expr: &Expr| {
            let Expr::WindowFunction(call) = expr.clone().unalias_nested().data else {
                return Err("the expression is not a window function".into());
            };
            let params = call.params;
            let no_subqueries = PhysicalPlanningContext::default();
            let filter = params
                .filter
                .map(|filter| create_physical_expr(&filter, &node.schema, props, &no_subqueries))
                .transpose()
                .map_err(|_| "FILTER can't be planned apart from its query, as with a subquery");
            let distinct = params.distinct;
            let ignore_nulls = params.null_treatment == Some(NullTreatment::IgnoreNulls);
            let first_key = params.order_by.first();
            Ok(LogicalWindow {
                modifiers: filter
                    .map(|filter| Modifiers { distinct, ignore_nulls, filter })
                    .map_err(Refusal::from),
                first_order: first_key.map(|key| SortOptions::new(!key.asc, key.nulls_first)),
            })
        };
        let input = node.input.schema();
        Self {
            names: node.window_expr.iter().map(name).collect(),
            input_names: input.fields().iter().map(|field| field.name().clone()).collect(),
            windows: node.window_expr.iter().map(window).collect(),
        }
    }

    fn logical_only_for(&self, original: &DataFusionNode) -> Result<LogicalOnly, Refusal> {
        let windows = self.windows.as_ref().map_err(Refusal::clone)?;
        let reversed = windows.iter().zip(&original.windows).any(|(logical, planned)| {
            logical.first_order != planned.order_by().first().map(|key| key.options)
        });
        let modifiers = windows.iter().map(|window| window.modifiers.clone()).collect();
        Ok(LogicalOnly { modifiers, reversed })
    }
}
