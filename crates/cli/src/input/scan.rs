//! What is asked of a file, and the batches that answer it.

use std::collections::{BTreeMap, BTreeSet};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use windrow::sql::{ColumnUse, Statement, Usage};

use crate::failure::Result;
use crate::memory::Memory;

/// The most rows in a batch, where the file leaves it open.
pub const BATCH_ROWS: usize = 8192;

/// The last microsecond of the year 9999. Databases write an open end with as many nines as they have.
pub const OPEN_END_MICROS: i64 = 253_402_300_799_999_999;

/// The columns that a statement needs, by their position in the file.
pub struct Request {
    /// Those that expressions read, each with its uses from the least demanding to the most.
    pub used: BTreeMap<usize, Vec<ColumnUse>>,
    /// Those that go to the output.
    pub passed: BTreeSet<usize>,
    /// Whether the output is text, so that passed text need not be parsed.
    pub keeps_spelling: bool,
    /// Whether INT96 timestamps may lose their nanoseconds.
    pub int96_microseconds: bool,
    pub memory: Memory,
}

impl Request {
    /// The columns to read, in ascending order.
    pub fn columns(&self) -> Vec<usize> {
        Vec::from_iter(BTreeSet::from_iter(self.used.keys().chain(&self.passed).copied()))
    }

    pub fn uses_of(&self, position: usize) -> &[ColumnUse] {
        self.used.get(&position).map_or(&[], Vec::as_slice)
    }

    /// Whether the statement may put this column's values in order.
    pub fn is_compared(&self, position: usize) -> bool {
        self.uses_of(position).iter().any(|used| used.usage >= Usage::Order)
    }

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

/// The uses of each column that the statement reads of one of its tables.
pub fn uses_by_column(statement: &Statement, table: usize) -> BTreeMap<usize, Vec<ColumnUse>> {
    let uses = Vec::from_iter(statement.uses.iter().copied().filter(|used| used.table == table));
    let groups = uses.chunk_by(|one, next| one.column == next.column);
    groups.map(|uses| (uses[0].column, uses.to_vec())).collect()
}

/// Batches of a request's [columns](Request::columns), each once and under its own name.
pub struct Scan {
    pub schema: SchemaRef,
    pub batches: Box<dyn Iterator<Item = Result<RecordBatch>> + Send>,
    /// Whether all batches share their dictionaries.
    pub has_fixed_dictionaries: bool,
}
