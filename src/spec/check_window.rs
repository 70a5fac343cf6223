//! Checks a window's keys and frame against a schema.

use arrow_row::{RowConverter, SortField};
use arrow_schema::{DataType, Field, Schema};

use super::{
    Bound, CheckedCall, Distance, Error, Exclude, Frame, Operand, Options, Over, Result, SortKey,
    Unit, Window,
};

#[derive(Clone, Debug)]
pub(crate) struct CheckedWindow {
    pub name: String,
    pub call: CheckedCall,
    pub keys: Keys,
    pub frame: CheckedFrame,
}

/// Windows whose keys are equal share a sort and its boundaries.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Keys {
    pub partition: Vec<Operand>,
    pub order: Vec<OrderKey>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OrderKey {
    pub operand: Operand,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CheckedFrame {
    pub unit: Unit,
    pub start: CheckedBound,
    pub end: CheckedBound,
    pub exclude: Exclude,
    /// The key that RANGE offsets are measured along, if there are any.
    pub range_key: Option<OrderKey>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum CheckedBound {
    Unbounded,
    Current,
    Offset(Side, Operand),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Preceding,
    Following,
}

impl CheckedWindow {
    pub fn new(window: &Window, schema: &Schema, options: &Options) -> Result<Self> {
        let name = window.name();
        let check = || {
            let call = CheckedCall::new(&window.call, schema, options)?;
            let keys = Keys::new(&window.over, schema, options)?;
            let frame = CheckedFrame::new(&window.over, &keys, schema)?;
            let frame = if call.uses_frame() { frame } else { CheckedFrame::CURRENT_ROW };
            Ok(Self { name: name.clone(), call, keys, frame })
        };
        check().map_err(|error: Error| error.in_window(&name))
    }

    pub fn uses_peers(&self) -> bool {
        self.call.uses_peers() || self.frame.uses_peers()
    }

    /// Every column and literal that it reads.
    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        let order = self.keys.order.iter().map(|key| &key.operand);
        self.keys
            .partition
            .iter()
            .chain(order)
            .chain(self.frame.operands())
            .chain(self.call.operands())
    }

    pub fn field(&self) -> Field {
        Field::new(&self.name, self.call.result_type.clone(), self.call.nullable)
    }
}

impl Keys {
    pub fn new(over: &Over, schema: &Schema, options: &Options) -> Result<Self> {
        let partition = over.partition_by.iter().map(|column| comparable(column.resolve(schema)?));
        let order = over.order_by.iter().map(|key| OrderKey::new(key, schema, options));
        Ok(Self {
            partition: partition.collect::<Result<_>>()?,
            order: order.collect::<Result<_>>()?,
        })
    }
}

impl OrderKey {
    pub fn new(key: &SortKey, schema: &Schema, options: &Options) -> Result<Self> {
        Ok(Self {
            operand: comparable(key.column.resolve(schema)?)?,
            descending: key.descending,
            nulls_first: key.nulls_first.unwrap_or(options.null_order.nulls_first(key.descending)),
        })
    }
}

pub(super) fn comparable(operand: Operand) -> Result<Operand> {
    let has_order = RowConverter::supports_fields(&[SortField::new(operand.data_type.clone())]);
    operand.require(has_order, "values to compare need a type with an order")?;
    Ok(operand)
}

impl CheckedFrame {
    /// Stands in for the frame of a function that ignores it.
    pub const CURRENT_ROW: Self = Self {
        unit: Unit::Rows,
        start: CheckedBound::Current,
        end: CheckedBound::Current,
        exclude: Exclude::NoOthers,
        range_key: None,
    };

    pub fn new(over: &Over, keys: &Keys, schema: &Schema) -> Result<Self> {
        let default = Frame::range(Bound::UnboundedPreceding, Bound::CurrentRow);
        let frame = over.frame.as_ref().unwrap_or(&default);
        check_bound_order(frame)?;
        if frame.unit == Unit::Groups && keys.order.is_empty() {
            return Err(Error::invalid_window("a GROUPS frame needs ORDER BY"));
        }
        let bound = |bound: &Bound| -> Result<_> {
            Ok(match bound {
                // Without an order, all of a partition's rows are peers.
                Bound::CurrentRow if frame.unit == Unit::Range && keys.order.is_empty() => {
                    CheckedBound::Unbounded
                }
                Bound::CurrentRow => CheckedBound::Current,
                Bound::UnboundedPreceding | Bound::UnboundedFollowing => CheckedBound::Unbounded,
                Bound::Preceding(arg) => {
                    CheckedBound::Offset(Side::Preceding, arg.resolve(schema)?)
                }
                Bound::Following(arg) => {
                    CheckedBound::Offset(Side::Following, arg.resolve(schema)?)
                }
            })
        };
        let (start, end) = (bound(&frame.start)?, bound(&frame.end)?);
        let mut range_key = None;
        for offset in [start.offset(), end.offset()].into_iter().flatten() {
            if frame.unit == Unit::Range {
                let [key] = keys.order.as_slice() else {
                    let cause = "RANGE with an offset needs exactly one ORDER BY key";
                    return Err(Error::invalid_window(cause));
                };
                check_range_offset(offset, &key.operand)?;
                range_key = Some(key.clone());
            } else {
                let need = format_args!("a {} offset is a whole number", frame.unit);
                offset.require(offset.data_type.is_numeric(), need)?;
                if let Some(literal) = offset.literal() {
                    Distance::read(literal, 0)
                        .and_then(Distance::count)
                        .map_err(Error::before_data)?;
                }
            }
        }
        Ok(Self { unit: frame.unit, start, end, exclude: frame.exclude, range_key })
    }

    /// Whether its bounds or its exclusion are found from the peer groups.
    pub fn uses_peers(&self) -> bool {
        let is_current = |bound: &CheckedBound| *bound == CheckedBound::Current;
        let by_unit = match self.unit {
            Unit::Rows => false,
            // A null key's offset bound is its peer group's edge, which the key itself shows.
            Unit::Range => {
                self.range_key.is_none() && (is_current(&self.start) || is_current(&self.end))
            }
            Unit::Groups => true,
        };
        by_unit || matches!(self.exclude, Exclude::Group | Exclude::Ties)
    }

    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        let key = self.range_key.as_ref().map(|key| &key.operand);
        [self.start.offset(), self.end.offset(), key].into_iter().flatten()
    }
}

