//! The kinds of operands that each operator takes.

use arrow_schema::DataType::{self, *};
use windrow::Op;

use crate::generate::Dice;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Flag,
    Integer,
    Number,
    Text,
    Bytes,
    Date,
    /// A date, or a timestamp without a zone.
    Local,
    /// A date, or a timestamp with a zone.
    Zoned,
    TimeOfDay,
    /// A duration or an interval.
    Length,
}

use Kind::*;

/// Values of one of these kinds can be compared, and can be the branches of a CASE.
pub(super) const COMPARABLE: &[Kind] =
    &[Number, Number, Number, Integer, Flag, Text, Bytes, Local, Zoned, TimeOfDay, Length];

/// The kinds that an operator takes, if it takes a fixed number of operands that needn't be alike.
pub(super) fn signatures(op: Op) -> Option<&'static [&'static [Kind]]> {
    Some(match op {
        Op::Add => &[
            &[Number, Number],
            &[Local, Length],
            &[Zoned, Length],
            &[Length, Local],
            &[Length, Zoned],
            &[Date, Integer],
            &[Integer, Date],
            &[TimeOfDay, Length],
            &[Length, TimeOfDay],
            &[Length, Length],
        ],
        Op::Subtract => &[
            &[Number, Number],
            &[Local, Local],
            &[Zoned, Zoned],
            &[Local, Length],
            &[Zoned, Length],
            &[Date, Integer],
            &[TimeOfDay, TimeOfDay],
            &[TimeOfDay, Length],
            &[Length, Length],
        ],
        Op::Multiply => &[&[Number, Number], &[Length, Number], &[Number, Length]],
        Op::Divide => {
            &[&[Number, Number], &[Integer, Integer], &[Length, Number], &[Length, Length]]
        }
        Op::Remainder => &[&[Number, Number], &[Length, Length]],
        Op::Negate | Op::Abs | Op::Sign => &[&[Number], &[Length]],
        Op::Ln | Op::Exp | Op::Sqrt => &[&[Number]],
        Op::Power => &[&[Number, Number]],
        Op::Not => &[&[Flag]],
        _ => return None,
    })
}

impl Kind {
    pub fn has(self, data_type: &DataType) -> bool {
        match self {
            Flag => *data_type == Boolean,
            Integer => data_type.is_integer(),
            Number => data_type.is_numeric(),
            Text => data_type.is_string(),
            Bytes => matches!(data_type, Binary | LargeBinary | BinaryView),
            Date => matches!(data_type, Date32 | Date64),
            Local => matches!(data_type, Date32 | Date64 | Timestamp(_, None)),
            Zoned => matches!(data_type, Date32 | Date64 | Timestamp(_, Some(_))),
            TimeOfDay => matches!(data_type, Time32(_) | Time64(_)),
            Length => matches!(data_type, Duration(_) | Interval(_)),
        }
    }
}

impl Dice<'_, '_> {
    pub(super) fn type_of_kind(&mut self, kind: Kind) -> DataType {
        use arrow_schema::TimeUnit::*;
        match kind {
            Flag => Boolean,
            Integer => self.integer_type(),
            Number if self.percent(25) => self.decimal_type(None),
            Number => self.number_type(),
            Text => self.pick(&[Utf8, Utf8, LargeUtf8, Utf8View]),
            Bytes => self.pick(&[Binary, LargeBinary, BinaryView]),
            Date => self.pick(&[Date32, Date64]),
            Local | Zoned if self.percent(25) => self.type_of_kind(Date),
            Local => Timestamp(self.time_unit(), None),
            Zoned => match self.temporal_type() {
                zoned @ Timestamp(_, Some(_)) => zoned,
                _ => Timestamp(self.time_unit(), Some(self.pick(&["Europe/Berlin", "UTC"]).into())),
            },
            TimeOfDay => self.pick(&[
                Time32(Second),
                Time32(Millisecond),
                Time64(Microsecond),
                Time64(Nanosecond),
            ]),
            Length if self.percent(50) => self.interval_type(),
            Length => Duration(self.time_unit()),
        }
    }
}
