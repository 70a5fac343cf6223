//! Keeps DataFusion from claiming that an aggregate's results are in order where they aren't.
//!
//! It claims so for every aggregate that grows with its set of rows, such as `max`, and then drops
//! a sort by the result. But a running `max` starts with nulls, a sum wraps, and a sliding frame
//! loses rows. It finds such aggregates by a downcast, so a wrapper hides them.

use std::any::Any;
use std::sync::Arc;

use datafusion::arrow::datatypes::FieldRef;
use datafusion::error::Result;
use datafusion::logical_expr::{
    LimitEffect, PartitionEvaluator, SetMonotonicity, WindowFrame, WindowFrameBound,
    WindowFrameUnits,
};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::window::{
    PlainAggregateWindowExpr, SlidingAggregateWindowExpr, StandardWindowExpr,
    StandardWindowFunctionExpr, WindowExpr,
};

/// An aggregate's window, passed off as a window function of which nothing is known. It is only for
/// planning, and can't be evaluated.
#[derive(Clone, Debug)]
struct Masked(Arc<dyn WindowExpr>);

pub(super) fn mask(window: &Arc<dyn WindowExpr>) -> Arc<dyn WindowExpr> {
    if !has_false_order(window.as_ref()) {
        return Arc::clone(window);
    }
    let function = Arc::new(Masked(Arc::clone(window)));
    let frame = Arc::clone(window.get_window_frame());
    Arc::new(StandardWindowExpr::new(function, window.partition_by(), window.order_by(), frame))
}

pub(super) fn unmask(window: &Arc<dyn WindowExpr>) -> Arc<dyn WindowExpr> {
    let function = window.as_any().downcast_ref().map(StandardWindowExpr::get_standard_func_expr);
    let masked = function.and_then(|function| function.as_any().downcast_ref());
    Arc::clone(masked.map_or(window, |Masked(aggregate)| aggregate))
}

pub(crate) fn aggregate_of(window: &dyn WindowExpr) -> Option<&AggregateFunctionExpr> {
    let any = window.as_any();
    let plain = any.downcast_ref().map(PlainAggregateWindowExpr::get_aggregate_expr);
    plain.or(any.downcast_ref().map(SlidingAggregateWindowExpr::get_aggregate_expr))
}

/// Whether DataFusion may claim an order for its results that they don't have.
pub(super) fn has_false_order(window: &dyn WindowExpr) -> bool {
    let Some(aggregate) = aggregate_of(window) else { return false };
    if aggregate.set_monotonicity() == SetMonotonicity::NotMonotonic {
        return false;
    }
    let WindowFrame { units, start_bound, end_bound, .. } = window.get_window_frame().as_ref();
    let moving_bound = match (start_bound.is_unbounded(), end_bound.is_unbounded()) {
        (true, true) => return false,
        (true, false) => end_bound,
        (false, true) => start_bound,
        (false, false) => return true,
    };
    // An offset of months or days can move a bound backwards.
    let may_turn =
        *units == WindowFrameUnits::Range && *moving_bound != WindowFrameBound::CurrentRow;
    may_turn || aggregate.is_nullable()
}

impl StandardWindowFunctionExpr for Masked {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn field(&self) -> Result<FieldRef> {
        self.0.field()
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn expressions(&self) -> Vec<Arc<dyn PhysicalExpr>> {
        self.0.expressions()
    }

    fn create_evaluator(&self) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(self.clone()))
    }

    fn reverse_expr(&self) -> Option<Arc<dyn StandardWindowFunctionExpr>> {
        Some(Arc::new(Self(self.0.get_reverse_expr()?)))
    }

    fn limit_effect(&self) -> LimitEffect {
        LimitEffect::Unknown
    }
}

/// The planner asks an evaluator which of its two operators can run the window.
impl PartitionEvaluator for Masked {
    fn supports_bounded_execution(&self) -> bool {
        self.0.uses_bounded_memory()
    }
}
