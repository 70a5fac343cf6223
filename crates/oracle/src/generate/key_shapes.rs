//! Key columns with a chosen spread of values.

use arrow_schema::DataType;
use fastrand::Rng;

use crate::model::{Column, Value};

/// How rows are spread over a key's values.
#[derive(Clone, Copy)]
pub(super) enum KeyShape {
    Two,
    /// One value has nine rows in ten.
    Hot,
    /// About ten rows a value, and nulls.
    Tens,
    /// Two rows a value.
    Pairs,
    Unique,
}

impl KeyShape {
    pub const ALL: [Self; 5] = [Self::Two, Self::Hot, Self::Tens, Self::Pairs, Self::Unique];

    /// A column of Int64 or of text, or a dictionary of either.
    pub fn column(self, stored_as: &DataType, rows: usize, rng: &mut Rng) -> Column {
        let data_type = match stored_as {
            DataType::Dictionary(_, values) => values.as_ref().clone(),
            plain => plain.clone(),
        };
        let mut unique = Vec::from_iter(0..rows);
        rng.shuffle(&mut unique);
        // Close integers are their own ids, and text of under eight bytes is its own hash.
        let step = [1, 1_000_003, 0x2545_f491_4f6c_dd1d_i64][rng.usize(..3)];
        let prefix = ["", "seven b", "a prefix that is longer than two words/"][rng.usize(..3)];
        let value = |unique: usize| {
            let number = match self {
                Self::Two => rng.usize(..2),
                Self::Hot if rng.u8(..10) > 0 => 0,
                Self::Tens if rng.u8(..20) == 0 => return Value::Null,
                Self::Hot | Self::Tens => rng.usize(..=rows / 10),
                Self::Pairs => unique / 2,
                Self::Unique => unique,
            };
            match number {
                _ if data_type.is_integer() => Value::int((number as i64).wrapping_mul(step)),
                // The empty string must stay apart from a null.
                0 => Value::Bytes(Vec::new()),
                _ => Value::Bytes(format!("{prefix}{number}").into_bytes()),
            }
        };
        let values = unique.into_iter().map(value).collect();
        Column { data_type, stored_as: stored_as.clone(), values }
    }
}

/// A type of text, or a dictionary of one.
pub(super) fn text(rng: &mut Rng) -> DataType {
    use DataType::*;
    let plain = [Utf8, Utf8View, LargeUtf8, Binary][rng.usize(..4)].clone();
    if rng.u8(..3) == 0 { dictionary_of(plain) } else { plain }
}

pub(super) fn dictionary_of(values: DataType) -> DataType {
    DataType::Dictionary(Box::new(DataType::Int32), Box::new(values))
}
