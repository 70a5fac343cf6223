//! A spilled group's input, and its way back out.
//!
//! Its rows are written once, in input order: the columns that only pass through in one run, and
//! those that windows read in another. Each set of keys then gets its results, with their row
//! numbers, and the output merges those by row number beside the input.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt64Array};

use super::dealt::PartByPart;
use super::stage::{Part, Parts, Stage, windows_by_stage};
use crate::arrange::Table;
use crate::columns::compact::unpinned;
use crate::columns::decode::{decode, decoded_bytes};
use crate::columns::footprint::own_bytes_of_all;
use crate::exec::account::Account;
use crate::exec::batch::{self, Delivery};
use crate::exec::cost::Cost;
use crate::exec::output::Output;
use crate::exec::plan::Plan;
use crate::spec::{MAX_ROWS, Result};
use crate::spill::{Batches, External, Pieces, Run, RunWriter, batch_of, cut_by_size, zip};

/// The two runs of the input.
const READ: usize = 0;
const PASSED: usize = 1;

pub struct SpilledGroup {
    external: External,
    /// The input's positions of the columns in each run.
    columns: [Vec<usize>; 2],
    writers: [RunWriter; 2],
    /// The columns that windows read, for as long as they fit on their own.
    in_memory: Option<Vec<RecordBatch>>,
    /// What those take, alone and with the work on them.
    bytes_in_memory: usize,
    cost_so_far: usize,
    cost: Cost,
    rows: u64,
    /// For each of the input's columns that windows read, its bytes once it is decoded.
    decoded_bytes: Vec<u64>,
    /// Whether no group can follow it.
    is_last: bool,
}

fn project(batch: &RecordBatch, columns: &[usize]) -> Result<RecordBatch> {
    batch_of(columns.iter().map(|&index| batch.column(index).clone()).collect(), batch.num_rows())
}

impl SpilledGroup {
    pub fn new(plan: &Plan, cost: &Cost, is_last: bool, external: External) -> Result<Self> {
        let read = cost.columns.clone();
        let passed = (0..plan.schema.fields().len())
            .filter(|index| read.binary_search(index).is_err())
            .collect();
        Ok(Self {
            writers: [external.sequential_writer()?, external.sequential_writer()?],
            external,
            decoded_bytes: vec![0; read.len()],
            columns: [read, passed],
            in_memory: Some(Vec::new()),
            bytes_in_memory: 0,
            cost_so_far: 0,
            cost: cost.clone(),
            rows: 0,
            is_last,
        })
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let read = project(&batch, &self.columns[READ])?;
        self.rows += batch.num_rows() as u64;
        for (total, column) in self.decoded_bytes.iter_mut().zip(read.columns()) {
            *total += decoded_bytes(column) as u64;
        }
        if !self.columns[PASSED].is_empty() {
            self.writers[PASSED].write(0, project(&batch, &self.columns[PASSED])?)?;
        }
        if let Some(in_memory) = &mut self.in_memory {
            self.cost_so_far = self
                .cost_so_far
                .saturating_add(2 * own_bytes_of_all(read.columns()))
                .saturating_add(self.cost.of_batch(&batch));
            if self.cost_so_far <= self.external.memory / 4 * 3 && self.rows <= MAX_ROWS as u64 {
                self.bytes_in_memory += own_bytes_of_all(read.columns());
                in_memory.push(unpinned(read)?);
                return Ok(());
            }
            self.spill_read_columns()?;
        }
        self.writers[READ].write(0, read)
    }

    /// What it holds of the columns that windows read.
    pub fn bytes(&self) -> usize {
        self.bytes_in_memory
    }

    fn spill_read_columns(&mut self) -> Result<()> {
        self.bytes_in_memory = 0;
        self.in_memory
            .take()
            .into_iter()
            .flatten()
            .try_for_each(|batch| self.writers[READ].write(0, batch))
    }

    pub fn finish(mut self, plan: &Plan, account: &mut Account) -> Result<Output> {
        let in_memory = self.evaluate_in_memory(plan)?;
        if in_memory.is_none() {
            self.spill_read_columns()?;
        }
        let is_last = self.is_last;
        let Self { external, columns, writers: [read, passed], rows, decoded_bytes, .. } = self;
        let runs = [read.finish(1)?.remove(0), passed.finish(1)?.remove(0)];
        let input = Input { runs, columns, rows, decoded_bytes };
        let width = plan.schema.fields().len();
        // The other half is for the rows that come while these are taken.
        let replaying = external.memory / 2;
        if let Some(read_and_results) = in_memory {
            let results = width..width + plan.windows.len();
            let positions = input.columns[READ].iter().copied().chain(results).collect();
            let sources = input
                .sources(&[PASSED], &external)
                .into_iter()
                .chain([(read_and_results, positions)]);
            return Ok(Output::replayed(in_order(sources.collect()), replaying, account));
        }

        if let Some(stage) = Stage::in_any_order(plan, &external, account) {
            let parts = Parts::of(input.whole_rows(&external));
            if is_last {
                let output = PartByPart::new(stage, parts, &external, account);
                return Ok(Output::PartByPart(Box::new(output)));
            }
            let runs = stage.evaluate(parts, account)?;
            let schedule = external.schedule();
            let batches = runs.into_iter().flat_map(move |run| run.batches(schedule));
            return Ok(Output::replayed(Box::new(batches), replaying, account));
        }
        let stages = windows_by_stage(plan);
        let merging = external.with_memory(replaying / 4 * 3 / stages.len().max(1));
        let mut results = Vec::new();
        for windows in &stages {
            let stage = Stage::numbering_rows(plan, windows, &external, &merging);
            let parts = Parts::of(input.numbered_rows(stage.columns(), &external));
            let runs = stage.evaluate(parts, account)?;
            let without_number = |batch: Result<RecordBatch>| {
                batch.and_then(|batch| batch_of(batch.columns()[1..].to_vec(), batch.num_rows()))
            };
            let merged: Batches =
                Box::new(merging.merge(runs, &[Stage::row_number_key()])?.map(without_number));
            results.push((merged, windows.iter().map(|window| width + window).collect()));
        }
        let mut sources = input.sources(&[READ, PASSED], &external);
        sources.extend(results);
        Ok(Output::replayed(in_order(sources), replaying, account))
    }

