//! A spilled group's columns, in input order.
//!
//! Columns that the same passes read share a run, and so do those that none reads. A pass thus reads
//! only its own columns, however many passes there are.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt64Array};

use super::context::SpillContext;
use super::partition_reader::SpilledPartition;
use super::pass::Pass;
use super::run::{RunWriter, SpillRun};
use super::zip::zip;
use crate::columns::batches::{self, Batches, batch_of, cut_by_size, project};
use crate::columns::decode::{decode, decoded_bytes};
use crate::memory::Share;
use crate::runtime::schedule::chunk_ranges;
use crate::spec::Result;

const ROW_NUMBER_BYTES: usize = size_of::<u64>();

/// Some of the output's columns.
pub struct ColumnGroup {
    pub batches: Batches,
    /// The position of each in the output.
    pub positions: Vec<usize>,
}

/// Joins groups of columns side by side, in the order of their positions.
pub fn zip_by_position(groups: Vec<ColumnGroup>, context: &SpillContext) -> Batches {
    let positions: Vec<_> = groups.iter().flat_map(|group| group.positions.clone()).collect();
    let mut by_position = BTreeMap::new();
    for (column, position) in positions.into_iter().enumerate() {
        by_position.insert(position, column);
    }
    let order = Vec::from_iter(by_position.into_values());
    let sources = groups.into_iter().map(|group| group.batches).collect();
    Box::new(
        zip(sources, context.share(Share::ReadBuffer)).map(move |batch| project(&batch?, &order)),
    )
}

pub struct InputWriter {
    pub writer: RunWriter,
    /// For each run, the positions of its columns.
    layout: Vec<Vec<usize>>,
    /// For each column that a pass reads, its bytes once it is decoded.
    decoded_bytes: BTreeMap<usize, usize>,
    rows: usize,
}

impl InputWriter {
    pub fn new(context: &SpillContext, width: usize, passes: &[Pass]) -> Result<Self> {
        let mut readers = vec![Vec::new(); width];
        let mut decoded_bytes = BTreeMap::new();
        for (number, pass) in passes.iter().enumerate() {
            for &column in pass.columns() {
                readers[column].push(number);
                decoded_bytes.insert(column, 0);
            }
        }
        let mut by_readers = BTreeMap::<_, Vec<usize>>::new();
        for (column, readers) in readers.into_iter().enumerate() {
            by_readers.entry(readers).or_default().push(column);
        }
        let layout: Vec<_> = by_readers.into_values().collect();
        let writer = RunWriter::new(context, layout.len() + passes.len())?;
        Ok(Self { writer, layout, decoded_bytes, rows: 0 })
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows += batch.num_rows();
        for (&column, bytes) in &mut self.decoded_bytes {
            *bytes += decoded_bytes(batch.column(column));
        }
        let mut runs = self.layout.iter().enumerate();
        runs.try_for_each(|(run, columns)| self.writer.write(run, project(batch, columns)?))
    }

    pub fn finish(self) -> Result<InputRuns> {
        let Self { writer, layout, decoded_bytes, rows } = self;
        Ok(InputRuns { runs: writer.finish(layout.len())?, layout, decoded_bytes, rows })
    }
}

pub struct InputRuns {
    runs: Vec<SpillRun>,
    layout: Vec<Vec<usize>>,
    decoded_bytes: BTreeMap<usize, usize>,
    rows: usize,
}

impl InputRuns {
    pub fn run_count(&self) -> usize {
        self.runs.len()
    }

    pub fn all_columns(&self) -> Vec<ColumnGroup> {
        let group = |(run, columns): (&SpillRun, &Vec<usize>)| ColumnGroup {
            batches: run.batches(),
            positions: columns.clone(),
        };
        self.runs.iter().zip(&self.layout).map(group).collect()
    }

    /// Each row's number, and then the columns that the pass reads, decoded.
    pub fn numbered_rows(&self, pass: &Pass, context: &SpillContext) -> SpilledPartition {
        let is_read = |columns: &[usize]| pass.columns().binary_search(&columns[0]).is_ok();
        let runs = self.runs.iter().zip(&self.layout).filter(|(_, columns)| is_read(columns));
        let runs: Vec<_> = runs.map(|(run, columns)| (run.clone(), columns.clone())).collect();
        let rows = self.rows;
        let bytes = ROW_NUMBER_BYTES * rows
            + pass.columns().iter().map(|column| self.decoded_bytes[column]).sum::<usize>();
        let slice_bytes = context.share(Share::InputSlice).max(1);
        let batch_count =
            runs.iter().map(|(run, _)| run.batch_count).sum::<usize>() + 2 * bytes / slice_bytes;
        let context = context.clone();
        let read = move || {
            let group = |(run, columns): &(SpillRun, Vec<usize>)| ColumnGroup {
                batches: run.batches(),
                positions: columns.clone(),
            };
            let source = match &runs[..] {
                [] => Box::new([batch_of(Vec::new(), rows)].into_iter()),
                runs => zip_by_position(runs.iter().map(group).collect(), &context),
            };
            numbered(source, slice_bytes)
        };
        SpilledPartition { rows, batch_count, bytes, read: Box::new(read) }
    }
}

/// Decodes slices that then take about `slice_bytes`, and puts their row numbers first.
fn numbered(source: Batches, slice_bytes: usize) -> Batches {
    let slices = batches::flat_map(source, move |batch| {
        // A batch without columns is cut by its row numbers alone.
        let ranges = chunk_ranges(0..batch.num_rows(), (slice_bytes / ROW_NUMBER_BYTES).max(1));
        let size =
            |columns: &[ArrayRef]| columns.iter().map(decoded_bytes).fold(0, usize::saturating_add);
        let slices = ranges.flat_map(move |rows| {
            cut_by_size(batch.slice(rows.start, rows.len()), slice_bytes, &size)
        });
        Ok(Box::new(slices.map(|(slice, _)| Ok(slice))))
    });
    let mut next_number = 0;
    Box::new(slices.map(move |slice| {
        let slice = slice?;
        let first = next_number;
        next_number += slice.num_rows() as u64;
        let numbers: ArrayRef = Arc::new(UInt64Array::from_iter_values(first..next_number));
        let columns = [Ok(numbers)].into_iter().chain(slice.columns().iter().map(decode));
        batch_of(columns.collect::<Result<_>>()?, slice.num_rows())
    }))
}
