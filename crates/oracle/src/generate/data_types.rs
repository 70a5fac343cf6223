//! Types and their encodings.

use std::sync::Arc;

use arrow_schema::DataType::{self, *};
use arrow_schema::{Field, IntervalUnit, TimeUnit, UnionMode};

use super::Dice;

/// São Paulo skipped a midnight, Lord Howe moves by half an hour, and Apia skipped a whole day.
const ZONES: &[&str] = &[
    "America/New_York",
    "Europe/Berlin",
    "America/Sao_Paulo",
    "Australia/Lord_Howe",
    "Pacific/Apia",
    "+05:30",
];

impl Dice<'_, '_> {
    pub fn integer_type(&mut self) -> DataType {
        self.pick(&[Int64, Int64, Int64, Int32, Int16, Int8, UInt64, UInt32, UInt16, UInt8])
    }

    pub fn float_type(&mut self) -> DataType {
        self.pick(&[Float64, Float64, Float64, Float32, Float32, Float16])
    }

    pub fn decimal_type(&mut self, scale: Option<i8>) -> DataType {
        type Decimal = fn(u8, i8) -> DataType;
        let widths: [(Decimal, u8); 5] =
            [(Decimal128, 38), (Decimal128, 38), (Decimal256, 76), (Decimal64, 18), (Decimal32, 9)];
        let least = scale.unwrap_or(1).max(1) as u8;
        let wide_enough: Vec<_> = widths.into_iter().filter(|it| it.1 >= least).collect();
        let (decimal, most) = self.pick(&wide_enough);
        let precision = self.pick(&[most, most, most - 2, most / 2, 5, 1]).max(least);
        let scales = [2, 0, 1, -2, precision as i8];
        decimal(precision, scale.unwrap_or(self.pick(&scales).min(precision as i8)))
    }

    pub fn number_type(&mut self) -> DataType {
        match self.up_to(4) {
            0 | 1 => self.integer_type(),
            2 | 3 => self.float_type(),
            _ => self.decimal_type(None),
        }
    }

    pub fn time_unit(&mut self) -> TimeUnit {
        use TimeUnit::*;
        self.pick(&[Second, Millisecond, Microsecond, Nanosecond])
    }

    pub fn temporal_type(&mut self) -> DataType {
        match (self.up_to(8), self.time_unit()) {
            (0, _) => Date32,
            (1, _) => Date64,
            (2, unit @ (TimeUnit::Second | TimeUnit::Millisecond)) => Time32(unit),
            (2, unit) => Time64(unit),
            (3, unit) => Duration(unit),
            (4, unit) => Timestamp(unit, None),
            (_, unit) => Timestamp(unit, Some(self.pick(ZONES).into())),
        }
    }

    pub fn interval_type(&mut self) -> DataType {
        use IntervalUnit::*;
        Interval(self.pick(&[MonthDayNano, MonthDayNano, DayTime, YearMonth]))
    }

    pub fn ordered_type(&mut self) -> DataType {
        self.type_of_depth(2)
    }

    pub fn any_type(&mut self) -> DataType {
        match self.up_to(26) {
            23 => ListView(list_item(self.type_of_depth(0))),
            25 => LargeListView(list_item(self.type_of_depth(0))),
            26 => {
                let variant =
                    |id, name, data_type| (id, Arc::new(Field::new(name, data_type, true)));
                let variants = [variant(1, "a", self.number_type()), variant(5, "b", Utf8)];
                Union(
                    variants.into_iter().collect(),
                    self.pick(&[UnionMode::Dense, UnionMode::Sparse]),
                )
            }
            24 => {
                let value = Field::new("value", self.type_of_depth(0), true);
                let entry = Struct(vec![Field::new("key", Utf8, false), value].into());
                Map(Arc::new(Field::new("entries", entry, false)), false)
            }
            _ => self.ordered_type(),
        }
    }

    fn type_of_depth(&mut self, depth: usize) -> DataType {
        match self.up_to(if depth == 0 { 16 } else { 19 }) {
            0..=8 => self.number_type(),
            9..=11 => self.pick(&[Utf8, Utf8, LargeUtf8, Utf8View]),
            12 => self.pick(&[Binary, LargeBinary, BinaryView, FixedSizeBinary(3)]),
            13 | 14 => self.temporal_type(),
            15 => self.pick(&[Boolean, Boolean, Null]),
            16 => self.interval_type(),
            _ => {
                let mut child = self.type_of_depth(depth - 1);
                if self.percent(25) && !child.is_nested() && !child.is_null() {
                    child = Dictionary(Box::new(Int32), Box::new(child));
                }
                match self.up_to(4) {
                    0 => List(list_item(child)),
                    1 => LargeList(list_item(child)),
                    2 => FixedSizeList(list_item(child), 2),
                    _ => {
                        let second = Field::new("b", self.type_of_depth(0), true);
                        Struct(vec![Field::new("a", child, true), second].into())
                    }
                }
            }
        }
    }

    /// The type itself, or a dictionary or runs of it.
    pub fn encoding(&mut self, values: &DataType, rows: usize) -> DataType {
        match self.up_to(11) {
            10 => {
                let keys = [Int32, UInt16, Int64, UInt32, Int8, UInt8];
                let keys = self.pick(if rows < 100 { &keys } else { &keys[..4] });
                Dictionary(Box::new(keys), Box::new(values.clone()))
            }
            11 => RunEndEncoded(
                Arc::new(Field::new("run_ends", self.pick(&[Int32, Int16, Int64]), false)),
                Arc::new(Field::new("values", values.clone(), true)),
            ),
            _ => values.clone(),
        }
    }
}

fn list_item(item: DataType) -> Arc<Field> {
    Arc::new(Field::new_list_field(item, true))
}

pub(super) fn is_ordered(data_type: &DataType) -> bool {
    !matches!(data_type, Map(..) | ListView(_) | LargeListView(_) | Union(..))
}
