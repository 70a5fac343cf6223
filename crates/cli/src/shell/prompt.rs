//! The interactive prompt.

use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};

use super::{Script, Shell, statements};
use crate::failure::{Failure, Result, note};
use crate::flags::Flags;
use crate::query::Answer;

const HISTORY_FILE: &str = ".windrow_history";

/// Reads and runs statements until `quit` or the end of input. An error ends only its entry.
pub fn prompt(flags: &Flags) -> Result<()> {
    let shell = Shell::new(flags, Answer::Preview);
    // The prompt stays on the terminal when results go elsewhere.
    let config = Config::builder().behavior(Behavior::PreferTerm).max_history_size(1000);
    let config = config.map_err(Failure::new)?.build();
    let mut editor = DefaultEditor::with_config(config).map_err(Failure::new)?;
    // The prompt works without a history file, so failing to read or write one is no error.
    let history = std::env::home_dir().map(|home| home.join(HISTORY_FILE));
    if let Some(path) = &history {
        let _ = editor.load_history(path);
    }
    if !flags.silent {
        note(concat!("windrow ", env!("CARGO_PKG_VERSION"), ". Type help, or quit to leave."));
    }
    while let Some(entry) = read_entry(&mut editor)? {
        let _ = editor.add_history_entry(entry.trim());
        if let Some(path) = &history {
            let _ = editor.append_history(path);
        }
        match shell.run(&Script::typed("the entry", entry)) {
            Ok(flow) if flow.is_break() => break,
            Ok(_) => {}
            Err(Failure::ClosedPipe) => break,
            Err(failure) => failure.report(),
        }
    }
    Ok(())
}

/// Reads lines until the last statement in them is closed. Ctrl-C starts afresh.
fn read_entry(editor: &mut DefaultEditor) -> Result<Option<String>> {
    let mut entry = String::new();
    loop {
        match editor.readline(if entry.is_empty() { "windrow> " } else { "      -> " }) {
            Ok(line) => {
                entry.extend([&line, "\n"]);
                if statements::split(&entry).all(|statement| statement.is_closed) {
                    return Ok(Some(entry));
                }
            }
            Err(ReadlineError::Interrupted) => entry.clear(),
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(Failure::new(error)),
        }
    }
}
