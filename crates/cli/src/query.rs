//! One SELECT, from its input files to its output.

use std::cell::Cell;
use std::time::Instant;

use arrow_array::RecordBatch;
use windrow::sql::{Query, Statement};

use crate::evaluate::Evaluation;
use crate::failure::{Failure, Result, note, warn};
use crate::flags::Flags;
use crate::input::{self, Casts, Request, Scan, Source};
use crate::joined::JoinedScan;
use crate::memory::Memory;
use crate::output::{AtomicFile, Output, OutputColumn, print_description};
use crate::progress::{self, Progress};

/// The rows that a terminal shows at the prompt.
const PREVIEW_ROWS: u64 = 40;

/// What the user is given of a statement's result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Whole,
    /// On a terminal, only its first rows, unless it has a LIMIT of its own.
    Preview,
    /// The names and types of its columns.
    Description,
}

/// Runs the statement. With `-o`, gives the finished file, which is not yet in its place.
/// `is_alone` says that the flags are meant for no other statement.
pub fn run(
    text: &str,
    flags: &Flags,
    is_alone: bool,
    answer: Answer,
) -> Result<Option<AtomicFile>> {
    let start = Instant::now();
    let progress = Progress::new(!flags.silent && flags.bench.is_none());
    let query = Query::parse(text)?;
    let names =
        [query.source()].into_iter().chain(query.joined_sources().iter().map(String::as_str));
    let names = Vec::from_iter(names);
    let sources = names.iter().map(|name| Source::open(name, flags)).collect::<Result<Vec<_>>>()?;
    if let Some(flag) = input::unknown_column_flag(&sources, &flags.csv) {
        let message = format!("{flag} names no column of '{}'", names.join("' or '"));
        if is_alone {
            return Err(Failure::new(message));
        }
        warn(message);
    }
    let input = sources[0].schema().clone();
    let input_width = input.fields().len();
    let joined_schemas = Vec::from_iter(sources[1..].iter().map(|source| source.schema().clone()));
    let statement = query.prepare_joined(&input, &joined_schemas, |_| None)?;

    let passed = statement.items.iter().map(|item| item.column).filter(|&at| at < input_width);
    let memory = Memory::new(flags).for_tables(sources.len());
    let request = |table| Request {
        used: input::uses_by_column(&statement, table),
        passed: passed.clone().filter(|_| table == 0).collect(),
        keeps_spelling: Output::is_text(flags) && answer != Answer::Description,
        int96_microseconds: flags.int96_microseconds,
        memory: memory.clone(),
    };
    let requests = Vec::from_iter((0..sources.len()).map(request));
    let scanned = requests[0].columns();
    let (mut scans, casts) = input::scan_all(sources, requests, &progress.bar)?;
    let scan = scans.remove(0);
    let joined = scans.into_iter().map(|scan| JoinedScan::new(scan, flags.bench.is_some()));
    let mut statement =
        query.prepare_joined(&input, &joined_schemas, |used| casts.of_uses.get(used).cloned())?;
    let columns = output_columns(&mut statement, input_width, &scanned, &scan, &casts);
    let evaluation = Evaluation {
        statement: &statement,
        source_width: input_width,
        schema: scan.schema.clone(),
        joined: joined.collect::<Result<_>>()?,
        options: flags.options(),
        promised_order: flags.promised_order(),
        memory: &memory,
    };
    let stream = evaluation.start()?;
    let schema = stream.schema();
    if answer == Answer::Description {
        return print_description(&schema, &columns, flags, &progress.bar).map(|()| None);
    }
    let may_drop_rows = statement.filters_rows() || statement.limit.is_some();
    let mut output =
        Output::create(&input, &schema, &columns, may_drop_rows, flags, &memory, &progress.bar)?;
    let is_preview =
        answer == Answer::Preview && statement.limit.is_none() && Output::is_terminal(flags);
    let most_shown = if is_preview { PREVIEW_ROWS } else { u64::MAX };
    let mut rows = 0;
    let has_input_ended = Cell::new(false);
    let mut write = |batch: RecordBatch| {
        let shown = most_shown.saturating_sub(rows).min(batch.num_rows() as u64) as usize;
        rows += batch.num_rows() as u64;
        if has_input_ended.get() {
            progress.bar.set_message("writing");
            progress.bar.set_position(rows);
        }
        if shown == 0 { Ok(()) } else { output.write(&batch.slice(0, shown)) }
    };
    if let Some(repeats) = flags.bench {
        let input = scan.batches.collect::<Result<Vec<_>>>()?;
        let (median, results) = evaluation.time(&input, repeats)?;
        note(format_args!("window: {:.6} s", median.as_secs_f64()));
        results.into_iter().try_for_each(write)?;
    } else {
        let mut batches = scan.batches;
        let mut rows_read = 0;
        let counted = std::iter::from_fn(|| {
            let batch = batches.next();
            match &batch {
                Some(Ok(batch)) => rows_read += batch.num_rows() as u64,
                Some(Err(_)) => {}
                None => {
                    progress::begin(&progress.bar, "evaluating", rows_read);
                    has_input_ended.set(true);
                }
            }
            batch
        });
        evaluation.run(stream, counted, &mut write)?;
    }
    let file = output.finish()?;
    drop(progress);
    if rows > most_shown {
        note(format_args!(
            "These are the first {most_shown} of {rows} rows. For more, add LIMIT or pass -o."
        ));
    }
    if !flags.silent {
        let noun = if rows == 1 { "row" } else { "rows" };
        note(format_args!("{rows} {noun} in {:.3} s", start.elapsed().as_secs_f64()));
    }
    Ok(file)
}

/// Finds each item in the result's batches, which have the `scanned` columns and then the statement's
/// expressions. The cast of an item that is a column joins those expressions.
fn output_columns(
    statement: &mut Statement,
    input_width: usize,
    scanned: &[usize],
    scan: &Scan,
    casts: &Casts,
) -> Vec<OutputColumn> {
    let columns = statement.items.iter().map(|item| {
        let origin = Some(item.column).filter(|&column| column < input_width);
        let position = match (origin, casts.of_passed.get(&item.column)) {
            (None, _) => scanned.len() + item.column - input_width,
            (Some(column), None) => scanned.partition_point(|&earlier| earlier < column),
            (Some(_), Some(cast)) => {
                statement.exprs.push(cast.clone());
                scanned.len() + statement.exprs.len() - 1
            }
        };
        let expr = item.column.checked_sub(input_width).map(|at| &statement.exprs[at]);
        OutputColumn {
            name: item.name.clone(),
            position,
            origin,
            has_fixed_dictionaries: origin.is_some() && scan.has_fixed_dictionaries,
            may_hide_values: expr.is_some_and(|expr| expr.get_window().is_none()),
        }
    });
    columns.collect()
}
