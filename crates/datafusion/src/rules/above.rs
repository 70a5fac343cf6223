//! What the nodes above a window do with its rows.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column, Literal};
use datafusion::physical_expr::{
    LexRequirement, OrderingRequirements, PhysicalExpr, PhysicalSortRequirement, split_conjunction,
};
use datafusion::physical_plan::ExecutionPlan;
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
    Wanted(LexRequirement),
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
        let key_below = |key: &PhysicalSortRequirement| {
            let expr = source(key.expr.downcast_ref::<Column>()?.index());
            Some(PhysicalSortRequirement::new(Arc::clone(expr), key.options))
        };
        let order = match &self.order {
            Order::Wanted(keys) => {
                let keys: Option<Vec<_>> = keys.iter().map(key_below).collect();
                keys.and_then(LexRequirement::new).map_or(Order::Ignored, Order::Wanted)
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
    fn through(&self, node: &dyn ExecutionPlan, child: usize) -> Self {
        if let Some(sort) = node.downcast_ref::<SortExec>() {
            return Self::Wanted(sort.expr().clone().into());
        }
        let is_limit = node.fetch().is_some() || node.is::<GlobalLimitExec>();
        if is_limit || (matches!(self, Self::Limited) && node.maintains_input_order()[child]) {
            return Self::Limited;
        }
        match node.required_input_ordering().swap_remove(child) {
            Some(required @ OrderingRequirements::Hard(_)) => Self::Wanted(required.into_single()),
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
