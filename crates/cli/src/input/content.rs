//! The bytes of one input, which can be read more than once, also from a pipe or compressed.

use std::fs::{self, File};
use std::io::{self, BufReader, IsTerminal, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use indicatif::ProgressBar;

use crate::failure::{Failure, Result};
use crate::flags::Flags;
use crate::format::Format;

/// Standard input can be read once, and a script may name it in several statements.
static STANDARD_INPUT: OnceLock<Arc<File>> = OnceLock::new();

const COMPRESSED: [&str; 6] = ["gz", "gzip", "zst", "zstd", "bz2", "xz"];

/// Extensions that say no more than that a file is text.
const PLAIN: [&str; 4] = ["txt", "tab", "psv", "dat"];

pub struct Content {
    origin: Origin,
    /// As it was when opened. What is appended later, perhaps by this very run, isn't read.
    stored_bytes: u64,
    compression: Option<Compression>,
}

enum Origin {
    /// Opened anew for each pass, so that a folder of many parts holds few files open.
    Path(PathBuf),
    /// A temporary file without a name.
    Copy(Arc<File>),
}

#[derive(Clone, Copy)]
pub enum Kind {
    Table(Format),
    /// CSV, perhaps, or a note.
    Text,
    Other,
}

#[derive(Clone, Copy)]
enum Compression {
    Gzip,
    Zstandard,
    Bzip2,
    Xz,
}

impl Content {
    pub fn open(path: &Path, flags: &Flags) -> Result<Self> {
        let origin = if path == Path::new("-") || path == Path::new("/dev/stdin") {
            Origin::Copy(standard_input(flags)?)
        } else if fs::metadata(path)?.is_file() {
            Origin::Path(path.to_owned())
        } else {
            Origin::Copy(copy(File::open(path)?, flags)?)
        };
        Self::of(origin)
    }

    fn of(origin: Origin) -> Result<Self> {
        let mut content = Self { origin, stored_bytes: 0, compression: None };
        content.stored_bytes = content.file()?.metadata()?.len();
        content.compression = match content.start()?[..] {
            [0x1f, 0x8b, ..] => Some(Compression::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Some(Compression::Zstandard)
            }
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, 0x26, ..] => Some(Compression::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Compression::Xz),
            _ => None,
        };
        Ok(content)
    }

    pub fn stored_bytes(&self) -> u64 {
        self.stored_bytes
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.start()?.is_empty())
    }

    /// What the name says the file is, or else its first bytes.
    pub fn kind(&self, path: &Path) -> Result<Kind> {
        let name = &without_compression(path);
        if let Ok(format) = Format::of(name) {
            return Ok(Kind::Table(format));
        }
        Ok(match self.start()?[..] {
            [b'P', b'A', b'R', b'1', ..0x20, ..] => Kind::Table(Format::Parquet),
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => {
                Kind::Table(Format::Arrow)
            }
            _ if name.extension().is_none() || has_extension(name, &PLAIN) => Kind::Text,
            _ => Kind::Other,
        })
    }

    /// The same content, in a file that a reader can seek in.
    pub fn decompressed(self, flags: &Flags) -> Result<Self> {
        match self.compression {
            Some(_) => Self::of(Origin::Copy(copy(self.bytes(&ProgressBar::hidden())?, flags)?)),
            None => Ok(self),
        }
    }

    /// The stored bytes, from their start. Earlier readers of them must not be used again.
    pub fn file(&self) -> io::Result<File> {
        match &self.origin {
            Origin::Path(path) => File::open(path),
            Origin::Copy(file) => {
                let mut file = file.try_clone()?;
                file.rewind()?;
                Ok(file)
            }
        }
    }

    /// Like [`Self::file`], but decompressed. `bar` counts the stored bytes.
    pub fn bytes(&self, bar: &ProgressBar) -> io::Result<Box<dyn Read + Send>> {
        let stored = bar.wrap_read(self.file()?.take(self.stored_bytes));
        Ok(match self.compression {
            None => Box::new(stored),
            Some(Compression::Gzip) => Box::new(flate2::read::MultiGzDecoder::new(stored)),
            Some(Compression::Zstandard) => Box::new(zstd::Decoder::new(stored)?),
            Some(Compression::Bzip2) => Box::new(bzip2::read::MultiBzDecoder::new(stored)),
            Some(Compression::Xz) => {
                Box::new(lzma_rust2::XzReader::new(BufReader::new(stored), true))
            }
        })
    }

    fn start(&self) -> io::Result<Vec<u8>> {
        let mut start = Vec::new();
        self.bytes(&ProgressBar::hidden())?.take(8).read_to_end(&mut start)?;
        Ok(start)
    }
}

/// The name without an extension such as `.gz`.
pub fn without_compression(path: &Path) -> PathBuf {
    if has_extension(path, &COMPRESSED) { path.with_extension("") } else { path.to_owned() }
}

fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension().is_some_and(|it| known.iter().any(|ext| it.eq_ignore_ascii_case(ext)))
}

fn standard_input(flags: &Flags) -> Result<Arc<File>> {
    if io::stdin().is_terminal() {
        return Err(Failure::new("standard input is a terminal; pipe the data into it"));
    }
    if flags.execute.is_none() && flags.file.is_none() {
        return Err(Failure::new("standard input holds the statements; give those with -e or -f"));
    }
    if let Some(file) = STANDARD_INPUT.get() {
        return Ok(file.clone());
    }
    let file = copy(io::stdin().lock(), flags)?;
    Ok(STANDARD_INPUT.get_or_init(|| file).clone())
}

fn copy(mut bytes: impl Read, flags: &Flags) -> Result<Arc<File>> {
    let folder = flags.spill_dir();
    let copied = tempfile::tempfile_in(&folder).and_then(|mut file| {
        io::copy(&mut bytes, &mut file)?;
        Ok(Arc::new(file))
    });
    copied.map_err(|error| {
        Failure::new(format!(
            "can't copy it to a temporary file in '{}': {error}",
            folder.display()
        ))
    })
}
