//! A window's first order key as a time: a number that ascends in the window's order.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{NullBuffer, ScalarBuffer};

use super::targets::Axis;
use crate::columns::number::{Number, is_number};
use crate::kernels::keyed::{Decoder, Encoder, Persist, damaged};
use crate::spec::{Distance, Options, OrderKey, Result};

/// A key as its [`Axis`] stores it, or a null, which lies before or after all those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(i128);

impl Time {
    /// Before every key and every null.
    pub const BEGINNING: Self = Self(-(1 << 101));
    const NULL_FIRST: Self = Self(-(1 << 100));
    const NULL_LAST: Self = Self(1 << 100);
    /// After every key and every null.
    pub const NEVER: Self = Self(1 << 101);

    /// A point on the axis, which may lie beyond all keys.
    pub fn at(ticks: i128) -> Self {
        Self(ticks.clamp(Self::NULL_FIRST.0 + 1, Self::NULL_LAST.0 - 1))
    }

    #[inline(always)]
    pub fn next(self) -> Self {
        self.plus(1)
    }

    #[inline(always)]
    pub(super) fn plus(self, ticks: i64) -> Self {
        Self(self.0 + i128::from(ticks))
    }

    #[inline(always)]
    pub(super) fn is_null(self) -> bool {
        i64::try_from(self.0).is_err()
    }
}

impl Persist for Time {
    fn save(&self, out: &mut Encoder) {
        out.put(&self.0);
    }

    fn load(input: &mut Decoder) -> Result<Self> {
        let time = Self(input.get()?);
        let is_known = (Self::BEGINNING..=Self::NEVER).contains(&time);
        if is_known { Ok(time) } else { Err(damaged("a time is out of range")) }
    }
}

/// Reads an order key of numbers, dates or times of up to 64 bits.
#[derive(Clone)]
pub struct TimeAxis {
    axis: Axis,
    null: Time,
}

impl TimeAxis {
    /// `None` for any other key.
    pub fn of(key: &OrderKey, options: &Options) -> Option<Self> {
        let axis = Axis::new(key, options).ok()?;
        let null = if key.nulls_first { Time::NULL_FIRST } else { Time::NULL_LAST };
        (is_number(&key.operand.data_type) && !axis.is_wide).then_some(Self { axis, null })
    }

    /// The times of a decoded column of keys.
    pub fn times(&self, keys: ArrayRef, options: &Options) -> Result<Times> {
        let keys = self.axis.keys(keys, options)?;
        let keys = keys.as_primitive::<Int64Type>();
        let nulls = keys.nulls().filter(|nulls| nulls.null_count() > 0).cloned();
        Ok(Times { ticks: keys.values().clone(), nulls, null: self.null })
    }

    /// No frame that starts `distance` before `time`, or before a later one, has an earlier row.
    pub fn earliest_start(&self, time: Time, distance: Distance) -> Result<Time> {
        let Ok(key) = i64::try_from(time.0) else { return Ok(Time::BEGINNING) };
        let start = self.axis.earliest_start(key.to_i256(), distance)?;
        Ok(Time::at(start.to_i128().unwrap_or(i128::MIN)))
    }
}

pub struct Times {
    ticks: ScalarBuffer<i64>,
    nulls: Option<NullBuffer>,
    null: Time,
}

impl Times {
    #[inline(always)]
    pub fn get(&self, row: usize) -> Time {
        match &self.nulls {
            Some(nulls) if nulls.is_null(row) => self.null,
            Some(_) | None => Time(self.ticks[row].into()),
        }
    }
}
