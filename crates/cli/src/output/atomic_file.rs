//! An output file that takes its place only once it is whole.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

use super::access::{copy_rights, private_options};
use super::signals;
use crate::failure::{Failure, Result};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// The temporary file that exists now, for the signal handler to remove.
static UNFINISHED: Mutex<Option<PathBuf>> = Mutex::new(None);

/// A temporary file beside its target. Unless it is committed, dropping removes it.
pub struct AtomicFile {
    /// A pipe or a device is written directly, as it has nothing to damage.
    temporary: Option<NamedTempFile>,
    target: PathBuf,
}

impl AtomicFile {
    pub fn create(path: &Path) -> io::Result<(File, Self)> {
        // A symbolic link stays one: it is the file behind it that is replaced.
        let target = destination(path)?;
        let mut existing = None;
        if let Ok(metadata) = fs::metadata(&target) {
            // Renaming would get around a file's write protection, so ask for it first.
            let file = File::options().write(true).open(&target)?;
            if !metadata.is_file() {
                return Ok((file, Self { temporary: None, target }));
            }
            existing = Some(file);
        }
        let folder = target.parent().unwrap_or(&target);
        // A new file is created like any other, so that the umask sets its permissions.
        let mut options = if existing.is_some() { private_options() } else { File::options() };
        let create = |path: &Path| options.write(true).create_new(true).open(path);
        let mut unfinished = unfinished();
        let temporary = tempfile::Builder::new().prefix(".windrow-").make_in(folder, create)?;
        *unfinished = Some(temporary.path().to_owned());
        if let Some(existing) = existing {
            copy_rights(&existing, temporary.as_file())?;
        }
        Ok((temporary.as_file().try_clone()?, Self { temporary: Some(temporary), target }))
    }

    pub fn commit(self) -> Result<()> {
        let Self { temporary: Some(temporary), target } = self else { return Ok(()) };
        let replace = || -> io::Result<File> {
            // Some file systems report a full disk only now, and the old file must outlive that.
            if target.exists() {
                temporary.as_file().sync_all()?;
            }
            Ok(temporary.persist(&target)?)
        };
        let refuse = |error| Failure::new(format!("can't write '{}': {error}", target.display()));
        replace().map(drop).map_err(refuse)
    }
}

/// The file that a path leads to through symbolic links. It need not exist yet.
fn destination(path: &Path) -> io::Result<PathBuf> {
    if let Ok(existing) = fs::canonicalize(path) {
        return Ok(existing);
    }
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let Ok(next) = fs::read_link(&path) else { return Ok(path) };
        path = path.parent().unwrap_or(&path).join(next);
    }
    Err(io::Error::other("its symbolic links go round in a circle"))
}

/// Makes Ctrl-C, `kill` and a closed terminal remove the temporary file before they end the process.
pub fn clean_up_on_signals() {
    signals::before_ending(|| {
        let unfinished = unfinished();
        if let Some(path) = unfinished.as_ref() {
            let _ = fs::remove_file(path);
        }
        // While this is held, no other temporary file can be made.
        unfinished
    });
}

fn unfinished() -> MutexGuard<'static, Option<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}
