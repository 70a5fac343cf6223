//! Checks a window's keys and frame against a schema.

use arrow_schema::{Field, Schema};

use super::catalog::Family;
use super::check_key::{check_distance, comparable};
use super::signature::Param;

use super::{
    Bound, CheckedCall, Distance, Error, Exclude, Frame, FrameUnit, Operand, Options, OrderKey,
    Over, RankedColumns, Result, Source, Window,
};

#[derive(Clone, Debug)]
pub(crate) struct CheckedWindow {
    pub name: String,
    pub call: CheckedCall,
    pub keys: WindowKeys,
    pub frame: CheckedFrame,
}

/// Windows whose keys are equal share a sort and its boundaries.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WindowKeys {
    pub partition: Vec<Operand>,
    pub order: Vec<OrderKey>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CheckedFrame {
    pub unit: FrameUnit,
    pub start: CheckedBound,
    pub end: CheckedBound,
    pub exclude: Exclude,
    pub ends: FrameEnds,
    /// The key that RANGE offsets are measured along, if there are any.
    pub range_key: Option<OrderKey>,
    /// Whether more order keys follow `range_key`, so that rows which tie on it need not be peers.
    pub has_further_keys: bool,
}

/// The EXCLUSIVE, ONLY and INCLUDE PREVAILING extensions of a RANGE frame. In standard SQL both
/// bounds are inclusive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FrameEnds {
    pub open_start: bool,
    pub open_end: bool,
    pub end_at_row: bool,
    pub include_prevailing: bool,
}

impl FrameEnds {
    pub const CLOSED: Self =
        Self { open_start: false, open_end: false, end_at_row: false, include_prevailing: false };

