//! What is asked of a file, and the batches that answer it.

use std::collections::{BTreeMap, BTreeSet};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use windrow::sql::{Statement, Usage};

use crate::failure::Result;
use crate::memory::Memory;

/// The most rows in a batch, where the file leaves it open.
pub const BATCH_ROWS: usize = 8192;

/// The last microsecond of the year 9999. Databases write an open end with as many nines as they have.
pub const OPEN_END_MICROS: i64 = 253_402_300_799_999_999;

/// The columns that a statement needs, by their position in the file.
pub struct Request {
    /// Those that windows read.
    pub used: BTreeMap<usize, Uses>,
    /// Those that go to the output.
    pub passed: BTreeSet<usize>,
    /// Whether the output is text, so that passed text need not be parsed.
    pub keeps_spelling: bool,
    /// Whether INT96 timestamps may lose their nanoseconds.
    pub int96_microseconds: bool,
    pub memory: Memory,
}

impl Request {
    /// The same request of a file that has the column at each position at `places[position]`.
    pub fn placed(&self, places: &[Option<usize>]) -> Self {
        let place = |position: &usize| *places.get(*position)?;
        let used = self.used.iter().filter_map(|(at, uses)| Some((place(at)?, uses.clone())));
        let passed = self.passed.iter().filter_map(place);
        Self {
            used: used.collect(),
            passed: passed.collect(),
            memory: self.memory.clone(),
            ..*self
        }
    }
}

/// All that windows do with a column.
#[derive(Clone, Default)]
pub struct Uses {
    pub all: BTreeSet<Usage>,
    pub is_argument: bool,
    /// Whether it is a partition key, or a function tests its values for equality.
    pub is_equated: bool,
}

impl Uses {
    /// Whether a window may put its values in order.
    pub fn is_compared(&self) -> bool {
        self.all.last() >= Some(&Usage::Order)
    }
}

/// The uses of each column that the statement reads.
pub fn uses_of(statement: &Statement) -> BTreeMap<usize, Uses> {
    let mut by_column = BTreeMap::<usize, Uses>::new();
    for used in &statement.uses {
        let uses = by_column.entry(used.column).or_default();
        uses.all.insert(used.usage);
        uses.is_argument |= used.usage == Usage::Value && !used.is_partition_key;
        uses.is_equated |= used.is_equated;
    }
    by_column
}

/// Where one use of a column needs another type than the rest: the name of the copy that has it.
pub type Aliases = BTreeMap<(usize, Usage), String>;

/// The requested columns. Those that windows read keep their names.
pub struct Scan {
    pub schema: SchemaRef,
    pub batches: Box<dyn Iterator<Item = Result<RecordBatch>>>,
    /// For a passed column's position in the file, its position in the batches.
    pub passed: BTreeMap<usize, usize>,
    /// Whether all batches share their dictionaries.
    pub has_fixed_dictionaries: bool,
}
