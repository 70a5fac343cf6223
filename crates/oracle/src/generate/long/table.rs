//! The columns of a long table, in the order of every window over it.

use arrow_schema::DataType;
use fastrand::Rng;

use crate::model::{Column, Table, Value};

/// What a column holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// A partition key: one partition fills most of the table, between short ones.
    FewParts,
    /// A partition key of text, with partitions of one row to several blocks.
    ManyParts,
    /// The order key, with gaps and ties. Its last value is so large that a sort finds all the
    /// others in one bucket.
    Time,
    Int,
    /// Integers that rise, so that each changes a running maximum.
    Rising,
    /// Integers of 62 bits, late in the table, which make a kernel start over in a wider type.
    LateLarge,
    /// Integers of a few values, and nulls.
    Label,
    /// Integers that are null but for one in a few thousand.
    Sparse,
    Float,
    /// Floats, with nulls alone and in runs.
    GappyFloat,
    /// Floats, with a NaN, an infinity and a -0.0 late in the table.
    LateNaN,
    /// Positive floats, and nulls.
    Price,
    Decimal,
    /// Texts of thousands of values, short and long, and nulls.
    Text,
    Flag,
    /// Frame offsets of up to 50 rows.
    ShortOffset,
    /// Frame offsets of up to 12,000 rows.
    LongOffset,
}

/// A table that gains a column when a query first asks for it.
pub(super) struct LongTable {
    pub table: Table,
    roles: Vec<Role>,
    rng: Rng,
}

impl LongTable {
    pub fn new(rows: usize, seed: u64) -> Self {
        let table = Table { rows, columns: Vec::new() };
        Self { table, roles: Vec::new(), rng: Rng::with_seed(seed) }
    }

    pub fn column(&mut self, role: Role) -> usize {
        if let Some(index) = self.roles.iter().position(|&known| known == role) {
            return index;
        }
        let values = values(role, self.table.rows, &mut self.rng);
        self.table.columns.push(Column::plain(data_type(role), values));
        self.roles.push(role);
        self.roles.len() - 1
    }
}

fn data_type(role: Role) -> DataType {
    use Role::*;
    match role {
        FewParts | Time | Int | Rising | LateLarge | Label | Sparse | LongOffset => DataType::Int64,
        ShortOffset => DataType::Int32,
        Float | GappyFloat | LateNaN | Price => DataType::Float64,
        Decimal => DataType::Decimal128(20, 2),
        ManyParts | Text => DataType::Utf8,
        Flag => DataType::Boolean,
    }
}

fn values(role: Role, rows: usize, rng: &mut Rng) -> Vec<Value> {
    // The rising keys count up in this.
    let mut key = 0_i64;
    // Eighths add up exactly in any order, so two runs seldom disagree and need the oracle.
    let float = |rng: &mut Rng| Value::Float(f64::from(rng.i32(-8000..8000)) / 8.0);
    let value = |row: usize| match role {
        Role::FewParts => {
            let is_near_an_end = row < 2000 || row > rows - 2000;
            key += i64::from(is_near_an_end && rng.u8(..100) == 0);
            Value::int(key)
        }
        Role::ManyParts => {
            // Some partitions start on a block's first row. Every other multiple of 65,536 is
            // one, so partitions both meet and cross the edges of tasks.
            let is_on_edge = row.is_multiple_of(1 << 11) && row % (1 << 17) != 1 << 16;
            let mean_rows = [3, 40, 3000, 300, 10][row / 7000 % 5];
            key += i64::from((is_on_edge && mean_rows < 3000) || rng.usize(..mean_rows) == 0);
            Value::Bytes(format!("key {key:07}").into_bytes())
        }
        Role::Time if row == rows - 1 => Value::int(1_i64 << 50),
        Role::Time => {
            key += rng.i64(0..4);
            Value::int(key)
        }
        Role::LateLarge if row == rows - 5000 => Value::int((1_i64 << 62) + 1),
        Role::Int | Role::LateLarge => Value::int(rng.i64(-1_000_000..1_000_000)),
        Role::Rising => Value::int(3 * row as i64 + rng.i64(0..5)),
        Role::Label | Role::Text | Role::Flag | Role::Price if rng.u8(..10) == 0 => Value::Null,
        Role::Label => Value::int(rng.i64(0..300)),
        Role::Sparse if rng.usize(..2500) > 0 => Value::Null,
        Role::Sparse => Value::int(row),
        Role::GappyFloat if rng.u8(..10) == 0 || row % 20_000 < 1500 => Value::Null,
        Role::LateNaN if row == rows - 5000 => Value::Float(-0.0),
        Role::LateNaN if row == rows - 4000 => Value::Float(f64::INFINITY),
        Role::LateNaN if row == rows - 3000 => Value::Float(f64::NAN),
        Role::Float | Role::GappyFloat | Role::LateNaN => float(rng),
        Role::Price => Value::Float(f64::from(rng.i32(1..80_000)) / 8.0),
        Role::Decimal => Value::int(rng.i64(..)),
        Role::Text => {
            let number = rng.usize(..5000);
            Value::Bytes(format!("{number:0width$}", width = number % 40).into_bytes())
        }
        Role::Flag => Value::Bool(rng.u8(..4) > 0),
        Role::ShortOffset => Value::int(rng.i64(0..=50)),
        Role::LongOffset => Value::int(rng.i64(0..=12_000)),
    };
    (0..rows).map(value).collect()
}