impl CheckedBound {
    pub fn offset(&self) -> Option<&Operand> {
        if let Self::Offset(_, offset) = self { Some(offset) } else { None }
    }
}

fn check_bound_order(frame: &Frame) -> Result<()> {
    let place = |bound: &Bound| match bound {
        Bound::UnboundedPreceding => 0,
        Bound::Preceding(_) => 1,
        Bound::CurrentRow => 2,
        Bound::Following(_) => 3,
        Bound::UnboundedFollowing => 4,
    };
    let (start, end) = (place(&frame.start), place(&frame.end));
    if start > end || start == 4 || end == 0 {
        let cause = format!("a frame can't start at {} and end at {}", frame.start, frame.end);
        return Err(Error::invalid_window(cause));
    }
    Ok(())
}

fn check_range_offset(offset: &Operand, key: &Operand) -> Result<()> {
    use DataType::*;
    let is_date = matches!(key.data_type, Date32 | Date64);
    let has_calendar = is_date || matches!(key.data_type, Timestamp(..));
    let is_time = has_calendar || matches!(key.data_type, Time32(_) | Time64(_) | Duration(_));
    let is_number = key.data_type.is_numeric() || key.data_type.is_null();
    key.require(
        is_number || is_time,
        "RANGE with an offset needs a key of numbers, dates or times",
    )?;

    let fits = match offset.data_type {
        Interval(_) | Duration(_) => is_time || key.data_type.is_null(),
        ref other => other.is_numeric() && (is_number || is_date),
    };
    let wanted = if is_number { "a number" } else { "an interval" };
    offset
        .require(fits, format_args!("a RANGE offset on {} is {wanted}", key.data_type))
        .map_err(|error| key.blame(error))?;
    if let Some(literal) = offset.literal() {
        let distance = Distance::read(literal, 0).map_err(Error::before_data)?;
        let need = "an offset in months needs a key of dates or timestamps";
        key.require(distance.months() == 0 || !is_time || has_calendar, need)?;
    }
    Ok(())
}
