//! Evaluates windows over batches whose rows are in any order.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch, new_empty_array};
use arrow_schema::DataType;

use super::one_batch::cached;
use super::stand_ins::{Decoder, replace_values};
use crate::arrange::{Arrangement, Arranger, Table, broadcast};
use crate::columns::decode::{Read, repeat};
use crate::columns::size::check_bytes;
use crate::columns::source::ResultColumn;
use crate::columns::take::concat;
use crate::eval::{self, Evaluation, group_by};
use crate::frames::{Boundaries, FrameResolver, Frames};
use crate::functions::{self, Shortcut};
use crate::kernels::strategy::Strategy;
use crate::spec::{CheckedWindow, Error, Operand, Options, Result, Source};

/// One window's results, and how they were made.
#[derive(Clone)]
pub struct Evaluated {
    pub column: ResultColumn,
    pub arrangement: &'static str,
    pub strategies: Vec<Strategy>,
}

/// A window, as it is rewritten on its way.
struct Job {
    position: usize,
    window: CheckedWindow,
    decoder: Option<Decoder>,
}

impl Job {
    fn named(&self) -> impl Fn(Error) -> Error {
        |error| error.in_window(&self.window.name)
    }

    fn with_stand_ins(&mut self, table: &mut Table, options: &Options) -> Result<()> {
        let decoder = replace_values(&mut self.window.call, table, options);
        self.decoder = decoder.map_err(self.named())?;
        Ok(())
    }

    fn decoded(&self, column: Result<ResultColumn>, rows: usize) -> Result<ResultColumn> {
        match &self.decoder {
            Some(decoder) => column.and_then(|column| decoder.decode(column, rows)),
            None => column,
        }
        .map_err(self.named())
    }
}

/// How results will be taken.
#[derive(Clone, Copy)]
pub enum Delivery {
    /// As one array for each batch.
    Whole,
    /// In pieces of any size. A result that can't be made piece by piece may take so many bytes.
    InPieces(usize),
}

pub fn evaluate(
    windows: &[CheckedWindow],
    table: &mut Table,
    delivery: Delivery,
    options: &Options,
) -> Result<Vec<Evaluated>> {
    let empty = |window: &CheckedWindow| Evaluated {
        column: ResultColumn::Whole(new_empty_array(&window.call.result_type)),
        arrangement: "no rows",
        strategies: Vec::new(),
    };
    let mut results: Vec<_> = windows.iter().map(empty).collect();
    if table.rows() == 0 {
        return Ok(results);
    }
    // Encoded columns can have far more rows than bytes.
    let widths =
        windows.iter().map(|window| window.call.result_type.primitive_width().unwrap_or(4));
    check_bytes(widths.sum::<usize>() * table.rows(), usize::MAX)
        .map_err(|error| error.in_window(&windows[0].name))?;
    for same_partitions in group_by(0..windows.len(), |index| &windows[index].keys.partition) {
        let first = &windows[same_partitions[0]];
        let arranger = Arranger::new(table, &first.keys.partition, options);
        let arranger = arranger.map_err(|error| error.in_window(&first.name))?;
        let mut framed = Vec::new();
        for position in same_partitions {
            let mut job = Job { position, window: windows[position].clone(), decoder: None };
            let can_reduce = take_shortcut(&mut job.window, &arranger, table);
            if can_reduce.map_err(job.named())? {
                results[position] = reduce(job, &arranger, table, options)?;
            } else {
                framed.push(job);
            }
        }
        while let Some(first) = framed.first() {
            let order = first.window.keys.order.clone();
            let same_order = framed.extract_if(.., |job| job.window.keys.order == order);
            for (position, result) in
                evaluate_arranged(same_order.collect(), &arranger, table, delivery, options)?
            {
                results[position] = result;
            }
        }
    }
    Ok(results)
}

/// Simplifies a window over whole partitions, and says whether to fold its rows where they lie.
fn take_shortcut(
    window: &mut CheckedWindow,
    arranger: &Arranger,
    table: &mut Table,
) -> Result<bool> {
    let Some(shortcut) = functions::shortcut(window) else { return Ok(false) };
    if shortcut == Shortcut::OrderedFold && !arranger.keeps_order(table, &window.keys.order)? {
        return Ok(false);
    }
    window.keys.order.clear();
    if shortcut == Shortcut::DistinctFold {
        let call = &mut window.call;
        let columns: Vec<&Operand> = call.operands().collect();
        let mut counts = arranger.first_occurrences(table, &columns)?;
        let mut nulls = None;
        if let Some(filter) = &call.filter {
            let passes = filter_flags(filter, table)?;
            counts = &counts & passes.values();
            nulls = passes.into_parts().1;
        }
        call.filter = Some(table.add(Arc::new(BooleanArray::new(counts, nulls)), ""));
        call.distinct = false;
    }
    // Partitions that are together already, or soon are, are folded faster as frames.
    Ok(shortcut != Shortcut::Selection && !arranger.is_sorted() && !arranger.is_better_sorted())
}

