//! What the nodes above a window do with its rows.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::{BinaryExpr, Column, Literal};
use datafusion::physical_expr::{
    LexRequirement, OrderingRequirements, PhysicalExpr, PhysicalSortRequirement, split_conjunction,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;

#[derive(Clone, Default)]
pub(super) struct Above {
    pub order: Order,
    /// Rows that pass these are all that the nodes above keep.
    pub bounds: Vec<UpperBound>,
}

#[derive(Clone, Default)]
pub(super) enum Order {
    #[default]
    Ignored,
    /// A limit takes the first rows, as they come.
    Limited,
    /// Sorted by `groups` in any order and direction, and then by `within`.
    Wanted { groups: Vec<Arc<dyn PhysicalExpr>>, within: LexRequirement },
}

/// `column <= most`.
#[derive(Clone, Copy)]
pub(super) struct UpperBound {
    pub column: usize,
    pub most: usize,
}

impl Above {
    /// The same for a child of the node that this describes.
    pub fn through(&self, node: &dyn ExecutionPlan, child: usize) -> Self {
        if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
            return self.through_projection(projection);
        }
        let Some(filter) = node.downcast_ref::<FilterExec>() else {
            return Self { order: self.order.through(node, child), bounds: Vec::new() };
        };
        let mut below = match filter.projection().is_none() && node.fetch().is_none() {
            true => self.clone(),
            false => Self { order: self.order.through(node, child), bounds: Vec::new() },
        };
        let conditions = split_conjunction(filter.predicate());
        below.bounds.extend(conditions.into_iter().filter_map(UpperBound::of));
        below
    }

    fn through_projection(&self, projection: &ProjectionExec) -> Self {
        let source = |index: usize| &projection.expr()[index].expr;
        let below = |expr: &Arc<dyn PhysicalExpr>| {
            Some(Arc::clone(source(expr.downcast_ref::<Column>()?.index())))
        };
        let key_below = |key: &PhysicalSortRequirement| {
            Some(PhysicalSortRequirement::new(below(&key.expr)?, key.options))
        };
        let order = match &self.order {
            Order::Wanted { groups, within } => {
                let groups: Option<Vec<_>> = groups.iter().map(below).collect();
                let within: Option<Vec<_>> = within.iter().map(key_below).collect();
                match (groups, within.and_then(LexRequirement::new)) {
                    (Some(groups), Some(within)) => Order::Wanted { groups, within },
                    (None, _) | (_, None) => Order::Ignored,
                }
            }
            Order::Ignored | Order::Limited => self.order.clone(),
        };
        let bounds = self.bounds.iter().filter_map(|bound| {
            let column = source(bound.column).downcast_ref::<Column>()?.index();
            Some(UpperBound { column, ..*bound })
        });
        Self { order, bounds: bounds.collect() }
    }
}

impl Order {
    fn sorted_by(within: LexRequirement) -> Self {
        Self::Wanted { groups: Vec::new(), within }
    }

    /// Without its order, an aggregate such as `array_agg(x ORDER BY t)` sorts each group value by value,
    /// which costs far more than one sort of all rows. `first_value` and the like only compare.
    fn of_ordered_aggregate(node: &AggregateExec) -> Option<Self> {
        let sorts_groups = |call: &&Arc<AggregateFunctionExpr>| {
            !call.order_bys().is_empty()
                && !matches!(call.fun().name(), "first_value" | "last_value")
        };
        // The calls of a later phase name the columns of the first one's input, and not of its own.
        if !matches!(
            node.mode(),
            AggregateMode::Partial | AggregateMode::Single | AggregateMode::SinglePartitioned
        ) {
            return None;
        }
        let order = node.aggr_expr().iter().find(sorts_groups)?.order_bys();
        let within = LexRequirement::new(order.iter().cloned().map(Into::into))?;
        Some(Self::Wanted { groups: node.group_expr().input_exprs(), within })
    }

    fn through(&self, node: &dyn ExecutionPlan, child: usize) -> Self {
        if let Some(sort) = node.downcast_ref::<SortExec>() {
            return Self::sorted_by(sort.expr().clone().into());
        }
        if let Some(wanted) = node.downcast_ref().and_then(Self::of_ordered_aggregate) {
            return wanted;
        }
        let is_limit = node.fetch().is_some() || node.is::<GlobalLimitExec>();
        if is_limit || (matches!(self, Self::Limited) && node.maintains_input_order()[child]) {
            return Self::Limited;
        }
        match node.required_input_ordering().swap_remove(child) {
            Some(required @ OrderingRequirements::Hard(_)) => {
                Self::sorted_by(required.into_single())
            }
            Some(OrderingRequirements::Soft(_)) | None => Self::Ignored,
        }
    }
}

impl UpperBound {
    fn of(condition: &Arc<dyn PhysicalExpr>) -> Option<Self> {
        let comparison = condition.downcast_ref::<BinaryExpr>()?;
        let (column, operator, value) = match comparison.left().is::<Column>() {
            true => (comparison.left(), *comparison.op(), comparison.right()),
            false => (comparison.right(), comparison.op().swap()?, comparison.left()),
        };
        let column = column.downcast_ref::<Column>()?.index();
        let value = value.downcast_ref::<Literal>()?.value();
        // A rank is a UInt64, and so is what it is compared with.
        let ScalarValue::UInt64(Some(value)) = *value else { return None };
        let most = match operator {
            Operator::Eq | Operator::LtEq => value,
            Operator::Lt => value.saturating_sub(1),
            _ => return None,
        };
        Some(Self { column, most: most.try_into().ok()? })
    }
}
