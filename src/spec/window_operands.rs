//! Walks over all that a window reads, for the planner of expressions.

use super::arg::Reference;
use super::{Arg, Bound, Column, Expr, Result, Window};

impl Window {
    /// The expressions that stand in place of its columns, and in place of a left table's keys.
    pub(crate) fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let Self { call, over, alias: _ } = self;
        let bounds = over.frame.iter().flat_map(|frame| [&frame.start, &frame.end]);
        let offsets = bounds.filter_map(|bound| match bound {
            Bound::Preceding(offset) | Bound::Following(offset) => Some(offset),
            Bound::UnboundedPreceding | Bound::CurrentRow | Bound::UnboundedFollowing => None,
        });
        let args = call.args.iter().chain(&call.half_life).chain(offsets);
        let args = args.filter_map(|arg| match arg {
            Arg::Column(column) => Some(column),
            Arg::Literal(_) => None,
        });
        let keys = call.order_by.iter().chain(&over.order_by).map(|key| &key.column);
        let columns = args.chain(&call.filter).chain(&over.partition_by).chain(keys);
        columns.chain(&over.join.left_keys).filter_map(|column| match &column.0 {
            Reference::Expr(expr) => Some(expr),
            Reference::Name(_) | Reference::Index(_) => None,
        })
    }

    /// A copy in which `replace` has replaced each argument, offset, filter and key. A literal in
    /// place of a filter or a key becomes an expression.
    pub(crate) fn map_operands(
        &self,
        replace: &mut dyn FnMut(&Arg, OperandRole) -> Result<Arg>,
    ) -> Result<Self> {
        let mut window = self.clone();
        let Self { call, over, alias: _ } = &mut window;
        let bounds = over.frame.iter_mut().flat_map(|frame| [&mut frame.start, &mut frame.end]);
        let offsets = bounds.filter_map(|bound| match bound {
            Bound::Preceding(offset) | Bound::Following(offset) => Some(offset),
            Bound::UnboundedPreceding | Bound::CurrentRow | Bound::UnboundedFollowing => None,
        });
        for arg in call.args.iter_mut().chain(&mut call.half_life).chain(offsets) {
            *arg = replace(arg, OperandRole::Argument)?;
        }
        let keys = call.order_by.iter_mut().chain(&mut over.order_by).map(|key| &mut key.column);
        for column in call.filter.iter_mut().chain(&mut over.partition_by).chain(keys) {
            *column = match replace(&Arg::Column(column.clone()), OperandRole::Key)? {
                Arg::Column(column) => column,
                literal @ Arg::Literal(_) => Column::from(Expr::from(literal)),
            };
        }
        Ok(window)
    }
}

/// What may stand in one of a window's places.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OperandRole {
    /// A column or a literal.
    Argument,
    /// Only a column: a key or a filter.
    Key,
}