    fn new(frame: &Frame, keys: &WindowKeys) -> Result<Self> {
        let Frame { open_start, open_end, end_at_row, include_prevailing, .. } = *frame;
        let is_ordered_range = frame.unit == FrameUnit::Range && !keys.order.is_empty();
        if include_prevailing && (open_start || !is_ordered_range) {
            let cause =
                "INCLUDE PREVAILING needs ORDER BY, and a RANGE frame whose start isn't EXCLUSIVE";
            return Err(Error::invalid_window(cause));
        }
        if (open_start || open_end || end_at_row) && !is_ordered_range {
            return Err(Error::invalid_window(
                "EXCLUSIVE and ONLY need a RANGE frame and ORDER BY",
            ));
        }
        if end_at_row && (open_end || !matches!(frame.end, Bound::CurrentRow)) {
            let cause = "ONLY needs a frame that ends at CURRENT ROW, without EXCLUSIVE there";
            return Err(Error::invalid_window(cause));
        }
        // No key is exactly at an unbounded end.
        let has_start = !matches!(frame.start, Bound::UnboundedPreceding);
        Ok(Self {
            open_start: open_start && has_start,
            open_end: open_end && !matches!(frame.end, Bound::UnboundedFollowing),
            end_at_row,
            include_prevailing: include_prevailing && has_start,
        })
    }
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
    /// Checks the window against the input schema of `ranked`, and registers there the ordered
    /// dictionary columns that it compares.
    pub fn new(window: &Window, ranked: &mut RankedColumns, options: &Options) -> Result<Self> {
        let name = window.name();
        let schema = &ranked.input().clone();
        let mut check = || {
            let call = CheckedCall::new(&window.call, schema, options)?;
            let mut keys = WindowKeys::new(&window.over, schema, options)?;
            let measured = call.measures_distances() || window.over.has_range_offset();
            ranked.rank_keys(&mut keys.order, measured, Some(&name));
            let mut call = call.along(&keys.order)?;
            ranked.rank_call(&mut call, options, Some(&name));
            let frame = CheckedFrame::new(&window.over, &keys, schema)?;
            let frame = frame.as_read_by(&call);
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

    /// A copy of the window with each column index remapped by `position`.
    pub fn with_columns_at(&self, position: &dyn Fn(usize) -> usize) -> Self {
        let mut moved = self.clone();
        let Self { name: _, call, keys: WindowKeys { partition, order }, frame } = &mut moved;
        let CheckedFrame {
            unit: _,
            start,
            end,
            exclude: _,
            ends: _,
            range_key,
            has_further_keys: _,
        } = frame;
        let offsets = [start, end].into_iter().filter_map(|bound| match bound {
            CheckedBound::Offset(_, offset) => Some(offset),
            CheckedBound::Unbounded | CheckedBound::Current => None,
        });
        let keys = order.iter_mut().chain(range_key).map(|key| &mut key.operand);
        for operand in partition.iter_mut().chain(keys).chain(offsets).chain(call.operands_mut()) {
            if let Source::Column { index, .. } = &mut operand.source {
                *index = position(*index);
            }
        }
        moved
    }

    /// The field of the results that its kernel gives.
    pub fn field(&self) -> Field {
        Field::new(&self.name, self.call.result_type.clone(), self.call.nullable)
            .with_metadata(self.call.extension.clone())
    }

    /// The field of the results that the caller gets.
    pub fn decoded_field(&self) -> Field {
        match &self.call.ranked_result {
            Some(ranked) => self.field().with_data_type(ranked.decoded_type.clone()),
            None => self.field(),
        }
    }
}

impl WindowKeys {
    pub fn new(over: &Over, schema: &Schema, options: &Options) -> Result<Self> {
        over.join.refuse()?;
        let partition = over.partition_by.iter().map(|column| comparable(column.resolve(schema)?));
        let order = over.order_by.iter().map(|key| OrderKey::new(key, schema, options));
        Ok(Self {
            partition: partition.collect::<Result<_>>()?,
            order: order.collect::<Result<_>>()?,
        })
    }
}

impl CheckedFrame {
    /// The placeholder frame of a function that ignores its frame.
    pub const CURRENT_ROW: Self = Self {
        unit: FrameUnit::Rows,
        start: CheckedBound::Current,
        end: CheckedBound::Current,
        exclude: Exclude::NoOthers,
        ends: FrameEnds::CLOSED,
        range_key: None,
        has_further_keys: false,
    };

    pub const PARTITION: Self = Self {
        unit: FrameUnit::Rows,
        start: CheckedBound::Unbounded,
        end: CheckedBound::Unbounded,
        exclude: Exclude::NoOthers,
        ends: FrameEnds::CLOSED,
        range_key: None,
        has_further_keys: false,
    };

    /// The frame that `call` is actually evaluated over, given that its window declares this one.
    pub fn as_read_by(&self, call: &CheckedCall) -> Self {
        match call.arg_for(Param::Gap) {
            // A row starts a session if it is alone in this frame.
            Some(gap) => Self {
                unit: FrameUnit::Range,
                start: CheckedBound::Offset(Side::Preceding, gap.clone()),
                ends: FrameEnds { end_at_row: true, ..FrameEnds::CLOSED },
                range_key: call.along.clone(),
                ..Self::CURRENT_ROW
            },
            // It starts with the value that prevails in any case, but only from the start on.
            None if call.family() == Some(Family::TimeWeightedAvg) => {
                Self { ends: FrameEnds { include_prevailing: false, ..self.ends }, ..self.clone() }
            }
            None if call.uses_frame() => self.clone(),
            None => Self::CURRENT_ROW,
        }
    }

    pub fn new(over: &Over, keys: &WindowKeys, schema: &Schema) -> Result<Self> {
        let default = Frame::range(Bound::UnboundedPreceding, Bound::CurrentRow);
        let frame = over.frame.as_ref().unwrap_or(&default);
        check_bound_order(frame)?;
        if frame.unit == FrameUnit::Groups && keys.order.is_empty() {
            return Err(Error::invalid_window("a GROUPS frame needs ORDER BY"));
        }
        let bound = |bound: &Bound| -> Result<_> {
            Ok(match bound {
                // Without an order, all of a partition's rows are peers.
                Bound::CurrentRow if frame.unit == FrameUnit::Range && keys.order.is_empty() => {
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
        let start = bound(&frame.start)?;
        let end = bound(&frame.end)?;
        let mut range_key = None;
        for offset in [start.offset(), end.offset()].into_iter().flatten() {
            if frame.unit == FrameUnit::Range {
                let Some(key) = keys.order.first() else {
                    return Err(Error::invalid_window("RANGE with an offset needs ORDER BY"));
                };
                check_distance("a RANGE offset", offset, &key.operand)?;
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
        Ok(Self {
            unit: frame.unit,
            start,
            end,
            exclude: frame.exclude,
            ends: FrameEnds::new(frame, keys)?,
            has_further_keys: range_key.is_some() && keys.order.len() > 1,
            range_key,
        })
    }

    /// Whether each row's frame is its whole partition.
    pub fn covers_partition(&self) -> bool {
        self.start == CheckedBound::Unbounded
            && self.end == CheckedBound::Unbounded
            && self.exclude == Exclude::NoOthers
    }

    /// Whether its bounds or its exclusion are found from the peer groups.
    pub fn uses_peers(&self) -> bool {
        let is_current = |bound: &CheckedBound| *bound == CheckedBound::Current;
        let by_unit = match self.unit {
            FrameUnit::Rows => false,
            // If `range_key` is the only order key, searching it finds the peer group boundaries.
            FrameUnit::Range => {
                let ends_at_peers = is_current(&self.end) && !self.ends.end_at_row;
                (self.range_key.is_none() || self.has_further_keys)
                    && (is_current(&self.start) || ends_at_peers)
            }
            FrameUnit::Groups => true,
        };
        by_unit || matches!(self.exclude, Exclude::Group | Exclude::Ties)
    }

    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        let key = self.range_key.as_ref().map(|key| &key.operand);
        [self.start.offset(), self.end.offset(), key].into_iter().flatten()
    }
}

impl CheckedBound {
    pub fn side(&self) -> Option<Side> {
        if let Self::Offset(side, _) = self { Some(*side) } else { None }
    }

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
    let start = place(&frame.start);
    let end = place(&frame.end);
    if start > end || start == 4 || end == 0 {
        let cause = format!("a frame can't start at {} and end at {}", frame.start, frame.end);
        return Err(Error::invalid_window(cause));
    }
    Ok(())
}
