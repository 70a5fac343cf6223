//! Why a run ends early, and how the user hears of it.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, Write};
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};

use arrow_schema::ArrowError;
use parquet::errors::ParquetError;
use windrow::sql::ParseError;

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Clone, Debug)]
pub enum Failure {
    /// Whoever reads the output has had enough, which is no error.
    ClosedPipe,
    /// `span` holds the bytes of the statement that are at fault, if some are.
    Error { message: String, span: Option<Range<usize>> },
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self::Error { message: escaped(message), span: None }
    }

    pub fn at(span: Range<usize>, message: impl Display) -> Self {
        Self::Error { message: escaped(message), span: Some(span) }
    }

    /// Says what was being done, as in "can't read 'x.csv'".
    pub fn context(mut self, context: impl Display) -> Self {
        if let Self::Error { message, .. } = &mut self {
            *message = format!("{}: {message}", escaped(context));
        }
        self
    }

    pub fn in_column(self, name: &str) -> Self {
        self.context(format_args!("column `{name}`"))
    }

    pub fn report(&self) {
        if let Self::Error { message, .. } = self {
            note(format_args!("error: {message}"));
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe { Self::ClosedPipe } else { Self::new(error) }
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::IoError(_, error) => error.into(),
            other => Self::new(other),
        }
    }
}

impl From<ParquetError> for Failure {
    fn from(error: ParquetError) -> Self {
        match error {
            ParquetError::External(cause) => Self::new(cause),
            other => Self::new(other),
        }
    }
}

impl From<ParseError> for Failure {
    fn from(error: ParseError) -> Self {
        Self::at(error.span(), error.message())
    }
}

/// The text with escapes such as `\n` for its control characters, which a terminal would obey.
pub fn escaped(text: impl Display) -> String {
    let mut escaped = String::new();
    for letter in text.to_string().chars() {
        match letter.is_control() {
            true => escaped.extend(letter.escape_default()),
            false => escaped.push(letter),
        }
    }
    escaped
}

/// Writes a line to stderr. Unlike `eprintln!`, it doesn't panic if that is closed or full.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

pub fn warn(warning: impl Display) {
    note(format_args!("warning: {}", escaped(warning)));
}

thread_local! {
    static IS_CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// Runs a reader or a writer of Arrow's, which may panic on a corrupt file or an unusual type.
pub fn contain_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outer = IS_CONTAINED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CONTAINED.set(outer);
    outcome.unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let detail = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no detail");
        Err(Failure::new(format!("the data is corrupt or unsupported ({detail})")))
    })
}

/// Keeps the panics that [`contain_panic`] turns into errors from being printed too.
pub fn silence_contained_panics() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !IS_CONTAINED.get() {
            print(info);
        }
    }));
}