    /// The columns that windows read and then their results, if all of that fits in memory.
    fn evaluate_in_memory(&mut self, plan: &Plan) -> Result<Option<Batches>> {
        let Some(batches) = &self.in_memory else { return Ok(None) };
        let position = |index: usize| self.columns[READ].partition_point(|&read| read < index);
        let windows: Vec<_> =
            plan.windows.iter().map(|window| window.with_columns_at(&position)).collect();
        let mut table = Table::new(batches, self.columns[READ].len())?;
        let max_bytes = self.external.memory / 16;
        let delivery = Delivery::InPieces(max_bytes / windows.len().max(1));
        let results = match batch::evaluate(&windows, &mut table, delivery, &plan.options) {
            Err(error) if error.excess().is_some() => return Ok(None),
            results => results?,
        };
        let schedule = self.external.schedule();
        let columns = results.into_iter().map(|result| result.column).collect();
        let results = Pieces::new(columns, schedule.tasks(0..table.rows()), max_bytes, schedule);
        let read = self.in_memory.take().into_iter().flatten().map(Ok);
        Ok(Some(zip(vec![Box::new(read), results.into_batches()])))
    }
}

/// Joins sources side by side, each of whose columns comes with its position in the whole.
fn in_order(sources: Vec<(Batches, Vec<usize>)>) -> Batches {
    let (sources, positions): (Vec<_>, Vec<_>) = sources.into_iter().unzip();
    let positions = positions.concat();
    let mut order = Vec::from_iter(0..positions.len());
    order.sort_by_key(|&column| positions[column]);
    Box::new(zip(sources).map(move |batch| project(&batch?, &order)))
}

/// The input, once it is all on disk.
#[derive(Clone)]
struct Input {
    runs: [Run; 2],
    columns: [Vec<usize>; 2],
    rows: u64,
    decoded_bytes: Vec<u64>,
}

impl Input {
    fn sources(&self, wanted: &[usize], external: &External) -> Vec<(Batches, Vec<usize>)> {
        let written = wanted.iter().filter(|&&run| self.runs[run].rows > 0);
        written
            .map(|&run| (self.runs[run].batches(external.schedule()), self.columns[run].clone()))
            .collect()
    }

    fn whole_rows(&self, external: &External) -> Part {
        let input = self.clone();
        let external = external.clone();
        let bytes = self.runs.iter().map(|run| run.bytes).sum();
        Part {
            rows: self.rows,
            bytes,
            read: Box::new(move || in_order(input.sources(&[READ, PASSED], &external))),
        }
    }

    /// Each row's number, and then some of the input's columns that windows read, decoded.
    fn numbered_rows(&self, columns: &[usize], external: &External) -> Part {
        let positions: Vec<_> = columns
            .iter()
            .map(|index| self.columns[READ].partition_point(|read| read < index))
            .collect();
        let bytes = 8 * self.rows
            + positions.iter().map(|&position| self.decoded_bytes[position]).sum::<u64>();
        let run = self.runs[READ].clone();
        let schedule = external.schedule();
        let max_bytes = external.memory / 32;
        let read = move || -> Batches {
            let positions = positions.clone();
            let pieces = run.batches(schedule).flat_map(move |batch| {
                match batch.and_then(|batch| project(&batch, &positions)) {
                    Ok(batch) => {
                        // A batch without columns is cut by rows alone.
                        let max_rows = (max_bytes / 8).max(1);
                        let size = |columns: &[ArrayRef]| {
                            columns.iter().map(decoded_bytes).fold(0, usize::saturating_add)
                        };
                        let slices = (0..batch.num_rows()).step_by(max_rows).map(|first| {
                            batch.slice(first, max_rows.min(batch.num_rows() - first))
                        });
                        slices
                            .flat_map(|slice| cut_by_size(slice, max_bytes, &size))
                            .map(|(piece, _)| Ok(piece))
                            .collect()
                    }
                    Err(error) => vec![Err(error)],
                }
            });
            let mut next = 0;
            Box::new(pieces.map(move |piece| {
                let piece = piece?;
                let first = next;
                next += piece.num_rows() as u64;
                let numbers: ArrayRef = Arc::new(UInt64Array::from_iter_values(first..next));
                let columns = [Ok(numbers)].into_iter().chain(piece.columns().iter().map(decode));
                batch_of(columns.collect::<Result<_>>()?, piece.num_rows())
            }))
        };
        Part { rows: self.rows, bytes, read: Box::new(read) }
    }
}
