//! SQL text, and where it came from.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::failure::{Failure, Result};

const MAX_BYTES: usize = 16 << 20;

pub struct Script {
    pub origin: String,
    pub text: String,
    /// Whether the user has just typed it.
    is_typed: bool,
}

impl Script {
    pub fn typed(origin: &str, text: String) -> Self {
        Self { origin: origin.to_owned(), text, is_typed: true }
    }

    /// Whether naming an error's line would tell the user nothing.
    pub fn is_one_typed_line(&self) -> bool {
        self.is_typed && !self.text.trim_end().contains('\n')
    }

    pub fn open(path: &Path) -> Result<Self> {
        let origin = format!("'{}'", path.display());
        Self::read(&origin, File::open(path).map_err(|error| refusal(&origin, error))?)
    }

    pub fn read(origin: &str, bytes: impl Read) -> Result<Self> {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let mut bytes = Vec::new();
        let read = text.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
        if read.map_err(|error| refusal(origin, error))? > MAX_BYTES {
            return Err(refusal(origin, format!("it is past the limit of {MAX_BYTES} bytes")));
        }
        let text = String::from_utf8(bytes).map_err(|error| refusal(origin, error))?;
        Ok(Self { origin: origin.to_owned(), text, is_typed: false })
    }
}

fn refusal(origin: &str, cause: impl std::fmt::Display) -> Failure {
    Failure::new(cause).context(format_args!("can't read a script from {origin}"))
}
