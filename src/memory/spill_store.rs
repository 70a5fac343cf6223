//! Where spill files come from.

use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;

/// Makes spill files. An engine implements it to have them counted and placed with its own.
pub trait SpillStore: Send + Sync {
    /// A new, empty file. Nothing needs it once it is dropped, so that should delete it.
    fn create(&self) -> io::Result<Box<dyn SpillFile>>;
}

/// Anything that can be read, written and sought in.
pub trait SpillFile: Read + Write + Seek + Send {}

impl<T: Read + Write + Seek + Send> SpillFile for T {}

/// Files without a name, in a folder. Only this process can open them, and the system frees them
/// however it ends.
pub struct TempFiles(pub PathBuf);

impl SpillStore for TempFiles {
    fn create(&self) -> io::Result<Box<dyn SpillFile>> {
        Ok(Box::new(tempfile::tempfile_in(&self.0)?))
    }
}
