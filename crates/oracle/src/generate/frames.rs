//! Frames, with offsets that land on and beside the keys.

use arrow_schema::{DataType, IntervalUnit};
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive};
use windrow::Exclude;

use super::{Dice, Draft};
use crate::model::{Edge, Frame, Key, Operand, Query, Unit, Value, types};

pub(super) fn is_range_key(data_type: &DataType) -> bool {
    data_type.is_numeric() || types::tick_nanos(data_type).is_some()
}

impl Draft<'_, '_> {
    /// The column of a window's first order key, if distances can be measured along it.
    pub fn range_key(&self, order_by: &[Key]) -> Option<usize> {
        let key = order_by.first()?;
        let data_type = &self.table.columns[key.column].data_type;
        let has_length = self.has_interval_lengths && matches!(data_type, DataType::Interval(_));
        (is_range_key(data_type) || has_length).then_some(key.column)
    }

    /// Sometimes opens the ends of a query's RANGE frame, or stops it at the row.
    pub fn frame_ends(&mut self, query: &mut Query) {
        let Some(frame) = query.frame.as_ref().filter(|frame| frame.unit == Unit::Range) else {
            return;
        };
        if !query.order_by.is_empty() && self.dice.percent(35) {
            query.open_start = self.dice.percent(50);
            query.end_at_row = matches!(frame.end, Edge::Current) && self.dice.percent(50);
            query.open_end = !query.end_at_row && self.dice.percent(50);
            query.include_prevailing = !query.open_start && self.dice.percent(60);
        }
    }

    pub fn frame(&mut self, order_by: &[Key]) -> Frame {
        let range_key = self.range_key(order_by);
        let unit = match self.dice.up_to(5) {
            2 if !order_by.is_empty() => Unit::Groups,
            3 => Unit::Range,
            4 | 5 if range_key.is_some() => Unit::Range,
            _ => Unit::Rows,
        };
        // Each bound's place among UNBOUNDED, PRECEDING, CURRENT ROW, FOLLOWING and UNBOUNDED.
        let (start, end) = match (unit, range_key) {
            (Unit::Range, None) => self.dice.pick(&[(0, 2), (0, 4), (2, 2), (2, 4)]),
            _ => {
                let start = self.dice.pick(&[1, 1, 1, 1, 0, 0, 2, 3]);
                (start, self.dice.pick(&[2, 3, 3, 1, 4]).max(start))
            }
        };
        let [start, end] = [start, end].map(|place| match place {
            1 => Edge::Preceding(self.offset(range_key.filter(|_| unit == Unit::Range))),
            2 => Edge::Current,
            3 => Edge::Following(self.offset(range_key.filter(|_| unit == Unit::Range))),
            _ => Edge::Unbounded,
        });
        let exclude = match self.dice.percent(30) {
            true => self.dice.pick(&[Exclude::CurrentRow, Exclude::Group, Exclude::Ties]),
            false => Exclude::NoOthers,
        };
        Frame { unit, start, end, exclude }
    }

    pub fn offset(&mut self, range_key: Option<usize>) -> Operand {
        let Some(key) = range_key else { return self.count_offset() };
        let key = self.table.columns[key].clone();
        let is_date = matches!(key.data_type, DataType::Date32 | DataType::Date64);
        let is_interval = matches!(key.data_type, DataType::Interval(_));
        let tick = types::tick_nanos(&key.data_type).or(is_interval.then_some(1));
        let gap = |dice: &mut Dice| dice.gap(&key.values);
        if let Some(tick) = tick.filter(|_| !is_date || self.dice.percent(70)) {
            let has_months =
                types::has_calendar(&key.data_type) || is_interval || self.dice.percent(3);
            let data_type = match self.dice.interval_type() {
                DataType::Interval(IntervalUnit::YearMonth) if !has_months => {
                    DataType::Duration(self.dice.time_unit())
                }
                _ if self.dice.percent(15) => DataType::Duration(self.dice.time_unit()),
                interval => interval,
            };
            let draw = |dice: &mut Dice| {
                let nanos = (gap(dice) * BigInt::from(tick)).to_integer();
                dice.span(nanos, has_months, &data_type)
            };
            return self.operand(data_type.clone(), draw, &bad_offsets(&data_type));
        }
        let unit = match tick {
            Some(tick) => BigRational::new(tick.into(), types::NANOS_PER_DAY.into()),
            None => types::unit(&key.data_type),
        };
        let data_type = match self.dice.up_to(2) {
            0 if !is_date => key.data_type.clone(),
            _ => self.dice.number_type(),
        };
        let draw = |dice: &mut Dice| {
            let fraction = BigRational::new(dice.pick(&[0, 0, 0, 0, 5, 9]).into(), 10.into());
            let number = (gap(dice) + fraction) * &unit;
            dice.number(&number, &data_type)
        };
        self.operand(data_type.clone(), draw, &bad_offsets(&data_type))
    }

