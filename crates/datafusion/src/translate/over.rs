//! Translates the OVER clause.

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{WindowFrameBound, WindowFrameUnits};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::window::WindowExpr;
use datafusion::physical_plan::InputOrderMode;
use windrow::{Bound, Column, Frame, InputOrder, Over, SortKey};

use super::call::{literal, scalar};
use super::columns::Columns;
use super::datafusion_node::DataFusionNode;
use super::refusal::{Refusal, refuse};

pub(crate) fn translate_over(
    window: &dyn WindowExpr,
    columns: &mut Columns,
) -> Result<Over, Refusal> {
    let frame = window.get_window_frame();
    let offsets: Vec<_> =
        [&frame.start_bound, &frame.end_bound].into_iter().filter_map(offset).collect();
    let measures_keys = frame.units == WindowFrameUnits::Range && !offsets.is_empty();
    if measures_keys && let Some(key) = window.order_by().first() {
        let key = key.expr.data_type(&columns.schema).map_err(refuse)?;
        offsets.iter().try_for_each(|offset| require_exact(&key, offset))?;
    }

    // Constant keys don't separate rows. DataFusion adds one to a RANGE frame without ORDER BY.
    let needs_order = measures_keys || frame.units == WindowFrameUnits::Groups;
    let mut over = Over::new();
    for key in window.partition_by().iter().filter(|key| literal(key).is_none()) {
        over = over.partition_by(Column::at(columns.place(key, None)));
    }
    for key in window.order_by().iter().filter(|key| needs_order || literal(&key.expr).is_none()) {
        over = over.order_by(sort_key(key, columns));
    }

    let start = bound(&frame.start_bound)?;
    let end = bound(&frame.end_bound)?;
    Ok(over.frame(match frame.units {
        WindowFrameUnits::Rows => Frame::rows(start, end),
        WindowFrameUnits::Range => Frame::range(start, end),
        WindowFrameUnits::Groups => Frame::groups(start, end),
    }))
}

fn sort_key(key: &PhysicalSortExpr, columns: &mut Columns) -> SortKey {
    key_at(columns.place(&key.expr, None), key.options)
}

pub(super) fn key_at(position: usize, options: SortOptions) -> SortKey {
    let column = Column::at(position);
    let key = if options.descending { SortKey::desc(column) } else { SortKey::asc(column) };
    if options.nulls_first { key.nulls_first() } else { key.nulls_last() }
}

/// What a node's mode promises of its input, unless that is sorted by all keys.
pub(crate) fn interleaved_order(
    node: &DataFusionNode,
    columns: &mut Columns,
) -> Option<InputOrder> {
    let sorted_keys = match &node.mode {
        InputOrderMode::Sorted => return None,
        InputOrderMode::PartiallySorted(positions) => &positions[..],
        InputOrderMode::Linear => &[],
    };
    let window = &node.windows[0];
    let keys = sorted_keys.iter().map(|&position| &window.partition_by()[position]);
    let keys = keys.filter(|key| literal(key).is_none());
    let order = InputOrder::grouped_by(keys.map(|key| Column::at(columns.place(key, None))));
    let time = window.order_by().first().filter(|key| literal(&key.expr).is_none());
    let time = time.map(|key| sort_key(key, columns));
    Some(order.sorted_by(time).interleaved())
}

/// DataFusion spells UNBOUNDED as a null offset.
fn offset(bound: &WindowFrameBound) -> Option<&ScalarValue> {
    match bound {
        WindowFrameBound::Preceding(offset) | WindowFrameBound::Following(offset) => {
            Some(offset).filter(|offset| !offset.is_null())
        }
        WindowFrameBound::CurrentRow => None,
    }
}

fn bound(bound: &WindowFrameBound) -> Result<Bound, Refusal> {
    let offset = offset(bound).map(scalar).transpose()?;
    Ok(match bound {
        WindowFrameBound::Preceding(_) => {
            offset.map_or(Bound::UnboundedPreceding, Bound::Preceding)
        }
        WindowFrameBound::CurrentRow => Bound::CurrentRow,
        WindowFrameBound::Following(_) => {
            offset.map_or(Bound::UnboundedFollowing, Bound::Following)
        }
    })
}

/// DataFusion rounds a RANGE bound to the key's type and windrow doesn't, so where that rounding
/// can happen the two may pick different rows.
fn require_exact(key: &DataType, offset: &ScalarValue) -> Result<(), Refusal> {
    let tick_nanos = match key {
        DataType::Dictionary(_, values) => return require_exact(values, offset),
        DataType::Float16 | DataType::Float32 => {
            return Err(format!("DataFusion rounds RANGE bounds to {key}").into());
        }
        DataType::Date32 | DataType::Date64 => 86_400_000_000_000,
        DataType::Timestamp(TimeUnit::Second, _) => 1_000_000_000,
        DataType::Timestamp(TimeUnit::Millisecond, _) => 1_000_000,
        DataType::Timestamp(TimeUnit::Microsecond, _) => 1_000,
        _ => 1,
    };
    match offset {
        ScalarValue::IntervalMonthDayNano(Some(span)) if span.nanoseconds % tick_nanos != 0 => {
            Err(format!("DataFusion rounds a RANGE offset that is finer than {key}").into())
        }
        _ => Ok(()),
    }
}
