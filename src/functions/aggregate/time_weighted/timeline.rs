//! Where keys and the bounds of RANGE frames lie along the window's first order key.

use arrow_buffer::i256;

use crate::columns::buffer::ColumnBuffer;
use crate::columns::number::{Number, with_number};
use crate::eval::{EvalContext, Form, Inputs};
use crate::frames::Axis;
use crate::functions::aggregate::moments::scaled::Scaled;
use crate::spec::{CheckedBound, Distance, Options, OrderKey, Result, Side, Tick};

/// A point on the key's axis, at `ticks + rest`. Points ascend with the rows, also under DESC.
///
/// An exact key is all in `ticks`, so that it is subtracted before it is rounded. A float key is
/// all in `rest`.
#[derive(Clone, Copy)]
pub struct Point {
    ticks: i256,
    rest: f64,
}

impl Point {
    /// The distance to a later point, or `None` if that isn't later.
    #[inline(always)]
    pub fn until(self, later: Self) -> Option<Scaled> {
        let ticks = later.ticks.wrapping_sub(self.ticks);
        let small = ticks.to_i128().and_then(|ticks| i64::try_from(ticks).ok());
        let ticks = small.map_or_else(|| Number::to_f64(ticks), |ticks| ticks as f64);
        let distance = ticks + (later.rest - self.rest);
        (distance > 0.0).then(|| match distance {
            // Two floats can be further apart than the largest float.
            f64::INFINITY => Scaled::from(later.rest) - self.rest.into(),
            _ => distance.into(),
        })
    }
}

/// One bound of a RANGE frame that isn't UNBOUNDED.
pub enum RangeBound {
    /// A fixed distance from the row's key.
    Shifted(Point),
    /// An offset whose length depends on the date.
    Calendar(Side, Distance),
    /// An offset in the input at this index.
    Column(Side, usize),
}

impl RangeBound {
    /// Whether `row` has no offset, as a left row of a window join without a current row doesn't.
    pub fn is_missing(&self, context: EvalContext, row: usize) -> bool {
        let Self::Column(_, input) = *self else { return false };
        let offsets = context.inputs.column(input);
        let (chunk, row) = offsets.locate(row);
        offsets.chunks()[chunk].1.is_null(row)
    }
}

pub struct Timeline {
    /// The input that holds the keys.
    input: usize,
    axis: Axis,
    tick: Tick,
    is_float: bool,
    is_descending: bool,
}

impl Timeline {
    pub fn declare(key: &OrderKey, options: &Options, inputs: &mut Inputs) -> Result<Self> {
        inputs.add(&key.operand, Form::Numbers);
        Ok(Self {
            input: inputs.len() - 1,
            axis: Axis::new(key, options)?,
            tick: Tick::of(&key.operand.data_type),
            is_float: key.operand.data_type.is_floating(),
            is_descending: key.descending,
        })
    }

    pub fn declare_bound(
        &self,
        bound: &CheckedBound,
        inputs: &mut Inputs,
    ) -> Result<Option<RangeBound>> {
        let (side, offset) = match bound {
            CheckedBound::Unbounded => return Ok(None),
            CheckedBound::Current => {
                return Ok(Some(RangeBound::Shifted(Point { ticks: i256::ZERO, rest: 0.0 })));
            }
            CheckedBound::Offset(side, offset) => (*side, offset),
        };
        let Some(literal) = offset.literal() else {
            inputs.add_current(offset, Form::Arrays);
            return Ok(Some(RangeBound::Column(side, inputs.len() - 1)));
        };
        let distance = Distance::read(literal, 0)?;
        Ok(Some(match self.axis.needs_calendar(distance) {
            true => RangeBound::Calendar(side, distance),
            false => RangeBound::Shifted(self.shift(side, distance)),
        }))
    }

    fn keys<'a>(&self, context: EvalContext<'a>) -> &'a ColumnBuffer {
        context.inputs.column(self.input)
    }

    /// The point of a row whose key is finite.
    pub fn key(&self, context: EvalContext, row: usize) -> Point {
        self.point(self.keys(context), row)
    }

    /// In a window join: the point of a left row, if its key is finite.
    pub fn left_key(&self, left_keys: &ColumnBuffer, row: usize) -> Option<Point> {
        Some(self.point(left_keys, row))
            .filter(|point| left_keys.valid.get(row) && point.rest.is_finite())
    }

    fn point(&self, keys: &ColumnBuffer, row: usize) -> Point {
        let point = with_number!(keys.data_type(), K => {
            let key = keys.typed::<K>()[row];
            let rest = if K::IS_FLOAT { Number::to_f64(key) } else { 0.0 };
            Point { ticks: key.to_i256(), rest }
        });
        negated_if(self.is_descending, point)
    }

    /// The point of a bound of `row`, whose own point is `key`.
    pub fn bound(
        &self,
        context: EvalContext,
        bound: &RangeBound,
        row: usize,
        key: Point,
    ) -> Result<Point> {
        let shift = match *bound {
            RangeBound::Shifted(shift) => shift,
            RangeBound::Calendar(side, distance) => self.shift_from(key, side, distance),
            RangeBound::Column(side, input) => {
                let offsets = context.inputs.column(input);
                let (chunk, row) = offsets.locate(row);
                self.shift_from(key, side, Distance::read(&offsets.chunks()[chunk].1, row)?)
            }
        };
        Ok(Point { ticks: key.ticks.wrapping_add(shift.ticks), rest: key.rest + shift.rest })
    }

    /// How far any offset moves this key.
    fn shift_from(&self, key: Point, side: Side, distance: Distance) -> Point {
        let value = negated_if(self.is_descending, key).ticks.as_i128() as i64;
        let (by_calendar, elapsed) = self.axis.calendar_ticks(value, distance, side);
        let shift = self.shift(side, elapsed);
        Point { ticks: shift.ticks.wrapping_add(i256::from_i128(by_calendar)), ..shift }
    }

    /// How far an offset of a fixed length moves a key.
    fn shift(&self, side: Side, distance: Distance) -> Point {
        let length = if self.is_float {
            Point { ticks: i256::ZERO, rest: distance.to_f64() }
        } else {
            let steps = distance.steps(self.tick);
            let fraction = || distance.in_ticks(self.tick) - Number::to_f64(steps.whole);
            let rest = if steps.has_remainder { fraction().clamp(0.0, 1.0) } else { 0.0 };
            Point { ticks: steps.whole, rest }
        };
        negated_if(side == Side::Preceding, length)
    }
}

#[inline(always)]
fn negated_if(is_negated: bool, point: Point) -> Point {
    if is_negated { Point { ticks: point.ticks.wrapping_neg(), rest: -point.rest } } else { point }
}
