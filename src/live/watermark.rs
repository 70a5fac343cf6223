//! The promise that no later row is earlier than some time.

use std::collections::HashMap;

use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

use crate::columns::decode::decode;
use crate::frames::{Time, TimeAxis};
use crate::plan::Plan;
use crate::spec::{Error, Options, OrderKey, Result, cast_strictly, type_name};

/// The order key along which time advances.
#[derive(Clone)]
pub struct TimeKey {
    key: OrderKey,
    axis: TimeAxis,
    /// Whether it is one of the plan's input columns, which all levels have. Else the first level has it.
    is_input: bool,
}

impl TimeKey {
    /// The first order key of the plan's windows, but for keys that are computed from other windows.
    pub fn of(plan: &Plan) -> Result<Self> {
        let width = plan.input_schema().fields().len();
        let mut found: Option<Self> = None;
        for (number, level) in plan.levels.iter().enumerate() {
            for window in &level.stages.windows {
                let Some(key) = window.keys.order.first() else { continue };
                let column = level.ranked.input_index(&key.operand);
                let is_input = column.is_some_and(|column| column < width);
                if !is_input && number > 0 {
                    continue;
                }
                let refusal = |cause| {
                    key.operand.with_column(Error::invalid_window(cause)).in_window(&window.name)
                };
                let axis =
                    TimeAxis::of(key, plan.options()).filter(|_| column == key.operand.index());
                let axis = axis.ok_or_else(|| {
                    refusal("time advances along a first order key of numbers, dates or times of up to 64 bits")
                })?;
                if !found.get_or_insert(Self { key: key.clone(), axis, is_input }).is(key, number) {
                    return Err(refusal(
                        "time advances only if all windows have the same first order key",
                    ));
                }
            }
        }
        found.ok_or_else(|| {
            Error::invalid_window("time advances only along an order key, and no window has one")
        })
    }

    /// Whether a first order key of this level is this one.
    pub fn is(&self, key: &OrderKey, level: usize) -> bool {
        key.operand.index() == self.key.operand.index()
            && key.descending == self.key.descending
            && (self.is_input || level == 0)
    }

    pub fn data_type(&self) -> &DataType {
        &self.key.operand.data_type
    }

    /// A caller's time in the key's type. No key lies between a time and its nearest values of that
    /// type, so rounding keeps the promise true.
    pub fn convert(&self, time: &ArrayRef, options: &Options) -> Result<Watermark> {
        let wanted = self.data_type();
        let refusal = |cause: String| self.key.operand.with_column(Error::invalid_data(cause));
        let time = decode(time)?;
        if time.len() != 1 || time.logical_null_count() > 0 {
            return Err(refusal(
                "the time to advance to must be one value that isn't null".to_owned(),
            ));
        }
        if !are_comparable(time.data_type(), wanted) {
            let [given, wanted] = [time.data_type(), wanted].map(type_name);
            return Err(refusal(format!(
                "a time of {given} can't be compared with a key of {wanted}"
            )));
        }
        let value =
            cast_strictly(&time, wanted).map_err(|error| self.key.operand.with_column(error))?;
        if crate::eval::conditions::nan_as_null(value.clone(), f64::INFINITY)?.null_count() > 0 {
            return Err(refusal("the time to advance to is NaN".to_owned()));
        }
        let value = crate::columns::compact::compact(&value)?;
        Ok(Watermark { time: self.axis.times(value.clone(), options)?.get(0), value })
    }
}

/// Text is read as the key's type. A time with a zone and one without would be hours apart in silence.
fn are_comparable(given: &DataType, key: &DataType) -> bool {
    use DataType::*;
    match (given, key) {
        (Utf8 | LargeUtf8 | Utf8View, _) => true,
        (Timestamp(_, given), Timestamp(_, key)) => given.is_some() == key.is_some(),
        (Timestamp(_, None) | Date32 | Date64, Timestamp(_, None) | Date32 | Date64) => true,
        (Time32(_) | Time64(_), Time32(_) | Time64(_)) | (Duration(_), Duration(_)) => true,
        _ => given.is_numeric() && key.is_numeric(),
    }
}

#[derive(Clone)]
pub struct Watermark {
    /// One value of the key's type.
    pub value: ArrayRef,
    pub time: Time,
}

/// A watermark as one stage sees it. Rows that wait in an earlier level have yet to arrive.
pub struct KeyWatermarks {
    pub time: Time,
    /// The earliest such row of each key that has one.
    pub held_back: HashMap<u32, Time>,
}

impl KeyWatermarks {
    pub fn of(&self, key: u32) -> Time {
        if self.held_back.is_empty() {
            return self.time;
        }
        self.held_back.get(&key).map_or(self.time, |&time| time.min(self.time))
    }
}
