//! Runs scripts: SELECT statements and the shell's own commands.

mod place;
mod prompt;
mod script;
mod statements;

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::Path;

pub use prompt::prompt;
pub use script::Script;

use crate::failure::{Failure, Result};
use crate::flags::Flags;
use crate::output::AtomicFile;
use crate::query::{self, Answer};
use statements::Command;

/// How deep `source` may nest, which stops a script that sources itself.
const MAX_DEPTH: usize = 16;

const HELP: &str = "\
SELECT *, x - lag(x) OVER (PARTITION BY g ORDER BY t) AS rise FROM 'file.csv'
  [WHERE x > 0] [QUALIFY rise > 0] [LIMIT 10];
              Compute windows over a file. A statement ends with a semicolon.
describe FILE Show the names and types of a file's columns, or of a SELECT's.
source FILE   Run the statements in a file.
help          Show this text.
quit          Leave; so do exit and Ctrl-D.";

pub struct Shell<'a> {
    flags: &'a Flags,
    answer: Answer,
}

impl<'a> Shell<'a> {
    pub fn new(flags: &'a Flags, answer: Answer) -> Self {
        Self { flags, answer }
    }

    /// Runs a script up to its first error, or breaks at `quit`. The file of `-o` appears only if
    /// all of it succeeds.
    pub fn run(&self, script: &Script) -> Result<ControlFlow<()>> {
        let mut output = None;
        let flow = self.run_nested(script, 0, &mut output)?;
        output.map_or(Ok(()), AtomicFile::commit)?;
        Ok(flow)
    }

    fn run_nested(
        &self,
        script: &Script,
        depth: usize,
        output: &mut Option<AtomicFile>,
    ) -> Result<ControlFlow<()>> {
        let is_alone = depth == 0 && statements::split(&script.text).nth(1).is_none();
        for statement in statements::split(&script.text) {
            let locate = |text, failure| place::locate(failure, script, statement.start, text);
            let text = statement.substitute(&self.flags.define);
            let text = text.map_err(|failure| locate(statement.text, failure))?;
            if self
                .execute(&text, depth, is_alone, output)
                .map_err(|error| locate(&text, error))?
                .is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn execute(
        &self,
        text: &str,
        depth: usize,
        is_alone: bool,
        output: &mut Option<AtomicFile>,
    ) -> Result<ControlFlow<()>> {
        let command = Command::parse(text);
        match command.as_ref().map(|(command, argument)| (command, argument.as_str())) {
            Some((Command::Quit, "")) => return Ok(ControlFlow::Break(())),
            Some((Command::Help, "")) => writeln!(io::stdout(), "{HELP}")?,
            Some((Command::Quit | Command::Help, _)) => {
                return Err(Failure::at(0..text.len(), "this command takes no argument"));
            }
            Some((Command::Source, "")) => return Err(Failure::new("source needs a file's name")),
            Some((Command::Source, _)) if depth == MAX_DEPTH => {
                return Err(Failure::new(format!("source nests past the limit of {MAX_DEPTH}")));
            }
            Some((Command::Source, path)) => {
                return self.run_nested(&Script::open(Path::new(path))?, depth + 1, output);
            }
            Some((Command::Describe, "")) => {
                return Err(Failure::new("describe needs a file's name or a SELECT"));
            }
            Some((Command::Describe, subject)) => self.describe(text, subject, is_alone)?,
            None if output.is_some() => {
                return Err(Failure::new("-o holds one result, and this is a second statement"));
            }
            None => *output = query::run(text, self.flags, is_alone, self.answer)?,
        }
        Ok(ControlFlow::Continue(()))
    }

    fn describe(&self, text: &str, subject: &str, is_alone: bool) -> Result<()> {
        let select = if statements::describes_select(text) {
            // Spaces in place of the command keep an error's place.
            let (command, select) = text.split_at("describe".len());
            " ".repeat(command.len()) + select
        } else {
            format!("SELECT * FROM '{}'", subject.replace('\'', "''"))
        };
        query::run(&select, self.flags, is_alone, Answer::Description).map(drop)
    }
}
