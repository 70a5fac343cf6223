//! What is asked of a file, and the batches that answer it.

use std::collections::{BTreeMap, BTreeSet};

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use windrow::sql::{Query, Usage};
use windrow::{Arg, Call, Column, Function};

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

/// The uses of each column that the statement's windows read.
pub fn uses_of(query: &Query, schema: &Schema) -> Result<BTreeMap<usize, Uses>> {
    let mut used = BTreeMap::<usize, Uses>::new();
    let bound = query.bind_by_usage(schema, |position, usage| {
        used.entry(position).or_default().all.insert(usage);
        schema.field(position).name().clone()
    })?;
    for (&position, uses) in &mut used {
        let column = Column::from(schema.field(position).name().as_str());
        for window in &bound.select.windows {
            let is_column = |arg: &Arg| matches!(arg, Arg::Column(it) if *it == column);
            let is_argument = window.get_call().get_args().iter().any(is_column);
            uses.is_argument |= is_argument;
            uses.is_equated |= window.get_over().get_partition_by().contains(&column)
                || (is_argument && tests_equality(window.get_call()));
        }
    }
    Ok(used)
}

fn tests_equality(call: &Call) -> bool {
    match call.get_function() {
        Some(Function::Count) => call.get_distinct(),
        Some(
            Function::ApproxCountDistinct | Function::ConditionalChangeEvent | Function::Streak,
        ) => true,
        _ => false,
    }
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
