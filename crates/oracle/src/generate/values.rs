//! Values of any type.

use arrow_schema::DataType::{self, *};
use num_bigint::BigInt;

use super::Dice;
use crate::model::{Value, types};

/// Seconds since 1970 near which calendars misbehave.
const AWKWARD_INSTANTS: &[i128] = &[
    1_741_503_600, // 2025-03-09, New York springs forward
    1_762_063_200, // 2025-11-02, New York falls back
    1_743_296_400, // 2025-03-30, Berlin springs forward, at a month's end
    1_761_440_400, // 2025-10-26, Berlin falls back
    1_541_300_400, // 2018-11-04, São Paulo skips midnight
    1_743_865_200, // 2025-04-05, Lord Howe falls back
    1_325_239_200, // 2011-12-30, which Apia skips
    1_709_164_800, // 2024-02-29
    1_738_281_600, // 2025-01-31
    -86_400,
];

const AWKWARD_FLOATS: &[f64] = &[
    0.0,
    -0.0,
    f64::NAN,
    -f64::NAN,
    f64::from_bits(0x7ffc << 48),
    f64::INFINITY,
    f64::NEG_INFINITY,
    1e17,
    -1e17,
    0.1,
    f64::MAX,
    f64::MIN,
    f64::MIN_POSITIVE,
    5e-324,
    f32::MAX as f64,
];

const TEXTS: &[&str] = &[
    "",
    "a",
    "a\0",
    "ab",
    "B",
    "é",
    "窗口",
    "eight by",
    "eight byt",
    "twelve bytes",
    "a text over twelve bytes",
    "a text over twelve bytez",
];

/// How the values of one column are spread.
#[derive(Clone, Copy)]
pub(super) struct Style {
    pub shape: Shape,
    /// About how many different values there are.
    pub spread: usize,
    /// The share of values that are the type's limits or the like, in percent.
    pub extremes: usize,
    pub instant: i128,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    NearZero,
    FarFromZero,
    Anywhere,
}

impl Dice<'_, '_> {
    pub fn style(&mut self, spread: usize) -> Style {
        use Shape::*;
        Style {
            shape: self.pick(&[NearZero, NearZero, NearZero, NearZero, FarFromZero, Anywhere]),
            spread,
            extremes: self.pick(&[0, 0, 0, 0, 2, 15, 70]),
            instant: self.pick(AWKWARD_INSTANTS),
        }
    }

    /// A value that isn't null, unless the type has no other.
    pub fn value(&mut self, data_type: &DataType, style: Style) -> Value {
        let step = self.around_zero(style.spread.div_ceil(2));
        self.value_at(step, data_type, style)
    }

    /// Plain numbers rise with `step`.
    pub fn value_at(&mut self, step: i64, data_type: &DataType, style: Style) -> Value {
        let mut items = |item_type, count| {
            Value::List((0..count).map(|_| self.inner_value(item_type, style)).collect())
        };
        let length = step.unsigned_abs() as usize % 4;
        match data_type {
            Null => Value::Null,
            Boolean => Value::Bool(step % 2 != 0),
            Dictionary(_, values) => self.value_at(step, values, style),
            List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
                items(item.data_type(), length)
            }
            Union(fields, _) => {
                let (id, field) = fields.iter().nth(length % 2).expect("two variants");
                Value::List(vec![Value::int(id), self.value(field.data_type(), style)])
            }
            FixedSizeList(item, size) => items(item.data_type(), *size as usize),
            Map(entry, _) => {
                let Struct(fields) = entry.data_type() else { panic!("entries are structs") };
                let entry = |key| {
                    let value = self.inner_value(fields[1].data_type(), style);
                    Value::List(vec![Value::Bytes(vec![b'a' + key as u8]), value])
                };
                Value::List((0..length).map(entry).collect())
            }
            Struct(fields) => Value::List(
                fields.iter().map(|it| self.inner_value(it.data_type(), style)).collect(),
            ),
            FixedSizeBinary(size) => Value::Bytes(step.to_le_bytes()[..*size as usize].to_vec()),
            Binary | LargeBinary | BinaryView if step < 0 => {
                Value::Bytes(step.to_be_bytes()[7 - 2 * length..].to_vec())
            }
            _ if !data_type.is_primitive() => Value::Bytes(match style.shape {
                Shape::NearZero if style.spread > 20 => step.to_string().into(),
                Shape::FarFromZero => format!("a long shared prefix {step}").into(),
                _ => TEXTS[(step + (style.instant / 3600) as i64).rem_euclid(12) as usize].into(),
            }),
            _ if data_type.is_floating() => {
                Value::Float(types::round_float(self.float(step, style), data_type))
            }
            _ => match types::interval_parts(data_type) {
                Some(parts) => {
                    // Thirty days and a day's worth of the last part tie with the part before.
                    let sizes: &[i64] = match parts.len() {
                        2 => &[1, 86_400_000],
                        _ => &[1, 30, 86_400_000_000_000],
                    };
                    let part = |&size: &i64| {
                        let size = self.pick(&[1, size]);
                        Value::int(size * self.around_zero(1))
                    };
                    Value::Interval(sizes.iter().map(part).collect())
                }
                None => Value::Int(self.integer(step, data_type, style)),
            },
        }
    }

    fn inner_value(&mut self, data_type: &DataType, style: Style) -> Value {
        if self.percent(20) {
            Value::Null
        } else {
            self.value(data_type, Style { spread: 2, ..style })
        }
    }

    fn float(&mut self, step: i64, style: Style) -> f64 {
        match style.shape {
            _ if self.percent(style.extremes) => self.pick(AWKWARD_FLOATS),
            Shape::NearZero => step as f64 / 4.0,
            Shape::FarFromZero => 1e9 + step as f64 / 10.0,
            Shape::Anywhere => step as f64 * 1.1_f64.powi(self.around_zero(300) as i32),
        }
    }

    fn integer(&mut self, step: i64, data_type: &DataType, style: Style) -> BigInt {
        let (least, greatest) = types::limits(data_type);
        let value = match (style.shape, types::tick_nanos(data_type)) {
            _ if self.percent(style.extremes) => {
                let inset = self.up_to(2);
                self.pick(&[&greatest - inset, &least + inset, &greatest / 2, inset.into()])
            }
            (Shape::Anywhere, _) => (&greatest * (self.bits() as i64)) >> (63 + self.up_to(8)),
            (shape, Some(tick)) if types::has_calendar(data_type) => {
                let days = match shape {
                    Shape::NearZero => self.around_zero(1),
                    _ => self.pick(&[0, 1, -1, 28, -28, 30, -30, 31, -31, 365]),
                };
                let seconds = match data_type {
                    Timestamp(..) => style.instant + i128::from(days * 86_400 + step * 1800),
                    _ => (style.instant / 86_400 + i128::from(days + step)) * 86_400,
                };
                BigInt::from(seconds * 1_000_000_000 / tick + i128::from(self.percent(10)))
            }
            (Shape::FarFromZero, _) => &greatest / 3 + step,
            _ if least == BigInt::ZERO => BigInt::from(step) + style.spread.div_ceil(2),
            _ => step.into(),
        };
        value.clamp(least, greatest)
    }
}