    fn count_offset(&mut self) -> Operand {
        let data_type = match self.dice.percent(8) {
            true => self.dice.pick(&[DataType::Float64, DataType::Decimal128(38, 0)]),
            false => self.dice.integer_type(),
        };
        let mut bad = bad_offsets(&data_type);
        bad.extend(data_type.is_floating().then_some(Value::Float(1.5)));
        let rows = self.table.rows;
        let draw = |dice: &mut Dice| {
            let count = BigRational::from(BigInt::from(dice.count(rows)));
            dice.number(&count, &data_type)
        };
        self.operand(data_type.clone(), draw, &bad)
    }
}

fn bad_offsets(data_type: &DataType) -> Vec<Value> {
    let mut bad = vec![Value::Null];
    if data_type.is_floating() {
        bad.extend([-0.5, f64::NAN, f64::NEG_INFINITY].map(Value::Float));
    } else if let Some(parts) = types::interval_parts(data_type) {
        bad.push(Value::Interval(
            [1, -1, 1][..parts.len()].iter().map(|&it| Value::int(it)).collect(),
        ));
    } else if !data_type.is_unsigned_integer() {
        bad.push(Value::int(-1));
    }
    bad
}

impl Dice<'_, '_> {
    /// A number of rows or groups: narrow, wide, or at the edge of some integer type.
    pub fn count(&mut self, rows: usize) -> u64 {
        match self.up_to(15) {
            0..=6 => self.up_to(3) as u64,
            7..=10 => self.up_to((rows / 4).min(70)) as u64,
            11..=14 => self.up_to(rows) as u64,
            _ => self.pick(&[i32::MAX as u64, 1 << 31, 1 << 32, i64::MAX as u64, u64::MAX]),
        }
    }

    /// A distance in stored values: a small one, or that between two of the keys.
    fn gap(&mut self, keys: &[Value]) -> BigRational {
        let mut key = || match keys.get(self.up_to(keys.len())) {
            Some(Value::Int(key)) => Some(BigRational::from(key.clone())),
            Some(Value::Float(key)) => BigRational::from_float(*key),
            Some(key @ Value::Interval(_)) => Some(BigRational::from(key.length())),
            _ => None,
        };
        match (key(), key(), self.percent(60)) {
            (Some(a), Some(b), true) => (a - b).abs(),
            _ => BigInt::from(self.up_to(4)).into(),
        }
    }

    /// About `number`, or rarely the most that the type holds.
    fn number(&mut self, number: &BigRational, data_type: &DataType) -> Value {
        let is_huge = self.percent(3);
        if data_type.is_floating() {
            let huge = self.pick(&[f64::INFINITY, f64::MAX]);
            let number = number.to_f64().filter(|_| !is_huge).unwrap_or(huge);
            return Value::Float(types::round_float(number, data_type));
        }
        let greatest = types::limits(data_type).1;
        let digits = (number / types::unit(data_type)).to_integer();
        Value::Int(if is_huge { greatest } else { digits.min(greatest) })
    }

    fn span(&mut self, nanos: BigInt, has_months: bool, data_type: &DataType) -> Value {
        const HOUR: i64 = 3_600_000_000_000;
        let by_calendar = self.percent(50);
        let mut part = |choices: &[i32]| match self.percent(2) {
            true => Value::int(i32::MAX),
            false => Value::int(if by_calendar { self.pick(choices) } else { 0 }),
        };
        let months = part(&[0, 0, 1, 1, 2, 12]);
        let days = part(&[0, 1, 1, 2, 30]);
        let months = if has_months { months } else { Value::int(0) };
        let nanos = match by_calendar {
            true => self.pick(&[0, 0, 0, 1, HOUR / 2, HOUR, 36 * HOUR]).into(),
            false => nanos,
        };
        let elapsed = |tick: i128, most: i64| Value::Int((nanos / tick).min(most.into()));
        match data_type {
            DataType::Interval(IntervalUnit::YearMonth) => Value::int(self.pick(&[1, 0, 2, 12])),
            DataType::Interval(IntervalUnit::DayTime) => {
                Value::Interval(vec![days, elapsed(1_000_000, i32::MAX.into())])
            }
            DataType::Interval(_) => Value::Interval(vec![months, days, elapsed(1, i64::MAX)]),
            _ => elapsed(types::tick_nanos(data_type).expect("a duration"), i64::MAX),
        }
    }
}
