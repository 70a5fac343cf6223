//! One SELECT, from its input file to its output.

use std::path::Path;
use std::time::Instant;

use arrow_array::RecordBatch;
use windrow::sql::Select;

use crate::evaluate::Evaluation;
use crate::failure::{Result, note};
use crate::flags::Flags;
use crate::input::{Request, Source};
use crate::output::{Output, OutputColumn, StagedFile};
use crate::progress::Progress;

/// Runs the statement. With `-o`, gives the finished file, which is not yet in its place.
pub fn run(text: &str, flags: &Flags) -> Result<Option<StagedFile>> {
    let start = Instant::now();
    let progress = Progress::new(!flags.silent && flags.bench.is_none());
    let select = Select::parse(text)?;
    let source = Source::open(Path::new(select.source()), &flags.csv)?;
    let input_width = source.schema().fields().len();
    let select = select.bind(source.schema())?;

    let passed = select.items.iter().map(|item| item.column).filter(|&at| at < input_width);
    let request = Request {
        used: &select.usage,
        passed: passed.collect(),
        keeps_spelling: Output::is_text(flags),
    };
    let scan = source.scan(&request, &progress.bar)?;
    let evaluation = Evaluation {
        select: &select,
        schema: scan.schema.clone(),
        options: flags.options(),
        is_sorted: flags.sorted,
    };
    let stream = evaluation.start()?;

    let columns = select.items.iter().map(|item| {
        let passed = scan.passed.get(&item.column).copied();
        OutputColumn {
            name: item.name.clone(),
            position: passed
                .unwrap_or_else(|| item.column - input_width + scan.schema.fields().len()),
            has_fixed_dictionaries: passed.is_some() && scan.has_fixed_dictionaries,
        }
    });
    let mut output = Output::create(&stream.schema(), columns.collect(), flags, &progress.bar)?;
    let mut rows = 0;
    let mut write = |batch: RecordBatch| {
        rows += batch.num_rows() as u64;
        output.write(&batch)
    };
    if let Some(repeats) = flags.bench {
        let input = scan.batches.collect::<Result<Vec<_>>>()?;
        let (median, results) = evaluation.time(&input, repeats)?;
        note(format_args!("window: {:.6} s", median.as_secs_f64()));
        results.into_iter().try_for_each(write)?;
    } else {
        let end_of_input = std::iter::from_fn(|| {
            progress.bar.set_message("evaluating");
            None
        });
        evaluation.run(stream, scan.batches.chain(end_of_input), &mut write)?;
    }
    let file = output.finish()?;
    drop(progress);
    if !flags.silent {
        let noun = if rows == 1 { "row" } else { "rows" };
        note(format_args!("{rows} {noun} in {:.3} s", start.elapsed().as_secs_f64()));
    }
    Ok(file)
}
