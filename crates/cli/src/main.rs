//! The `windrow` command: SQL window functions over Arrow, Parquet and CSV files.
#![deny(unsafe_code)]

mod allocator;
mod evaluate;
mod failure;
mod flags;
mod format;
mod input;
mod joined;
mod memory;
mod metadata;
mod output;
mod parquet_types;
mod progress;
mod query;
mod retype;
mod shell;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::Parser;

use failure::{Failure, Result};
use flags::Flags;
use memory::Memory;
use query::Answer;
use shell::{Script, Shell};

fn main() -> ExitCode {
    let flags = Flags::parse();
    allocator::keep_freed_pages();
    failure::silence_contained_panics();
    output::clean_up_on_signals();
    match run(&flags) {
        Ok(()) | Err(Failure::ClosedPipe) => ExitCode::SUCCESS,
        Err(failure) => {
            failure.report();
            ExitCode::FAILURE
        }
    }
}

fn run(flags: &Flags) -> Result<()> {
    // As one of the pool's threads, this one starts on parallel work instead of handing it over.
    rayon::ThreadPoolBuilder::new()
        .num_threads(Memory::new(flags).threads())
        .use_current_thread()
        .build_global()
        .map_err(|error| Failure::new(format!("can't start threads: {error}")))?;
    let script = match (&flags.execute, &flags.file) {
        (Some(text), _) => Script::typed("-e", text.clone()),
        (_, Some(path)) => Script::open(path)?,
        _ if io::stdin().is_terminal() => return shell::prompt(flags),
        _ => Script::read("standard input", io::stdin())?,
    };
    Shell::new(flags, Answer::Whole).run(&script).map(drop)
}