fn filter_flags(filter: &Operand, table: &Table) -> Result<BooleanArray> {
    let mut parts = Vec::new();
    table.for_each_batch(|read, _| {
        parts.push(arrow_cast::cast(&read(filter)?, &DataType::Boolean)?);
        Ok(())
    })?;
    Ok(concat(&parts)?.as_boolean().clone())
}

fn reduce(
    mut job: Job,
    arranger: &Arranger,
    table: &mut Table,
    options: &Options,
) -> Result<Evaluated> {
    job.with_stand_ins(table, options)?;
    let run = || {
        let mut call = functions::for_reduction(&job.window.call, options)?;
        table.for_each_batch(|read, rows| call.append(read, rows))?;
        let ids = arranger.ids();
        let of_partitions = call.reduce(ids).expect("a fold's kernel can reduce")?;
        broadcast(of_partitions, &ids.of_row, options.schedule())
    };
    let column = job.decoded(run(), table.rows())?;
    Ok(Evaluated { column, arrangement: "folded in place", strategies: Vec::new() })
}

/// Evaluates windows that have the same keys, and gives each one's position with its results.
fn evaluate_arranged(
    mut jobs: Vec<Job>,
    arranger: &Arranger,
    table: &mut Table,
    delivery: Delivery,
    options: &Options,
) -> Result<Vec<(usize, Evaluated)>> {
    let rows = table.rows();
    let mut results = Vec::new();
    let (is_in_pieces, max_bytes) = match delivery {
        Delivery::Whole => (false, usize::MAX),
        Delivery::InPieces(max_bytes) => (true, max_bytes),
    };
    let with_peers = jobs.iter().any(|job| job.window.uses_peers());
    let Arrangement { permutation, starts, method } =
        arranger.arrange(table, &jobs[0].window.keys.order, with_peers).map_err(jobs[0].named())?;
    let boundaries = Boundaries::from(starts);
    for job in &mut jobs {
        let is_encoded =
            |arg: &Operand| arg.index().is_some_and(|index| table.is_dictionary(index));
        if is_in_pieces
            || permutation.moves_rows()
            || table.batch_count() > 1
            || job.window.call.args.iter().any(is_encoded)
        {
            job.with_stand_ins(table, options)?;
        }
    }
    let read_sorted = cached(|operand| -> Result<ArrayRef> {
        match &operand.source {
            Source::Column { index, .. } => permutation
                .to_sorted(&table.chunks(*index))
                .and_then(|column| column.rows(0..rows, max_bytes))
                .map_err(|error| operand.with_column(error)),
            Source::Literal(value) => repeat(value, rows),
        }
    });
    let feed = |append: &mut dyn FnMut(&Read, usize) -> Result<()>| {
        if permutation.moves_rows() {
            append(&read_sorted, rows)
        } else {
            table.for_each_batch(append)
        }
    };

    for same_frame in group_by(0..jobs.len(), |index| &jobs[index].window.frame) {
        let first = &jobs[same_frame[0]];
        let mut resolver =
            FrameResolver::new(&first.window.frame, options).map_err(first.named())?;
        feed(&mut |read, _| resolver.append(read, options)).map_err(first.named())?;
        let load = |job: &Job| -> Result<Evaluation> {
            let mut call = functions::for_window(&job.window, options)?;
            feed(&mut |read, rows| call.append(read, rows))?;
            Ok(call)
        };
        let calls = same_frame.iter().map(|&index| load(&jobs[index]).map_err(jobs[index].named()));
        let mut calls = calls.collect::<Result<Vec<_>>>()?;
        let sorted =
            eval::evaluate(&mut calls, Frames::new(&boundaries, &resolver), 0..rows, max_bytes);
        for ((index, sorted), call) in same_frame.into_iter().zip(sorted).zip(calls) {
            let job = &jobs[index];
            let column =
                job.decoded(sorted.and_then(|sorted| permutation.to_input(sorted)), rows)?;
            results.push((
                job.position,
                Evaluated { column, arrangement: method, strategies: call.strategies().collect() },
            ));
        }
    }
    Ok(results)
}

/// For each batch of the table that was evaluated, its rows of each result.
pub fn by_batch(
    windows: &[CheckedWindow],
    results: &[Evaluated],
    batches: &[RecordBatch],
    options: &Options,
) -> Result<Vec<Vec<ArrayRef>>> {
    let mut end = 0;
    let rows_of = |batch: &RecordBatch| {
        end += batch.num_rows();
        end - batch.num_rows()..end
    };
    let ranges: Vec<_> = batches.iter().map(rows_of).collect();
    let columns = options.schedule().for_rows(end).map(ranges, |rows| {
        let column = |(window, result): (&CheckedWindow, &Evaluated)| {
            let column = result.column.rows(rows.clone(), usize::MAX);
            column.map_err(|error| window.call.with_column(error).in_window(&window.name))
        };
        windows.iter().zip(results).map(column).collect()
    });
    columns.into_iter().collect()
}
